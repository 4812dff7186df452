"""Watches the library's roots for file system changes while the window is open."""

import logging
import os
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

lazy import watchfiles
lazy from watchfiles._rust_notify import WatchfilesRustInternalError

from app.catalog.photos.directories import get_directory_ids, list_roots
from app.catalog.photos.repository import get_file_states
from app.files.descriptive.takeout_paths import JSON_SUFFIX
from app.files.volumes import get_directory_identity
from app.files.walker import get_relative_path, is_ignored_directory, join_path
from app.files.xmp.sidecar_paths import SidecarIndex, is_sidecar
from app.usecases.library import Library
from engine.decoding.file_types import is_media_file, is_raw

#: The time without events before a scan, so that a file that is being copied is complete.
DEBOUNCE_SECONDS = 1.0
#: The maximum delay under continuous events, as when a memory card is being copied.
MAX_DEBOUNCE_SECONDS = 10.0
#: Network drives report no events, so all roots are rescanned periodically. The shorter interval
#: applies when watching fails, as when the system has run out of watches.
RESCAN_INTERVAL_SECONDS = 900.0
UNWATCHED_RESCAN_INTERVAL_SECONDS = 60.0

logger = logging.getLogger(__name__)


class _RootKey(NamedTuple):
    path: str
    picked: bool


class _EventBatch(NamedTuple):
    #: Empty after `DEBOUNCE_SECONDS` without events.
    paths: set[str]
    is_watching: bool


def watch_library(library: Library, stop_event: threading.Event) -> Iterator[list[Path]]:
    """Yield the directories and individually added files to scan, until `stop_event` is set.

    A root is also yielded when its drive is mounted, unmounted or swapped. Blocks, so run it on a
    dedicated thread.
    """
    identities = _read_root_identities(library)
    while not stop_event.is_set():
        online_roots = [root for root, identity in identities.items() if identity]
        last_rescan_time = debounce_start_time = time.monotonic()
        pending_paths: set[str] = set()
        for batch in _watch_roots(online_roots, stop_event):
            old_identities, identities = identities, _read_root_identities(library)
            roots_changed, now = identities != old_identities, time.monotonic()
            if not pending_paths:
                debounce_start_time = now
            pending_paths |= batch.paths
            can_defer = now - debounce_start_time < MAX_DEBOUNCE_SECONDS
            if batch.paths and can_defer and not roots_changed:
                continue
            rescan_roots = {
                root
                for root in identities.keys() & old_identities.keys()
                if identities[root] != old_identities[root]
            }
            interval_seconds = (
                RESCAN_INTERVAL_SECONDS if batch.is_watching else UNWATCHED_RESCAN_INTERVAL_SECONDS
            )
            if now - last_rescan_time > interval_seconds:
                rescan_roots |= identities.keys() & online_roots
                last_rescan_time = now
            tree_paths = [
                root.path for root in online_roots if identities.get(root._replace(picked=False))
            ]
            picked_paths = {root.path for root in rescan_roots if root.picked}
            scan_paths = {root.path for root in rescan_roots if not root.picked}
            scan_paths.update(_iter_affected_directories(pending_paths, tree_paths))
            scan_paths.update(_iter_affected_picked_files(library, pending_paths, picked_paths))
            pending_paths.clear()
            if scan_paths:
                yield [Path(path) for path in sorted(scan_paths)]
            if roots_changed:
                break


def _watch_roots(roots: list[_RootKey], stop_event: threading.Event) -> Iterator[_EventBatch]:
    """Watch `roots`. Picked ones are not watched recursively: one may be the home directory."""
    tree_paths = [root.path for root in roots if not root.picked]
    picked_paths = [root.path for root in roots if root.picked]
    watchers = [_watch_paths(picked_paths, stop_event, recursive=False)] if picked_paths else []
    if tree_paths or not picked_paths:
        watchers.append(_watch_paths(tree_paths, stop_event, recursive=True))
    for batches in zip(*watchers, strict=False):
        yield _EventBatch(
            paths={path for batch in batches for path in batch.paths},
            is_watching=all(batch.is_watching for batch in batches),
        )


