"""Find, insert, update, merge and delete the rows of photo files."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Table,
    bindparam,
    delete,
    exists,
    func,
    or_,
    select,
    union,
    update,
)

from app.catalog.assignments.decisions import copy_decisions
from app.catalog.database.bulk_sql import fetch_integers, is_in, select_values
from app.catalog.descriptive.file_values import inherit_sidecar_values
from app.catalog.file_errors import delete_photo_errors, select_undecodable_ids
from app.catalog.photo_tables import ANALYSIS_TABLES, DECISION_TABLES, LABEL_TABLES
from app.catalog.schema import compute_name_sort_key, encode_file_name, folders, photos, roots


class PhotoFile(NamedTuple):
    """A file's location and the metadata that a scan read from it."""

    directory_id: int
    name: str
    size: int
    mtime_ns: int
    ctime_ns: int
    sidecar_state: str | None
    content_hash: str
    #: The time that identifies the file: `photos.original_time`.
    capture_time: str | None
    width: int
    height: int
    reader_version: int = 0

    def to_columns(self) -> dict[str, object]:
        """Return the values by column name, ready for the SQLite driver."""
        return {
            "folder_id": self.directory_id,
            "name": encode_file_name(self.name),
            "name_order": compute_name_sort_key(self.name),
            "size": self.size,
            "mtime_ns": self.mtime_ns,
            "ctime_ns": self.ctime_ns,
            "sidecars": self.sidecar_state,
            "content": self.content_hash,
            "original_time": self.capture_time,
            "width": self.width,
            "height": self.height,
            "reader_version": self.reader_version,
        }


class StoredPhoto(NamedTuple):
    """A photo's row with its location. `directory` is relative to `root_path`."""

    id: int
    root_id: int
    root_path: str
    offline: bool
    directory: str
    name: str
    missing: bool
    size: int
    mtime_ns: int
    sidecar_state: str | None
    content_hash: str
    #: The time that identifies the file: `photos.original_time`.
    capture_time: str | None
    perceptual_hash: bytes | None
    added_ms: int


class FileState(NamedTuple):
    """The stored values that a scan compares with the file system to detect a change."""

    directory_id: int
    name: str
    id: int
    missing: bool
    size: int
    mtime_ns: int
    ctime_ns: int
    sidecar_state: str | None
    reader_version: int


#: The columns that store the fields of `StoredPhoto` and `FileState`, in field order.
_STORED_PHOTO_COLUMNS = (
    photos.c.id,
    roots.c.id,
    roots.c.path,
    roots.c.offline,
    folders.c.path,
    *photos.c["name", "missing", "size", "mtime_ns", "sidecars"],
    *photos.c["content", "original_time", "appearance", "added_ms"],
)
_FILE_STATE_COLUMNS = photos.c[
    "folder_id",
    "name",
    "id",
    "missing",
    "size",
    "mtime_ns",
    "ctime_ns",
    "sidecars",
    "reader_version",
]


def _has_row_in(tables: Collection[Table]) -> ColumnElement[bool]:
    return or_(*(exists().where(table.c.photo_id == photos.c.id) for table in tables))


_HAS_DECISION = _has_row_in(DECISION_TABLES)
_IS_AVAILABLE = ~photos.c.missing & ~roots.c.offline


def get_file_states(connection: Connection, directory_ids: Collection[int]) -> list[FileState]:
    query = select(*_FILE_STATE_COLUMNS).where(is_in(photos.c.folder_id, directory_ids))
    return list(map(FileState._make, connection.execute(query).all()))


def get_max_photo_id(connection: Connection) -> int:
    return connection.scalar(select(func.max(photos.c.id))) or 0


def get_existing_content_hashes(
    connection: Connection, content_hashes: Collection[str], max_photo_id: int
) -> set[str]:
    """Return those of `content_hashes` that belong to a photo with an id <= `max_photo_id`."""
    requested_hash = select_values(content_hashes).subquery().c[0]
    is_stored = exists().where(photos.c.content == requested_hash, photos.c.id <= max_photo_id)
    return set(connection.scalars(select(requested_hash).where(is_stored)))


def get_photos_by_id(connection: Connection, photo_ids: Collection[int]) -> list[StoredPhoto]:
    return _fetch_photos(connection, is_in(photos.c.id, photo_ids))


def get_photos_by_content_hash(
    connection: Connection, content_hashes: Collection[str]
) -> list[StoredPhoto]:
    return _fetch_photos(connection, is_in(photos.c.content, content_hashes))


def get_successor_candidates(
    connection: Connection, missing_photos: Collection[StoredPhoto]
) -> list[StoredPhoto]:
    """Return available, undecided photos with the hash or capture time of a missing photo."""
    content_hashes = {photo.content_hash for photo in missing_photos}
    capture_times = {photo.capture_time for photo in missing_photos if photo.capture_time}
    # `original_time` has no index. A successor is listed under it, or under the same correction.
    is_missing = is_in(photos.c.id, [photo.id for photo in missing_photos])
    dates = capture_times | set(connection.scalars(select(photos.c.taken).where(is_missing)))
    has_same_time = is_in(photos.c.date, dates) & is_in(photos.c.original_time, capture_times)
    matches = is_in(photos.c.content, content_hashes) | has_same_time
    return _fetch_photos(connection, matches & _IS_AVAILABLE & ~_HAS_DECISION)


