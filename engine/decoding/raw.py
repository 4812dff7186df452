"""Decodes camera RAW files with LibRaw, from the embedded preview if it is large enough."""

import contextlib
import os
import sys
from collections.abc import Iterator
from io import BytesIO
from typing import NamedTuple

import rawpy
from PIL import ExifTags, Image

from engine.decoding.errors import UnreadablePhotoError, is_out_of_memory
from engine.decoding.file_types import check_dimensions
from engine.decoding.image_opener import ORIENTATION_TRANSPOSES, open_file, open_header, read_exif
from engine.system.memory_budget import guard_allocation

#: LibRaw's flip as an EXIF orientation.
_ORIENTATIONS = {0: 1, 1: 2, 2: 4, 3: 3, 4: 5, 5: 8, 6: 6, 7: 7}
_MIN_FALLBACK_PREVIEW_SIDE = 512


class OrientedImage(NamedTuple):
    """An image and the EXIF orientation that remains to be applied to it."""

    image: Image.Image
    orientation: int


@contextlib.contextmanager
def open_raw(path: str) -> Iterator[rawpy.RawPy]:
    """Open `path` with LibRaw, reading only the header."""
    with open_file(path) as file, rawpy.RawPy() as raw:
        try:
            if sys.platform != "win32" and os.fsencode(path) != path.encode(errors="replace"):
                # rawpy accepts only paths that are valid UTF-8.
                raw.open_file(f"/dev/fd/{file.fileno()}")
            else:
                raw.open_file(path)
        except rawpy.LibRawError:
            raise UnreadablePhotoError(
                "it is not a RAW file of a known camera, or its picture data is missing"
            ) from None
        check_dimensions(raw.sizes.raw_width, raw.sizes.raw_height)
        yield raw


def get_raw_orientation(raw: rawpy.RawPy) -> int:
    return _ORIENTATIONS.get(raw.sizes.flip, 1)


def read_capture_time(raw: rawpy.RawPy) -> str | None:
    """Return the capture time in EXIF format. Reads the sensor data, so use it as a last resort."""
    with contextlib.suppress(rawpy.LibRawError):
        if (timestamp := raw.other.timestamp).year > 1970:
            return f"{timestamp:%Y:%m:%d %H:%M:%S}"
    return None


def decode_raw(path: str, short_side: int, long_side: int) -> OrientedImage:
    """Decode `path` with sides of at least `short_side` and `long_side`, if it is that large."""

    def is_large_enough(width: int, height: int) -> bool:
        return min(width, height) >= short_side and max(width, height) >= long_side

    with open_raw(path) as raw:
        sizes = raw.sizes
        preview = _extract_preview(raw)
        # A full-size preview is a few pixels smaller than the sensor.
        if preview and (
            is_large_enough(*preview.image.size)
            or max(preview.image.size) >= 0.9 * max(sizes.width, sizes.height)
        ):
            return preview
        half_size = is_large_enough(sizes.width // 2, sizes.height // 2)
        # The sensor data takes 2 bytes a pixel, and LibRaw's image and the copies of it 16 more.
        bytes_per_pixel = 2 + 16 // (4 if half_size else 1)
        try:
            with guard_allocation(bytes_per_pixel * sizes.width * sizes.height):
                pixels = raw.postprocess(half_size=half_size, use_camera_wb=True)
        except rawpy.LibRawError as error:
            if is_out_of_memory(error):
                raise MemoryError from error
            # LibRaw extracts previews for some cameras whose compression it cannot decode.
            if preview and max(preview.image.size) >= _MIN_FALLBACK_PREVIEW_SIDE:
                return preview
            raise UnreadablePhotoError("its picture data is damaged or missing") from None
    return OrientedImage(Image.fromarray(pixels.squeeze(2) if pixels.shape[2] == 1 else pixels), 1)


def _extract_preview(raw: rawpy.RawPy) -> OrientedImage | None:
    try:
        embedded = raw.extract_thumb()
        if not isinstance(embedded.data, bytes):
            return OrientedImage(Image.fromarray(embedded.data), get_raw_orientation(raw))
        image = open_header(BytesIO(embedded.data))
    except rawpy.LibRawError, UnreadablePhotoError, TypeError:
        return None
    orientation = read_exif(image).get(ExifTags.Base.Orientation)
    return OrientedImage(
        image, orientation if orientation in ORIENTATION_TRANSPOSES else get_raw_orientation(raw)
    )
