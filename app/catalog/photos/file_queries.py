"""Per-file queries for exports, imports and XMP writing."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from app.catalog.assignments.precedence import select_assignments
from app.catalog.database.bulk_sql import fetch_integers, is_in
from app.catalog.photos.queries import get_directory_paths, join_path
from app.catalog.schema import decisions, folders, photos, problems, roots, videos


class FileRow(NamedTuple):
    """One file. Both files of a RAW and JPEG pair have the primary photo's `photo_id`."""

    photo_id: int
    #: The id of this file's own row.
    file_id: int
    path: str
    width: int | None
    height: int | None
    capture_time: str | None
    content_hash: str
    available: bool
    #: The time inside the file. `capture_time` is the primary photo's effective time.
    original_time: str | None = None
    #: In seconds, for a video file.
    duration: float | None = None


def get_photo_ids_in_path_order(connection: Connection) -> list[int]:
    query = (
        select(photos.c.id)
        .select_from(photos.join(folders).join(roots))
        .where(photos.c.primary_id.is_(None))
        .order_by(roots.c.path, folders.c.path, photos.c.name)
    )
    return fetch_integers(connection, query)


def get_photo_directories(connection: Connection, photo_ids: Collection[int]) -> list[str]:
    """Return the absolute paths of the directories that contain `photo_ids`."""
    query = select(photos.c.folder_id).where(is_in(photos.c.id, photo_ids)).distinct()
    return list(get_directory_paths(connection, fetch_integers(connection, query)).values())


def get_file_rows(connection: Connection, photo_ids: Collection[int]) -> list[FileRow]:
    """Return the files of `photo_ids` in order, each RAW after its JPEG. Skip unknown ids."""
    query = select(
        func.coalesce(photos.c.primary_id, photos.c.id).label("photo_id"),
        *photos.c[
            "id", "folder_id", "name", "width", "height", "taken", "content", "original_time"
        ],
        ~(photos.c.missing | roots.c.offline),
        videos.c.duration,
    ).select_from(photos.join(folders).join(roots).outerjoin(videos))
    files_by_photo: dict[int, list[FileRow]] = {photo_id: [] for photo_id in photo_ids}
    for condition in (
        is_in(photos.c.id, photo_ids) & photos.c.primary_id.is_(None),
        is_in(photos.c.primary_id, photo_ids) & photos.c.primary_id.is_not(None),
    ):
        rows = connection.execute(query.where(condition)).all()
        directory_paths = get_directory_paths(connection, {row.folder_id for row in rows})
        for photo_id, file_id, directory_id, name, width, height, time, *remaining in rows:
            content_hash, original_time, available, duration = remaining
            files = files_by_photo[photo_id]
            file_row = FileRow(
                photo_id=photo_id,
                file_id=file_id,
                path=join_path(directory_paths[directory_id], name),
                width=width,
                height=height,
                capture_time=files[0].capture_time if files else time,
                content_hash=content_hash,
                available=available,
                original_time=original_time,
                duration=duration,
            )
            files.append(file_row)
    return [file_row for file_rows in files_by_photo.values() for file_row in file_rows]


def get_decisions(
    connection: Connection, photo_ids: Collection[int]
) -> dict[tuple[int, int], bool]:
    """Return the decisions on `photo_ids` by (photo_id, tag_id). True is a positive."""
    query = select(decisions.c.photo_id, decisions.c.tag_id, decisions.c.yes)
    rows = connection.execute(query.where(is_in(decisions.c.photo_id, photo_ids)))
    return {(photo_id, tag_id): is_positive for photo_id, tag_id, is_positive in rows}


def get_file_keywords(connection: Connection, photo_ids: Collection[int]) -> set[tuple[int, int]]:
    """Return (photo_id, tag_id) for each file keyword that no negative decision overrides."""
    assignments = select_assignments(connection, photo_ids=photo_ids, sources=("file",))
    rows = connection.execute(select(assignments.c.photo_id, assignments.c.tag_id))
    return {(photo_id, tag_id) for photo_id, tag_id in rows}


def get_failed_write_paths(connection: Connection, photo_ids: Collection[int]) -> list[str]:
    """Return the paths that have a recorded XMP write error for one of `photo_ids`."""
    query = select(problems.c.path).where(is_in(problems.c.photo_id, photo_ids))
    return list(connection.scalars(query.where(problems.c.kind == "write")))
