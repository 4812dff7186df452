"""The scan job: walks the targets, reads changed files and commits them in batches."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import batched, groupby
from operator import attrgetter
from pathlib import Path

from sqlalchemy import Connection

from app.catalog.assignments.decisions import get_time_ms
from app.catalog.change_set import ChangeSet
from app.catalog.decoder_version import clear_outdated_decode_errors
from app.catalog.file_errors import (
    FileError,
    delete_file_errors,
    list_file_errors,
    record_file_error,
)
from app.catalog.photos import directories, raw_pairs, repository
from app.catalog.photos.repository import StoredPhoto
from app.catalog.photos.uncertain_matches import UncertainMatch, record_uncertain_matches
from app.catalog.removal.archive import has_archived_matches, restore_archived_decisions
from app.catalog.removal.inheritance import find_remaining_copies, inherit_decisions
from app.files.decoder_tasks import read_metadata
from app.files.metadata.records import FileMetadata
from app.files.walker import get_relative_path, join_path
from app.usecases.job import Job
from app.usecases.library import Library
from app.usecases.scanning.diff import ChangedFile, RootDiffer, ScanDiff
from app.usecases.scanning.mounts import MountRecorder
from app.usecases.scanning.move_detection import find_successors, match_scanned_files
from app.usecases.scanning.perceptual_hashes import record_perceptual_hashes
from app.usecases.scanning.root_status import refresh_root_status
from app.usecases.scanning.scope import ScanScope, ScanTarget, resolve_scope
from app.usecases.scanning.storage.persistence import ScannedFile, store_scanned_files
from app.usecases.scanning.summary import ScanSummary
from engine.decoding.errors import TaskFailure
from engine.decoding.file_types import is_video
from engine.events import FileErrorNotice, Phase, Progress
from engine.system.process_pool import ProcessPool, get_usable_core_count

# Reading a header takes about a millisecond, so a few workers saturate the catalog and any disk.
_MAX_READER_COUNT = 6
_MAX_READ_BATCH_SIZE = 32
# Frequent commits let the window fill incrementally, and keep other writers' waits short.
_COMMIT_INTERVAL_SECONDS = 0.4
_COMMIT_BATCH_SIZE = 2000


def scan_library(
    library: Library, paths: Sequence[Path] = (), *, will_tag: bool = False
) -> Job[ScanSummary]:
    """Scan the directories and files in `paths`, adding new ones. If empty, scan all roots.

    The job commits incrementally and can be closed at any yield. `will_tag` skips perceptual
    hashing, for a caller that is about to decode the photos anyway.
    """
    clear_outdated_decode_errors(library.catalog)
    known_conflicts = _get_conflicts(library)
    scope = resolve_scope(library, paths)
    if scope.changes:
        yield scope.changes
    with ProcessPool(min(get_usable_core_count(), _MAX_READER_COUNT)) as pool:
        scanner = _Scanner(library, pool, scope)
        sorted_targets = sorted(scope.targets, key=attrgetter("root.id"))
        for root, targets in groupby(sorted_targets, attrgetter("root")):
            yield from scanner.scan_root(RootDiffer(library, root, scope.roots), list(targets))
        yield from scanner.resolve_deferred_files()
    yield from scanner.restore_removed_decisions()
    if new_conflicts := _get_conflicts(library) - known_conflicts:
        scanner.counts["conflict_count"] = len(new_conflicts)
        yield ChangeSet(file_errors=True)
        for conflict in sorted(new_conflicts):
            yield FileErrorNotice(conflict.path, conflict.error_message)
    if not will_tag:
        yield from record_perceptual_hashes(library)
    scanner.counts["other_count"] += len(scope.ignored_paths)
    offline_roots = tuple(
        root.path
        for root in scope.roots
        if root.offline and (not paths or any(_is_under(path, root.path) for path in scope.paths))
    )
    return ScanSummary(**scanner.counts, offline_roots=offline_roots, paths=tuple(scope.paths))


class _Scanner:
    """The state of one scan.

    Files that are unambiguously new or unmoved are committed during the walk. The others are
    deferred to its end, because the source directory of a move may be visited last.
    """

    def __init__(self, library: Library, pool: ProcessPool, scope: ScanScope) -> None:
        #: Keyed by the field names of `ScanSummary`.
        self.counts: Counter[str] = Counter()
        self._library, self._pool, self._scope = library, pool, scope
        self._start_ms = get_time_ms()
        with library.catalog.read() as connection:
            self._max_existing_id = repository.get_max_photo_id(connection)
        self._deferred_files: list[ScannedFile] = []
        self._absent_photos: dict[int, tuple[str, str]] = {}
        self._failed_paths: set[str] = set()
        self._uncertain_matches: list[UncertainMatch] = []
        self._mount_recorder = MountRecorder(library)

    def scan_root(self, differ: RootDiffer, targets: list[ScanTarget]) -> Job[None]:
        """Scan `targets`, then delete the file errors within them that did not recur."""
        directory_paths, file_paths = [], set[str]()
        for target in targets:
            for diff in differ.iter_diffs(target):
                yield from self._process_diff(target, diff)
            location = target.root.path, target.directory
            if target.names is None:
                directory_paths.append(join_path(*location))
            else:
                file_paths.update(join_path(*location, name) for name in target.names)
        resolved_errors = [
            error
            for error in differ.file_errors
            if error.kind in ("read", "folder")
            and error.path not in self._failed_paths
            and (
                error.path in file_paths
                or any(_is_under(error.path, directory) for directory in directory_paths)
            )
        ]
        if resolved_errors:
            with self._library.catalog.write() as connection:
                for error in resolved_errors:
                    delete_file_errors(connection, [error.path], error.kind)
            yield ChangeSet(file_errors=True)

    def resolve_deferred_files(self) -> Job[None]:
        """Match and commit the moved and edited files, then mark unmatched photos as missing."""
        if not self._deferred_files and not self._absent_photos:
            return
        library, files = self._library, self._deferred_files
        # The files of a drive that was unplugged during the walk must not be marked as missing.
        self._scope.roots, changes = refresh_root_status(library)
        if changes:
            yield changes
        absent_ids = {photo.id for photo in self._get_unmatched_absent_photos()}
        yield from match_scanned_files(library, self._pool, files, absent_ids)
        for batch in batched(files, _COMMIT_BATCH_SIZE, strict=False):
            yield from self._commit_batch(batch, [])
        absent_photos = self._get_unmatched_absent_photos()
        successor_ids = yield from find_successors(library, self._pool, absent_photos)
        yield self._commit_missing_photos({photo.id for photo in absent_photos}, successor_ids)
        for match in self._uncertain_matches:
            yield FileErrorNotice(match.path, match.format_message())

    def restore_removed_decisions(self) -> Job[None]:
        """Restore the decisions of the removed photos that this or an earlier scan has added."""
        with self._library.catalog.read() as connection:
            if not has_archived_matches(connection):
                return
        with self._library.catalog.write() as connection:
            restored_ids = restore_archived_decisions(connection)
        self.counts["restored_count"] = len(restored_ids)
        yield ChangeSet(photo_ids=frozenset(restored_ids), directories=True)

    def _process_diff(self, target: ScanTarget, diff: ScanDiff) -> Job[None]:
        self._mount_recorder.record_mounts(target.root, diff.listings)
        self._absent_photos |= diff.absent_photos
        self._failed_paths.update(diff.unreadable_paths)
        self._count_listed_files(target, diff)
        directory_errors = [
            FileError(
                path=join_path(target.root.path, listing.path),
                kind="folder",
                error_message=listing.error_message,
                photo_id=None,
                root_id=target.root.id,
            )
            for listing in diff.listings
            if listing.error_message
        ]
        yield from self._commit_batch([], directory_errors)
        for batch in self._read_metadata_batches(diff.changed_files):
            self.counts["file_count"] += len(batch)
            files, errors = [], []
            for change, result in batch:
                if isinstance(result, TaskFailure):
                    errors.append(_build_read_error(change, result))
                else:
                    files.append(ScannedFile(change, result))
            yield from self._commit_batch(self._defer_ambiguous_files(files), errors)
            for file in files:
                if file.metadata.decode_error:
                    self.counts["unreadable_count"] += 1
                yield from _iter_error_notices(file)

    def _count_listed_files(self, target: ScanTarget, diff: ScanDiff) -> None:
        self.counts["unreadable_count"] += len(diff.unreadable_paths)
        # Changed files are counted when they are read, so that the progress reflects that work.
        self.counts["file_count"] -= len(diff.changed_files)
        for listing in diff.listings:
            if listing.error_message:
                continue
            if target.names is None:
                self.counts.update(
                    file_count=len(listing.photos),
                    video_count=sum(map(is_video, listing.photos)),
                    placeholder_count=listing.placeholder_count,
                    other_count=listing.other_count,
                )
            else:
                names = target.names & listing.photos.keys()
                self.counts.update(file_count=len(names), video_count=sum(map(is_video, names)))
                self.counts["placeholder_count"] += len(target.names & listing.skipped_names)

    def _read_metadata_batches(
        self, changes: list[ChangedFile]
    ) -> Iterator[list[tuple[ChangedFile, FileMetadata | TaskFailure]]]:
        """Read the metadata of `changes` in the pool, and yield one list per commit."""
        arguments = (
            (change.path, change.stat.sidecar_names, change.stat.takeout_name) for change in changes
        )
        # On a slow drive, the first few photos should not wait for a full batch.
        read_batch_size = min(_MAX_READ_BATCH_SIZE, 8 + len(changes) // 32)
        batch, start_time = [], time.monotonic()
        results = self._pool.map(
            read_metadata, arguments, prefetch_count=_COMMIT_BATCH_SIZE, batch_size=read_batch_size
        )
        with closing(results):
            for change, result in zip(changes, results, strict=True):
                batch.append((change, result))
                elapsed_seconds = time.monotonic() - start_time
                if len(batch) >= _COMMIT_BATCH_SIZE or elapsed_seconds > _COMMIT_INTERVAL_SECONDS:
                    yield batch
                    batch, start_time = [], time.monotonic()
        if batch:
            yield batch

    def _defer_ambiguous_files(self, files: list[ScannedFile]) -> list[ScannedFile]:
        """Defer those of `files` that may be moves or edits, and return the rest."""
        current_ids = [photo_id for file in files if (photo_id := file.change.current_photo_id)]
        with self._library.catalog.read() as connection:
            existing_hashes = repository.get_existing_content_hashes(
                connection, {file.metadata.content_hash for file in files}, self._max_existing_id
            )
            current_photos = repository.get_photos_by_id(connection, current_ids)
        hash_by_id = {photo.id: photo.content_hash for photo in current_photos}
        unambiguous_files: list[ScannedFile] = []
        for file in files:
            current_id, content_hash = file.change.current_photo_id, file.metadata.content_hash
            if current_id and hash_by_id.get(current_id) == content_hash:
                file.photo_id = current_id
            is_ambiguous = not file.photo_id and (
                file.change.previous_photo_ids or content_hash in existing_hashes
            )
            (self._deferred_files if is_ambiguous else unambiguous_files).append(file)
        return unambiguous_files

    def _commit_batch(self, files: Sequence[ScannedFile], errors: list[FileError]) -> Job[None]:
        if files or errors:
            with self._library.catalog.write() as connection:
                changes = store_scanned_files(connection, files, self._start_ms, self.counts)
                for error in errors:
                    record_file_error(connection, **error._asdict())
            yield changes | ChangeSet(file_errors=bool(errors))
        self._failed_paths.update(error.path for error in errors)
        self.counts["unreadable_count"] += len(errors)
        for error in errors:
            yield FileErrorNotice(error.path, error.error_message)
        yield Progress(Phase.SCANNING, "Scanning", self.counts["file_count"], unit="files")

    def _commit_missing_photos(
        self, missing_ids: set[int], successor_ids: dict[int, int]
    ) -> ChangeSet:
        """Mark `missing_ids` as missing, merge them into their successors, and prune empty rows."""
        overwritten_ids = {
            photo_id for file in self._deferred_files for photo_id in file.change.previous_photo_ids
        }
        with self._library.catalog.write() as connection:
            repository.mark_missing(connection, missing_ids)
            changed_ids = missing_ids | raw_pairs.update_pairs(connection, missing_ids, ())
            successors = repository.get_photos_by_id(connection, successor_ids.values())
            merged_ids = {photo.id for photo in successors}
            for old_id, new_id in successor_ids.items():
                if new_id in merged_ids:
                    primary_id = raw_pairs.resolve_primary_id(connection, new_id)
                    repository.merge_photos(connection, old_id, primary_id)
            changed_ids |= merged_ids | raw_pairs.update_pairs(connection, merged_ids, ())
            repository.delete_unlabeled_missing_photos(connection, overwritten_ids)
            changed_ids |= self._find_new_owners(connection, missing_ids, overwritten_ids)
            directories.delete_empty_directories(connection)
            for root in self._scope.roots:
                if root.offline and not directories.get_directory_ids(connection, root.id):
                    directories.delete_root(connection, root.id)
            self._scope.roots = directories.list_roots(connection)
        self.counts.update(
            missing_count=len(missing_ids) - len(merged_ids), moved_count=len(merged_ids)
        )
        return ChangeSet(
            photo_ids=frozenset(changed_ids | overwritten_ids), directories=True, file_errors=True
        )

    def _find_new_owners(
        self, connection: Connection, missing_ids: set[int], overwritten_ids: set[int]
    ) -> set[int]:
        """Pass the decisions of newly missing photos to copies, and record uncertain matches.

        Return the ids of those copies.
        """
        replaced_ids = {file.change.current_photo_id or 0 for file in self._deferred_files}
        replaced_photos = repository.get_photos_by_id(connection, replaced_ids)
        deleted_ids = missing_ids | {photo.id for photo in replaced_photos if photo.missing}
        target_ids = find_remaining_copies(connection, deleted_ids)
        inherit_decisions(connection, target_ids, extend_journal=True)
        self._uncertain_matches = matches = record_uncertain_matches(
            connection, missing_ids | overwritten_ids, self._max_existing_id
        )
        self.counts.update(inherited_count=len(target_ids), uncertain_count=len(matches))
        return set(target_ids.values())

    def _get_unmatched_absent_photos(self) -> list[StoredPhoto]:
        """Return the absent photos that neither this scan nor a concurrent one has matched."""
        unmatched_ids = self._absent_photos.keys() - {f.photo_id for f in self._deferred_files}
        with self._library.catalog.read() as connection:
            photos = repository.get_photos_by_id(connection, unmatched_ids)
        return [
            photo
            for photo in photos
            if not photo.offline and (photo.directory, photo.name) == self._absent_photos[photo.id]
        ]


def _get_conflicts(library: Library) -> set[FileError]:
    with library.catalog.read() as connection:
        errors = list_file_errors(connection, kind="conflict")
    # A photo keeps its error when its root is merged or split.
    return {error._replace(root_id=None) for error in errors}


def _is_under(path: str, directory: str) -> bool:
    return get_relative_path(path, directory) is not None


def _build_read_error(change: ChangedFile, failure: TaskFailure) -> FileError:
    """Build the error record. A stored size and mtime suppress retries until the file changes."""
    return FileError(
        path=change.path,
        kind="read",
        error_message=failure.error_message,
        photo_id=change.current_photo_id,
        root_id=change.root.id,
        size=change.stat.size if failure.permanent else None,
        mtime_ns=change.stat.mtime_ns if failure.permanent else None,
    )


def _iter_error_notices(file: ScannedFile) -> Iterator[FileErrorNotice]:
    change, metadata = file.change, file.metadata
    if metadata.decode_error:
        yield FileErrorNotice(change.path, metadata.decode_error)
    for name, message in metadata.warnings:
        yield FileErrorNotice(join_path(change.root.path, change.directory, name), message)
