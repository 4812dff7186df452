"""Catalog backups, integrity checks and restores."""

from dataclasses import dataclass
from pathlib import Path

from app.catalog.database import backups
from app.catalog.database.backups import Backup
from app.catalog.database.differential_backups import get_base_path, open_full_backup
from app.catalog.database.integrity import check_integrity
from app.directories import AppDirectories
from app.usecases.library import Library
from engine.errors import TagwrightError


@dataclass(frozen=True, slots=True)
class RestoreResult:
    backup_path: Path
    #: The copy of the replaced catalog, if there was one.
    previous_catalog_path: Path | None
    #: Newer backups that were damaged.
    skipped_backups: tuple[Path, ...] = ()


def create_backup(library: Library) -> Path:
    """Create a manual backup and return its path."""
    return backups.create_backup(library.catalog.path, library.directories.backups, "manual")


def list_backups(directories: AppDirectories) -> list[Backup]:
    """Return the backups, newest first."""
    return backups.list_backups(directories.backups)


def check_catalog_integrity(library: Library) -> list[str]:
    """Read the whole catalog file and return its integrity errors."""
    return check_integrity(library.catalog.path)


def restore_backup(directories: AppDirectories, backup_path: Path | None = None) -> RestoreResult:
    """Restore `backup_path`, or the latest valid backup. Always keep the replaced catalog."""
    if backup_path is None:
        # Skip the copy that a restore makes, or a second restore would revert the first.
        backup_list = list_backups(directories)
        candidates = [backup.path for backup in backup_list if backup.reason != "before-restore"]
    else:
        _validate_backup_path(backup_path, directories.catalog)
        candidates = [backup_path]
    try:
        for index, candidate in enumerate(candidates):
            with open_full_backup(candidate, directories.data) as full_path:
                if full_path:
                    previous_path = backups.restore_backup(
                        full_path, directories.catalog, directories.backups
                    )
                    return RestoreResult(candidate, previous_path, tuple(candidates[:index]))
    except OSError as error:
        # Windows cannot rename a file that any process has open.
        raise TagwrightError(
            f"Cannot replace {directories.catalog} ({error.strerror or error}). Close any other "
            "Tagwright, check that the disk is not full, and try again."
        ) from error
    if backup_path:
        raise TagwrightError(
            f"{backup_path} is damaged, or is not a Tagwright catalog. Choose another backup."
        )
    description = "valid backup" if candidates else "backup"
    raise TagwrightError(
        f"There is no {description} in {directories.backups}. Specify a backup file, or move the "
        "catalog and its backups elsewhere to start a new one."
    )


def _validate_backup_path(backup_path: Path, catalog_path: Path) -> None:
    if not backup_path.is_file():
        raise TagwrightError(
            f"There is no file {backup_path}. 'tagwright backup --list' lists the backups."
        )
    if catalog_path.exists() and backup_path.samefile(catalog_path):
        raise TagwrightError(f"{backup_path} is the catalog itself. Choose a backup.")
    if (base_path := get_base_path(backup_path)) and not base_path.is_file():
        raise TagwrightError(
            f"{backup_path} holds only the changes since {base_path.name}, which is not in the "
            "same folder. Copy that backup there, or choose another one."
        )
