"""Detects which of the library's roots are online."""

from itertools import groupby

from app.catalog.change_set import ChangeSet
from app.catalog.photos import directories, nested_roots
from app.catalog.photos.directories import Root
from app.files.volumes import IdentityReader
from app.usecases.library import Library
from app.usecases.scanning.file_probe import probe_files
from app.usecases.scanning.mounts import split_unplugged_drives


def refresh_root_status(library: Library) -> tuple[list[Root], ChangeSet]:
    """Mark each root as online or offline, and merge nested roots. Return the updated roots."""
    with library.catalog.read() as connection:
        old_roots = directories.list_roots(connection)
    new_roots, identities = [], IdentityReader()
    for path, group in groupby(old_roots, lambda root: root.path):
        candidates = list(group)
        volume = identities.get_identity(path)
        mounted_root = _find_mounted_root(library, candidates, volume) if volume else None
        new_roots += [
            root._replace(offline=False, volume=volume)
            if root is mounted_root
            else root._replace(offline=True)
            for root in candidates
        ]
    # Split first: a returning drive may be merged at the path of the one that it replaces.
    is_split = split_unplugged_drives(library, (root for root in new_roots if not root.offline))
    if new_roots == old_roots and not is_split and not nested_roots.find_nested_roots(new_roots):
        return old_roots, ChangeSet()
    with library.catalog.write() as connection:
        for root in set(new_roots) - set(old_roots):
            directories.update_root(connection, root.id, offline=root.offline, volume=root.volume)
        nested_roots.merge_nested_roots(connection)
        return directories.list_roots(connection), ChangeSet(directories=True, all_photos=True)


def _find_mounted_root(library: Library, candidates: list[Root], volume: str) -> Root | None:
    """Return which of `candidates`, which share a path, is mounted there now.

    That is the root with the identity `volume`, else one whose files are mostly unchanged, else a
    sole candidate that has no files.
    """
    if matching_root := next((root for root in candidates if root.volume == volume), None):
        return matching_root
    for root in candidates:
        probe = probe_files(library, root.id, root.path)
        if probe.is_mostly_unchanged or (not probe.sample_count and len(candidates) == 1):
            return root
    return None
