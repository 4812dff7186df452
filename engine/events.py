"""The status events that long jobs yield, and the driver that runs a job. Imports no torch."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal


class Phase(Enum):
    """The kind of work that a `Progress` measures. Code branches on this, never on a label."""

    DOWNLOADING = auto()
    LOADING_MODEL = auto()
    SCANNING = auto()
    HASHING = auto()
    TAGGING = auto()
    READING = auto()
    MATCHING = auto()
    IMPORTING = auto()
    EXPORTING = auto()
    WRITING_XMP = auto()
    TRASHING = auto()
    EXTRACTING_FEATURES = auto()
    SCORING = auto()
    TRAINING = auto()
    VALIDATING = auto()


@dataclass(frozen=True, slots=True)
class Progress:
    """`completed` of `total` units of one phase. `total` is None while it is unknown.

    `label` is display text only.
    """

    phase: Phase
    label: str
    completed: int = 0
    total: int | None = None
    unit: Literal["photos", "files", "bytes", "steps"] = "photos"


@dataclass(frozen=True, slots=True)
class Notice:
    """A message for the user about the job as a whole, such as a fallback to the CPU."""

    text: str


@dataclass(frozen=True, slots=True)
class FileErrorNotice:
    """One file that failed while the job continues. A job may yield hundreds."""

    path: str
    error_message: str

    @property
    def text(self) -> str:
        return f"{self.path}: {self.error_message}"


type StatusEvent = Progress | Notice | FileErrorNotice


def run_job[Event, Result](
    job: Generator[Event, None, Result], on_event: Callable[[Event], object] | None = None
) -> Result:
    """Run `job` to completion on the calling thread and return its result.

    `on_event` receives each event. Blocking in it pauses `job`. An exception from it, such as
    `KeyboardInterrupt`, closes `job` and propagates.
    """
    with closing(job):
        while True:
            try:
                event = next(job)
            except StopIteration as stop:
                return stop.value
            if on_event:
                on_event(event)
