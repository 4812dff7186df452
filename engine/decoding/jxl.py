"""JPEG XL support, which requires the optional `jxl` extra.

The Pillow plugin decodes the whole image on open, omits XMP, and fails on a transcoded JPEG with
edited metadata. Only its decoder is therefore used, on the bare codestream.
"""

from typing import BinaryIO

from PIL import Image
lazy import brotli
lazy import pillow_jxl

from engine.decoding.containers import Span, iter_boxes, read_span
from engine.decoding.errors import UnreadablePhotoError
from engine.decoding.file_types import check_dimensions
from engine.system.memory_budget import guard_allocation

_CODESTREAM_SIGNATURE = b"\xff\x0a"
_ASPECT_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
# libjxl decodes to three float32 planes, which are then converted and copied.
_DECODER_BYTES_PER_PIXEL = 20
_MAX_METADATA_BYTES = 64 * 2**20


def is_jxl(file: BinaryIO) -> bool:
    prefix = read_span(file, (0, 8))
    return prefix[:2] == _CODESTREAM_SIGNATURE or prefix[4:] == b"JXL "


def find_codestream(file: BinaryIO, file_size: int) -> tuple[list[Span], tuple[int, int]]:
    """Return the codestream's spans and the displayed size. Raise if the extra is missing."""
    try:
        _ = brotli.Decompressor, pillow_jxl.Decoder  # Resolves the lazy imports.
    except ImportError:
        raise UnreadablePhotoError(
            'JPEG XL needs the "jxl" extra; install it and run "tagwright problems --retry"'
        ) from None
    spans = [(0, file_size)]
    if read_span(file, (0, 2)) != _CODESTREAM_SIGNATURE:
        # A `jxlp` box starts with a 4-byte sequence number.
        header_sizes = {b"jxlc": 0, b"jxlp": 4}
        spans = [
            (start + header_sizes[kind], size - header_sizes[kind])
            for kind, (start, size) in iter_boxes(file, (0, file_size))
            if kind in header_sizes and size >= header_sizes[kind]
        ]
    start = b"".join(read_span(file, (offset, min(size, 16))) for offset, size in spans[:16])
    if not start.startswith(_CODESTREAM_SIGNATURE):
        raise UnreadablePhotoError("its picture data is damaged or missing")
    width, height = _parse_displayed_size(start)
    check_dimensions(width, height)
    return spans, (width, height)


def decode_image(file: BinaryIO, file_size: int) -> Image.Image:
    """Decode the image at full resolution. The decoder applies the orientation."""
    spans, (width, height) = find_codestream(file, file_size)
    data = b"".join(read_span(file, span) for span in spans)
    with guard_allocation(_DECODER_BYTES_PER_PIXEL * width * height):
        _, image_info, pixels, profile, *_ = pillow_jxl.Decoder()(data)
    mode = "F" if image_info.mode == "F;16" else image_info.mode  # The decoder widens float16.
    image = Image.frombytes(mode, (image_info.width, image_info.height), pixels)
    image.info["icc_profile"] = profile
    return image


def read_metadata(file: BinaryIO, file_size: int) -> tuple[bytes, bytes | None]:
    """Return the EXIF block and the XMP packet."""
    payloads = {}
    for kind, (offset, size) in (
        iter_boxes(file, (0, file_size)) if read_span(file, (0, 2)) != _CODESTREAM_SIGNATURE else ()
    ):
        if kind in (b"Exif", b"xml "):
            payloads[kind] = read_span(file, (offset, size))
        elif kind == b"brob" and (inner_type := read_span(file, (offset, 4))) in (b"Exif", b"xml "):
            compressed = file.read(size - 4)
            try:
                payloads[inner_type] = brotli.Decompressor().process(
                    compressed, output_buffer_limit=_MAX_METADATA_BYTES
                )
            except brotli.error:
                payloads[inner_type] = compressed
    exif = payloads.get(b"Exif", b"")
    # The box should start with the offset of the TIFF header, which some encoders omit.
    if exif[:2] not in (b"II", b"MM"):
        exif = exif[4 + int.from_bytes(exif[:4]) :]
    return exif, payloads.get(b"xml ")


def _parse_displayed_size(prefix: bytes) -> tuple[int, int]:
    """Parse the codestream's SizeHeader and the orientation that follows it."""
    bits = int.from_bytes(prefix[2:], "little")

    def read_bits(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    def read_dimension(is_small: int) -> int:
        return 8 * (read_bits(5) + 1) if is_small else read_bits((9, 13, 18, 30)[read_bits(2)]) + 1

    is_small = read_bits(1)
    height = read_dimension(is_small)
    if ratio := read_bits(3):
        numerator, denominator = _ASPECT_RATIOS[ratio - 1]
        width = height * numerator // denominator
    else:
        width = read_dimension(is_small)
    all_default, extra_fields, orientation = read_bits(1), read_bits(1), read_bits(3) + 1
    return (
        (height, width) if not all_default and extra_fields and orientation > 4 else (width, height)
    )
