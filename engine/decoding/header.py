"""Reads a photo's content hash, dimensions and metadata without decoding its pixels.

The content hash covers the image data and everything that affects its rendering. It excludes the
metadata, so adding a keyword does not change it.
"""

import contextlib
import hashlib
import os
import struct
from dataclasses import dataclass, field
from io import BytesIO
from typing import BinaryIO

from PIL import ExifTags, Image, TiffTags

from engine.decoding import containers, jxl
from engine.decoding.containers import Span, iter_boxes, read_span
from engine.decoding.errors import UnreadablePhotoError, translate_errors
from engine.decoding.exif_tags import LazyTags
from engine.decoding.file_types import is_video
from engine.decoding.format_detection import has_raw_content
from engine.decoding.image_opener import open_file, open_header, read_exif, read_orientation
from engine.decoding.png_text import PROFILE_PREFIX, XMP_KEYWORDS, read_png_blocks
lazy from engine.decoding.raw import get_raw_orientation, open_raw, read_capture_time
lazy from engine.video.header import read_video_header
lazy from engine.video.structure import compute_video_hash

_Tag = ExifTags.Base

# Compressed data and sensor data are sampled: an edit to the former shifts all subsequent bytes and
# changes the size, and the latter is noisy throughout. Uncompressed pixels can change locally, so
# they are hashed in full.
_SAMPLE_COUNT = 8
_SAMPLE_BYTES = 16 * 1024
_BLOCK_BYTES = 1024 * 1024

_CANON_METADATA_UUID = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
_XMP_UUID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_IPTC_RESOURCE = 0x0404


@dataclass(slots=True)
class PhotoHeader:
    """`width` and `height` are as displayed. `exif` merges IFD0 and the Exif IFD.

    `earlier_xmp` has a JPEG's or PNG's other packets. `extended_xmp` is a JPEG's overflow.
    `error_message` is set for a RAW file with readable metadata but unreadable image data.
    """

    content_hash: str = ""
    width: int = 0
    height: int = 0
    exif: LazyTags = field(default_factory=LazyTags)
    xmp: bytes | None = None
    iptc: bytes | None = None
    error_message: str | None = None
    earlier_xmp: tuple[bytes, ...] = ()
    extended_xmp: bytes = b""
    #: The GPS IFD.
    gps: LazyTags = field(default_factory=LazyTags)
    #: The text chunks of a PNG, by keyword.
    png_text: dict[str, str] = field(default_factory=dict)
    #: In seconds, for a video. None for a still.
    duration: float | None = None
    #: The metadata of a video's container, by lowercase key.
    video_tags: dict[str, str] = field(default_factory=dict)

    @property
    def orientation(self) -> int:
        """The EXIF orientation, from 1 to 8."""
        value = self.exif.get(_Tag.Orientation)
        return int(value) if value in range(1, 9) else 1


def compute_content_hash(path: str) -> str:
    """Return 32 hexadecimal digits that identify the image. Raise as `read_header` does."""
    if is_video(path):
        with translate_errors(), open_file(path) as file:
            return compute_video_hash(file)
    return read_header(path).content_hash


def read_header(path: str) -> PhotoHeader:
    """Read the header of `path`.

    Raise `UnreadablePhotoError` for invalid content, and `OSError` if the file is inaccessible.
    """
    return read_video_header(path) if is_video(path) else read_file_header(path, path)


def read_file_header(path: str, name: str) -> PhotoHeader:
    """Read the header of `path` as that of a file called `name`. Raise as `read_header` does."""
    with translate_errors(), open_file(path) as file:
        file_size = os.fstat(file.fileno()).st_size
        if has_raw_content(file, name):
            return _read_raw_header(path, file, file_size)
        return (
            _read_jxl_header(file, file_size)
            if jxl.is_jxl(file)
            else _read_image_header(file, file_size)
        )


