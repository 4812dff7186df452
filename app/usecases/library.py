"""An open library: the catalog, the worker client and their directories."""

import logging
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from app.catalog.database.backups import create_backup, list_backups
from app.catalog.database.connection import Catalog
from app.catalog.database.initialization import open_catalog
from app.catalog.photos.counts import has_photos
from app.catalog.settings import read_settings, read_value, write_value
from app.catalog.undo.journal import UndoStep, record_step
from app.directories import AppDirectories
from app.usecases.maintenance.feature_migration import move_cached_features
from engine.errors import TagwrightError
from engine.vocabulary import BUILT_IN_VOCABULARY, read_vocabulary
lazy from app.catalog.database.differential_backups import (
    create_differential_backup,
    prune_differential_backups,
)
lazy from app.catalog.faces.labeling import update_labels_after_step
lazy from app.catalog.tags.vocabulary_sync import sync_vocabulary
lazy from app.usecases.maintenance.name_repair import repair_tag_names
lazy from app.worker.client import WorkerClient

#: A catalog is backed up whenever a process that wrote to it exits. Above this size, the interval
#: between full backups grows, to about a day for a million photos, and the others are differential.
SMALL_CATALOG_MB = 10
BACKUP_INTERVAL_SECONDS_PER_MB = 60
#: How often a long-running writer, such as the window, creates a backup.
BACKUP_CHECK_INTERVAL_SECONDS = 600

logger = logging.getLogger(__name__)


class Library:
    """The first parameter of every use case. Thread-safe."""

    def __init__(self, directories: AppDirectories, catalog: Catalog) -> None:
        self.directories = directories
        self.catalog = catalog
        self._lock = threading.Lock()
        self._worker: WorkerClient | None = None
        self._modified = False
        self._backup_thread: threading.Thread | None = None
        self._last_backup_check = time.monotonic()
        catalog.after_write = self._handle_write

    @property
    def worker(self) -> WorkerClient:
        """The worker client. Its process starts on the first request."""
        with self._lock:
            self._worker = self._worker or WorkerClient(self.directories)
            return self._worker

    @contextmanager
    def edit(self, label: str) -> Iterator[UndoStep]:
        """Open a write transaction that is recorded as one undo step named `label`."""
        with self.catalog.write() as connection:
            with record_step(connection, label) as step:
                yield step
            # Matches are derived, so they are outside the step: an undo derives them again.
            if step.changes and read_settings(connection).faces:
                step.changes |= update_labels_after_step(step)

    def close(self) -> None:
        """Stop the worker, create a backup if the catalog changed, and close the catalog."""
        try:
            if self._worker:
                self._worker.close()
            if self._backup_thread:
                self._backup_thread.join()
            if self._modified:
                self._modified = False
                self._create_automatic_backup()
        finally:
            self.catalog.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _handle_write(self) -> None:
        """Start a periodic background backup, because the window may stay open for days."""
        with self._lock:
            self._modified = True
            if time.monotonic() - self._last_backup_check > BACKUP_CHECK_INTERVAL_SECONDS:
                self._last_backup_check = time.monotonic()
                self._backup_thread = threading.Thread(
                    target=self._create_automatic_backup, name="backup"
                )
                self._backup_thread.start()

    def _create_automatic_backup(self) -> None:
        try:
            with self.catalog.read() as connection:
                if not has_photos(connection):
                    return
            size_mb = self.catalog.path.stat().st_size / 1e6
            interval_seconds = (size_mb - SMALL_CATALOG_MB) * BACKUP_INTERVAL_SECONDS_PER_MB
            backup_directory = self.directories.backups
            has_recent_base = any(
                0 <= time.time() - backup.created_at.timestamp() < interval_seconds
                for backup in list_backups(backup_directory)
                if backup.reason == "automatic"
            )
            if has_recent_base and create_differential_backup(self.catalog.path, backup_directory):
                return
            create_backup(self.catalog.path, backup_directory, "automatic")
            prune_differential_backups(backup_directory)
        except (TagwrightError, OSError) as error:
            # The user's write was committed, so it must not be reported as a failure.
            logger.warning("The catalog was not backed up. %s", error, extra={"tell_user": True})


def open_library(directories: AppDirectories | None = None) -> Library:
    """Open or create the library in `directories`, which default to the environment's.

    Migrate the schema and synchronize the vocabulary if either has changed.
    """
    directories = directories or AppDirectories.from_environment()
    catalog_path, backup_directory = directories.catalog, directories.backups
    if not catalog_path.exists() and list_backups(backup_directory):
        raise TagwrightError(
            f"The catalog {catalog_path} is missing. Run 'tagwright restore' to restore its "
            f"latest backup, or move {backup_directory} elsewhere to start a new catalog."
        )
    directories.create()
    try:
        catalog = open_catalog(
            catalog_path, lambda: create_backup(catalog_path, backup_directory, "before-upgrade")
        )
        try:
            _sync_vocabulary_if_changed(catalog, directories)
        except BaseException:
            catalog.close()
            raise
    except OSError as error:
        raise TagwrightError(
            f"Cannot open the library in {directories.data} ({error}). Check that the folder is "
            "writable and that the disk is not full, or set TAGWRIGHT_HOME to another folder."
        ) from error
    move_cached_features(directories)
    return Library(directories, catalog)


def get_vocabulary_path(directories: AppDirectories) -> Path:
    """Return the user's vocabulary file if it exists, otherwise the built-in one."""
    return directories.vocabulary if directories.vocabulary.exists() else BUILT_IN_VOCABULARY


def _sync_vocabulary_if_changed(catalog: Catalog, directories: AppDirectories) -> None:
    vocabulary_path = get_vocabulary_path(directories)
    checksum = zlib.crc32(vocabulary_path.read_bytes())
    with catalog.read() as connection:
        if read_value(connection, "vocabulary") == checksum:
            return
    entries = read_vocabulary(vocabulary_path)
    with catalog.write() as connection:
        if read_value(connection, "name_repair_due"):
            repair_tag_names(connection, directories, entries)
            write_value(connection, "name_repair_due", False)
        else:
            sync_vocabulary(connection, entries)
        write_value(connection, "vocabulary", checksum)
