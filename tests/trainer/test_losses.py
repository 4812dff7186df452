import itertools
import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from trainer.losses import (
    align_queries,
    binary_cross_entropy,
    compute_aligned_loss,
    compute_exhaustive_loss,
)

UNKNOWN = math.nan


def brute_force_aligned_loss(class_logits, targets):
    """Evaluate Eq. 4 for one photo, as the minimum over all y that satisfy its constraints."""
    probabilities = class_logits.softmax(-1).tolist()
    positive_tags = [i for i, value in enumerate(targets) if value == 1]
    allowed_classes = [i for i, value in enumerate(targets) if math.isnan(value)] + [len(targets)]
    predicted = class_logits.argmax(-1).tolist()
    kept = {tag for tag in predicted if tag in positive_tags}
    missing = [tag for tag in positive_tags if tag not in kept]
    choices = [[tag] if tag in positive_tags else [*missing, None] for tag in predicted]
    return min(
        (
            -sum(
                math.log(sum(row[i] for i in allowed_classes) if tag is None else row[tag])
                for row, tag in zip(probabilities, y, strict=True)
            )
            / len(probabilities)
            for y in itertools.product(*choices)
            if all(y.count(tag) == 1 for tag in missing)
        ),
        default=None,
    )


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 10_000), st.lists(st.sampled_from([0, 1, UNKNOWN]), min_size=4, max_size=4))
def test_aligned_loss_is_the_minimum_of_equation_4(seed, targets):
    class_logits = 2 * torch.randn(5, 5, generator=torch.Generator().manual_seed(seed))
    loss = compute_aligned_loss(class_logits[None], torch.tensor([targets], dtype=torch.float32))
    expected = brute_force_aligned_loss(class_logits, targets)
    assert loss.isfinite()
    if expected is not None:
        assert loss.item() == pytest.approx(expected, rel=1e-4, abs=1e-6)


def compute_assignment(class_logits, positive_tags):
    log_probs = torch.tensor([class_logits], dtype=torch.float32).log_softmax(-1)
    return align_queries(log_probs, log_probs[..., -1], torch.tensor([positive_tags]))[0].tolist()


def test_queries_that_predict_a_true_tag_all_keep_it():
    class_logits = [[5, 4.9, 0], [5, 0, 0], [0, 1, 3], [0, 0, 3]]
    assert compute_assignment(class_logits, [True, True]) == [0, 0, 1, -1]


def test_duplicate_query_is_reassigned_when_none_is_free():
    assert compute_assignment([[9, 0, 0], [5, 4, 0], [6, 0, 0]], [True, True]) == [0, 1, 0]


def test_a_photo_with_more_tags_than_queries_trains():
    class_logits = torch.zeros(1, 2, 7, requires_grad=True)
    for _ in range(50):
        loss = compute_aligned_loss(class_logits, torch.ones(1, 6))
        class_logits.data -= 5 * torch.autograd.grad(loss, class_logits)[0]
    predicted = set(class_logits[0].argmax(-1).tolist())
    assert loss < 0.1
    assert len(predicted) == 2
    assert 6 not in predicted


def test_unmatched_query_may_predict_an_unknown_tag_but_not_a_negative():
    class_logits = torch.tensor([[[20.0, 0, 0]]])
    assert compute_aligned_loss(class_logits, torch.tensor([[UNKNOWN, 0]])) < 1e-6
    assert compute_aligned_loss(class_logits, torch.tensor([[0.0, 0]])) > 19


def test_exhaustive_loss_is_equation_3():
    class_logits = torch.randn(1, 3, 4, generator=torch.Generator().manual_seed(0))
    probabilities = class_logits[0].softmax(-1)
    loss = compute_exhaustive_loss(class_logits, torch.tensor([[1, 0, UNKNOWN]]))
    assert loss.item() == pytest.approx(
        -(math.log(probabilities[0, 0]) + math.log(probabilities[1, 3])) / 3
    )


def test_binary_cross_entropy_is_equation_12_and_ignores_unknowns():
    logits = torch.tensor([[2.0, -1.0, 7.0]], requires_grad=True)
    loss = binary_cross_entropy(logits, torch.tensor([[1, 0, UNKNOWN]]))
    loss.backward()
    assert loss.item() == pytest.approx((math.log1p(math.exp(-2)) + math.log1p(math.exp(-1))) / 3)
    assert logits.grad[0, 2] == 0
