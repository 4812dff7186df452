"""Byte-range replacements, which are how a photo file is changed: all other bytes are copied."""

import shutil
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

from app.files.xmp.packet import XmpError

#: Recommended by the XMP specification, so that other programs can edit the packet in place.
PADDING_BYTES = 2048
_COPY_BLOCK_BYTES = 2**20


class EmbeddingError(XmpError):
    """The photo cannot be changed safely, and needs a sidecar. The message gives the cause."""


class ContentCredentialsError(EmbeddingError):
    def __init__(self, message: str = "a change would invalidate its Content Credentials") -> None:
        super().__init__(message)


class Edit(NamedTuple):
    """Replaces the bytes from offset `start` to offset `end` of the original file with `data`."""

    start: int
    end: int
    data: bytes = b""

    @property
    def size_change(self) -> int:
        return len(self.data) - (self.end - self.start)


def map_offset(offset: int, edits: Sequence[Edit]) -> int:
    """Return the offset that the byte at `offset` has after `edits`."""
    return offset + sum(edit.size_change for edit in edits if edit.end <= offset)


def copy_with_edits(source: BinaryIO, destination: BinaryIO, edits: Sequence[Edit]) -> None:
    """Copy `source` to `destination`, applying `edits`. Raise `EmbeddingError` if any overlap."""
    source.seek(0)
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        while (remaining := edit.start - source.tell()) > 0:
            if not destination.write(source.read(min(remaining, _COPY_BLOCK_BYTES))):
                break
        if remaining:
            raise EmbeddingError("its metadata blocks overlap or extend past the end of the file")
        destination.write(edit.data)
        source.seek(edit.end)
    shutil.copyfileobj(source, destination, _COPY_BLOCK_BYTES)
