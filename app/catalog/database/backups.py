"""Create, list, prune and restore backups of the catalog."""

import re
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from app.catalog.database.connection import (
    DamagedCatalogError,
    NewerCatalogError,
    open_connection,
    translate_errors,
)
from app.catalog.database.initialization import read_revision
from app.catalog.database.integrity import check_integrity
from app.catalog.database.location import check_local_drive, get_database_files
from engine.system.atomic_write import replace_atomically
from engine.system.temporary_files import create_staging_directory, remove_stale_temporary_files

#: Retention for each backup reason: the most recent backups, and the last of each recent day.
RECENT_BACKUP_COUNT = 3
DAILY_BACKUP_COUNT = 5

_TIMESTAMP_FORMAT = "%Y%m%dT%H%M%S.%fZ"
_NAME_PATTERN = re.compile(
    r"catalog-(?P<timestamp>\d{8}T\d{6}\.\d{6}Z)-(?P<reason>[a-z-]+)\.sqlite"
)


@dataclass(frozen=True, slots=True)
class Backup:
    path: Path
    created_at: datetime
    #: "automatic", "manual", "before-upgrade" or "before-restore".
    reason: str
    size: int


def list_backups(backup_directory: Path) -> list[Backup]:
    """Return the backups in `backup_directory`, newest first."""
    backups = []
    for path in sorted(backup_directory.glob("catalog-*.sqlite"), reverse=True):
        if match := _NAME_PATTERN.fullmatch(path.name):
            created_at = datetime.strptime(match["timestamp"], _TIMESTAMP_FORMAT).replace(
                tzinfo=UTC
            )
            with suppress(FileNotFoundError):
                backups.append(Backup(path, created_at, match["reason"], path.stat().st_size))
    return backups


def create_backup(
    catalog_path: Path, backup_directory: Path, reason: str, protected_backup: Path | None = None
) -> Path:
    """Copy the catalog, prune old backups except `protected_backup`, and return the copy's path.

    Safe during concurrent writes. A copy that fails the integrity check is discarded with a
    `DamagedCatalogError`, and nothing is pruned.
    """
    backup_directory.mkdir(parents=True, exist_ok=True)
    remove_stale_temporary_files(backup_directory)
    timestamp = datetime.now(UTC).strftime(_TIMESTAMP_FORMAT)
    backup_path = backup_directory / f"catalog-{timestamp}-{reason}.sqlite"
    with replace_atomically(backup_path) as temporary_path:
        _copy_database(catalog_path, temporary_path, "DELETE")
        if errors := check_integrity(temporary_path, thorough=False):
            raise DamagedCatalogError.from_reason(catalog_path, errors[0])
    protected_name = protected_backup.name if protected_backup else None
    _prune_backups(
        [
            backup
            for backup in list_backups(backup_directory)
            if backup.reason == reason and backup.path.name != protected_name
        ]
    )
    return backup_path


def is_valid_catalog(path: Path) -> bool:
    """Return whether `path` is an intact catalog. Raise `NewerCatalogError` for a newer schema."""
    try:
        read_revision(path)
    except DamagedCatalogError:
        return False
    return not check_integrity(path)


def restore_backup(backup_path: Path, catalog_path: Path, backup_directory: Path) -> Path | None:
    """Replace the catalog with a backup. Return the path of the previous catalog, if any."""
    check_local_drive(catalog_path)
    try:
        is_usable = catalog_path.exists() and is_valid_catalog(catalog_path)
    except NewerCatalogError:
        # Downgrading Tagwright requires restoring the backup from before the upgrade.
        is_usable = False
    if not is_usable:
        return _replace_catalog_file(backup_path, catalog_path)
    with (
        translate_errors(catalog_path),
        closing(open_connection(backup_path)) as source,
        closing(open_connection(catalog_path)) as target,
    ):
        previous_path = create_backup(
            catalog_path, backup_directory, "before-restore", protected_backup=backup_path
        )
        # One ordinary transaction, so a process that has the catalog open stays consistent.
        source.backup(target)
    return previous_path


def _replace_catalog_file(backup_path: Path, catalog_path: Path) -> Path | None:
    """Rename the existing catalog, if any, and install a copy of `backup_path` under its name."""
    timestamp = datetime.now(UTC).strftime(_TIMESTAMP_FORMAT)
    previous_path = catalog_path.with_name(f"replaced-{timestamp}.sqlite")
    catalog_path.parent.mkdir(parents=True, exist_ok=True)
    remove_stale_temporary_files(catalog_path.parent)
    # `replace_atomically` would overwrite the target of a symbolic link, which must be preserved.
    with create_staging_directory(catalog_path.parent) as staging_directory:
        temporary_path = staging_directory / catalog_path.name
        _copy_database(backup_path, temporary_path, "WAL")
        renames = zip(
            get_database_files(catalog_path), get_database_files(previous_path), strict=True
        )
        # Rename the journals first: SQLite would apply a remaining one to the restored file.
        for old_path, new_path in reversed(list(renames)):
            if old_path.exists():
                old_path.replace(new_path)
        temporary_path.replace(catalog_path)
    return previous_path if previous_path.exists() else None


def _copy_database(source_path: Path, target_path: Path, journal_mode: str) -> None:
    target_path.touch()
    with (
        translate_errors(source_path),
        closing(open_connection(source_path)) as source,
        closing(open_connection(target_path)) as target,
    ):
        # An incomplete copy is discarded, and a killed process must leave no journal file.
        target.execute("PRAGMA journal_mode = MEMORY").fetchall()
        source.backup(target)
        target.execute(f"PRAGMA journal_mode = {journal_mode}").fetchall()


def _prune_backups(backups: list[Backup]) -> None:
    """Delete those of `backups`, sorted newest first, that the retention limits exclude."""
    last_by_date = {backup.created_at.date(): backup for backup in reversed(backups)}
    retained = {*backups[:RECENT_BACKUP_COUNT], *list(last_by_date.values())[-DAILY_BACKUP_COUNT:]}
    for backup in set(backups) - retained:
        backup.path.unlink(missing_ok=True)
