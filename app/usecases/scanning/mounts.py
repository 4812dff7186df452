"""Tracks the drives that are linked or mounted inside a root.

While such a drive is unplugged, its directories form an offline root of their own. When it returns,
that root is merged back like any other nested root.
"""

import os
import stat
from collections.abc import Iterable
from functools import cache

from app.catalog.photos import directories, mounts
from app.catalog.photos.directories import Root
from app.catalog.photos.mounts import Mount
from app.files.volumes import IdentityReader
from app.files.walker import DirectoryListing, join_path
from app.usecases.library import Library
from app.usecases.scanning.file_probe import probe_files


class MountRecorder:
    """Stores the links and mount points on the paths of the directories that one scan lists."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._identities = IdentityReader()
        self._get_stat = cache(_get_link_stat)
        with library.catalog.read() as connection:
            self._known = {(mount.root_id, mount.path) for mount in mounts.list_mounts(connection)}

    def record_mounts(self, root: Root, listings: Iterable[DirectoryListing]) -> None:
        """`listings` include the stored directories that are absent, as behind a dangling link."""
        new_mounts = []
        for listing in listings:
            path = listing.path
            while path:
                parent = path.rpartition("/")[0]
                if (root.id, path) not in self._known:
                    self._known.add((root.id, path))
                    new_mounts += self._find_mount(root, path, parent)
                path = parent
        if new_mounts:
            with self._library.catalog.write() as connection:
                mounts.add_mounts(connection, new_mounts)

    def _find_mount(self, root: Root, path: str, parent: str) -> list[Mount]:
        full_path = join_path(root.path, path)
        if not (own_stat := self._get_stat(full_path)):
            return []
        is_link = stat.S_ISLNK(own_stat.st_mode) or os.path.isjunction(full_path)
        # The trailing separator resolves a parent that is itself a link.
        parent_stat = self._get_stat(join_path(root.path, parent) + os.sep)
        if is_link or (parent_stat and parent_stat.st_dev != own_stat.st_dev):
            return [Mount(root.id, path, self._identities.get_identity(full_path), is_link)]
        return []


def _get_link_stat(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def split_unplugged_drives(library: Library, online_roots: Iterable[Root]) -> bool:
    """Turn each unplugged drive in `online_roots` into an offline root. Return whether any was."""
    root_by_id = {root.id: root for root in online_roots}
    with library.catalog.read() as connection:
        stored_mounts = mounts.list_mounts(connection)
    identities, new_volumes, absent_mounts = IdentityReader(), {}, []
    for mount in stored_mounts:
        if not mount.path or not (root := root_by_id.get(mount.root_id)):
            continue
        path = join_path(root.path, mount.path)
        if (volume := identities.get_identity(path)) and volume == mount.volume:
            continue
        if volume and probe_files(library, root.id, path, mount.path).is_mostly_unchanged:
            new_volumes[mount] = volume
        else:
            # The system may delete an unused mount point, but only the user deletes a link.
            is_unplugged = os.path.lexists(path if mount.is_link else os.path.dirname(path))  # noqa: PTH120
            absent_mounts.append((mount, path, is_unplugged))
    if not new_volumes and not absent_mounts:
        return False
    is_split = False
    with library.catalog.write() as connection:
        for mount, volume in new_volumes.items():
            mounts.set_mount_volume(connection, mount, volume)
        for mount, path, is_unplugged in absent_mounts:
            if is_unplugged and directories.split_root(
                connection, mount.root_id, mount.path, path=path, volume=mount.volume, offline=True
            ):
                is_split = True
            else:
                mounts.delete_mount(connection, mount)
    return is_split
