"""Remove photos as one undo step, and undo or redo that step.

The journal's triggers do not cover photos and directories. So the step holds an entry with the
`Removal`, from which it is redone, and entries with the deleted rows, from which it is undone.
"""

import json
import os
from collections.abc import Callable, Collection, Mapping
from itertools import batched
from typing import NamedTuple

from sqlalchemy import Connection, delete, select, update

from app.catalog.change_set import ChangeSet
from app.catalog.database.bulk_sql import fetch_integers, insert_rows, is_in
from app.catalog.descriptive.effective import refresh_metadata
from app.catalog.photo_tables import PHOTO_TABLES
from app.catalog.photos import directories, nested_roots, raw_pairs, repository
from app.catalog.photos.directories import Root
from app.catalog.removal.archive import archive_decisions, delete_archived_decisions
from app.catalog.removal.inheritance import inherit_decisions
from app.catalog.removal.row_sets import (
    RowSet,
    decode_row_set,
    encode_row_set,
    read_photo_rows,
    read_rows,
    restore_rows,
)
from app.catalog.schema import folders, photos, roots, undo_rows, undo_steps
from app.catalog.undo import journal

#: Values of `undo_rows.table_name`.
REMOVAL_ENTRY = "removal"
ROW_SET_ENTRY = "removed_rows"
_BATCH_SIZE = 2000


class Removal(NamedTuple):
    """The files `photo_ids`, or else the root `root_id` except for the roots that it absorbed."""

    photo_ids: Collection[int] = ()
    root_id: int | None = None
    #: The photos whose decisions another photo inherits.
    inherited_ids: Collection[int] = ()


def get_removed_ids(connection: Connection, removal: Removal) -> Collection[int]:
    """Return the ids of the files that `removal` would remove. Requires a write transaction."""
    if removal.root_id is None:
        return removal.photo_ids
    with connection.begin_nested() as savepoint:
        nested_roots.restore_absorbed_roots(connection, removal.root_id)
        photo_ids = repository.get_photo_ids_in_root(connection, removal.root_id)
        savepoint.rollback()
    return photo_ids


def record_removal(
    connection: Connection,
    label: str,
    removal: Removal,
    target_ids: Mapping[int, int],
    edit_targets: Callable[[], object] = lambda: None,
) -> ChangeSet:
    """Apply `removal` as an undo step named `label`. Return the removed files as `photo_ids`.

    `target_ids` maps removed photos to those that get their decisions. `edit_targets` runs after
    that, within the step.
    """
    removal = removal._replace(inherited_ids=target_ids.keys())
    with journal.record_step(connection, label) as step:
        inherit_decisions(connection, target_ids, extend_journal=False)
        edit_targets()
        _append_removal(connection, step.id, removal)
    changes = _apply_removal(connection, step.id, removal)
    return changes | ChangeSet(all_photos=bool(target_ids), undo_label=label)


def replay_removal(connection: Connection, step_id: int, undone: bool) -> ChangeSet:
    """Redo the removal of the step if it is `undone`, else undo it. Append the inverse entries."""
    query = select(undo_rows.c.id).where(undo_rows.c.step_id == step_id).order_by(undo_rows.c.id)

    def read_entry(row_id: int) -> str:
        statement = select(undo_rows.c.old).where(undo_rows.c.id == row_id)
        return connection.execute(statement).scalar_one()

    (removal_row_id,) = connection.scalars(query.where(undo_rows.c.table_name == REMOVAL_ENTRY))
    removal = Removal(**json.loads(read_entry(removal_row_id)))
    if undone:
        _append_removal(connection, step_id, removal)
        return _apply_removal(connection, step_id, removal)
    restored_ids: set[int] = set()
    for row_id in fetch_integers(connection, query.where(undo_rows.c.table_name == ROW_SET_ENTRY)):
        row_set = decode_row_set(read_entry(row_id))
        root_ids = _restore_roots(connection, row_set)
        removal = removal._replace(root_id=root_ids.get(removal.root_id or 0, removal.root_id))
        restored_ids |= _restore_photos(connection, row_set, root_ids)
    delete_archived_decisions(connection, restored_ids)
    nested_roots.merge_nested_roots(connection)
    directories.delete_empty_directories(connection)
    refresh_metadata(connection, restored_ids | raw_pairs.get_primary_ids(connection, restored_ids))
    _append_removal(connection, step_id, removal)
    return ChangeSet(photo_ids=frozenset(restored_ids), directories=True, file_errors=True)


def _append_removal(connection: Connection, step_id: int, removal: Removal) -> None:
    _append_entry(connection, step_id, REMOVAL_ENTRY, json.dumps(removal._asdict(), default=list))