def _read_image_header(file: BinaryIO, file_size: int) -> PhotoHeader:
    image = open_header(file)
    spans, sampled = [(0, file_size)], True
    attributes: object = None
    if image.format == "JPEG":
        # Pillow leaves the file position at the start of the scan data.
        spans = [(file.tell(), file_size - file.tell())]
        attributes = [list(table) for table in getattr(image, "quantization", {}).values()]
    elif image.format == "PNG":
        spans, attributes = containers.find_png_image_data(file, file_size)
    elif image.format == "WEBP":
        spans = containers.find_webp_image_data(file, file_size)
    elif image.format in ("HEIF", "AVIF"):
        # An image sequence has no items.
        with contextlib.suppress(KeyError):
            spans, attributes = containers.find_heif_image_data(file, file_size)
    elif image.format == "TIFF":
        tags = image.tag_v2  # type: ignore[attr-defined]
        spans, sampled = containers.get_strips(tags), False
        rendering_tags = _Tag.Orientation, _Tag.PhotometricInterpretation, _Tag.ColorMap
        attributes = [tags.get(tag) for tag in rendering_tags]
    elif image.format == "GIF":
        spans, image.info["xmp"] = containers.split_gif(file, file_size)
        sampled = False
    else:
        sampled = False
    header = _read_metadata(image)
    if image.format == "PNG":
        _add_png_metadata(header, image, file, file_size)
    orientation = read_orientation(image)
    header.width, header.height = image.size if orientation < 5 else image.size[::-1]
    profile = image.info.get("icc_profile")
    attributes = (
        attributes,
        image.size,
        orientation,
        isinstance(profile, bytes) and _compute_sha256(profile),
    )
    header.content_hash = hash_image_data(file, file_size, spans, attributes, sampled=sampled)
    return header


def _read_jxl_header(file: BinaryIO, file_size: int) -> PhotoHeader:
    spans, size = jxl.find_codestream(file, file_size)
    exif_block, xmp = jxl.read_metadata(file, file_size)
    exif = Image.Exif()
    with contextlib.suppress(Exception):
        exif.load(exif_block)
    header = _parse_exif(exif)
    header.xmp, (header.width, header.height) = xmp, size
    header.content_hash = hash_image_data(file, file_size, spans, None, sampled=True)
    return header


def _read_raw_header(path: str, file: BinaryIO, file_size: int) -> PhotoHeader:
    header, spans, orientation = PhotoHeader(), [], 1
    prefix = read_span(file, (0, 92))
    is_known_container = True
    with contextlib.suppress(OSError, ValueError, KeyError, SyntaxError, struct.error):
        if prefix.startswith(b"FUJIFILM"):
            offset, size = struct.unpack(">II", prefix[84:])
            spans = [struct.unpack(">II", read_span(file, (100, 8)))]
            with contextlib.suppress(UnreadablePhotoError):
                header = _read_metadata(open_header(BytesIO(read_span(file, (offset, size)))))
        elif prefix[4:8] == b"ftyp":
            header, spans = _read_cr3_boxes(file, file_size)
        elif prefix[:2] in (b"II", b"MM") and prefix[6:10] != b"HEAP":
            header = _parse_exif(containers.read_tiff_directory(file))
            spans = containers.find_sensor_strips(file)
        else:
            is_known_container = False
    try:
        with open_raw(path) as raw:
            size, orientation = (raw.sizes.width, raw.sizes.height), get_raw_orientation(raw)
            if not is_known_container:
                header.exif.add_directory({_Tag.DateTimeOriginal: read_capture_time(raw)})
    except UnreadablePhotoError as error:
        size = header.exif.get(_Tag.ExifImageWidth), header.exif.get(_Tag.ExifImageHeight)
        if not all(isinstance(side, int) for side in size):
            raise
        header.error_message = str(error)
    header.width, header.height = size if orientation < 5 else size[::-1]
    # Spans this small are a preview, not the sensor data. A preview may be black, so the whole file
    # is sampled instead.
    sensor_bytes = sum(size for offset, size in spans if offset < file_size)
    if 8 * sensor_bytes < min(file_size, header.width * header.height):
        spans = [(0, file_size)]
    header.content_hash = hash_image_data(file, file_size, spans, orientation, sampled=True)
    return header


def _read_cr3_boxes(file: BinaryIO, file_size: int) -> tuple[PhotoHeader, list[Span]]:
    """Read a CR3 file, which stores its EXIF IFDs as TIFF files inside the `moov` box."""
    header, spans = PhotoHeader(), []
    top_level_boxes = list(iter_boxes(file, (0, file_size)))
    for kind, (start, size) in top_level_boxes + list(
        iter_boxes(file, dict(top_level_boxes)[b"moov"])
    ):
        name = read_span(file, (start, 16)) if kind == b"uuid" else kind
        if name == b"mdat":
            spans.append((start, size))
        elif name == _XMP_UUID:
            header.xmp = file.read(size - 16)
        elif name == _CANON_METADATA_UUID:
            for inner_type, span in iter_boxes(file, (start + 16, size - 16)):
                if inner_type in (b"CMT1", b"CMT2"):
                    header.exif.add_directory(
                        containers.read_tiff_directory(BytesIO(read_span(file, span)))
                    )
                elif inner_type == b"CMT4":
                    header.gps.add_directory(
                        containers.read_tiff_directory(BytesIO(read_span(file, span)))
                    )
    return header, spans


