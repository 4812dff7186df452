"""Calibrates held-out logits, and decides which tags are reliable enough to be suggested."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor

from engine.scoring.tag_adapter import Adapter, calibrate_logits
from trainer.adapters.logistic import Prior, fit_logistic, fix_at
from trainer.adapters.supervision import (
    Supervision,
    find_exclusions,
    measure_scores,
)

#: F1 peaks where a tag's probability is half the best F1, about 0.42. This moves that to 0.5.
F1_SHIFT = 0.3
#: Rarer tags have a lower best F1. They shift further, by this for each e-fold below the frequency.
RARITY_SHIFT, COMMON_FREQUENCY, MAX_RARITY = 0.55, 0.05, 50.0
#: The priors on (previous logit, head's logit, 1) for each kind of tag.
COMPLETE_NAMED_PRIORS = Prior(0.6, 0.3, 0.1), Prior(0.4, 0.3, 0.1), Prior(0, 1, 0.5)
COMPLETE_UNNAMED_PRIORS = fix_at(0), Prior(1, 0.3, 0.15), Prior(0, 1, 0.7)
#: A new tag's threshold lies this many of its positives' deviations below their mean, and at most
#: this fraction of the margin between that mean and the median photo.
THRESHOLD_DEVIATIONS, MAX_THRESHOLD_GAP = 1.7, 0.3
#: The prior on that deviation, as a fraction of the margin, and its weight in positives.
TYPICAL_DEVIATION, DEVIATION_PRIOR_WEIGHT = 0.15, 12.0
#: The logit of a new tag's mean positive.
TYPICAL_POSITIVE_LOGIT = 2.5
#: New tags have no negatives that separate them from each other, so they compete harder.
NEW_TAG_COMPETITION = 1.5
NEW_PRIORS = fix_at(1), Prior(0, 1e-3, 1)

#: The minimum estimated precision of a tag that is suggested.
MIN_PRECISION = 0.5
#: A new tag's held-out positives must outrank this share of the other photos, with this z-score.
MIN_MEAN_RANK, MIN_RANK_Z_SCORE = 0.75, 2.3
#: Unlabeled photos within this many logits below the threshold are near misses. Negatives thin out
#: towards the threshold, so this many are expected above it for each near miss.
NEAR_MISS_LOGITS, FALSE_POSITIVES_PER_NEAR_MISS = 2.0, 0.6
#: Without answers from Review, each example vouches for at most this many suggestions.
MAX_PHOTOS_PER_EXAMPLE = 5.0
#: The weight, in labels, of a prior precision: that of all complete tags, and the near misses'.
COMPLETE_PRIOR_WEIGHT, NEW_PRIOR_WEIGHT = 10.0, 5.0
#: The logits that are tried as a tag's threshold. A new tag must keep this recall at it.
THRESHOLDS, MIN_NEW_TAG_RECALL = (0.0, 0.4, 0.8, 1.2, 1.8, 2.5), 0.5


@dataclass(frozen=True)
class HeldOutScores:
    """Each photo's logits from a head that did not train on it. Fields are [photos, tags].

    `targets` is NaN where the label is unknown. `photo_weights` [photos, 1] is the number of
    labeled photos that each photo represents, and `views` are as in `HeadInputs`.
    """

    previous_logits: Tensor
    head_logits: Tensor
    targets: Tensor
    from_review: Tensor
    photo_weights: Tensor
    views: Tensor

    def select(self, rows: Tensor) -> Self:
        return type(self)(*(tensor[rows] for tensor in vars(self).values()))


class Calibration(NamedTuple):
    """The buffers of the same names in `Adapter`."""

    coefficients: Tensor
    exclusions: Tensor
    is_suppressed: Tensor


def calibrate_adapter(
    adapter: Adapter, scores: HeldOutScores, supervision: Supervision, folds: Tensor
) -> Tensor:
    """Calibrate `adapter` on `scores`, and return the logits [photos, tags] to report.

    Those of each of `folds` [photos] come from a calibration on the other folds, so a reported
    photo has influenced neither the head that scored it nor the threshold.
    """
    adapter.coefficients, adapter.exclusions, adapter.is_suppressed = fit_calibration(
        scores, supervision
    )
    adapter.is_rejected_only = ~(scores.targets == 1).any(dim=0)
    report_logits = torch.zeros_like(scores.head_logits)
    for fold in folds.unique():
        rows = folds == fold
        coefficients, exclusions, _ = fit_calibration(scores.select(~rows), supervision)
        report_logits[rows] = calibrate_logits(
            scores.previous_logits[rows], scores.head_logits[rows], coefficients, exclusions
        )
    return adapter.limit_rejected_tags(report_logits, scores.previous_logits)


def fit_calibration(scores: HeldOutScores, supervision: Supervision) -> Calibration:
    """Fit the coefficients, the competition and the gate to `scores`."""
    coefficients = _fit_coefficients(scores, supervision)
    logits = calibrate_logits(scores.previous_logits, scores.head_logits, coefficients, None)
    thresholds, is_suppressed = _gate_tags(scores, logits, supervision)
    coefficients[2] -= thresholds
    beliefs, _ = supervision.add_anchors(scores.targets, scores.previous_logits)
    exclusions = find_exclusions(scores.views, scores.targets, beliefs, supervision.is_new)
    exclusions *= ~is_suppressed & ~is_suppressed[:, None]
    is_new = supervision.is_new
    exclusions[is_new & is_new[:, None]] *= NEW_TAG_COMPETITION
    return Calibration(coefficients, exclusions, is_suppressed)


def find_unlabeled_matches(scores: HeldOutScores, supervision: Supervision) -> Tensor:
    """Return the mask [photos] of photos with no label that a held-out head gives a new tag."""
    is_unlabeled = scores.targets.isnan().all(dim=1)
    if not (supervision.is_new.any() and is_unlabeled.any()):
        return torch.zeros_like(is_unlabeled)
    coefficients = _fit_coefficients(scores, supervision)
    logits = calibrate_logits(scores.previous_logits, scores.head_logits, coefficients, None)
    return is_unlabeled & (logits[:, supervision.is_new] >= 0).any(dim=1)


def _fit_coefficients(scores: HeldOutScores, supervision: Supervision) -> Tensor:
    """Return the coefficients [3, tags] that put the best threshold at a logit of 0.

    A corrected tag keeps the head's logits: its labels are a biased sample, and each must count.
    """
    calibration = torch.tensor([0.0, 1.0, 0.0]).unsqueeze(1).repeat(1, scores.targets.shape[1])
    terms = torch.stack([scores.previous_logits, scores.head_logits])
    targets, weights = scores.targets.nan_to_num(), ~scores.targets.isnan() * scores.photo_weights
    for tags, priors in (
        (supervision.is_complete & supervision.is_named, COMPLETE_NAMED_PRIORS),
        (supervision.is_complete & ~supervision.is_named, COMPLETE_UNNAMED_PRIORS),
    ):
        if tags.any():
            fitted = fit_logistic(terms[:, :, tags], targets[:, tags], weights[:, tags], priors)
            frequencies = (weights * targets)[:, tags].sum(dim=0) / weights[:, tags].sum(dim=0)
            rarities = (COMMON_FREQUENCY / frequencies).clamp(1, MAX_RARITY).log().nan_to_num()
            fitted[2] += F1_SHIFT + RARITY_SHIFT * rarities
            calibration[:, tags] = fitted
    if (tags := supervision.is_new).any():
        calibration[1:, tags] = _scale_new_tags(
            scores.head_logits[:, tags], scores.targets[:, tags]
        )
    return calibration


def _scale_new_tags(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the slope and bias [2, tags] of tags that have few or no negatives.

    Unlabeled photos include positives, so a regression on them would set the threshold far too
    high. The threshold follows from the positives, and labeled negatives can only raise it.
    """
    positive_mean, median, deviation = measure_scores(logits, targets == 1)
    margin = (positive_mean - median).fmax(deviation)
    # Few positives estimate their own variance badly, so it is shrunk towards a typical one.
    squares = ((logits - positive_mean).square() * (targets == 1)).sum(dim=0)
    squares += DEVIATION_PRIOR_WEIGHT * (TYPICAL_DEVIATION * margin).square()
    variance = squares / ((targets == 1).sum(dim=0) - 1 + DEVIATION_PRIOR_WEIGHT)
    gap = (THRESHOLD_DEVIATIONS * variance.sqrt()).minimum(MAX_THRESHOLD_GAP * margin)
    slope = TYPICAL_POSITIVE_LOGIT / gap
    bias = -slope * (positive_mean - gap)
    slope, bias = slope.nan_to_num(), bias.nan_to_num()
    scaled = (slope * logits + bias).unsqueeze(0)
    _, shift = fit_logistic(scaled, targets.nan_to_num(), (~targets.isnan()).float(), NEW_PRIORS)
    return torch.stack([slope, bias + shift.clamp(max=0)])


