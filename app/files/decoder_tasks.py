"""The functions that the app runs in a `ProcessPool`.

The decoders are imported lazily, so the calling process can reference a task without loading them.
"""

from app.files.metadata.records import FileMetadata
from app.files.xmp.write_records import WriteRequest, WriteResult
lazy from app.files.descriptive.header_values import read_exposure_details
lazy from app.files.metadata.reader import read_file_metadata
lazy from app.files.xmp.file_writer import perform_write
lazy from engine.decoding.decoder import decode_photo, decode_preview
lazy from engine.decoding.header import read_header
lazy from engine.faces.crops import decode_face_crop


def read_metadata(
    path: str, sidecar_names: tuple[str, ...], takeout_name: str | None = None
) -> FileMetadata:
    return read_file_metadata(path, sidecar_names, takeout_name)


def write_xmp_file(request: WriteRequest) -> WriteResult:
    return perform_write(request)


def read_perceptual_hash(path: str, content_hash: str) -> bytes:
    decoded = decode_photo(path, None, with_thumbnail=False, expected_hash=content_hash)
    return decoded.perceptual_hash


def read_thumbnail(path: str, content_hash: str) -> tuple[bytes, bytes]:
    """Return (thumbnail JPEG, perceptual hash)."""
    decoded = decode_photo(path, None, expected_hash=content_hash)
    assert decoded.thumbnail
    return decoded.thumbnail, decoded.perceptual_hash


def read_preview(path: str, long_side: int | None, time_ms: int | None) -> tuple[int, int, bytes]:
    """Return (width, height, RGB pixels), downscaled to `long_side` unless it is None."""
    return decode_preview(path, long_side, time_ms)


def read_face_crop(path: str, box: int) -> bytes:
    return decode_face_crop(path, box)


def read_camera_details(path: str) -> list[tuple[str, str]]:
    return read_exposure_details(read_header(path))
