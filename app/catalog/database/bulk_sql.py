"""Bulk transfer of values to and from SQLite, without SQLAlchemy's per-row overhead."""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, LargeBinary, Select, Table, func, select


def select_values(values: Iterable[int] | Iterable[str]) -> Select[Any]:
    """Select `values` as rows. They bind as one JSON parameter, so their count is unlimited."""
    return select(func.json_each(json.dumps(list(values))).table_valued("value").c.value)


def is_in(column: ColumnElement[Any], values: Iterable[int] | Iterable[str]) -> ColumnElement[bool]:
    """Build `column IN values` for any number of `values`."""
    return column.in_(select_values(values))


def is_in_bitmap(column: ColumnElement[int], ids: Collection[int]) -> ColumnElement[bool]:
    """Build `column IN ids` as a byte lookup. Faster on millions of rows, but uses no index."""
    bitmap = bytearray(max(ids, default=0))
    for row_id in ids:
        bitmap[row_id - 1] = 1
    return func.substr(bytes(bitmap), column, 1, type_=LargeBinary) == b"\1"


def fetch_integers(connection: Connection, query: Select[Any]) -> list[int]:
    """Return the single column of `query`, in order, without creating a Python row per value."""
    # SQLite does not flatten an ordered subquery into an aggregate, so the order is preserved.
    column = query.subquery().c[0]
    return json.loads(connection.execute(select(func.json_group_array(column))).scalar_one())


def fetch_mapping(connection: Connection, query: Select[Any, Any]) -> dict[Any, Any]:
    """Return a mapping from the first column of `query` to the second."""
    return dict(iter(connection.execute(query)))


def insert_rows(
    connection: Connection,
    table: Table,
    columns: Sequence[str],
    rows: Iterable[tuple[Any, ...]],
    on_conflict: Literal["IGNORE", "REPLACE"] | None = None,
) -> None:
    """Insert `rows`, bypassing column types: convert file names with `encode_file_name` first."""
    if rows := list(rows):
        verb = f"INSERT OR {on_conflict}" if on_conflict else "INSERT"
        column_list = ", ".join(f'"{column}"' for column in columns)
        placeholders = ", ".join("?" for _ in columns)
        connection.exec_driver_sql(
            f"{verb} INTO {table.name} ({column_list}) VALUES ({placeholders})", rows
        )
