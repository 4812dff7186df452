"""The analyzer that finds faces. It needs only decoder processes, not the worker."""

from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection

from app.catalog import analyses
from app.catalog.analyses import PhotoScope, StaleCondition
from app.catalog.faces.labeling import clear_labels
from app.catalog.faces.repository import reset_faces, store_faces
from app.catalog.faces.state import read_state
from app.catalog.photos.queries import PhotoRow
from app.catalog.settings import Settings, read_settings
from app.usecases.job import Job
from app.usecases.library import Library
from app.usecases.tagging.analyzer import AnalysisEvent, AnalysisResult
from engine.decoding.decoder import decode_photo
from engine.decoding.errors import TaskFailure
from engine.errors import TagwrightError
from engine.events import Notice
from engine.faces import model_files
from engine.faces.model_files import FaceModels
from engine.faces.records import DetectedFace
from engine.records import DecodeFailure, ImageTask
from engine.system.process_pool import ProcessPool, get_usable_core_count


class FaceAnalyzer:
    """Finds faces with `models`, until the face settings differ from `settings`."""

    name = FaceModels.name
    progress_label = "Finding faces"

    def __init__(self, library: Library, models: FaceModels, settings: Settings) -> None:
        self.task: ImageTask | None = models
        self.face_count = 0
        #: Why the models failed on a photo that was decoded, by path. The next run retries them.
        self.error_messages: dict[str, str] = {}
        self._library = library
        self._version = models.version
        self._model_directory = settings.face_models

    def load_version(self) -> None:
        if self.is_outdated():
            self.task = None

    def is_outdated(self) -> bool:
        with self._library.catalog.read() as connection:
            settings = read_settings(connection)
        is_current = settings.faces and settings.face_models == self._model_directory
        return self.task is not None and not is_current

    def get_stale_condition(self) -> StaleCondition:
        if not self.task:
            return analyses.NEVER_STALE
        return analyses.build_stale_condition(self.name, self._version)

    def can_analyze(self, row: PhotoRow) -> bool:
        return not (row.missing or row.offline or row.path in self.error_messages)

    def analyze_batch(
        self, rows: Sequence[PhotoRow], tasks: Sequence[tuple[ImageTask, ...]]
    ) -> Generator[AnalysisEvent]:
        calls = (
            (row.path, None, False, row.content_hash, (self.task, *other_tasks))
            for row, other_tasks in zip(rows, tasks, strict=True)
        )
        with (
            ProcessPool(get_usable_core_count(), low_priority=True) as pool,
            closing(pool.map(decode_photo, calls)) as results,
        ):
            for index, result in enumerate(results):
                if isinstance(result, TaskFailure):
                    yield [DecodeFailure(index, result.error_message, result.permanent)]
                else:
                    yield [AnalysisResult(index, result.analyses, None, result.perceptual_hash)]

    def store_results(
        self,
        connection: Connection,
        results: Sequence[tuple[PhotoRow, list[DetectedFace] | TaskFailure]],
    ) -> list[int]:
        detections = {}
        for row, result in results:
            if isinstance(result, TaskFailure):
                self.error_messages[row.path] = result.error_message
            else:
                detections[row.id] = row.content_hash, result
        photo_ids = store_faces(connection, self._version, detections)
        self.face_count += sum(len(detections[photo_id][1]) for photo_id in photo_ids)
        return photo_ids


def load_face_analyzer(library: Library, scope: PhotoScope | None) -> Job[FaceAnalyzer | None]:
    """Return None if faces are off, if no photo needs them, or after a notice about the models.

    Other models than the last run's delete the detected faces, whose embeddings are not comparable
    with theirs. The names stay.
    """
    with library.catalog.read() as connection:
        settings = read_settings(connection)
    if not settings.faces:
        return None
    try:
        if settings.face_models:
            models = model_files.read_custom_models(Path(settings.face_models))
        else:
            models = model_files.locate_published_models(library.directories.backbones)
        is_stale = analyses.build_stale_condition(models.name, models.version)
        with library.catalog.read() as connection:
            if not analyses.has_available_stale_photos(connection, is_stale, scope):
                return None
        if not settings.face_models:
            yield from model_files.fetch_published_models(library.directories.backbones)
        check_face_models(models)
    except TagwrightError as error:
        yield Notice(
            f"Faces are skipped. {error} To use other models, run 'tagwright settings "
            "--face-models FOLDER'."
        )
        return None
    with library.catalog.write() as connection:
        changes = None
        if read_state(connection, "version") != models.version:
            changes = clear_labels(connection)
            reset_faces(connection, models.version)
    if changes:
        yield changes
    return FaceAnalyzer(library, models, settings)


def check_face_models(models: FaceModels) -> None:
    """Raise unless `models` run. A child process loads them, since a damaged one may crash it."""
    with ProcessPool(1) as pool:
        result = pool.call(FaceModels.find_load_error, models)
    if isinstance(result, TaskFailure):
        raise TagwrightError(
            f"OpenCV cannot load {models.detector} or {models.embedder}: {result.error_message}."
        )
    if result:
        raise TagwrightError(f"{result}.")
