"""Converts partial labels to the loss's targets and weights, and finds mutually exclusive tags.

An unknown label is never a negative. It is masked, except for an anchor of low weight to what the
starting model believes. Without anchors, a tag with only positives or only negatives would be
learned as "always" or "never".
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from engine.records import MIN_STRICTNESS
from trainer.metrics import NEGATIVE, POSITIVE, UNKNOWN
from trainer.records import MIN_POSITIVES

#: A name is informative if the z-score of its mean positive among the other photos reaches this.
MIN_NAME_SEPARATION = 1.5
#: With fewer negatives from fully labeled photos, the unlabeled photos are more informative.
MIN_COMPLETE_NEGATIVES = 50
#: The total weight, in labels, of a known tag's anchors on each side of its threshold. Corrections
#: are only the model's mistakes, and need stronger anchors than the answers of Review.
CORRECTION_ANCHOR_WEIGHT, REVIEW_ANCHOR_WEIGHT = 10.0, 2.0
#: The total weight of a new tag's anchors: a minimum, and an amount for each positive.
NEW_ANCHOR_WEIGHT, NEW_ANCHOR_WEIGHT_PER_POSITIVE = 50.0, 10.0
#: The maximum weight of one anchor. Those of a new tag include its unlabeled positives.
MAX_KNOWN_ANCHOR_WEIGHT, MAX_NEW_ANCHOR_WEIGHT = 0.3, 0.1
#: Tags that never share a photo compete if their mean positives have this cosine. Dissimilar tags,
#: such as a pet and a place, may lack a shared example by chance. The lower value is for two tags
#: that are new, or that are the only tag of this share of their photos, as breeds and species are.
MIN_EXCLUSION_COSINE, MIN_SOLE_EXCLUSION_COSINE, MIN_SOLE_SHARE = 0.5, 0.2, 0.9


@dataclass(frozen=True)
class Supervision:
    """The kind of each tag's labels. The masks are [tags].

    is_known        the starting model scores the tag usefully
    is_named        it is known, or the starting model at least ranks its positives high
    is_complete     the labels are an unbiased sample with both classes, and need no anchors
    anchor_weights  [2, tags] the weight of an unknown label that the model rejects, and accepts
    """

    is_known: Tensor
    is_named: Tensor
    is_complete: Tensor
    anchor_weights: Tensor

    @classmethod
    def from_labels(
        cls,
        labels: Tensor,
        previous_logits: Tensor,
        from_review: Tensor,
        fully_labeled: Tensor,
        is_established: Tensor,
    ) -> Self:
        """`is_established` marks built-in and trained tags, and `fully_labeled` is [photos]."""
        positives, negatives, unknown = (labels == each for each in (POSITIVE, NEGATIVE, UNKNOWN))
        positive_counts, label_counts = positives.sum(dim=0), (~unknown).sum(dim=0)
        negative_counts = label_counts - positive_counts
        is_unbiased = (~unknown)[fully_labeled].sum(dim=0) >= 0.8 * label_counts
        is_complete = (positive_counts >= MIN_POSITIVES) & (negative_counts > 0)
        is_complete &= (unknown.sum(dim=0) <= label_counts / 4) | (
            is_unbiased & (negative_counts >= MIN_COMPLETE_NEGATIVES)
        )
        is_informative = compute_separation(previous_logits, positives) >= MIN_NAME_SEPARATION
        typical_logits = previous_logits.masked_fill(~positives, torch.nan).nanmedian(dim=0).values
        is_suggested = previous_logits.sigmoid() >= MIN_STRICTNESS
        is_known = (
            is_established
            | (is_informative & (typical_logits.sigmoid() >= MIN_STRICTNESS))
            | ((positive_counts < MIN_POSITIVES) & (is_suggested & negatives).any(dim=0))
        )

        review_shares = (from_review & ~unknown).sum(dim=0) / label_counts.clamp(min=1)
        known_totals = review_shares * (REVIEW_ANCHOR_WEIGHT - CORRECTION_ANCHOR_WEIGHT)
        new_totals = (NEW_ANCHOR_WEIGHT_PER_POSITIVE * positive_counts).clamp(min=NEW_ANCHOR_WEIGHT)
        totals = torch.where(is_known, known_totals + CORRECTION_ANCHOR_WEIGHT, new_totals)
        is_accepted = is_known & (previous_logits > 0)
        counts = torch.stack([(unknown & side).sum(dim=0) for side in (~is_accepted, is_accepted)])
        max_weights = torch.where(is_known, MAX_KNOWN_ANCHOR_WEIGHT, MAX_NEW_ANCHOR_WEIGHT)
        anchor_weights = (totals / counts.clamp(min=1)).minimum(max_weights) * ~is_complete
        return cls(is_known, is_known | is_informative, is_complete, anchor_weights)

    @property
    def is_corrected(self) -> Tensor:
        return self.is_known & ~self.is_complete

    @property
    def is_new(self) -> Tensor:
        return ~self.is_known & ~self.is_complete

    def select(self, tags: Tensor | slice, device: torch.device | None = None) -> Self:
        """Return the supervision of `tags`, on `device`."""
        return type(self)(*(tensor[..., tags].to(device) for tensor in vars(self).values()))

    def add_anchors(self, targets: Tensor, previous_logits: Tensor) -> tuple[Tensor, Tensor]:
        """Return the loss's targets and weights for `targets`, in which unknown is NaN."""
        unknown, beliefs = targets.isnan(), previous_logits.sigmoid() * self.is_known
        rejected_weights, accepted_weights = self.anchor_weights
        anchor_weights = torch.where(beliefs > 0.5, accepted_weights, rejected_weights)
        return torch.where(unknown, beliefs, targets), torch.where(unknown, anchor_weights, 1.0)


