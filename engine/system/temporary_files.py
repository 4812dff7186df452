"""Hidden temporary files and directories, and the removal of those left by killed processes."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = ".tagwright-"
_SUFFIX = ".tmp"


def make_temporary_path(directory: Path) -> Path:
    """Return an unused path in `directory`, with a hidden name that scans skip.

    The name is independent of the target's, which may already have the maximum length.
    """
    return directory / f"{_PREFIX}{secrets.token_hex(8)}{_SUFFIX}"


@contextmanager
def create_staging_directory(parent: Path) -> Iterator[Path]:
    """Yield a new hidden directory in `parent`, and delete it with its remaining files on exit."""
    directory = make_temporary_path(parent)
    directory.mkdir()
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def remove_stale_temporary_files(directory: Path, max_age_hours: float = 1) -> None:
    """Delete the temporary files in `directory` that are older than `max_age_hours`.

    This lists `directory`, so call it once per job.
    """
    for path in directory.glob(f"{_PREFIX}*{_SUFFIX}"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > max_age_hours * 3600:
                (shutil.rmtree if path.is_dir() else os.unlink)(path)
