"""Splits the header of a JPEG into segments, and encodes new ones."""

from collections.abc import Iterator
from typing import NamedTuple

from app.files.embedding.edits import EmbeddingError

APP0, APP1, APP2, APP11, APP13 = 0xE0, 0xE1, 0xE2, 0xEB, 0xED
START_OF_IMAGE = b"\xff\xd8"
EXIF_SIGNATURE = b"Exif\0\0"
MAX_PAYLOAD_BYTES = 65533
#: The marker and the length field.
SEGMENT_HEADER_BYTES = 4

_START_OF_SCAN = 0xDA


class Segment(NamedTuple):
    """`start` and `end` are file offsets."""

    marker: int
    start: int
    end: int
    payload: bytes

    def matches(self, marker: int, signature: bytes) -> bool:
        return self.marker == marker and self.payload.startswith(signature)


def iter_header_segments(jpeg: bytes) -> Iterator[Segment]:
    """Yield the segments of `jpeg` that precede the image data."""
    offset = len(START_OF_IMAGE)
    while True:
        while jpeg[offset : offset + 2] == b"\xff\xff":
            offset += 1
        payload_start = offset + SEGMENT_HEADER_BYTES
        end = offset + 2 + int.from_bytes(jpeg[offset + 2 : payload_start])
        if not payload_start <= end <= len(jpeg) or jpeg[offset] != 0xFF:
            raise EmbeddingError("its JPEG header is damaged")
        marker = jpeg[offset + 1]
        if marker == _START_OF_SCAN:
            return
        yield Segment(marker, offset, end, jpeg[payload_start:end])
        offset = end


def encode_segment(marker: int, payload: bytes) -> bytes:
    return bytes([0xFF, marker]) + (len(payload) + 2).to_bytes(2) + payload
