"""The metadata segments of a JPEG file: XMP, extended XMP, Photoshop resources and EXIF."""

import hashlib
import struct
from typing import BinaryIO

from lxml import etree

from app.files.embedding import iptc
from app.files.embedding.edits import ContentCredentialsError, Edit, EmbeddingError
from app.files.embedding.jpeg_offsets import get_offset_edits
from app.files.embedding.jpeg_segments import (
    APP0,
    APP1,
    APP11,
    APP13,
    EXIF_SIGNATURE,
    MAX_PAYLOAD_BYTES,
    START_OF_IMAGE,
    Segment,
    encode_segment,
    iter_header_segments,
)
from app.files.embedding.keyword_update import KeywordUpdate
from app.files.embedding.packet_merge import (
    MergedXmp,
    add_property,
    get_properties,
    remove_properties,
    serialize_without_wrapper,
)
from app.files.embedding.tiff_directory import read_exif_packet, update_exif_block
from engine.decoding.containers import (
    EXTENDED_XMP_SIGNATURE,
    XMP_SIGNATURE,
    assemble_extended_xmp,
)

_PHOTOSHOP_SIGNATURE = b"Photoshop 3.0\0"
_NOTE_NAMESPACE = "http://ns.adobe.com/xmp/note/"
_HAS_EXTENDED_XMP = f"{{{_NOTE_NAMESPACE}}}HasExtendedXMP"
_MAX_PACKET_BYTES = 65502
_EXTENDED_PORTION_BYTES = 65400


class JpegFile:
    def __init__(self, file: BinaryIO) -> None:
        file.seek(0)
        self._data = file.read()
        self._segments = list(iter_header_segments(self._data))
        self.packets = self._get_contents(APP1, XMP_SIGNATURE) or [
            read_exif_packet(block) for block in self._get_contents(APP1, EXIF_SIGNATURE)[:1]
        ]
        self.extended_packet = assemble_extended_xmp(
            self.packets[-1] if self.packets else b"",
            self._get_contents(APP1, EXTENDED_XMP_SIGNATURE),
        )
        self.resources = b"".join(self._get_contents(APP13, _PHOTOSHOP_SIGNATURE))
        self.iptc_block = iptc.get_resource(self.resources, iptc.IPTC_RESOURCE)

    def get_edits(self, xmp: MergedXmp, update: KeywordUpdate, padding: int) -> list[Edit]:
        if any(b"c2pa" in content[:64] for content in self._get_contents(APP11, b"JP")):
            raise ContentCredentialsError
        edits = self._get_extension_edits(xmp)
        available_bytes = _MAX_PACKET_BYTES - len(xmp.packet.to_bytes())
        if available_bytes < 0:
            raise EmbeddingError("its XMP would exceed the 64 KB limit of a JPEG")
        # Near the limit, `padding` still has to affect the size.
        packet = xmp.packet.to_bytes(padding % (available_bytes + 1))
        edits += self._replace_segments(APP1, XMP_SIGNATURE, [packet])
        if (resources := iptc.update_resources(self.resources, update)) != self.resources:
            portions = _split_bytes(resources, MAX_PAYLOAD_BYTES - len(_PHOTOSHOP_SIGNATURE))
            edits += self._replace_segments(APP13, _PHOTOSHOP_SIGNATURE, portions)
        for segment in self._get_segments(APP1, EXIF_SIGNATURE):
            old_block = segment.payload.removeprefix(EXIF_SIGNATURE)
            new_block = update_exif_block(old_block, update)
            edits += _get_differences(old_block, new_block, segment.end - len(old_block))
        return edits + get_offset_edits(self._data, self._segments, edits)

    def _get_extension_edits(self, xmp: MergedXmp) -> list[Edit]:
        """Rewrite the extended XMP as `xmp.remainder`, and record its digest in `xmp.packet`."""
        if xmp.remainder is None:
            return []
        remove_properties(xmp.packet, _HAS_EXTENDED_XMP.__eq__)
        contents = []
        if get_properties(xmp.remainder):
            data = serialize_without_wrapper(xmp.remainder)
            reference = etree.Element(_HAS_EXTENDED_XMP, nsmap={"xmpNote": _NOTE_NAMESPACE})
            reference.text = digest = hashlib.md5(data, usedforsecurity=False).hexdigest().upper()
            add_property(xmp.packet, reference)
            contents = [
                struct.pack(">32sII", digest.encode(), len(data), index * _EXTENDED_PORTION_BYTES)
                + portion
                for index, portion in enumerate(_split_bytes(data, _EXTENDED_PORTION_BYTES))
            ]
        return self._replace_segments(APP1, EXTENDED_XMP_SIGNATURE, contents)

    def _replace_segments(self, marker: int, signature: bytes, contents: list[bytes]) -> list[Edit]:
        """Replace the segments with `signature`. If there are none, insert after JFIF and EXIF."""
        data = b"".join(encode_segment(marker, signature + content) for content in contents)
        if old_segments := self._get_segments(marker, signature):
            first, *others = old_segments
            deletions = [Edit(segment.start, segment.end) for segment in others]
            return [Edit(first.start, first.end, data), *deletions]
        offset = len(START_OF_IMAGE)
        for segment in self._segments:
            if segment.marker == APP0 or segment.matches(APP1, EXIF_SIGNATURE):
                offset = segment.end
        return [Edit(offset, offset, data)]

    def _get_segments(self, marker: int, signature: bytes) -> list[Segment]:
        return [segment for segment in self._segments if segment.matches(marker, signature)]

    def _get_contents(self, marker: int, signature: bytes) -> list[bytes]:
        return [item.payload[len(signature) :] for item in self._get_segments(marker, signature)]


def _split_bytes(data: bytes, size: int) -> list[bytes]:
    return [data[offset : offset + size] for offset in range(0, len(data), size)]


def _get_differences(old: bytes, new: bytes, start: int) -> list[Edit]:
    """Return an edit for each byte that differs, so that none overlaps a repaired offset."""
    if old == new:
        return []
    return [
        Edit(start + index, start + index + 1, new[index : index + 1])
        for index in range(len(old))
        if old[index] != new[index]
    ]
