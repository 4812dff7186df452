"""Compares a scan target with the catalog by file name, size and timestamps. Opens no file."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from app.catalog.file_errors import list_file_errors
from app.catalog.photos.directories import Root, get_directory_ids
from app.catalog.photos.raw_pairs import get_stem
from app.catalog.photos.repository import FileState, get_file_states
from app.files.metadata.records import READER_VERSION
from app.files.walker import (
    DirectoryListing,
    FileStat,
    is_ignored_directory,
    join_path,
    list_directory,
    walk_tree,
)
from app.usecases.library import Library
from app.usecases.scanning.scope import ScanTarget
from engine.decoding.file_types import is_raw, is_video

# Small directories are compared in batches, limited so that the progress display does not stall.
_MAX_BATCH_FILES = 4000
_MAX_BATCH_SECONDS = 0.25


class ChangedFile(NamedTuple):
    """A new or modified file. `directory` is relative to `root`."""

    root: Root
    directory: str
    name: str
    stat: FileStat
    #: The present photo that the catalog has at this path.
    current_photo_id: int | None
    #: All photos that the catalog has at this path, including missing ones.
    previous_photo_ids: tuple[int, ...]
    may_be_paired: bool

    @property
    def path(self) -> str:
        return join_path(self.root.path, self.directory, self.name)


@dataclass(slots=True)
class ScanDiff:
    """The differences between a batch of `listings` and the catalog."""

    listings: list[DirectoryListing]
    changed_files: list[ChangedFile] = field(default_factory=list)
    #: The expected (directory, name) of each photo that was not found, by photo id.
    absent_photos: dict[int, tuple[str, str]] = field(default_factory=dict)
    #: Files that failed in an earlier scan and have not changed since.
    unreadable_paths: list[str] = field(default_factory=list)


class RootDiffer:
    """Compares the targets of one root. Reads its directories and file errors on construction."""

    def __init__(self, library: Library, root: Root, all_roots: list[Root]) -> None:
        self._library, self._root = library, root
        self._excluded_directories = [other.path for other in all_roots if not other.picked]
        with library.catalog.read() as connection:
            self._directory_ids = get_directory_ids(connection, root.id)
            self.file_errors = list_file_errors(connection, root.id)
        self._unreadable_stats = {
            error.path: (error.size, error.mtime_ns)
            for error in self.file_errors
            if error.kind == "read"
        }

    def iter_diffs(self, target: ScanTarget) -> Iterator[ScanDiff]:
        """Walk `target` and yield one diff per batch of directories."""
        batch: list[DirectoryListing] = []
        entry_count, start_time = 0, time.monotonic()
        for listing in self._iter_listings(target):
            batch.append(listing)
            entry_count += len(listing.photos) + 1
            elapsed_seconds = time.monotonic() - start_time
            if entry_count >= _MAX_BATCH_FILES or elapsed_seconds > _MAX_BATCH_SECONDS:
                yield self._diff_listings(batch, target.names)
                batch, entry_count, start_time = [], 0, time.monotonic()
        yield self._diff_listings(batch, target.names)

    def _iter_listings(self, target: ScanTarget) -> Iterator[DirectoryListing]:
        """Yield the listings of `target`, then an empty one for each deleted directory."""
        root_path = self._root.path
        if target.names is not None:
            yield list_directory(root_path, target.directory)
            return
        visited_paths, unreadable_paths = set(), set()
        for listing in walk_tree(root_path, target.directory, self._excluded_directories):
            visited_paths.add(listing.path)
            if listing.error_message:
                unreadable_paths.add(listing.path)
            yield listing
        for path in sorted(self._directory_ids.keys() - visited_paths):
            parts = path.split("/")
            ancestors = {"/".join(parts[:depth]) for depth in range(len(parts))}
            if target.directory not in ancestors or ancestors & unreadable_paths:
                continue
            # The walk skips hidden directories, but the user added this one explicitly.
            is_hidden = any(map(is_ignored_directory, parts))
            yield list_directory(root_path, path) if is_hidden else DirectoryListing(path)

    def _diff_listings(
        self, listings: list[DirectoryListing], selected_names: frozenset[str] | None
    ) -> ScanDiff:
        """Compare `listings` with the catalog, restricted to `selected_names` unless None."""
        diff = ScanDiff(listings)
        directory_ids = [self._directory_ids.get(listing.path) for listing in listings]
        present_states: dict[int | None, dict[str, FileState]] = defaultdict(dict)
        missing_ids: dict[tuple[int | None, str], list[int]] = defaultdict(list)
        with self._library.catalog.read() as connection:
            for stored in get_file_states(connection, list(filter(None, directory_ids))):
                if stored.missing:
                    missing_ids[stored.directory_id, stored.name].append(stored.id)
                else:
                    present_states[stored.directory_id][stored.name] = stored
        for directory_id, listing in zip(directory_ids, listings, strict=True):
            if listing.error_message:
                continue
            states, paired_stems = present_states[directory_id], None
            names = listing.photos.keys()
            for name in sorted(names if selected_names is None else selected_names & names):
                stat, state = listing.photos[name], states.get(name)
                if state and _is_unchanged(state, stat):
                    continue
                path = join_path(self._root.path, listing.path, name)
                if self._unreadable_stats.get(path) == (stat.size, stat.mtime_ns):
                    diff.unreadable_paths.append(path)
                    continue
                if paired_stems is None:
                    paired_stems = {
                        get_stem(other) for other in names if is_raw(other) or is_video(other)
                    }
                previous_ids = missing_ids.get((directory_id, name), [])
                diff.changed_files.append(
                    ChangedFile(
                        root=self._root,
                        directory=listing.path,
                        name=name,
                        stat=stat,
                        current_photo_id=state.id if state else None,
                        previous_photo_ids=(state.id, *previous_ids) if state else (*previous_ids,),
                        may_be_paired=get_stem(name) in paired_stems,
                    )
                )
            for name in states.keys() - names - listing.skipped_names:
                if selected_names is None or name in selected_names:
                    diff.absent_photos[states[name].id] = listing.path, name
        return diff


def _is_unchanged(state: FileState, stat: FileStat) -> bool:
    return (
        state.size == stat.size
        and state.mtime_ns == stat.mtime_ns
        and state.ctime_ns == stat.ctime_ns
        and state.sidecar_state == stat.sidecar_state
        and state.reader_version == READER_VERSION
    )