def _read_metadata(image: Image.Image) -> PhotoHeader:
    header = _parse_exif(read_exif(image))
    xmp = image.info.get("xmp")
    # Outside a TIFF file, the XMP in the EXIF block may be an older copy.
    header.xmp = header.xmp if image.format == "TIFF" else xmp or header.xmp
    if image.format == "JPEG" and xmp:
        header.earlier_xmp = tuple(_get_jpeg_segments(image, containers.XMP_SIGNATURE)[:-1])
        portions = _get_jpeg_segments(image, containers.EXTENDED_XMP_SIGNATURE)
        header.extended_xmp = containers.assemble_extended_xmp(xmp, portions)
    iptc = image.info.get("photoshop", {}).get(_IPTC_RESOURCE)
    header.iptc = iptc or header.iptc
    return header


def _get_jpeg_segments(image: Image.Image, signature: bytes) -> list[bytes]:
    """Return the contents of the application segments that start with `signature`."""
    payloads = (payload for _, payload in image.applist)  # type: ignore[attr-defined]
    return [payload[len(signature) :] for payload in payloads if payload.startswith(signature)]


def _parse_exif(exif: Image.Exif) -> PhotoHeader:
    header = PhotoHeader()
    # Writers declare these two tags as text, bytes or numbers, so they are read as raw bytes.
    if exif._info:
        exif._info.tagtype |= dict.fromkeys((_Tag.XMLPacket, _Tag.IPTCNAA), TiffTags.UNDEFINED)
    header.exif.add_directory(exif)
    header.xmp, header.iptc = header.exif.get(_Tag.XMLPacket), header.exif.get(_Tag.IPTCNAA)
    header.exif.add_subdirectory(exif, ExifTags.IFD.Exif)
    header.gps.add_subdirectory(exif, ExifTags.IFD.GPSInfo)
    # The IFDs of a TIFF or RAW file read their values from that file.
    if not isinstance(getattr(exif, "fp", None), BytesIO):
        header.exif.decode_all()
        header.gps.decode_all()
    return header


def _add_png_metadata(
    header: PhotoHeader, image: Image.Image, file: BinaryIO, file_size: int
) -> None:
    header.png_text = {
        str(key): str(value) for key, value in image.info.items() if isinstance(value, str)
    }
    blocks = read_png_blocks(file, file_size)
    if packets := [packet for keyword in XMP_KEYWORDS for packet in blocks.get(keyword, ())]:
        header.earlier_xmp, header.xmp = tuple(packets[:-1]), packets[-1]
    if iptc_blocks := blocks.get(PROFILE_PREFIX + b"iptc"):
        header.iptc = iptc_blocks[-1]


def hash_image_data(
    file: BinaryIO, file_size: int, spans: list[Span], attributes: object, *, sampled: bool
) -> str:
    """Hash `attributes` and the concatenated `spans`, in full or as evenly spaced samples.

    `repr(attributes)` is an input of the stored hash, so it must consist of plain values whose
    structure never changes.
    """
    spans = [(start, min(size, file_size - start)) for start, size in spans if start < file_size]
    spans = spans or [(0, file_size)]
    total_size = sum(size for _, size in spans)
    digest = hashlib.sha256(repr((attributes, total_size)).encode())
    if sampled and total_size > 2 * _SAMPLE_COUNT * _SAMPLE_BYTES:
        step, window = total_size // _SAMPLE_COUNT + 1, _SAMPLE_BYTES
    else:
        step = window = _BLOCK_BYTES
    stream_offset = 0
    for start, size in spans:
        for window_start in range(stream_offset // step * step, stream_offset + size, step):
            first, last = (
                max(window_start, stream_offset),
                min(window_start + window, stream_offset + size),
            )
            if first < last:
                digest.update(read_span(file, (start + first - stream_offset, last - first)))
        stream_offset += size
    return digest.hexdigest()[:32]


def _compute_sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
