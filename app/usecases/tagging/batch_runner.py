"""Run analyzers over their stale photos in pages, visible photos first, and commit the results."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from app.catalog import analyses
from app.catalog.analyses import PhotoScope
from app.catalog.change_set import ChangeSet
from app.catalog.photos.queries import PhotoRow, get_photo_rows
from app.catalog.photos.repository import set_perceptual_hashes
from app.files.thumbnail_cache import ThumbnailCache
from app.usecases.job import Job
from app.usecases.library import Library
from app.usecases.maintenance.file_errors import record_decode_error
from app.usecases.tagging.analyzer import AnalysisResult, Analyzer
from engine.errors import TagwrightError
from engine.events import FileErrorNotice, Phase, Progress
from engine.records import DecodeFailure, ImageTask

#: Photos per request. The decoders idle between requests, so this is many seconds of GPU work.
PAGE_SIZE = 8192
#: A commit waits for the disk and rewrites an index page for each tag, so results are batched.
COMMIT_INTERVAL_SECONDS = 0.5


class BatchRunner:
    """Runs each of `analyzers` in turn over the photos in `scope`.

    A photo that one analyzer decodes is also given to the later ones for which it is stale, so
    their own passes have only the photos that needed no decoding until then.
    """

    def __init__(
        self,
        library: Library,
        analyzers: Sequence[Analyzer],
        scope: PhotoScope | None,
        get_visible_ids: Callable[[], Sequence[int]] | None = None,
    ) -> None:
        #: By analyzer name, the number of photos that were stored, and that were not available.
        self.stored_counts: Counter[str] = Counter()
        self.deferred_counts: Counter[str] = Counter()
        #: The photos that could not be read. This run does not retry them.
        self.failed_photo_ids: set[int] = set()
        self._library = library
        self._analyzers = analyzers
        self._scope = scope
        self._get_visible_ids = get_visible_ids or tuple
        self._thumbnail_cache = ThumbnailCache(library.directories.thumbnails)
        self._uncommitted_results: list[tuple[PhotoRow, AnalysisResult | DecodeFailure]] = []
        self._last_commit_time = 0.0
        self._completed_count = self._total_count = 0

    def analyze_stale_photos(self) -> Job[None]:
        """Restart an analyzer's pass whenever another job changes its version."""
        for index, analyzer in enumerate(self._analyzers):
            self._analyzer, self._later_analyzers = analyzer, self._analyzers[index + 1 :]
            while True:
                analyzer.load_version()
                try:
                    yield from self._run_pass()
                except BaseException:
                    # Keep the results received so far, unless the catalog itself failed.
                    with suppress(TagwrightError):
                        self._commit_results()
                    raise
                if not analyzer.is_outdated():
                    break

    def _run_pass(self) -> Job[None]:
        analyzer, scope = self._analyzer, self._scope
        is_stale = analyzer.get_stale_condition()
        with self._library.catalog.read() as connection:
            self._total_count = analyses.count_stale_photos(connection, is_stale, scope)
        self._completed_count = self.deferred_counts[analyzer.name] = after_id = 0
        queue: dict[int, PhotoRow] = {}
        while self._total_count and not analyzer.is_outdated():
            if rows := self._get_visible_stale_rows() or list(queue.values()):
                yield from self._analyze_rows(rows, queue)
                continue
            with self._library.catalog.read() as connection:
                page_ids = analyses.get_stale_photo_ids(
                    connection, is_stale, scope, after_id, PAGE_SIZE
                )
            if not page_ids:
                return
            after_id = page_ids[-1]
            queue = {row.id: row for row in self._get_analyzable_rows(page_ids)}
            deferred_ids = set(page_ids) - queue.keys() - self.failed_photo_ids
            self.deferred_counts[analyzer.name] += len(deferred_ids)
            self._total_count -= len(page_ids) - len(queue)

    def _find_stale_ids(self, analyzer: Analyzer, photo_ids: list[int]) -> set[int]:
        is_stale = analyzer.get_stale_condition()
        with self._library.catalog.read() as connection:
            return set(
                analyses.get_stale_photo_ids(
                    connection, is_stale, self._scope, 0, len(photo_ids), photo_ids
                )
            )

    def _get_analyzable_rows(self, photo_ids: list[int]) -> list[PhotoRow]:
        remaining_ids = [id for id in photo_ids if id not in self.failed_photo_ids]
        with self._library.catalog.read() as connection:
            rows = get_photo_rows(connection, remaining_ids)
        return list(filter(self._analyzer.can_analyze, rows))

    def _get_visible_stale_rows(self) -> list[PhotoRow]:
        if not (visible_ids := list(self._get_visible_ids())):
            return []
        stale_ids = self._find_stale_ids(self._analyzer, visible_ids)
        return self._get_analyzable_rows([id for id in visible_ids if id in stale_ids])

    def _get_shared_tasks(self, rows: list[PhotoRow]) -> list[tuple[ImageTask, ...]]:
        """Return, for each row, the tasks of the later analyzers for which it is stale."""
        stale_ids_by_task = [
            (analyzer.task, self._find_stale_ids(analyzer, [row.id for row in rows]))
            for analyzer in self._later_analyzers
            if analyzer.task and not analyzer.is_outdated()
        ]
        return [tuple(task for task, ids in stale_ids_by_task if row.id in ids) for row in rows]

    def _analyze_rows(self, rows: list[PhotoRow], queue: dict[int, PhotoRow]) -> Job[None]:
        """Analyze `rows`, removing each from `queue` as its result arrives.

        Return early if the analyzer becomes outdated, or other stale photos become visible.
        """
        visible_ids = set(self._get_visible_ids())
        yield self._get_progress()
        with closing(self._analyzer.analyze_batch(rows, self._get_shared_tasks(rows))) as events:
            for event in events:
                if not isinstance(event, list):
                    yield event
                    continue
                for result in event:
                    self._buffer_result(rows[result.index], result, queue)
                for result in event:
                    if isinstance(result, DecodeFailure):
                        yield FileErrorNotice(rows[result.index].path, result.error_message)
                yield self._get_progress()
                if time.monotonic() - self._last_commit_time >= COMMIT_INTERVAL_SECONDS:
                    yield self._commit_results()
                    if self._analyzer.is_outdated() or any(
                        row.id not in visible_ids for row in self._get_visible_stale_rows()
                    ):
                        return
        yield self._commit_results()

    def _buffer_result(
        self, row: PhotoRow, result: AnalysisResult | DecodeFailure, queue: dict[int, PhotoRow]
    ) -> None:
        self._uncommitted_results.append((row, result))
        self._completed_count += 1
        queue.pop(row.id, None)
        if isinstance(result, DecodeFailure):
            self.failed_photo_ids.add(row.id)
        elif result.thumbnail:
            self._thumbnail_cache.put(row.content_hash, result.thumbnail)

    def _get_progress(self) -> Progress:
        total = max(self._completed_count, self._total_count)
        return Progress(Phase.TAGGING, self._analyzer.progress_label, self._completed_count, total)

    def _commit_results(self) -> ChangeSet:
        results, self._uncommitted_results = self._uncommitted_results, []
        if not results:
            return ChangeSet()
        successes, perceptual_hashes, permanent_failures = [], {}, []
        for row, result in results:
            if isinstance(result, AnalysisResult):
                successes.append((row, result.values))
                if result.perceptual_hash:
                    perceptual_hashes[row.content_hash] = result.perceptual_hash
            elif result.permanent:
                permanent_failures.append((row, result.error_message))
        stored_ids: dict[str, list[int]] = {}
        with self._library.catalog.write() as connection:
            for analyzer in self._analyzers:
                name = analyzer.name
                if items := [(row, values[name]) for row, values in successes if name in values]:
                    stored_ids[name] = analyzer.store_results(connection, items)
            set_perceptual_hashes(connection, perceptual_hashes)
            for row, error_message in permanent_failures:
                record_decode_error(connection, row, error_message)
        self.stored_counts.update({name: len(ids) for name, ids in stored_ids.items()})
        self._last_commit_time = time.monotonic()
        photo_ids = frozenset[int]().union(*stored_ids.values())
        return ChangeSet(photo_ids=photo_ids, file_errors=bool(permanent_failures))
