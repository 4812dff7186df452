"""Record tag edits as undo steps. The journal is stored in the catalog, so it survives a restart.

A step holds the old state of each changed row, captured by triggers regardless of the statement.
Tags are instead compared before and after, and only the differing columns are stored: scans and
training modify other columns of the same rows, which an undo must not revert.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, delete, func, insert, select, update

from app.catalog.change_set import ChangeSet
from app.catalog.database.bulk_sql import fetch_integers, insert_rows, is_in
from app.catalog.photo_tables import JOURNALED_PHOTO_TABLES
from app.catalog.schema import former_keys, former_names, tags, undo_rows, undo_steps
from app.catalog.tags.repository import convert_to_columns, load_tree
from app.catalog.tags.tree import TagTree

MAX_STEP_COUNT = 200
#: A step is pruned once the later steps hold more than `MAX_ROW_COUNT` rows, unless it is among
#: the latest `MIN_STEP_COUNT`.
MAX_ROW_COUNT = 2_000_000
MIN_STEP_COUNT = 20

JOURNALED_TABLES = (*JOURNALED_PHOTO_TABLES, former_names, former_keys)
#: A change to one of these columns of `tags` changes the tags displayed on photos.
_DISPLAY_COLUMNS = {"id", "name", "parent_id", "threshold", "never_suggest"}

#: By tag id, the old values by column name; None for a tag that the step created.
type OldTagValues = dict[int, dict[str, Any] | None]


@dataclass(slots=True)
class UndoStep:
    """A step being recorded. The block may change `label`; `changes` is set when it exits."""

    connection: Connection
    id: int
    label: str
    changes: ChangeSet = field(default_factory=ChangeSet)


@contextmanager
def record_step(connection: Connection, label: str) -> Iterator[UndoStep]:
    """Record the block as one undo step called `label`, unless it changes nothing."""
    step_id = connection.execute(insert(undo_steps), {"label": label}).lastrowid
    with record_changes(connection, step_id, label) as step:
        yield step
    is_this_step = undo_steps.c.id == step_id
    if step.changes:
        connection.execute(update(undo_steps).where(is_this_step), {"label": step.label})
        _prune_steps(connection)
    else:
        connection.execute(delete(undo_steps).where(is_this_step))


def _prune_steps(connection: Connection) -> None:
    """Delete steps beyond the limits, and undone steps, which cannot be redone after a new one."""
    steps = connection.execute(select(undo_steps).order_by(undo_steps.c.id.desc())).all()
    pruned_ids = [step.id for step in steps if step.undone]
    row_count = 0
    for age, step in enumerate(step for step in steps if not step.undone):
        if age >= MAX_STEP_COUNT or (row_count > MAX_ROW_COUNT and age >= MIN_STEP_COUNT):
            pruned_ids.append(step.id)
        else:
            row_count += step.rows
    connection.execute(delete(undo_rows).where(is_in(undo_rows.c.step_id, pruned_ids)))
    connection.execute(delete(undo_steps).where(is_in(undo_steps.c.id, pruned_ids)))


@contextmanager
def record_changes(connection: Connection, step_id: int, label: str) -> Iterator[UndoStep]:
    """Append the block's changes to the journal under the existing `step_id`."""
    start_row_id = get_last_row_id(connection)
    tree_before = load_tree(connection)
    triggers = dict(
        trigger for table in JOURNALED_TABLES for trigger in _build_triggers(table, step_id)
    )
    # If the block raises, the transaction's rollback drops the triggers.
    for name, definition in triggers.items():
        connection.exec_driver_sql(f"CREATE TEMP TRIGGER {name} {definition}")
    step = UndoStep(connection, step_id, label)
    yield step
    for name in triggers:
        connection.exec_driver_sql(f"DROP TRIGGER {name}")
    old_tags = _diff_trees(tree_before, load_tree(connection))
    tag_rows = [
        (step_id, tags.name, f"[{tag_id}]", json.dumps(old_values) if old_values else None)
        for tag_id, old_values in old_tags.items()
    ]
    insert_rows(connection, undo_rows, ("step_id", "table_name", "key", "old"), tag_rows)
    if row_count := get_last_row_id(connection) - start_row_id:
        connection.execute(
            update(undo_steps).where(undo_steps.c.id == step_id), {"rows": row_count}
        )
        photo_id_query = select(func.json_extract(undo_rows.c.key, "$[0]")).where(
            undo_rows.c.id > start_row_id,
            undo_rows.c.table_name.in_([table.name for table in JOURNALED_PHOTO_TABLES]),
        )
        step.changes = ChangeSet(
            photo_ids=frozenset(fetch_integers(connection, photo_id_query.distinct())),
            all_photos=any(old and _DISPLAY_COLUMNS & old.keys() for old in old_tags.values()),
            vocabulary=bool(old_tags),
            undo_label=step.label,
        )


def get_last_row_id(connection: Connection) -> int:
    return connection.scalar(select(func.max(undo_rows.c.id))) or 0


def _build_triggers(table: Table, step_id: int) -> Iterator[tuple[str, str]]:
    """Yield the name and SQL definition of each trigger that journals writes to `table`."""

    def build_json_array(row_alias: str, columns: Iterable[ColumnElement[Any]]) -> str:
        values = ", ".join(f'{row_alias}."{column.name}"' for column in columns)
        return f"json_array({values})"

    def build_insert(row_alias: str, old_values: str) -> str:
        key = build_json_array(row_alias, table.primary_key)
        return (
            "INSERT INTO undo_rows (step_id, table_name, key, old) "
            f"VALUES ({step_id}, '{table.name}', {key}, {old_values});"
        )

    on_delete = build_insert("OLD", build_json_array("OLD", table.columns))
    on_insert = build_insert("NEW", "NULL")
    # Replay uses only a key's first entry, so an update's second matters only if the key changed.
    bodies = {"INSERT": on_insert, "DELETE": on_delete, "UPDATE": on_delete + on_insert}
    for event, body in bodies.items():
        yield f"undo_{table.name}_{event}", f"AFTER {event} ON {table.name} BEGIN {body} END"


def _diff_trees(before: TagTree, after: TagTree) -> OldTagValues:
    if before is after:
        return {}
    old_tags: OldTagValues = {tag.id: None for tag in after if tag.id not in before}
    for tag in before:
        if tag.id not in after:
            old_tags[tag.id] = convert_to_columns(tag._asdict())
        elif tag != after[tag.id]:
            old_tags[tag.id] = convert_to_columns(tag.diff_fields(after[tag.id]))
    return old_tags
