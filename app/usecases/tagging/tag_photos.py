"""Scan the library, and then tag its stale photos."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from app.catalog import analyses
from app.catalog.analyses import PhotoScope
from app.catalog.assignments import suggestions
from app.catalog.change_set import ChangeSet
from app.catalog.photos.queries import get_directory_ids_under, get_photo_ids_by_path
from app.catalog.settings import read_settings
from app.usecases.formatting import format_count
from app.usecases.job import Job
from app.usecases.library import Library
from app.usecases.maintenance.cache import trim_cache
from app.usecases.models.management import enable_trained_tags
from app.usecases.models.store import set_active_model
from app.usecases.people.face_data import refresh_people
from app.usecases.scanning.perceptual_hashes import record_perceptual_hashes
from app.usecases.scanning.scanner import scan_library
from app.usecases.scanning.summary import ScanSummary
from app.usecases.tagging.analyzer import Analyzer
from app.usecases.tagging.batch_runner import BatchRunner
from app.usecases.tagging.scoring_context import ScoringContext, build_scoring_context
from app.usecases.tagging.tag_analyzer import TagAnalyzer, format_tag_names
from app.worker.protocol import DescribeDevice
from engine.events import FileErrorNotice, Notice, Phase, Progress, run_job
from engine.models.registry import DEFAULT_CUDA_MODEL, DEFAULT_MODEL
from engine.records import DeviceName
lazy from app.usecases.people.face_analyzer import load_face_analyzer

#: Photos per query when the catalog is compared with the embedding index.
EMBEDDING_CHECK_PAGE_SIZE = 65_536


@dataclass(frozen=True, slots=True)
class TaggingSummary:
    """`deferred_count` counts uncached photos that are offline, or that `cached_only` skipped.

    `failed_tags` has the names of the tags that could not be scored.
    """

    model_name: str
    tagged_count: int
    unreadable_count: int
    deferred_count: int
    seconds: float
    scan: ScanSummary | None = None
    failed_tags: tuple[str, ...] = ()
    #: The faces that were found, and the photos that were searched for them.
    face_count: int = 0
    face_photo_count: int = 0

    def format_summary(self, is_detailed: bool = True) -> str:
        """Return a few sentences. `is_detailed` adds the model's name and the duration."""
        text = "No photo needed tagging."
        if self.tagged_count:
            photos = format_count(self.tagged_count, "photo")
            details = f" with {self.model_name} in {self.seconds:,.1f} s" if is_detailed else ""
            text = f"Tagged {photos}{details}."
        if self.face_photo_count:
            faces = format_count(self.face_count, "face")
            text += f" Found {faces} in {format_count(self.face_photo_count, 'photo')}."
        if self.unreadable_count:
            text += f" {format_count(self.unreadable_count, 'photo')} could not be read."
        if self.deferred_count:
            text += f" Skipped {format_count(self.deferred_count, 'offline photo')}."
        if self.failed_tags:
            text += f" Skipped {format_tag_names(self.failed_tags)}, which the next run retries."
        return text


def count_stale_photos(library: Library) -> int:
    return _count_stale_photos(library, build_scoring_context(library), None)


def _count_stale_photos(library: Library, context: ScoringContext, scope: PhotoScope | None) -> int:
    is_stale = suggestions.build_stale_condition(context.scoring_version)
    with library.catalog.read() as connection:
        return analyses.count_stale_photos(connection, is_stale, scope)


def tag_photos(
    library: Library,
    paths: Sequence[Path] = (),
    *,
    scan: bool = True,
    cached_only: bool = False,
    model_name: str | None = None,
    device: DeviceName | None = None,
    get_visible_ids: Callable[[], Sequence[int]] | None = None,
) -> Job[TaggingSummary]:
    """Tag the new and stale photos under `paths`, or in the whole library if `paths` is empty.

    `model_name` applies to this run only, unless the library has no active model yet.
    `get_visible_ids` is called on the job's thread, and its photos are tagged first. `cached_only`
    defers the photos that need the backbone. The worker is not started if no photo is stale.
    """
    start_time = time.monotonic()
    context = build_scoring_context(library, model_name)
    scan_summary = (yield from _scan_and_start_worker(library, context, paths)) if scan else None
    scope = (
        _resolve_scope(library, scan_summary.paths if scan_summary else paths) if paths else None
    )
    if scan:
        _mark_unindexed_photos_stale(library, context, scope)
    with library.catalog.read() as connection:
        settings = read_settings(connection)
    device = device or settings.device
    may_activate = model_name or not (settings.model or cached_only)
    if may_activate and _count_stale_photos(library, context, scope):
        yield from _initialize_active_model(library, device, context, model_name, settings.model)
    tagger = TagAnalyzer(library, model_name, device, cached_only)
    face_analyzer = None
    if settings.faces and not cached_only:
        face_analyzer = yield from load_face_analyzer(library, scope)
    analyzers: list[Analyzer] = [tagger, face_analyzer] if face_analyzer else [tagger]
    runner = BatchRunner(library, analyzers, scope, get_visible_ids)
    yield from runner.analyze_stale_photos()
    if changes := refresh_people(library):
        yield changes
    for path, error_message in face_analyzer.error_messages.items() if face_analyzer else ():
        yield FileErrorNotice(path, f"the face models failed ({error_message})")
    if tagger.newly_cached_count:
        trim_cache(library)
    if scan:
        # Photos with cached features were not decoded, so tagging did not hash them.
        yield from record_perceptual_hashes(library)
    return TaggingSummary(
        model_name=tagger.context.model.name,
        tagged_count=runner.stored_counts[tagger.name],
        unreadable_count=len(runner.failed_photo_ids),
        deferred_count=runner.deferred_counts[tagger.name],
        seconds=time.monotonic() - start_time,
        scan=scan_summary,
        failed_tags=tuple(tagger.failed_tags.values()),
        face_count=face_analyzer.face_count if face_analyzer else 0,
        face_photo_count=runner.stored_counts[face_analyzer.name] if face_analyzer else 0,
    )


