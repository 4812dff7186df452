"""Maps a head's scores to calibrated logits, for any tag.

One small network is shared by all tags. Its inputs are per-photo calibration features and static
tag features, such as rarity.
"""

import torch
from torch import Tensor, nn

from engine.heads.output import HeadOutput, pool_regions
from engine.scoring.tag_relations import EPSILON, TAG_FEATURE_COUNT, TagRelations

CALIBRATION_FEATURE_COUNT = 9
HIDDEN_WIDTH = 16
#: Standardizes log-probabilities, which mostly lie between -12 and 0.
FEATURE_MEAN, FEATURE_SCALE = -5.0, 2.0


def compute_calibration_features(
    zero_shot_logits: Tensor, output: HeadOutput, relations: TagRelations
) -> Tensor:
    """Return [photos, tags, CALIBRATION_FEATURE_COUNT].

    `zero_shot_logits` is [photos, regions, tags], and `output` is the head's output for them.
    """
    assert output.region_logits is not None
    pooled_logits = pool_regions(zero_shot_logits)
    probabilities = pooled_logits.exp()
    subtree_logits = relations.sum_subtrees(probabilities).clamp(min=EPSILON).log()
    head_subtree_logits = (
        relations.sum_subtrees(output.logits.clamp(max=30).exp()).clamp(min=EPSILON).log()
    )
    vocabulary_total = probabilities @ relations.in_vocabulary.to(probabilities.dtype)
    columns = [
        output.logits,
        head_subtree_logits,  # A Labrador is evidence of a dog.
        pooled_logits,
        subtree_logits,
        subtree_logits[:, relations.parents],
        zero_shot_logits[:, 0],
        zero_shot_logits[:, 1:].mean(dim=1),
        # A similar tag may explain the score better.
        relations.average_nearest_tags(probabilities).clamp(min=EPSILON).log(),
        vocabulary_total.clamp(min=EPSILON).log()[:, None].expand_as(probabilities),
    ]
    return torch.stack(columns).sub_(FEATURE_MEAN).div_(FEATURE_SCALE).movedim(0, 2)


class Calibration(nn.Module):
    """A linear term, which keeps extreme inputs monotonic, plus one hidden layer of tanh units.

    The attribute names are tensor keys: `evidence` reads the calibration features, `traits` the tag
    features, and `meaning` the label embedding.
    """

    def __init__(self, label_width: int) -> None:
        super().__init__()
        self.evidence = nn.Linear(CALIBRATION_FEATURE_COUNT, 1 + HIDDEN_WIDTH, bias=False)
        self.traits = nn.Linear(TAG_FEATURE_COUNT, 1 + HIDDEN_WIDTH)
        self.meaning = nn.Linear(label_width, 1, bias=False)
        self.output = nn.Linear(HIDDEN_WIDTH, 1, bias=False)
        nn.init.zeros_(self.meaning.weight)

    def label_branch(self, tag_features: Tensor, labels: Tensor, in_vocabulary: Tensor) -> Tensor:
        """Return the offsets [tags, 1 + HIDDEN_WIDTH]. `labels` affects only vocabulary tags."""
        bias = self.meaning(labels) * in_vocabulary.unsqueeze(1)
        return self.traits(tag_features) + nn.functional.pad(bias, (0, HIDDEN_WIDTH))

    def forward(self, calibration_features: Tensor, offsets: Tensor) -> Tensor:
        """Map `calibration_features` and `label_branch`'s `offsets` to logits [photos, tags]."""
        # With tags as the innermost dimension, each operation is three times faster.
        hidden = (self.evidence.weight @ calibration_features.mT).add_(offsets.T.contiguous())
        return hidden[:, 0] + (self.output.weight @ hidden[:, 1:].tanh())[:, 0]
