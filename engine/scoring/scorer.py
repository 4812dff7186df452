"""Scores region features against a fixed set of tags with one model."""

from collections.abc import Iterable, Mapping, Sequence

import torch
from torch import Tensor, nn

from engine.heads.factory import Head
from engine.heads.output import HeadOutput
from engine.models.model import Model
from engine.records import TagSpec
from engine.scoring.adapter import UNSCORED_LOGIT
from engine.scoring.base_classifier import BaseClassifier, PreparedClassifier


class PreparedStandaloneHead(nn.Module):
    """A standalone `head` with its label branch precomputed for `labels` [tags, d]."""

    def __init__(self, head: Head, labels: Tensor) -> None:
        super().__init__()
        self._head = head
        self._label_weights = nn.Buffer(head.label_branch(labels).detach())

    def forward(self, features: Tensor) -> HeadOutput:
        return self._head(features, self._label_weights)


class Scorer(nn.Module):
    """Maps features [photos, regions, width] to logits [photos, tags], in the order of `keys`.

    The constructor runs the label branches once. `tags` come from `Model.get_tags_to_score`, and
    `embeddings` has an entry, by key, for each tag with prompts. Without `int8`, gradients reach
    the features. `failures` maps the key of each tag that could not be embedded to its error
    message; those tags score `UNSCORED_LOGIT`.

    It shares `model`'s modules, so move a deep copy to another device.
    """

    def __init__(
        self,
        model: Model,
        tags: Sequence[TagSpec],
        embeddings: Mapping[str, Tensor],
        int8: bool = False,
        failures: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__()
        self.failures = dict(failures or {})
        self.keys = [tag.key for tag in tags]
        self.columns = {key: column for column, key in enumerate(self.keys)}
        self._adapters = model.adapters
        self._trained_keys = [tag.key for tag in model.config.tags]
        reference = model.label_embeddings.embeddings
        head = model.head
        self._head: PreparedClassifier | PreparedStandaloneHead | None = None
        if isinstance(head, BaseClassifier):
            embedded_tags = [tag for tag in tags if tag.prompts and tag.key not in self.failures]
            self._head_keys = [tag.key for tag in embedded_tags]
            if embedded_tags:
                labels = torch.stack([embeddings[key] for key in self._head_keys])
                self._head = PreparedClassifier(
                    head, embedded_tags, labels.to(reference.device), reference, int8
                )
        else:
            # Adapters may have appended tags that the standalone head has no row for.
            self._head_keys = self._trained_keys[: len(reference)]
            self._head = PreparedStandaloneHead(head, reference)
        self._trained_columns = self._build_column_buffer(self._trained_keys, reference.device)
        self._head_columns = self._build_column_buffer(self._head_keys, reference.device)
        self._failed_columns = self._build_column_buffer(self.failures, reference.device)
        pairs = self._find_bounded_tags(tags)
        self._bounded_columns = self._build_column_buffer(
            (key for key, _ in pairs), reference.device
        )
        self._bounding_columns = self._build_column_buffer(
            (key for _, key in pairs), reference.device
        )

    def _find_bounded_tags(self, tags: Sequence[TagSpec]) -> list[tuple[str, str]]:
        """Return the key of each untrained tag with that of each of its trained ancestors.

        A suggestion implies its ancestors, so rejecting Dog on wolves must also remove Husky.
        """
        columns = self._adapters.get_bounding_columns() if self._adapters else ()
        bounding_keys = {self._trained_keys[column] for column in columns} - self.failures.keys()
        parents = {tag.key: tag.parent for tag in tags if bounding_keys}
        pairs = []
        for key in sorted(parents.keys() - set(self._trained_keys)):
            ancestor: str | None = key
            while (ancestor := parents.get(ancestor or "")) is not None:
                if ancestor in bounding_keys:
                    pairs.append((key, ancestor))
        return pairs

    def _build_column_buffer(self, keys: Iterable[str], device: torch.device) -> Tensor:
        columns = [self.columns[key] for key in keys]
        return nn.Buffer(torch.tensor(columns, dtype=torch.long, device=device))

    def _run_head(self, features: Tensor) -> HeadOutput:
        if self._head is None:
            return HeadOutput(features.new_zeros(len(features), 0))
        return self._head(features)

    def compute_base_logits(self, features: Tensor) -> Tensor:
        """Return the logits without adapters. Tags that the head lacks get `UNSCORED_LOGIT`."""
        head_logits = self._run_head(features).logits
        logits = head_logits.new_full((len(features), len(self.keys)), UNSCORED_LOGIT)
        return logits.index_copy(1, self._head_columns, head_logits)

    def forward(self, features: Tensor) -> Tensor:
        logits = self.compute_base_logits(features)
        if self._adapters is None:
            return logits
        columns = self._trained_columns
        logits = logits.index_copy(1, columns, self._adapters(features, logits[:, columns]))
        bounded_columns = self._bounded_columns.expand(len(logits), -1)
        logits = logits.scatter_reduce(
            1, bounded_columns, logits[:, self._bounding_columns], "amin"
        )
        if self.failures:  # An adapter's output is invalid without the tag's base logits.
            logits[:, self._failed_columns] = UNSCORED_LOGIT
        return logits

    def compute_region_logits(self, features: Tensor, key: str) -> Tensor | None:
        """Return the logits [photos, regions] of tag `key`, or None if it cannot be localized."""
        if self._adapters is not None and key in self._trained_keys:
            column = self._trained_keys.index(key)
            region_logits = self._adapters.compute_region_logits(features, column)
            if region_logits is not None:
                return region_logits
        region_logits = self._run_head(features).region_logits
        if region_logits is None or key not in self._head_keys:
            return None
        return region_logits[:, :, self._head_keys.index(key)]
