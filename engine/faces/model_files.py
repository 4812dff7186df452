"""Locates, downloads and verifies the two face models, and runs them as an `ImageTask`."""

import hashlib
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

lazy from PIL import Image

from engine.decoding.errors import TaskFailure
from engine.errors import TagwrightError
from engine.events import Progress
from engine.hub.verification import Checksum
from engine.records import format_error
lazy from engine.faces import detection
lazy from engine.faces.records import DetectedFace
lazy from engine.hub.transfer import download_file

DETECTOR_FILE = "detector.onnx"
EMBEDDER_FILE = "embedder.onnx"
#: Increase it when a change to `detection` must reach the photos that were already analyzed.
DETECTION_VERSION = 1


class PublishedFile(NamedTuple):
    repository: str
    name: str
    checksum: Checksum


#: The detector, then the embedder.
PUBLISHED_FILES = (
    PublishedFile(
        "opencv/face_detection_yunet",
        "face_detection_yunet_2023mar.onnx",
        Checksum("8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4", 232_589),
    ),
    PublishedFile(
        "opencv/face_recognition_sface",
        "face_recognition_sface_2021dec.onnx",
        Checksum("0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79", 38_696_353),
    ),
)


@dataclass(frozen=True, slots=True)
class FaceModels:
    """The `ImageTask` that finds faces. Embeddings are comparable within one `version`."""

    detector: Path
    embedder: Path
    version: str

    name = "faces"
    #: Larger than the detector's input, for sharper crops. It is a quarter of a 12 MP JPEG.
    input_size = 960

    def analyze_image(self, image: Image.Image) -> list[DetectedFace] | TaskFailure:
        try:
            return detection.find_faces(image, self)
        except MemoryError:
            raise
        except Exception as error:  # The photo's other results are still valid.
            return TaskFailure(format_error(error))

    def find_load_error(self) -> str | None:
        """Return why the models cannot run, or None. Call it in a decoder's process."""
        try:
            detection.load_networks(self)
        except TagwrightError as error:
            return str(error)
        except ImportError as error:
            return f"OpenCV cannot be imported ({format_error(error)})"
        return None


def read_custom_models(directory: Path) -> FaceModels:
    """Return the models in the user's `directory`. Raise `TagwrightError` if one is unreadable."""
    detector, embedder = directory / DETECTOR_FILE, directory / EMBEDDER_FILE
    for path in (detector, embedder):
        if not path.is_file():
            raise TagwrightError(
                f"{path} is missing. The face models' folder needs {DETECTOR_FILE} and "
                f"{EMBEDDER_FILE}."
            )
    digests = [_compute_sha256(detector), _compute_sha256(embedder)]
    return FaceModels(detector, embedder, _compute_version(digests))


def locate_published_models(root: Path) -> FaceModels:
    """Return where `fetch_published_models` puts the models, whether or not they are there."""
    detector, embedder = (_get_path(root, file) for file in PUBLISHED_FILES)
    digests = [file.checksum.sha256 for file in PUBLISHED_FILES]
    return FaceModels(detector, embedder, _compute_version(digests))


def fetch_published_models(root: Path) -> Generator[Progress]:
    """Download each model that is missing under `root`, or that differs from its digest."""
    for file in PUBLISHED_FILES:
        path = _get_path(root, file)
        if path.is_file() and _compute_sha256(path) != file.checksum.sha256:
            path.unlink(missing_ok=True)
        yield from download_file(file.repository, None, file.name, file.checksum, path)


def _get_path(root: Path, file: PublishedFile) -> Path:
    return root / file.repository.replace("/", "--") / file.name


def _compute_sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise TagwrightError(f"Cannot read {path} ({error.strerror}).") from error


def _compute_version(digests: list[str]) -> str:
    return hashlib.sha256(f"{DETECTION_VERSION} {' '.join(digests)}".encode()).hexdigest()[:16]
