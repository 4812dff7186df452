"""Locates a backbone's published files, and downloads the missing ones. Imports no torch."""

from collections.abc import Generator
from pathlib import Path

# huggingface_hub and httpx2 are slow to import, and an installed backbone needs neither.
lazy from huggingface_hub import try_to_load_from_cache

from engine.backbones.families import TOKENIZER_FILE, WEIGHTS_FILE
from engine.events import Progress
from engine.hub.verification import Checksum
from engine.models.config import BackboneSpec
lazy from engine.hub.transfer import DownloadError, download_file

_SIGLIP_224 = "google/siglip2-base-patch16-224"
_SIGLIP_384 = "google/siglip2-base-patch16-384"
#: The built-in heads and label embeddings are valid only for the weights of these commits.
REVISIONS = {
    _SIGLIP_224: "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    _SIGLIP_384: "f775b65a79762255128c981547af89addcfe0f88",
}
_TOKENIZER_CHECKSUM = Checksum(
    "cb9140fae3ac5122c972d37adf83e1248471a38147ad76f8215c8872c6fd8322", 34_363_039
)
#: The content at `REVISIONS`, by repository and file name.
CHECKSUMS = {
    (_SIGLIP_224, TOKENIZER_FILE): _TOKENIZER_CHECKSUM,
    (_SIGLIP_224, WEIGHTS_FILE): Checksum(
        "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b", 1_500_800_904
    ),
    (_SIGLIP_384, TOKENIZER_FILE): _TOKENIZER_CHECKSUM,
    (_SIGLIP_384, WEIGHTS_FILE): Checksum(
        "ed72c0ace85020ae610fc817c2538b9cae5a477b012a50859c60af5b3ad30857", 1_501_968_264
    ),
}


def get_backbone_directory(root: Path, spec: BackboneSpec) -> Path:
    """Return the directory under `root` that the files of `spec` are downloaded to."""
    return root / spec.source.replace("/", "--")


def find_backbone(root: Path, spec: BackboneSpec) -> Path | None:
    """Return the directory with all of the files of `spec`, under `root` or in the hub's cache."""

    def is_complete(directory: Path) -> bool:
        return all((directory / name).is_file() for name in spec.family.published_files)

    if is_complete(directory := get_backbone_directory(root, spec)):
        return directory
    cached_path = try_to_load_from_cache(
        spec.source, WEIGHTS_FILE, revision=REVISIONS.get(spec.source)
    )
    if isinstance(cached_path, str) and is_complete(directory := Path(cached_path).parent):
        return directory
    return None


def fetch_backbone(root: Path, spec: BackboneSpec) -> Generator[Progress, None, Path]:
    """Download the missing files of `spec` under `root`, and return the backbone's directory."""
    if directory := find_backbone(root, spec):
        return directory
    directory, revision = get_backbone_directory(root, spec), REVISIONS.get(spec.source)
    try:
        for name in spec.family.published_files:
            checksum = CHECKSUMS.get((spec.source, name))
            yield from download_file(spec.source, revision, name, checksum, directory / name)
    except DownloadError as error:
        raise DownloadError(
            f"{error} Try again. With no network, run 'tagwright models fetch' on another "
            "machine, and 'tagwright models fetch --from FOLDER' on this one."
        ) from error
    return directory
