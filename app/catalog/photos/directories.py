"""Roots (the directories that the user added), and their subdirectories that contain photos."""

import os
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    LargeBinary,
    Table,
    delete,
    exists,
    func,
    insert,
    literal,
    or_,
    select,
    update,
)

from app.catalog.database.bulk_sql import fetch_mapping, is_in
from app.catalog.photos.conflicts import record_conflicts
from app.catalog.photos.repository import merge_photos
from app.catalog.schema import absorbed_roots, folders, mounts, photos, problems, roots


class Root(NamedTuple):
    """A row of `schema.roots`. `volume` distinguishes two directories with the same `path`."""

    id: int
    path: str
    volume: str | None
    offline: bool
    picked: bool


class SampledFile(NamedTuple):
    """A stored file. `directory` is relative to the sampled tree."""

    directory: str
    name: str
    size: int
    mtime_ns: int


class FileCounts(NamedTuple):
    present: int
    missing: int


def list_roots(connection: Connection) -> list[Root]:
    query = select(*(roots.c[name] for name in Root._fields)).order_by(roots.c.path, roots.c.id)
    return list(map(Root._make, connection.execute(query)))


def update_root(connection: Connection, root_id: int, **columns: Any) -> None:
    connection.execute(update(roots).where(roots.c.id == root_id).values(**columns))


def delete_root(connection: Connection, root_id: int) -> None:
    """Delete the root and, by cascade, its directories, photos and file errors."""
    connection.execute(delete(roots).where(roots.c.id == root_id))


def get_directory_ids(connection: Connection, root_id: int) -> dict[str, int]:
    """Return the ids of the root's directories by relative path."""
    query = select(folders.c.path, folders.c.id).where(folders.c.root_id == root_id)
    return fetch_mapping(connection, query)


def get_or_create_directory(connection: Connection, root_id: int, path: str) -> int | None:
    """Return the id of the directory at relative `path`, or None if the root has been deleted."""
    query = select(folders.c.id).where(folders.c.root_id == root_id, folders.c.path == path)
    if (directory_id := connection.scalar(query)) is not None:
        return directory_id
    if not _has_root(connection, root_id):
        return None
    statement = insert(folders).values(root_id=root_id, path=path).returning(folders.c.id)
    return connection.scalar(statement)


def _has_root(connection: Connection, root_id: int) -> bool:
    return connection.scalar(select(roots.c.id).where(roots.c.id == root_id)) is not None


def delete_empty_directories(connection: Connection) -> None:
    connection.execute(delete(folders).where(~exists().where(photos.c.folder_id == folders.c.id)))


def merge_root(
    connection: Connection, source_root_id: int, target_root_id: int, relative_path: str
) -> None:
    """Turn the source root into the directory at `relative_path` of the target root."""
    if not _has_root(connection, target_root_id):
        return
    in_target_tree = _is_in_tree(folders, target_root_id, relative_path)
    target_ids = fetch_mapping(
        connection, select(folders.c.path, folders.c.id).where(in_target_tree)
    )
    for source_path, directory_id in get_directory_ids(connection, source_root_id).items():
        target_path = f"{relative_path}/{source_path}".strip("/")
        if target_path in target_ids:
            _merge_directory(connection, directory_id, target_ids[target_path])
        else:
            statement = update(folders).values(root_id=target_root_id, path=target_path)
            connection.execute(statement.where(folders.c.id == directory_id))
    connection.execute(
        update(problems).where(problems.c.root_id == source_root_id).values(root_id=target_root_id)
    )
    for table in (absorbed_roots, mounts):
        for row in connection.execute(select(table).where(table.c.root_id == source_root_id)).all():
            path = f"{relative_path}/{row.path}".strip("/")
            _reinsert_row(connection, table, row, root_id=target_root_id, path=path)
    delete_root(connection, source_root_id)


