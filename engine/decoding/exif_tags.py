"""EXIF tags that are decoded on access. Decoding all of them would double the time of a scan."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, override

from PIL import Image


class LazyTags(Mapping[int, Any]):
    """The merged tags of several IFDs. A corrupt tag has the value None, and hides no other."""

    def __init__(self) -> None:
        self._directory_by_tag: dict[int, Mapping[int, Any]] = {}

    def add_directory(self, directory: Mapping[int, Any]) -> None:
        """Add the tags of `directory`, which override the earlier ones."""
        self._directory_by_tag |= dict.fromkeys(directory, directory)

    def add_subdirectory(self, exif: Image.Exif, pointer_tag: int) -> None:
        """Add the tags of the IFD that `pointer_tag` in `exif` points to, if it is readable."""
        if pointer_tag in exif:
            # The public `get_ifd` decodes every tag.
            with contextlib.suppress(Exception):
                self.add_directory(exif._get_ifd(exif[pointer_tag], pointer_tag) or {})

    def decode_all(self) -> None:
        """Decode every tag now. Call this before closing the file that an IFD reads from."""
        self.add_directory(dict(self))

    @override
    def __getitem__(self, tag: int) -> Any:
        directory = self._directory_by_tag[tag]
        try:
            value = directory[tag]
        except Exception:
            return None
        return value[0] if isinstance(value, tuple) and len(value) == 1 else value

    @override
    def get(self, tag: int, default: Any = None) -> Any:
        # The inherited method raises and catches a KeyError for each absent tag.
        return self[tag] if tag in self._directory_by_tag else default

    @override
    def __contains__(self, tag: object) -> bool:
        return tag in self._directory_by_tag

    @override
    def __iter__(self) -> Iterator[int]:
        return iter(self._directory_by_tag)

    @override
    def __len__(self) -> int:
        return len(self._directory_by_tag)
