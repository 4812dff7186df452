"""Triggers that give each block of photo ids a new version when its assignments change."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Column, Connection, Integer, Table, event

from app.catalog.schema.columns import metadata

#: A photo's block is `photo_id >> BLOCK_SHIFT`. Smaller blocks recount faster, in a larger cache.
BLOCK_SHIFT = 11

# `version` is random, because a counter would repeat after a rollback or a restore.
block_versions = Table(
    "block_versions",
    metadata,
    Column("block", Integer, primary_key=True),
    Column("version", Integer, nullable=False),
)


def _iter_triggers() -> Iterator[tuple[str, str, list[str]]]:
    """Yield each trigger's table, event, and expressions for the ids of the affected photos."""
    # The keywords of a paired RAW file count for its primary photo.
    primary_id = "coalesce((SELECT primary_id FROM photos WHERE id = {0}.photo_id), {0}.photo_id)"
    rows_by_action = {"INSERT": ["NEW"], "DELETE": ["OLD"], "UPDATE": ["OLD", "NEW"]}
    for table in ("decisions", "file_keywords", "suggestions"):
        template = primary_id if table == "file_keywords" else "{0}.photo_id"
        for action, rows in rows_by_action.items():
            yield table, action, [template.format(row) for row in rows]
    old_id, new_id = "coalesce(OLD.primary_id, OLD.id)", "coalesce(NEW.primary_id, NEW.id)"
    yield "photos", "DELETE", [old_id]
    yield "photos", "UPDATE OF primary_id", [old_id, new_id]


def build_version_update(photo_id: str) -> str:
    """Return SQL that gives a new version to the block of the SQL expression `photo_id`."""
    return (
        f"INSERT INTO block_versions VALUES ({photo_id} >> {BLOCK_SHIFT}, random()) "
        "ON CONFLICT DO UPDATE SET version = excluded.version; "
    )


def build_version_triggers(only_table: str | None = None) -> dict[str, str]:
    """Return the CREATE statements of the triggers on `only_table`, or on all tables, by name."""
    triggers = {}
    for table, action, photo_ids in _iter_triggers():
        if only_table in (None, table):
            name = f"version_{table}_{action.split()[0].lower()}"
            body = "".join(map(build_version_update, photo_ids))
            triggers[name] = f"CREATE TRIGGER {name} AFTER {action} ON {table} BEGIN {body}END"
    return triggers


@event.listens_for(metadata, "after_create")
def _create_triggers(target: Any, connection: Connection, **options: Any) -> None:
    for statement in build_version_triggers().values():
        connection.exec_driver_sql(statement)
