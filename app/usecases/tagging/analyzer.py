"""The interface between `BatchRunner` and what it runs over the photos: tagging, finding faces."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from sqlalchemy import Connection

from app.catalog.analyses import StaleCondition
from app.catalog.photos.queries import PhotoRow
from engine.events import StatusEvent
from engine.records import DecodeFailure, ImageTask


@dataclass(frozen=True, slots=True)
class AnalysisResult:
    """The result for the photo at `index` in a batch. `values` is keyed by analyzer name.

    `thumbnail` (JPEG) and `perceptual_hash` are set only if the photo was decoded.
    """

    index: int
    values: Mapping[str, Any]
    thumbnail: bytes | None = None
    perceptual_hash: bytes | None = None


type AnalysisEvent = StatusEvent | list[AnalysisResult | DecodeFailure]


class Analyzer(Protocol):
    name: str
    progress_label: str
    #: Has the input size, and lets this analyzer run on an image that an earlier one decodes.
    task: ImageTask | None

    def load_version(self) -> None:
        """Adopt the library's current model and settings. Called before each pass."""

    def is_outdated(self) -> bool:
        """Return whether `load_version` would change which photos are stale. Must be cheap."""

    def get_stale_condition(self) -> StaleCondition: ...

    def can_analyze(self, row: PhotoRow) -> bool:
        """Return whether the photo's file, or a cached substitute, is available."""

    def analyze_batch(
        self, rows: Sequence[PhotoRow], tasks: Sequence[tuple[ImageTask, ...]]
    ) -> Generator[AnalysisEvent]:
        """Yield one result for each of `rows`. End early only if `is_outdated`.

        `tasks` has, for each row, the other analyzers' tasks to run if the photo is decoded.
        """

    def store_results(
        self, connection: Connection, results: Sequence[tuple[PhotoRow, Any]]
    ) -> list[int]:
        """Store each row's value and the version, and return the ids of the stored photos."""
