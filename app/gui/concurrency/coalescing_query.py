"""A background read that merges repeated refresh requests and discards outdated results."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, QTimer
from shiboken6 import isValid

from app.gui.concurrency.task_pool import ErrorCallback, TaskPool, TaskQueue

#: A job writes many times a second. The cooldown after each read is this multiple of the read's
#: duration, which leaves the job most of the CPU at any library size.
COOLDOWN_FACTOR = 4
MIN_COOLDOWN_SECONDS = 0.25


@dataclass(frozen=True, slots=True, eq=False)
class QueryRequest:
    function: Callable[[], Any]
    on_result: Callable[[Any], object]
    on_error: ErrorCallback


class CoalescingQuery(QObject):
    """Runs one call at a time, with at most one pending. Only the latest request gets a result.

    With `preempt`, a new request starts at once, without waiting for a superseded one that may
    take seconds. Main thread only.
    """

    def __init__(
        self,
        task_pool: TaskPool,
        parent: QObject,
        queue: TaskQueue = "read",
        *,
        preempt: bool = False,
    ) -> None:
        super().__init__(parent)
        self._task_pool, self._queue, self._preempt = task_pool, queue, preempt
        self._request: QueryRequest | None = None
        self._running_requests: set[QueryRequest] = set()
        self._stale = self._urgent = False
        self._cooldown_timer = QTimer(self, singleShot=True)
        self._cooldown_timer.timeout.connect(self._start_if_stale)

    @property
    def busy(self) -> bool:
        """Whether a result for the latest request is still to come."""
        return self._stale or self._request in self._running_requests

    def submit[T](
        self,
        function: Callable[[], T],
        on_result: Callable[[T], object],
        on_error: ErrorCallback | None = None,
    ) -> None:
        """Replace the request, and run `function` on a pool thread as soon as possible."""
        self._request = QueryRequest(function, on_result, on_error or self._task_pool.report_error)
        self.refresh(urgent=True)

    def refresh(self, urgent: bool = False) -> None:
        """Run the request again. `urgent` skips the cooldown, for the user's own write."""
        self._stale = self._request is not None
        self._urgent |= urgent
        if urgent or not self._cooldown_timer.isActive():
            self._start_if_stale()

    def start_cooldown(self) -> None:
        """Delay refreshes that are not urgent, unless a cooldown is already active."""
        if not self._cooldown_timer.isActive():
            self._cooldown_timer.start(round(MIN_COOLDOWN_SECONDS * 1000))

    def flush(self) -> None:
        """End the cooldown and start the pending refresh, if any."""
        self._cooldown_timer.stop()
        self._start_if_stale()

    def cancel(self) -> None:
        """Discard the request. A running call completes, and its result is ignored."""
        self._request, self._stale = None, False

    def _start_if_stale(self) -> None:
        request, running = self._request, self._running_requests
        blocked = request in running if self._preempt else bool(running)
        if blocked or not self._stale or request is None:
            return
        running.add(request)
        self._stale = self._urgent = False
        on_finished = partial(self._on_finished, request, time.monotonic())
        self._task_pool.submit(
            request.function,
            on_result=partial(on_finished, request.on_result),
            on_error=partial(on_finished, request.on_error),
            queue=self._queue,
        )

    def _on_finished[T](
        self, request: QueryRequest, start_time: float, callback: Callable[[T], object], result: T
    ) -> None:
        if not isValid(self):
            return  # The parent, such as a dialog, has been deleted.
        self._running_requests.remove(request)
        duration = time.monotonic() - start_time
        cooldown_seconds = max(MIN_COOLDOWN_SECONDS, COOLDOWN_FACTOR * duration)
        self._cooldown_timer.start(round(cooldown_seconds * 1000))
        if request is self._request:
            callback(result)
        if self._urgent:
            self._start_if_stale()
