"""Photo counts and id listings that load no photo rows."""

from collections.abc import Collection

from sqlalchemy import Connection, func, select

from app.catalog.database.bulk_sql import fetch_integers, is_in
from app.catalog.schema import photos


def has_photos(connection: Connection) -> bool:
    return connection.scalar(select(photos.c.id).limit(1)) is not None


def count_primary_photos(connection: Connection) -> int:
    """Return the number of photos, counting a RAW and its JPEG once."""
    file_count = select(func.count()).select_from(photos)
    raw_count = file_count.where(photos.c.primary_id.is_not(None))
    return connection.execute(file_count).scalar_one() - connection.execute(raw_count).scalar_one()


def count_photos_in_directories(
    connection: Connection, photo_ids: Collection[int], directory_ids: Collection[int]
) -> int:
    """Return how many of `photo_ids` are in one of `directory_ids`."""
    condition = is_in(photos.c.id, photo_ids) & is_in(photos.c.folder_id, directory_ids)
    return connection.execute(select(func.count()).where(condition)).scalar_one()


def get_unscored_ids(connection: Connection, photo_ids: Collection[int]) -> list[int]:
    """Return those of `photo_ids` that no model has scored."""
    condition = is_in(photos.c.id, photo_ids) & photos.c.stamp_id.is_(None)
    return fetch_integers(connection, select(photos.c.id).where(condition))


def get_primary_ids_in_directories(
    connection: Connection, directory_ids: Collection[int]
) -> list[int]:
    """Return the ids of the photos in `directory_ids`, excluding paired RAW files."""
    condition = is_in(photos.c.folder_id, directory_ids) & photos.c.primary_id.is_(None)
    return fetch_integers(connection, select(photos.c.id).where(condition))
