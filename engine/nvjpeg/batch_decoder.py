"""Decodes batches of plain JPEGs with nvJPEG. Run it in a `ProcessPool`, like the CPU's decoders.

The GPU replaces only libjpeg's reduced decode. Color, orientation, resizing and the thumbnail are
the code of `engine.decoding.decoder`.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from itertools import batched
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from engine.decoding.color_spaces import detect_color_space
from engine.decoding.decoder import (
    MIN_THUMBNAIL_SOURCE_SIDE,
    DecodedPhoto,
    build_decoded_photo,
    decode_photo,
    load_normalized,
    request_draft,
)
from engine.decoding.header import compute_content_hash
from engine.decoding.image_opener import open_file, open_header, read_orientation
from engine.errors import TagwrightError
from engine.inference.devices import check_agreement, set_thread_count
from engine.records import PhotoRef, format_error

#: File reads, nvJPEG and Pillow all release the GIL, so threads overlap them.
THREAD_COUNT = 4
PHOTOS_PER_CALL = 8
#: nvJPEG outputs full resolution. Larger photos are left to the CPU to bound the GPU's memory.
MAX_PIXELS = 26_000_000
#: A photo that libjpeg would reduce by less than this is small, and cheap to decode on the CPU.
MIN_REDUCTION = 4
#: The allowed relative error. libjpeg reduces before color conversion, and the GPU after it.
PIXEL_TOLERANCE = 0.03

_EDGE_WIDTH = 2
_YCBCR_COMPONENT_IDS = [1, 2, 3]
_END_OF_IMAGE = b"\xff\xd9"

# The chroma subsamplings on which this process has agreed with the CPU.
_verified_subsamplings: set[tuple[tuple[int, int], ...]] = set()


class _PlainJpeg(NamedTuple):
    """`header` is the opened file, without pixels. `reduction` is libjpeg's scale denominator."""

    path: str
    data: Tensor
    header: Image.Image
    reduction: int
    subsampling: tuple[tuple[int, int], ...]


def decode_jpegs(
    photos: Sequence[PhotoRef], size: int, device: torch.device
) -> list[DecodedPhoto | None]:
    """Return what `decode_photo` would for each of `photos`, or None to leave it to the CPU.

    Raise `TagwrightError` if `device` fails, or disagrees with the CPU on the first photo of a
    chroma subsampling. A call without `photos` only initializes the process.
    """
    try:
        _load_decoder()
        torch.zeros(1, device=device).cpu()  # Raises if an earlier error broke the CUDA context.
        batches = batched(photos, PHOTOS_PER_CALL, strict=False)
        results = _get_executor().map(partial(_decode_batch, size=size, device=device), batches)
        return [photo for batch in results for photo in batch]
    except Exception as error:
        raise TagwrightError(format_error(error)) from error


@cache
def _get_executor() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREAD_COUNT, "nvjpeg", set_thread_count, (1,))


@cache
def _load_decoder() -> Callable[..., list[Tensor]]:
    """Return TorchCodec's `decode_jpeg` if it is installed, else torchvision's deprecated one."""
    module_name = "torchcodec.decoders" if find_spec("torchcodec") else "torchvision.io"
    return import_module(module_name).decode_jpeg


def _decode_batch(
    photos: Sequence[PhotoRef], size: int, device: torch.device
) -> list[DecodedPhoto | None]:
    results: list[DecodedPhoto | None] = [None] * len(photos)
    jpegs = {i: jpeg for i, photo in enumerate(photos) if (jpeg := _read_plain_jpeg(photo, size))}
    if not jpegs:
        return results
    try:
        reduced_images = _decode_reduced(list(jpegs.values()), device)
    except RuntimeError:
        if not _verified_subsamplings:
            raise
        return results  # A damaged file or a full GPU. The CPU's decoder identifies the former.
    for (index, jpeg), pixels in zip(jpegs.items(), reduced_images, strict=True):
        image = Image.fromarray(pixels.numpy())
        image.info["icc_profile"] = jpeg.header.info.get("icc_profile") or detect_color_space(
            jpeg.header
        )
        orientation = read_orientation(jpeg.header)
        image = load_normalized(image, orientation, size, MIN_THUMBNAIL_SOURCE_SIDE)
        results[index] = photo = build_decoded_photo(image, size, with_thumbnail=True)
        if jpeg.subsampling not in _verified_subsamplings:
            _verify_pixels(photo, decode_photo(jpeg.path, size, with_thumbnail=False))
            _verified_subsamplings.add(jpeg.subsampling)
    return results


def _verify_pixels(actual: DecodedPhoto, expected: DecodedPhoto) -> None:
    """Raise `RuntimeError` unless the pixels agree within `PIXEL_TOLERANCE`."""

    def to_comparable(photo: DecodedPhoto) -> Tensor:
        # libjpeg's edge pixels include the encoder's padding, which some cameras leave black.
        pixels = torch.tensor(photo.pixels)[_EDGE_WIDTH:-_EDGE_WIDTH, _EDGE_WIDTH:-_EDGE_WIDTH]
        # With the negative included, the tolerance does not shrink for a dark photo.
        return torch.stack([pixels, 255 - pixels])

    check_agreement(to_comparable(actual), to_comparable(expected), PIXEL_TOLERANCE)


def _decode_reduced(jpegs: Sequence[_PlainJpeg], device: torch.device) -> list[Tensor]:
    """Return each of `jpegs`, reduced on `device`, as uint8 [height, width, 3] on the CPU."""
    images = _load_decoder()([jpeg.data for jpeg in jpegs], mode="RGB", device=device)
    reduced_images = [
        functional.avg_pool2d(image.half(), jpeg.reduction, ceil_mode=True)
        .round_()
        .permute(1, 2, 0)
        .to(torch.uint8, memory_format=torch.contiguous_format)
        for image, jpeg in zip(images, jpegs, strict=True)
    ]
    return [image.cpu() for image in reduced_images]


def _read_plain_jpeg(photo: PhotoRef, size: int) -> _PlainJpeg | None:
    """Read `photo` if it is a large, complete, unchanged baseline JPEG in YCbCr."""
    assert photo.path
    try:
        with open_file(photo.path) as file:
            header = open_header(file)
            layers = getattr(header, "layer", ())
            if (
                [component_id for component_id, *_ in layers] != _YCBCR_COMPONENT_IDS
                or header.info.get("progressive")
                or header.info.get("adobe_transform") == 0
                or header.width * header.height > MAX_PIXELS
            ):
                return None
            scan_offset, full_width = file.tell(), header.width
            request_draft(header, size, MIN_THUMBNAIL_SOURCE_SIDE)
            reduction = round(full_width / header.width)
            if reduction < MIN_REDUCTION or compute_content_hash(photo.path) != photo.content_hash:
                return None
            data = bytearray(file.seek(0, os.SEEK_END))
            file.seek(0)
            file.readinto(data)  # type: ignore[attr-defined]
    except Exception:  # The CPU's decoder reports the cause.
        return None
    # nvJPEG would fill in a truncated file without an error.
    if data.rfind(_END_OF_IMAGE, scan_offset) < 0:
        return None
    subsampling = tuple((horizontal, vertical) for _, horizontal, vertical, _ in layers)
    tensor = torch.frombuffer(data, dtype=torch.uint8)
    return _PlainJpeg(photo.path, tensor, header, reduction, subsampling)