def _rank_above_chance(logits: Tensor, positives: Tensor) -> Tensor:
    """Return the mask of tags whose positives pass a rank-sum test against the other photos."""
    counts = positives.sum(dim=0)
    rank_sums = (logits.argsort(dim=0).argsort(dim=0) * positives).sum(dim=0)
    mean_ranks = (rank_sums - counts * (counts - 1) / 2) / (counts * (len(logits) - counts))
    z_scores = (mean_ranks - 0.5) * (12 * counts).sqrt()
    return (mean_ranks >= MIN_MEAN_RANK) & (z_scores >= MIN_RANK_Z_SCORE)


def _gate_tags(
    scores: HeldOutScores, logits: Tensor, supervision: Supervision
) -> tuple[Tensor, Tensor]:
    """Return the lowest threshold at which each tag is mostly right, and a mask of the rest.

    `logits` are calibrated and held out. Counts are over all photos, so a rare tag must beat a
    proportionally larger set of negatives. Corrections reveal no precision, and are not gated.
    """

    def count(mask: Tensor) -> Tensor:
        return scores.photo_weights[:, 0] @ mask.float()

    positives, negatives, unknown = scores.targets == 1, scores.targets == 0, scores.targets.isnan()
    # The positives that a user picked for a new tag are no sample of its suggestions.
    sampled_positives = positives & (supervision.is_complete | scores.from_review)
    right, wrong = (
        count(mask & (logits >= 0))[supervision.is_complete].sum()
        for mask in (positives, negatives)
    )
    pooled_precision = (right + 1) / (right + wrong + 2)
    stands_out = torch.zeros_like(supervision.is_new)
    tested = supervision.is_new | ~supervision.is_named
    stands_out[tested] = _rank_above_chance(logits[:, tested], positives[:, tested])
    min_found = torch.where(supervision.is_new, MIN_NEW_TAG_RECALL * count(positives), 0)
    thresholds, is_reliable = torch.zeros(logits.shape[1]), supervision.is_corrected
    prior_weights = torch.where(supervision.is_complete, COMPLETE_PRIOR_WEIGHT, NEW_PRIOR_WEIGHT)
    for threshold in THRESHOLDS:
        is_suggested = logits >= threshold
        found, unlabeled = count(is_suggested & positives), count(is_suggested & unknown)
        near_misses = count(unknown & (logits >= threshold - NEAR_MISS_LOGITS)) - unlabeled
        false_positives = unlabeled.minimum(FALSE_POSITIVES_PER_NEAR_MISS * near_misses)
        priors = 1 - false_positives / (unlabeled + found).clamp(min=1)
        priors = priors.minimum(MAX_PHOTOS_PER_EXAMPLE * found / (unlabeled + found).clamp(min=1))
        priors = torch.where(supervision.is_complete, pooled_precision, priors)
        right, wrong = count(is_suggested & sampled_positives), count(is_suggested & negatives)
        precisions = (right + prior_weights * priors) / (right + wrong + prior_weights)
        has_evidence = (found > 0) & (found >= min_found) & (stands_out | (right > wrong))
        has_evidence |= supervision.is_named & supervision.is_complete
        is_passed = (precisions >= MIN_PRECISION) & has_evidence & ~is_reliable
        thresholds[is_passed], is_reliable = threshold, is_reliable | is_passed
    return thresholds, ~is_reliable
