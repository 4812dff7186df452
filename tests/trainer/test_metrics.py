import math

import numpy as np
import pytest
from sklearn import metrics as sk

from trainer.metrics import (
    NEGATIVE,
    POSITIVE,
    UNKNOWN,
    compute_average_precision,
    compute_f1_scores,
    compute_metrics,
)


def make_labels_and_scores(seed, levels):
    """Quantize the scores to `levels` values, so that few levels produce many ties."""
    rng = np.random.default_rng(seed)
    labels = (rng.random((60, 7)) < 0.3).astype(np.int8)
    labels[0] = POSITIVE
    scores = np.floor((0.3 * labels + 0.7 * rng.random(labels.shape)) * levels) / levels
    return labels, scores


@pytest.mark.parametrize("levels", [1, 2, 5, 10**9])
@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_scikit_learn(seed, levels):
    labels, scores = make_labels_and_scores(seed, levels)
    assigned = scores >= 0.5
    actual = compute_metrics(labels, scores, assigned)
    compute_reference = sk.precision_recall_fscore_support
    cp, cr, _, _ = compute_reference(labels, assigned, average="macro", zero_division=0)
    op, recall, of1, _ = compute_reference(labels, assigned, average="micro", zero_division=0)
    assert actual.mAP == pytest.approx(sk.average_precision_score(labels, scores))
    assert pytest.approx([cp, cr, op, recall, of1]) == [
        actual.CP,
        actual.CR,
        actual.OP,
        actual.OR,
        actual.OF1,
    ]
    assert pytest.approx(2 * cp * cr / (cp + cr) if cp else 0) == actual.CF1
    assert compute_f1_scores(labels, assigned) == pytest.approx(
        sk.f1_score(labels, assigned, average=None, zero_division=0)
    )


def test_unknown_labels_are_ignored():
    labels, scores = make_labels_and_scores(0, 5)
    masked = labels.copy()
    masked[40:] = UNKNOWN
    assert compute_metrics(masked, scores, scores >= 0.5) == compute_metrics(
        labels[:40], scores[:40], scores[:40] >= 0.5
    )


def test_tag_without_positives_affects_only_overall_precision():
    labels = np.array([[POSITIVE, NEGATIVE], [NEGATIVE, NEGATIVE]])
    scores = np.array([[0.9, 0.9], [0.1, 0.1]])
    actual = compute_metrics(labels, scores, scores >= 0.5)
    assert math.isnan(compute_average_precision(labels[:, 1], scores[:, 1]))
    assert (actual.mAP, actual.CP, actual.CR, actual.OP, actual.OR) == (1, 1, 1, 0.5, 1)
