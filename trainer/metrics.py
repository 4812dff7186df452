"""The papers' multi-label metrics, ignoring unknown labels. Imports no torch.

`labels` holds POSITIVE, NEGATIVE or UNKNOWN. Arrays are [photos, tags] unless stated, and results
are from 0 to 1. Means over tags exclude tags without positives, whose recall and AP are undefined.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

POSITIVE, NEGATIVE, UNKNOWN = 1, 0, -1


@dataclass(frozen=True, slots=True)
class Metrics:
    """C is per-class (macro) and O is overall (micro). CF1 is the harmonic mean of CP and CR."""

    mAP: float
    CP: float
    CR: float
    CF1: float
    OP: float
    OR: float
    OF1: float


def compute_average_precision(labels: ArrayLike, scores: ArrayLike) -> float:
    """Return one tag's uninterpolated AP, or NaN without positives. Tied scores share a rank."""
    labels = np.asarray(labels)
    is_labeled = labels != UNKNOWN
    is_positive, ranked_scores = (
        labels[is_labeled] == POSITIVE,
        np.asarray(scores, dtype=np.float64)[is_labeled],
    )
    if not is_positive.any():
        return float("nan")
    order = np.argsort(-ranked_scores)
    is_positive, ranked_scores = is_positive[order], ranked_scores[order]
    last_of_tie = np.flatnonzero(np.append(ranked_scores[1:] != ranked_scores[:-1], True))
    true_positives = np.cumsum(is_positive)[last_of_tie]
    precision = true_positives / (last_of_tie + 1)
    return float(np.diff(true_positives, prepend=0) @ precision / true_positives[-1])


def compute_average_precisions(labels: ArrayLike, scores: ArrayLike) -> NDArray[np.float64]:
    columns = zip(np.asarray(labels).T, np.asarray(scores).T, strict=True)
    return np.array([compute_average_precision(*column) for column in columns], dtype=np.float64)


def compute_mean_average_precision(labels: ArrayLike, scores: ArrayLike) -> float:
    """Return the mean AP, or NaN if no tag has a positive."""
    per_tag = compute_average_precisions(labels, scores)
    return _mean(per_tag[~np.isnan(per_tag)])


def compute_f1_scores(labels: ArrayLike, assigned: ArrayLike) -> NDArray[np.float64]:
    """Return each tag's F1, which is 0 without true positives."""
    true_positives, predicted, actual = _count_per_tag(labels, assigned)
    return _safe_divide(2 * true_positives, predicted + actual)


def compute_metrics(labels: ArrayLike, scores: ArrayLike, assigned: ArrayLike) -> Metrics:
    """Compute all metrics. A tag that is never assigned has precision 0. OP covers every tag."""
    true_positives, predicted, actual = _count_per_tag(labels, assigned)
    class_precision = _mean(_safe_divide(true_positives, predicted)[actual > 0])
    class_recall = _mean(_safe_divide(true_positives, actual)[actual > 0])
    overall_precision = float(_safe_divide(true_positives.sum(), predicted.sum()))
    overall_recall = float(_safe_divide(true_positives.sum(), actual.sum()))
    return Metrics(
        mAP=compute_mean_average_precision(labels, scores),
        CP=class_precision,
        CR=class_recall,
        CF1=_harmonic_mean(class_precision, class_recall),
        OP=overall_precision,
        OR=overall_recall,
        OF1=_harmonic_mean(overall_precision, overall_recall),
    )


def _count_per_tag(labels: ArrayLike, assigned: ArrayLike) -> tuple[NDArray, NDArray, NDArray]:
    """Return the numbers of true positives, predicted positives and actual positives per tag."""
    labels = np.asarray(labels)
    predicted = np.asarray(assigned, dtype=bool) & (labels != UNKNOWN)
    actual = labels == POSITIVE
    return (predicted & actual).sum(0), predicted.sum(0), actual.sum(0)


def _safe_divide(numerator: NDArray, denominator: NDArray) -> NDArray[np.float64]:
    return numerator / np.maximum(denominator, 1)


def _mean(values: NDArray) -> float:
    return float(values.mean()) if len(values) else float("nan")


def _harmonic_mean(a: float, b: float) -> float:
    return 2 * a * b / (a + b) if a + b else 0.0
