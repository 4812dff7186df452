"""Decodes the PNG text chunks that hold metadata blocks. Pillow keeps only one of each keyword."""

import contextlib
import zlib
from typing import BinaryIO

from engine.decoding.containers import iter_png_chunks, read_span

TEXT_CHUNK_TYPES = (b"iTXt", b"tEXt", b"zTXt")
XMP_KEYWORD = b"XML:com.adobe.xmp"
#: ImageMagick stores a block as three header lines followed by hexadecimal digits.
PROFILE_PREFIX = b"Raw profile type "
#: In ascending precedence.
XMP_KEYWORDS = (PROFILE_PREFIX + b"xmp", XMP_KEYWORD)

_MAX_TEXT_BYTES = 64 * 2**20


def read_png_blocks(file: BinaryIO, file_size: int) -> dict[bytes, list[bytes]]:
    """Return the XMP packets and profiles, by chunk keyword. Damaged chunks are skipped."""
    blocks: dict[bytes, list[bytes]] = {}
    for chunk_type, span in iter_png_chunks(file, file_size):
        if chunk_type in TEXT_CHUNK_TYPES:
            keyword, _, body = read_span(file, span).partition(b"\0")
            if keyword == XMP_KEYWORD or keyword.startswith(PROFILE_PREFIX):
                with contextlib.suppress(IndexError, ValueError, zlib.error):
                    content = decode_text_chunk(chunk_type, keyword, body)
                    blocks.setdefault(keyword, []).append(content)
    return blocks


def decode_text_chunk(chunk_type: bytes, keyword: bytes, body: bytes) -> bytes:
    """Return the content of a chunk, whose `body` follows `keyword` and its terminator.

    Raise `IndexError`, `ValueError` or `zlib.error` if it is damaged.
    """
    is_compressed = chunk_type == b"zTXt"
    if chunk_type == b"iTXt":
        is_compressed, body = bool(body[0]), body[2:].split(b"\0", 2)[2]
    elif is_compressed:
        body = body[1:]
    if is_compressed:
        decompressor = zlib.decompressobj()
        body = decompressor.decompress(body, _MAX_TEXT_BYTES)
        if not decompressor.eof:
            raise ValueError("the compressed text is truncated or too large")
    if keyword.startswith(PROFILE_PREFIX):
        return bytes.fromhex(body.split(b"\n", 3)[3])
    return body
