"""Initializes an adapter's head in closed form, from what the starting model already knows."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from engine.heads.adapter_head import CLASSIFIER_GAIN, AdapterHead, HeadInputs
from engine.heads.gatn import compute_co_occurrence_relations, compute_cosine_relations
from engine.models.config import GatnSettings, HeadSettings
from trainer.adapters.logistic import Prior, fit_logistic, fix_at
from trainer.adapters.supervision import Supervision

#: The ridge penalty, against two unit views. From 0.3 to 1.5, mAP changes by under a point.
RIDGE_PENALTY = 0.5
MAX_SOLVER_STEPS, SOLVER_TOLERANCE = 10, 0.02
#: GATN's graph has this many built-in tags for each trained tag, up to a maximum.
BUILT_IN_NODES_PER_TAG, MAX_BUILT_IN_NODES = 8, 128
#: The initial weights of a named tag's previous logit, and of an unnamed tag's focus score.
PREVIOUS_WEIGHT, FOCUS_WEIGHT = 0.25, 0.3
#: The priors on (logit, 1) that fit only a bias: for a corrected tag, and for any other.
CORRECTED_PRIORS = fix_at(1), Prior(0, 0.7, 1)
BIAS_PRIORS = fix_at(1), Prior(0, 5, 3)


@dataclass(frozen=True)
class Vocabulary:
    """Centered unit text embeddings of the `trained` tags and the built-in `reference` tags.

    Without a text tower, `trained` [tags, width] is zero and `reference` [tags, width] is empty.
    """

    trained: Tensor
    reference: Tensor


@torch.no_grad()
def initialize_head(
    settings: HeadSettings,
    inputs: HeadInputs,
    label_targets: Tensor,
    supervision: Supervision,
    vocabulary: Vocabulary,
    focus: Tensor,
) -> AdapterHead:
    """Fit the classifiers by ridge regression, and the biases by logistic regression.

    `label_targets` [photos, tags] is NaN where unknown. The caller sets the head's `centers`.
    """
    targets, weights = supervision.add_anchors(label_targets, inputs.previous_logits)
    views, is_corrected = inputs.views.flatten(1), supervision.is_corrected
    previous_weights = torch.where(is_corrected, 1, PREVIOUS_WEIGHT * supervision.is_named)
    focus_weights = FOCUS_WEIGHT * ~supervision.is_named
    logits = previous_weights * inputs.previous_logits + focus_weights * inputs.focus_scores

    def fit_biases(tags: Tensor, priors: tuple[Prior, Prior]) -> Tensor:
        biases = torch.zeros_like(focus_weights)
        if tags.any():
            fitted = fit_logistic(logits[None, :, tags], targets[:, tags], weights[:, tags], priors)
            biases[tags] = fitted[1]
        return biases

    # A direct fit to corrections would invert the model, so their classifier learns its error.
    biases = fit_biases(is_corrected, CORRECTED_PRIORS)
    mean_targets = (weights * targets).sum(dim=0) / weights.sum(dim=0).clamp(min=1e-6)
    baselines = torch.where(is_corrected, (logits + biases).sigmoid(), mean_targets)
    classifiers = solve_ridge(views, targets - baselines, weights)
    logits += CLASSIFIER_GAIN * views @ classifiers.T
    biases += fit_biases(~is_corrected, BIAS_PRIORS)
    classifiers = classifiers.unflatten(1, (2, -1))

    focus, device = focus.to(views.device), views.device
    nodes = torch.where(supervision.is_named[:, None], vocabulary.trained.to(device), focus)
    learned_nodes = functional.normalize(classifiers.sum(dim=1), dim=1)
    nodes = _append_built_in_nodes(
        torch.where(nodes.any(dim=1, keepdim=True), nodes, learned_nodes),
        vocabulary.reference.to(device),
    )
    tag_count, width = focus.shape
    head = AdapterHead(settings, tag_count, width, node_count=len(nodes)).to(focus.device)
    head.focus.copy_(focus)
    head.coefficients.copy_(torch.stack([previous_weights, focus_weights, biases]))
    head.classifiers.copy_(classifiers)
    if head.graph and isinstance(settings, GatnSettings):
        relations = compute_cosine_relations(nodes, nodes)
        if settings.graph == "co-occurrence":
            positives = functional.pad((label_targets == 1).float(), (0, len(nodes) - len(focus)))
            relations = compute_co_occurrence_relations(positives)
        head.graph.set_nodes(nodes, relations)
    return head


def solve_ridge(features: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Return each tag's weighted ridge regression [tags, width] on `features` [photos, width].

    `targets` and `weights` are [photos, tags]. Conjugate gradients solve all tags together. The
    preconditioner is the system of the mean weights, so equal weights need only one step.
    """
    system = features.T @ (features * weights.mean(dim=1, keepdim=True))
    system.diagonal().add_(RIDGE_PENALTY)
    factor = torch.linalg.cholesky(system)
    residual = features.T @ (weights * targets)
    solution, min_norms = torch.zeros_like(residual), SOLVER_TOLERANCE * residual.norm(dim=0)
    direction, last_product = torch.zeros_like(residual), residual.new_ones(residual.shape[1])
    for _ in range(MAX_SOLVER_STEPS):
        preconditioned = torch.cholesky_solve(residual, factor)
        product = (residual * preconditioned).sum(dim=0).clamp(min=1e-30)
        direction = preconditioned + product / last_product * direction
        image = features.T @ (weights * (features @ direction)) + RIDGE_PENALTY * direction
        step = product / (direction * image).sum(dim=0).clamp(min=1e-30)
        solution, residual = solution + step * direction, residual - step * image
        last_product = product
        if (residual.norm(dim=0) <= min_norms).all():
            break
    return solution.T


def _append_built_in_nodes(nodes: Tensor, reference: Tensor) -> Tensor:
    """Append the rows of `reference` that are most similar to any of `nodes`, except for copies."""
    count = min(len(reference), BUILT_IN_NODES_PER_TAG * len(nodes), MAX_BUILT_IN_NODES)
    similarities = (reference @ nodes.T).amax(dim=1)
    indices = similarities.masked_fill(similarities > 0.999, -1).topk(count).indices
    return torch.cat([nodes, reference[indices]])
