"""Runs long use cases, each on its own thread, with pause and cancel."""

import threading
import time
from collections.abc import Callable
from enum import Enum, auto
from functools import partial

from PySide6.QtCore import QObject, Signal

from app.gui.concurrency.task_pool import TaskPool, format_error
from app.usecases.job import Job, JobEvent
from app.usecases.progress_estimator import EtaEstimator, RateEstimate
from engine.events import Progress, run_job

#: Called on the job's thread, so that its lazy imports load there too.
type JobFactory = Callable[[], Job[object]]


class JobKind(Enum):
    """What a job does. The value is its title, for display only."""

    TAGGING = "Tagging"
    SCANNING = "Scanning"
    RELINKING = "Relinking"
    IMPORTING = "Importing"
    EXPORTING = "Exporting"
    WRITING_XMP = "Writing XMP"
    TRASHING = "Moving to the trash"
    TRAINING = "Training"
    SWITCHING_MODEL = "Switching models"


class JobOutcome(Enum):
    SUCCEEDED = auto()
    CANCELLED = auto()
    FAILED = auto()


class _JobCancelledError(Exception):
    """Raised from the event callback, to make `run_job` close the job."""


class RunningJob(QObject):
    """One job. Its signals are emitted on the main thread, and it is deleted after `finished`."""

    #: `progress`, `paused` or `cancelled` changed.
    state_changed = Signal()
    became_resumable = Signal()
    #: Carries each `JobEvent` other than `Progress`.
    event_received = Signal(object)
    #: Carries the job's return value.
    succeeded = Signal(object)
    #: Carries the error message.
    failed = Signal(str)
    #: Carries the `JobOutcome`. Always emitted, and always last.
    finished = Signal(object)

    def __init__(self, kind: JobKind, create_job: JobFactory, task_pool: TaskPool) -> None:
        super().__init__(task_pool)
        self.kind = kind
        #: None until the job yields its first `Progress`.
        self.progress: Progress | None = None
        self.estimate: RateEstimate | None = None
        self.cancelled = False
        #: The next start of the window completes the remaining work, so quitting loses nothing.
        self.is_resumable = False
        self._task_pool = task_pool
        # Referenced here, so that a dialog in its closure is not freed on the job's thread.
        self._create_job = create_job
        self._eta_estimator = EtaEstimator()
        self._pending_progress: Progress | None = None
        self._progress_lock = threading.Lock()
        self._resume_event = threading.Event()
        self._resume_event.set()
        self.worker_thread = threading.Thread(target=self._run_on_thread, name=f"job: {self.title}")

    @property
    def title(self) -> str:
        return self.kind.value

    @property
    def paused(self) -> bool:
        return not self._resume_event.is_set()

    @property
    def remaining_seconds(self) -> float | None:
        return self.estimate.remaining_seconds if self.estimate else None

    def set_paused(self, paused: bool) -> None:
        """Pause the job at its next event, or resume it. A cancelled job cannot be paused."""
        if paused and not self.cancelled:
            self._resume_event.clear()
        else:
            self._eta_estimator.reset()
            self._resume_event.set()
        self.state_changed.emit()

    def mark_resumable(self) -> None:
        self.is_resumable = True
        self.became_resumable.emit()

    def cancel(self) -> None:
        """Stop the job at its next event."""
        self.cancelled = True
        self.set_paused(False)

    def _run_on_thread(self) -> None:
        outcome = JobOutcome.CANCELLED
        result: object = None
        try:
            job = self._create_job()
            self._wait_while_paused()
            result = run_job(job, self._on_event)
            outcome = JobOutcome.SUCCEEDED
        except _JobCancelledError:
            pass
        except Exception as error:
            # Closing the window stops the worker process, which raises in a job that awaits it.
            if not (self.cancelled and self._task_pool.closed):
                outcome, result = JobOutcome.FAILED, format_error(error)
        self._task_pool.post(partial(self._emit_outcome, outcome, result))

    def _wait_while_paused(self) -> None:
        """Block the job's thread while paused. Raise `_JobCancelledError` if cancelled."""
        self._resume_event.wait()
        if self.cancelled:
            raise _JobCancelledError

    def _on_event(self, event: JobEvent) -> None:
        """Forward `event` from the job's thread to the main thread."""
        if isinstance(event, Progress):
            # Only the latest progress is delivered, so a fast job cannot flood the event loop.
            with self._progress_lock:
                already_posted = self._pending_progress is not None
                self._pending_progress = event
            if not already_posted:
                self._task_pool.post(self._emit_progress)
        else:
            self._task_pool.post(partial(self.event_received.emit, event))
        self._wait_while_paused()

    def _emit_progress(self) -> None:
        with self._progress_lock:
            progress, self._pending_progress = self._pending_progress, None
        assert progress is not None, "One call is posted for each pending progress"
        self.progress = progress
        self.estimate = self._eta_estimator.update(progress, time.monotonic())
        self.state_changed.emit()

    def _emit_outcome(self, outcome: JobOutcome, result: object) -> None:
        self.worker_thread.join()
        if outcome is JobOutcome.SUCCEEDED:
            self.succeeded.emit(result)
        elif outcome is JobOutcome.FAILED:
            self.failed.emit(f"{self.title} failed. {result}")
        self.finished.emit(outcome)
        self.deleteLater()


class JobRunner(QObject):
    """Starts jobs and tracks those that are running. Main thread only."""

    #: Carries the `RunningJob`.
    job_started = Signal(object)

    def __init__(self, task_pool: TaskPool) -> None:
        super().__init__(task_pool)
        self.running_jobs: list[RunningJob] = []
        self._task_pool = task_pool

    def start_job(self, kind: JobKind, create_job: JobFactory) -> RunningJob:
        """Start a job. It emits no signal before the caller returns to the event loop."""
        job = RunningJob(kind, create_job, self._task_pool)
        self.running_jobs.append(job)
        job.finished.connect(lambda: self.running_jobs.remove(job))
        self.job_started.emit(job)
        job.worker_thread.start()
        return job

    def cancel_all(self) -> None:
        for job in self.running_jobs:
            job.cancel()

    def join(self, timeout: float | None = None) -> None:
        """Wait up to `timeout` seconds for each job's thread."""
        for job in self.running_jobs:
            job.worker_thread.join(timeout)
