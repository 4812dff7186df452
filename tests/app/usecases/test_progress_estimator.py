import random
from itertools import product

import pytest

from app.usecases.progress_estimator import EtaEstimator, RateEstimate, format_progress
from engine.events import Phase, Progress


def make_progress(completed, total=1500, label="Tagging", unit="photos"):
    return Progress(Phase.TAGGING, label, completed, total, unit)


def update_steadily(estimator, first_count, rate, seconds, **fields):
    """Return the estimate after an update at each of `seconds`."""
    for second in seconds:
        completed = first_count + rate * (second - seconds[0])
        estimate = estimator.update(make_progress(completed, **fields), now=second)
    return estimate


def test_estimate_excludes_startup_time():
    estimator = EtaEstimator()
    assert estimator.update(make_progress(0), now=0) is None
    assert update_steadily(estimator, 200, 20, range(8, 14)) == RateEstimate(20, 60)


@pytest.mark.parametrize("cached_count", [0, 1, 5, 900])
@pytest.mark.parametrize("thread_count", [1, 2, 8])
def test_first_estimate_is_within_a_factor_of_two(cached_count, thread_count):
    """Cached photos come first, the backbone loads, and then each thread finishes batches of 4."""
    rng = random.Random(cached_count + thread_count)
    for _ in range(20):
        estimator, batch_seconds = EtaEstimator(), rng.choice([0.05, 0.25, 0.5, 1, 4])
        times = [index / 3000 for index in range(cached_count)]
        start_time = cached_count / 3000 + rng.uniform(0.5, 30)
        spread = rng.choice([0.02, 1])
        offsets = [spread * rng.random() for _ in range(thread_count)]
        times += sorted(
            start_time + batch_seconds * (batch + offset + rng.uniform(0, 0.02))
            for batch, offset, _ in product(range(200), offsets, range(4))
        )
        now, estimate = next(
            (now, estimate)
            for count, now in enumerate(times, 1)
            if (estimate := estimator.update(make_progress(count, len(times)), now))
        )
        assert 0.5 <= estimate.remaining_seconds / (times[-1] - now) <= 2
        assert now - start_time < 6 + 12 * batch_seconds


def test_an_erratic_job_gets_an_estimate():
    estimator = EtaEstimator()
    for second in range(24):
        estimate = estimator.update(make_progress(4**second, None), now=second)
    assert estimate.units_per_second > 0


def test_estimate_follows_the_recent_rate():
    estimator = EtaEstimator()
    estimator.update(make_progress(1), now=0)
    for second in range(1, 42):
        estimate = estimator.update(make_progress(490 + 10 * second), now=second)
    assert estimate == RateEstimate(10, 60)


def test_alternating_stages_keep_separate_rates():
    estimator = EtaEstimator()
    for second in range(6):
        tagging = estimator.update(make_progress(200 + 20 * second), now=second)
        scanning = estimator.update(make_progress(1 + 5 * second, None, "Scanning"), now=second)
    assert (tagging, scanning) == (RateEstimate(20, 60), RateEstimate(5, None))


def test_restart_and_reset_discard_samples():
    estimator = EtaEstimator()
    assert update_steadily(estimator, 500, 10, range(6))
    assert estimator.update(make_progress(100), now=6) is None
    assert update_steadily(estimator, 110, 10, range(7, 13))
    estimator.reset()
    assert estimator.update(make_progress(300), now=15) is None


@pytest.mark.parametrize(
    ("progress", "estimate", "expected"),
    [
        (make_progress(0, None), None, "Tagging"),
        (make_progress(7, None), RateEstimate(2, None), "Tagging · 7 photos · 2.0/s"),
        (
            make_progress(300),
            RateEstimate(20, 60),
            "Tagging · 300 of 1,500 photos · 20.0/s · 60 s left",
        ),
        (
            make_progress(5e6, 8e9, "Copying", "bytes"),
            RateEstimate(2e6, 3997.5),
            "Copying · 5.0 MB of 8.0 GB · 2.0 MB/s · 1 h 7 min left",
        ),
    ],
)
def test_format_progress(progress, estimate, expected):
    assert format_progress(progress, estimate, show_rate=True) == expected
