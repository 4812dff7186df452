"""Display text for photos and models."""

from app.catalog.photos.queries import PhotoRow
from app.usecases.formatting import format_byte_size

HEAD_LABELS = {"gatn": "GATN", "tpoq": "T-POQ"}


def format_file_size(photo: PhotoRow) -> str:
    """Return the dimensions of `photo`, if known, and its size in bytes."""
    size = format_byte_size(photo.size)
    return f"{photo.width} × {photo.height} · {size}" if photo.width else size


def format_ancestors(tag_path: str) -> str:
    """Return the levels of `tag_path` above the tag itself, for display."""
    return " › ".join(tag_path.split("|")[:-1])
