"""Deletes every trace of face data from a catalog or a backup, and keeps the tags."""

import sqlite3
from contextlib import closing
from pathlib import Path

from app.catalog.database.connection import open_connection, translate_errors
from app.catalog.removal.row_sets import decode_row_set, encode_row_set
from app.catalog.removal.steps import ROW_SET_ENTRY
from app.catalog.schema import face_decisions, face_labels, face_rejections, face_state, faces
from engine.faces.model_files import FaceModels
from engine.faces.records import Source

_DECISION_TABLE_NAMES = face_decisions.name, face_rejections.name


def erase_face_data(path: Path) -> None:
    """Erase the face data in the database at `path`, and turn faces off in it.

    It may be of any revision, or a differential backup, so each table may be absent.
    """
    with translate_errors(path), closing(open_connection(path)) as connection:
        table_names = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        if face_decisions.name not in table_names:
            return
        connection.execute("BEGIN IMMEDIATE")
        connection.execute("DELETE FROM settings WHERE key = 'faces'")
        for name in _DECISION_TABLE_NAMES:
            connection.execute(f"DELETE FROM {name}")
        if faces.name in table_names:
            _erase_derived_data(connection)
        connection.execute("COMMIT")
        # Deleted rows remain in free pages and in the write-ahead log.
        connection.execute("VACUUM")
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()


def _erase_derived_data(connection: sqlite3.Connection) -> None:
    connection.execute(
        "DELETE FROM suggestions WHERE (photo_id, tag_id) IN (SELECT photo_id, tag_id "
        "FROM face_labels JOIN faces ON id = face_id WHERE source = ?)",
        (Source.MODEL,),
    )
    for table in (face_labels, faces, face_state):
        connection.execute(f"DELETE FROM {table.name}")
    connection.execute("DELETE FROM analyses WHERE analyzer = ?", (FaceModels.name,))
    connection.execute("DELETE FROM undo_rows WHERE table_name IN (?, ?)", _DECISION_TABLE_NAMES)
    connection.execute(
        "DELETE FROM undo_steps WHERE NOT EXISTS "
        "(SELECT 1 FROM undo_rows WHERE step_id = undo_steps.id)"
    )
    _erase_from_row_sets(connection, "removed_photos", "row_set", "1")
    _erase_from_row_sets(connection, "undo_rows", "old", f"table_name = '{ROW_SET_ENTRY}'")


def _erase_from_row_sets(
    connection: sqlite3.Connection, table: str, column: str, condition: str
) -> None:
    """Erase the face decisions that are kept for removed photos."""
    query = f"SELECT id, {column} FROM {table} WHERE {condition} AND instr({column}, 'face_')"
    for row_id, text in connection.execute(query).fetchall():
        row_set = decode_row_set(text)
        kept = {name: rows for name, rows in row_set.items() if name not in _DECISION_TABLE_NAMES}
        connection.execute(
            f"UPDATE {table} SET {column} = ? WHERE id = ?", (encode_row_set(kept), row_id)
        )
