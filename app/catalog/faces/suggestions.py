"""Mirrors face matches in `suggestions`, where searches, views and exports find them."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, Select, delete, select, tuple_
from sqlalchemy.dialects.sqlite import insert

from app.catalog.database.bulk_sql import is_in
from app.catalog.faces.state import get_person_ids
from app.catalog.schema import face_labels, faces, suggestions, tags
from engine.faces.records import Source
from engine.records import MIN_STRICTNESS

type SuggestionRow = tuple[int, int, float]


def merge_face_suggestions(
    connection: Connection, photo_ids: Collection[int], rows: list[SuggestionRow]
) -> list[SuggestionRow]:
    """Return a model's `rows` for `photo_ids`, with face matches in place of its people."""
    if not (person_ids := get_person_ids(connection)):
        return rows
    matches = connection.execute(_select_matches(person_ids, photo_ids))
    other_rows = [row for row in rows if row[1] not in person_ids]
    return other_rows + [(photo_id, tag_id, score) for photo_id, tag_id, score in matches]


def sync_suggestions(
    connection: Connection, tag_ids: Collection[int], photo_ids: Collection[int] | None = None
) -> set[int]:
    """Make the suggestions of `tag_ids` on `photo_ids` (None: all photos) equal the matches.

    Return the photos whose suggestions changed.
    """
    if not tag_ids:
        return set()
    photo, tag, score = suggestions.c["photo_id", "tag_id", "score"]
    matches = _select_matches(tag_ids, photo_ids)
    # A NOT IN of row values would scan the whole list for each row that is not in it.
    outdated = select(photo, tag).where(*_build_filters(photo, tag, tag_ids, photo_ids))
    outdated_pairs = outdated.except_(matches.with_only_columns(*matches.selected_columns[:2]))
    removal = delete(suggestions).where(tuple_(photo, tag).in_(outdated_pairs))
    changed_ids = set(connection.scalars(removal.returning(photo)))
    upsert = insert(suggestions).from_select([photo, tag, score], matches)
    upsert = upsert.on_conflict_do_update(
        set_={"score": upsert.excluded.score}, where=score != upsert.excluded.score
    )
    return changed_ids.union(connection.scalars(upsert.returning(photo)))


def _select_matches(
    tag_ids: Collection[int], photo_ids: Collection[int] | None
) -> Select[int, int, float]:
    label = face_labels.c
    return select(faces.c.photo_id, label.tag_id, label.confidence).where(
        faces.c.id == label.face_id,
        label.source + 0 == Source.MODEL,
        label.confidence >= MIN_STRICTNESS,
        (label.tag_id + 0).in_(select(tags.c.id)),
        *_build_filters(faces.c.photo_id, label.tag_id, tag_ids, photo_ids),
    )


def _build_filters(
    photo: Any, tag: Any, tag_ids: Collection[int], photo_ids: Collection[int] | None
) -> list[Any]:
    if photo_ids is None:
        return [is_in(tag, tag_ids)]
    # "+ 0" keeps SQLite off the tag index.
    return [is_in(photo, photo_ids), is_in(tag + 0, tag_ids)]
