"""The forward pass of model format 1's adapters, which can be loaded but no longer trained.

A residual T-POQ or GATN head corrects a mix of the previous logits and a linear probe's.
"""

import torch
from torch import Tensor, nn

from engine.heads.factory import build_head
from engine.heads.output import HeadOutput, pool_regions
from engine.models.config import GatnSettings, TpoqSettings
from engine.scoring.tag_adapter import UNSCORED_LOGIT, compute_domain_gate

#: In `Format1Adapter.columns`: a later adapter retrained the tag from scratch.
RETIRED_COLUMN = -1


class LinearProbe(nn.Module):
    """A per-tag linear classifier over three poolings of a photo's regions.

    They are attention pooling with the tag's query `focus`, the whole photo, and the mean of the
    windows. The buffer names are tensor keys.
    """

    focus: Tensor
    weights: Tensor
    intercept: Tensor

    def __init__(self, tag_count: int, width: int) -> None:
        super().__init__()
        self.register_buffer("focus", torch.zeros(tag_count, width))
        self.register_buffer("weights", torch.zeros(3, tag_count, width))
        self.register_buffer("intercept", torch.zeros(tag_count))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits [photos, tags] and the region logits [photos, regions, tags]."""
        attention = features @ self.focus.T
        region_scores = features @ self.weights[0].T
        scores = (attention.softmax(dim=1) * region_scores).sum(dim=1) + self.intercept
        scores += features[:, 0] @ self.weights[1].T + features[:, 1:].mean(1) @ self.weights[2].T
        return scores, attention + region_scores


class Format1Adapter(nn.Module):
    """One training round of format 1. The buffer names are tensor keys:

    columns    [tags]         index in `ModelConfig.tags`, or `RETIRED_COLUMN`
    labels     [tags, width]  embeddings for the head's label branch
    warm       [3, tags]      warm-start coefficients of (previous logit, probe logit, 1)
    final      [4, tags]      calibration coefficients of (previous, probe, head's correction, 1)
    home       [tags, width]  domain centroid: the mean direction of the training photos
    familiar   [2, tags]      cosines with the centroid at which the domain gate is 0 and 1
    centre     [width]        mean region feature
    """

    columns: Tensor
    labels: Tensor
    warm: Tensor
    final: Tensor
    home: Tensor
    familiar: Tensor
    centre: Tensor

    def __init__(self, settings: GatnSettings | TpoqSettings, tag_count: int, width: int) -> None:
        super().__init__()
        self.probe = LinearProbe(tag_count, width)
        self.head = build_head(settings, width, width, tag_count, residual=True)
        self.register_buffer("columns", torch.full((tag_count,), RETIRED_COLUMN))
        self.register_buffer("labels", torch.zeros(tag_count, width))
        self.register_buffer("warm", torch.zeros(3, tag_count))
        self.register_buffer("final", torch.zeros(4, tag_count))
        self.register_buffer("home", torch.zeros(tag_count, width))
        self.register_buffer("familiar", torch.zeros(2, tag_count))
        self.register_buffer("centre", torch.zeros(width))

    @property
    def is_active(self) -> Tensor:
        return self.columns != RETIRED_COLUMN

    def retire_column(self, column: int) -> None:
        """Stop scoring the tag at index `column` of `ModelConfig.tags`."""
        self.columns[self.columns == column] = RETIRED_COLUMN

    def forward(self, features: Tensor, previous_logits: Tensor) -> Tensor:
        """Return the calibrated logits [photos, tags]."""
        previous_logits = torch.where(self.is_active, previous_logits, UNSCORED_LOGIT)
        probe_logits, initial_logits, output = self._run_head(features, previous_logits)
        correction = output.logits - pool_regions(initial_logits)
        terms = torch.stack(
            [previous_logits, probe_logits, correction, torch.ones_like(correction)]
        )
        calibrated = (self.final.unsqueeze(1) * terms).sum(dim=0)
        gate = compute_domain_gate(features[:, 0], self.home, self.familiar)
        return previous_logits.lerp(calibrated, gate)

    def compute_region_logits(self, features: Tensor, index: int) -> Tensor | None:
        """Return the logits [photos, regions] of the tag at `index` of `columns`."""
        *_, output = self._run_head(features, features.new_zeros(len(features), len(self.columns)))
        return None if output.region_logits is None else output.region_logits[:, :, index]

    def _run_head(
        self, features: Tensor, previous_logits: Tensor
    ) -> tuple[Tensor, Tensor, HeadOutput]:
        """Return the probe's logits, the head's initial region logits and the head's output."""
        probe_logits, region_logits = self.probe(features)
        baseline = self.warm[0] * previous_logits + self.warm[1] * probe_logits + self.warm[2]
        initial_logits = region_logits + (baseline - pool_regions(region_logits)).unsqueeze(1)
        label_weights = self.head.label_branch(self.labels)
        output = self.head(features - self.centre, label_weights, initial_logits)
        return probe_logits, initial_logits, output
