"""Lists the photos in a directory tree, with their sidecars, without opening any file."""

import os
import stat
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from app.files.descriptive.takeout_paths import JSON_SUFFIX, TakeoutIndex
from app.files.xmp.sidecar_paths import SIDECAR_SUFFIX, SidecarIndex, format_file_state, is_sidecar
from engine.decoding.errors import TaskFailure
from engine.decoding.file_types import MEDIA_EXTENSIONS, is_cloud_placeholder, is_raw

# Trash, snapshot and preview directories, in lowercase. Hidden directories are ignored too.
_IGNORED_NAMES = frozenset(
    {"@eadir", "@recycle", "@recently-snapshot", "@__thumb", "#recycle", "#snapshot",
     "$recycle.bin", "recycler", "system volume information", "lost+found", "__macosx",
     "captureone"}
)  # fmt: skip
_IGNORED_SUFFIXES = (".lrdata", ".photoslibrary", ".aplibrary", ".cocatalog")
_METADATA_SUFFIXES = (SIDECAR_SUFFIX, JSON_SUFFIX)
_ICLOUD_STUB_SUFFIX = ".icloud"


class FileStat(NamedTuple):
    """The stat data of a photo file. `sidecar_state` changes whenever one of its sidecars does."""

    size: int
    mtime_ns: int
    ctime_ns: int
    sidecar_names: tuple[str, ...] = ()
    sidecar_state: str | None = None
    #: Its Google Takeout JSON file, whose state follows a "+" in `sidecar_state`.
    takeout_name: str | None = None


@dataclass(slots=True)
class DirectoryListing:
    """The contents of one directory. `path` is relative to the root and "/"-separated.

    `skipped_names` are photos that exist but currently must not or cannot be read. If
    `error_message` is set, the contents are unknown. A nonexistent directory is listed as empty.
    """

    path: str
    photos: dict[str, FileStat] = field(default_factory=dict)
    skipped_names: set[str] = field(default_factory=set)
    subdirectories: list[os.DirEntry[str]] = field(default_factory=list)
    placeholder_count: int = 0
    other_count: int = 0
    error_message: str | None = None


def join_path(root: str, *relative_paths: str) -> str:
    """Return the native absolute path of the "/"-separated `relative_paths` under `root`."""
    parts = [part.replace("/", os.sep) for part in relative_paths if part]
    return os.sep.join([root.rstrip(os.sep), *parts]) if parts else root  # noqa: PTH118


def get_relative_path(path: str, directory: str) -> str | None:
    """Return `path` relative to `directory`, "/"-separated: "" if equal, None if outside it."""
    prefix = os.path.normcase(directory.rstrip(os.sep)) + os.sep
    if not os.path.normcase(path + os.sep).startswith(prefix):
        return None
    return path[len(prefix) :].replace(os.sep, "/")


def is_ignored_directory(name: str) -> bool:
    """Return whether `walk_tree` skips a directory called `name`."""
    name = name.lower()
    return name.startswith(".") or name in _IGNORED_NAMES or name.endswith(_IGNORED_SUFFIXES)


def walk_tree(
    root: str, start: str = "", excluded_directories: Collection[str] = ()
) -> Iterator[DirectoryListing]:
    """Yield the subdirectory `start` of `root` and its descendants, depth first, in name order.

    A link is followed unless its target overlaps `root`, the target of a link already followed or
    one of `excluded_directories`. Each directory is therefore listed once, even with link cycles.
    """
    covered_trees = _TreeSet([os.path.realpath(root), *excluded_directories])
    stack = [start]
    while stack:
        listing = list_directory(root, stack.pop())
        yield listing
        children = []
        for entry in sorted(listing.subdirectories, key=lambda entry: entry.name):
            if is_ignored_directory(entry.name):
                continue
            if _is_link(entry):
                target = os.path.realpath(entry.path)
                if covered_trees.overlaps(target):
                    continue
                covered_trees.add_tree(target)
            children.append(f"{listing.path}/{entry.name}".lstrip("/"))
        stack += reversed(children)


