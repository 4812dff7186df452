"""Locates the image data in each container format, as distinct from its metadata.

Only the structures that Pillow does not expose are parsed here.
"""

import contextlib
import struct
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO

from PIL import ExifTags, Image, PngImagePlugin

#: A byte range of a file, as (offset, size).
type Span = tuple[int, int]

XMP_SIGNATURE = b"http://ns.adobe.com/xap/1.0/\0"
EXTENDED_XMP_SIGNATURE = b"http://ns.adobe.com/xmp/extension/\0"

_Tag = ExifTags.Base
_MAX_DIRECTORIES = 32
_GIF_XMP_START = b"!\xff\x0bXMP DataXMP"
_GIF_XMP_END = bytes([1, *range(255, -1, -1), 0])


def read_span(file: BinaryIO, span: Span) -> bytes:
    offset, size = span
    file.seek(offset)
    return file.read(size)


def iter_boxes(file: BinaryIO, parent_span: Span) -> Iterator[tuple[bytes, Span]]:
    """Yield the type and body of each ISO BMFF box (HEIC, AVIF, CR3, JPEG XL) in `parent_span`."""
    position, parent_size = parent_span
    end = position + parent_size
    while position + 8 <= end:
        box_size, box_type = struct.unpack(">I4s", read_span(file, (position, 8)))
        body_offset = position + 8
        if box_size == 1:
            box_size, body_offset = int.from_bytes(file.read(8)), body_offset + 8
        next_offset = min(position + box_size, end) if box_size else end
        if next_offset < body_offset:
            return
        yield box_type, (body_offset, next_offset - body_offset)
        position = next_offset


def assemble_extended_xmp(main_packet: bytes, portions: Iterable[bytes]) -> bytes:
    """Join those `portions` of a JPEG's extended XMP that `main_packet` refers to.

    A portion is a 32-digit digest, the total length, its offset, and its data.
    """
    data_by_offset = {item[36:40]: item[40:] for item in portions if item[:32] in main_packet}
    return b"".join(data for _, data in sorted(data_by_offset.items()))


def find_webp_image_data(file: BinaryIO, file_size: int) -> list[Span]:
    """Return the spans of the image, alpha and animation frame chunks."""
    spans, position = [], 12
    while position + 8 <= file_size:
        kind, size = struct.unpack("<4sI", read_span(file, (position, 8)))
        if not kind.strip(b"\0"):
            break
        if kind in (b"VP8 ", b"VP8L", b"ALPH", b"ANMF"):
            spans.append((position + 8, size))
        position += 8 + size + size % 2
    return spans


def split_gif(file: BinaryIO, file_size: int) -> tuple[list[Span], bytes | None]:
    """Return the spans of everything except the version and the XMP block, and the XMP packet."""
    data = read_span(file, (0, file_size))
    start = data.find(_GIF_XMP_START)
    if start < 0 or (end := data.find(_GIF_XMP_END, start)) < 0:
        return [(6, file_size - 6)], None
    xmp_end = end + len(_GIF_XMP_END)
    return [(6, start - 6), (xmp_end, file_size - xmp_end)], data[start + len(_GIF_XMP_START) : end]


def find_png_image_data(file: BinaryIO, file_size: int) -> tuple[list[Span], bytes]:
    """Return the spans of the chunks that define the pixels, and their concatenated CRCs."""
    kinds = b"IHDR", b"PLTE", b"tRNS", b"IDAT"
    spans = [span for kind, span in iter_png_chunks(file, file_size) if kind in kinds]
    return spans, b"".join(read_span(file, (offset + size, 4)) for offset, size in spans)


def read_png_metadata(file: BinaryIO, file_size: int) -> dict[Any, Any]:
    """Return Pillow's `info`, with the trailing chunks that Pillow reads only while decoding."""
    stream = PngImagePlugin.PngStream(file)
    for kind, span in iter_png_chunks(file, file_size):
        if kind in (b"eXIf", b"iTXt", b"tEXt", b"zTXt"):
            with contextlib.suppress(OSError, ValueError, SyntaxError):
                stream.call(kind, *span)
    return stream.im_info


def iter_png_chunks(file: BinaryIO, file_size: int) -> Iterator[tuple[bytes, Span]]:
    """Yield the type and body of each chunk before IEND."""
    position = 8
    while position + 12 <= file_size:
        size, kind = struct.unpack(">I4s", read_span(file, (position, 8)))
        if kind == b"IEND" or not kind.isalpha():
            return
        yield kind, (position + 8, size)
        position += size + 12


