"""Update the catalog for paths that the user typed, so that an edit reaches the current files."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from app.catalog.photos import queries, raw_pairs, repository
from app.usecases.browsing.queries import get_photo_ids_at
from app.usecases.job import Job
from app.usecases.library import Library
lazy from app.usecases.scanning.scanner import scan_library


def get_current_photo_ids(library: Library, paths: Sequence[Path]) -> Job[list[int]]:
    """Return the ids of the photos at `paths`, after scanning the files that have changed."""
    photo_ids = get_photo_ids_at(library, paths)
    if not (yield from rescan_stale_files(library, photo_ids)):
        return photo_ids
    photo_ids = get_photo_ids_at(library, paths)
    with library.catalog.read() as connection:
        rows = queries.get_photo_rows(connection, photo_ids)
    # A directory's photos include the missing ones that the scanned files have replaced.
    present_paths = {row.path for row in rows if not (row.missing or row.offline)}
    return [
        row.id for row in rows if not (row.missing or row.offline) or row.path not in present_paths
    ]


def rescan_stale_files(library: Library, photo_ids: Collection[int]) -> Job[bool]:
    """Scan the files at the paths of `photo_ids` that have changed. Return whether any had."""
    with library.catalog.read() as connection:
        file_ids = {*photo_ids, *raw_pairs.get_raw_ids(connection, photo_ids)}
        directory_ids = repository.get_directory_ids_of(connection, file_ids)
        directory_paths = queries.get_directory_paths(connection, directory_ids)
        offline_ids = queries.get_offline_directory_ids(connection)
        states = repository.get_file_states(connection, directory_ids)

    def get_path(state: repository.FileState) -> str:
        return queries.join_path(directory_paths[state.directory_id], state.name)

    def is_stale(state: repository.FileState) -> bool:
        try:
            stat = os.stat(get_path(state))  # noqa: PTH116
        except OSError:
            return False
        return (
            state.missing
            or state.directory_id in offline_ids
            or (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            != (state.size, state.mtime_ns, state.ctime_ns)
        )

    stale_directory_ids = {
        state.directory_id for state in states if state.id in file_ids and is_stale(state)
    }
    if not stale_directory_ids:
        return False
    # The scan must see both of two files that have swapped names.
    stale_paths = [
        Path(get_path(state))
        for state in states
        if state.directory_id in stale_directory_ids and is_stale(state)
    ]
    yield from scan_library(library, stale_paths)
    return True
