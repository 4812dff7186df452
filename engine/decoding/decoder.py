"""Decodes a photo once into the model's input, a thumbnail and a perceptual hash.

Run these functions in a `ProcessPool`: the decoders are C code that a corrupt file can crash.
"""

import errno
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from io import BytesIO
from typing import Any

from PIL import Image
lazy import numpy as np
lazy from numpy.typing import NDArray

from engine.decoding.color_conversion import convert_to_eight_bits, convert_to_srgb
from engine.decoding.color_spaces import detect_color_space
from engine.decoding.containers import read_span
from engine.decoding.errors import translate_errors
from engine.decoding.file_types import is_video
from engine.decoding.format_detection import has_raw_content
from engine.decoding.header import compute_content_hash
from engine.decoding.image_opener import (
    ORIENTATION_TRANSPOSES,
    open_file,
    open_header,
    read_orientation,
)
from engine.decoding.jpeg_scans import estimate_coefficient_bytes, open_unterminated_jpeg
from engine.records import ImageTask
from engine.similarity.perceptual_hash import compute_perceptual_hash
from engine.system.memory_budget import guard_allocation
lazy from engine.decoding.raw import decode_raw
lazy from engine.video.sampling import decode_still

# A `type` alias is evaluated on demand. A plain field annotation would import NumPy.
type Pixels = NDArray[np.uint8]

THUMBNAIL_SIDE = 320
# Some cameras' embedded previews are slightly smaller, and 70 times cheaper to decode.
MIN_THUMBNAIL_SOURCE_SIDE = 256
_FULL_RESOLUTION = 1 << 30
# Pillow's 4 bytes, and as many for the decoder's buffer or a converted copy.
_BYTES_PER_PIXEL = 8


@dataclass(frozen=True, slots=True)
class DecodedPhoto:
    """`pixels` is uint8 [size, size, 3]: the whole upright image, resized without cropping."""

    pixels: Pixels | None
    thumbnail: bytes | None
    perceptual_hash: bytes
    #: The result of each `ImageTask`, by name.
    analyses: dict[str, Any] = field(default_factory=dict)


def decode_photo(
    path: str,
    size: int | None,
    with_thumbnail: bool = True,
    expected_hash: str | None = None,
    tasks: Sequence[ImageTask] = (),
    time_ms: int | None = None,
) -> DecodedPhoto:
    """Decode `path`. `size` is the side of the model's input, or None to omit the pixels.

    The pixels do not depend on `with_thumbnail`. A file whose content hash differs from
    `expected_hash` is rejected, so that no cache stores one image under the key of another. Raise
    `UnreadablePhotoError` for invalid content, and `OSError` if the file is inaccessible.
    `time_ms` is as in `open_upright`.
    """
    check_content_hash(path, expected_hash)
    long_side = max([MIN_THUMBNAIL_SOURCE_SIDE, *(task.input_size for task in tasks)])
    image = open_upright(path, size or 1, long_side, time_ms)
    analyses = {task.name: task.analyze_image(image) for task in tasks}
    if tasks and (factor := int(_compute_oversampling(image, size or 1, THUMBNAIL_SIDE) / 1.5)) > 1:
        # Filtering the tasks' larger image down would cost more than decoding it did.
        image = image.reduce(factor)
    return replace(build_decoded_photo(image, size, with_thumbnail), analyses=analyses)


def check_content_hash(path: str, expected_hash: str | None) -> None:
    if expected_hash and compute_content_hash(path) != expected_hash:
        raise OSError(errno.ESTALE, "It has changed since it was scanned")


def resize_for_model(image: Image.Image, size: int) -> Image.Image:
    return image.resize((size, size), Image.Resampling.BILINEAR)


