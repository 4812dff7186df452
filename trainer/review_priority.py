"""Estimates how much reviewing a tag would improve the model. Imports no torch."""

import math

#: A tag with fewer positives than this needs more examples.
SUFFICIENT_POSITIVE_COUNT = 20
#: Needing examples weighs as much as 20 uncertain photos, whose logarithm is about 3.
_FEW_EXAMPLES_BONUS = 3.0
_IMPORTANT_TAG_WEIGHT = 3
#: The first answers about a tag fix its threshold, which is most of the gain. This many halve its
#: priority, so that a review reaches every uncertain tag before it returns to one.
_HALVING_ANSWER_COUNT = 6


def compute_review_priority(
    uncertain_count: int,
    label_count: int,
    answer_count: int,
    *,
    needs_examples: bool,
    is_important: bool,
) -> float:
    """Return the priority of a tag, which is 0 if reviewing it is useless.

    `uncertain_count` photos have an uncertain suggestion of the tag, and `label_count` have a
    label, of which `answer_count` came from Review. Labels have diminishing returns.
    """
    uncertainty = math.log1p(uncertain_count)
    if needs_examples:
        uncertainty += _FEW_EXAMPLES_BONUS
    weight = _IMPORTANT_TAG_WEIGHT if is_important else 1
    discount = (1 + label_count / SUFFICIENT_POSITIVE_COUNT) * (
        1 + answer_count / _HALVING_ANSWER_COUNT
    )
    return weight * uncertainty / discount
