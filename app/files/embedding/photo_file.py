"""Reads and replaces the XMP inside a photo file. Call this in a `ProcessPool`."""

import os
import stat
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO, Protocol

from app.files.embedding import iptc
from app.files.embedding.edits import (
    PADDING_BYTES,
    ContentCredentialsError,
    Edit,
    EmbeddingError,
    copy_with_edits,
)
from app.files.embedding.keyword_update import KeywordUpdate
from app.files.embedding.packet_merge import MergedXmp, get_properties, merge_packets
from app.files.keywords.fields import SUBJECT, Keyword
from app.files.xmp.packet import XmpError
from engine.decoding.errors import UnreadablePhotoError
from engine.decoding.file_types import JPEG_EXTENSIONS, get_extension
from engine.system.atomic_write import replace_atomically
lazy from app.files.embedding.jpeg import JpegFile
lazy from app.files.embedding.png import PngFile
lazy from app.files.embedding.tiff import TiffFile
lazy from engine.decoding.format_detection import is_proprietary_raw
lazy from engine.decoding.header import read_file_header
lazy from engine.decoding.image_opener import open_file

_EMBEDDABLE_EXTENSIONS = JPEG_EXTENSIONS | {".png", ".tif", ".tiff", ".dng"}
# Refers to Content Credentials that are stored elsewhere, and bound to the file's bytes.
_PROVENANCE_TAG = "{http://purl.org/dc/terms/}provenance"


class Container(Protocol):
    """The metadata blocks of one file format. `packets` are in ascending precedence."""

    packets: list[bytes]
    extended_packet: bytes
    resources: bytes
    iptc_block: bytes

    def get_edits(self, xmp: MergedXmp, update: KeywordUpdate, padding: int) -> list[Edit]:
        """Return the edits that store `xmp` with `padding` spaces, and apply `update`."""


def supports_embedding(photo_name: str) -> bool:
    """Return whether `photo_name` has the extension of a JPEG, PNG, TIFF or DNG file."""
    return get_extension(photo_name) in _EMBEDDABLE_EXTENSIONS


class EmbeddedXmp:
    """The XMP of the photo at `path`. Edit `packet`, then call `write` once.

    `needs_repair` is whether Adobe's toolkit may read other keywords than `packet` has. The
    constructor and `write` raise `OSError`, or `EmbeddingError` if the photo needs a sidecar.
    """

    def __init__(self, path: str | Path) -> None:
        self._path = Path(path)
        try:
            with open_file(str(path)) as file:
                self._stat = os.fstat(file.fileno())
                container = _open_container(file, self._path.name)
            self._xmp = merge_packets(container.packets, container.extended_packet)
        except (XmpError, UnreadablePhotoError) as error:
            raise EmbeddingError(str(error)) from None
        self.packet = self._xmp.packet
        self._original_packet = self.packet.to_bytes()
        self._original_names = self.packet.get_values(SUBJECT)
        self.needs_repair = bool(self._original_names) and (
            self._xmp.was_merged
            or iptc.hides_keywords(container.resources, container.iptc_block, self._original_names)
        )

    def write(self, removed: Collection[Keyword] = (), dry_run: bool = False) -> bool:
        """Store `packet`, and delete `removed` from IPTC and XPKeywords.

        Return False if there is nothing to change. The modification time and the content hash are
        preserved. The size is not, so that scans and backup programs detect the change.
        """
        update = KeywordUpdate.from_packet(self.packet, self._original_names, removed)
        is_packet_unchanged = self.packet.to_bytes() == self._original_packet
        is_xmp_current = is_packet_unchanged and not self.needs_repair
        if is_xmp_current and not update.removed_names:
            return False
        with self._path.open("rb") as source:
            self._check_unmodified()
            container = _open_container(source, self._path.name)
            edits = container.get_edits(self._xmp, update, PADDING_BYTES)
            if is_xmp_current:
                baseline = KeywordUpdate(update.names)
                if edits == container.get_edits(self._xmp, baseline, PADDING_BYTES):
                    return False
            self._check_replaceable()
            if not sum(edit.size_change for edit in edits):
                edits = container.get_edits(self._xmp, update, PADDING_BYTES + 2)
        if not dry_run:
            self._replace_file(edits)
        return True

    def _check_replaceable(self) -> None:
        has_provenance = any(item.tag == _PROVENANCE_TAG for item in get_properties(self.packet))
        if has_provenance or self._path.with_suffix(".c2pa").exists():
            raise ContentCredentialsError
        # Writing in place would keep the links, but a crash would then destroy the photo.
        if self._stat.st_nlink > 1:
            raise EmbeddingError("replacing it would separate it from its other hard links")
        # An atomic replace would bypass the write protection.
        if not (os.access(self._path, os.W_OK) and self._stat.st_mode & stat.S_IWUSR):
            raise EmbeddingError("it is read-only")

    def _check_unmodified(self) -> None:
        old, new = self._stat, self._path.stat()
        if (old.st_size, old.st_mtime_ns) != (new.st_size, new.st_mtime_ns):
            raise XmpError("another program changed it during the write")

    def _replace_file(self, edits: list[Edit]) -> None:
        with replace_atomically(self._path) as temporary_path:
            if temporary_path.stat().st_gid != self._stat.st_gid:
                raise EmbeddingError("replacing it would change its group")
            with self._path.open("rb") as source, temporary_path.open("wb") as destination:
                copy_with_edits(source, destination, edits)
            if self._compute_hash(temporary_path) != self._compute_hash(self._path):
                raise EmbeddingError("a change to its metadata would alter its content hash")
            try:
                os.utime(temporary_path, ns=(self._stat.st_atime_ns, self._stat.st_mtime_ns))
            except OSError:
                raise EmbeddingError("its modification time cannot be preserved") from None
            self._check_unmodified()

    def _compute_hash(self, path: Path) -> str:
        try:
            return read_file_header(str(path), self._path.name).content_hash
        except UnreadablePhotoError as error:
            raise EmbeddingError(str(error)) from None


def _open_container(file: BinaryIO, name: str) -> Container:
    signature = file.read(4)
    if signature.startswith(b"\xff\xd8"):
        return JpegFile(file)
    if signature == b"\x89PNG":
        return PngFile(file)
    if signature in (b"II*\0", b"MM\0*") and not is_proprietary_raw(file, name):
        return TiffFile(file)
    raise EmbeddingError("its content is not JPEG, PNG, DNG or TIFF with 32-bit offsets")
