"""Supported file extensions and size limits. Imports no decoder."""

import os

from engine.decoding.errors import UnreadablePhotoError

#: The extension determines pairing and sidecar names. `format_detection` selects the decoder.
RAW_EXTENSIONS = frozenset(
    {
        ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".iiq", ".kdc",
        ".mef", ".mos", ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2",
        ".srf", ".srw",
    }
)  # fmt: skip
JPEG_EXTENSIONS = frozenset({".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"})
HEIF_EXTENSIONS = frozenset({".heic", ".heif", ".hif"})
PHOTO_EXTENSIONS = (
    RAW_EXTENSIONS
    | JPEG_EXTENSIONS
    | HEIF_EXTENSIONS
    | {".avif", ".bmp", ".gif", ".jxl", ".png", ".tif", ".tiff", ".webp"}
)
VIDEO_EXTENSIONS = frozenset(
    {
        ".3g2", ".3gp", ".avi", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts",
        ".webm", ".wmv",
    }
)  # fmt: skip
MEDIA_EXTENSIONS = PHOTO_EXTENSIONS | VIDEO_EXTENSIONS

#: Above the 200 MP of phones and the 240 MP of most pixel-shift composites; 1 GB once decoded.
MAX_PIXELS = 260_000_000
MAX_FILE_BYTES = 2 * 1024**3

# FILE_ATTRIBUTE_OFFLINE, _RECALL_ON_OPEN and _RECALL_ON_DATA_ACCESS; and SF_DATALESS.
_WINDOWS_PLACEHOLDER_ATTRIBUTES = 0x1000 | 0x40000 | 0x400000
_MACOS_DATALESS = 0x40000000


def get_extension(path: str) -> str:
    """Return the lowercase extension of `path` with its dot, or an empty string."""
    return os.path.splitext(path)[1].lower()  # noqa: PTH122 (ten times as fast as pathlib)


def is_raw(path: str) -> bool:
    return get_extension(path) in RAW_EXTENSIONS


def is_media_file(path: str) -> bool:
    return get_extension(path) in MEDIA_EXTENSIONS


def is_video(path: str) -> bool:
    return get_extension(path) in VIDEO_EXTENSIONS


def is_cloud_placeholder(stat_result: os.stat_result) -> bool:
    """Return whether the file is a cloud placeholder (OneDrive, iCloud, Dropbox) with no data."""
    return bool(
        getattr(stat_result, "st_file_attributes", 0) & _WINDOWS_PLACEHOLDER_ATTRIBUTES
        or getattr(stat_result, "st_flags", 0) & _MACOS_DATALESS
    )


def check_file_size(file_size: int, has_limit: bool = True) -> None:
    """Raise `UnreadablePhotoError` if `file_size` is 0 or, with `has_limit`, too large."""
    if file_size == 0:
        raise UnreadablePhotoError("the file is empty")
    if has_limit and file_size > MAX_FILE_BYTES:
        raise UnreadablePhotoError(
            f"the file is larger than the limit of {MAX_FILE_BYTES >> 30} GB"
        )


def check_dimensions(width: int, height: int) -> None:
    """Raise `UnreadablePhotoError` if `width * height` exceeds `MAX_PIXELS`."""
    if width * height > MAX_PIXELS:
        raise UnreadablePhotoError(
            f"at {width} x {height} it is larger than the limit of "
            f"{MAX_PIXELS // 1_000_000} megapixels"
        )
