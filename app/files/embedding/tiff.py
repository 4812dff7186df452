"""The metadata of a TIFF or DNG file. New values are appended, so that no existing data moves."""

import struct
from typing import BinaryIO

from PIL import TiffTags
from PIL.ExifTags import Base as Tag

from app.files.embedding import iptc
from app.files.embedding.edits import ContentCredentialsError, Edit, EmbeddingError
from app.files.embedding.keyword_update import KeywordUpdate
from app.files.embedding.packet_merge import MergedXmp
from app.files.embedding.tiff_directory import (
    ENTRY_BYTES,
    INLINE_BYTES,
    TYPE_SIZES,
    TiffDirectory,
    get_xp_keyword_edits,
)
from engine.decoding.containers import read_span

_C2PA_TAG = 0xCD41
_MAX_DIRECTORIES = 1024


class TiffFile:
    extended_packet = b""

    def __init__(self, file: BinaryIO) -> None:
        self._directory = directory = TiffDirectory(file)
        self.packets = [directory.read_value(Tag.XMLPacket)]
        self.resources = directory.read_value(Tag.ImageResources)
        self.iptc_block = directory.read_value(Tag.IPTCNAA)

    def get_edits(self, xmp: MergedXmp, update: KeywordUpdate, padding: int) -> list[Edit]:
        self._check_content_credentials()
        directory = self._directory
        values = {int(Tag.XMLPacket): xmp.packet.to_bytes(padding)}
        block = iptc.update_block(self.iptc_block, update, self.resources)
        resources = iptc.update_resources(self.resources, update)
        if block != self.iptc_block:
            # Photoshop declares the block as an array of 32-bit integers.
            values[Tag.IPTCNAA] = block = block + bytes(-len(block) % 4 if block else 4)
            if not iptc.is_digest_stale(self.resources, self.iptc_block):
                resources = iptc.set_digest(resources, block)
        if resources != self.resources:
            values[Tag.ImageResources] = resources

        # The old values are erased, since they may hold removed keywords. Those that end the file,
        # as after an earlier write, are cut off, so that repeated writes do not enlarge it.
        edits = get_xp_keyword_edits(directory, update)
        end = directory.file_size
        old_entries = {tag: directory.entries[tag] for tag in values if tag in directory.entries}
        for tag, entry in sorted(old_entries.items(), key=lambda item: -item[1].start):
            if entry.size <= INLINE_BYTES:
                continue
            alignment = read_span(directory.file, (entry.start + entry.size, 1))
            if end == entry.start + entry.size + (entry.size % 2 and alignment == b"\0"):
                end = entry.start
            else:
                edits.append(directory.overwrite_value(tag, b""))

        appended = bytearray(end % 2)
        is_rewritten = Tag.XMLPacket not in directory.entries
        new_directory_offset = end + len(appended)
        values_offset = new_directory_offset
        if is_rewritten:
            values_offset += 2 + (directory.entry_count + 1) * ENTRY_BYTES + 4
        new_entries, value_data = {}, bytearray()
        for tag, data in values.items():
            new_entries[tag] = self._encode_entry(tag, data, values_offset + len(value_data))
            value_data += data + bytes(len(data) % 2)
        if is_rewritten:
            appended += self._encode_directory(new_entries)
            edits.append(Edit(4, 8, struct.pack(directory.byte_order + "I", new_directory_offset)))
        else:
            for tag, encoded in new_entries.items():
                offset = directory.entries[tag].offset
                edits.append(Edit(offset, offset + ENTRY_BYTES, encoded))
        return [*edits, Edit(end, directory.file_size, bytes(appended + value_data))]

    def _encode_entry(self, tag: int, data: bytes, offset: int) -> bytes:
        field_type = TiffTags.BYTE
        if tag != Tag.XMLPacket:
            field_type = self._directory.entries[tag].field_type
        byte_order = self._directory.byte_order
        header = struct.pack(
            byte_order + "HHI", tag, field_type, len(data) // TYPE_SIZES.get(field_type, 1)
        )
        return header + (
            struct.pack(byte_order + "I", offset)
            if len(data) > INLINE_BYTES
            else data.ljust(INLINE_BYTES, b"\0")
        )

    def _encode_directory(self, new_entries: dict[int, bytes]) -> bytes:
        """Return the first directory with `new_entries`, by tag, added or substituted."""
        directory = self._directory
        if len(directory.entries) != directory.entry_count:
            raise EmbeddingError("its TIFF directory repeats a tag")
        entries = {
            tag: read_span(directory.file, (entry.offset, ENTRY_BYTES))
            for tag, entry in directory.entries.items()
        } | new_entries
        count = struct.pack(directory.byte_order + "H", len(entries))
        next_offset = struct.pack(directory.byte_order + "I", directory.read_next_offset())
        return count + b"".join(entries[tag] for tag in sorted(entries)) + next_offset

    def _check_content_credentials(self) -> None:
        """The manifest is in the first directory, or in the last of the chain."""
        directory = self._directory
        for _ in range(_MAX_DIRECTORIES):
            if _C2PA_TAG in directory.entries:
                raise ContentCredentialsError
            if not 0 < (offset := directory.read_next_offset()) < directory.file_size:
                return
            directory = TiffDirectory(directory.file, offset)
