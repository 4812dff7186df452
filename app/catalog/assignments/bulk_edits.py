"""Statements that edits run over many photos: deleting suggestions and counting what remains."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, func, select, update

from app.catalog.assignments.precedence import Source, select_assignments
from app.catalog.database.bulk_sql import is_in
from app.catalog.schema import photos, suggestions


def delete_photo_suggestions(connection: Connection, photo_ids: Sequence[int] | None) -> None:
    """Delete the suggestions of `photo_ids` (None: all photos) and mark the photos as stale."""
    delete_rows, mark_stale = delete(suggestions), update(photos).values(stamp_id=None)
    if photo_ids is not None:
        delete_rows = delete_rows.where(is_in(suggestions.c.photo_id, photo_ids))
        mark_stale = mark_stale.where(is_in(photos.c.id, photo_ids))
    connection.execute(delete_rows)
    connection.execute(mark_stale)


def delete_tag_suggestions(connection: Connection, tag_id: int) -> None:
    connection.execute(delete(suggestions).where(suggestions.c.tag_id == tag_id))


def count_assigned_photos(
    connection: Connection, photo_ids: Sequence[int], tag_ids: Sequence[int], source: Source
) -> int:
    """Return how many of `photo_ids` have one of `tag_ids` from `source`."""
    rows = select_assignments(connection, photo_ids=photo_ids, tag_ids=tag_ids, sources=[source])
    return connection.execute(select(func.count(rows.c.photo_id.distinct()))).scalar_one()
