"""Detects faces with YuNet, and embeds them with SFace. Run it in a decoder's process."""

import math
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from engine.errors import TagwrightError
from engine.faces.boxes import Box
from engine.faces.model_files import FaceModels
from engine.faces.records import DetectedFace
from engine.records import format_error

DETECTOR_SIDE = 640
MIN_SCORE = 0.65
NMS_THRESHOLD = 0.3
#: Each embedding costs about as much as the detector, so a crowd keeps only its largest faces.
MAX_FACE_COUNT = 100
#: The limits of a clear face: the box's shorter side in pixels, the detector's score, the nose's
#: offset from between the eyes relative to their distance, and `_measure_sharpness`.
MIN_CLEAR_SIDE = 36
MIN_CLEAR_SCORE = 0.8
MAX_CLEAR_TURN = 0.5
MIN_CLEAR_SHARPNESS = 0.35

_ALIGNED_SIDE = 112


def find_faces(image: Image.Image, models: FaceModels) -> list[DetectedFace]:
    """Return the faces in the upright RGB `image`, largest first."""
    detector, embedder = load_networks(models)
    pixels = cv2.cvtColor(np.asarray(image), cv2.COLOR_RGB2BGR)
    rows = _detect(detector, pixels)
    faces = []
    for row in sorted(rows, key=lambda row: -row[2] * row[3])[:MAX_FACE_COUNT]:
        left, top, width, height = map(float, row[:4] / np.tile(image.size, 2))
        aligned = embedder.alignCrop(pixels, row)
        is_clear = (
            min(row[2:4]) >= MIN_CLEAR_SIDE
            and row[14] >= MIN_CLEAR_SCORE
            and _measure_turn(row) <= MAX_CLEAR_TURN
            and _measure_sharpness(aligned) >= MIN_CLEAR_SHARPNESS
        )
        box = Box(left, top, left + width, top + height).pack()
        faces.append(DetectedFace(box, bool(is_clear), _embed(embedder, aligned)))
    return faces


@lru_cache(maxsize=1)
def load_networks(models: FaceModels) -> tuple[cv2.FaceDetectorYN, cv2.FaceRecognizerSF]:
    """Load both networks and run each once. Raise `TagwrightError`, naming a file that fails."""
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    cv2.setNumThreads(1)
    sample = np.random.default_rng(0).integers(0, 256, (_ALIGNED_SIDE, _ALIGNED_SIDE, 3), np.uint8)
    path, role = models.detector, "detector"
    try:
        # From memory, because OpenCV cannot open every Unicode path on Windows.
        no_config = np.empty(0, np.uint8)
        detector = cv2.FaceDetectorYN.create(
            "onnx", np.fromfile(path, np.uint8), no_config, (1, 1), MIN_SCORE, NMS_THRESHOLD
        )
        _detect(detector, sample)
        path, role = models.embedder, "embedder"
        embedder = cv2.FaceRecognizerSF.create("onnx", np.fromfile(path, np.uint8), no_config)
        _embed(embedder, sample)
    except (cv2.error, OSError, ValueError) as error:
        reason = getattr(error, "err", None) or format_error(error)
        raise TagwrightError(f"{path} is not a usable face {role} ({reason.strip()})") from None
    return detector, embedder


def _detect(detector: cv2.FaceDetectorYN, pixels: NDArray) -> NDArray[np.float32]:
    """Return [faces, 15] in the coordinates of `pixels`: box, five landmarks, and score."""
    size = np.array(pixels.shape[1::-1])
    width, height = np.maximum(1, (size * min(1, DETECTOR_SIDE / size.max())).round()).astype(int)
    detector.setInputSize((width, height))
    _, rows = detector.detect(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA))
    if rows is None:
        return np.empty((0, 15), np.float32)
    rows[:, :14] *= np.tile(size / (width, height), 7)
    return rows.astype(np.float32)


def _embed(embedder: cv2.FaceRecognizerSF, aligned: NDArray) -> bytes:
    embedding = np.asarray(embedder.feature(aligned), np.float32)
    peak = np.abs(embedding).max()
    if embedding.ndim != 2 or not 0 < peak < math.inf:
        raise ValueError("its output is not one finite vector")
    return (embedding * (127 / peak)).round().astype(np.int8).tobytes()


def _measure_turn(row: NDArray[np.float32]) -> float:
    right_eye, left_eye, nose = row[4:10].reshape(3, 2)
    axis = left_eye - right_eye
    return float(abs((nose - (left_eye + right_eye) / 2) @ axis) / max(float(axis @ axis), 1e-6))


def _measure_sharpness(aligned: NDArray) -> float:
    """Return the deviation of the Laplacian relative to the contrast, around the eyes and mouth."""
    gray = cv2.cvtColor(aligned[32:104, 24:88], cv2.COLOR_BGR2GRAY).astype(np.float32)
    # At half the size, noise and JPEG artifacts no longer pass for detail.
    reduced = cv2.resize(gray, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return float(cv2.Laplacian(reduced, -1).std() / max(reduced.std(), 1))
