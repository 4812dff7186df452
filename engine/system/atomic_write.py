"""Atomic file replacement: a crash, a kill or a full disk leaves either the old or the new file."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
lazy import ctypes
lazy import fcntl

from engine.system.temporary_files import make_temporary_path

# COPYFILE_ACL | COPYFILE_XATTR, in macOS's copyfile.h.
_COPYFILE_ATTRIBUTES = 1 | 4


@contextmanager
def replace_atomically(
    path: Path, *, durable: bool = True, flush_directory: bool = True
) -> Iterator[Path]:
    """Yield the path of an empty temporary file that replaces `path` when the block exits normally.

    Close the file inside the block, because Windows cannot rename an open file. On any exception,
    including cancellation, the temporary file is deleted and `path` is unchanged. An existing file
    keeps its permissions and group, and a symbolic link keeps its target. `durable=False` skips
    fsync, for caches: the replacement is then atomic except on power loss. With
    `flush_directory=False`, the caller calls `sync_directory` once for many files.
    """
    if path.is_symlink():
        path = Path(os.path.realpath(path))
    temporary_path = make_temporary_path(path.parent)
    temporary_path.touch(exist_ok=False)
    try:
        # `path` may not exist, or its file system may lack permissions.
        with suppress(OSError):
            _copy_permissions(path, temporary_path)
        yield temporary_path
        if durable:
            with temporary_path.open("rb+") as file:
                _flush_to_disk(file.fileno())
        with suppress(OSError):
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path)
    except BaseException:
        with suppress(OSError):
            temporary_path.unlink()
        raise
    if durable and flush_directory:
        sync_directory(path.parent)


def write_atomically(
    path: Path, data: bytes, *, durable: bool = True, flush_directory: bool = True
) -> None:
    """Replace the content of `path` with `data`. The options are as in `replace_atomically`."""
    with replace_atomically(
        path, durable=durable, flush_directory=flush_directory
    ) as temporary_path:
        temporary_path.write_bytes(data)


def _copy_permissions(original_path: Path, temporary_path: Path) -> None:
    """Copy access rights. Call before writing, so that private data is never readable by others."""
    stat_result = original_path.stat()
    if sys.platform != "win32":
        # Separate calls: any member may set the group, but only root may set the owner.
        for owner_id, group_id in ((-1, stat_result.st_gid), (stat_result.st_uid, -1)):
            with suppress(OSError):
                os.chown(temporary_path, owner_id, group_id)
    shutil.copystat(original_path, temporary_path)  # On Linux, also extended attributes and ACLs.
    temporary_path.chmod(stat_result.st_mode | 0o600)
    temporary_path.touch()
    if sys.platform == "darwin":  # Finder tags are extended attributes.
        paths = os.fsencode(original_path), os.fsencode(temporary_path)
        ctypes.CDLL(None).copyfile(*paths, None, _COPYFILE_ATTRIBUTES)


def _flush_to_disk(descriptor: int) -> None:
    if sys.platform == "darwin":
        # There, fsync leaves the data in the drive's cache. Network drives lack F_FULLFSYNC.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_directory(directory: Path) -> None:
    """Flush a rename to disk. Windows and some network drives neither support nor need this."""
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            _flush_to_disk(descriptor)
        finally:
            os.close(descriptor)
