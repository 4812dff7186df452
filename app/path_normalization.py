"""Normalize paths to the case and Unicode form that the file system stores.

Windows and macOS file systems ignore case, and macOS also ignores the Unicode normalization form.
"""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
lazy import fcntl  # Not available on Windows.

from engine.vocabulary import casefold_name

_MACOS_MAX_PATH_BYTES = 1024


def canonicalize_path(path: str | Path) -> str:
    """Return `path` as an absolute path, with symbolic links resolved and the stored case."""
    real_path = os.path.realpath(path)
    if sys.platform == "darwin":
        # `realpath` preserves the case of its argument on a case-insensitive file system.
        with suppress(OSError):
            descriptor = os.open(real_path, os.O_RDONLY | os.O_DIRECTORY)
            try:
                stored_path = fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(_MACOS_MAX_PATH_BYTES))
            finally:
                os.close(descriptor)
            return os.fsdecode(stored_path.rstrip(b"\0"))
    return real_path


class FileNameIndex:
    """The file names of one directory, indexed for exact and case-insensitive lookup."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._by_casefolded_name: dict[str, str] = {}

    def resolve_name(self, directory: str | Path, name: str) -> str | None:
        """Return the indexed name of the file that `name` opens in `directory`, or None."""
        if name in self._names:
            return name
        if not self._by_casefolded_name:
            self._by_casefolded_name = {casefold_name(stored): stored for stored in self._names}
        with suppress(OSError, KeyError):
            stored_name = self._by_casefolded_name[casefold_name(name)]
            if Path(directory, name).samefile(Path(directory, stored_name)):
                return stored_name
        return None
