"""Source precedence: decisions override file keywords, which override suggestions.

- A positive implies the tag's ancestors, even one that has a negative.
- A negative hides the file keywords and suggestions of the tag and of its descendants.
- A negative also hides a suggested ancestor whose score came from the rejected tag.
- A suggestion applies at or above its effective threshold, and is never a training label.

Searches, views, exports and training all read assignments through this module.
"""

import json
import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    Subquery,
    case,
    exists,
    literal,
    null,
    select,
    true,
    union_all,
)

from app.catalog.database.bulk_sql import fetch_integers, is_in, is_in_bitmap
from app.catalog.schema import (
    ancestry,
    decisions,
    file_keywords,
    photos,
    reviews,
    suggestions,
    tag_sets,
)
from app.catalog.settings import read_settings
from app.catalog.tags.repository import load_tree

type Source = Literal["user", "file", "model"]
SOURCES: tuple[Source, ...] = ("user", "file", "model")
CONFIRMED_SOURCES: tuple[Source, ...] = ("user", "file")
_RAW_PHOTOS = photos.alias("raw")


class AssignedTag(NamedTuple):
    tag_id: int
    source: Source
    #: None unless `source` is "model".
    score: float | None


@dataclass(frozen=True, slots=True)
class PhotoTags:
    tags: list[AssignedTag] = field(default_factory=list)
    #: The ids of the tags that have a negative decision.
    rejected: list[int] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class PhotoLabels:
    """A photo's training labels, as three disjoint sets of tag ids."""

    positives: set[int] = field(default_factory=set)
    negatives: set[int] = field(default_factory=set)
    #: The user-defined tags that the photo lacked when it was marked as reviewed.
    implicit_negatives: set[int] = field(default_factory=set)


def get_effective_thresholds(
    connection: Connection, apply_exclusions: bool = True
) -> dict[int, float]:
    """Return, by tag id, the minimum score at which a suggestion applies; infinity for never.

    A tag without a threshold is at least as strict as its parent, which it would otherwise imply.
    `apply_exclusions=False` ignores `Tag.never_suggest` and `Settings.only_own_tags`.
    """
    tree, settings = load_tree(connection), read_settings(connection)
    thresholds = dict.fromkeys((tag.id for tag in tree), settings.strictness)
    overrides = {tag.id: tag.threshold for tag in tree if tag.threshold is not None}
    for tag_id in sorted(overrides, key=lambda tag_id: len(tree.get_ancestor_ids(tag_id))):
        inherited = max(settings.strictness, overrides[tag_id])
        thresholds |= dict.fromkeys(tree.get_subtree_ids(tag_id), inherited)
        thresholds[tag_id] = overrides[tag_id]
    if apply_exclusions:
        thresholds |= dict.fromkeys(tree.never_suggested_ids, math.inf)
        if settings.only_own_tags:
            thresholds |= {tag.id: math.inf for tag in tree if not tag.user_defined}
    return thresholds


def select_assignments(connection: Connection, **filters: Any) -> Subquery:
    """Build the union of `select_assignments_by_source(connection, **filters)`."""
    return union_all(*select_assignments_by_source(connection, **filters)).subquery()


