"""Resolves the paths given to a scan into targets within roots, adding roots as needed."""

import os
import stat
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from app.catalog.change_set import ChangeSet
from app.catalog.photos.directories import Root, get_directory_ids
from app.catalog.photos.nested_roots import add_root
from app.catalog.photos.repository import get_file_states
from app.files.volumes import get_directory_identity
from app.files.walker import get_relative_path, join_path, walk_tree
from app.path_normalization import FileNameIndex, canonicalize_path
from app.usecases.library import Library
from app.usecases.scanning.root_status import refresh_root_status
from engine.decoding.errors import TaskFailure
from engine.decoding.file_types import is_media_file
from engine.errors import TagwrightError

type _PathKind = Literal["directory", "file"]


class ScanTarget(NamedTuple):
    """A directory relative to `root`: its whole tree, or only the files in `names`."""

    root: Root
    directory: str
    names: frozenset[str] | None = None


class RootMatch(NamedTuple):
    root: Root
    relative_path: str


@dataclass(slots=True)
class ScanScope:
    roots: list[Root]
    changes: ChangeSet
    targets: list[ScanTarget] = field(default_factory=list)
    #: The requested paths, normalized as in the catalog.
    paths: list[str] = field(default_factory=list)
    #: The requested files that are not photos.
    ignored_paths: list[str] = field(default_factory=list)


def resolve_scope(library: Library, requested_paths: Sequence[Path]) -> ScanScope:
    """Resolve `requested_paths`, or all roots if empty. An invalid path raises and adds no root."""
    roots, changes = refresh_root_status(library)
    scope = ScanScope(roots, changes)
    stored_paths = _StoredPathCache(library)
    tree_paths: set[str] = set()
    names_by_directory: dict[str, set[str]] = defaultdict(set)
    normalize = cache(lambda directory: normalize_directory(directory, roots))
    get_name_index = cache(_read_name_index)
    for requested_path in requested_paths:
        path = Path(os.path.abspath(requested_path))  # noqa: PTH100 (keeps symlinks)
        kind = _get_path_kind(path)
        directory = normalize(path if kind == "directory" else path.parent)
        name = path.name
        if kind == "file":
            name = get_name_index(directory).resolve_name(directory, name) or name
        full_path = directory if kind == "directory" else join_path(directory, name)
        scope.paths.append(full_path)
        if (kind or stored_paths.get_path_kind(roots, full_path)) == "directory":
            tree_paths.add(full_path)
        elif is_media_file(name):
            names_by_directory[directory].add(name)
        else:
            scope.ignored_paths.append(full_path)
    if not requested_paths:
        tree_paths = {root.path for root in roots if not root.picked}

    tree_paths = {path for path in tree_paths if not _has_ancestor_in(path, tree_paths)}
    file_directories = {
        directory
        for directory in names_by_directory
        if directory not in tree_paths and not _has_ancestor_in(directory, tree_paths)
    }
    _add_new_roots(library, scope, tree_paths, file_directories)
    for directory in sorted(tree_paths):
        if match := find_root(scope.roots, directory, include_picked=False):
            scope.targets.append(ScanTarget(match.root, match.relative_path))
    for directory in sorted(file_directories):
        if match := find_root(scope.roots, directory):
            names = frozenset(names_by_directory[directory])
            scope.targets.append(ScanTarget(match.root, match.relative_path, names))
    if not requested_paths:
        scope.targets += [
            ScanTarget(root, "", stored_paths.get_file_names(root.id, ""))
            for root in scope.roots
            if root.picked and not root.offline
        ]
    return scope


def normalize_directory(directory: Path, roots: list[Root]) -> str:
    """Return the canonical path of `directory`, unless `roots` reach it only through a symlink."""
    canonical_path = canonicalize_path(directory)
    absolute_path = os.path.abspath(directory)  # noqa: PTH100
    if find_root(roots, canonical_path):
        return canonical_path
    is_linked = find_root(roots, absolute_path, include_picked=False)
    return absolute_path if is_linked else canonical_path


def find_root(roots: list[Root], directory: str, include_picked: bool = True) -> RootMatch | None:
    """Return the online root that contains `directory`.

    A picked root matches only its own directory, and only if `include_picked` is True.
    """
    for root in roots:
        if root.offline or (relative_path := get_relative_path(directory, root.path)) is None:
            continue
        if not root.picked or (include_picked and not relative_path):
            return RootMatch(root, relative_path)
    return None


def _add_new_roots(
    library: Library, scope: ScanScope, tree_paths: set[str], file_directories: set[str]
) -> None:
    """Add a root for each directory outside the roots of `scope`, and update `scope`."""
    volume_by_directory = {}
    for directory in sorted(tree_paths | file_directories):
        if find_root(scope.roots, directory, include_picked=directory in file_directories):
            continue
        if not (volume := get_directory_identity(directory)):
            continue
        # An unplugged drive leaves an empty mount point, which must not become a new root.
        is_mount_point = any(root.offline and root.path == directory for root in scope.roots)
        if not is_mount_point or any(listing.photos for listing in walk_tree(directory)):
            volume_by_directory[directory] = volume
    if volume_by_directory:
        with library.catalog.write() as connection:
            for directory, volume in volume_by_directory.items():
                is_picked = directory in file_directories
                add_root(connection, Root(0, directory, volume, offline=False, picked=is_picked))
        scope.roots, changes = refresh_root_status(library)
        scope.changes |= changes | ChangeSet(directories=True)


def _read_name_index(directory: str) -> FileNameIndex:
    try:
        return FileNameIndex(os.listdir(directory))  # noqa: PTH208 (only names are needed)
    except OSError:  # The walk reports the error.
        return FileNameIndex(())


def _get_path_kind(path: Path) -> _PathKind | None:
    """Return the kind of `path` on disk, or None if it does not exist."""
    try:
        return "directory" if stat.S_ISDIR(path.stat().st_mode) else "file"
    except FileNotFoundError, NotADirectoryError:
        return None
    except OSError as error:
        error_message = TaskFailure.from_exception(error).error_message
        raise TagwrightError(
            f"Cannot read {path}: {error_message}. Check the path and its permissions."
        ) from error


def _has_ancestor_in(path: str, directories: set[str]) -> bool:
    return any(str(parent) in directories for parent in Path(path).parents)


class _StoredPathCache:
    """Looks up paths in the catalog, reading each root and directory at most once."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._get_directory_ids = cache(self._read_directory_ids)
        self.get_file_names = cache(self._read_file_names)

    def get_path_kind(self, roots: list[Root], path: str) -> _PathKind:
        """Return the stored kind of `path`, which no longer exists. Raise if it is unknown."""
        for root in roots:
            if (relative_path := get_relative_path(path, root.path)) is None:
                continue
            directory, _, name = relative_path.rpartition("/")
            if name in self.get_file_names(root.id, directory):
                return "file"
            if not relative_path or any(
                f"{stored}/".startswith(f"{relative_path}/")
                for stored in self._get_directory_ids(root.id)
            ):
                return "directory"
        raise TagwrightError(f"There is no file or folder {path}. Check the spelling of the path.")

    def _read_directory_ids(self, root_id: int) -> dict[str, int]:
        with self._library.catalog.read() as connection:
            return get_directory_ids(connection, root_id)

    def _read_file_names(self, root_id: int, directory: str) -> frozenset[str]:
        if (directory_id := self._get_directory_ids(root_id).get(directory)) is None:
            return frozenset()
        with self._library.catalog.read() as connection:
            return frozenset(state.name for state in get_file_states(connection, [directory_id]))
