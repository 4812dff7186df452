"""The GUI's only access to the library: reads, writes, jobs and change notifications."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from app.catalog.change_set import ChangeSet
from app.gui.concurrency.coalescing_query import CoalescingQuery
from app.gui.concurrency.job_runner import JobKind, JobRunner, RunningJob
from app.gui.concurrency.task_pool import ErrorCallback, TaskPool, TaskQueue
from app.gui.ui_settings import UiSettings
from app.usecases.browsing.previews import PreviewLoader
from app.usecases.formatting import format_completed_step
from app.usecases.job import Job, JobEvent
from app.usecases.library import Library
from engine.events import FileErrorNotice, Notice

#: Published after a write by another process, whose extent is unknown.
ALL_CHANGED = ChangeSet(
    all_photos=True,
    vocabulary=True,
    directories=True,
    file_errors=True,
    settings=True,
    saved_searches=True,
    people=True,
)
POLL_INTERVAL_MS = 1000
JOB_STOP_TIMEOUT_SECONDS = 0.5


class LibraryController(QObject):
    """Runs use cases off the main thread. Call its methods on the main thread.

    Views refresh on `library_changed`, and never in response to each other's writes.
    """

    #: Carries the `ChangeSet` and `urgent`, which is True for the user's own write in this window.
    library_changed = Signal(object, bool)
    #: Carries a message for the notification banner.
    notification_posted = Signal(str)
    #: Carries a short message for the status bar.
    status_posted = Signal(str)
    #: Carries the error message and the `JobKind`.
    job_failed = Signal(str, object)

    def __init__(self, library: Library, parent: QObject) -> None:
        super().__init__(parent)
        self.library = library
        self.previews = PreviewLoader(library)
        self.task_pool = TaskPool(self)
        self.job_runner = JobRunner(self.task_pool)
        self.ui_settings = UiSettings(library.directories.window_settings, self)
        #: Errors of failed writes that are not reported yet. After `close`, the caller must.
        self.write_errors: list[Exception] = []
        self._external_change_query = CoalescingQuery(self.task_pool, self)
        self._external_change_query.submit(
            library.catalog.poll_external_changes, self._on_external_changes_polled
        )
        poll_timer = QTimer(self, interval=POLL_INTERVAL_MS)
        poll_timer.timeout.connect(self._external_change_query.refresh)
        poll_timer.start()

    def submit_read[T](
        self,
        use_case: Callable[[Library], T],
        on_result: Callable[[T], object],
        queue: TaskQueue = "read",
    ) -> None:
        """Run `use_case` once. Use the "slow" `queue` if it waits for the worker process."""
        self.task_pool.submit(lambda: use_case(self.library), on_result, queue=queue)

    def watch_query[T](
        self,
        use_case: Callable[[Library], T],
        on_result: Callable[[T], object],
        is_affected: Callable[[ChangeSet], object],
        *,
        low_priority: bool = False,
    ) -> CoalescingQuery:
        """Run `use_case` now, and again after each change for which `is_affected` is true.

        Set `low_priority` for an expensive read, so that other views show each change first.
        """

        def refresh_if_affected(changes: ChangeSet, urgent: bool) -> None:
            if is_affected(changes):
                if low_priority:
                    query.start_cooldown()
                query.refresh(urgent and not low_priority)

        query = CoalescingQuery(self.task_pool, self, "slow" if low_priority else "read")
        query.submit(lambda: use_case(self.library), on_result)
        self.library_changed.connect(refresh_if_affected)
        return query

    def submit_write(
        self,
        use_case: Callable[[Library], ChangeSet],
        on_result: Callable[[ChangeSet], object] | None = None,
        on_error: ErrorCallback | None = None,
    ) -> None:
        """Run `use_case` and publish its changes.

        Writes run in submission order, and all of them complete even if the window closes.
        """

        def run_write() -> ChangeSet:
            try:
                return use_case(self.library)
            except Exception as error:
                self.write_errors.append(error)
                raise

        def handle_result(changes: ChangeSet) -> None:
            self.publish_changes(changes, urgent=True)
            if on_result:
                on_result(changes)

        def handle_error(error: Exception) -> None:
            self.write_errors.remove(error)
            (on_error or self.task_pool.report_error)(error)

        self.task_pool.submit(run_write, handle_result, handle_error, "write")

    def start_job(self, kind: JobKind, use_case: Callable[[Library], Job[object]]) -> RunningJob:
        """Run `use_case` on a new thread, and publish its changes, notices and failure."""
        job = self.job_runner.start_job(kind, partial(use_case, self.library))
        job.event_received.connect(self._on_job_event)
        job.failed.connect(lambda message: self.job_failed.emit(message, kind))
        return job

    def publish_changes(self, changes: ChangeSet, *, urgent: bool = False) -> None:
        if changes.messages:
            self.notification_posted.emit("\n".join(changes.messages))
        if changes.undo_label:
            self.status_posted.emit(format_completed_step(changes.undo_label))
        if changes:
            self.library_changed.emit(changes, urgent)

    def close(self) -> None:
        """Block until every write has completed and every job has stopped at an event."""
        self.job_runner.cancel_all()
        self.task_pool.close()
        self.job_runner.join(JOB_STOP_TIMEOUT_SECONDS)
        # Anything still running is blocked on the worker process, possibly during a download.
        self.library.worker.close()
        self.previews.close()
        self.job_runner.join()
        self.task_pool.join()
        self.ui_settings.sync()

    def _on_job_event(self, event: JobEvent) -> None:
        match event:
            case ChangeSet():
                self.publish_changes(event)
            case FileErrorNotice():
                # A job may yield hundreds of these, and the Problems page lists them.
                self.status_posted.emit(event.text)
            case Notice():
                self.notification_posted.emit(event.text)

    def _on_external_changes_polled(self, changed: bool) -> None:
        if changed:
            self.publish_changes(ALL_CHANGED)
