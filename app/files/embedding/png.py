"""The metadata chunks of a PNG file, including the hexadecimal profiles of ImageMagick."""

import os
import zlib
from typing import BinaryIO, NamedTuple

from app.files.embedding import iptc
from app.files.embedding.edits import ContentCredentialsError, Edit, EmbeddingError
from app.files.embedding.keyword_update import KeywordUpdate
from app.files.embedding.packet_merge import MergedXmp
from app.files.embedding.tiff_directory import read_exif_packet, update_exif_block
from engine.decoding.containers import iter_png_chunks, read_span
from engine.decoding.png_text import (
    PROFILE_PREFIX,
    TEXT_CHUNK_TYPES,
    XMP_KEYWORD,
    decode_text_chunk,
)

#: The kind of metadata in a text chunk, by its keyword.
_TEXT_KINDS = {
    XMP_KEYWORD: "xmp",
    PROFILE_PREFIX + b"xmp": "xmp",
    PROFILE_PREFIX + b"iptc": "iptc",
    PROFILE_PREFIX + b"8bim": "iptc",
    PROFILE_PREFIX + b"exif": "exif",
    PROFILE_PREFIX + b"APP1": "exif",
}
_EXIF_PREFIX = b"Exif\0\0"
# The signature and the IHDR chunk.
_HEADER_BYTES = 33


class _Chunk(NamedTuple):
    """`start` and `end` include the length, type and CRC. `keyword` is empty for an eXIf chunk."""

    start: int
    end: int
    kind: str
    keyword: bytes
    content: bytes


class PngFile:
    extended_packet = b""

    def __init__(self, file: BinaryIO) -> None:
        self._chunks: list[_Chunk] = []
        self._has_content_credentials = False
        for chunk_type, (offset, size) in iter_png_chunks(file, file.seek(0, os.SEEK_END)):
            start, end = offset - 8, offset + size + 4
            if chunk_type == b"caBX":
                self._has_content_credentials = True
            elif chunk_type == b"eXIf":
                self._chunks.append(
                    _Chunk(start, end, "exif", b"", read_span(file, (offset, size)))
                )
            elif chunk_type in TEXT_CHUNK_TYPES:
                keyword, _, body = read_span(file, (offset, size)).partition(b"\0")
                if kind := _TEXT_KINDS.get(keyword):
                    content = _decode_text(chunk_type, keyword, body)
                    self._chunks.append(_Chunk(start, end, kind, keyword, content))
        xmp_chunks = sorted(self._get_chunks("xmp"), key=lambda item: item.keyword == XMP_KEYWORD)
        self.packets = [chunk.content for chunk in xmp_chunks] or [
            read_exif_packet(chunk.content.removeprefix(_EXIF_PREFIX))
            for chunk in self._get_chunks("exif")
        ]
        # Adobe's toolkit reads no IPTC from a PNG.
        self.resources = self.iptc_block = b""

    def get_edits(self, xmp: MergedXmp, update: KeywordUpdate, padding: int) -> list[Edit]:
        if self._has_content_credentials:
            raise ContentCredentialsError
        # Uncompressed and before the image data, where every reader finds it.
        body = XMP_KEYWORD + bytes(5) + xmp.packet.to_bytes(padding)
        edits = [Edit(_HEADER_BYTES, _HEADER_BYTES, _encode_chunk(b"iTXt", body))]
        for chunk in self._chunks:
            if chunk.kind == "xmp":
                edits.append(Edit(chunk.start, chunk.end))
            elif (content := _update_content(chunk, update)) != chunk.content:
                edits.append(Edit(chunk.start, chunk.end, _encode_metadata(chunk.keyword, content)))
        return edits

    def _get_chunks(self, kind: str) -> list[_Chunk]:
        return [chunk for chunk in self._chunks if chunk.kind == kind]


def _update_content(chunk: _Chunk, update: KeywordUpdate) -> bytes:
    if chunk.kind == "exif":
        prefix = _EXIF_PREFIX if chunk.content.startswith(_EXIF_PREFIX) else b""
        return prefix + update_exif_block(chunk.content.removeprefix(prefix), update)
    if iptc.get_block(chunk.content) == chunk.content:
        return iptc.update_block(chunk.content, update)
    return iptc.update_resources(chunk.content, update)


def _decode_text(chunk_type: bytes, keyword: bytes, body: bytes) -> bytes:
    try:
        return decode_text_chunk(chunk_type, keyword, body)
    except IndexError, ValueError, zlib.error:
        raise EmbeddingError(f'its "{keyword.decode()}" chunk is damaged') from None


def _encode_metadata(keyword: bytes, content: bytes) -> bytes:
    if not keyword:
        return _encode_chunk(b"eXIf", content)
    name = keyword.removeprefix(PROFILE_PREFIX).decode()
    text = f"\n{name}\n{len(content):8}\n{content.hex('\n', -36)}\n"
    return _encode_chunk(b"zTXt", keyword + bytes(2) + zlib.compress(text.encode()))


def _encode_chunk(chunk_type: bytes, body: bytes) -> bytes:
    return len(body).to_bytes(4) + chunk_type + body + zlib.crc32(chunk_type + body).to_bytes(4)
