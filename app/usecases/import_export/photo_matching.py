"""Matches the records of an imported file to photos in the library."""

# These loops run for every record, and pathlib is several times slower.
# ruff: noqa: PTH113, PTH118, PTH119, PTH120

import os
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from app.catalog.photos.file_queries import FileRow, get_file_rows, get_photo_ids_in_path_order
from app.catalog.photos.queries import get_photo_ids_by_path
from app.descriptive import pad_time
from app.files.formats.path_matching import match_moved_paths
from app.files.formats.records import ImportedRecords, PhotoRecord
from app.files.walker import join_path, walk_tree
from app.usecases.editing.stale_files import rescan_stale_files
from app.usecases.job import Job
from app.usecases.library import Library
from app.usecases.scanning.scanner import scan_library
from engine.decoding.errors import TaskFailure
from engine.decoding.file_types import is_media_file
from engine.events import Phase, Progress
lazy from engine.decoding.header import compute_content_hash
lazy from engine.system.process_pool import ProcessPool

_MATCHING_PROGRESS = Progress(Phase.MATCHING, "Matching photos")
_SECONDS_PRECISION_LENGTH = len("2024-05-17T14:03:09")


@dataclass(slots=True)
class PhotoMatches:
    """`photo_ids` and the `unmatched` reasons are keyed by record index.

    `moves` has (old directory, new directory) pairs.
    """

    photo_ids: dict[int, int] = field(default_factory=dict)
    unmatched: dict[int, str] = field(default_factory=dict)
    moves: list[tuple[str, str]] = field(default_factory=list)


def match_photos(
    library: Library, imported: ImportedRecords, root: Path | None
) -> Job[PhotoMatches]:
    """Match by exact path, then as moved files. Add photos that are only on disk to the library.

    If `root` is given, scan it and match only the photos under it.
    """
    records, matches = imported.photos, PhotoMatches()
    path_prefix = ""
    if root is not None:
        scan_summary = yield from scan_library(library, [root])
        path_prefix = os.path.join(scan_summary.paths[0], "")
    else:
        with library.catalog.read() as connection:
            ids_by_path = get_photo_ids_by_path(connection, [record.path for record in records])
        yield from rescan_stale_files(library, ids_by_path.values())
    yield _MATCHING_PROGRESS
    pending = {index for index, record in enumerate(records) if record.path.startswith(path_prefix)}
    _match_exact_paths(library, records, pending, matches)

    pending = set(range(len(records))) - matches.photo_ids.keys() - matches.unmatched.keys()
    on_disk = {index for index in pending if os.path.isfile(records[index].path)}
    # A label file refers to exactly the files that it names. An export may describe a copy.
    movable = pending if imported.has_full_tag_paths or root else pending - on_disk
    if movable:
        yield from _match_moved(library, records, sorted(movable), on_disk, path_prefix, matches)

    pending -= matches.photo_ids.keys()
    unscanned = {index for index in pending & on_disk if is_media_file(records[index].path)}
    if unscanned and root is None:
        scan_paths = _compute_scan_paths({records[index].path for index in unscanned})
        yield from scan_library(library, scan_paths)
        _match_exact_paths(library, records, unscanned, matches)
    for index in pending - matches.photo_ids.keys():
        if root is not None:
            reason = f"it is not in {root}"
        elif index in on_disk:
            reason = "it is not a photo that can be read"
        else:
            reason = "it is neither in the library nor on disk"
        matches.unmatched.setdefault(index, reason)
    for index in matches.photo_ids:
        matches.unmatched.pop(index, None)
    return matches


def _match_exact_paths(
    library: Library, records: list[PhotoRecord], indices: set[int], matches: PhotoMatches
) -> None:
    """Update `matches` for the `records` at `indices` whose paths are in the library."""
    with library.catalog.read() as connection:
        ids_by_path = get_photo_ids_by_path(connection, [records[index].path for index in indices])
        files = get_file_rows(connection, set(ids_by_path.values()))
    files_by_id = {file.photo_id: file for file in files}
    for index in indices:
        if (photo_id := ids_by_path.get(records[index].path)) is None:
            continue
        if _has_same_capture_time(records[index], files_by_id[photo_id]) is False:
            matches.unmatched[index] = "the photo at that path has a different capture time"
        else:
            matches.photo_ids[index] = photo_id


