"""Moves the features that release 0.1.0 stored in the cache directory to the data directory."""

import logging
lazy import shutil

lazy from filelock import FileLock

from app.directories import AppDirectories
from engine.system.temporary_files import create_staging_directory, remove_stale_temporary_files

logger = logging.getLogger(__name__)


def move_cached_features(directories: AppDirectories) -> None:
    """Move each backbone's features atomically. After a failure, the next call tries again."""
    old_root, new_root = directories.cache / "features", directories.features
    if not old_root.is_dir():
        return
    try:
        new_root.mkdir(exist_ok=True)
        with FileLock(directories.data / "features.lock"):
            if not old_root.is_dir() or old_root.samefile(new_root):
                return
            remove_stale_temporary_files(new_root, max_age_hours=0)
            for source in old_root.iterdir():
                target = new_root / source.name
                if target.exists():
                    continue
                try:
                    source.rename(target)
                except OSError:  # The cache is on another file system.
                    with create_staging_directory(new_root) as staging_directory:
                        source.copy_into(staging_directory).rename(target)
                    shutil.rmtree(source, ignore_errors=True)
            if not any(old_root.iterdir()):
                old_root.rmdir()
    except OSError as error:
        message = "The features in %s were not moved to %s (%s)."
        logger.warning(message, old_root, new_root, error, extra={"tell_user": True})
