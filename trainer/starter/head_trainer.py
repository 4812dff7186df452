"""Trains a base classifier's head, shared by all tags, to improve on zero-shot ranking."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from engine.heads.output import pool_regions
from engine.heads.zero_shot import ZeroShotClassifier
from engine.models.config import HeadSettings
from engine.scoring.base_classifier import BaseClassifier
from trainer.losses import compute_residual_loss
from trainer.mixup import restricted_hard_mixup

BATCH_SIZE = 32
#: Selected by cross-validation on the training photos. An epoch uses one view of each photo.
EPOCHS = 12
LEARNING_RATES = {"gatn": 1e-3, "tpoq": 3e-4}
WEIGHT_DECAY = 0.1
#: The set loss is balanced against a mean over about this many tags.
TYPICAL_TAG_COUNT = 80
INITIAL_SLOPE, TYPICAL_BIAS = 1.5, 6.0


def train_head(
    settings: HeadSettings,
    views: Tensor,
    targets: Tensor,
    weights: Tensor,
    reference: Tensor,
    seed: int,
) -> BaseClassifier:
    """Train on the tags that have a positive in `targets` [photos, tags] and nonzero `weights`.

    `views` is [photos, views, regions, width], and view 0 is unaugmented. Per-tag biases are fitted
    jointly and then discarded, so that the head does not learn this dataset's tag frequencies,
    which do not transfer to other tags.
    """
    torch.manual_seed(seed)
    features = views[:, 0]
    classifier = BaseClassifier(settings, features.shape[2])
    classifier.centre = features.mean(dim=(0, 1))
    columns = ((targets == 1).any(dim=0) & (weights > 0)).nonzero()[:, 0]
    targets, weights = targets[:, columns], weights[columns] * len(columns) / TYPICAL_TAG_COUNT
    zero_shot = ZeroShotClassifier(reference, reference)
    zero_shot_logits = torch.cat(
        [pool_regions(zero_shot(batch))[:, columns] for batch in features.split(BATCH_SIZE)]
    )
    slope = torch.tensor(INITIAL_SLOPE, requires_grad=True)
    biases = _fit_biases(INITIAL_SLOPE * zero_shot_logits, targets).requires_grad_()

    learning_rates = [LEARNING_RATES[settings.kind], 1e-2]
    optimizer = torch.optim.AdamW(
        [
            {"params": classifier.head.parameters(), "weight_decay": WEIGHT_DECAY},
            {"params": [slope, biases], "weight_decay": 0.0},
        ]
    )
    batches = [
        batch for _ in range(EPOCHS) for batch in torch.randperm(len(features)).split(BATCH_SIZE)
    ]
    for step, batch in enumerate(batches):
        for group, learning_rate in zip(optimizer.param_groups, learning_rates, strict=True):
            group["lr"] = learning_rate * float(np.cos(np.pi / 2 * step / len(batches)) ** 2)
        batch_views = views[batch, torch.randint(views.shape[1], batch.shape)]
        (mixed,), mixed_targets = restricted_hard_mixup([batch_views], targets[batch])
        mixed = functional.normalize(mixed, dim=2)
        prepared = classifier.label_branch(reference[columns], reference)
        output = classifier(mixed, prepared, zero_shot(mixed)[:, :, columns])
        class_logits = None
        if output.query_logits is not None:
            class_logits = functional.pad(slope * output.query_logits + biases, (0, 1))
        loss = compute_residual_loss(
            slope * output.logits + biases, class_logits, mixed_targets, weights=weights
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return classifier.eval().requires_grad_(False)


def _fit_biases(logits: Tensor, targets: Tensor) -> Tensor:
    """Fit each tag's bias by damped Newton steps, with a weak prior at `TYPICAL_BIAS`."""
    biases = torch.full((logits.shape[1],), TYPICAL_BIAS)
    for _ in range(30):
        probabilities = (logits + biases).sigmoid() * ~targets.isnan()
        gradient = (targets.nan_to_num() - probabilities).sum(dim=0) - 0.1 * (biases - TYPICAL_BIAS)
        biases += gradient / ((probabilities * (1 - probabilities)).sum(dim=0) + 1)
    return biases
