import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import pytest
from PIL import Image

from engine.decoding.decoder import decode_photo
from engine.decoding.errors import OUT_OF_MEMORY, TaskFailure
from engine.system.memory_budget import MemoryBudget, ReservationRequired, granted_bytes
from engine.system.process_pool import PoolClosedError, ProcessPool

GIGABYTE = 2**30
REQUIRE = "__import__('engine.system.memory_budget', fromlist='_').require_memory"


@pytest.fixture
def budget(tmp_path):
    return MemoryBudget(2 * GIGABYTE, tmp_path)


@pytest.fixture(scope="module")
def progressive_photo(tmp_path_factory):
    """24 MP with no chroma subsampling, so its coefficients take 144 MB at any output size."""
    path = tmp_path_factory.mktemp("large") / "a.jpg"
    Image.new("RGB", (6000, 4000), "red").save(path, progressive=True, subsampling=0)
    return str(path)


def test_pools_share_the_budget(budget, tmp_path):
    log_path = tmp_path / "events"
    task = (
        f"{REQUIRE}({GIGABYTE}); log = open({str(log_path)!r}, 'ab', 0); "
        "log.write(b'+'); __import__('time').sleep(0.2); log.write(b'-')"
    )

    def run_pool(_):
        with ProcessPool(2, memory_budget=budget) as pool:
            return list(pool.map(exec, [(task,)] * 3))

    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(run_pool, range(2))) == [[None] * 3] * 2
    steps = [1 if event == "+" else -1 for event in log_path.read_text()]
    assert len(steps) == 12
    assert max(accumulate(steps)) <= 2


def test_wait_for_budget_is_not_a_timeout_and_ends_on_close(budget):
    task = f"{REQUIRE}({5 * GIGABYTE}) or 'decoded'"
    with (
        ProcessPool(1, timeout=0.2, memory_budget=budget) as pool,
        ThreadPoolExecutor(1) as threads,
    ):
        with budget.reserve(1, threading.Event()):
            assert pool.call(abs, -1) == 1
            waiting = threads.submit(pool.call, eval, task)
            time.sleep(1)
            assert not waiting.done()
        assert waiting.result() == "decoded"
        with budget.reserve(1, threading.Event()):
            waiting = threads.submit(pool.call, eval, task)
            pool.close()
            assert isinstance(waiting.exception(), PoolClosedError)


def test_call_that_runs_out_of_memory_is_retried(budget, tmp_path):
    marker = str(tmp_path / "failed")
    task = f"import os\nif not os.path.exists({marker!r}): os.mkdir({marker!r}); raise MemoryError"
    with ProcessPool(1, memory_budget=budget) as pool:
        assert pool.call(exec, task) is None
    assert os.path.exists(marker)  # noqa: PTH110


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
def test_decoder_killed_by_os_is_not_a_permanent_failure(budget):
    with ProcessPool(1, memory_budget=budget) as pool:
        assert pool.call(signal.raise_signal, signal.SIGKILL) == OUT_OF_MEMORY


def test_progressive_jpeg_requires_its_coefficient_buffer(progressive_photo):
    with granted_bytes.set(100_000_000), pytest.raises(ReservationRequired) as request:
        decode_photo(progressive_photo, 224)
    assert 144_000_000 < request.value.byte_count < 150_000_000


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_failed_allocation_in_libjpeg_is_not_reported_as_damage(progressive_photo):
    script = (
        "import resource, sys, psutil; from engine.decoding.decoder import open_upright;"
        "limit = psutil.Process().memory_info().vms + 80_000_000;"
        "resource.setrlimit(resource.RLIMIT_AS, (limit, limit)); open_upright(sys.argv[1], 224)"
    )
    result = subprocess.run([sys.executable, "-c", script, progressive_photo], capture_output=True)
    assert b"broken data stream" in result.stderr
    assert result.stderr.splitlines()[-1] == b"MemoryError"


def test_allocation_messages_of_decoders_are_not_permanent():
    for message in (b"Unsufficient memory", "Memory allocation error: Unspecified"):
        assert TaskFailure.from_exception(RuntimeError(message)) == OUT_OF_MEMORY
