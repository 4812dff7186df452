"""A pool of decoder processes, in which a crash or a hang fails only the file that caused it.

Each child has its own pipes. Pools whose workers share one result pipe, such as Pebble, can block
when a worker is killed partway through sending a result.
"""

import math
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from contextlib import suppress
from itertools import batched, islice
from typing import Any, NamedTuple, Self

from engine.decoding.errors import OUT_OF_MEMORY, TaskFailure
from engine.errors import TagwrightError
from engine.system.child_process import start_child_process, stop_child_process
from engine.system.memory_budget import UNRESERVED_BYTES, MemoryBudget, ReservationRequired

#: Several times the decode time of the slowest valid file: a 200 MP HEIC on one old core.
TIMEOUT_SECONDS = 90.0

_ENTRY_POINT = "engine.system.process_pool_worker:serve_requests"
_LOW_PRIORITY_NICENESS = 10
_CLOSED_MESSAGE = "The photo decoders have been shut down."
_SINGLE_THREAD_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}

type _Calls = tuple[tuple[Any, ...], ...]


class _Batch(NamedTuple):
    function: Callable[..., Any]
    calls: _Calls
    future: Future[list[Any]]


def get_usable_core_count() -> int:
    """Return the number of logical cores that this process may run on."""
    return os.process_cpu_count() or 1


