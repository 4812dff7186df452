"""Start the worker process, send it requests and receive their replies."""

import itertools
import os
import pickle
import threading
from collections.abc import Generator
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from typing import cast

from app.directories import AppDirectories
from engine.errors import TagwrightError
from engine.events import FileErrorNotice, Notice, Progress, StatusEvent
from engine.system.child_process import start_child_process, stop_child_process
lazy from app.worker import protocol

ENTRY_POINT = "app.worker.server:main"
#: A lower priority than desktop programs, so that background tagging leaves them responsive.
NICENESS = 5
DEFAULT_ENVIRONMENT = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # Spin-waiting threads make training several times slower on a busy machine.
    "OMP_WAIT_POLICY": "PASSIVE",
    # Otherwise glibc returns each batch's buffers to the system and page-faults them in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    "MALLOC_TOP_PAD_": str(16 << 20),
}
MAX_LOG_BYTES = 1_000_000
#: How long the caller waits for a canceled request to clean up.
CANCEL_TIMEOUT_SECONDS = 2.0
#: On Windows, Ctrl-C does not interrupt a wait that has no timeout.
POLL_INTERVAL_SECONDS = 0.2

type _MessageQueue = SimpleQueue[protocol.ServerMessage]


class WorkerCrashedError(TagwrightError):
    """The worker process exited during a request. The next request starts a new process."""


class WorkerClient:
    """Starts the worker process on first use, and again after a crash. Thread-safe."""

    def __init__(self, directories: AppDirectories) -> None:
        self._directories = directories
        self._lock = threading.Lock()
        self._connection: _WorkerConnection | None = None

    @property
    def pid(self) -> int | None:
        """The process ID, or None while the worker is not running."""
        connection = self._connection
        return connection.process.pid if connection and not connection.closed else None

    def start(self) -> None:
        """Start the process without blocking, so that its import of torch overlaps other work."""
        self._ensure_connection()

    def send_request[Reply](
        self, request: protocol.Request[Reply]
    ) -> Generator[StatusEvent | Reply]:
        """Yield the status events and replies of `request`.

        The request pauses while they are not consumed. Closing the generator cancels it.
        """
        yield from self._ensure_connection().stream_replies(request)

    def request_reply[Reply](
        self, request: protocol.Request[Reply]
    ) -> Generator[StatusEvent, None, Reply]:
        """Yield the status events of `request`, and return its only reply."""
        replies: list[Reply] = []
        with closing(self.send_request(request)) as events:
            for event in events:
                if isinstance(event, Progress | Notice | FileErrorNotice):
                    yield event
                else:
                    replies.append(event)
        (reply,) = replies
        return reply

    def close(self) -> None:
        with self._lock:
            connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _ensure_connection(self) -> _WorkerConnection:
        with self._lock:
            if self._connection and self._connection.closed:
                self._connection.close()
                self._connection = None
            if self._connection is None:
                self._connection = _WorkerConnection(self._directories)
            return self._connection


class _WorkerConnection:
    """One worker process, and the thread that routes its messages to each request's queue."""

    def __init__(self, directories: AppDirectories) -> None:
        self.closed = False
        self._request_ids = itertools.count()
        self._queues: dict[int, _MessageQueue] = {}
        self._send_lock = threading.Lock()
        self._log_path = directories.logs / "worker.log"
        self._log_path.parent.mkdir(parents=True, exist_ok=True)
        with self._log_path.open("ab") as log_file:
            if log_file.tell() > MAX_LOG_BYTES:
                log_file.truncate(0)
            self.process = start_child_process(
                ENTRY_POINT,
                [directories.backbones, directories.features],
                niceness=NICENESS,
                environment=DEFAULT_ENVIRONMENT | dict(os.environ),
                stderr=log_file,
            )
        self._reader_thread = threading.Thread(
            target=self._route_messages, name="worker replies", daemon=True
        )
        self._reader_thread.start()

    def stream_replies[Reply](
        self, request: protocol.Request[Reply]
    ) -> Generator[StatusEvent | Reply]:
        request_id = next(self._request_ids)
        queue = self._queues[request_id] = SimpleQueue()
        try:
            self._send_message(protocol.StartMessage(request_id, request))
            while isinstance(message := self._receive_message(queue), protocol.ReplyMessage):
                self._send_message(protocol.AcknowledgeMessage(request_id))
                yield cast("StatusEvent | Reply", message.payload)
        except BaseException:
            self._cancel_request(request_id, queue)
            raise
        finally:
            del self._queues[request_id]
        if message is None:
            raise WorkerCrashedError(
                f"The model's process stopped unexpectedly (exit code {self.process.wait()}). "
                f"Nothing is lost: try again. If it keeps happening, see {self._log_path}."
            )
        if message.error:
            raise message.error

    def close(self) -> None:
        # The reader thread must see the end of its pipe before the pipe is closed.
        self.process.kill()
        self._reader_thread.join()
        with self._send_lock:
            stop_child_process(self.process)

    def _receive_message(self, queue: _MessageQueue) -> protocol.ServerMessage | None:
        """Block until `queue` has a message. Return None if the process exits first."""
        while not (self.closed and queue.empty()):
            with suppress(Empty):
                return queue.get(timeout=POLL_INTERVAL_SECONDS)
        return None

    def _cancel_request(self, request_id: int, queue: _MessageQueue) -> None:
        self._send_message(protocol.CancelMessage(request_id))
        with suppress(Empty):
            while not self.closed:
                if isinstance(queue.get(timeout=CANCEL_TIMEOUT_SECONDS), protocol.EndMessage):
                    return

    def _send_message(self, message: protocol.ClientMessage) -> None:
        """Write `message`, ignoring a broken pipe: the reader thread detects a dead process."""
        assert self.process.stdin
        data = pickle.dumps(message)
        with self._send_lock, suppress(OSError, ValueError):
            self.process.stdin.write(data)
            self.process.stdin.flush()

    def _route_messages(self) -> None:
        assert self.process.stdout
        try:
            with suppress(EOFError, OSError, pickle.UnpicklingError):
                while True:
                    message: protocol.ServerMessage = pickle.load(self.process.stdout)
                    if queue := self._queues.get(message.request_id):
                        queue.put(message)
        finally:
            self.process.kill()
            self.closed = True
