"""Trains an adapter's head by gradient descent, with mixup on renormalized features."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim import AdamW

from engine.heads.adapter_head import AdapterHead, HeadInputs
from engine.heads.output import HeadOutput
from trainer.adapters.supervision import Supervision
from trainer.losses import compute_set_loss
from trainer.mixup import apply_mixup
from trainer.records import MixupKind

CLASSIFIER_LEARNING_RATE = 1.2e-3
COEFFICIENT_LEARNING_RATE = 5e-3
GRAPH_LEARNING_RATE, TRANSFORMER_LEARNING_RATE = 1e-3, 2e-3
#: One query's set loss weighs as much as one tag's binary cross-entropy.
SET_LOSS_WEIGHT = 1.0
WARMUP_STEPS = 4
#: Large, so that a tag whose labels are already fitted takes small steps and does not drift.
ADAM_EPSILON = 1e-4
# Larger logits would overflow when they are mixed as odds.
_MAX_LOGIT = 40.0


def build_parameter_groups(head: AdapterHead, rate_scale: float = 1.0) -> list[dict[str, object]]:
    """Return the optimizer's parameter groups, with learning rates multiplied by `rate_scale`."""
    branch = head.graph or head.transformer
    assert branch is not None
    groups = (
        ([head.classifiers], CLASSIFIER_LEARNING_RATE),
        ([head.coefficients], COEFFICIENT_LEARNING_RATE),
        (
            list(branch.parameters()),
            GRAPH_LEARNING_RATE if head.graph else TRANSFORMER_LEARNING_RATE,
        ),
    )
    return [{"params": parameters, "lr": rate * rate_scale} for parameters, rate in groups]


def compute_adapter_loss(
    head: AdapterHead, output: HeadOutput, label_targets: Tensor, targets: Tensor, weights: Tensor
) -> Tensor:
    """Return the loss per photo: GATN's Eq. 12 summed over tags, plus T-POQ's summed over queries.

    `targets` and `weights` include the anchors. `label_targets` is NaN where the label is unknown.
    """
    loss = functional.binary_cross_entropy_with_logits(
        output.logits.float(), targets, weights, reduction="sum"
    ) / len(targets)
    if head.transformer is None:
        return loss
    class_logits = output.class_logits
    set_loss = compute_set_loss(class_logits, label_targets, head.transformer.settings.exhaustive)
    return loss + SET_LOSS_WEIGHT * class_logits.shape[1] * set_loss


def mix_inputs(
    kind: MixupKind, inputs: HeadInputs, targets: Tensor, epoch: int, rng: np.random.Generator
) -> tuple[HeadInputs, Tensor]:
    """Apply mixup. Logits are mixed as odds, so a tag that either photo has remains likely."""
    odds = (
        logits.clamp(-_MAX_LOGIT, _MAX_LOGIT).exp()
        for logits in (inputs.previous_logits, inputs.focus_scores)
    )
    (views, windows, previous_odds, focus_odds), targets = apply_mixup(
        kind, [inputs.views, inputs.windows, *odds], targets, epoch, rng
    )
    mixed = HeadInputs(
        views=functional.normalize(views, dim=2),
        windows=functional.normalize(windows, dim=2),
        previous_logits=previous_odds.log(),
        focus_scores=focus_odds.log(),
    )
    return mixed, targets


class HeadTrainer:
    """Runs `step_count` steps of Adam on `head`, with a warm-up and a cosine decay."""

    def __init__(
        self, head: AdapterHead, supervision: Supervision, mixup: MixupKind, step_count: int
    ) -> None:
        self._head, self._supervision, self._mixup = head, supervision, mixup
        self._optimizer = AdamW(
            build_parameter_groups(head), eps=ADAM_EPSILON, weight_decay=0, fused=True
        )
        self._scheduler = torch.optim.lr_scheduler.LambdaLR(
            self._optimizer,
            lambda step: (
                min(1, (step + 1) / WARMUP_STEPS) * (1 + math.cos(math.pi * step / step_count)) / 2
            ),
        )

    def train_epoch(
        self, batches: Iterator[tuple[HeadInputs, Tensor]], epoch: int, rng: np.random.Generator
    ) -> Iterator[Tensor]:
        """Train on `batches` of inputs and label targets, and yield the loss of each."""
        self._head.train()
        for inputs, label_targets in batches:
            yield self._train_step(*mix_inputs(self._mixup, inputs, label_targets, epoch, rng))
        self._head.eval()

    @torch.enable_grad()
    def _train_step(self, inputs: HeadInputs, label_targets: Tensor) -> Tensor:
        targets, weights = self._supervision.add_anchors(label_targets, inputs.previous_logits)
        loss = compute_adapter_loss(self._head, self._head(inputs), label_targets, targets, weights)
        self._optimizer.zero_grad()
        loss.backward()
        self._optimizer.step()
        self._scheduler.step()
        return loss.detach()
