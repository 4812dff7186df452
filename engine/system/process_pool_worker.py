"""The main loop of a `ProcessPool` child process."""

import faulthandler
import os
import pickle
import queue
import signal
import threading
import time
import warnings
from typing import Any, BinaryIO

from engine.decoding.errors import TaskFailure
from engine.system.memory_budget import ReservationRequired, granted_bytes

_WATCHDOG_REUSE_SECONDS = 0.25


def serve_requests(requests: BinaryIO, replies: BinaryIO) -> None:
    """Reply to each batch in `requests` with `True`, followed by one result per call."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore")
    batches: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(requests, batches), daemon=True).start()
    try:
        while True:
            function, calls, timeout, memory_grant = batches.get()
            granted_bytes.set(memory_grant)
            _send_reply(replies, True)
            rearm_time = 0.0
            for arguments in calls:
                # The watchdog is a C thread, so it fires even if the hung code holds the GIL.
                # Starting it costs as much as a short call, so consecutive short calls share one.
                if (now := time.monotonic()) > rearm_time:
                    rearm_time = now + _WATCHDOG_REUSE_SECONDS
                    watchdog_timeout = timeout + 2 * _WATCHDOG_REUSE_SECONDS
                    faulthandler.dump_traceback_later(watchdog_timeout, exit=True)
                try:
                    result = function(*arguments)
                except ReservationRequired as request:
                    result = ReservationRequired(request.byte_count)  # Without the traceback.
                except Exception as error:
                    result = TaskFailure.from_exception(error)
                _send_reply(replies, result)
            faulthandler.cancel_dump_traceback_later()
    finally:
        os._exit(1)


def _read_requests(requests: BinaryIO, batches: queue.SimpleQueue[Any]) -> None:
    """Queue incoming batches. EOF means that the parent died, and exits even during a call."""
    try:
        while True:
            batches.put(pickle.load(requests))
    finally:
        os._exit(0)


def _send_reply(replies: BinaryIO, value: object) -> None:
    replies.write(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
    replies.flush()
