"""Install a model's backbone ahead of its first use, from the network or from a directory."""

from pathlib import Path

from app.usecases.job import Job
from app.usecases.library import Library
from app.usecases.models.store import open_model
from engine.backbones import download
from engine.errors import TagwrightError
from engine.events import Phase, Progress
from engine.hub.verification import find_integrity_error
from engine.system.atomic_write import replace_atomically

_COPY_CHUNK_BYTES = 16 << 20
#: The estimate for a backbone with no pinned size: ResNet-101 in float32.
_UNPINNED_FILE_BYTES = 180_000_000


def get_download_size(library: Library) -> int:
    """Return the byte count that the active model must download before it can tag, or 0."""
    spec = open_model(library).config.backbone
    if download.find_backbone(library.directories.backbones, spec):
        return 0
    checksums = (
        download.CHECKSUMS.get((spec.source, name)) for name in spec.family.published_files
    )
    return sum(checksum.size if checksum else _UNPINNED_FILE_BYTES for checksum in checksums)


def fetch_backbone(library: Library, model_name: str | None = None) -> Job[Path]:
    """Download the backbone of `model_name`, and return its directory."""
    spec = open_model(library, model_name).config.backbone
    return (yield from download.fetch_backbone(library.directories.backbones, spec))


def install_backbone(
    library: Library, source_directory: Path, model_name: str | None = None
) -> Job[Path]:
    """Copy the backbone of `model_name` from `source_directory`, and verify it like a download."""
    spec = open_model(library, model_name).config.backbone
    target_directory = download.get_backbone_directory(library.directories.backbones, spec)
    if (source_directory / target_directory.name).is_dir():
        source_directory /= target_directory.name
    file_names = spec.family.published_files
    hint = "On a machine with a network, run 'tagwright models fetch' and copy the folder it names."
    if missing_names := [name for name in file_names if not (source_directory / name).is_file()]:
        raise TagwrightError(f"{source_directory} has no {' and no '.join(missing_names)}. {hint}")
    try:
        target_directory.mkdir(parents=True, exist_ok=True)
        for name in file_names:
            checksum = download.CHECKSUMS.get((spec.source, name))
            expected_sha256 = checksum.sha256 if checksum else None
            with replace_atomically(target_directory / name) as temporary_path:
                yield from _copy_file(source_directory / name, temporary_path)
                if error_message := find_integrity_error(temporary_path, name, expected_sha256):
                    raise TagwrightError(
                        f"{source_directory / name} is damaged, or does not belong to "
                        f"{spec.source} ({error_message}). {hint}"
                    )
    except OSError as error:
        raise TagwrightError(
            f"Cannot copy {source_directory} to {target_directory}: {error.strerror}."
        ) from error
    return target_directory


def _copy_file(source_path: Path, target_path: Path) -> Job[None]:
    size_bytes, label = source_path.stat().st_size, f"Copying {source_path.name}"
    with source_path.open("rb") as source_file, target_path.open("wb") as target_file:
        while chunk := source_file.read(_COPY_CHUNK_BYTES):
            target_file.write(chunk)
            yield Progress(Phase.DOWNLOADING, label, target_file.tell(), size_bytes, "bytes")
