"""Locates the entries of a TIFF directory (IFD), and edits the keywords of an EXIF block in place.

Pillow parses the values, but does not expose the offsets that an edit needs.
"""

import contextlib
import os
import struct
from io import BytesIO
from typing import BinaryIO, NamedTuple

from PIL.ExifTags import Base as Tag

from app.files.embedding.edits import Edit, EmbeddingError, copy_with_edits
from app.files.embedding.keyword_update import KeywordUpdate
from app.files.embedding.packet_merge import serialize_without_wrapper
from app.files.keywords.fields import SUBJECT
from app.files.xmp.packet import XmpError, XmpPacket
from engine.decoding.containers import read_span

ENTRY_BYTES = 12
#: A value of at most this size is stored in its entry.
INLINE_BYTES = 4
#: The size of one value, by field type.
TYPE_SIZES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4}
BYTE_ORDERS = {b"II*\0": "<", b"MM\0*": ">"}


class Entry(NamedTuple):
    """`offset` is that of the entry. `start` and `size` locate its value."""

    field_type: int
    offset: int
    start: int
    size: int


class TiffDirectory:
    """The IFD at `offset` in `file`, by default the first. Raise `EmbeddingError` if invalid."""

    def __init__(self, file: BinaryIO, offset: int | None = None) -> None:
        self.file = file
        self.file_size = file.seek(0, os.SEEK_END)
        self.entries: dict[int, Entry] = {}
        try:
            self.byte_order = BYTE_ORDERS[read_span(file, (0, 4))]
            self.offset: int = offset or self._unpack("I", 4)[0]
            self.entry_count: int = self._unpack("H", self.offset)[0]
            for index in range(self.entry_count):
                entry_offset = self.offset + 2 + index * ENTRY_BYTES
                tag, field_type, count, pointer = self._unpack("HHII", entry_offset)
                size = count * TYPE_SIZES.get(field_type, 1)
                start = pointer if size > INLINE_BYTES else entry_offset + 8
                self.entries[tag] = Entry(field_type, entry_offset, start, size)
        except KeyError, struct.error:
            raise EmbeddingError("its TIFF directory is damaged") from None

    def read_value(self, tag: int) -> bytes:
        """Return the bytes of the value of `tag`, or no bytes if it is absent."""
        if (entry := self.entries.get(tag)) is None:
            return b""
        if entry.start + entry.size > self.file_size:
            raise EmbeddingError(f"the value of its TIFF tag {tag} is past the end of the data")
        return read_span(self.file, (entry.start, entry.size))

    def read_next_offset(self) -> int:
        """Return the offset of the next directory in the chain, or 0."""
        data = read_span(self.file, (self.offset + 2 + self.entry_count * ENTRY_BYTES, 4))
        return int.from_bytes(data, "little" if self.byte_order == "<" else "big")

    def read_subdirectory(self, tag: int) -> TiffDirectory | None:
        if len(value := self.read_value(tag)) != INLINE_BYTES:
            return None
        return TiffDirectory(self.file, struct.unpack(self.byte_order + "I", value)[0])

    def overwrite_value(self, tag: int, data: bytes) -> Edit:
        """Return the edit that sets the value of `tag` to `data`, padded to its current size."""
        entry = self.entries[tag]
        return Edit(entry.start, entry.start + entry.size, data.ljust(entry.size, b"\0"))

    def _unpack(self, layout: str, offset: int) -> tuple[int, ...]:
        layout = self.byte_order + layout
        return struct.unpack(layout, read_span(self.file, (offset, struct.calcsize(layout))))


def get_xp_keyword_edits(directory: TiffDirectory, update: KeywordUpdate) -> list[Edit]:
    """Return the edit, if any, that removes keywords from XPKeywords. The value cannot grow."""
    text = directory.read_value(Tag.XPKeywords).decode("utf-16-le", "ignore").partition("\0")[0]
    if (filtered := update.filter_list(text)) == text:
        return []
    return [directory.overwrite_value(Tag.XPKeywords, filtered.encode("utf-16-le"))]


def read_exif_packet(block: bytes) -> bytes:
    """Return the XMP in tag 700 of the EXIF `block`, or no bytes."""
    with contextlib.suppress(EmbeddingError):
        return TiffDirectory(BytesIO(block)).read_value(Tag.XMLPacket)
    return b""


def update_exif_block(block: bytes, update: KeywordUpdate) -> bytes:
    """Return the EXIF `block` of a JPEG or PNG without the removed keywords, at the same size."""
    try:
        directory = TiffDirectory(BytesIO(block))
        edits = get_xp_keyword_edits(directory, update)
    except EmbeddingError:  # No program can read keywords from a damaged block.
        return block
    edits += _get_old_packet_edits(directory, update)
    result = BytesIO()
    copy_with_edits(directory.file, result, edits)
    return result.getvalue()


def _get_old_packet_edits(directory: TiffDirectory, update: KeywordUpdate) -> list[Edit]:
    """Drop the keywords from the older copy of the XMP in tag 700, if it has a removed one."""
    try:
        data = directory.read_value(Tag.XMLPacket)
        packet = XmpPacket(data)
    except XmpError:
        return []
    if all(map(update.filter_list, packet.get_values(SUBJECT))):
        return []
    for name in (SUBJECT, "lr:hierarchicalSubject", "digiKam:TagsList"):
        packet.set_list(name, [])
    encoded = serialize_without_wrapper(packet)
    if len(encoded) > len(data):
        raise EmbeddingError("the copy of its XMP in EXIF cannot be updated in place")
    return [directory.overwrite_value(Tag.XMLPacket, encoded.ljust(len(data)))]
