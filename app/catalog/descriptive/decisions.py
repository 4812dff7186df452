"""Writes the user's decisions on descriptive fields, which override the values in files."""

from collections.abc import Iterable

from sqlalchemy import Connection

from app.catalog.assignments.decisions import get_time_ms
from app.catalog.descriptive.effective import refresh_metadata


def set_metadata_decisions(
    connection: Connection, rows: Iterable[tuple[int, str, str | None]]
) -> None:
    """Store `rows` of (photo_id, field, value), and refresh the effective values.

    A value comes from `parse_field_value`, where "" means that the photo has none. None deletes
    the decision. Idempotent, and skips photos that are not in the catalog.
    """
    rows, time_ms = list(rows), get_time_ms()
    if deleted := [(photo_id, field) for photo_id, field, value in rows if value is None]:
        connection.exec_driver_sql(
            "DELETE FROM metadata_decisions WHERE photo_id = ? AND field = ?", deleted
        )
    if stored := [(*row, time_ms) for row in rows if row[2] is not None]:
        connection.exec_driver_sql(
            "INSERT INTO metadata_decisions (photo_id, field, value, made_ms) "
            "SELECT id, ?2, ?3, ?4 FROM photos WHERE id = ?1 ON CONFLICT (photo_id, field) "
            "DO UPDATE SET value = ?3, made_ms = ?4 WHERE value != ?3",
            stored,
        )
    refresh_metadata(connection, {photo_id for photo_id, _, _ in rows})
