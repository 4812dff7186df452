"""The papers' losses, extended to partial labels.

Targets are floats [photos, tags]: 1 is positive, 0 is negative and NaN is unknown. Soft mixup
produces intermediate values. T-POQ's `classes` are logits [photos, queries, tags + 1], whose last
class is "empty". GATN's Eq. 12 and T-POQ's Eq. 4 are printed without their minus sign.
"""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional

from engine.heads.factory import Head
from engine.heads.gatn import Gatn
from engine.heads.output import HeadOutput

#: The set loss alone converges slowly from a warm start, so it is only an auxiliary term.
SET_LOSS_WEIGHT = 0.03
# Exceeds any difference of log-probabilities, so a matched query is reassigned only if necessary.
_REASSIGNMENT_COST = 1e6


def binary_cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor | None = None) -> Tensor:
    """Compute GATN's Eq. 12, averaged over photos and tags. Unknown targets contribute 0."""
    known = ~targets.isnan()
    return functional.binary_cross_entropy_with_logits(
        logits.float(), targets.nan_to_num(), known if weights is None else known * weights
    )


def compute_exhaustive_loss(class_logits: Tensor, targets: Tensor) -> Tensor:
    """Compute T-POQ's Eq. 3, in which query j predicts either tag j or "empty"."""
    log_probs = class_logits.float().log_softmax(-1)
    present = targets.nan_to_num()
    log_likelihood = (
        present * log_probs.diagonal(dim1=1, dim2=2) + (1 - present) * log_probs[..., -1]
    )
    return -(log_likelihood * ~targets.isnan()).mean()


def compute_aligned_loss(class_logits: Tensor, targets: Tensor) -> Tensor:
    """Compute T-POQ's Eq. 4: cross-entropy under the minimum-cost assignment of tags to queries.

    An unmatched query may predict "empty" or any unknown tag.
    """
    log_probs = class_logits.float().log_softmax(-1)
    allowed = functional.pad(targets.isnan(), (0, 1), value=True)
    log_empty = log_probs.masked_fill(~allowed[:, None], -torch.inf).logsumexp(-1)
    assigned = align_queries(log_probs.detach(), log_empty.detach(), targets > 0)
    tags = assigned.clamp(min=0)
    present = targets.nan_to_num().gather(1, tags) * (assigned >= 0)
    log_tag = log_probs.gather(2, tags[..., None])[..., 0]
    return -(present * log_tag + (1 - present) * log_empty).mean()


def align_queries(log_probs: Tensor, log_empty: Tensor, positive_mask: Tensor) -> Tensor:
    """Return Eq. 4's y: the tag index of each query [photos, queries], or -1 for "empty".

    A query that already predicts a positive tag keeps it, and the Hungarian algorithm assigns the
    remaining positives. If no query is free, one that duplicates another's prediction is
    reassigned. A photo with more positives than queries trains on as many as fit.
    """
    costs, empty_costs = -log_probs.cpu().double().numpy(), -log_empty.cpu().double().numpy()
    # An overflow in half precision must reach the gradient scaler, not stop the assignment.
    costs, empty_costs = (np.nan_to_num(values, posinf=1e4) for values in (costs, empty_costs))
    is_positive = functional.pad(positive_mask, (0, 1)).cpu().numpy()
    predicted = costs.argmin(-1)
    already_matched = np.take_along_axis(is_positive, predicted, 1)
    assigned = np.where(already_matched, predicted, -1)
    for photo, tags in enumerate(assigned):
        missing = is_positive[photo].copy()
        missing[tags] = False
        if not missing.any():
            continue
        by_confidence = costs[photo].min(-1).argsort()
        _, first_indices = np.unique(tags[by_confidence], return_index=True)
        free = np.ones(len(tags), bool)
        free[by_confidence[first_indices]] = False
        queries, missing_tags = np.flatnonzero(free | (tags < 0)), np.flatnonzero(missing)
        current_costs = np.where(already_matched[photo], -_REASSIGNMENT_COST, empty_costs[photo])
        rows, columns = linear_sum_assignment(
            costs[photo][np.ix_(queries, missing_tags)] - current_costs[queries, None]
        )
        tags[queries[rows]] = missing_tags[columns]
    return torch.from_numpy(assigned).to(log_probs.device)


def compute_set_loss(class_logits: Tensor, targets: Tensor, exhaustive: bool) -> Tensor:
    return (compute_exhaustive_loss if exhaustive else compute_aligned_loss)(class_logits, targets)


def compute_residual_loss(
    logits: Tensor,
    class_logits: Tensor | None,
    targets: Tensor,
    exhaustive: bool = False,
    weights: Tensor | None = None,
) -> Tensor:
    """Compute a residual head's loss: binary cross-entropy, plus T-POQ's weighted set loss."""
    loss = binary_cross_entropy(logits, targets, weights)
    if class_logits is None:
        return loss
    return loss + SET_LOSS_WEIGHT * compute_set_loss(class_logits, targets, exhaustive)


def compute_head_loss(head: Head, output: HeadOutput, targets: Tensor) -> Tensor:
    """Compute the loss for `head`. A standalone head uses only its paper's loss."""
    if isinstance(head, Gatn):
        return binary_cross_entropy(output.logits, targets)
    if head.residual:
        return compute_residual_loss(
            output.logits, output.class_logits, targets, head.settings.exhaustive
        )
    return compute_set_loss(output.class_logits, targets, head.settings.exhaustive)
