"""Checks, without a walk, whether stored files are still at their paths."""

from pathlib import Path
from typing import NamedTuple

from app.catalog.photos import directories
from app.files.walker import join_path
from app.usecases.library import Library

_SAMPLE_SIZE = 25


class ProbeResult(NamedTuple):
    """How many of the sampled files exist in a directory, and how many are unchanged."""

    sample_count: int
    existing_count: int
    unchanged_count: int

    @property
    def is_mostly_unchanged(self) -> bool:
        return 2 * self.unchanged_count > self.sample_count


def probe_files(library: Library, root_id: int, base_path: str, directory: str = "") -> ProbeResult:
    """Look under `base_path` for a sample of the files in the root's tree `directory`."""
    with library.catalog.read() as connection:
        sample = directories.sample_files(connection, root_id, directory, _SAMPLE_SIZE)
    existing_count = unchanged_count = 0
    for file in sample:
        try:
            stat = Path(join_path(base_path, file.directory, file.name)).stat()
        except OSError:
            continue
        existing_count += 1
        if (stat.st_size, stat.st_mtime_ns) == (file.size, file.mtime_ns):
            unchanged_count += 1
    return ProbeResult(len(sample), existing_count, unchanged_count)
