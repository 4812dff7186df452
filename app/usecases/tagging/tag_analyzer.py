"""The analyzer that scores photos against the tags, in the worker."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from sqlalchemy import Connection

from app.catalog.analyses import StaleCondition
from app.catalog.assignments import suggestions
from app.catalog.photos.queries import PhotoRow
from app.catalog.settings import read_settings
from app.catalog.tags.repository import load_tree
from app.catalog.videos.scenes import replace_scenes
from app.usecases.library import Library
from app.usecases.maintenance.cache import trim_cache
from app.usecases.tagging.analyzer import AnalysisEvent, AnalysisResult
from app.usecases.tagging.scoring_context import (
    ScoringContext,
    build_scoring_context,
    make_photo_ref,
)
from engine.events import Notice
from engine.records import (
    DecodeFailure,
    DeviceName,
    FailedTags,
    ImageTask,
    PhotoRef,
    TaggingResult,
)

#: Newly cached photos between evictions. Measuring the cache takes a second per 100,000 photos.
EVICTION_INTERVAL = 20_000
MAX_LISTED_TAGS = 10


class TagAnalyzer:
    """Tags with `model_name`, or by default the active model. `cached_only` opens no file."""

    name = "tags"
    progress_label = "Tagging"
    task: ImageTask | None = None
    context: ScoringContext

    def __init__(
        self, library: Library, model_name: str | None, device: DeviceName, cached_only: bool
    ) -> None:
        #: The names, by key, of the tags that could not be scored. The next run retries them.
        self.failed_tags: dict[str, str] = {}
        self.newly_cached_count = 0
        self._library = library
        self._model_name = model_name
        self._device = device
        self._cached_only = cached_only

    def load_version(self) -> None:
        self.context = self._build_context()

    def is_outdated(self) -> bool:
        """Return whether the scoring version changed. If it did not, keep the context current.

        Costs two small queries unless the tags or the active model have changed.
        """
        with self._library.catalog.read() as connection:
            tree, active_name = load_tree(connection), read_settings(connection).model
        context = self.context
        same_tags = tree is context.tree and context.excluded_keys == self.failed_tags.keys()
        if same_tags and (self._model_name or active_name in (None, context.model.name)):
            return False
        new_context = self._build_context()
        if new_context.scoring_version != context.scoring_version:
            return True
        self.context = new_context
        return False

    def get_stale_condition(self) -> StaleCondition:
        """Omit photos that were scored for every tag before one failed, to keep their scores."""
        return suggestions.build_stale_condition(
            self.context.scoring_version, self.context.complete_scoring_version
        )

    def can_analyze(self, row: PhotoRow) -> bool:
        cache = self.context.cache
        is_cached = cache.contains_video if row.is_video else cache.contains
        return bool(self._make_ref(row).path) or is_cached(row.content_hash)

    def analyze_batch(
        self, rows: Sequence[PhotoRow], tasks: Sequence[tuple[ImageTask, ...]]
    ) -> Generator[AnalysisEvent]:
        photos = (
            replace(self._make_ref(row), tasks=row_tasks) if row_tasks else self._make_ref(row)
            for row, row_tasks in zip(rows, tasks, strict=True)
        )
        request = self.context.build_request(self._device, photos)
        with closing(self._library.worker.send_request(request)) as replies:
            for reply in replies:
                if isinstance(reply, FailedTags):
                    yield from self._exclude_tags(reply)
                    if self.is_outdated():
                        return
                elif isinstance(reply, list):
                    yield [self._convert_result(result) for result in reply]
                else:
                    yield reply

    def store_results(
        self, connection: Connection, results: Sequence[tuple[PhotoRow, TaggingResult]]
    ) -> list[int]:
        scores = {row.id: (row.content_hash, result.suggestions) for row, result in results}
        stored_ids = suggestions.store_suggestions(connection, self.context.scoring_version, scores)
        scenes = {row.id: (row.content_hash, item.scenes) for row, item in results if item.scenes}
        replace_scenes(connection, {id_: scenes[id_] for id_ in stored_ids if id_ in scenes})
        return stored_ids

    def _build_context(self) -> ScoringContext:
        return build_scoring_context(self._library, self._model_name, self.failed_tags)

    def _make_ref(self, row: PhotoRow) -> PhotoRef:
        photo = make_photo_ref(row)
        return replace(photo, path=None) if self._cached_only else photo

    def _convert_result(
        self, result: TaggingResult | DecodeFailure
    ) -> AnalysisResult | DecodeFailure:
        if isinstance(result, DecodeFailure):
            return result
        if result.thumbnail:
            self.newly_cached_count += 1
            if self.newly_cached_count % EVICTION_INTERVAL == 0:
                trim_cache(self._library)
        values = {self.name: result, **result.analyses}
        return AnalysisResult(result.index, values, result.thumbnail, result.perceptual_hash)

    def _exclude_tags(self, failure: FailedTags) -> Iterator[Notice]:
        """Record the newly failed tags, and yield one notice for each distinct error message."""
        tree = self.context.tree
        names_by_error = defaultdict(list)
        for key, error_message in failure.error_messages.items():
            if key not in self.failed_tags:
                tag_id = tree.ids_by_key.get(key)
                self.failed_tags[key] = tree.get_path(tag_id) if tag_id else key
                names_by_error[error_message].append(self.failed_tags[key])
        for error_message, names in names_by_error.items():
            yield Notice(
                f"Cannot score {format_tag_names(names)}: {error_message}. "
                "Tagging continues with the other tags."
            )


def format_tag_names(names: Sequence[str]) -> str:
    text = ", ".join(f"'{name}'" for name in names[:MAX_LISTED_TAGS])
    omitted_count = len(names) - MAX_LISTED_TAGS
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text
