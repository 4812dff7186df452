"""Nested roots: an outer root absorbs the inner ones, and restores them when it is removed."""

from pathlib import Path
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from app.catalog.database.bulk_sql import is_in
from app.catalog.photos import directories
from app.catalog.photos.directories import Root
from app.catalog.photos.repository import get_photo_ids_in_root
from app.catalog.schema import absorbed_roots, folders, mounts, photos, problems, roots


def add_root(connection: Connection, root: Root) -> int:
    """Insert `root`, with a new id if its `id` is 0, and return the id.

    An existing root with that path and volume is used instead. If it is picked and `root` is not,
    it becomes recursive, and its files are recorded as absorbed.
    """
    for existing in directories.list_roots(connection):
        if (existing.path, existing.volume) == (root.path, root.volume):
            if existing.picked and not root.picked:
                _record_absorption(connection, existing, existing.id, "")
                directories.update_root(connection, existing.id, picked=False)
            return existing.id
    return connection.execute(insert(roots), root._asdict() | {"id": root.id or None}).lastrowid


def find_nested_roots(all_roots: list[Root]) -> list[tuple[Root, Root]]:
    """Pair each online root that is inside an online recursive root with the outermost one."""
    online_roots = [root for root in all_roots if not root.offline]
    recursive_roots = {root.path: root for root in online_roots if not root.picked}
    pairs = []
    for root in online_roots:
        ancestors = (recursive_roots.get(str(path)) for path in reversed(Path(root.path).parents))
        if outermost := next(filter(None, ancestors), None):
            pairs.append((root, outermost))
    return pairs


def merge_nested_roots(connection: Connection) -> None:
    for inner, outer in find_nested_roots(directories.list_roots(connection)):
        absorb_root(
            connection, inner, outer.id, Path(inner.path).relative_to(outer.path).as_posix()
        )


def absorb_root(connection: Connection, inner: Root, outer_id: int, relative_path: str) -> None:
    """Merge `inner` into the root `outer_id` at `relative_path`, and record that it existed."""
    own_mount = update(mounts).where(mounts.c.root_id == inner.id, mounts.c.path == "")
    # A root with such a row is a drive that was split off while unplugged: the user did not add it.
    if not connection.execute(own_mount.values(volume=inner.volume)).rowcount:
        _record_absorption(connection, inner, outer_id, relative_path)
    directories.merge_root(connection, inner.id, outer_id, relative_path)


def _record_absorption(connection: Connection, inner: Root, outer_id: int, path: str) -> None:
    photo_ids = get_photo_ids_in_root(connection, inner.id) if inner.picked else None
    values = {"root_id": outer_id, "path": path, "volume": inner.volume, "photo_ids": photo_ids}
    connection.execute(insert(absorbed_roots), values)


def restore_absorbed_roots(connection: Connection, root_id: int) -> list[str]:
    """Move the photos of the roots that `root_id` absorbed to new roots, and return their paths."""
    outer = next((root for root in directories.list_roots(connection) if root.id == root_id), None)
    query = select(absorbed_roots).where(absorbed_roots.c.root_id == root_id)
    # A recursive root is restored before the roots inside it, whose records then move with it.
    entries = sorted(
        connection.execute(query), key=lambda entry: (len(entry.path), entry.photo_ids is not None)
    )
    restored_paths = []
    for entry in entries:
        if not outer or not connection.scalar(query.where(absorbed_roots.c.id == entry.id)):
            continue
        connection.execute(delete(absorbed_roots).where(absorbed_roots.c.id == entry.id))
        path = str(Path(outer.path, entry.path))
        inner = {"path": path, "volume": entry.volume, "offline": outer.offline}
        if entry.photo_ids is None:
            new_root_id = directories.split_root(connection, root_id, entry.path, **inner)
        else:
            new_root_id = _split_picked_root(connection, entry, inner)
        if new_root_id and entry.photo_ids is None:
            directories.move_tree_rows(connection, absorbed_roots, root_id, entry.path, new_root_id)
            # The user added this root, even if it is a drive.
            connection.execute(
                delete(mounts).where(mounts.c.root_id == new_root_id, mounts.c.path == "")
            )
        if new_root_id:
            restored_paths.append(f"single files in {path}" if entry.photo_ids else path)
    return restored_paths


def _split_picked_root(connection: Connection, entry: Any, columns: dict[str, Any]) -> int | None:
    """Move the photos of the `absorbed_roots` row `entry` to a new root, if any remain."""
    directory_ids = select(folders.c.id).where(
        folders.c.root_id == entry.root_id, folders.c.path == entry.path
    )
    # A picked RAW file may have been paired since, and its JPEG then holds the decisions.
    primary_ids = select(photos.c.primary_id).where(is_in(photos.c.id, entry.photo_ids))
    photo_ids = {*entry.photo_ids, *filter(None, connection.scalars(primary_ids))}
    is_picked = is_in(photos.c.id, photo_ids) | is_in(photos.c.primary_id, photo_ids)
    query = select(photos.c.id).where(is_picked, photos.c.folder_id.in_(directory_ids))
    if not (photo_ids := set(connection.scalars(query))):
        return None
    root_id = connection.execute(insert(roots), columns | {"picked": True}).lastrowid
    directory_id = directories.get_or_create_directory(connection, root_id, "")
    connection.execute(
        update(photos).where(is_in(photos.c.id, photo_ids)).values(folder_id=directory_id)
    )
    connection.execute(
        update(problems).where(is_in(problems.c.photo_id, photo_ids)).values(root_id=root_id)
    )
    return root_id
