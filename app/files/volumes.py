"""Distinguishes directories that have the same path, as when drives share a mount point."""

import contextlib
import os
import stat
import sys
from pathlib import Path


def get_directory_identity(path: str) -> str | None:
    """Return a stable volume and inode identifier, or None if `path` is not a directory.

    On some network and FUSE drives it changes with each mount, so a change alone is inconclusive.
    """
    return IdentityReader().get_identity(path)


class IdentityReader:
    """Identifies many directories, looking up each device once. Discard it after one pass."""

    def __init__(self) -> None:
        self._volume_ids: dict[int, object] = {}

    def get_identity(self, path: str) -> str | None:
        """See `get_directory_identity`."""
        try:
            stat_result = Path(path).stat()
        except OSError:
            return None
        if not stat.S_ISDIR(stat_result.st_mode):
            return None
        return f"{self._get_volume_id(path, stat_result)}:{stat_result.st_ino}"

    def _get_volume_id(self, path: str, stat_result: os.stat_result) -> object:
        if sys.platform == "win32":
            return stat_result.st_dev  # The volume serial number.
        elif sys.platform == "darwin":
            return stat_result.st_birthtime
        else:
            if (device := stat_result.st_dev) not in self._volume_ids:
                self._volume_ids[device] = _find_linux_volume_id(path, device)
            return self._volume_ids[device]


def _find_linux_volume_id(path: str, device: int) -> object:
    # Device numbers are reused, so two memory cards can have the same one.
    with contextlib.suppress(OSError):
        for link in Path("/dev/disk/by-uuid").iterdir():
            if link.stat().st_rdev == device:
                return link.name
    with contextlib.suppress(OSError):
        return os.statvfs(path).f_fsid or device
    return device
