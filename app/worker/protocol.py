"""The worker's request types, and the messages that carry them. All are picklable plain data.

Any request may also yield a `StatusEvent`, such as the progress of a download.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.errors import TagwrightError
from engine.records import (
    Component,
    DecodeFailure,
    DeviceName,
    DeviceReport,
    FailedTags,
    PhotoRef,
    TaggingResult,
    TagSpec,
)
from trainer.records import CurvePoint, TimeEstimate, TrainingJob, TrainingReport

#: A request pauses once this many of its replies are unacknowledged.
MAX_PENDING_REPLIES = 16


class Request[Reply]:
    """The base class of requests. `Reply` is the type that one yields besides status events."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class TagPhotos(Request[FailedTags | list[TaggingResult | DecodeFailure]]):
    """Yield batches of results, one result per photo, after its features are written to disk.

    Cached photos are neither opened nor run through the backbone. If some tags cannot be scored,
    `FailedTags` is yielded first. The request fails only if one of them is in `report_keys`.
    """

    model_directory: Path
    device: DeviceName
    tags: tuple[TagSpec, ...]
    photos: tuple[PhotoRef, ...]
    report_keys: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class EmbedText(Request[NDArray[np.float32]]):
    """Yield the unit-norm embedding of `text`, comparable with the cached image embeddings."""

    model_directory: Path
    text: str


@dataclass(frozen=True, slots=True)
class LocateTag(Request[NDArray[np.float32]]):
    """Yield a square heatmap of the tag `key` in `photo`, with values from 0 to 1."""

    model_directory: Path
    device: DeviceName
    tags: tuple[TagSpec, ...]
    photo: PhotoRef
    key: str


@dataclass(frozen=True, slots=True)
class Train(Request[TimeEstimate | CurvePoint | TrainingReport]):
    """Run `job` and yield the trainer's events, with the report last."""

    job: TrainingJob
    device: DeviceName


@dataclass(frozen=True, slots=True)
class DescribeDevice(Request[DeviceReport]):
    """Yield the report of the device that `device` selects."""

    device: DeviceName


@dataclass(frozen=True, slots=True)
class CheckComponent(Request[None]):
    """Run `component` on synthetic input and yield None. Fail if its output is invalid."""

    model_directory: Path
    device: DeviceName
    component: Component


@dataclass(frozen=True, slots=True)
class StartMessage:
    request_id: int
    request: Request[object]


@dataclass(frozen=True, slots=True)
class AcknowledgeMessage:
    """The client consumed one reply, so the request may send another."""

    request_id: int


@dataclass(frozen=True, slots=True)
class CancelMessage:
    request_id: int


@dataclass(frozen=True, slots=True)
class ReplyMessage:
    """`payload` is a status event, or a value of the request's reply type."""

    request_id: int
    payload: object


@dataclass(frozen=True, slots=True)
class EndMessage:
    """The last message of a request. `error` is None if it succeeded or was canceled."""

    request_id: int
    error: TagwrightError | None


type ClientMessage = StartMessage | AcknowledgeMessage | CancelMessage
type ServerMessage = ReplyMessage | EndMessage