def select_assignments_by_source(
    connection: Connection,
    *,
    photo_ids: Collection[int] | None = None,
    tag_ids: Collection[int] | None = None,
    sources: Collection[Source] = SOURCES,
    min_score: float | None = None,
) -> list[Select[Any]]:
    """Build queries for (photo_id, tag_id, source, score), in order of source precedence.

    "file" has two queries: the photo's own keywords, and those of its paired RAW files. A tag can
    occur once per query, and implied ancestors are not included. `min_score` replaces the
    effective thresholds.
    """

    def select_source(source: Source, photo: Any, tag: Any, score: Any = None) -> Select[Any]:
        query = select(
            photo.label("photo_id"),
            tag.label("tag_id"),
            literal(source).label("source"),
            (null() if score is None else score).label("score"),
        )
        if photo_ids is not None:
            query = query.where(is_in(photo, photo_ids))
        if tag_ids is not None:
            # A photo has few rows, so with `photo_ids`, "+ 0" keeps SQLite off the tag index.
            query = query.where(is_in(tag if photo_ids is None else tag + 0, tag_ids))
        return query

    def is_effective(photo: Any, tag: Any, score: Any = None) -> ColumnElement[bool]:
        if not ids_with_negatives:
            return true()
        # Few photos have a negative, and the subquery would dominate if it ran for every row.
        return ~(is_in_bitmap(photo, ids_with_negatives) & is_overridden(photo, tag, score))

    tree = load_tree(connection)
    if tag_ids is not None:
        tag_ids = [tag_id for tag_id in tag_ids if tag_id in tree]
    ids_with_negatives = _get_photo_ids_with_related_negatives(connection, photo_ids, tag_ids)
    queries = []
    if "user" in sources:
        user_query = select_source("user", decisions.c.photo_id, decisions.c.tag_id)
        queries.append(user_query.where(decisions.c.yes.is_(True)))
    if "file" in sources:
        keyword, raw = file_keywords.c, _RAW_PHOTOS.c
        file_query = select_source("file", keyword.photo_id, keyword.tag_id)
        queries.append(file_query.where(is_effective(keyword.photo_id, keyword.tag_id)))
        raw_query = select_source("file", raw.primary_id, keyword.tag_id).where(
            raw.id == keyword.photo_id, raw.primary_id.is_not(None)
        )
        queries.append(raw_query.where(is_effective(raw.primary_id, keyword.tag_id)))
    if "model" in sources:
        suggestion = suggestions.c
        queries.append(
            select_source("model", suggestion.photo_id, suggestion.tag_id, suggestion.score).where(
                suggestion.score
                >= build_threshold_expression(connection, tag_ids, min_score, suggestion.tag_id),
                is_effective(suggestion.photo_id, suggestion.tag_id, suggestion.score),
            )
        )
    return queries


def _get_photo_ids_with_related_negatives(
    connection: Connection, photo_ids: Collection[int] | None, tag_ids: Collection[int] | None
) -> list[int]:
    """Return the photos that have a negative which may affect `tag_ids`."""
    query = select_negatives(photo_ids).with_only_columns(decisions.c.photo_id)
    if photo_ids is None and tag_ids is not None:
        tree = load_tree(connection)
        related_ids = {
            related_id
            for tag_id in tag_ids
            for related_id in (*tree.get_ancestor_ids(tag_id), *tree.get_subtree_ids(tag_id))
        }
        query = query.where(is_in(decisions.c.tag_id, related_ids))
    return fetch_integers(connection, query)


def exclude_confirmed(connection: Connection, model_query: Select[Any]) -> Select[Any]:
    """Restrict `model_query` to suggestions that no positive or file keyword states or implies."""
    for query in select_assignments_by_source(connection, sources=CONFIRMED_SOURCES):
        photo, tag, _, _ = query.selected_columns
        implies = (ancestry.c.tag_id == tag) & (ancestry.c.ancestor_id == suggestions.c.tag_id)
        confirmations = query.where(photo == suggestions.c.photo_id, implies).correlate(suggestions)
        model_query = model_query.where(~confirmations.exists())
    return model_query


def build_threshold_expression(
    connection: Connection,
    tag_ids: Collection[int] | None,
    min_score: float | None,
    tag: ColumnElement[int],
) -> Any:
    """Return the threshold of `tag`: a constant, or a CASE that defaults to the commonest."""
    thresholds = get_effective_thresholds(connection)
    ids_by_threshold: dict[float, list[int]] = defaultdict(list)
    for tag_id in thresholds if tag_ids is None else tag_ids:
        threshold = thresholds[tag_id]
        if min_score is not None and threshold != math.inf:
            threshold = min_score
        ids_by_threshold[threshold].append(tag_id)
    by_frequency = sorted(ids_by_threshold, key=lambda value: len(ids_by_threshold[value]))
    *exceptions, default = by_frequency or [math.inf]
    cases = [(is_in(tag, ids_by_threshold[value]), value) for value in exceptions]
    return case(*cases, else_=default) if cases else default


@cache
def is_overridden(photo: Any, tag: Any, score: Any = None) -> ColumnElement[bool]:
    """Build the test that a negative hides a row. Cached: building costs more than running it."""
    negative = decisions.alias()

    def is_in_subtree(descendant: Any, ancestor: Any) -> ColumnElement[bool]:
        link = exists().where(ancestry.c.tag_id == descendant, ancestry.c.ancestor_id == ancestor)
        return link.correlate_except(ancestry)

    hides_row = is_in_subtree(tag, negative.c.tag_id)
    if score is not None:
        rejected = suggestions.alias()
        explains_score = exists().where(
            rejected.c.photo_id == negative.c.photo_id,
            rejected.c.tag_id == negative.c.tag_id,
            rejected.c.score >= score,
        )
        is_ancestor = is_in_subtree(negative.c.tag_id, tag)
        hides_row |= is_ancestor & explains_score.correlate_except(rejected)
    conditions = negative.c.photo_id == photo, negative.c.yes.is_(False), hides_row
    return exists().where(*conditions).correlate_except(negative)


