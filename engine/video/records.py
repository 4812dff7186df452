"""The records of a video's scenes. Imports no decoder."""

import hashlib
from typing import NamedTuple


class Scene(NamedTuple):
    """The frame at `start_ms` represents the video until `end_ms`."""

    start_ms: int
    end_ms: int


class ScoredScene(NamedTuple):
    """`confidences` is keyed by tag key, and has the values that a photo's suggestions would."""

    start_ms: int
    end_ms: int
    confidences: dict[str, float]


class FrameRef(NamedTuple):
    """The frame at `time_ms` of the video with the content hash `video_hash`."""

    video_hash: str
    time_ms: int

    def compute_hash(self) -> str:
        """Return the key of the frame's cache entries, in the format of a content hash."""
        return hashlib.sha256(f"{self.video_hash}@{self.time_ms}".encode()).hexdigest()[:32]
