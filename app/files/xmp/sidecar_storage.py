"""Puts a batch of serialized sidecars on disk, each atomically."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from app.files.xmp.sidecar_paths import format_file_state
from app.files.xmp.write_records import CONFLICT, SidecarContent, WriteFailure
from engine.system.atomic_write import sync_directory, write_atomically

# A write mostly waits for its flush, and a file system commits concurrent flushes together.
_THREAD_COUNT = 16


def store_sidecars(sidecars: Sequence[SidecarContent]) -> list[str | WriteFailure | None]:
    """Return each sidecar's new `format_file_state`; None if it has already changed again."""
    with ThreadPoolExecutor(_THREAD_COUNT) as pool:
        results = list(pool.map(_store_sidecar, sidecars))
    for directory in {sidecar.path.rpartition(os.sep)[0] + os.sep for sidecar in sidecars}:
        sync_directory(Path(directory))
    return results


def _store_sidecar(sidecar: SidecarContent) -> str | WriteFailure | None:
    path = Path(sidecar.path)
    try:
        if (format_file_state(path.stat()) if os.path.lexists(path) else None) != sidecar.old_state:
            return CONFLICT
        write_atomically(path, sidecar.data, flush_directory=False)
        stat_result = path.stat()
    except OSError as error:
        return WriteFailure.from_os_error(error)
    return format_file_state(stat_result) if stat_result.st_size == len(sidecar.data) else None
