import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import psutil
import pytest

from engine.decoding.errors import TaskFailure
from engine.system.process_pool import PoolClosedError, ProcessPool

CRASH_EXPRESSION = "__import__('os')._exit(9)"


@pytest.fixture(scope="module")
def pool():
    with ProcessPool(2) as pool:
        yield pool


@pytest.mark.parametrize("batch_size", [1, 4])
def test_crash_or_error_is_attributed_to_its_call(pool, batch_size):
    calls = ["1", CRASH_EXPRESSION, "print('noise') or 3", "open('/no/such/file')", "5"]
    assert list(pool.map(eval, [(item,) for item in calls], batch_size=batch_size)) == [
        1,
        TaskFailure("it crashes the decoder"),
        3,
        TaskFailure("no such file or directory", permanent=False),
        5,
    ]


def test_hang_holding_the_gil_times_out():
    hang = "__import__('re').match('(a+)+b', 'a' * 99)"
    with ProcessPool(1, timeout=1) as pool:
        first, hung, last = pool.map(eval, [("1",), (hang,), ("3",)], batch_size=3)
    assert (first, last) == (1, 3)
    assert "hung" in hung.error_message


def test_idle_child_death_fails_no_call():
    with ProcessPool(1) as pool:
        psutil.Process(pool.call(os.getpid)).kill()
        assert pool.call(abs, -1) == 1


def test_child_killed_while_sending_a_large_result_fails_no_call():
    """The OS kills a decoder under memory pressure, which is when its results are largest."""
    with ProcessPool(2) as pool:
        child = psutil.Process(pool.call(os.getpid))
        results = pool.map(bytes, [(6_000_000,)] * 12)
        next(results)
        child.kill()
        assert [len(result) for result in results] == [6_000_000] * 11


def test_prefetch_is_bounded_and_cancellable(pool):
    numbers = count()
    results = pool.map(abs, ((item,) for item in numbers), prefetch_count=5)
    assert [next(results), next(results)] == [0, 1]
    results.close()
    assert next(numbers) == 2 + 5
    assert pool.call(abs, -7) == 7


def test_pool_is_thread_safe(pool):
    def compute_squares(start):
        return list(pool.map(pow, ((n, 2) for n in range(start, start + 50))))

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(compute_squares, range(4))) == [
            [n * n for n in range(start, start + 50)] for start in range(4)
        ]


def test_close_unblocks_waiting_thread():
    pool = ProcessPool(1)
    child = pool.call(os.getpid)
    with ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(pool.call, time.sleep, 600)
        pool.close()
        assert isinstance(waiting.exception(), PoolClosedError)
    assert not psutil.pid_exists(child)


def test_child_imports_no_parent_modules(pool):
    loaded = pool.call(eval, "list(__import__('sys').modules)")
    assert not {"torch", "PySide6", "pytest", "sqlalchemy", "numpy"} & set(loaded)


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals and priorities")
def test_child_ignores_sigint_and_has_low_priority():
    with ProcessPool(1, low_priority=True) as pool:
        child = pool.call(os.getpid)
        os.kill(child, signal.SIGINT)
        assert pool.call(os.getpid) == child
        assert pool.call(os.nice, 0) == min(19, os.nice(0) + 10)


def test_busy_child_exits_with_parent():
    script = (
        "import os, time; from engine.system.process_pool import ProcessPool;"
        "pool = ProcessPool(1);"
        "results = pool.map(eval, [('__import__(\"os\").getpid()',), "
        "('__import__(\"time\").sleep(80)',)]); print(next(results), flush=True); next(results)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()

    def is_child_alive():
        try:
            return child.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 30
    while is_child_alive() and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not is_child_alive()
