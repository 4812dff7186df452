"""Writes the sidecars that are out of date after each change, while sync is on."""

from PySide6.QtCore import QObject, QTimer

from app.catalog.change_set import ChangeSet
from app.gui.concurrency.job_runner import JobKind, JobOutcome, RunningJob
from app.gui.library_controller import LibraryController
lazy from app.usecases.xmp.summary import XmpSummary
lazy from app.usecases.xmp.sync import get_sync_options, sync_xmp

#: Edits within this delay share one write.
EDIT_DELAY_MS = 2000
#: A job changes the library many times a second, and each sync queries the whole library.
JOB_DELAY_MS = 30_000


class XmpSyncController(QObject):
    def __init__(self, controller: LibraryController) -> None:
        super().__init__(controller)
        self._controller = controller
        self._is_enabled = False
        self._job: RunningJob | None = None
        self.timer = QTimer(self, singleShot=True)
        self.timer.timeout.connect(self._start_job)

    def start(self) -> None:
        """Watch the library, and write what changed while the window was closed."""
        # The lambda defers the lazy import to the pool thread.
        self._controller.watch_query(
            lambda library: get_sync_options(library) is not None,
            self._set_enabled,
            lambda changes: changes.settings,
        )
        self._controller.library_changed.connect(self._on_library_changed)

    def _set_enabled(self, is_enabled: bool) -> None:
        self._is_enabled = is_enabled
        self.timer.stop()
        self._schedule_job(EDIT_DELAY_MS)

    def _on_library_changed(self, changes: ChangeSet, urgent: bool) -> None:
        # The job's own changes must not schedule another, or a failing file would repeat forever.
        is_relevant = changes.photo_ids or changes.all_photos or changes.vocabulary
        if is_relevant and (urgent or self._job is None):
            self._schedule_job(EDIT_DELAY_MS if urgent else JOB_DELAY_MS)

    def _schedule_job(self, delay_ms: int) -> None:
        if self._is_enabled and not 0 <= self.timer.remainingTime() <= delay_ms:
            self.timer.start(delay_ms)

    def _start_job(self) -> None:
        controller = self._controller
        if controller.task_pool.closed:
            return
        if any(job.kind is JobKind.WRITING_XMP for job in controller.job_runner.running_jobs):
            self._schedule_job(EDIT_DELAY_MS)
            return
        self._job = controller.start_job(JobKind.WRITING_XMP, lambda library: sync_xmp(library))
        self._job.mark_resumable()
        self._job.succeeded.connect(self._report_failures)
        self._job.finished.connect(self._on_job_finished)

    def _report_failures(self, summary: object) -> None:
        if isinstance(summary, XmpSummary) and summary.failed:
            self._controller.status_posted.emit(summary.format_summary())

    def _on_job_finished(self, outcome: JobOutcome) -> None:
        self._job = None
