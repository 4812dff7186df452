"""Packs a model directory into one zip archive, and unpacks it. Imports no torch."""

import shutil
import zipfile
import zlib
from pathlib import Path

from safetensors import SafetensorError, safe_open

from engine.errors import TagwrightError
from engine.models.config import CONFIG_FILE, MODEL_FILES, ModelConfig, read_config

MODEL_SUFFIX = ".tagwright-model"
#: The largest model that training makes, a whole ResNeXt-101 32x16d, is under 1 GB.
MAX_MODEL_BYTES = 4 * 1024**3
MAX_CONFIG_BYTES = 64 * 1024**2


def pack_model(directory: Path, archive_path: Path, config: ModelConfig | None = None) -> None:
    """Write only `MODEL_FILES` to `archive_path`: `directory` also lists the training photos.

    `config`, if given, replaces the one in `directory`.
    """
    with zipfile.ZipFile(archive_path, "w") as archive:
        for name in MODEL_FILES:
            if config and name == CONFIG_FILE:
                archive.writestr(zipfile.ZipInfo(name), config.model_dump_json(indent=1))
            elif (directory / name).is_file():
                with (
                    (directory / name).open("rb") as source,
                    archive.open(name, "w", force_zip64=True) as target,
                ):
                    shutil.copyfileobj(source, target)


def unpack_model(archive_path: Path, directory: Path) -> ModelConfig:
    """Extract `archive_path` into the empty `directory`, which the caller deletes on failure.

    Only the names in `MODEL_FILES` are accepted, so no member can be written outside `directory`.
    """
    try:
        with zipfile.ZipFile(archive_path) as archive:
            _validate_members(archive.infolist())
            for member in archive.infolist():
                with (
                    archive.open(member) as source,
                    (directory / member.filename).open("xb") as target,
                ):
                    shutil.copyfileobj(source, target)
        for tensor_path in directory.glob("*.safetensors"):
            with safe_open(tensor_path, "numpy"):
                pass
        return read_config(directory)
    except TagwrightError as error:
        raise TagwrightError(str(error).replace(str(directory), str(archive_path))) from error
    except OSError as error:
        raise TagwrightError(f"Cannot import {archive_path}: {error.strerror or error}.") from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        SafetensorError,
        ValueError,
    ) as error:
        raise TagwrightError(
            f"{archive_path} is damaged or is not a Tagwright model ({error}). "
            "Export it again with 'tagwright models export'."
        ) from error


def _validate_members(members: list[zipfile.ZipInfo]) -> None:
    """Raise ValueError for invalid `members`. Their declared sizes bound the extracted sizes."""
    sizes = {member.filename: member.file_size for member in members}
    if unexpected_names := sorted(sizes.keys() - set(MODEL_FILES)):
        raise ValueError(f"it contains the unexpected file {unexpected_names[0]!r}")
    if CONFIG_FILE not in sizes or len(sizes) < len(members):
        raise ValueError(f"it has no {CONFIG_FILE}, or contains a file twice")
    if any(
        member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members
    ):
        raise ValueError("it uses an unsupported compression method")
    if sum(sizes.values()) > MAX_MODEL_BYTES or sizes[CONFIG_FILE] > MAX_CONFIG_BYTES:
        raise ValueError("its uncompressed size exceeds the limit")