def find_heif_image_data(file: BinaryIO, file_size: int) -> tuple[list[Span], bytes]:
    """Return the spans of a HEIC or AVIF file's image items, and its transform properties."""
    meta, properties = _read_heif_boxes(file, file_size)
    start, size = meta[b"iinf"]
    header_size = 8 if read_span(file, (start, 1))[0] else 6
    metadata_item_ids = set()
    for _, span in iter_boxes(file, (start + header_size, size - header_size)):
        entry = read_span(file, span)
        end = 8 if entry[0] == 3 else 6
        if entry[end + 2 : end + 6] in (b"Exif", b"mime", b"uri "):
            metadata_item_ids.add(int.from_bytes(entry[4:end]))
    spans = [
        span
        for item_id, span in _iter_item_spans(file, meta[b"iloc"])
        if item_id not in metadata_item_ids
    ]
    transforms = [(kind, span) for kind, span in properties if kind in (b"irot", b"imir", b"clap")]
    return spans, b"".join(kind + read_span(file, span) for kind, span in transforms)


def read_heif_color_space(file: BinaryIO, file_size: int) -> dict[str, int]:
    """Return the code points of the first `nclx` color box, or an empty dict."""
    _, properties = _read_heif_boxes(file, file_size)
    for kind, (start, size) in properties:
        if kind == b"colr" and size >= 8 and read_span(file, (start, 4)) == b"nclx":
            primaries, transfer = struct.unpack(">HH", file.read(4))
            return {"color_primaries": primaries, "transfer_characteristics": transfer}
    return {}


def _read_heif_boxes(
    file: BinaryIO, file_size: int
) -> tuple[dict[bytes, Span], list[tuple[bytes, Span]]]:
    """Return the children of `meta` and the item properties. Raise KeyError if absent."""
    start, size = dict(iter_boxes(file, (0, file_size)))[b"meta"]
    meta = dict(iter_boxes(file, (start + 4, size - 4)))
    return meta, list(iter_boxes(file, dict(iter_boxes(file, meta[b"iprp"]))[b"ipco"]))


def _iter_item_spans(file: BinaryIO, location_box: Span) -> Iterator[tuple[int, Span]]:
    """Yield the item id and span of each extent in an `iloc` box (ISO 14496-12, 8.11.3)."""
    box_offset, box_size = location_box
    file.seek(box_offset)

    def read_integer(size: int) -> int:
        return int.from_bytes(file.read(size))

    version = read_integer(4) >> 24
    offset_size, length_size = divmod(read_integer(1), 16)
    base_size, index_size = divmod(read_integer(1), 16)
    id_size = 4 if version == 2 else 2
    for _ in range(read_integer(id_size)):
        item_id = read_integer(id_size)
        in_file = not (version and read_integer(2) & 15)
        read_integer(2)
        base = read_integer(base_size)
        for _ in range(read_integer(2)):
            read_integer(index_size if version else 0)
            span = base + read_integer(offset_size), read_integer(length_size)
            if in_file:
                yield item_id, span
        if file.tell() > box_offset + box_size:
            raise ValueError("the list of items overruns its box")


def read_tiff_directory(file: BinaryIO, offset: int | None = None) -> Image.Exif:
    """Read the IFD at `offset` (default: the first). RAW magic numbers are accepted too."""
    header = read_span(file, (0, 8))
    directory = Image.Exif()
    directory.endian = "<" if header[:2] == b"II" else ">"
    directory.load_from_fp(file, offset or struct.unpack(directory.endian + "I", header[4:])[0])
    return directory


def get_strips(directory: Mapping[int, Any]) -> list[Span]:
    """Return the spans of the strips or tiles of the TIFF IFD `directory`."""
    offsets = directory.get(_Tag.StripOffsets) or directory.get(_Tag.TileOffsets)
    lengths = directory.get(_Tag.StripByteCounts) or directory.get(_Tag.TileByteCounts)
    return list(zip(_to_integer_tuple(offsets), _to_integer_tuple(lengths), strict=False))


def iter_tiff_directories(file: BinaryIO) -> Iterator[Image.Exif]:
    """Yield the IFDs that can hold an image, breadth first: the main chain and the SubIFDs."""
    pending = [read_tiff_directory(file)]
    for _ in range(_MAX_DIRECTORIES):
        if not pending:
            return
        directory = pending.pop(0)
        yield directory
        next_offset = directory._info.next if directory._info else 0
        offsets = (*_to_integer_tuple(directory.get(_Tag.SubIFDs)), next_offset)[:_MAX_DIRECTORIES]
        pending += [read_tiff_directory(file, offset) for offset in offsets if offset]


def find_sensor_strips(file: BinaryIO) -> list[Span]:
    """Return the strips of the largest image in a TIFF-based RAW file, which is the sensor data."""
    images = map(get_strips, iter_tiff_directories(file))
    return max(images, key=lambda spans: sum(size for _, size in spans))


def _to_integer_tuple(value: Any) -> tuple[int, ...]:
    values = value if isinstance(value, tuple) else (value,)
    return tuple(item for item in values if isinstance(item, int))
