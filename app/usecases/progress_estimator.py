"""Estimate a job's rate and remaining time, and format them for the command line and the window."""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from app.usecases.formatting import format_byte_size
from engine.events import Phase, Progress

#: Long enough to smooth over batches, short enough to adapt once the cached photos are done.
WINDOW_SECONDS = 20.0
#: A rate measured over fewer samples than this is too noisy to show.
MIN_SAMPLE_COUNT = 5
#: Updates within this time share a sample, because parallel batches finish in bursts.
SAMPLE_INTERVAL_SECONDS = 0.4
#: A rate is steady if it varies by less than this factor.
MAX_RATE_RATIO = 1.5
#: A job that is still not steady after this many checks gets an estimate regardless.
MAX_STABILITY_CHECKS = 6


@dataclass(frozen=True, slots=True)
class RateEstimate:
    """`remaining_seconds` is None while the total is unknown."""

    units_per_second: float
    remaining_seconds: float | None


class _Sample(NamedTuple):
    time: float
    completed: int


class _StageWindow:
    """The recent samples of one stage."""

    def __init__(self) -> None:
        self._samples: deque[_Sample] = deque()
        self._interval_start = -math.inf
        self._remaining_checks = MAX_STABILITY_CHECKS

    def can_follow(self, completed: int) -> bool:
        """The time before the first unit is start-up cost, and a lower count means a restart."""
        return bool(self._samples) and 0 < self._samples[-1].completed <= completed

    def add_sample(self, sample: _Sample) -> float | None:
        """Record `sample`, and return the rate if it is known."""
        samples = self._samples
        if sample.time - self._interval_start < SAMPLE_INTERVAL_SECONDS:
            samples.pop()
        else:
            self._interval_start = sample.time
            if self._remaining_checks:
                self._check_stability()
        samples.append(sample)
        while len(samples) > MIN_SAMPLE_COUNT and sample.time - samples[1].time > WINDOW_SECONDS:
            samples.popleft()
        if self._remaining_checks:
            return None
        return _compute_rate(samples[0], sample) or None

    def _check_stability(self) -> None:
        """End the checks if both halves of the samples have one rate, or discard the first half.

        A job starts unevenly: cached photos are fast, and loading a model stalls it.
        """
        samples = self._samples
        if len(samples) < MIN_SAMPLE_COUNT:
            return
        middle = len(samples) // 2
        low, high = sorted(
            (
                _compute_rate(samples[0], samples[middle]),
                _compute_rate(samples[middle], samples[-1]),
            )
        )
        if 0 < high <= MAX_RATE_RATIO * low:
            self._remaining_checks = 0
            return
        self._remaining_checks -= 1
        for _ in range(middle):
            samples.popleft()


def _compute_rate(start: _Sample, end: _Sample) -> float:
    return (end.completed - start.completed) / (end.time - start.time)


class EtaEstimator:
    """A sliding-window rate estimator, with one window per stage, since stages can alternate."""

    def __init__(self) -> None:
        self._windows: dict[tuple[Phase, str], _StageWindow] = {}

    def reset(self) -> None:
        """Discard all samples, for example after a pause."""
        self._windows.clear()

    def update(self, progress: Progress, now: float) -> RateEstimate | None:
        """Record `progress` at the monotonic time `now`. Return None until the rate is steady."""
        stage = progress.phase, progress.label
        window = self._windows.get(stage)
        if not (window and window.can_follow(progress.completed)):
            window = self._windows[stage] = _StageWindow()
        if (rate := window.add_sample(_Sample(now, progress.completed))) is None:
            return None
        if not progress.total:
            return RateEstimate(rate, None)
        return RateEstimate(rate, max(0, progress.total - progress.completed) / rate)


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def format_progress(
    progress: Progress, estimate: RateEstimate | None = None, *, show_rate: bool = False
) -> str:
    """Return the label of `progress`, followed by `format_progress_detail`."""
    detail = format_progress_detail(progress, estimate, show_rate=show_rate)
    return f"{progress.label} · {detail}" if detail else progress.label


def format_progress_detail(
    progress: Progress, estimate: RateEstimate | None = None, *, show_rate: bool = False
) -> str:
    """Return the count, the rate if `show_rate`, and the remaining time. Omit what is unknown."""
    is_bytes = progress.unit == "bytes"
    format_amount = format_byte_size if is_bytes else "{:,}".format
    unit_suffix = "" if progress.unit in ("bytes", "steps") else f" {progress.unit}"
    completed, parts = format_amount(progress.completed), []
    if progress.total:
        parts.append(f"{completed} of {format_amount(progress.total)}{unit_suffix}")
    elif progress.completed:
        parts.append(f"{completed}{unit_suffix}")
    if estimate and show_rate:
        rate = estimate.units_per_second
        parts.append(f"{format_byte_size(rate)}/s" if is_bytes else f"{rate:,.1f}/s")
    if estimate and estimate.remaining_seconds is not None:
        parts.append(f"{format_duration(estimate.remaining_seconds)} left")
    return " · ".join(parts)
