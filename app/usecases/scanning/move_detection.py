"""Matches moved, renamed and edited files to stored photos, after the walk is complete."""

import os
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable

from app.catalog.photos import repository
from app.catalog.photos.directories import count_files
from app.catalog.photos.mounts import get_split_root_ids
from app.catalog.photos.repository import StoredPhoto
from app.usecases.job import Job
from app.usecases.library import Library
from app.usecases.scanning.perceptual_hashes import compute_perceptual_hashes
from app.usecases.scanning.storage.persistence import ScannedFile, get_photo_path
from engine.decoding.errors import TaskFailure
from engine.system.process_pool import ProcessPool
lazy from engine.similarity.perceptual_hash import is_same_image

# Tie-breakers among files with one content hash, most specific first: the path, its last 4 to 1
# components, the directory and modification time, the modification time, and finally anything.
_MATCH_KEYS: tuple[Callable[[str, int], Hashable], ...] = (
    lambda path, mtime_ns: path,
    *(lambda path, mtime_ns, n=n: tuple(path.rsplit(os.sep, n)[1:]) for n in (4, 3, 2, 1)),
    lambda path, mtime_ns: (path.rpartition(os.sep)[0], mtime_ns),
    lambda path, mtime_ns: mtime_ns,
    lambda path, mtime_ns: None,
)


def match_scanned_files(
    library: Library, pool: ProcessPool, files: list[ScannedFile], absent_ids: set[int]
) -> Job[None]:
    """Set `photo_id` on each of `files` that is a stored photo. Write nothing to the catalog.

    `absent_ids` are the photos that the walk did not find at their stored paths.
    """
    previous_ids = {photo_id for file in files for photo_id in file.change.previous_photo_ids}
    content_hashes = {file.metadata.content_hash for file in files}
    with library.catalog.read() as connection:
        photo_by_id = {
            photo.id: photo for photo in repository.get_photos_by_id(connection, previous_ids)
        }
        same_content_photos = repository.get_photos_by_content_hash(connection, content_hashes)
    overwritten_ids = {file.change.current_photo_id for file in files}

    def has_left_path(photo: StoredPhoto) -> bool:
        if photo.missing or photo.id in absent_ids or photo.id in overwritten_ids:
            return True
        # It may have moved out of a directory that this scan does not cover.
        return not photo.offline and _is_absent(get_photo_path(photo))

    move_sources = [photo for photo in same_content_photos if has_left_path(photo)]
    moved_hashes = {photo.content_hash for photo in move_sources}
    at_known_paths = [file for file in files if file.change.previous_photo_ids]
    possible_edits = [
        file for file in at_known_paths if file.metadata.content_hash not in moved_hashes
    ]
    yield from _fill_perceptual_hashes(pool, possible_edits)
    # An editor may have kept the original under another name. The tags stay with the path.
    for file in possible_edits:
        current = photo_by_id.get(file.change.current_photo_id or 0)
        if current and current.perceptual_hash and _is_edit_of(current, file):
            file.photo_id = current.id

    _match_by_content_hash(files, move_sources)
    offline_photos = [photo for photo in same_content_photos if photo.offline and not photo.missing]
    _match_offline_photos(library, files, offline_photos)

    unmatched_files = [file for file in at_known_paths if not file.photo_id]
    yield from _fill_perceptual_hashes(pool, unmatched_files)
    matched_ids = {file.photo_id for file in files}
    for file in unmatched_files:
        previous_photos = [
            photo_by_id[photo_id]
            for photo_id in file.change.previous_photo_ids
            if photo_id in photo_by_id
        ]
        for photo in previous_photos:
            if photo.id not in matched_ids and _is_edit_of(photo, file):
                file.photo_id = photo.id
                break
    matched_ids = {file.photo_id for file in files}
    for file in at_known_paths:
        file.has_orphaned_sidecars = any(
            _has_sidecar_of(file, previous)
            and previous.content_hash != file.metadata.content_hash
            and (
                file.photo_id or previous.id in matched_ids or _is_edit_of(previous, file) is False
            )
            for photo_id in file.change.previous_photo_ids
            if photo_id != file.photo_id and (previous := photo_by_id.get(photo_id))
        )


def _has_sidecar_of(file: ScannedFile, photo: StoredPhoto) -> bool:
    """Return whether a sidecar of `file` is unchanged since it was last read for `photo`."""
    file_states, photo_states = (
        set((state or "").replace("+", " ").split())
        for state in (file.change.stat.sidecar_state, photo.sidecar_state)
    )
    return not file_states.isdisjoint(photo_states)


