"""Validates the output path of an export, so that a typo cannot overwrite a valuable file."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from app.directories import AppDirectories
from app.files.formats import coco_format, csv_format, sqlite_format
from app.files.formats.caption_format import is_read_only
from app.files.xmp.sidecar_paths import is_sidecar
from engine.decoding.file_types import MEDIA_EXTENSIONS
from engine.errors import TagwrightError

# A spreadsheet or a person does not quote every cell, or write these keys in this order.
_TEXT_EXPORT_START = re.compile(
    rf'\ufeff?{csv_format.HEADER}[a-z_,]*\n(\Z|"(/|\\\\|[A-Za-z]:))'
    r'|\{"path": ".*?", "width": \w+, "height": \w+, "taken": '
    f"|{re.escape(coco_format.HEADER)}"
)
#: Covers the first path, even at the operating system's length limit.
_SIGNATURE_BYTES = 65_536


class ForceRequiredError(TagwrightError):
    """The export would lose or disclose something, which `reason` names. `force` permits it."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"Nothing was exported. {reason} To export anyway, add --force.")
        self.reason = reason


def is_photo_export(path: Path) -> bool:
    """Return whether the file at `path` is the output of `export`, in any format."""
    with path.open("rb") as stream:
        start = stream.read(_SIGNATURE_BYTES)
    return bool(
        sqlite_format.is_export(start) or _TEXT_EXPORT_START.match(start.decode(errors="replace"))
    )


def validate_output_path(
    output_path: Path,
    directories: AppDirectories,
    is_earlier_export: Callable[[Path], bool] | None,
    *,
    force: bool,
) -> None:
    """Raise `TagwrightError` if `output_path` is unsafe to write, or `OSError` if inaccessible.

    `is_earlier_export` classifies an existing file. It is None if the output is a directory.
    """
    path = Path(os.path.realpath(output_path))
    if reason := _get_rejection_reason(path, directories, is_directory=is_earlier_export is None):
        raise TagwrightError(f"Nothing was exported: {output_path} {reason}. Choose another name.")
    if force or is_earlier_export is None or not path.exists():
        return
    if is_read_only(path):
        raise ForceRequiredError(f"{output_path} is read-only, and would be replaced.")
    if path.stat().st_size and not is_earlier_export(path):
        raise ForceRequiredError(f"{output_path} is not an earlier export, and would be replaced.")


def create_empty_export_error(output_path: Path) -> ForceRequiredError:
    return ForceRequiredError(f"This export is empty, and would replace the one at {output_path}.")


def _get_rejection_reason(
    path: Path, directories: AppDirectories, is_directory: bool
) -> str | None:
    """Return why `path` must not be written even with `force`, or None."""
    if not path.parent.is_dir():
        return "is in a folder that does not exist"
    if _is_app_data(path, directories):
        return "is part of Tagwright's own data"
    if is_directory:
        return "is a file, but this format requires a folder" if path.is_file() else None
    if path.suffix.lower() in MEDIA_EXTENSIONS or is_sidecar(path.name):
        return "has the extension of a photo or a sidecar"
    return "is not a regular file" if path.exists() and not path.is_file() else None


def _is_app_data(path: Path, directories: AppDirectories) -> bool:
    # Closing a hard link to the catalog would release SQLite's locks on it.
    if any(
        _is_same_file(path, file) for file in directories.data.glob(f"{directories.catalog.name}*")
    ):
        return True
    # Match by prefix, to cover the catalog's write-ahead log and lock files.
    protected_prefixes = (
        directories.catalog.name,
        directories.vocabulary.name,
        directories.window_settings.name,
    )
    in_data_directory = _is_same_file(path.parent, directories.data)
    if in_data_directory and path.name.lower().startswith(protected_prefixes):
        return True
    return any(
        _is_same_file(ancestor, protected_directory)
        for ancestor in (path, *path.parents)
        for protected_directory in (directories.backups, directories.models, directories.backbones)
    )


def _is_same_file(first: Path, second: Path) -> bool:
    """Compare by inode: a file system may ignore case, and a directory may have two paths."""
    return first.exists() and second.exists() and first.samefile(second)
