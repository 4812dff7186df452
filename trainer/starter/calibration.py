"""Fits a base classifier's calibration on held-out, unmixed photos."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from engine.models.config import HeadSettings
from engine.records import TagSpec
from engine.scoring.base_classifier import PreparedClassifier
from engine.scoring.calibration import Calibration
from engine.vocabulary import RARITIES
from trainer.starter.head_trainer import BATCH_SIZE, train_head

FOLDS = 3
#: Each fold also holds out one tag in this many, to simulate user-defined tags.
TAG_FOLDS = 4
WEIGHT_PENALTY = 0.5
EMBEDDING_PENALTY = 0.15
STEPS = 200
#: Nearly all (photo, tag) pairs are easy negatives, so only this fraction of them is sampled.
EASY_NEGATIVE_FRACTION = 0.004
#: The target precision of displayed tags. "Unsure" counts as half correct.
TARGET_PRECISION = 0.9
THRESHOLD_STEP, MAX_THRESHOLD_SHIFT = 0.05, 1.0


@dataclass(frozen=True, slots=True)
class HeldOutPredictions:
    """`calibration_features` is [photos, 2 x tags, count]: each tag as built in, then as added.

    `targets` is [photos, 2 x tags], and is NaN for an added tag wherever the head trained on it.
    """

    calibration_features: Tensor
    targets: Tensor
    prepared: PreparedClassifier

    def compute_offsets(self, calibration: Calibration) -> Tensor:
        relations = self.prepared.relations
        return calibration.label_branch(
            relations.tag_features, self.prepared.centered_embeddings, relations.in_vocabulary
        )

    def compute_logits(self, calibration: Calibration) -> Tensor:
        """Return the calibrated logits of the built-in tags, [photos, tags]."""
        relations, offsets = self.prepared.relations, self.compute_offsets(calibration)
        parts = [
            relations.enforce_constraints(calibration(batch, offsets))
            for batch in self.calibration_features.split(BATCH_SIZE)
        ]
        return torch.cat(parts)[:, relations.in_vocabulary]


def cross_validate(
    settings: HeadSettings,
    views: Tensor,
    targets: Tensor,
    weights: Tensor,
    tags: Sequence[TagSpec],
    reference: Tensor,
    seed: int,
) -> HeldOutPredictions:
    doubled_tags = [*tags, *(TagSpec(f"+{tag.key}", tag.prompts) for tag in tags)]
    photo_folds = torch.arange(len(views)) % FOLDS
    tag_folds = torch.arange(len(tags)) % TAG_FOLDS
    # "Unsure" counts as negative, so a confidence is the probability that a tag is clearly correct.
    # Excluding these labels would hide the cases in which a confident tag is doubtful.
    binary_targets = targets.nan_to_num(0)
    # Users add tags that occur in their photos, so only tags with positives simulate theirs.
    doubled_targets = torch.cat(
        [binary_targets, binary_targets.where((targets == 1).any(dim=0), torch.nan)], dim=1
    )
    feature_batches = []
    for fold in range(FOLDS):
        validation_mask, fold_weights = photo_folds == fold, weights * (tag_folds != fold)
        classifier = train_head(
            settings,
            views[~validation_mask],
            targets[~validation_mask],
            fold_weights,
            reference,
            seed,
        )
        prepared = PreparedClassifier(classifier, doubled_tags, reference.repeat(2, 1), reference)
        feature_batches += [
            prepared.compute_uncalibrated(batch)[1]
            for batch in views[validation_mask, 0].split(BATCH_SIZE)
        ]
        trained_mask = functional.pad(tag_folds != fold, (len(tags), 0))
        doubled_targets[validation_mask.unsqueeze(1) & trained_mask] = torch.nan
    order = photo_folds.argsort(stable=True).argsort()
    return HeldOutPredictions(torch.cat(feature_batches)[order], doubled_targets, prepared)


def fit_calibration(held_out: HeldOutPredictions, seed: int) -> Calibration:
    """Minimize the cross-entropy, with importance sampling of easy negatives."""
    torch.manual_seed(seed)
    strongest = held_out.calibration_features[:, :, :4].amax(dim=2)
    sampling_probability = (0.5 * (4 * strongest).exp() + EASY_NEGATIVE_FRACTION).clamp(max=1)
    sampling_probability[held_out.targets > 0] = 1
    sampled = torch.rand_like(sampling_probability) < sampling_probability
    rows, columns = (sampled & ~held_out.targets.isnan()).nonzero().T
    calibration_features = held_out.calibration_features[rows, columns]
    targets = held_out.targets[rows, columns]
    sample_weights = 1 / sampling_probability[rows, columns]

    calibration = Calibration(held_out.prepared.centered_embeddings.shape[1])
    optimizer = torch.optim.LBFGS(
        calibration.parameters(), max_iter=STEPS, history_size=20, line_search_fn="strong_wolfe"
    )

    def compute_objective() -> Tensor:
        optimizer.zero_grad()
        offsets = held_out.compute_offsets(calibration).index_select(0, columns)
        logits = calibration(calibration_features[None], offsets)[0]
        loss = functional.binary_cross_entropy_with_logits(
            logits, targets, sample_weights, reduction="sum"
        )
        for name, parameter in calibration.named_parameters():
            penalty = EMBEDDING_PENALTY if name.startswith("meaning") else WEIGHT_PENALTY
            loss = loss + penalty * parameter.square().sum()
        loss = loss / len(held_out.targets)
        loss.backward()
        return loss

    optimizer.step(compute_objective)
    return calibration.requires_grad_(False)


def raise_threshold(
    calibration: Calibration, held_out: HeldOutPredictions, targets: Tensor
) -> None:
    """Lower the built-in tags' logits until the default strictness gives `TARGET_PRECISION`.

    A tag at even odds is wrong half the time, and a false positive costs more trust than a false
    negative. User-defined tags are unchanged: the user requested them, and they are not measured.
    """
    relations, correctness = held_out.prepared.relations, targets.nan_to_num(0.5)
    for _ in range(round(MAX_THRESHOLD_SHIFT / THRESHOLD_STEP)):
        assigned = (held_out.compute_logits(calibration) >= 0).float()
        # A parent that a child implies is not shown.
        shown = assigned.bool() & (relations.sum_subtrees(assigned) == 1)
        if correctness[shown].mean() >= TARGET_PRECISION:
            return
        # The first tag features are the rarities, which only built-in tags have.
        calibration.traits.weight[0, : len(RARITIES)] -= THRESHOLD_STEP
