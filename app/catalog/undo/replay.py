"""Undo and redo. Both swap the state stored in a journal step with the current state."""

import json
import os
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, Table, delete, insert, select, update

from app.catalog.assignments.file_keywords import refresh_outdated_keywords
from app.catalog.change_set import ChangeSet
from app.catalog.database.bulk_sql import fetch_mapping, is_in
from app.catalog.descriptive.effective import refresh_metadata
from app.catalog.photo_tables import JOURNALED_PHOTO_TABLES
from app.catalog.removal.steps import REMOVAL_ENTRY, replay_removal
from app.catalog.schema import (
    file_keywords,
    former_keys,
    metadata_decisions,
    photos,
    suggestions,
    tags,
    undo_rows,
    undo_steps,
)
from app.catalog.tags.repository import (
    delete_tags,
    get_used_tag_ids,
    invalidate_tree_cache,
    load_tree,
    read_tags,
)
from app.catalog.tags.tree_repair import repair_tag_tree
from app.catalog.undo import journal
from engine.errors import TagwrightError


@dataclass(frozen=True, slots=True)
class UndoHistory:
    """The labels of the next steps to undo and to redo; None if there is no such step."""

    undo_label: str | None
    redo_label: str | None


def get_undo_history(connection: Connection) -> UndoHistory:
    to_undo = _find_next_step(connection, undone=False)
    to_redo = _find_next_step(connection, undone=True)
    return UndoHistory(undo_label=to_undo and to_undo.label, redo_label=to_redo and to_redo.label)


def undo_step(connection: Connection) -> ChangeSet:
    return _replay_step(connection, undone=False)


def redo_step(connection: Connection) -> ChangeSet:
    return _replay_step(connection, undone=True)


def _find_next_step(connection: Connection, undone: bool) -> Any:
    """Return the `undo_steps` row to redo if `undone`, else the row to undo; None if absent."""
    order = undo_steps.c.id if undone else undo_steps.c.id.desc()
    query = select(undo_steps).where(undo_steps.c.undone == undone).order_by(order).limit(1)
    return connection.execute(query).first()


def _replay_step(connection: Connection, undone: bool) -> ChangeSet:
    """Restore the next step's rows, and journal the overwritten ones as its inverse."""
    if not (step := _find_next_step(connection, undone)):
        raise TagwrightError(f"There is nothing to {'redo' if undone else 'undo'}.")
    last_row_id = journal.get_last_row_id(connection)
    in_step = (undo_rows.c.step_id == step.id) & (undo_rows.c.id <= last_row_id)
    table_names = set(connection.scalars(select(undo_rows.c.table_name).where(in_step).distinct()))
    tag_rows = connection.execute(
        select(undo_rows).where(in_step, undo_rows.c.table_name == tags.name)
    )
    old_tags = {json.loads(row.key)[0]: row.old and json.loads(row.old) for row in tag_rows}
    removal_changes = ChangeSet()
    if REMOVAL_ENTRY in table_names:
        # Outside `record_changes`, whose triggers would journal the same rows again.
        removal_changes = replay_removal(connection, step.id, undone)
    tree_before = load_tree(connection)
    connection.exec_driver_sql("PRAGMA defer_foreign_keys = ON")
    with journal.record_changes(connection, step.id, step.label) as inverse:
        _restore_tags(connection, {tag_id: old for tag_id, old in old_tags.items() if old})
        for table in journal.JOURNALED_TABLES:
            if table.name in table_names:
                _restore_rows(connection, table, step.id, last_row_id)
        if table_names - {table.name for table in JOURNALED_PHOTO_TABLES}:
            invalidate_tree_cache(connection)
            _delete_new_tags(connection, {tag_id for tag_id, old in old_tags.items() if not old})
            repair_tag_tree(connection)
            refresh_outdated_keywords(connection, tree_before)
    if suggestions.name in table_names:
        # The photos may have been rescored since, and would then mix two models' suggestions.
        is_affected = is_in(photos.c.id, inverse.changes.photo_ids)
        connection.execute(update(photos).where(is_affected).values(stamp_id=None))
    if metadata_decisions.name in table_names and refresh_metadata(
        connection, inverse.changes.photo_ids
    ):
        # A new date moves the photos in a listing.
        inverse.changes |= ChangeSet(directories=True)
    connection.execute(delete(undo_rows).where(in_step))
    connection.execute(update(undo_steps).where(undo_steps.c.id == step.id), {"undone": not undone})
    return replace(inverse.changes | removal_changes, undo_label=step.label)