def list_directory(root: str, path: str) -> DirectoryListing:
    """List the directory at `path`, which is relative to `root`."""
    listing = DirectoryListing(path)
    sidecar_stats: dict[str, os.stat_result] = {}
    try:
        with os.scandir(join_path(root, path)) as entries:
            for entry in entries:
                _record_entry(entry, listing, sidecar_stats)
    except FileNotFoundError, NotADirectoryError:
        return DirectoryListing(path)
    except OSError as error:
        return DirectoryListing(path, error_message=TaskFailure.from_exception(error).error_message)
    if json_names := [name for name in sidecar_stats if not is_sidecar(name)]:
        json_stats = {name: sidecar_stats.pop(name) for name in json_names}
    if sidecar_stats:
        index = SidecarIndex([*listing.photos, *listing.skipped_names], sidecar_stats, is_raw)
        for photo_name, file_stat in listing.photos.items():
            if sidecar_names := index.get_sidecars(photo_name):
                state = " ".join(format_file_state(sidecar_stats[name]) for name in sidecar_names)
                listing.photos[photo_name] = file_stat._replace(
                    sidecar_names=sidecar_names, sidecar_state=state
                )
    if json_names:
        _attach_takeout_files(listing, json_stats)
    return listing


def _attach_takeout_files(listing: DirectoryListing, json_stats: dict[str, os.stat_result]) -> None:
    """Give each photo in `listing` its JSON file, and count the remaining ones as other files."""
    index, unmatched_names = TakeoutIndex(json_stats), set(json_stats)
    for photo_name, file_stat in listing.photos.items():
        if json_name := index.find_json(photo_name):
            state = f"{file_stat.sidecar_state or ''}+{format_file_state(json_stats[json_name])}"
            listing.photos[photo_name] = file_stat._replace(
                sidecar_state=state, takeout_name=json_name
            )
            unmatched_names.discard(json_name)
    listing.other_count += len(unmatched_names)


def _record_entry(
    entry: os.DirEntry[str], listing: DirectoryListing, sidecar_stats: dict[str, os.stat_result]
) -> None:
    """Classify `entry`, and add it to `listing` or to `sidecar_stats`."""
    name = entry.name
    suffix = name[name.rfind(".") :].lower()
    try:
        if entry.is_dir():
            listing.subdirectories.append(entry)
        elif name[0] == ".":
            # Older iCloud drives replace an evicted file with a ".IMG_1.jpg.icloud" stub.
            if suffix == _ICLOUD_STUB_SUFFIX:
                listing.placeholder_count += 1
                listing.skipped_names.add(name[1 : -len(_ICLOUD_STUB_SUFFIX)])
        elif suffix not in MEDIA_EXTENSIONS and suffix not in _METADATA_SUFFIXES:
            listing.other_count += 1
        elif not stat.S_ISREG((stat_result := entry.stat()).st_mode):
            # Opening a named pipe would block indefinitely.
            listing.other_count += 1
        elif suffix in _METADATA_SUFFIXES:
            sidecar_stats[name] = stat_result
        elif is_cloud_placeholder(stat_result):
            listing.placeholder_count += 1
            listing.skipped_names.add(name)
        else:
            listing.photos[name] = FileStat(
                stat_result.st_size,
                _sanitize_timestamp(stat_result.st_mtime_ns),
                _sanitize_timestamp(stat_result.st_ctime_ns),
            )
    except FileNotFoundError:
        listing.other_count += 1
    except PermissionError:
        if not entry.is_symlink():
            # The directory has read permission but no search permission.
            raise
        listing.skipped_names.add(name)
    except OSError:
        listing.skipped_names.add(name)
        listing.other_count += 1


def _sanitize_timestamp(nanoseconds: int) -> int:
    """Return 0 if `nanoseconds` overflows a SQLite integer, as for files dated 1601 or 2446."""
    return nanoseconds if -(2**63) < nanoseconds < 2**63 else 0


def _is_link(entry: os.DirEntry[str]) -> bool:
    if os.name != "nt":
        return entry.is_symlink()
    # `is_symlink` is false for a junction.
    return os.path.realpath(entry.path) != os.path.join(  # noqa: PTH118
        os.path.realpath(os.path.dirname(entry.path)),  # noqa: PTH120
        entry.name,
    )


class _TreeSet:
    """Directory trees, with an overlap test whose cost depends only on the depth of the path."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._tops: set[str] = set()
        self._tops_and_ancestors: set[str] = set()
        for path in paths:
            self.add_tree(path)

    def add_tree(self, path: str) -> None:
        prefixes = _get_prefixes(path)
        self._tops.add(prefixes[-1])
        self._tops_and_ancestors.update(prefixes)

    def overlaps(self, path: str) -> bool:
        """Return whether `path` is equal to, inside or above one of the trees."""
        prefixes = _get_prefixes(path)
        return prefixes[-1] in self._tops_and_ancestors or not self._tops.isdisjoint(prefixes)


def _get_prefixes(path: str) -> list[str]:
    """Return the ancestors of `path`, outermost first, and then `path`, all case-normalized."""
    parts = os.path.normcase(path).rstrip(os.sep).split(os.sep)  # noqa: PTH206
    return list(accumulate(parts, lambda prefix, part: prefix + os.sep + part))