def measure_scores(scores: Tensor, positives: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return each tag's mean positive score, and the median and deviation of its other `scores`.

    The deviation is that of the lower half, which has few unlabeled positives.
    """
    others = scores.masked_fill(positives, torch.nan)
    median = others.nanmedian(dim=0).values
    lower_quartile = others.masked_fill(others > median, torch.nan).nanmedian(dim=0).values
    positive_mean = (scores * positives).sum(dim=0) / positives.sum(dim=0)
    return positive_mean, median, ((median - lower_quartile) / 0.675).clamp(min=1e-3)


def compute_separation(scores: Tensor, positives: Tensor) -> Tensor:
    """Return the z-score of each tag's mean positive among its other photos, or 0 if undefined."""
    positive_mean, median, deviation = measure_scores(scores, positives)
    return ((positive_mean - median) / deviation).nan_to_num()


def find_exclusions(views: Tensor, targets: Tensor, beliefs: Tensor, is_new: Tensor) -> Tensor:
    """Return 1 for each pair of mutually exclusive tags, [tags, tags].

    Such tags look alike in `views` [photos, 2, width], and no positive of either has the other in
    `beliefs` [photos, tags], which are the `targets` with their anchors.
    """
    positives = (targets == 1).float()
    shared_counts = positives.T @ (beliefs > 0.5).float()
    centroids = functional.normalize(positives.T @ views.flatten(1), dim=1)
    has_examples = positives.sum(dim=0) > MIN_POSITIVES
    is_exclusive = (shared_counts + shared_counts.T == 0) & has_examples & has_examples[:, None]
    sole_counts = positives[positives.sum(dim=1) == 1].sum(dim=0)
    is_sole = is_new | (sole_counts >= MIN_SOLE_SHARE * positives.sum(dim=0))
    min_cosines = torch.where(
        is_sole & is_sole[:, None], MIN_SOLE_EXCLUSION_COSINE, MIN_EXCLUSION_COSINE
    )
    return (is_exclusive & (centroids @ centroids.T >= min_cosines)).float()