def _resolve_scope(library: Library, paths: Sequence[str | Path]) -> PhotoScope:
    absolute_paths = [str(Path(path).absolute()) for path in paths]
    directory_ids: set[int] = set()
    with library.catalog.read() as connection:
        photo_ids_by_path = get_photo_ids_by_path(connection, absolute_paths)
        for path in absolute_paths:
            if path not in photo_ids_by_path:
                directory_ids.update(get_directory_ids_under(connection, path))
    return PhotoScope(directory_ids, set(photo_ids_by_path.values()))


def _scan_and_start_worker(
    library: Library, context: ScoringContext, paths: Sequence[Path]
) -> Job[ScanSummary]:
    """Scan `paths`, and start the worker once it is needed, since it takes seconds to load."""
    scope = _resolve_scope(library, paths) if paths else None
    summary: ScanSummary | None = None

    def start_worker_if_needed() -> None:
        is_new_directory = scope == PhotoScope(set(), set()) and any(map(Path.is_dir, paths))
        with library.catalog.read() as connection:
            if is_new_directory or analyses.has_available_stale_photos(
                connection, suggestions.build_stale_condition(context.scoring_version), scope
            ):
                library.worker.start()

    def capture_summary() -> Job[None]:
        nonlocal summary
        summary = yield from scan_library(library, paths, will_tag=True)

    start_worker_if_needed()
    with closing(capture_summary()) as events:
        for event in events:
            if isinstance(event, ChangeSet) and not library.worker.pid:
                start_worker_if_needed()
            yield event
    assert summary is not None
    return summary


def _mark_unindexed_photos_stale(
    library: Library, context: ScoringContext, scope: PhotoScope | None
) -> None:
    """Retag photos whose embeddings were deleted with the cache: semantic search needs them."""
    after_id = 0
    while True:
        with library.catalog.read() as connection:
            page = suggestions.get_up_to_date_photos(
                connection, context.scoring_version, scope, after_id, EMBEDDING_CHECK_PAGE_SIZE
            )
        if not page:
            return
        after_id, _ = page[-1]
        index = context.cache.open_embedding_index()
        if unindexed_ids := [id for id, content_hash in page if content_hash not in index]:
            with library.catalog.write() as connection:
                suggestions.mark_stale(connection, unindexed_ids)


def _initialize_active_model(
    library: Library,
    device: DeviceName,
    context: ScoringContext,
    requested_name: str | None,
    active_name: str | None,
) -> Job[None]:
    """Before the first photo is tagged, activate `requested_name` or else the device's default.

    If `active_name` is already set to another model, only yield a notice.
    """
    model_name = context.model.name
    if not requested_name:
        yield Progress(Phase.LOADING_MODEL, "Starting the model", unit="steps")
        model_name = DEFAULT_CUDA_MODEL if _has_cuda(library, device) else DEFAULT_MODEL
    elif active_name and active_name != model_name:
        yield Notice(
            f"The library's model is still {active_name}, and its next run will retag these "
            f"photos. To change it, run 'tagwright models use {model_name}'."
        )
    with library.catalog.write() as connection:
        if not read_settings(connection).model:
            set_active_model(connection, model_name, history=[])
        changes = enable_trained_tags(connection, context.model)
    yield changes | ChangeSet(settings=not active_name)


def _has_cuda(library: Library, device: DeviceName) -> bool:
    if device in ("cpu", "mps"):
        return False
    return run_job(library.worker.request_reply(DescribeDevice(device))).kind == "cuda"
