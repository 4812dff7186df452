"""Report the decisions that are overridden when two files become one photo."""

import json
from typing import Any

from sqlalchemy import Connection, Table, select

from app.catalog.file_errors import record_file_error
from app.catalog.photo_tables import DECISION_TABLES
from app.catalog.photos.queries import get_photo_paths
from app.catalog.places.records import Place
from app.catalog.places.repository import PLACE_FIELD
from app.catalog.schema import decisions, face_decisions, photos, reviews
from app.catalog.tags.repository import load_tree

#: Columns that describe how a decision was made, and not what was decided.
_BOOKKEEPING_COLUMNS = {"photo_id", "made_ms", "appearance", "asked"}


def record_conflicts(connection: Connection, source_id: int, target_id: int) -> None:
    """Record a file error that lists the decisions on which the two photos disagree.

    Call it before `copy_decisions`, which keeps the later of each two.
    """
    descriptions = [
        description
        for table in DECISION_TABLES
        if table is not reviews  # Two reviewed marks do not contradict each other.
        for description in _describe_conflicts(connection, table, source_id, target_id)
    ]
    if descriptions:
        source_name = connection.scalar(select(photos.c.name).where(photos.c.id == source_id))
        (target_path,) = get_photo_paths(connection, [target_id])
        message = (
            f"It is now one photo with {source_name}, which had other decisions. "
            f"The later ones were kept: {'; '.join(descriptions)}"
        )
        record_file_error(connection, target_path, "conflict", message, photo_id=target_id)


def _describe_conflicts(
    connection: Connection, table: Table, source_id: int, target_id: int
) -> list[str]:
    key_names = [name for name in table.primary_key.columns.keys() if name != "photo_id"]  # noqa: SIM118
    value_names = [
        column.name
        for column in table.columns
        if column.name not in _BOOKKEEPING_COLUMNS and column.name not in key_names
    ]
    result = connection.exec_driver_sql(
        f"SELECT * FROM {table.name} WHERE photo_id IN (?, ?)", (source_id, target_id)
    )
    first_by_key: dict[tuple[Any, ...], Any] = {}
    descriptions = []
    # On equal times the target's row is kept.
    for row in sorted(result, key=lambda row: (row.made_ms, row.photo_id == target_id)):
        key = tuple(getattr(row, name) for name in key_names)
        earlier = first_by_key.setdefault(key, row)
        dropped, kept = ([getattr(item, name) for name in value_names] for item in (earlier, row))
        if dropped == kept:
            continue
        if table is decisions:
            verb = "added (not rejected)" if row.yes else "rejected (not added)"
            descriptions.append(f"'{load_tree(connection).get_path(row.tag_id)}' is {verb}")
        elif table is face_decisions:
            name = load_tree(connection).get_path(row.tag_id) if row.tag_id else None
            descriptions.append(f"a face is '{name}'" if name else "a face is ignored")
        else:
            subject = "date" if row.field == "taken" else row.field
            new, old = (_format_value(row.field, item.value) for item in (row, earlier))
            descriptions.append(f"{subject} is '{new}' (not '{old}')")
    return descriptions


def _format_value(field: str, value: str) -> str:
    return (Place(*json.loads(value)).label if field == PLACE_FIELD else value) if value else "none"
