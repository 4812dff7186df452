"""Stores the named regions of each file."""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection, delete, exists, select

from app.catalog.database.bulk_sql import insert_rows, is_in
from app.catalog.schema import face_decisions, file_faces


def get_file_face_tag_ids(connection: Connection, file_ids: Collection[int]) -> dict[int, set[int]]:
    """Return the tags that have a region, for those of `file_ids` that have any."""
    tag_ids: dict[int, set[int]] = {}
    query = select(file_faces.c.photo_id, file_faces.c.tag_id)
    for file_id, tag_id in connection.execute(query.where(is_in(file_faces.c.photo_id, file_ids))):
        tag_ids.setdefault(file_id, set()).add(tag_id)
    return tag_ids


def replace_file_faces(connection: Connection, boxes: Mapping[int, Mapping[int, int]]) -> None:
    """Store `boxes`: for each file id, the packed upright box of each tag id."""
    connection.execute(delete(file_faces).where(is_in(file_faces.c.photo_id, boxes)))
    rows = ((file_id, *item) for file_id, by_tag in boxes.items() for item in by_tag.items())
    insert_rows(connection, file_faces, ("photo_id", "tag_id", "box"), rows)


def has_named_boxes(connection: Connection) -> bool:
    tables = face_decisions, file_faces
    return any(connection.scalar(select(exists().select_from(table))) for table in tables)
