"""Thread pools for short calls, with results delivered on the main thread."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from PySide6.QtCore import QObject, Qt, Signal

from engine.errors import TagwrightError

type ErrorCallback = Callable[[Exception], object]
type TaskQueue = Literal["read", "write", "slow", "thumbnails"]

#: Each queue has its own threads, so that fast calls never wait behind slow ones. The write queue
#: has one thread, which preserves the order of the user's edits.
THREAD_COUNTS: dict[TaskQueue, int] = {"read": 3, "write": 1, "slow": 4, "thumbnails": 3}

logger = logging.getLogger(__name__)


def format_error(error: Exception) -> str:
    """Return the user-facing message for `error`. Log the traceback of an unexpected one."""
    if isinstance(error, TagwrightError):
        return str(error)
    logger.error("Unexpected error", exc_info=error)
    return f"Unexpected error ({type(error).__name__}: {error}). The log has the details."


@dataclass(slots=True, eq=False)
class Task:
    """The only object that a pool thread references. The main thread releases its contents.

    A callable here may hold the last reference to a closed dialog. If a pool thread freed it
    while Qt was deleting the dialog, the dialog's widgets would be deleted twice.
    """

    function: Callable[[], Any]
    on_result: Callable[[Any], object] | None
    on_error: ErrorCallback
    result: object = None
    error: Exception | None = None

    def release_references(self) -> None:
        del self.function, self.on_result, self.on_error, self.result, self.error


class TaskPool(QObject):
    #: Carries the message of an error that no caller handles.
    error_reported = Signal(str)
    _callback_posted = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.closed = False
        self.pending_tasks: set[Task] = set()
        self._executors = {
            queue: ThreadPoolExecutor(thread_count, thread_name_prefix=f"window-{queue}")
            for queue, thread_count in THREAD_COUNTS.items()
        }
        self._callback_posted.connect(self._invoke_callback, Qt.ConnectionType.QueuedConnection)

    def submit[T](
        self,
        function: Callable[[], T],
        on_result: Callable[[T], object] | None = None,
        on_error: ErrorCallback | None = None,
        queue: TaskQueue = "read",
    ) -> None:
        """Run `function` on a thread of `queue`. Call this on the main thread.

        `on_result` or `on_error` runs on the main thread. `on_error` defaults to `report_error`.
        """
        if not self.closed:
            task = Task(function, on_result, on_error or self.report_error)
            self.pending_tasks.add(task)
            self._executors[queue].submit(self._execute_task, task)

    def post(self, callback: Callable[[], object]) -> None:
        """Run `callback` on the main thread, unless the pool is closed by then. Thread-safe."""
        self._callback_posted.emit(callback)

    def report_error(self, error: Exception) -> None:
        self.error_reported.emit(format_error(error))

    def close(self) -> None:
        """Cancel the reads that have not started, and wait for every write."""
        self.closed = True
        for queue, executor in self._executors.items():
            executor.shutdown(wait=queue == "write", cancel_futures=queue != "write")

    def join(self) -> None:
        for executor in self._executors.values():
            executor.shutdown()

    def _execute_task(self, task: Task) -> None:
        try:
            task.result = task.function()
        except Exception as error:
            task.error = error
        self.post(partial(self._deliver_outcome, task))

    def _deliver_outcome(self, task: Task) -> None:
        on_result, on_error, result, error = task.on_result, task.on_error, task.result, task.error
        self.pending_tasks.remove(task)
        task.release_references()
        if error is not None:
            on_error(error)
        elif on_result:
            on_result(result)

    def _invoke_callback(self, callback: Callable[[], object]) -> None:
        if not self.closed:
            callback()
