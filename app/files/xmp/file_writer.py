"""Performs one `WriteRequest`. It may open the photo, so call it in a `ProcessPool`."""

import contextlib
import os
import stat
from pathlib import Path

from app.files.descriptive.xmp_values import read_xmp_values
from app.files.embedding.edits import EmbeddingError
from app.files.embedding.photo_file import EmbeddedXmp
from app.files.embedding.sidecar_seed import create_sidecar_packet
from app.files.keywords.embedded_fields import read_embedded_fields
from app.files.keywords.fields import NON_XMP_FIELDS
from app.files.keywords.xmp_fields import read_xmp_fields, write_xmp_fields
from app.files.xmp.packet import XmpError, XmpPacket
from app.files.xmp.sidecar_paths import format_file_state
from app.files.xmp.write_records import (
    CONFLICT,
    SidecarContent,
    WriteFailure,
    WriteRequest,
    WriteResult,
    Written,
)
from engine.decoding.errors import UnreadablePhotoError
from engine.decoding.file_types import is_cloud_placeholder
from engine.decoding.header import read_header


def perform_write(request: WriteRequest) -> WriteResult:
    """Read the file, check that it is as the last scan found it, and apply `request`.

    A photo is replaced here. A sidecar is only serialized, since storing many at once is faster.
    """
    path = Path(request.path)
    try:
        if request.base_fields is None:
            return CONFLICT if os.path.lexists(path) else _create_sidecar(request)
        if is_cloud_placeholder(stat_result := path.stat()):
            return WriteFailure("it is a cloud placeholder, and opening it would download it")
        if request.path == request.photo_path:
            return _update_photo(path, request)
        return _update_sidecar(path, stat_result, request)
    except EmbeddingError as error:
        return WriteFailure(str(error), needs_sidecar=True)
    except XmpError as error:
        return WriteFailure(f"{error}, so it was left unchanged")
    except OSError as error:
        return WriteFailure.from_os_error(error)


def _create_sidecar(request: WriteRequest) -> WriteResult:
    header = None
    # A photo whose header is damaged has no metadata that a sidecar could hide.
    with contextlib.suppress(UnreadablePhotoError):
        header = read_header(request.photo_path)
    sidecars = [XmpPacket.from_file(Path(seed_path)) for seed_path in request.seed_paths]
    packet = create_sidecar_packet(header, sidecars)
    return _build_result(packet, _apply_request(packet, request), request.path, None)


def _update_sidecar(path: Path, stat_result: os.stat_result, request: WriteRequest) -> WriteResult:
    packet = XmpPacket.from_file(path)
    if not _matches_base(packet, request):
        return CONFLICT
    descriptions = _apply_request(packet, request)
    result = _build_result(packet, descriptions, request.path, format_file_state(stat_result))
    if result.fields == request.base_fields and not descriptions:
        return None
    # An atomic replace would bypass the file's write protection.
    if not (os.access(path, os.W_OK) and stat_result.st_mode & stat.S_IWUSR):
        return WriteFailure("it is read-only")
    return result


def _build_result(
    packet: XmpPacket, descriptions: list[str], path: str, old_state: str | None
) -> Written:
    content = SidecarContent(path, packet.to_bytes() + b"\n", old_state)
    return Written(read_xmp_fields(packet), read_xmp_values(packet), descriptions, content)


def _update_photo(path: Path, request: WriteRequest) -> WriteResult:
    embedded = EmbeddedXmp(path)
    packet = embedded.packet
    if not _matches_base(packet, request):
        return CONFLICT
    descriptions = _apply_request(packet, request)
    if not embedded.write(request.removed, request.dry_run):
        return None
    fields = {} if request.dry_run else read_embedded_fields(packet, read_header(request.path))
    return Written(fields, read_xmp_values(packet), descriptions)


def _matches_base(packet: XmpPacket, request: WriteRequest) -> bool:
    base_fields = (request.base_fields or {}).items()
    xmp_fields = {name: values for name, values in base_fields if name not in NON_XMP_FIELDS}
    if read_xmp_fields(packet) != xmp_fields:
        return False
    return request.base_values is None or read_xmp_values(packet) == request.base_values


def _apply_request(packet: XmpPacket, request: WriteRequest) -> list[str]:
    if request.fields is not None:
        write_xmp_fields(packet, request.fields)
    return [description for edit in request.edits for description in edit.apply(packet)]