def _append_entry(connection: Connection, step_id: int, entry_type: str, text: str) -> None:
    columns = "step_id", "table_name", "key", "old"
    insert_rows(connection, undo_rows, columns, [(step_id, entry_type, "[]", text)])


def _apply_removal(connection: Connection, step_id: int, removal: Removal) -> ChangeSet:
    """Journal, archive and delete the rows of `removal`."""
    photo_ids, messages = removal.photo_ids, []
    if removal.root_id is not None:
        root_rows = read_rows(connection, roots.c.id, [removal.root_id])
        _append_entry(connection, step_id, ROW_SET_ENTRY, encode_row_set({roots.name: root_rows}))
        for path in nested_roots.restore_absorbed_roots(connection, removal.root_id):
            messages.append(f"Kept {path}, which was added separately.")
        photo_ids = repository.get_photo_ids_in_root(connection, removal.root_id)
    query = select(photos.c.id).where(is_in(photos.c.id, photo_ids))
    # A RAW file's row references its primary photo, which must be restored in an earlier batch.
    primary_ids = fetch_integers(connection, query.where(photos.c.primary_id.is_(None)))
    raw_ids = fetch_integers(connection, query.where(photos.c.primary_id.is_not(None)))
    inherited_ids, row_count = set(removal.inherited_ids), 0
    for ids in (primary_ids, raw_ids):
        for batch in batched(ids, _BATCH_SIZE, strict=False):
            row_set = _read_row_set(connection, batch)
            _append_entry(connection, step_id, ROW_SET_ENTRY, encode_row_set(row_set))
            archive_decisions(connection, row_set, inherited_ids)
            row_count += sum(map(len, row_set.values()))
    count_rows = update(undo_steps).values(rows=undo_steps.c.rows + row_count)
    connection.execute(count_rows.where(undo_steps.c.id == step_id))
    remaining_primary_ids = raw_pairs.get_primary_ids(connection, raw_ids) - set(primary_ids)
    connection.execute(delete(photos).where(is_in(photos.c.id, photo_ids)))
    if removal.root_id is not None:
        directories.delete_root(connection, removal.root_id)
    directories.delete_empty_directories(connection)
    refresh_metadata(connection, remaining_primary_ids)
    return ChangeSet(
        photo_ids=frozenset((*primary_ids, *raw_ids)),
        directories=True,
        file_errors=True,
        messages=tuple(messages),
    )


def _read_row_set(connection: Connection, photo_ids: Collection[int]) -> RowSet:
    """Return the rows of `photo_ids` in all tables, and those of their directories and roots."""
    photo_rows = read_rows(connection, photos.c.id, photo_ids)
    directory_rows = read_rows(connection, folders.c.id, {row["folder_id"] for row in photo_rows})
    return read_photo_rows(connection, PHOTO_TABLES, photo_ids) | {
        photos.name: photo_rows,
        folders.name: directory_rows,
        roots.name: read_rows(connection, roots.c.id, {row["root_id"] for row in directory_rows}),
    }


def _restore_roots(connection: Connection, row_set: RowSet) -> dict[int, int]:
    """Insert the roots of `row_set` that do not exist. Return current root ids by former id."""
    existing_ids = {root.id for root in directories.list_roots(connection)}
    root_ids = {}
    for row in row_set.get(roots.name, ()):
        root = Root(**row)._replace(path=os.fsdecode(row["path"]))
        root_ids[root.id] = (
            root.id if root.id in existing_ids else nested_roots.add_root(connection, root)
        )
    return root_ids


def _restore_photos(connection: Connection, row_set: RowSet, root_ids: dict[int, int]) -> set[int]:
    """Insert the photos of `row_set`, except those that a scan has added again. Return the ids."""
    directory_ids = {
        row["id"]: directories.get_or_create_directory(
            connection, root_ids[row["root_id"]], os.fsdecode(row["path"])
        )
        for row in row_set.get(folders.name, ())
    }
    photo_rows = []
    for row in row_set.get(photos.name, ()):
        directory_id = row["folder_id"] = directory_ids[row["folder_id"]] or 0
        name = os.fsdecode(row["name"])
        if current := repository.find_present_photo(connection, directory_id, name):
            if current[1] == row["content"]:
                continue
            row["missing"] = True
        photo_rows.append(row)
    restore_rows(connection, photos, photo_rows)
    for table in PHOTO_TABLES:
        restore_rows(connection, table, row_set.get(table.name, []))
    return {row["id"] for row in photo_rows}