def find_successors(
    library: Library, pool: ProcessPool, absent_photos: list[StoredPhoto]
) -> Job[dict[int, int]]:
    """Map the ids of `absent_photos` to newer photos of the same name that replace them.

    A successor is a file that was copied before the original was deleted, or was moved and edited.
    """
    with library.catalog.read() as connection:
        candidates = repository.get_successor_candidates(connection, absent_photos)
    # Candidates are in ascending id order, so the newest of each key wins.
    by_content_hash = {(photo.name, photo.content_hash): photo for photo in candidates}
    by_capture_time = {
        (photo.name, photo.capture_time): photo for photo in candidates if photo.capture_time
    }
    pairs = []
    for photo in absent_photos:
        successor = by_content_hash.get((photo.name, photo.content_hash)) or by_capture_time.get(
            (photo.name, photo.capture_time or "")
        )
        if successor and successor.added_ms > photo.added_ms:
            pairs.append((photo, successor))
    edited_files = [
        (get_photo_path(new), new.content_hash)
        for old, new in pairs
        if old.content_hash != new.content_hash
    ]
    perceptual_hashes = yield from compute_perceptual_hashes(pool, edited_files)
    predecessor_ids: dict[int, int] = {}
    for old, new in pairs:
        if old.content_hash == new.content_hash or _is_same_photo(
            old, new.capture_time, perceptual_hashes.get(new.content_hash)
        ):
            predecessor_ids.setdefault(new.id, old.id)
    return {old_id: new_id for new_id, old_id in predecessor_ids.items()}


def _is_edit_of(photo: StoredPhoto, file: ScannedFile) -> bool | None:
    return _is_same_photo(photo, file.metadata.capture_time, file.perceptual_hash)


def _is_same_photo(
    photo: StoredPhoto, capture_time: str | None, perceptual_hash: bytes | TaskFailure | None
) -> bool | None:
    """Return whether a file with different pixels is still `photo`, or None without evidence."""
    both_dated = bool(photo.capture_time and capture_time)
    if both_dated and photo.capture_time != capture_time:
        return False
    if photo.perceptual_hash and isinstance(perceptual_hash, bytes):
        return is_same_image(photo.perceptual_hash, perceptual_hash, allow_crop=both_dated)
    if both_dated:
        return True
    # An editor may drop the capture time, but it does not add one.
    return False if capture_time else None


def _fill_perceptual_hashes(pool: ProcessPool, files: list[ScannedFile]) -> Job[None]:
    """Set `perceptual_hash` on each of `files` that lacks one and can be decoded."""
    unhashed_files = [file for file in files if not file.perceptual_hash]
    results = yield from compute_perceptual_hashes(
        pool, [(file.change.path, file.metadata.content_hash) for file in unhashed_files]
    )
    for file in unhashed_files:
        if isinstance(result := results[file.metadata.content_hash], bytes):
            file.perceptual_hash = result


def _match_by_content_hash(files: list[ScannedFile], candidates: Iterable[StoredPhoto]) -> None:
    """Assign each unmatched candidate to at most one unmatched file with its content hash."""
    matched_ids = {file.photo_id for file in files}
    unmatched = {photo.id: photo for photo in candidates if photo.id not in matched_ids}
    for match_key in _MATCH_KEYS:
        ids_by_key: dict[Hashable, deque[int]] = defaultdict(deque)
        # Prefer a photo that was present until this scan to one that was already missing.
        for photo in sorted(unmatched.values(), key=lambda photo: photo.missing):
            key = photo.content_hash, match_key(get_photo_path(photo), photo.mtime_ns)
            ids_by_key[key].append(photo.id)
        for file in files:
            if not unmatched:
                return
            if file.photo_id:
                continue
            key = file.metadata.content_hash, match_key(file.change.path, file.change.stat.mtime_ns)
            if photo_ids := ids_by_key.get(key):
                file.photo_id = unmatched.pop(photo_ids.popleft()).id


def _match_offline_photos(
    library: Library, files: list[ScannedFile], offline_photos: list[StoredPhoto]
) -> None:
    """Treat matches as moves if they cover most of an offline root, and otherwise as copies.

    The files of a drive that is linked or mounted inside a root are always treated as copied.
    """
    unmatched_files = [file for file in files if not file.photo_id]
    _match_by_content_hash(unmatched_files, offline_photos)
    root_id_by_photo = {photo.id: photo.root_id for photo in offline_photos}
    match_counts = Counter(
        root_id_by_photo[file.photo_id] for file in unmatched_files if file.photo_id
    )
    with library.catalog.read() as connection:
        moved_root_ids = {
            root_id
            for root_id, match_count in match_counts.items()
            if 2 * match_count > count_files(connection, root_id).present
        } - get_split_root_ids(connection)
    for file in unmatched_files:
        if file.photo_id and root_id_by_photo[file.photo_id] not in moved_root_ids:
            file.copy_source_id, file.photo_id = file.photo_id, None


def _is_absent(path: str) -> bool:
    """Return whether `path` is known not to exist. Another error, such as EACCES, gives False."""
    try:
        os.stat(path)  # noqa: PTH116
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
