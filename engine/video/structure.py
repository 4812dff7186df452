"""Computes a video's content hash, and detects truncation, from the container's structure alone.

Neither depends on FFmpeg, so a stored hash stays valid when PyAV is upgraded.
"""

import os
from collections.abc import Iterator
from typing import BinaryIO

from engine.decoding.containers import Span, iter_boxes, read_span
from engine.decoding.header import hash_image_data

#: The types that the first box of an MP4, MOV, M4V or 3GP file can have.
_FIRST_BOX_TYPES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip", b"pnot")
_EBML_SIGNATURE, _SEGMENT_ID = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
#: A track header ends with the display matrix, the width and the height.
_TRACK_GEOMETRY_BYTES = 44
_MAX_ATTRIBUTE_BYTES = 4096


def compute_video_hash(file: BinaryIO) -> str:
    """Hash evenly spaced samples of the media data, at most 256 KB for any file size.

    For an ISO BMFF file the hash excludes the metadata, and includes the rotation and the edit
    list, which is all that a lossless rotation or trim changes.
    """
    file_size = os.fstat(file.fileno()).st_size
    spans, attributes = [], []
    if is_iso_bmff(file):
        spans = list(_find_boxes(file, (0, file_size), b"mdat"))
        for track in _find_boxes(file, (0, file_size), b"moov", b"trak"):
            for start, size in _find_boxes(file, track, b"tkhd"):
                offset = start + size - _TRACK_GEOMETRY_BYTES
                attributes.append(read_span(file, (max(start, offset), _TRACK_GEOMETRY_BYTES)))
            for start, size in _find_boxes(file, track, b"edts", b"elst"):
                attributes.append(read_span(file, (start, min(size, _MAX_ATTRIBUTE_BYTES))))
    return hash_image_data(file, file_size, spans, ("video", attributes), sampled=True)


def is_truncated(file: BinaryIO) -> bool:
    """Return whether `file` is shorter than its container declares.

    An MPEG program or transport stream declares no size, and any prefix of one is valid.
    """
    file_size = os.fstat(file.fileno()).st_size
    prefix = read_span(file, (0, 256))
    if is_iso_bmff(file):
        position, has_index = 0, False
        for box_type, (start, size) in iter_boxes(file, (0, file_size)):
            header = read_span(file, (position, start - position))
            # Some phones append a trailer that is not a box.
            is_required = box_type in (b"moov", b"mdat", b"moof")
            if is_required and position + int.from_bytes(header[8:] or header[:4]) > file_size:
                return True
            position, has_index = start + size, has_index or box_type == b"moov"
        return not has_index
    if prefix.startswith(b"RIFF"):
        position = 0
        while (header := read_span(file, (position, 8))).startswith(b"RIFF"):
            size = int.from_bytes(header[4:], "little")
            if position + 8 + size > file_size:
                return True
            position += 8 + size + size % 2
    elif prefix.startswith(_EBML_SIGNATURE) and (tail := prefix.partition(_SEGMENT_ID)[2]):
        # The leading zeros of the size give its length. A live recording sets all its bits.
        length = 9 - tail[0].bit_length()
        unknown_size = (1 << 7 * length) - 1
        size = int.from_bytes(tail[:length]) & unknown_size
        return size != unknown_size and len(prefix) - len(tail) + length + size > file_size
    return False


def is_iso_bmff(file: BinaryIO) -> bool:
    return read_span(file, (4, 4)) in _FIRST_BOX_TYPES


def _find_boxes(file: BinaryIO, parent: Span, box_type: bytes, *inner: bytes) -> Iterator[Span]:
    """Yield the bodies of the boxes in `parent` at the path `box_type`, `inner`."""
    for found_type, span in iter_boxes(file, parent):
        if found_type == box_type:
            yield from _find_boxes(file, span, *inner) if inner else [span]
