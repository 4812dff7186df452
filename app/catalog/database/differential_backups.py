"""Differential backups, which hold a large catalog's last changes without copying all of it.

One contains the decisions, the vocabulary, the settings and the saved searches, and names the full
backup that it is based on. Everything else can be recomputed by scanning and tagging.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from shutil import copyfile

from app.catalog import schema
from app.catalog.database.backups import (
    create_backup,
    is_valid_catalog,
    list_backups,
)
from app.catalog.database.connection import (
    Catalog,
    DamagedCatalogError,
    open_connection,
    translate_errors,
)
from app.catalog.database.initialization import read_revision, run_migrations
from app.catalog.database.integrity import check_integrity
from app.catalog.descriptive.effective import refresh_metadata
from app.catalog.photo_tables import ANALYSIS_TABLES, DECISION_TABLES, PHOTO_TABLES
from engine.system.temporary_files import create_staging_directory

REASON = "differential"

_ROOT_TABLES = (schema.roots, schema.folders, schema.absorbed_roots, schema.mounts)
_UNDO_TABLES = (schema.undo_steps, schema.undo_rows)
_BASE_TABLES = {
    *(table for table in PHOTO_TABLES if table not in DECISION_TABLES),
    *ANALYSIS_TABLES,
    schema.face_labels,
    schema.face_state,
    *_ROOT_TABLES,
    *_UNDO_TABLES,
    schema.best_suggestions,
    schema.photos,
    schema.removed_photos,
    # A version must change with the suggestions and keywords, which come from the base.
    schema.block_versions,
}
_COPIED_TABLES = [table for table in schema.metadata.tables.values() if table not in _BASE_TABLES]


def create_differential_backup(catalog_path: Path, backup_directory: Path) -> Path | None:
    """Back up the changes since the last automatic backup, and return the new file's path.

    Return None if they require a full backup: for example, if a photo that the base lacks has a
    decision, a tag has been deleted, or the catalog has been restored since.
    """
    backups = list_backups(backup_directory)
    base = next((item for item in backups if item.reason in ("automatic", "before-restore")), None)
    if not base or base.reason != "automatic":
        return None
    with create_staging_directory(backup_directory) as staging_directory:
        (temporary_path := staging_directory / "changes.sqlite").touch()
        try:
            if read_revision(base.path) != schema.REVISION:
                return None
            with translate_errors(catalog_path), closing(open_connection(temporary_path)) as target:
                if not _copy_changes(target, catalog_path, base.path):
                    return None
        except DamagedCatalogError:
            return None  # A full backup replaces a damaged base, or reports a damaged catalog.
        return create_backup(temporary_path, backup_directory, REASON)


def _copy_changes(target: sqlite3.Connection, catalog_path: Path, base_path: Path) -> bool:
    """Copy the tables from one snapshot of the catalog. Return False if the base cannot serve."""
    target.execute("PRAGMA journal_mode = MEMORY").fetchall()
    target.execute("PRAGMA synchronous = OFF")
    target.execute("ATTACH ? AS live", (os.fsencode(catalog_path),))
    target.execute("ATTACH ? AS base", (os.fsencode(base_path),))
    target.execute("BEGIN")
    if any(target.execute(f"{query} LIMIT 1").fetchall() for query in _iter_mismatch_queries()):
        return False
    for table in _COPIED_TABLES:
        target.execute(f"CREATE TABLE main.{table.name} AS SELECT * FROM live.{table.name}")
    target.execute("CREATE TABLE main.base_backup AS SELECT ? AS name", (base_path.name,))
    target.execute("COMMIT")
    return True


def _iter_mismatch_queries() -> Iterator[str]:
    """Yield queries that return a row if the copied tables are inconsistent with the base."""
    for first, second in (("live", "base"), ("base", "live")):
        for columns in ("id, path, picked FROM {}.roots", "id, inherited FROM {}.removed_photos"):
            yield f"SELECT {columns.format(first)} EXCEPT SELECT {columns.format(second)}"
    foreign_keys = [key for table in schema.metadata.tables.values() for key in table.foreign_keys]
    for name in {
        key.column.table.name
        for key in foreign_keys
        if key.parent.table in _BASE_TABLES and key.column.table not in _BASE_TABLES
    }:
        yield f"SELECT id FROM base.{name} EXCEPT SELECT id FROM live.{name}"
    for key in foreign_keys:
        if key.parent.table not in _BASE_TABLES and (target := key.column.table) in _BASE_TABLES:
            is_same = "old.content = new.content" if target is schema.photos else "1"
            yield (
                f"SELECT 1 FROM live.{target.name} AS new WHERE id IN "
                f"(SELECT {key.parent.name} FROM live.{key.parent.table.name}) AND NOT EXISTS "
                f"(SELECT 1 FROM base.{target.name} AS old WHERE old.id = new.id AND {is_same})"
            )


def get_base_path(backup_path: Path) -> Path | None:
    """Return the base of `backup_path`, or None if that is not a readable differential backup."""
    try:
        with closing(open_connection(backup_path)) as connection:
            (name,) = connection.execute("SELECT name FROM base_backup").fetchone()
    except sqlite3.Error:
        return None
    return backup_path.with_name(Path(name).name)


def prune_differential_backups(backup_directory: Path) -> None:
    """Delete the differential backups whose base has been deleted."""
    for backup in list_backups(backup_directory):
        if backup.reason == REASON and (base := get_base_path(backup.path)) and not base.exists():
            backup.path.unlink(missing_ok=True)


@contextmanager
def open_full_backup(backup_path: Path, scratch_directory: Path) -> Iterator[Path | None]:
    """Yield the path of a valid catalog with the state of `backup_path`; None if it is damaged.

    A differential backup is combined with its base in a temporary file in `scratch_directory`.
    """
    if not (base_path := get_base_path(backup_path)):
        yield backup_path if is_valid_catalog(backup_path) else None
    elif not base_path.is_file() or check_integrity(backup_path) or not is_valid_catalog(base_path):
        yield None
    else:
        scratch_directory.mkdir(parents=True, exist_ok=True)
        with create_staging_directory(scratch_directory) as staging_directory:
            full_path = copyfile(base_path, staging_directory / "catalog.sqlite")
            _apply_changes(backup_path, full_path)
            yield full_path if is_valid_catalog(full_path) else None


def _apply_changes(backup_path: Path, full_path: Path) -> None:
    """Replace the tables of the catalog `full_path` with those of the differential backup."""
    with translate_errors(full_path), closing(open_connection(full_path)) as target:
        target.execute("ATTACH ? AS changes", (os.fsencode(backup_path),))
        target.execute("BEGIN")
        # The tables are those of the backup's revision, which may be older than `schema`.
        query = "SELECT name FROM changes.sqlite_master WHERE name != 'base_backup'"
        copied_names = [name for (name,) in target.execute(query).fetchall()]
        decided_query = "SELECT DISTINCT photo_id FROM main.metadata_decisions"
        decided_rows = target.execute(decided_query).fetchall()
        # The base's undo steps do not lead to the new state.
        for name in (*copied_names, *(table.name for table in _UNDO_TABLES)):
            target.execute(f"DELETE FROM main.{name}")
        for name in copied_names:
            target.execute(f"INSERT INTO main.{name} SELECT * FROM changes.{name}")
        decided_rows += target.execute(decided_query).fetchall()
        target.execute("COMMIT")
    with closing(Catalog(full_path, foreign_keys=False)) as catalog, catalog.write() as connection:
        run_migrations(connection)
    with closing(Catalog(full_path)) as catalog, catalog.write() as connection:
        refresh_metadata(connection, {photo_id for (photo_id,) in decided_rows})
