"""Files that could not be read or written, with their error messages (the `problems` table)."""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, Select, bindparam, delete, select, update

from app.catalog.database.bulk_sql import insert_rows, is_in
from app.catalog.schema import encode_file_name, folders, photos, problems, roots

#: The operation that failed. `read`: parsing the header, so the file has no photo row. `decode`:
#: decoding the pixels. `keywords`: parsing XMP. `folder`: listing a directory. `write`: saving XMP.
#: `conflict`: combining the decisions of two files that became one photo. `match`: deciding
#: whether a file is an edited photo; these are stored in `uncertain_matches`.
FileErrorKind = Literal["read", "decode", "keywords", "folder", "write", "conflict", "match"]


class FileError(NamedTuple):
    """One failed operation on one path. A record, not an exception."""

    path: str
    kind: FileErrorKind
    error_message: str
    photo_id: int | None = None
    root_id: int | None = None
    #: For `read`, the file's size and modification time at the failure. None: retry on every scan.
    size: int | None = None
    mtime_ns: int | None = None


#: The columns that store `FileError`'s fields, in field order.
_COLUMN_NAMES = ("path", "kind", "cause", "photo_id", "root_id", "size", "mtime_ns")


def record_file_error(
    connection: Connection,
    path: str,
    kind: FileErrorKind,
    error_message: str,
    *,
    photo_id: int | None = None,
    root_id: int | None = None,
    size: int | None = None,
    mtime_ns: int | None = None,
) -> None:
    """Store an error, replacing any earlier one with the same `path` and `kind`.

    The row is deleted with its photo or root. Do nothing if that photo or root no longer exists.
    """
    if photo_id is not None:
        query = select(folders.c.root_id).join_from(photos, folders).where(photos.c.id == photo_id)
        if (root_id := connection.scalar(query)) is None:
            return
    elif root_id and not connection.scalar(select(roots.c.id).where(roots.c.id == root_id)):
        return
    stored_path, stored_message = encode_file_name(path), encode_file_name(error_message)
    row = (stored_path, kind, stored_message, photo_id, root_id, size, mtime_ns)
    insert_rows(connection, problems, _COLUMN_NAMES, [row], "REPLACE")


def delete_file_errors(connection: Connection, paths: Collection[str], kind: FileErrorKind) -> None:
    if paths:
        conditions = problems.c.path == bindparam("error_path"), problems.c.kind == kind
        parameters = [{"error_path": path} for path in paths]
        connection.execute(delete(problems).where(*conditions), parameters)


def get_photo_ids_with_errors(connection: Connection, photo_ids: Collection[int]) -> set[int]:
    """Return the subset of `photo_ids` that has an error of any kind."""
    query = select(problems.c.photo_id).where(is_in(problems.c.photo_id, photo_ids))
    return set(connection.scalars(query))


def delete_photo_errors(
    connection: Connection, photo_ids: Collection[int], *kinds: FileErrorKind
) -> int:
    """Delete the errors of `photo_ids` that have one of `kinds`, and return the count."""
    conditions = is_in(problems.c.photo_id, photo_ids), problems.c.kind.in_(kinds)
    return connection.execute(delete(problems).where(*conditions)).rowcount


def delete_all_file_errors(connection: Connection) -> int:
    """Delete every error that a retry can resolve, and return the count.

    The next scan rereads XMP that failed to parse.
    """
    failed_ids = select(problems.c.photo_id).where(problems.c.kind == "keywords")
    reset_file_state = update(photos).values(ctime_ns=0, sidecars=None)
    connection.execute(reset_file_state.where(photos.c.id.in_(failed_ids)))
    return connection.execute(delete(problems).where(problems.c.kind != "conflict")).rowcount


def list_file_errors(
    connection: Connection, root_id: int | None = None, kind: FileErrorKind | None = None
) -> list[FileError]:
    """Return the errors, sorted by path. `root_id` and `kind` filter them."""
    query = select(*(problems.c[name] for name in _COLUMN_NAMES)).order_by(problems.c.path)
    if root_id is not None:
        query = query.where(problems.c.root_id == root_id)
    if kind is not None:
        query = query.where(problems.c.kind == kind)
    return list(map(FileError._make, connection.execute(query)))


def select_undecodable_ids() -> Select[Any]:
    """Build a query for the ids of photos that are not decoded again until their files change."""
    conditions = problems.c.kind.in_(("decode", "read")), problems.c.photo_id.is_not(None)
    return select(problems.c.photo_id).where(*conditions)


def is_undecodable(connection: Connection, photo_id: int) -> bool:
    query = select_undecodable_ids().where(problems.c.photo_id == photo_id)
    return connection.scalar(query) is not None
