"""Opens a photo's header with Pillow, within the size limits, and reads its orientation."""

import contextlib
import errno
import functools
import os
from typing import BinaryIO, override

from PIL import ExifTags, Image, JpegImagePlugin, UnidentifiedImageError
lazy import pillow_heif

from engine.decoding import containers, jxl
from engine.decoding.errors import UnreadablePhotoError
from engine.decoding.file_types import (
    check_dimensions,
    check_file_size,
    is_cloud_placeholder,
    is_video,
)

# Pillow's limit rejects real phone photos. `check_dimensions` replaces it.
Image.MAX_IMAGE_PIXELS = None

#: The transpose that makes an image upright, by EXIF orientation.
ORIENTATION_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class _LenientJpegFile(JpegImagePlugin.JpegImageFile):
    """The first frame of a JPEG. The base class rejects files with a corrupt EXIF resolution."""

    @override
    def _read_dpi_from_exif(self) -> None:
        pass


def open_file(path: str) -> BinaryIO:
    """Open `path` for reading. Reject cloud placeholders, empty files and oversized photos."""
    stat_result = os.stat(path)  # noqa: PTH116
    if is_cloud_placeholder(stat_result):
        raise OSError(errno.EAGAIN, "It is in the cloud only, and opening it would download it")
    check_file_size(stat_result.st_size, has_limit=not is_video(path))
    return open(path, "rb")  # noqa: PTH123


def open_header(file: BinaryIO) -> Image.Image:
    """Open `file`, detecting its format from its content. Only JPEG XL is decoded eagerly."""
    file_size = file.seek(0, os.SEEK_END)
    prefix = containers.read_span(file, (0, 12))
    # The explicit list excludes Pillow's other plugins, one of which runs Ghostscript.
    formats = ["PNG", "GIF", "BMP", "TIFF", "WEBP"]
    if prefix[4:8] == b"ftyp":
        _register_heif()
        formats = ["AVIF", "HEIF"]
    elif jxl.is_jxl(file):
        return jxl.decode_image(file, file_size)
    file.seek(0)
    try:
        image = (
            _LenientJpegFile(file)
            if prefix[:2] == b"\xff\xd8"
            else Image.open(file, formats=formats)
        )
    except UnidentifiedImageError, SyntaxError:
        raise UnreadablePhotoError("it is not a photo, or its header is damaged") from None
    check_dimensions(*image.size)
    if image.format == "PNG":
        image.info |= containers.read_png_metadata(file, file_size)
    elif image.format == "AVIF":
        # The same key that the HEIF plugin sets.
        with contextlib.suppress(KeyError):
            image.info["nclx_profile"] = containers.read_heif_color_space(file, file_size)
    return image


def read_exif(image: Image.Image) -> Image.Exif:
    """Return the EXIF data of `image`, empty if it is corrupt: the pixels are still usable."""
    with contextlib.suppress(Exception):
        # Bypasses the PNG plugin's override, which decodes the whole image first.
        return Image.Image.getexif(image)
    return Image.Exif()


def read_orientation(image: Image.Image) -> int:
    """Return the EXIF orientation, 1 to 8, that remains to be applied to the decoded `image`."""
    # These decoders apply the orientation themselves, and report the rotated size.
    if image.format in ("TIFF", "HEIF"):
        return 1
    with contextlib.suppress(Exception):
        if (value := read_exif(image).get(ExifTags.Base.Orientation)) in ORIENTATION_TRANSPOSES:
            return int(value)
    return 1


@functools.cache
def _register_heif() -> None:
    pillow_heif.register_heif_opener(depth_images=False, aux_images=False)
