"""Queries on each photo's best effective suggestion, over all tags.

`best_suggestions` answers for a photo unless a negative, a confirmed tag or a threshold may hide
that row. Only those photos go through the full rules of `precedence`.
"""

from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, exists, func, select, union_all

from app.catalog.assignments.precedence import (
    CONFIRMED_SOURCES,
    build_threshold_expression,
    exclude_confirmed,
    get_effective_thresholds,
    is_overridden,
    select_assignments_by_source,
    select_negatives,
)
from app.catalog.schema import ancestry, best_suggestions, decisions, suggestions

_BEST = best_suggestions.c


class BestScoreQueries(NamedTuple):
    """Two queries for (photo_id, score). A row of `corrections` replaces that of `estimates`."""

    estimates: Select[Any, Any]
    #: A null score means that the photo has no effective suggestion after all.
    corrections: Select[Any, Any]


def select_best_scores(
    connection: Connection, min_score: float | None, unconfirmed_only: bool = False
) -> BestScoreQueries:
    """Build the queries for the score of each photo's best effective suggestion.

    `min_score` replaces the effective thresholds. With `unconfirmed_only`, a suggestion that a
    positive or a file keyword states or implies does not count.
    """
    thresholds = get_effective_thresholds(connection).values()
    lowest_threshold = min(thresholds, default=0) if min_score is None else min_score
    estimates = select(_BEST.photo_id, _BEST.score).where(_BEST.score >= lowest_threshold)
    negatives = select_negatives().with_only_columns(decisions.c.photo_id)
    is_hidden = is_overridden(_BEST.photo_id, _BEST.tag_id, _BEST.score)
    uncertain = [select(_BEST.photo_id).where(_BEST.photo_id.in_(negatives), is_hidden)]
    if any(threshold != lowest_threshold for threshold in thresholds):
        threshold = build_threshold_expression(connection, None, min_score, _BEST.tag_id)
        uncertain.append(estimates.with_only_columns(_BEST.photo_id).where(_BEST.score < threshold))
    rows = select_assignments_by_source(connection, sources=["model"], min_score=min_score)[0]
    if unconfirmed_only:
        rows = exclude_confirmed(connection, rows)
        for query in select_assignments_by_source(connection, sources=CONFIRMED_SOURCES):
            photo, tag, _, _ = query.selected_columns
            best_tag = select(_BEST.tag_id).where(_BEST.photo_id == photo)
            implies_best = exists().where(
                ancestry.c.tag_id == tag,
                ancestry.c.ancestor_id
                == best_tag.correlate_except(best_suggestions).scalar_subquery(),
            )
            uncertain.append(
                query.with_only_columns(photo).where(implies_best.correlate_except(ancestry))
            )
    photo_id = union_all(*uncertain).subquery().c.photo_id
    exact_score = rows.with_only_columns(func.max(suggestions.c.score))
    exact_score = exact_score.where(suggestions.c.photo_id == photo_id)
    corrections = select(photo_id, exact_score.scalar_subquery().label("score"))
    return BestScoreQueries(estimates, corrections)
