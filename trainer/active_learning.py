"""Selects the photos whose labels would be most informative for one tag.

The model's logit error is modeled as a Gaussian process over the image embeddings, so similar
photos have correlated errors. Existing labels update the predictions without retraining. Each next
query maximizes the variance reduction over all candidates, so a page holds photos that are
uncertain, representative and diverse.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

type FloatArray = NDArray[np.float64]

#: The variance of the error common to all photos (a wrong threshold), and of the per-photo error.
SHARED_ERROR_VARIANCE = 1.0
PHOTO_ERROR_VARIANCE = 6.0
#: Prior logits are clipped to this magnitude, because an untrained model can be confidently wrong.
MAX_LOGIT = 6.0
#: The centered cosine similarity of photos of one subject: a floor for estimates from few
#: positives.
MIN_TYPICAL_SIMILARITY = 0.45
_NEWTON_STEPS = 12


def select_queries(
    embeddings: NDArray[np.float32],
    scores: FloatArray,
    labels: NDArray[np.bool_],
    count: int,
    greedy_count: int = 0,
) -> tuple[list[int], FloatArray]:
    """Return the indices of up to `count` photos to label, best first, and every P(positive).

    The first `len(labels)` rows of `embeddings` [photos, width] and `scores` [photos] are the
    labeled photos. The first `greedy_count` queries are selected by probability alone, for a tag
    with few positives.
    """
    centered = _center_and_normalize(embeddings)
    # Positives alone would be explained by a shared error, which makes every photo likely.
    shared_variance = 0 if len(labels) and labels.all() else SHARED_ERROR_VARIANCE
    covariance = shared_variance + PHOTO_ERROR_VARIANCE * (centered @ centered.T).astype(np.float64)
    clipped_scores = scores.clip(_sigmoid(-MAX_LOGIT), _sigmoid(MAX_LOGIT))
    labeled_count = len(labels)
    logits, covariance = _compute_posterior(
        np.log(clipped_scores / (1 - clipped_scores)), covariance, labels
    )
    probabilities = _sigmoid(logits)
    weights = (probabilities * (1 - probabilities))[labeled_count:].clip(min=1e-9)
    covariance = covariance[labeled_count:, labeled_count:].copy()
    selected: list[int] = []
    for _ in range(min(count, len(weights))):
        predictive_variance = covariance.diagonal() + 1 / weights
        utilities = np.square(covariance) @ weights / predictive_variance
        if len(selected) < greedy_count:
            utilities = probabilities[labeled_count:].copy()
        utilities[selected] = -1
        selected.append(best := int(utilities.argmax()))
        covariance -= np.outer(covariance[best], covariance[best] / predictive_variance[best])
    return [labeled_count + index for index in selected], probabilities


def compute_similarity_scores(
    embeddings: NDArray[np.float32], positive_indices: NDArray[np.intp]
) -> FloatArray:
    """Score photos from 0 to 1 by similarity to the positives, for a tag that the model lacks."""
    if not len(positive_indices):
        return np.full(len(embeddings), 0.5)
    centered = _center_and_normalize(embeddings)
    positive_sum = centered[positive_indices].sum(0)
    cosines = centered @ positive_sum / len(positive_indices)
    # The mean pairwise similarity of the positives, excluding self-similarity.
    typical_similarity = (positive_sum @ positive_sum - len(positive_indices)) / max(
        1, len(positive_indices) * (len(positive_indices) - 1)
    )
    return _sigmoid(
        2 * MAX_LOGIT * (cosines / max(typical_similarity, MIN_TYPICAL_SIMILARITY) - 0.75)
    )


def _center_and_normalize(embeddings: NDArray[np.float32]) -> NDArray[np.float32]:
    centered = embeddings - embeddings.mean(0)
    return centered / np.linalg.norm(centered, axis=1, keepdims=True).clip(min=1e-6)


def _compute_posterior(
    prior: FloatArray, covariance: FloatArray, labels: NDArray[np.bool_]
) -> tuple[FloatArray, FloatArray]:
    """Return the Laplace approximation of the logits' mean and covariance given `labels`."""
    labeled_count = len(labels)
    labeled_covariance, cross_covariance = (
        covariance[:labeled_count, :labeled_count],
        covariance[:, :labeled_count],
    )
    dual_weights = np.zeros(labeled_count)
    for _ in range(_NEWTON_STEPS):
        shift = labeled_covariance @ dual_weights
        probabilities = _sigmoid(prior[:labeled_count] + shift)
        noise = 1 / (probabilities * (1 - probabilities)).clip(min=1e-4)
        system = labeled_covariance + np.diag(noise)
        # Damped by half, because a full Newton step overshoots on confidently wrong priors.
        dual_weights += (
            np.linalg.solve(system, shift + noise * (labels - probabilities)) - dual_weights
        ) / 2
    return prior + cross_covariance @ dual_weights, covariance - cross_covariance @ np.linalg.solve(
        system, cross_covariance.T
    )


def _sigmoid(logits: ArrayLike) -> FloatArray:
    return (1 + np.tanh(np.asarray(logits) / 2)) / 2