def _restore_tags(connection: Connection, old_tags: dict[int, dict[str, Any]]) -> None:
    """Write `old_tags`: column values by tag id. Values that include `id` are a deleted row."""
    for tag_id, columns in old_tags.items():
        if "id" in columns:
            # A tag created from a file keyword may have the key now. It is untrained, so rekey it.
            conflicting = update(tags).where(tags.c.key == columns["key"])
            connection.execute(conflicting.values(key=f"{columns['key']}||{os.urandom(4).hex()}"))
            connection.execute(insert(tags), columns)
        else:
            connection.execute(update(tags).where(tags.c.id == tag_id), columns)


def _restore_rows(connection: Connection, table: Table, step_id: int, last_row_id: int) -> None:
    """Restore the journaled rows of `table`, except those whose photo or tag has been deleted."""
    # With min(), SQLite takes the other columns from the same row: each key's first entry.
    entries = (
        "(SELECT key, old, min(id) FROM undo_rows WHERE step_id = ? AND table_name = ? AND id <= ? "
        "GROUP BY key)"
    )
    parameters = (step_id, table.name, last_row_id)
    key_columns = ", ".join(f'"{column.name}"' for column in table.primary_key)
    key_values = ", ".join(
        f"json_extract(key, '$[{index}]')" for index in range(len(table.primary_key))
    )
    connection.exec_driver_sql(
        f"DELETE FROM {table.name} WHERE ({key_columns}) IN "
        f"(SELECT {key_values} FROM {entries} WHERE old IS NULL)",
        parameters,
    )
    old_values = {
        column: f"json_extract(old, '$[{index}]')" for index, column in enumerate(table.columns)
    }
    foreign_key_checks = "".join(
        f" AND ({value} IS NULL OR {value} IN (SELECT id FROM {foreign_key.column.table.name}))"
        for column, value in old_values.items()
        for foreign_key in column.foreign_keys
    )
    column_list = ", ".join(f'"{column.name}"' for column in old_values)
    connection.exec_driver_sql(
        f"INSERT OR REPLACE INTO {table.name} ({column_list}) "
        f"SELECT {', '.join(old_values.values())} "
        f"FROM {entries} WHERE old IS NOT NULL{foreign_key_checks}",
        parameters,
    )


def _delete_new_tags(connection: Connection, tag_ids: set[int]) -> None:
    """Delete `tag_ids`, which the step created, or which it deletes or merges again.

    A created tag is kept if a file keyword or another tag has come to depend on it.
    """
    if not tag_ids:
        return
    tags_by_id = {tag.id: tag for tag in read_tags(connection)}
    successor_ids = fetch_mapping(connection, select(former_keys))
    tag_ids &= tags_by_id.keys()
    replaced_ids = {tag_id for tag_id in tag_ids if tags_by_id[tag_id].key in successor_ids}
    for tag_id in replaced_ids:
        if successor_id := successor_ids[tags_by_id[tag_id].key]:
            connection.exec_driver_sql(
                "UPDATE OR IGNORE file_keywords SET tag_id = ? WHERE tag_id = ?",
                (successor_id, tag_id),
            )
            connection.execute(
                update(tags).where(tags.c.parent_id == tag_id), {"parent_id": successor_id}
            )
    created_ids = tag_ids - replaced_ids
    keyword_tag_ids = get_used_tag_ids(connection, created_ids, [file_keywords])
    retained_ids = [*keyword_tag_ids, *(tags_by_id.keys() - tag_ids)]
    for tag_id in retained_ids:
        created_ids.discard(tag_id)
        if (parent_id := tags_by_id[tag_id].parent_id) in created_ids:
            retained_ids.append(parent_id)
    delete_tags(connection, list(created_ids | replaced_ids))
