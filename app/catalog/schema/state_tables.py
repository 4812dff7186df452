"""The tables of saved searches, settings and the undo journal."""

from sqlalchemy import (
    Column,
    Index,
    Integer,
    Table,
    Text,
    text,
)

from app.catalog.schema.columns import FileName, define_flag, metadata

saved_searches = Table(
    "saved_searches",
    metadata,
    Column("folded_name", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("query", FileName, nullable=False),
)

# User settings and internal key-value state. Each value is JSON.
settings = Table(
    "settings",
    metadata,
    Column("key", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

undo_steps = Table(
    "undo_steps",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("label", FileName, nullable=False),
    define_flag("undone"),
    Column("rows", Integer, nullable=False, server_default=text("0")),
    sqlite_autoincrement=True,
)

# SQLite uses the index `undo_rows_by_photo` only if a query contains these exact expressions.
UNDO_ROW_PHOTO_ID = 'CAST(substr("key", 2) AS INTEGER)'
UNDO_ROW_IS_DECISION = (
    "table_name IN ('decisions', 'reviews', 'metadata_decisions', 'face_decisions', "
    "'face_rejections')"
)

# The rows that a step changed: the primary key and the old values (null for an insert), as JSON.
undo_rows = Table(
    "undo_rows",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("step_id", Integer, nullable=False),
    Column("table_name", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("old", Text),
    Index("undo_rows_by_step", "step_id", "table_name"),
    Index("undo_rows_by_photo", text(UNDO_ROW_PHOTO_ID), sqlite_where=text(UNDO_ROW_IS_DECISION)),
)
