"""A small logistic regression for each tag, partially pooled across tags."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

_MAX_NEWTON_STEPS, _MAX_STEP_HALVINGS = 20, 8
#: The decrease of the objective per tag, in nats, at which the fit has converged.
_TOLERANCE = 0.02


class Prior(NamedTuple):
    """A hierarchical Gaussian prior on one coefficient.

    The value shared by all tags has `mean` and `shared_deviation`, and each tag's value deviates
    from it by `tag_deviation`. A tag with few labels therefore borrows from the others.
    """

    mean: float
    shared_deviation: float
    tag_deviation: float


def fix_at(value: float) -> Prior:
    return Prior(value, 1e-3, 1e-3)


def fit_logistic(
    terms: Tensor, targets: Tensor, weights: Tensor, priors: Sequence[Prior]
) -> Tensor:
    """Return the coefficients [terms + 1, tags] of `terms` [terms, photos, tags] and of 1.

    `targets` and `weights` are [photos, tags], and the last of `priors` is that of the bias.
    """
    design = functional.pad(terms.permute(2, 0, 1), (0, 0, 0, 1), value=1.0).contiguous()
    targets, weights = targets.T.contiguous(), weights.T.contiguous()
    mean, shared_deviation, tag_deviation = torch.tensor(priors, device=terms.device).T
    # The unknowns are (coefficient - mean) / tag_deviation, which conditions the problem.
    offsets = mean @ design
    design *= tag_deviation[:, None]
    pull = (tag_deviation / shared_deviation) ** 2
    identity, tag_count = torch.eye(len(priors), device=terms.device), len(design)

    def evaluate(values: Tensor) -> tuple[float, Tensor, Tensor]:
        logits = offsets + (values.unsqueeze(1) @ design).squeeze(1)
        loss = functional.binary_cross_entropy_with_logits(
            logits, targets, weights, reduction="sum"
        )
        shared = values.sum(dim=0) / (tag_count + pull)
        penalty = (values - shared).square().sum() + pull @ shared.square()
        return float(loss + penalty / 2), logits.sigmoid_(), shared

    values = design.new_zeros(tag_count, len(priors))
    objective, probabilities, shared = evaluate(values)
    for _ in range(_MAX_NEWTON_STEPS):
        gradient = design @ (weights * (probabilities - targets)).unsqueeze(2)
        gradient += (values - shared).unsqueeze(2)
        curvature = weights * probabilities * (1 - probabilities)
        inverse = torch.linalg.inv((design * curvature.unsqueeze(1)) @ design.mT + identity)
        # The shared values couple the tags. Their step solves the Hessian's Schur complement.
        shared_step = torch.linalg.solve(
            (identity - inverse).sum(dim=0) + pull.diag(), (inverse @ gradient).sum(dim=0)
        )
        step, last_objective = (inverse @ (gradient + shared_step)).squeeze(2), objective
        for halvings in range(_MAX_STEP_HALVINGS):
            candidate = values - step / 2**halvings
            if (result := evaluate(candidate))[0] < objective:
                values, (objective, probabilities, shared) = candidate, result
                break
        if last_objective - objective < _TOLERANCE * tag_count:
            break
    return (mean + values * tag_deviation).T
