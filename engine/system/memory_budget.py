"""A memory budget for large decodes, shared by the process pools of all of a user's processes.

A task calls `require_memory` before it allocates. In a pool's child, that aborts the task unless
the parent has reserved enough. The parent then waits for a reservation and repeats the call, so the
wait does not count toward the task's timeout.
"""

import math
import mmap
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
lazy import tempfile
lazy from pathlib import Path

lazy import psutil
lazy from filelock import FileLock, Timeout

#: A task may use this much without a reservation: enough for a 24 MP photo in any format.
UNRESERVED_BYTES = 200 * 2**20
#: The bytes that the current task may use. Unlimited outside a pool.
granted_bytes: ContextVar[float] = ContextVar("granted_bytes", default=math.inf)

# The rest of the memory is left to the model and to other programs.
_BUDGET_FRACTION = 0.25
_SLOT_COUNT = 32
_POLL_SECONDS = 0.05
_CGROUP_LIMIT_FILE = "/sys/fs/cgroup/memory.max"


class ReservationRequired(BaseException):
    """Not an `Exception`, so that a decoder's error handling does not intercept it."""

    def __init__(self, byte_count: int) -> None:
        super().__init__(byte_count)
        self.byte_count = byte_count


def require_memory(byte_count: int) -> None:
    """Raise `ReservationRequired` if `byte_count` exceeds the current task's grant."""
    if byte_count > granted_bytes.get():
        raise ReservationRequired(byte_count)


@contextmanager
def guard_allocation(byte_count: int) -> Iterator[None]:
    """Require `byte_count`. If the block fails and that much is unavailable, raise `MemoryError`.

    libjpeg and others report a failed allocation as corrupt data.
    """
    require_memory(byte_count)
    try:
        yield
    except Exception as error:
        try:
            mmap.mmap(-1, max(byte_count, 1)).close()
        except OSError:
            raise MemoryError from error
        raise


class MemoryBudget:
    """`total_bytes`, divided into slots that are lock files in `directory`.

    The OS releases the locks of a killed process. The defaults are the same in every process.
    """

    def __init__(self, total_bytes: int | None = None, directory: Path | None = None) -> None:
        self._total_bytes = total_bytes
        self._directory = directory

    @contextmanager
    def reserve(self, byte_count: float, cancelled: threading.Event) -> Iterator[None]:
        """Hold `byte_count`, or the whole budget if that is less. `cancelled` ends the wait."""
        total_bytes = self._total_bytes or _get_memory_limit() * _BUDGET_FRACTION
        slot_count = math.ceil(min(byte_count / total_bytes, 1) * _SLOT_COUNT)
        with ExitStack() as slots:
            # Without a usable lock directory, decoding proceeds with no budget.
            with suppress(OSError), ExitStack() as queue:
                directory = self._directory or _create_lock_directory()
                # One waiter collects slots at a time, so that two cannot each hold a part.
                _acquire_locks(queue, [directory / "queue"], 1, cancelled)
                paths = [directory / str(index) for index in range(_SLOT_COUNT)]
                _acquire_locks(slots, paths, slot_count, cancelled)
            yield


def _acquire_locks(
    stack: ExitStack, paths: list[Path], count: int, cancelled: threading.Event
) -> None:
    """Lock any `count` of `paths` until `stack` closes."""
    free_paths = list(paths)
    while True:
        for path in list(free_paths):
            with suppress(Timeout):
                stack.enter_context(FileLock(path, blocking=False))
                free_paths.remove(path)
            if len(paths) - len(free_paths) == count:
                return
        if cancelled.wait(_POLL_SECONDS):
            return


def _get_memory_limit() -> int:
    limit = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # A container's limit.
        limit = min(limit, int(Path(_CGROUP_LIMIT_FILE).read_text()))
    return limit


def _create_lock_directory() -> Path:
    # On Windows the temporary directory is already private.
    user_id = 0 if sys.platform == "win32" else os.getuid()
    directory = Path(tempfile.gettempdir(), f"tagwright-decoders-{user_id}")
    directory.mkdir(0o700, exist_ok=True)
    if directory.lstat().st_uid != user_id:
        raise PermissionError(f"{directory} belongs to another user")
    return directory
