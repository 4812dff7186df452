"""Checks that keep SQLite's file locks effective."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
lazy import ctypes

lazy import psutil

from engine.errors import TagwrightError

_NETWORK_FILE_SYSTEMS = frozenset(
    {
        "afpfs", "afs", "ceph", "cifs", "curlftpfs", "davfs", "glusterfs", "gvfsd-fuse", "lustre",
        "nfs", "nfs4", "rclone", "s3fs", "smb3", "smbfs", "sshfs", "webdav",
    }
)  # fmt: skip
_WINDOWS_DRIVE_REMOTE = 4


def get_database_files(path: Path) -> list[Path]:
    """Return `path`, followed by the paths of SQLite's journal and shared-memory files for it."""
    return [path.with_name(path.name + suffix) for suffix in ("", "-wal", "-shm", "-journal")]


def check_not_catalog(path: Path, catalog_path: Path) -> None:
    """Raise if `path` is a file of the open catalog, under any name. Call before opening `path`.

    On POSIX, closing any descriptor of a file releases all of the process's locks on it. Another
    process could then delete the write-ahead log while this one is using it.
    """
    for database_path in get_database_files(catalog_path.resolve()):
        with suppress(OSError):
            if path.samefile(database_path):
                raise TagwrightError(
                    f"{path} is part of this library's own catalog, and opening it could corrupt "
                    "the catalog. Choose another file."
                )


def check_local_drive(catalog_path: Path) -> None:
    """Raise if `catalog_path`, which need not exist, is on a network drive."""
    if _is_on_network_drive(catalog_path.resolve()):
        raise TagwrightError(
            f"The data directory {catalog_path.parent} is on a network drive, where the catalog "
            "could be corrupted. Move it to a local disk and set TAGWRIGHT_HOME to its new path. "
            "The photos can stay on the network drive."
        )


def _is_on_network_drive(path: Path) -> bool:
    if sys.platform == "win32":
        return bool(ctypes.windll.kernel32.GetDriveTypeW(path.anchor) == _WINDOWS_DRIVE_REMOTE)
    # The last of several mounts at one mount point is the visible one.
    file_systems = dict(_iter_mounts())
    types = (file_systems.get(str(ancestor)) for ancestor in (path, *path.parents))
    return next(filter(None, types), "").removeprefix("fuse.") in _NETWORK_FILE_SYSTEMS


def _iter_mounts() -> Iterator[tuple[str, str]]:
    """Yield each mount point and its file system type."""
    if sys.platform != "linux":
        yield from ((item.mountpoint, item.fstype) for item in psutil.disk_partitions(all=True))
        return
    # Importing psutil would add 20 ms to every command.
    with suppress(OSError):
        for line in _read_mount_table().splitlines():
            _, mount_point, file_system, *_ = line.split(b" ")
            unescaped = mount_point.decode("unicode_escape").encode("latin-1")
            yield os.fsdecode(unescaped), os.fsdecode(file_system)


def _read_mount_table() -> bytes:
    return Path("/proc/self/mounts").read_bytes()
