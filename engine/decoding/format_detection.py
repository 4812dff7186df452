"""Decides from a file's bytes whether LibRaw or Pillow decodes it."""

import contextlib
import struct
from typing import BinaryIO

from PIL.ExifTags import Base as Tag

from engine.decoding.containers import iter_tiff_directories, read_span
from engine.decoding.file_types import is_raw

#: JPEG, PNG, GIF, BMP, WebP, JPEG XL (twice) and BigTIFF (twice).
_IMAGE_SIGNATURES = (
    b"\xff\xd8", b"\x89PNG", b"GIF8", b"BM", b"RIFF", b"\xff\x0a", b"\0\0\0\x0cJXL ",
    b"II+\0", b"MM\0+",
)  # fmt: skip
#: Fujifilm, Minolta, Olympus (three), Panasonic and Canon's CRW.
_RAW_SIGNATURES = (b"FUJIFILM", b"\0MRM", b"IIRO", b"IIRS", b"MMOR", b"IIU\0", b"II\x1a\0")
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*")
#: The photometric interpretations of sensor data: a color filter array, and linear raw.
_SENSOR_INTERPRETATIONS = (32803, 34892)


def has_raw_content(file: BinaryIO, name: str) -> bool:
    """Return whether `file` is a camera RAW file.

    The extension of `name` decides only where the bytes cannot: some RAW formats have no signature,
    and some are indistinguishable from a camera's TIFF.
    """
    prefix = read_span(file, (0, 12))
    if prefix.startswith(_IMAGE_SIGNATURES):
        return False
    if prefix[4:8] == b"ftyp":
        return prefix[8:] == b"crx "
    if prefix.startswith(_RAW_SIGNATURES):
        return True
    if prefix.startswith(_TIFF_SIGNATURES):
        if prefix[8:11] == b"CR\x02":
            return True
        with contextlib.suppress(OSError, ValueError, KeyError, SyntaxError, struct.error):
            directories = list(iter_tiff_directories(file))
            interpretations = [item.get(Tag.PhotometricInterpretation) for item in directories]
            if any(value in _SENSOR_INTERPRETATIONS for value in interpretations):
                return True
            is_single_image = len(directories) == 1 and interpretations[0] is not None
            if is_single_image and Tag.Make not in directories[0]:
                return False
    return is_raw(name)


def is_proprietary_raw(file: BinaryIO, name: str) -> bool:
    """Return whether the TIFF-based `file` is a RAW file in a format other than DNG."""
    return has_raw_content(file, name) and Tag.DNGVersion not in next(iter_tiff_directories(file))
