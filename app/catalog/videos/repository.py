"""Store and query the durations of videos, and the identifiers of Live Photos."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import Connection, Select, delete, func, select

from app.catalog.database.bulk_sql import fetch_integers, insert_rows, is_in
from app.catalog.schema import live_photo_identifiers, photos, videos


class MediaDetails(NamedTuple):
    """`duration` is in seconds, and None for a still."""

    photo_id: int
    duration: float | None
    live_photo_identifier: str | None


def store_media_details(
    connection: Connection, details: Iterable[MediaDetails], reread_ids: Collection[int]
) -> None:
    """Store `details`, in place of the earlier values of `reread_ids`."""
    details = [item for item in details if item.duration or item.live_photo_identifier]
    for table, rows in (
        (videos, [(item.photo_id, item.duration) for item in details]),
        (live_photo_identifiers, [(item.photo_id, item.live_photo_identifier) for item in details]),
    ):
        if reread_ids:
            connection.execute(delete(table).where(is_in(table.c.photo_id, reread_ids)))
        insert_rows(connection, table, table.c.keys(), [row for row in rows if row[1]])


def select_video_ids() -> Select[int]:
    return select(videos.c.photo_id)


def get_video_ids(connection: Connection) -> set[int]:
    return set(fetch_integers(connection, select_video_ids()))


def has_video_files(connection: Connection, photo_ids: Collection[int]) -> bool:
    """Return whether one of `photo_ids` is a video or a Live Photo."""
    query = select(func.coalesce(photos.c.primary_id, photos.c.id)).join_from(videos, photos)
    return not set(fetch_integers(connection, query)).isdisjoint(photo_ids)
