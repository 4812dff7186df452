"""Read and restore the mark on the decisions that were made on a review page."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from sqlalchemy import Connection, select

from app.catalog.database.bulk_sql import is_in
from app.catalog.schema import decisions


def get_review_answers(connection: Connection, photo_ids: Collection[int]) -> dict[int, list[int]]:
    """Return the ids of the tags that were decided in Review, for those of `photo_ids` with any."""
    query = select(decisions.c.photo_id, decisions.c.tag_id).where(
        is_in(decisions.c.photo_id, photo_ids), decisions.c.asked
    )
    tag_ids_by_photo = defaultdict(list)
    for photo_id, tag_id in connection.execute(query):
        tag_ids_by_photo[photo_id].append(tag_id)
    return dict(tag_ids_by_photo)


def mark_review_answers(connection: Connection, pairs: Iterable[tuple[int, int]]) -> None:
    """Mark the existing decisions on `pairs` of (photo_id, tag_id) as made in Review."""
    if rows := list(pairs):
        connection.exec_driver_sql(
            "UPDATE decisions SET asked = 1 WHERE photo_id = ? AND tag_id = ? AND NOT asked", rows
        )