def split_root(connection: Connection, root_id: int, directory: str, **columns: Any) -> int | None:
    """Move the tree `directory` of a root to a new root with `columns`, and return that root's id.

    Return None and change nothing if the tree has no stored directory.
    """
    query = select(folders.c.id).where(_is_in_tree(folders, root_id, directory))
    if not (directory_ids := connection.scalars(query).all()):
        return None
    new_root_id = connection.execute(insert(roots), columns).lastrowid
    for table in (folders, mounts):
        move_tree_rows(connection, table, root_id, directory, new_root_id)
    photo_ids = select(photos.c.id).where(is_in(photos.c.folder_id, directory_ids))
    connection.execute(
        update(problems).where(problems.c.photo_id.in_(photo_ids)).values(root_id=new_root_id)
    )
    return new_root_id


def move_tree_rows(
    connection: Connection, table: Table, root_id: int, directory: str, new_root_id: int
) -> None:
    """Move the rows of `table` that are in the tree `directory` to the new root at that path."""
    query = select(table.c.path).where(_is_in_tree(table, root_id, directory)).distinct()
    for path in connection.scalars(query).all():
        statement = update(table).where(table.c.root_id == root_id, table.c.path == path)
        new_path = path.removeprefix(directory).lstrip("/")
        connection.execute(statement.values(root_id=new_root_id, path=new_path))


def _reinsert_row(connection: Connection, table: Table, row: Any, **columns: Any) -> None:
    connection.execute(insert(table).prefix_with("OR REPLACE"), row._asdict() | columns)


def _is_in_tree(table: Table, root_id: int, directory: str) -> ColumnElement[bool]:
    """Build the test that a row's `path` is `directory` or below it, in the root `root_id`."""
    if not directory:
        return table.c.root_id == root_id
    # Index ranges: "0" is the character after "/". A path that is not valid Unicode is a blob.
    start, end = f"{directory}/", f"{directory}0"
    start_blob, end_blob = (literal(os.fsencode(bound), LargeBinary) for bound in (start, end))
    in_root, path = table.c.root_id == root_id, table.c.path
    return or_(
        in_root & (path == directory),
        in_root & (path >= start) & (path < end),
        in_root & (path >= start_blob) & (path < end_blob),
    )


def _merge_directory(connection: Connection, source_id: int, target_id: int) -> None:
    """Move all photos between directories. A file that is stored in both becomes one photo."""
    source, target = photos.alias(), photos.alias()
    conflicts = select(source.c.id, target.c.id, source.c.content == target.c.content).where(
        source.c.folder_id == source_id,
        source.c.missing == False,  # noqa: E712 (matches the partial index)
        target.c.folder_id == target_id,
        target.c.missing == False,  # noqa: E712
        source.c.name == target.c.name,
    )
    for source_photo_id, target_photo_id, is_same_content in connection.execute(conflicts).all():
        if is_same_content:
            record_conflicts(connection, target_photo_id, source_photo_id)
            merge_photos(connection, target_photo_id, source_photo_id)
        else:
            connection.execute(
                update(photos).where(photos.c.id == source_photo_id).values(missing=True)
            )
    connection.execute(
        update(photos).where(photos.c.folder_id == source_id).values(folder_id=target_id)
    )


def sample_files(
    connection: Connection, root_id: int, directory: str, count: int
) -> list[SampledFile]:
    """Return a pseudo-random sample of up to `count` present files of the tree `directory`."""
    query = (
        select(folders.c.path, photos.c.name, photos.c.size, photos.c.mtime_ns)
        .join_from(photos, folders)
        .where(_is_in_tree(folders, root_id, directory), ~photos.c.missing)
        .order_by(photos.c.content)  # Hash order is equivalent to a shuffle.
        .limit(count)
    )
    return [
        SampledFile(path.removeprefix(directory).lstrip("/"), name, size, mtime_ns)
        for path, name, size, mtime_ns in connection.execute(query)
    ]


def count_files(connection: Connection, root_id: int) -> FileCounts:
    """Count the root's files that were present and missing at the last scan."""
    query = (
        select(photos.c.missing, func.count())
        .join_from(photos, folders)
        .where(folders.c.root_id == root_id)
        .group_by(photos.c.missing)
    )
    counts = fetch_mapping(connection, query)
    return FileCounts(present=counts.get(False, 0), missing=counts.get(True, 0))