class ProcessPool:
    """Up to `worker_count` child interpreters, started on demand. Thread-safe.

    The children ignore SIGINT and exit with the parent, even if it is killed. `timeout` is the
    limit for one call, in seconds. Large decodes wait for their share of `memory_budget`.
    """

    def __init__(
        self,
        worker_count: int,
        *,
        low_priority: bool = False,
        timeout: float = TIMEOUT_SECONDS,
        memory_budget: MemoryBudget | None = None,
    ) -> None:
        self.worker_count = max(1, worker_count)
        self._children = [
            _ChildProcess(low_priority, timeout, memory_budget or MemoryBudget())
            for _ in range(self.worker_count)
        ]
        self._batches: queue.SimpleQueue[_Batch | None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._pending_count = 0
        self._lock = threading.Lock()
        self._closed = False

    def map[R](
        self,
        function: Callable[..., R],
        arguments: Iterable[tuple[Any, ...]],
        prefetch_count: int | None = None,
        batch_size: int = 1,
    ) -> Generator[R | TaskFailure]:
        """Yield `function(*item)` for each item of `arguments`, in order.

        A call that raises, crashes or times out yields a `TaskFailure`. `function` must be
        importable by name. At most `prefetch_count` calls are submitted beyond the last result
        yielded, and closing the generator cancels those that have not started. Calls are sent in
        batches of `batch_size`, which amortizes the IPC cost of calls that take about a
        millisecond.
        """
        batches = batched(arguments, batch_size, strict=False)
        max_pending = (
            max(1, prefetch_count // batch_size) if prefetch_count else 2 * self.worker_count
        )
        pending: deque[Future[list[Any]]] = deque()

        def fill_queue() -> None:
            for calls in islice(batches, max_pending - len(pending)):
                pending.append(self._submit_batch(function, calls))

        try:
            fill_queue()
            while pending:
                results = pending[0].result()
                pending.popleft()
                fill_queue()
                yield from results
        finally:
            for future in pending:
                future.cancel()

    def call[R](self, function: Callable[..., R], *arguments: Any) -> R | TaskFailure:
        """Run `function(*arguments)` in a child, and block until its result or `TaskFailure`."""
        return self._submit_batch(function, (arguments,)).result()[0]

    def close(self) -> None:
        """Kill the children. Threads that are waiting for results get a `PoolClosedError`."""
        with self._lock:
            self._closed = True
        for child in self._children:
            child.shut_down()
            self._batches.put(None)
        for thread in self._threads:
            thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _submit_batch(self, function: Callable[..., Any], calls: _Calls) -> Future[list[Any]]:
        future: Future[list[Any]] = Future()
        with self._lock:
            if self._closed:
                raise PoolClosedError(_CLOSED_MESSAGE)
            self._pending_count += 1
            if len(self._threads) < min(self._pending_count, self.worker_count):
                child = self._children[len(self._threads)]
                thread = threading.Thread(
                    target=self._dispatch_batches, args=(child,), name="decoder", daemon=True
                )
                self._threads.append(thread)
                thread.start()
            self._batches.put(_Batch(function, calls, future))
        return future

    def _dispatch_batches(self, child: _ChildProcess) -> None:
        """Run queued batches on `child` until the pool closes. Each child has one such thread."""
        while batch := self._batches.get():
            function, calls, future = batch
            outcome: list[Any] | Exception | None = None
            if future.set_running_or_notify_cancel():
                try:
                    outcome = child.run_batch(function, calls)
                except Exception as error:
                    outcome = error
            with self._lock:
                self._pending_count -= 1
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            elif outcome is not None:
                future.set_result(outcome)
        child.stop()


class PoolClosedError(TagwrightError):
    """The pool was closed before a call completed."""


class _ChildProcess:
    """One child process, restarted when it dies. Only `shut_down` is thread-safe."""

    def __init__(self, low_priority: bool, timeout: float, memory_budget: MemoryBudget) -> None:
        self._memory_budget = memory_budget
        self._low_priority = low_priority
        self._timeout = timeout
        self._process: subprocess.Popen[bytes] | None = None
        self._shutdown = threading.Event()
        self._lock = threading.Lock()

    def run_batch(self, function: Callable[..., Any], calls: _Calls) -> list[Any]:
        """Return one result per call."""
        results = self._run_calls(function, calls, UNRESERVED_BYTES)
        return [
            self._retry_with_memory(function, arguments, result)
            for arguments, result in zip(calls, results, strict=True)
        ]

    def _retry_with_memory(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], result: Any
    ) -> Any:
        """Return `result`, or repeat the call if it needs a reservation or ran out of memory."""
        is_large = False
        while isinstance(result, ReservationRequired):
            is_large = True
            with self._memory_budget.reserve(result.byte_count, self._shutdown):
                (result,) = self._run_calls(function, (arguments,), result.byte_count)
        # A decoder may report a failed allocation as any error, so a large decode always retries.
        if isinstance(result, TaskFailure) and (is_large or result == OUT_OF_MEMORY):
            self.stop()
            with self._memory_budget.reserve(math.inf, self._shutdown):
                (result,) = self._run_calls(function, (arguments,), math.inf)
        return result

    def _run_calls(
        self, function: Callable[..., Any], calls: _Calls, memory_grant: float
    ) -> list[Any]:
        """Return one result per call. A crash is attributed to a call only if it recurs there."""
        results: list[Any] = []
        crash_index = None
        while len(results) < len(calls):
            request = pickle.dumps((function, calls[len(results) :], self._timeout, memory_grant))
            process = self._ensure_started()
            assert process.stdin and process.stdout
            acknowledged, start_time = False, time.monotonic()
            try:
                process.stdin.write(request)
                process.stdin.flush()
                acknowledged = pickle.load(process.stdout)
                while len(results) < len(calls):
                    results.append(pickle.load(process.stdout))
                    start_time = time.monotonic()
            except EOFError, OSError, pickle.UnpicklingError:
                was_killed = _was_killed(process)
                self.stop()
                if self._shutdown.is_set():
                    raise PoolClosedError(_CLOSED_MESSAGE) from None
                if acknowledged and time.monotonic() - start_time >= self._timeout:
                    results.append(TaskFailure(f"the decoder hung for {self._timeout:g} seconds"))
                elif crash_index != len(results):
                    # An earlier file or the OS may be the cause, so retry in a new process.
                    crash_index = len(results)
                elif acknowledged:
                    crash = TaskFailure("it crashes the decoder")
                    results.append(OUT_OF_MEMORY if was_killed else crash)
                else:
                    raise TagwrightError(
                        "The photo decoder cannot start. Free some memory, or install "
                        "Tagwright again."
                    ) from None
        return results

    def shut_down(self) -> None:
        with self._lock:
            self._shutdown.set()
            if self._process:
                self._process.kill()

    def stop(self) -> None:
        with self._lock:
            process, self._process = self._process, None
        if process:
            stop_child_process(process)

    def _ensure_started(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._shutdown.is_set():
                raise PoolClosedError(_CLOSED_MESSAGE)
            if self._process is None:
                self._process = start_child_process(
                    _ENTRY_POINT,
                    niceness=_LOW_PRIORITY_NICENESS if self._low_priority else 0,
                    environment=os.environ | _SINGLE_THREAD_ENVIRONMENT,
                )
            return self._process


def _was_killed(process: subprocess.Popen[bytes]) -> bool:
    """Return whether `process` ended with SIGKILL, which is how the OS reclaims memory."""
    with suppress(subprocess.TimeoutExpired):
        return sys.platform != "win32" and process.wait(timeout=1) == -signal.SIGKILL
    return False