def build_decoded_photo(image: Image.Image, size: int | None, with_thumbnail: bool) -> DecodedPhoto:
    """Derive the result of `decode_photo` from the upright sRGB `image`."""
    pixels = None
    hash_source = image
    if size:
        hash_source = resize_for_model(image, size)
        pixels = np.array(hash_source)
    jpeg = None
    if with_thumbnail:
        hash_source = _scale_to_fit(image, THUMBNAIL_SIDE)
        encoded = BytesIO()
        hash_source.save(encoded, "JPEG", quality=80)
        jpeg = encoded.getvalue()
    return DecodedPhoto(pixels, jpeg, compute_perceptual_hash(hash_source))


def decode_preview(
    path: str, long_side: int | None, time_ms: int | None = None
) -> tuple[int, int, bytes]:
    """Return the width, height and packed RGB rows, scaled down to `long_side` if given."""
    if long_side:
        image = _scale_to_fit(open_upright(path, 1, long_side, time_ms), long_side)
    else:
        image = open_upright(path, time_ms=time_ms)
    return image.width, image.height, image.tobytes()


def open_upright(
    path: str, min_short_side: int | None = None, min_long_side: int = 0, time_ms: int | None = None
) -> Image.Image:
    """Decode `path` to an upright 8-bit sRGB image with no metadata.

    The cheapest resolution is used whose sides reach `min_short_side` and `min_long_side`, if the
    photo is that large. A `min_short_side` of None selects full resolution. Raise the same errors
    as `decode_photo`. A video gives its frame at `time_ms`, or its poster frame if that is None.
    """
    short_side = min_short_side or _FULL_RESOLUTION
    if is_video(path):
        return decode_still(path, time_ms, short_side, min_long_side)
    with translate_errors(), open_file(path) as file:
        if has_raw_content(file, path):
            image, orientation = decode_raw(path, short_side, min_long_side)
        else:
            image = open_header(file)
            orientation = read_orientation(image)
        try:
            return load_normalized(image, orientation, short_side, min_long_side)
        except OSError as error:
            is_truncated_jpeg = read_span(file, (0, 2)) == b"\xff\xd8" and "truncated" in str(error)
            if not is_truncated_jpeg or (padded_image := open_unterminated_jpeg(file)) is None:
                raise
        return load_normalized(padded_image, orientation, short_side, min_long_side)


def load_normalized(
    image: Image.Image, orientation: int, short_side: int, long_side: int
) -> Image.Image:
    """Load `image` at reduced resolution, convert it to sRGB and apply `orientation`."""
    profile = image.info.get("icc_profile") or detect_color_space(image)
    coefficient_bytes = estimate_coefficient_bytes(image)
    request_draft(image, short_side, long_side)
    with guard_allocation(coefficient_bytes + _BYTES_PER_PIXEL * image.width * image.height):
        image.load()
    image = convert_to_eight_bits(image)
    # Box reduction is much cheaper than filtering, and invisible down to twice the target size.
    if (factor := int(_compute_oversampling(image, short_side, long_side) / 2)) > 1:
        image = image.reduce(factor)
    image = convert_to_srgb(image, profile)
    if orientation in ORIENTATION_TRANSPOSES:
        image = image.transpose(ORIENTATION_TRANSPOSES[orientation])
    elif image.format:
        image = image.copy()
    image.info = {}
    return image


def request_draft(image: Image.Image, short_side: int, long_side: int) -> None:
    """Set the unloaded `image` to its decoder's smallest size whose sides reach these."""
    if (oversampling := _compute_oversampling(image, short_side, long_side)) > 1:
        image.draft(None, (round(image.width / oversampling), round(image.height / oversampling)))


def _compute_oversampling(image: Image.Image, short_side: int, long_side: int) -> float:
    return min(min(image.size) / short_side, max(image.size) / max(long_side, 1))


def _scale_to_fit(image: Image.Image, long_side: int) -> Image.Image:
    scale = long_side / max(image.size)
    if scale >= 1:
        return image
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    # Hamming is as cheap as bilinear, and as sharp as bicubic when shrinking.
    return image.resize(size, Image.Resampling.HAMMING)