def _watch_paths(
    root_paths: list[str], stop_event: threading.Event, recursive: bool
) -> Iterator[_EventBatch]:
    """Yield batches of changed paths. If watching fails, keep yielding empty batches."""
    while root_paths and not stop_event.is_set():
        try:
            for events in watchfiles.watch(
                *root_paths,
                watch_filter=None,
                recursive=recursive,
                # In milliseconds. This is also the polling interval of `stop_event`.
                step=100,
                debounce=int(DEBOUNCE_SECONDS * 1000),
                rust_timeout=int(DEBOUNCE_SECONDS * 1000),
                yield_on_timeout=True,
                stop_event=stop_event,
                ignore_permission_denied=True,
            ):
                yield _EventBatch({path for _, path in events}, is_watching=True)
        except WatchfilesRustInternalError as error:
            # watchfiles fails on a name that is not valid Unicode, and does not report the path.
            logger.info("Restarting the file watcher: %s", error)
            stop_event.wait(DEBOUNCE_SECONDS)
            yield _EventBatch(set(root_paths), is_watching=True)
        except (OSError, RuntimeError, ValueError) as error:
            logger.warning("Cannot watch the folders; using periodic rescans instead: %s", error)
            break
    while not stop_event.wait(DEBOUNCE_SECONDS):
        yield _EventBatch(set(), is_watching=False)


def _read_root_identities(library: Library) -> dict[_RootKey, str | None]:
    """Return the identity of each root's directory, which is None if it does not exist."""
    with library.catalog.read() as connection:
        roots = list_roots(connection)
    return {_RootKey(root.path, root.picked): get_directory_identity(root.path) for root in roots}


def _iter_affected_picked_files(
    library: Library, changed_paths: set[str], rescan_paths: set[str]
) -> Iterator[str]:
    """Yield the individually added files that changed, including through a sidecar.

    Also yield all files of the picked roots at `rescan_paths`.
    """
    if not changed_paths and not rescan_paths:
        return
    sidecar_paths = [Path(path) for path in changed_paths if is_sidecar(path)]
    # A Takeout file's name depends on the other photos, and a scan skips unchanged files.
    rescan_directories = changed_paths | {
        str(Path(path).parent) for path in changed_paths if path.lower().endswith(JSON_SUFFIX)
    }
    with library.catalog.read() as connection:
        for root in (root for root in list_roots(connection) if root.picked):
            directory_ids = get_directory_ids(connection, root.id).values()
            names = {state.name for state in get_file_states(connection, directory_ids)}
            sidecar_names = (path.name for path in sidecar_paths if str(path.parent) == root.path)
            changed_sidecars = SidecarIndex(names, sidecar_names, is_raw)
            rescan_all = root.path in rescan_paths or root.path in rescan_directories
            for name in names:
                path = join_path(root.path, name)
                if rescan_all or changed_sidecars.get_sidecars(name) or path in changed_paths:
                    yield path


def _iter_affected_directories(
    changed_paths: Iterable[str], root_paths: list[str]
) -> Iterator[str]:
    """Yield the nearest existing directory of each of `changed_paths` that may affect a photo."""
    for path in changed_paths:
        for root_path in root_paths:
            if (relative_path := get_relative_path(path, root_path)) is None:
                continue
            if relative_path and any(map(is_ignored_directory, relative_path.split("/"))):
                continue
            # Only existing files are filtered by type: a deleted path may have been a directory.
            is_relevant = (
                is_media_file(path) or is_sidecar(path) or path.lower().endswith(JSON_SUFFIX)
            )
            if os.path.isfile(path) and not is_relevant:  # noqa: PTH113
                continue
            directory = Path(path)
            while str(directory) != root_path and not os.path.isdir(directory):  # noqa: PTH112
                directory = directory.parent
            yield str(directory)
