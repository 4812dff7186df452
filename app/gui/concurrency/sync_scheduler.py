"""Keeps the library synchronized with the file system and the model while the window is open."""

import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from app.catalog.change_set import ChangeSet
from app.gui.concurrency.job_runner import JobKind, JobOutcome, RunningJob
from app.gui.library_controller import LibraryController
from app.gui.state.sync_request import SyncRequest
from app.usecases.job import Job
from app.usecases.library import Library
from engine.events import Phase
lazy from app.usecases.scanning.scanner import scan_library
lazy from app.usecases.scanning.watcher import watch_library
lazy from app.usecases.tagging.tag_photos import tag_photos

#: Retagging starts this long after an edit, so that the views show the edit first.
RETAG_DELAY_MS = 500
#: A tagging job in one of these phases has finished its own scan.
POST_SCAN_PHASES = (Phase.HASHING, Phase.TAGGING)


class SyncScheduler(QObject):
    """Runs one scan-and-tag job at a time. Requests made meanwhile are merged into the next job.

    Tagging can take hours, so new files are scanned concurrently and appear at once. A directory
    that the user adds preempts the job, which later resumes without losing work.
    """

    #: A request was queued, or a job started or finished.
    state_changed = Signal()

    def __init__(
        self, controller: LibraryController, get_visible_photo_ids: Callable[[], Sequence[int]]
    ) -> None:
        """`get_visible_photo_ids` is called on the job's thread. Those photos are tagged first."""
        super().__init__(controller)
        self.current_job: RunningJob | None = None
        self._controller, self._get_visible_photo_ids = controller, get_visible_photo_ids
        self._current_request = self._pending_request = SyncRequest()
        self._scan_job: RunningJob | None = None
        self._preempting = False
        self._stop_event = threading.Event()
        self._watcher_thread = threading.Thread(target=self._watch_files, name="window-watcher")
        self.retag_timer = QTimer(self, singleShot=True, interval=RETAG_DELAY_MS)
        self.retag_timer.timeout.connect(self.request_retag)
        controller.library_changed.connect(self._on_library_changed)

    @property
    def is_adding_paths(self) -> bool:
        """Whether a running or pending request has specific paths to scan."""
        return bool(self._current_request.paths or self._pending_request.paths)

    @property
    def is_watching(self) -> bool:
        return self._watcher_thread.is_alive()

    def start(self) -> None:
        """Start the file watcher, and scan for changes made while the window was closed."""
        self._watcher_thread.start()
        self.request_rescan()

    def add_paths(self, paths: Iterable[Path]) -> None:
        self._enqueue_request(SyncRequest(paths=frozenset(paths)), preempt=True)

    def request_rescan(self) -> None:
        self._enqueue_request(SyncRequest(whole_library=True))

    def request_retag(self) -> None:
        self._enqueue_request(SyncRequest(retag=True))

    def close(self) -> None:
        self.retag_timer.stop()
        self._stop_event.set()
        if self.is_watching:
            self._watcher_thread.join()

    def _enqueue_request(self, request: SyncRequest, preempt: bool = False) -> None:
        self._pending_request |= request
        job = self.current_job
        if job is None:
            self._start_next_job()
        elif preempt and not job.paused and not job.cancelled:
            self._pending_request |= self._current_request
            self._preempting = True
            job.cancel()
        else:
            self._start_concurrent_scan()
        self.state_changed.emit()

    def _start_next_job(self) -> None:
        self._current_request, self._pending_request = self._pending_request, SyncRequest()
        self.current_job = job = self._controller.start_job(
            JobKind.TAGGING, partial(self._scan_and_tag, self._current_request)
        )
        job.mark_resumable()
        job.succeeded.connect(self._post_summary)
        job.state_changed.connect(self._start_concurrent_scan)
        job.finished.connect(self._on_job_finished)

    def _scan_and_tag(self, request: SyncRequest, library: Library) -> Job[str]:
        """Process `request` on the job's thread. Return a summary, empty if nothing was tagged."""
        run_tagging = partial(tag_photos, library, get_visible_ids=self._get_visible_photo_ids)
        summaries = []
        if request.paths:
            summaries.append((yield from run_tagging(sorted(request.paths))))
        if request.whole_library or request.retag:
            summaries.append((yield from run_tagging(scan=request.whole_library)))
        return " ".join(
            summary.format_summary(is_detailed=False)
            for summary in summaries
            if summary.tagged_count or summary.unreadable_count
        )

    def _post_summary(self, summary: str) -> None:
        if summary:
            self._controller.status_posted.emit(summary)

    def _start_concurrent_scan(self) -> None:
        """Scan the pending paths now, if the current job has finished its own scan."""
        job, request = self.current_job, self._pending_request
        if job is None or job.cancelled or job.progress is None or self._scan_job:
            return
        if job.progress.phase in POST_SCAN_PHASES and (request.paths or request.whole_library):
            self._pending_request = SyncRequest(retag=True)
            self._scan_job = self._controller.start_job(
                JobKind.SCANNING, partial(_scan_request, request)
            )
            self._scan_job.mark_resumable()
            self._scan_job.finished.connect(self._on_scan_finished)

    def _on_scan_finished(self) -> None:
        self._scan_job = None
        self.request_retag()

    def _on_job_finished(self, outcome: JobOutcome) -> None:
        if outcome is JobOutcome.CANCELLED and not self._preempting:
            self._pending_request = SyncRequest()  # Otherwise the user would have to cancel twice.
        self.current_job, self._current_request, self._preempting = None, SyncRequest(), False
        if self._pending_request:
            self._start_next_job()
        self.state_changed.emit()

    def _on_library_changed(self, changes: ChangeSet, urgent: bool) -> None:
        if urgent and (changes.vocabulary or changes.settings):
            self.retag_timer.start()

    def _watch_files(self) -> None:
        """Queue a scan of each changed directory. Runs on the watcher thread until `close`."""
        task_pool = self._controller.task_pool
        try:
            for directories in watch_library(self._controller.library, self._stop_event):
                request = SyncRequest(paths=frozenset(directories))
                task_pool.post(partial(self._enqueue_request, request))
        except Exception as error:
            task_pool.post(partial(task_pool.report_error, error))


def _scan_request(request: SyncRequest, library: Library) -> Job[None]:
    if request.paths:
        yield from scan_library(library, sorted(request.paths), will_tag=True)
    if request.whole_library:
        yield from scan_library(library, will_tag=True)
