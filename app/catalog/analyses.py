"""Record which version of each analyzer has processed a photo, and find the stale photos.

Tagging keeps its version in `photos.stamp_id`, where searches read it. Every other analyzer has a
row of `analyses`. A `StaleCondition` hides that difference from the queries here.
"""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, exists, false, func, select, true

from app.catalog.database.bulk_sql import fetch_integers, insert_rows, is_in
from app.catalog.file_errors import select_undecodable_ids
from app.catalog.schema import analyses, folders, photos, roots, videos

#: True for each row of `photos` that an analyzer's current version has not processed.
type StaleCondition = ColumnElement[bool]

NEVER_STALE: StaleCondition = false()


class PhotoScope(NamedTuple):
    """The photos in `directory_ids`, plus the individual `photo_ids`."""

    directory_ids: Collection[int] = ()
    photo_ids: Collection[int] = ()


def is_in_scope(scope: PhotoScope | None) -> ColumnElement[bool]:
    if scope is None:
        return true()
    if not scope.directory_ids:
        return is_in(photos.c.id, scope.photo_ids)
    # "+ 0" makes SQLite scan in id order, so that it can stop at the end of a page.
    is_in_directory = is_in(photos.c.folder_id + 0, scope.directory_ids)
    return is_in_directory | is_in(photos.c.id + 0, scope.photo_ids)


def is_unavailable() -> ColumnElement[bool]:
    offline_directory_ids = select(folders.c.id).join(roots).where(roots.c.offline)
    return photos.c.missing | photos.c.folder_id.in_(offline_directory_ids)


def build_stale_condition(analyzer: str, version: str) -> StaleCondition:
    """Select the available still photos that `version` of `analyzer` has not processed."""
    row = analyses.c
    is_video = photos.c.id.in_(select(videos.c.photo_id))
    return (
        ~is_unavailable()
        & ~is_video
        & ~exists().where(
            row.photo_id == photos.c.id, row.analyzer == analyzer, row.version == version
        )
    )


def _select_stale_ids(is_stale: StaleCondition, scope: PhotoScope | None) -> Select[Any]:
    return select(photos.c.id).where(
        is_stale,
        photos.c.primary_id.is_(None),
        photos.c.id.not_in(select_undecodable_ids()),
        is_in_scope(scope),
    )


def get_stale_photo_ids(
    connection: Connection,
    is_stale: StaleCondition,
    scope: PhotoScope | None,
    after_id: int,
    limit: int,
    photo_ids: Collection[int] | None = None,
) -> list[int]:
    """Return the next `limit` stale ids above `after_id`, among `photo_ids` if they are given."""
    query = _select_stale_ids(is_stale, scope).where(photos.c.id > after_id)
    if photo_ids is not None:
        query = query.where(is_in(photos.c.id, photo_ids))
    return fetch_integers(connection, query.order_by(photos.c.id).limit(limit))


def count_stale_photos(
    connection: Connection, is_stale: StaleCondition, scope: PhotoScope | None
) -> int:
    query = select(func.count()).select_from(_select_stale_ids(is_stale, scope).subquery())
    return connection.execute(query).scalar_one()


def has_available_stale_photos(
    connection: Connection, is_stale: StaleCondition, scope: PhotoScope | None
) -> bool:
    """Return whether any stale photo in `scope` is neither missing nor offline."""
    query = _select_stale_ids(is_stale, scope).where(~is_unavailable())
    return connection.scalar(query.limit(1)) is not None


def filter_unchanged_photos(connection: Connection, content_hashes: Mapping[int, str]) -> list[int]:
    """Return the photo ids of `content_hashes` that exist and still have that hash."""
    query = select(photos.c.id, photos.c.content).where(is_in(photos.c.id, content_hashes))
    return [id_ for id_, current in connection.execute(query) if content_hashes[id_] == current]


def record_analyses(
    connection: Connection, analyzer: str, version: str, photo_ids: Collection[int]
) -> None:
    rows = ((photo_id, analyzer, version) for photo_id in photo_ids)
    insert_rows(connection, analyses, ("photo_id", "analyzer", "version"), rows, "REPLACE")
