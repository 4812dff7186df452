"""The relations within a set of tags, as tensors: ancestors, nearest tags and exclusions.

Only vocabulary tags, which have a rarity, can be another tag's nearest tags. A user-defined tag is
therefore calibrated against them, and changes none of their scores.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.records import TagSpec
from engine.vocabulary import RARITIES, TAG_KINDS

#: The softmax scale with which a tag's nearest tags are weighted by cosine.
NEAREST_TAG_SCALE = 20.0
NEAREST_TAG_COUNT = 32
#: One-hot rarity (or none), one-hot kind, log subtree size, and whether it has a parent.
TAG_FEATURE_COUNT = len(RARITIES) + 1 + len(TAG_KINDS) + 2
EPSILON = 1e-30


class TagRelations(nn.Module):
    """The relations of `tags`, whose centered unit embeddings are `labels` [tags, d].

    Each public method maps [photos, tags] to [photos, tags].
    """

    def __init__(self, tags: Sequence[TagSpec], labels: Tensor) -> None:
        super().__init__()

        def to_index_tensor(values: list[int]) -> Tensor:
            return nn.Buffer(torch.tensor(values, dtype=torch.long, device=labels.device))

        column_by_key = {tag.key: index for index, tag in enumerate(tags)}
        parents = [column_by_key.get(tag.parent or "", index) for index, tag in enumerate(tags)]
        pairs = []
        for index in range(len(tags)):
            ancestor = index
            while parents[ancestor] != ancestor:
                ancestor = parents[ancestor]
                pairs.append((ancestor, index))
        self.ancestors = to_index_tensor([ancestor for ancestor, _ in pairs])
        self.descendants = to_index_tensor([descendant for _, descendant in pairs])
        self.parents = to_index_tensor(parents)
        self.exclusive = to_index_tensor(
            [i for i, parent in enumerate(parents) if parent != i and tags[parent].one_of]
        )
        suppressors = {
            i: column_by_key[tag.unless]
            for i, tag in enumerate(tags)
            if tag.unless in column_by_key
        }
        self.suppressed, self.suppressing = (
            to_index_tensor(list(suppressors)),
            to_index_tensor(list(suppressors.values())),
        )

        rarities = to_index_tensor(
            [len(RARITIES) if tag.rarity is None else tag.rarity for tag in tags]
        )
        self.in_vocabulary = nn.Buffer(rarities < len(RARITIES))
        kinds = to_index_tensor([TAG_KINDS.index(tag.kind) for tag in tags])
        self.tag_features = torch.column_stack(
            [
                functional.one_hot(rarities, len(RARITIES) + 1),
                functional.one_hot(kinds, len(TAG_KINDS)),
                self.sum_subtrees(labels.new_ones(1, len(tags)))[0].log(),
                self.parents != to_index_tensor(list(range(len(tags)))),
            ]
        )

        vocabulary_columns = self.in_vocabulary.nonzero()[:, 0]
        similarities = labels @ labels[vocabulary_columns].T * NEAREST_TAG_SCALE
        vocabulary_indices = self.in_vocabulary.cumsum(dim=0) - 1
        for rows, columns in (
            (self.ancestors, self.descendants),
            (self.descendants, self.ancestors),
            (vocabulary_columns, vocabulary_columns),
        ):
            is_candidate = self.in_vocabulary[columns]
            similarities[rows[is_candidate], vocabulary_indices[columns[is_candidate]]] = -1e4
        nearest_similarities, nearest_indices = similarities.topk(
            min(NEAREST_TAG_COUNT, len(vocabulary_columns)), dim=1
        )
        self._nearest_tags = nn.Buffer(vocabulary_columns[nearest_indices])
        self._nearest_weights = nn.Buffer(nearest_similarities.softmax(dim=1))

    def sum_subtrees(self, values: Tensor) -> Tensor:
        """Add the `values` of each tag's descendants to its own."""
        return values.index_add(1, self.ancestors, values[:, self.descendants])

    def average_nearest_tags(self, values: Tensor) -> Tensor:
        """Average `values` over each tag's nearest tags, excluding ancestors and descendants."""
        if not self._nearest_tags.numel():
            return torch.zeros_like(values)
        return functional.embedding_bag(
            self._nearest_tags,
            values.T.contiguous(),
            mode="sum",
            per_sample_weights=self._nearest_weights,
        ).T

    def enforce_constraints(self, logits: Tensor) -> Tensor:
        """Adjust `logits` to satisfy the vocabulary's hierarchy, `one-of` and `unless` constraints.

        A parent's logit is at least that of each descendant, and is kept when mutually exclusive
        children are capped: an uncertain breed still gives Dog.
        """
        ancestors = self.ancestors.expand(len(logits), -1)
        logits = logits.scatter_reduce(1, ancestors, logits[:, self.descendants], "amax")
        # An exclusive tag's logit is capped by its margin over its siblings combined.
        upper_bounds = logits.new_full(logits.shape, torch.inf)
        upper_bounds[:, self.exclusive] = self._compute_sibling_margins(logits).to(logits.dtype)
        upper_bounds[:, self.suppressed] = upper_bounds[:, self.suppressed].minimum(
            -logits[:, self.suppressing]
        )
        descendants = self.descendants.expand(len(logits), -1)
        upper_bounds = upper_bounds.scatter_reduce(
            1, descendants, upper_bounds[:, self.ancestors], "amin"
        )
        return logits.minimum(upper_bounds)

    def _compute_sibling_margins(self, logits: Tensor) -> Tensor:
        """Return each exclusive tag's logit minus its siblings' logsumexp, [photos, exclusive].

        This uses float32, because MPS has no float64. A group's maxima are summed separately from
        its other terms: subtracting a dominant term from the total would cancel the remainder.
        """
        values, groups = logits[:, self.exclusive].float(), self.parents[self.exclusive]
        zeros = values.new_zeros(logits.shape)

        def sum_siblings(terms: Tensor) -> Tensor:
            return zeros.index_add(1, groups, terms)[:, groups] - terms

        indices = groups.expand_as(values)
        maxima = zeros.scatter_reduce(1, indices, values, "amax", include_self=False)
        shifted = values - maxima[:, groups]
        is_maximum = (shifted == 0).float()
        siblings = sum_siblings(shifted.exp() * (1 - is_maximum)) + sum_siblings(is_maximum)
        return shifted - siblings.clamp(min=EPSILON).log()
