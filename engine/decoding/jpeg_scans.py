"""Distinguishes a JPEG that lacks only its end-of-image marker from one that is truncated."""

import re
from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO

from PIL import Image

from engine.decoding.image_opener import open_header
from engine.system.memory_budget import guard_allocation

_END_OF_IMAGE = b"\xff\xd9"
_START_OF_SCAN = 0xDA
# Any marker except a restart marker, which is part of a scan's data.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_COEFFICIENT_COUNT = 64
# libjpeg reads up to 8 bytes ahead. So few bytes cannot substitute for a missing block.
_LOOKAHEAD_PADDING = bytes(8)
# The leading zero completes a final 0xFF as a stuffed byte.
_PROBE_PADDINGS = (bytes(64), b"\0" + b"\x5a\xc3\x96" * 21)


def open_unterminated_jpeg(file: BinaryIO) -> Image.Image | None:
    """Open a padded copy of `file`. Return None, or an image that fails to load, if truncated."""
    image = open_header(file)
    file.seek(0)
    data = file.read()
    scans = list(_iter_scan_headers(data))
    if len(scans) == 1 and not image.info.get("progressive"):
        return open_header(BytesIO(data + _LOOKAHEAD_PADDING))
    # libjpeg outputs a multi-scan image only after the end marker, and then fills in missing data.
    if _count_finished_coefficients(scans) < len(image.getbands()) * _COEFFICIENT_COUNT:
        return None
    # If the last scan is complete, the bytes that follow it cannot affect the pixels.
    variants = [data + padding + _END_OF_IMAGE for padding in _PROBE_PADDINGS]
    with guard_allocation(estimate_coefficient_bytes(image) + 10 * image.width * image.height):
        digests = {hash(open_header(BytesIO(variant)).tobytes()) for variant in variants}
    return open_header(BytesIO(variants[0])) if len(digests) == 1 else None


def estimate_coefficient_bytes(image: Image.Image) -> int:
    """Return the size of a progressive JPEG's coefficient buffer, which `draft` does not reduce."""
    if not image.info.get("progressive"):
        return 0
    sample_counts = [width * height for _, width, height, _ in getattr(image, "layer", ())] or [1]
    return 2 * image.width * image.height * sum(sample_counts) // max(*sample_counts, 1)


def _iter_scan_headers(data: bytes) -> Iterator[bytes]:
    offset = 2
    while match := _MARKER.search(data, offset):
        offset = match.end() + int.from_bytes(data[match.end() : match.end() + 2])
        if match[0][1] == _START_OF_SCAN and match.end() + 8 <= offset <= len(data):
            yield data[match.end() + 2 : offset]


def _count_finished_coefficients(scans: list[bytes]) -> int:
    """Return how many (component, coefficient) pairs have a scan that holds their lowest bit."""
    finished = set()
    for header in scans:
        first, last, bit_positions = header[-3:]
        if bit_positions % 16 == 0:
            components = header[1:-3:2]
            finished |= {(item, index) for item in components for index in range(first, last + 1)}
    return len(finished)
