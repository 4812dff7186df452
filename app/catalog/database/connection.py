"""Connections and transactions, safe for any number of threads and processes."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from sqlalchemy import Connection, QueuePool, create_engine
from sqlalchemy.exc import DBAPIError

from engine.errors import TagwrightError

#: Longer than any single transaction of another Tagwright process, such as a very large import.
BUSY_TIMEOUT_SECONDS = 120
_INVALID_TEXT_MESSAGE = "it contains text that is not valid UTF-8"


class DamagedCatalogError(TagwrightError):
    """The file is corrupt, or is not a Tagwright catalog."""

    reason = ""

    @classmethod
    def from_reason(cls, path: Path, reason: object) -> Self:
        error = cls(
            f"The catalog {path} is damaged ({reason}). It has not been modified. "
            "Run 'tagwright restore' to restore the latest backup."
        )
        error.reason = str(reason)
        return error


class NewerCatalogError(TagwrightError):
    """The catalog's schema revision is later than this version supports."""


@contextmanager
def translate_errors(path: Path) -> Iterator[None]:
    """Convert SQLite's environmental errors on `path` to a `TagwrightError` with a remedy.

    Errors that indicate a bug propagate unchanged.
    """
    try:
        yield
    except (DBAPIError, sqlite3.Error) as error:
        sqlite_error = error.orig if isinstance(error, DBAPIError) else error
        # The sqlite3 module raises this itself, with no error code.
        if str(sqlite_error).startswith("Could not decode to UTF-8"):
            raise DamagedCatalogError.from_reason(path, _INVALID_TEXT_MESSAGE) from error
        match getattr(sqlite_error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                raise DamagedCatalogError.from_reason(path, sqlite_error) from error
            case sqlite3.SQLITE_FULL:
                remedy = "The disk is full. Free some space and try again."
            case sqlite3.SQLITE_IOERR:
                remedy = "The disk is full or failing. Free some space, or check the disk."
            case sqlite3.SQLITE_BUSY:
                remedy = "Another program is writing to it. Try again when it has finished."
            case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
                remedy = "Check that its folder is writable and that the disk is not full."
            case _:
                raise
        raise TagwrightError(
            f"Cannot use {path} ({sqlite_error}). {remedy} Previously saved data is intact."
        ) from error
    except UnicodeDecodeError as error:
        # SQLite's message quotes the corrupt schema, so the sqlite3 module cannot decode it.
        if error.object.startswith(b"malformed database schema"):
            raise DamagedCatalogError.from_reason(path, _INVALID_TEXT_MESSAGE) from error
        raise


def open_connection(path: Path) -> sqlite3.Connection:
    """Open the existing database at `path` in autocommit mode."""
    connection = sqlite3.connect(
        f"{_build_uri(path)}?mode=rw",
        uri=True,
        timeout=BUSY_TIMEOUT_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )
    # On macOS, a plain fsync leaves the data in the drive's cache. Elsewhere this has no effect.
    connection.execute("PRAGMA fullfsync = ON")
    return connection


def _build_uri(path: Path) -> str:
    # SQLite rejects a host in a URI, so the server of a Windows share must be part of the path.
    uri = path.absolute().as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)


class Catalog:
    """An open catalog file. Thread-safe: readers never block, and writers are serialized."""

    def __init__(self, path: Path, foreign_keys: bool = True) -> None:
        """Open `path`. Migrations disable `foreign_keys`, or a table rebuild would cascade."""
        self.path = path
        self._foreign_keys = foreign_keys
        #: Called after each commit, on the writing thread.
        self.after_write: Callable[[], None] = lambda: None
        # A LIFO pool reuses the connection whose page cache is warm.
        self._engine = create_engine(
            "sqlite://",
            creator=self._create_connection,
            poolclass=QueuePool,
            max_overflow=-1,
            pool_use_lifo=True,
        )
        self._write_lock = threading.RLock()
        # All writes of this process share one connection, so that `poll_external_changes` can
        # distinguish them from those of another process.
        with translate_errors(path):
            self._writer = self._engine.connect()
            with self._writer.begin():
                # A batch of suggestions dirties one page per tag. These should fit in the cache.
                self._writer.exec_driver_sql("PRAGMA cache_size = -24000")
            self._data_version = self._read_data_version()

    def _create_connection(self) -> sqlite3.Connection:
        connection = open_connection(self.path)
        try:
            connection.executescript(
                f"PRAGMA foreign_keys = {int(self._foreign_keys)};"
                # Without this, a row deleted by REPLACE does not fire the undo journal's trigger.
                "PRAGMA recursive_triggers = ON;"
                # A committed edit survives a power failure.
                "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864;"
                "PRAGMA cache_size = -6000; PRAGMA wal_autocheckpoint = 8000;"
            )
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Open a read transaction. Every statement in the block sees the same snapshot."""
        with translate_errors(self.path), self._engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Open a write transaction, committed unless the block raises. Not reentrant."""
        with self._write_lock, translate_errors(self.path):
            connection = self._writer
            with connection.begin():
                # The busy timeout applies to a lock taken here, but not to a later lock upgrade.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
                # SQLAlchemy rolls back after a failed statement, but not after its own commit.
                connection.exec_driver_sql("COMMIT")
        self.after_write()

    def poll_external_changes(self) -> bool:
        """Return whether another process has written since the last call. Never blocks."""
        if not self._write_lock.acquire(blocking=False):
            return False
        try:
            with translate_errors(self.path):
                previous_version, self._data_version = self._data_version, self._read_data_version()
            return previous_version != self._data_version
        finally:
            self._write_lock.release()

    def _read_data_version(self) -> int:
        with self._writer.begin():
            return self._writer.exec_driver_sql("PRAGMA data_version").scalar_one()

    def close(self) -> None:
        with self._write_lock:
            self._writer.close()
            self._engine.dispose()
