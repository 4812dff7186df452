"""Queries for training and for the review queue."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select, union

from app.catalog.assignments.precedence import (
    CONFIRMED_SOURCES,
    Source,
    select_assignments,
    select_negatives,
)
from app.catalog.database.bulk_sql import fetch_integers, fetch_mapping, is_in
from app.catalog.photo_tables import LABEL_TABLES
from app.catalog.photos.repository import get_max_photo_id
from app.catalog.schema import decisions, file_keywords, photos, suggestions
from app.catalog.settings import read_value, write_value

#: A suggestion with a score in this inclusive range is uncertain.
UNCERTAIN_SCORE_RANGE = (0.25, 0.75)

_TRAINING_TIMES_KEY = "trained_ms"
_PAGE_SIZE = 50_000
_IS_PRESENT_PRIMARY = photos.c.primary_id.is_(None) & ~photos.c.missing


class LabelCounts(NamedTuple):
    positives: int = 0
    negatives: int = 0


class DecisionCounts(NamedTuple):
    """The decisions that a user made unasked, and the answers given in Review."""

    manual_positives: int = 0
    manual_negatives: int = 0
    answers: int = 0


class PhotoHashes(NamedTuple):
    """Parallel lists with one element per photo."""

    photo_ids: list[int]
    content_hashes: list[str]
    perceptual_hashes: list[bytes | None]


def get_labeled_tag_ids(connection: Connection) -> list[int]:
    """Return the sorted ids of tags with a decision or file keyword, without implied ancestors."""
    labeled = union(select(decisions.c.tag_id), select(file_keywords.c.tag_id)).subquery()
    return sorted(fetch_integers(connection, select(labeled.c.tag_id)))


def get_decided_tag_ids(connection: Connection) -> list[int]:
    return fetch_integers(connection, select(decisions.c.tag_id).distinct())


def count_decisions_by_tag(connection: Connection) -> dict[int, DecisionCounts]:
    """Count the decisions of each tag that has any."""
    is_manual, is_positive = ~decisions.c.asked, decisions.c.yes
    query = select(
        decisions.c.tag_id,
        func.count().filter(is_manual & is_positive.is_(True)),
        func.count().filter(is_manual & is_positive.is_(False)),
        func.count().filter(decisions.c.asked),
    )
    rows = connection.execute(query.group_by(decisions.c.tag_id))
    return {tag_id: DecisionCounts(*counts) for tag_id, *counts in rows}


def get_review_tag_ids_by_photo(connection: Connection) -> dict[int, set[int]]:
    """Return, by photo id, the tags whose decisions were made on a review page."""
    tag_ids_by_photo: dict[int, set[int]] = {}
    query = select(decisions.c.photo_id, decisions.c.tag_id).where(decisions.c.asked)
    for photo_id, tag_id in connection.execute(query):
        tag_ids_by_photo.setdefault(photo_id, set()).add(tag_id)
    return tag_ids_by_photo


def get_labeled_content_hashes(connection: Connection) -> set[str]:
    """Return the content hashes of the primary photos with a decision, review or file keyword."""
    labeled_ids = union(*(select(table.c.photo_id) for table in LABEL_TABLES))
    primary_ids = select(func.coalesce(photos.c.primary_id, photos.c.id)).where(
        photos.c.id.in_(labeled_ids)
    )
    primary = photos.alias()
    return set(connection.scalars(select(primary.c.content).where(primary.c.id.in_(primary_ids))))


def count_labels_by_tag(connection: Connection) -> dict[int, LabelCounts]:
    """Count the positive and negative photos of each tag that has either."""
    confirmed = select_assignments(connection, sources=CONFIRMED_SOURCES).c
    positive_query = select(confirmed.tag_id, func.count(confirmed.photo_id.distinct()))
    positives = fetch_mapping(connection, positive_query.group_by(confirmed.tag_id))
    negative_query = select(decisions.c.tag_id, func.count()).where(decisions.c.yes.is_(False))
    negatives = fetch_mapping(connection, negative_query.group_by(decisions.c.tag_id))
    return {
        tag_id: LabelCounts(positives.get(tag_id, 0), negatives.get(tag_id, 0))
        for tag_id in positives | negatives
    }


def count_uncertain_suggestions(
    connection: Connection, photo_ids: Collection[int]
) -> dict[int, int]:
    """Count, by tag id, those of `photo_ids` with an uncertain suggestion and no decision."""
    suggestion = suggestions.c
    decided_tag_ids = select(decisions.c.tag_id).where(decisions.c.photo_id == suggestion.photo_id)
    query = select(suggestion.tag_id, func.count()).where(
        is_in(suggestion.photo_id, photo_ids),
        suggestion.score.between(*UNCERTAIN_SCORE_RANGE),
        suggestion.tag_id.not_in(decided_tag_ids),
    )
    # "+ 0" stops SQLite from scanning the whole tag index to avoid a sort.
    return fetch_mapping(connection, query.group_by(suggestion.tag_id + 0))


def get_photo_ids_nearest_score(
    connection: Connection, tag_id: int, score: float, limit: int
) -> list[int]:
    """Return the `limit` photos whose score for `tag_id` is nearest to `score`."""
    query = select(suggestions.c.photo_id).where(suggestions.c.tag_id == tag_id)
    distance = func.abs(suggestions.c.score - score)
    return fetch_integers(connection, query.order_by(distance).limit(limit))


def get_photo_ids_with_tags(
    connection: Connection, tag_ids: Collection[int], *sources: Source
) -> list[int]:
    assignments = select_assignments(connection, tag_ids=tag_ids, sources=sources)
    return fetch_integers(connection, select(assignments.c.photo_id).distinct())


def get_photo_ids_with_negatives(connection: Connection, tag_ids: Collection[int]) -> list[int]:
    """Return the photos that have a negative decision for one of `tag_ids`."""
    negatives = select_negatives().where(is_in(decisions.c.tag_id, tag_ids)).subquery()
    return fetch_integers(connection, select(negatives.c.photo_id).distinct())


def get_scored_photo_ids(connection: Connection) -> list[int]:
    """Return the sorted ids of the primary photos that a model has scored."""
    is_scored = photos.c.stamp_id.is_not(None) & photos.c.primary_id.is_(None)
    return fetch_integers(connection, select(photos.c.id).where(is_scored).order_by(photos.c.id))


def iter_content_hash_pages(connection: Connection) -> Iterator[tuple[list[int], list[str]]]:
    """Yield `get_content_hashes` in pages. A million photos in one page take over 200 MB."""
    for first_id in range(0, get_max_photo_id(connection) + 1, _PAGE_SIZE):
        last_id = first_id + _PAGE_SIZE - 1
        yield get_content_hashes(connection, photos.c.id.between(first_id, last_id))


def get_content_hashes(
    connection: Connection, *conditions: ColumnElement[bool]
) -> tuple[list[int], list[str]]:
    """Return the ids and content hashes of the primary photos that satisfy `conditions`."""
    query = select(photos.c.id, photos.c.content).where(photos.c.primary_id.is_(None), *conditions)
    # Fetching one string per column costs a quarter of fetching one Python row per photo.
    aggregates = select(*map(func.group_concat, query.subquery().c))
    joined_ids, joined_hashes = connection.execute(aggregates).one()
    if not joined_ids:
        return [], []
    return list(map(int, joined_ids.split(","))), joined_hashes.split(",")


def get_photo_hashes(
    connection: Connection, photo_ids: Collection[int] | None = None
) -> PhotoHashes:
    """Return the hashes of `photo_ids`, or of all present primary photos."""
    condition = _IS_PRESENT_PRIMARY if photo_ids is None else is_in(photos.c.id, photo_ids)
    query = select(photos.c.id, photos.c.content, photos.c.appearance).where(condition)
    hashes = PhotoHashes([], [], [])
    for photo_id, content_hash, perceptual_hash in connection.execute(query).all():
        hashes.photo_ids.append(photo_id)
        hashes.content_hashes.append(content_hash)
        hashes.perceptual_hashes.append(perceptual_hash)
    return hashes


def compute_photo_hashes_fingerprint(connection: Connection) -> tuple[object, ...]:
    """Return a cheap cache key that changes whenever the result of `get_photo_hashes` does."""
    query = select(
        func.total(photos.c.id),
        func.count(photos.c.appearance),
        func.total(photos.c.mtime_ns % 1_000_003 + photos.c.size),
    )
    return tuple(connection.execute(query.where(_IS_PRESENT_PRIMARY)).one())


def get_last_training_time(connection: Connection, model_version: str) -> int:
    """Return when training last read the decisions for `model_version`, in ms; 0 for never."""
    return read_value(connection, _TRAINING_TIMES_KEY, {}).get(model_version, 0)


def record_training_time(connection: Connection, model_version: str, time_ms: int) -> None:
    training_times = read_value(connection, _TRAINING_TIMES_KEY, {})
    write_value(connection, _TRAINING_TIMES_KEY, training_times | {model_version: time_ms})


def get_suggestion_scores(connection: Connection, photo_id: int) -> dict[int, float]:
    """Return the photo's stored scores by tag id, regardless of thresholds."""
    query = select(suggestions.c.tag_id, suggestions.c.score)
    return fetch_mapping(connection, query.where(suggestions.c.photo_id == photo_id))