def get_decided_photos_without_perceptual_hash(
    connection: Connection, photo_ids: Collection[int] | None
) -> list[StoredPhoto]:
    """Return decodable photos that have a decision but no hash. `photo_ids=None` checks all."""
    is_decided: ColumnElement[bool]
    if photo_ids is None:
        decided_ids = union(*(select(table.c.photo_id) for table in DECISION_TABLES))
        is_decided = photos.c.id.in_(decided_ids)
    else:
        is_decided = is_in(photos.c.id, photo_ids) & _HAS_DECISION
    is_decodable = _IS_AVAILABLE & photos.c.id.not_in(select_undecodable_ids())
    return _fetch_photos(connection, is_decided & photos.c.appearance.is_(None) & is_decodable)


def _fetch_photos(connection: Connection, condition: ColumnElement[bool]) -> list[StoredPhoto]:
    """Return the photos that satisfy `condition`, sorted by id."""
    query = select(*_STORED_PHOTO_COLUMNS).select_from(photos.join(folders).join(roots))
    return sorted(map(StoredPhoto._make, connection.execute(query.where(condition))))


def find_present_photo(
    connection: Connection, directory_id: int, name: str
) -> tuple[int, str] | None:
    """Return (id, content_hash) of the present photo called `name` in the directory, or None."""
    row = connection.exec_driver_sql(
        "SELECT id, content FROM photos WHERE folder_id = ? AND name = ? AND missing = 0",
        (directory_id, encode_file_name(name)),
    ).first()
    return None if row is None else (row.id, row.content)


def insert_photo(
    connection: Connection, photo_file: PhotoFile, added_ms: int, taken: str | None = None
) -> int:
    """Insert a row for `photo_file` and return its id. `taken` overrides its capture time."""
    columns = photo_file.to_columns()
    columns |= {"added_ms": added_ms, "taken": taken or photo_file.capture_time}
    placeholders = ", ".join("?" for _ in columns)
    return connection.exec_driver_sql(
        f"INSERT INTO photos ({', '.join(columns)}) VALUES ({placeholders})",
        tuple(columns.values()),
    ).lastrowid


def update_photo(connection: Connection, photo_id: int, photo_file: PhotoFile) -> None:
    """Point the row at `photo_file`. A new content hash resets all that was computed from it."""
    reset = connection.exec_driver_sql(
        "UPDATE photos SET stamp_id = NULL, appearance = NULL WHERE id = ? AND content != ?",
        (photo_id, photo_file.content_hash),
    )
    for table in ANALYSIS_TABLES if reset.rowcount else ():
        connection.execute(delete(table).where(table.c.photo_id == photo_id))
    columns = photo_file.to_columns() | {"missing": False}
    assignments = ", ".join(f"{name} = ?" for name in columns)
    connection.exec_driver_sql(
        f"UPDATE photos SET {assignments} WHERE id = ?", (*columns.values(), photo_id)
    )


def set_perceptual_hashes(connection: Connection, by_content_hash: Mapping[str, bytes]) -> None:
    """Store a perceptual hash for each photo that has a listed content hash and lacks one."""
    if by_content_hash:
        conditions = photos.c.content == bindparam("content_hash"), photos.c.appearance.is_(None)
        connection.execute(
            update(photos).where(*conditions).values(appearance=bindparam("perceptual_hash")),
            [
                {"content_hash": content_hash, "perceptual_hash": perceptual_hash}
                for content_hash, perceptual_hash in by_content_hash.items()
            ],
        )


def mark_missing(connection: Connection, photo_ids: Collection[int]) -> None:
    if photo_ids:
        connection.execute(update(photos).where(is_in(photos.c.id, photo_ids)).values(missing=True))
        delete_photo_errors(connection, photo_ids, "read", "decode", "keywords", "write")


def merge_photos(connection: Connection, source_id: int, target_id: int) -> None:
    """Move the source's decisions, sidecar values and RAW files to the target, and delete it."""
    copy_decisions(connection, source_id, target_id)
    connection.exec_driver_sql(
        "INSERT OR IGNORE INTO file_keywords (photo_id, tag_id, in_sidecar) "
        "SELECT ?, tag_id, 1 FROM file_keywords WHERE photo_id = ? AND in_sidecar",
        (target_id, source_id),
    )
    connection.exec_driver_sql(
        "UPDATE photos SET primary_id = ? WHERE primary_id = ?", (target_id, source_id)
    )
    inherit_sidecar_values(connection, source_id, target_id)
    connection.exec_driver_sql("DELETE FROM photos WHERE id = ?", (source_id,))


def delete_unlabeled_missing_photos(connection: Connection, photo_ids: Collection[int]) -> None:
    """Delete those of `photo_ids` that are missing and have no decision, review or keyword."""
    conditions = is_in(photos.c.id, photo_ids), photos.c.missing, ~_has_row_in(LABEL_TABLES)
    connection.execute(delete(photos).where(*conditions))


def get_missing_photo_ids(connection: Connection) -> list[int]:
    return fetch_integers(connection, select(photos.c.id).where(photos.c.missing))


def get_photo_ids_in_root(connection: Connection, root_id: int) -> list[int]:
    query = select(photos.c.id).join_from(photos, folders).where(folders.c.root_id == root_id)
    return fetch_integers(connection, query)


def get_directory_ids_of(connection: Connection, photo_ids: Collection[int]) -> list[int]:
    query = select(photos.c.folder_id).where(is_in(photos.c.id, photo_ids)).distinct()
    return fetch_integers(connection, query)