def _match_moved(
    library: Library,
    records: list[PhotoRecord],
    indices: list[int],
    on_disk: set[int],
    path_prefix: str,
    matches: PhotoMatches,
) -> Job[None]:
    """Update `matches` for the `records` at `indices`, from unmatched photos in `path_prefix`.

    `on_disk` has the indices of the records whose paths exist.
    """
    with library.catalog.read() as connection:
        free_ids = set(get_photo_ids_in_path_order(connection)) - set(matches.photo_ids.values())
        candidates = get_file_rows(connection, sorted(free_ids))
    candidates = [file for file in candidates if file.path.startswith(path_prefix)]
    available_paths = {file.path for file in candidates if file.available}
    candidates = [file for file in candidates if file.available or file.path not in available_paths]
    candidate_names = {os.path.basename(file.path) for file in candidates}
    indices_to_hash = [
        index
        for index in indices
        if index in on_disk and os.path.basename(records[index].path) in candidate_names
    ]
    content_hashes = yield from _compute_content_hashes(records, indices_to_hash)

    def is_same_photo(old_index: int, new_index: int) -> bool | None:
        record_index, file = indices[old_index], candidates[new_index]
        if record_index in on_disk:
            return content_hashes.get(record_index) == file.content_hash
        record = records[record_index]
        record_size, file_size = {record.width, record.height}, {file.width, file.height}
        if all(record_size | file_size) and record_size != file_size:
            return False
        return _has_same_capture_time(record, file)

    yield _MATCHING_PROGRESS
    result = match_moved_paths(
        [records[index].path for index in indices],
        [file.path for file in candidates],
        is_same_photo,
        has_exact_matches=bool(matches.photo_ids),
    )
    matches.moves = result.moves
    for old_index, new_index in result.matches.items():
        matches.photo_ids[indices[old_index]] = candidates[new_index].photo_id
    for old_index in result.ambiguous:
        matches.unmatched[indices[old_index]] = "no photo with that name is a reliable match"


def _compute_content_hashes(
    records: list[PhotoRecord], indices: list[int]
) -> Job[dict[int, str | TaskFailure]]:
    """Hash the files of the `records` at `indices`. The result is keyed by index."""
    content_hashes: dict[int, str | TaskFailure] = {}
    arguments = ((records[index].path,) for index in indices)
    with ProcessPool(2) as pool:
        results = pool.map(compute_content_hash, arguments, batch_size=32)
        for index, result in zip(indices, results, strict=True):
            content_hashes[index] = result
            yield Progress(Phase.HASHING, "Comparing photos", len(content_hashes), len(indices))
    return content_hashes


def _has_same_capture_time(record: PhotoRecord, file: FileRow) -> bool | None:
    """Compare the times inside the files, which no correction changes. None if one is unknown.

    Equal effective times match too: another program may have written a correction into the file.
    """
    if record.taken and file.capture_time and record.taken == pad_time(file.capture_time):
        return True
    if not record.original_taken or not file.original_time:
        return None
    return record.original_taken == file.original_time[:_SECONDS_PRECISION_LENGTH]


def _compute_scan_paths(photo_paths: set[str]) -> list[Path]:
    """Return the paths to scan in order to add `photo_paths`, and no other photo, to the library.

    They are the outermost directories that contain only these photos, and the remaining files.
    """
    files_by_directory: dict[Path, list[str]] = defaultdict(list)
    for path in photo_paths:
        files_by_directory[Path(os.path.dirname(path))].append(path)
    children: dict[Path | None, set[Path]] = defaultdict(set)
    for directory in files_by_directory:
        for child, parent in zip_longest((directory, *directory.parents), directory.parents):
            children[parent].add(child)
    # A scanned directory becomes a watched root, which a home or system directory must not.
    forbidden_roots = {Path.home(), *Path.home().parents}

    def can_be_root(directory: Path) -> bool:
        subdirectories = children.get(directory, ())
        if directory in forbidden_roots or directory == directory.parent:
            return False
        if any(map(os.path.ismount, subdirectories)):
            return False
        return (directory in files_by_directory or len(subdirectories) > 1) and all(
            join_path(str(directory), listing.path, name) in photo_paths
            for listing in walk_tree(str(directory))
            for name in listing.photos
        )

    scan_paths, queue = [], list(children[None])
    for directory in queue:
        if can_be_root(directory):
            scan_paths.append(directory)
        else:
            scan_paths += map(Path, files_by_directory.get(directory, ()))
            queue += children.get(directory, ())
    return sorted(scan_paths)
