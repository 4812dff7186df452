"""Checks a database file for corruption, on one connection for each part, in parallel."""

import sqlite3
from collections import deque
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
lazy from concurrent.futures import ThreadPoolExecutor

from app.catalog.database.connection import DamagedCatalogError, open_connection, translate_errors

#: Returns error messages.
type _Check = Callable[[sqlite3.Connection], list[str]]

_SUGGESTION_CHECKSUM = (
    "SELECT sum((photo_id * tag_id + CAST(score * 65536 AS INTEGER)) & 0xFFFFFFF) FROM suggestions"
)


def check_integrity(path: Path, thorough: bool = True) -> list[str]:
    """Read the whole database at `path` and return its error messages; empty if it is valid.

    Without `thorough`, foreign keys and the indexes of tables without text are not checked.
    """

    def run_check(check: _Check) -> list[str]:
        try:
            with translate_errors(path), closing(open_connection(path)) as connection:
                return check(connection)
        except DamagedCatalogError as error:
            return [error.reason]

    checks: list[_Check] = [
        _check_text,
        partial(_run_pragma, pragma="quick_check(5)"),
        partial(_check_tables, thorough=thorough),
    ]
    if thorough:
        checks.append(_check_suggestions)
    with ThreadPoolExecutor(len(checks)) as executor:
        messages = [message for errors in executor.map(run_check, checks) for message in errors]
    return list(dict.fromkeys(" ".join(message.split()) for message in messages))


def _run_pragma(connection: sqlite3.Connection, pragma: str) -> list[str]:
    return [text for (text,) in connection.execute(f"PRAGMA {pragma}") if text != "ok"]


def _check_text(connection: sqlite3.Connection) -> list[str]:
    """Raise if a value is not valid UTF-8. SQLite does not validate it, but fetching it does."""
    for table, columns in _get_text_columns(connection).items():
        deque(connection.execute(f"SELECT {', '.join(columns)} FROM {table}"), maxlen=0)
    return []


def _check_tables(connection: sqlite3.Connection, thorough: bool) -> list[str]:
    """Compare each table but `suggestions` with its indexes and, if `thorough`, its parents."""
    query = """
        SELECT format('"%w"', name) FROM pragma_table_list
        WHERE schema = 'main' AND type != 'view' AND name != 'suggestions'
    """
    all_tables = [table for (table,) in connection.execute(query)]
    errors = []
    for table in all_tables if thorough else _get_text_columns(connection):
        errors += _run_pragma(connection, f"integrity_check({table})")
        if thorough and connection.execute(f"PRAGMA foreign_key_check({table})").fetchone():
            errors.append(f"{table.strip('"')} refers to rows that do not exist")
    return errors


def _check_suggestions(connection: sqlite3.Connection) -> list[str]:
    """Check the largest table by sequential scans. SQLite's lookup per row is five times slower."""
    if not connection.execute("PRAGMA table_info(suggestions)").fetchall():
        return []  # A differential backup.
    queries = {
        "suggestions differs from its index": (
            f"SELECT 1 WHERE ({_SUGGESTION_CHECKSUM} INDEXED BY sqlite_autoindex_suggestions_1) "
            f"IS NOT ({_SUGGESTION_CHECKSUM} INDEXED BY suggestions_by_tag)"
        ),
        "suggestions refers to rows that do not exist": " UNION ALL ".join(
            f"SELECT 1 FROM (SELECT DISTINCT {name}_id AS id FROM suggestions) "
            f"WHERE id NOT IN (SELECT id FROM {name}s)"
            for name in ("photo", "tag")
        ),
    }
    return [message for message, query in queries.items() if connection.execute(query).fetchone()]


def _get_text_columns(connection: sqlite3.Connection) -> dict[str, list[str]]:
    """Return the quoted names of the columns that can hold text, by quoted table name."""
    query = """
        SELECT format('"%w"', tables.name), format('"%w"', columns.name)
        FROM pragma_table_list AS tables, pragma_table_info(tables.name) AS columns
        WHERE tables.schema = 'main' AND tables.type IN ('table', 'shadow')
            AND columns.type NOT LIKE '%INT%'
            AND columns.type NOT IN ('BLOB', 'BOOLEAN', 'DOUBLE', 'FLOAT', 'REAL')
    """
    columns: dict[str, list[str]] = {}
    for table, column in connection.execute(query):
        columns.setdefault(table, []).append(column)
    return columns
