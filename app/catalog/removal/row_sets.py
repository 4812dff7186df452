"""Serialize the rows of any table to JSON, and insert them again.

A row set names its columns, so one that is stored stays valid when a migration adds a column.
"""

import json
from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import Column, Connection, Table, select

from app.catalog.database.bulk_sql import insert_rows, is_in
from app.catalog.schema import photos

#: Driver-level values by column name.
type Row = dict[str, Any]
#: Rows by table name.
type RowSet = dict[str, list[Row]]


def read_rows(connection: Connection, column: Column[int], ids: Collection[int]) -> list[Row]:
    """Return the rows of the table of `column` in which its value is one of `ids`."""
    names = [stored.name for stored in column.table.columns if stored.computed is None]
    column_list = ", ".join(f'"{name}"' for name in names)
    result = connection.exec_driver_sql(
        f"SELECT {column_list} FROM {column.table.name} "
        f"WHERE {column.name} IN (SELECT value FROM json_each(?))",
        (json.dumps(list(ids)),),
    )
    return [dict(zip(names, values, strict=True)) for values in result.all()]


def read_photo_rows(
    connection: Connection, tables: Iterable[Table], photo_ids: Collection[int]
) -> RowSet:
    """Return the rows of `tables` that reference one of `photo_ids` in any column."""
    return {
        table.name: [
            row
            for column in table.columns
            if column.references(photos.c.id)
            for row in read_rows(connection, column, photo_ids)
        ]
        for table in tables
    }


def restore_rows(connection: Connection, table: Table, rows: list[Row]) -> None:
    """Insert `rows`, except those whose key exists.

    A reference to a deleted row is treated as its foreign key specifies: ON DELETE CASCADE drops
    the row, and any other action sets the column to NULL.
    """
    if not rows:
        return
    names = [name for name in rows[0] if name in table.c]
    for foreign_key in table.foreign_keys:
        if (name := foreign_key.parent.name) not in names:
            continue
        referenced_ids = {row[name] for row in rows} - {None}
        query = select(foreign_key.column).where(is_in(foreign_key.column, referenced_ids))
        if deleted_ids := referenced_ids - set(connection.scalars(query)):
            if foreign_key.ondelete == "CASCADE":
                rows = [row for row in rows if row[name] not in deleted_ids]
            else:
                rows = [row | {name: None} if row[name] in deleted_ids else row for row in rows]
    values = (tuple(map(row.__getitem__, names)) for row in rows)
    insert_rows(connection, table, names, values, "IGNORE")


def encode_row_set(row_set: RowSet) -> str:
    """Return JSON that lists, for each table, its column names and then the values of each row."""
    tables = {
        name: [list(rows[0]), *(list(row.values()) for row in rows)]
        for name, rows in row_set.items()
        if rows
    }
    return json.dumps(tables, separators=(",", ":"), default=lambda blob: {"hex": blob.hex()})


def decode_row_set(text: str) -> RowSet:
    tables = json.loads(
        text, object_hook=lambda item: bytes.fromhex(item["hex"]) if "hex" in item else item
    )
    return {
        name: [dict(zip(columns, values, strict=True)) for values in rows]
        for name, (columns, *rows) in tables.items()
    }
