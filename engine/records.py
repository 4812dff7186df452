"""The engine's input and output records. Imports no torch."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

lazy from PIL import Image

from engine.video.records import FrameRef, ScoredScene

DeviceName = Literal["auto", "cpu", "cuda", "mps"]
Component = Literal["image tower", "text tower", "training step"]

#: A suggestion is assigned when its confidence reaches the strictness. This is the default.
DEFAULT_STRICTNESS = 0.5
#: Suggestions with a lower confidence than this are discarded.
MIN_STRICTNESS = 0.2
MAX_SUGGESTIONS = 48


@dataclass(frozen=True, slots=True)
class TagSpec:
    """The model's view of a tag. `key` is stable across renames.

    The fields after `prompts` are defined in the vocabulary file. `parent` is the key of the
    nearest scored ancestor, and `rarity` is None if it has not been estimated. A tag without
    `prompts` is scored only by a model that was trained on it.
    """

    key: str
    prompts: tuple[str, ...]
    parent: str | None = None
    rarity: int | None = None
    kind: Literal["object", "scene", "style"] = "object"
    one_of: bool = False
    unless: str | None = None

    def to_digest_text(self) -> str:
        """Return this tag's input to the scoring version. Changing it retags every library."""
        return (
            f"TagSpec(key={self.key!r}, prompts={self.prompts!r}, parent={self.parent!r}, "
            f"rarity={self.rarity!r}, kind={self.kind!r}, one_of={self.one_of!r}, "
            f"unless={self.unless!r})"
        )


class ImageTask(Protocol):
    """Picklable work on a decoded photo. It runs in the decoder's process, and must not raise."""

    @property
    def name(self) -> str:
        """The key of the task's result."""

    @property
    def input_size(self) -> int:
        """The minimum long side of the image, if the photo is that large."""

    def analyze_image(self, image: Image.Image) -> Any:
        """Return a picklable result for the upright sRGB `image`."""


@dataclass(frozen=True, slots=True)
class PhotoRef:
    """A photo to process. `content_hash` (32 hexadecimal digits) is the key of its cache entries.

    `path` is None if the file must not be opened, as when it is offline. Only cached features are
    then used. `tasks` run only if the photo is decoded.

    With `is_video`, tagging scores all its scenes, and other operations use its poster frame.
    `frame` selects one frame of the video at `path` instead, and `content_hash` is that frame's.
    """

    content_hash: str
    path: str | None
    tasks: tuple[ImageTask, ...] = ()
    is_video: bool = False
    frame: FrameRef | None = None


@dataclass(frozen=True, slots=True)
class TaggingResult:
    """The result for the photo at `index` in the request.

    `suggestions` maps tag keys to confidences, and includes each tag's scored ancestors.
    `reported_confidences` has an unthresholded confidence for each of the request's reported keys.
    `thumbnail` (JPEG), `perceptual_hash` and `analyses`, the results of `PhotoRef.tasks` by name,
    are set only if the photo was decoded. `scenes` is set for a video.
    """

    index: int
    suggestions: dict[str, float]
    reported_confidences: tuple[float, ...] = ()
    thumbnail: bytes | None = None
    perceptual_hash: bytes | None = None
    analyses: dict[str, Any] = field(default_factory=dict)
    scenes: tuple[ScoredScene, ...] = ()


@dataclass(frozen=True, slots=True)
class DecodeFailure:
    """The photo at `index` in the request could not be decoded.

    `permanent` is False if a retry can succeed without a change to the file.
    """

    index: int
    error_message: str
    permanent: bool = True


@dataclass(frozen=True, slots=True)
class FailedTags:
    """The tags that a request does not score. `error_messages` is keyed by tag key."""

    error_messages: dict[str, str]


@dataclass(frozen=True, slots=True)
class DeviceReport:
    """The device that the engine selects. `cuda_build` is None for a torch build without CUDA.

    `cuda_usable` means that CUDA was requested and passed the probe. `probe_error` is set if "auto"
    detected a GPU that failed it.
    """

    kind: Literal["cpu", "cuda", "mps"]
    name: str
    precision: str
    torch_version: str
    cuda_build: str | None
    cuda_usable: bool
    probe_error: str | None = None


def format_error(error: BaseException) -> str:
    """Return the first line of `error`'s message without a final period, or its type's name."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
