"""Multi-label mixup from T-POQ's section III-C, for pixels or features.

Targets are floats [photos, tags]: 1 is positive, 0 is negative and NaN is unknown.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from trainer.records import MixupKind

SOFT_ALPHA = 0.4


def union_targets(first: Tensor, second: Tensor) -> Tensor:
    """Return the three-valued OR: positive if either is, negative if both are, else unknown."""
    return torch.where((first == 1) | (second == 1), 1.0, torch.maximum(first, second))


def restricted_hard_mixup(inputs: Sequence[Tensor], targets: Tensor) -> tuple[list[Tensor], Tensor]:
    """Average the first half of the batch with the last half.

    The last half, and the middle sample of an odd batch, are returned unmixed.
    """
    half = len(targets) // 2
    partner_offset = len(targets) - half
    mixed = [
        torch.cat([(tensor[:half] + tensor[partner_offset:]) / 2, tensor[half:]])
        for tensor in inputs
    ]
    return mixed, torch.cat(
        [union_targets(targets[:half], targets[partner_offset:]), targets[half:]]
    )


def hard_mixup(inputs: Sequence[Tensor], targets: Tensor) -> tuple[list[Tensor], Tensor]:
    """Average each sample with its predecessor, which is random in a shuffled batch."""
    return [(tensor + tensor.roll(1, 0)) / 2 for tensor in inputs], union_targets(
        targets, targets.roll(1, 0)
    )


def soft_mixup(
    inputs: Sequence[Tensor], targets: Tensor, rng: np.random.Generator
) -> tuple[list[Tensor], Tensor]:
    """Interpolate inputs and targets (Eq. 5). A target that is unknown in either stays unknown."""
    lambdas = torch.from_numpy(rng.beta(SOFT_ALPHA, SOFT_ALPHA, len(targets)).astype(np.float32))

    def interpolate_rows(tensor: Tensor) -> Tensor:
        return torch.lerp(
            tensor.roll(1, 0), tensor, lambdas.to(tensor).view(-1, *[1] * (tensor.ndim - 1))
        )

    return [interpolate_rows(tensor) for tensor in inputs], interpolate_rows(targets)


def apply_mixup(
    kind: MixupKind,
    inputs: Sequence[Tensor],
    targets: Tensor,
    epoch: int,
    rng: np.random.Generator,
) -> tuple[list[Tensor], Tensor]:
    """Mix a shuffled batch. Each tensor of `inputs` has one row per sample and is mixed equally."""
    if kind == "restricted":
        return restricted_hard_mixup(inputs, targets)
    if kind == "hard" and epoch % 2 == 0:
        return hard_mixup(inputs, targets)
    if kind == "soft":
        return soft_mixup(inputs, targets, rng)
    return list(inputs), targets
