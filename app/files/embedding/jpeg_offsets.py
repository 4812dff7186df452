"""Repairs the offsets that point past a JPEG's header, whose targets move when the header changes.

A multi-picture (MPF) index locates gain maps and second views. A maker note may locate a preview
after the image. Other trailers (motion photos, Samsung's) are located from the end of the file.
"""

import contextlib
import re
import struct
from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import islice

from PIL import TiffTags
from PIL.ExifTags import IFD

from app.files.embedding.edits import Edit, EmbeddingError, map_offset
from app.files.embedding.jpeg_segments import (
    APP1,
    APP2,
    EXIF_SIGNATURE,
    SEGMENT_HEADER_BYTES,
    Segment,
)
from app.files.embedding.tiff_directory import TiffDirectory

MPF_SIGNATURE = b"MPF\0"
_MP_ENTRY_TAG, _MP_ENTRY_BYTES = 0xB002, 16
# A start-of-image marker and the next marker. Minolta and Sony overwrite the first byte.
_PREVIEW_START = re.compile(rb"\xd8\xff[\xc4\xdb\xe0-\xef]")
_SONY_PREVIEW_HEADER_BYTES = 32
_MAX_PREVIEWS = 64


def get_offset_edits(jpeg: bytes, segments: Sequence[Segment], edits: Sequence[Edit]) -> list[Edit]:
    """Return the edits that keep the offsets in `jpeg` valid after `edits`.

    Raise `EmbeddingError` if an offset would become stale and its format is unknown.
    """
    # This trailer's directory has absolute offsets.
    if jpeg[-12:-8] in (b"AXS!", b"AXS*"):
        raise EmbeddingError("a change would break the offsets in its AFCP trailer")
    repairs: list[Edit] = []
    for segment in segments:
        if segment.matches(APP2, MPF_SIGNATURE):
            repairs += _iter_mpf_edits(segment, edits)
        elif segment.matches(APP1, EXIF_SIGNATURE):
            repairs += _iter_maker_note_edits(jpeg, segment, segments[-1].end, edits)
    return repairs


def _iter_mpf_edits(segment: Segment, edits: Sequence[Edit]) -> Iterator[Edit]:
    """An entry has an image's size and its offset from the index. The first offset is zero."""
    base = segment.start + SEGMENT_HEADER_BYTES + len(MPF_SIGNATURE)
    directory = TiffDirectory(BytesIO(segment.payload.removeprefix(MPF_SIGNATURE)))
    table, layout = directory.read_value(_MP_ENTRY_TAG), directory.byte_order + "II"
    for index in range(len(table) // _MP_ENTRY_BYTES):
        field_offset = index * _MP_ENTRY_BYTES + 4
        size, offset = struct.unpack_from(layout, table, field_offset)
        if offset:
            offset = map_offset(base + offset, edits) - map_offset(base, edits)
        elif size and index == 0:
            size += sum(edit.size_change for edit in edits)
        # Such a value was already invalid.
        with contextlib.suppress(struct.error):
            start = base + directory.entries[_MP_ENTRY_TAG].start + field_offset
            yield Edit(start, start + 8, struct.pack(layout, size, offset))


def _iter_maker_note_edits(
    jpeg: bytes, exif: Segment, header_end: int, edits: Sequence[Edit]
) -> Iterator[Edit]:
    """Find the maker note's pointers by their targets, since each maker has its own layout.

    A pointer is repaired if it is the value of a directory entry.
    """
    tiff_start = exif.start + SEGMENT_HEADER_BYTES + len(EXIF_SIGNATURE)
    try:
        directory = TiffDirectory(BytesIO(jpeg[tiff_start : exif.end])).read_subdirectory(IFD.Exif)
    except EmbeddingError:
        return
    if directory is None or (entry := directory.entries.get(IFD.MakerNote)) is None:
        return
    note_start = tiff_start + entry.start
    note = jpeg[note_start : min(note_start + entry.size, exif.end)]
    # Offsets count from the file, the EXIF block, the note, or a TIFF header inside the note.
    bases = {0, tiff_start, note_start}
    if inner_header := re.search(rb"II\*\0|MM\0\*", note[:32]):
        bases.add(note_start + inner_header.start())
    repairs = {}
    for target in _find_targets(jpeg, exif.end, header_end):
        for base in bases:
            old_value = target - base
            new_value = map_offset(target, edits) - map_offset(base, edits)
            if new_value == old_value or old_value <= 0:
                continue
            for byte_order in "<>":
                pattern = re.escape(struct.pack(byte_order + "I", old_value))
                for match in re.finditer(pattern, note):
                    start = note_start + match.start()
                    if _is_pointer_entry(jpeg, start, byte_order, target):
                        data = struct.pack(byte_order + "I", new_value)
                        repairs[start] = Edit(start, start + 4, data)
                    elif target > header_end:
                        raise EmbeddingError("a change would break an offset in its maker note")
    yield from repairs.values()


def _find_targets(jpeg: bytes, start: int, header_end: int) -> set[int]:
    """Return the offsets after `start` at which a preview or a trailer may begin."""
    targets = set()
    for match in islice(_PREVIEW_START.finditer(jpeg, start), _MAX_PREVIEWS):
        targets |= {match.start() - 1, match.start() - 1 - _SONY_PREVIEW_HEADER_BYTES}
    image_end = jpeg.find(b"\xff\xd9", header_end) + 2
    if header_end < image_end < len(jpeg):
        targets.add(image_end)
    return targets


def _is_pointer_entry(jpeg: bytes, value_offset: int, byte_order: str, target: int) -> bool:
    """Return whether the type and count before `value_offset` fit a pointer to `target`."""
    field_type, count = struct.unpack_from(byte_order + "HI", jpeg, value_offset - 6)
    if field_type == TiffTags.UNDEFINED:
        return 4 < count <= len(jpeg) - target
    return field_type in (TiffTags.LONG, TiffTags.IFD) and count == 1
