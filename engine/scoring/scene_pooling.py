"""Pools the confidences of a video's scenes into those of the video."""

import torch
from torch import Tensor

#: A tag in at least one of this many scenes keeps its confidence, as it would in a photo.
UNPENALIZED_SCENE_COUNT = 4
#: The lowest weight at which precision at 10 min is within a point of that at 10 s, on the training
#: splits of `benchmarks.quality.video_pooling`.
PENALTY_WEIGHT = 1.0


def pool_scene_confidences(confidences: Tensor, penalty_weight: float = PENALTY_WEIGHT) -> Tensor:
    """Reduce `confidences` [scenes, tags] to [tags]. A `penalty_weight` of 0 gives the maximum.

    Each scene is another chance of a false positive. So, as in the Benjamini-Hochberg procedure,
    the k-th highest of n logits is lowered in proportion to log(n / k), and the best result counts.
    A tag that recurs is unaffected, and one in a single scene of many needs stronger evidence.
    """
    scene_count = len(confidences)
    ranks = torch.arange(1, scene_count + 1)
    penalties = penalty_weight * (scene_count / ranks / UNPENALIZED_SCENE_COUNT).log().clamp(min=0)
    logits = confidences.sort(dim=0, descending=True).values.logit(eps=1e-6)
    return (logits - penalties[:, None]).amax(dim=0).sigmoid()