def get_photo_tags(
    connection: Connection,
    photo_ids: Collection[int],
    include_suggestions: bool = True,
    min_score: float | None = None,
) -> dict[int, PhotoTags]:
    """Return each photo's displayed tags: confirmed, then most specific suggestions by score."""
    ancestor_sets = load_tree(connection).ancestor_sets
    sources = SOURCES if include_suggestions else CONFIRMED_SOURCES
    assignments = select_assignments(
        connection, photo_ids=photo_ids, sources=sources, min_score=min_score
    )
    confirmed_by_photo: dict[int, dict[int, AssignedTag]] = defaultdict(dict)
    scores_by_photo: dict[int, dict[int, float]] = defaultdict(dict)
    # Rows arrive in order of precedence, so a tag's first source wins.
    for batch in connection.execute(select(assignments)).partitions(5000):
        for photo_id, tag_id, source, score in batch:
            if score is not None:
                scores_by_photo[photo_id][tag_id] = score
            elif tag_id not in confirmed_by_photo[photo_id]:
                confirmed_by_photo[photo_id][tag_id] = AssignedTag(tag_id, source, None)
    tags_by_photo = {}
    for photo_id in photo_ids:
        confirmed, scores = confirmed_by_photo.get(photo_id, {}), scores_by_photo.get(photo_id, {})
        implied_ids = set(confirmed).union(*map(ancestor_sets.__getitem__, (*confirmed, *scores)))
        assigned_tags = list(confirmed.values())
        for tag_id in sorted(scores, key=scores.__getitem__, reverse=True):
            if tag_id not in implied_ids:
                assigned_tags.append(AssignedTag(tag_id, "model", scores[tag_id]))
        tags_by_photo[photo_id] = PhotoTags(assigned_tags, [])
    for photo_id, tag_id in connection.execute(select_negatives(photo_ids)):
        tags_by_photo[photo_id].rejected.append(tag_id)
    return tags_by_photo


def select_negatives(photo_ids: Collection[int] | None = None) -> Select[Any, Any]:
    """Build a query for (photo_id, tag_id) of the negative decisions on `photo_ids`, or on all."""
    query = select(decisions.c.photo_id, decisions.c.tag_id).where(decisions.c.yes.is_(False))
    return query if photo_ids is None else query.where(is_in(decisions.c.photo_id, photo_ids))


def get_photo_labels(
    connection: Connection, photo_ids: Collection[int] | None = None
) -> dict[int, PhotoLabels]:
    """Return the training labels of each labeled photo among `photo_ids`, or among all photos."""
    tree = load_tree(connection)
    labels_by_photo: dict[int, PhotoLabels] = defaultdict(PhotoLabels)
    confirmed = select_assignments(connection, photo_ids=photo_ids, sources=CONFIRMED_SOURCES)
    for photo_id, tag_id in connection.execute(select(confirmed.c.photo_id, confirmed.c.tag_id)):
        labels_by_photo[photo_id].positives.update(tree.ancestor_sets[tag_id], (tag_id,))
    for photo_id, tag_id in connection.execute(select_negatives(photo_ids)):
        labels = labels_by_photo[photo_id]
        labels.negatives.update(set(tree.get_subtree_ids(tag_id)) - labels.positives)
    tag_ids_by_set = {
        tag_set_id: {tag_id for tag_id in json.loads(tag_ids_json) if tag_id in tree}
        for tag_set_id, tag_ids_json in connection.execute(select(tag_sets))
    }
    review_query = select(reviews.c.photo_id, reviews.c.tag_set_id)
    if photo_ids is not None:
        review_query = review_query.where(is_in(reviews.c.photo_id, photo_ids))
    for photo_id, tag_set_id in connection.execute(review_query):
        labels = labels_by_photo[photo_id]
        unlabeled_ids = tag_ids_by_set[tag_set_id] - labels.positives - labels.negatives
        labels.implicit_negatives.update(unlabeled_ids)
    for raw_id in connection.scalars(select(photos.c.id).where(photos.c.primary_id.is_not(None))):
        labels_by_photo.pop(raw_id, None)
    return dict(labels_by_photo)
