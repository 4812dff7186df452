"""Run a job, and show its progress and notices on standard error."""

import sys
import time
from collections.abc import Callable
from contextlib import closing

lazy from rich.console import Console
lazy from rich.progress import BarColumn, TextColumn
lazy from rich.progress import Progress as ProgressBar

from app.catalog.change_set import ChangeSet
from app.cli.output import escape_control_characters, print_warning
from app.usecases.job import Job, JobEvent
from app.usecases.progress_estimator import EtaEstimator, format_progress, format_progress_detail
from engine.events import FileErrorNotice, Notice, Progress, run_job

#: The interval between progress lines when standard error is a file or a pipe.
LINE_INTERVAL_SECONDS = 10


def run_with_progress[R](job: Job[R], on_event: Callable[[JobEvent], object] | None = None) -> R:
    """Run `job` and return its result. `on_event` receives every event. Ctrl-C closes `job`."""
    with closing(_ProgressDisplay()) as display:

        def handle_event(event: JobEvent) -> None:
            match event:
                case Progress():
                    display.show_progress(event)
                case Notice() | FileErrorNotice():
                    print_warning(event.text)
                case ChangeSet():
                    for message in event.messages:
                        print_warning(message)
            if on_event:
                on_event(event)

        return run_job(job, handle_event)


class _ProgressDisplay:
    """A progress bar on a terminal, and periodic lines otherwise."""

    def __init__(self) -> None:
        self._bar: ProgressBar | None = None
        self._label: str | None = None
        self._estimator = EtaEstimator()
        self._last_line_time = time.monotonic()

    def show_progress(self, progress: Progress) -> None:
        now = time.monotonic()
        estimate = self._estimator.update(progress, now)
        is_new_transfer = progress.unit == "bytes" and progress.label != self._label
        if sys.stderr.isatty():
            self._update_bar(progress, format_progress_detail(progress, estimate, show_rate=True))
        elif is_new_transfer or now - self._last_line_time >= LINE_INTERVAL_SECONDS:
            self._last_line_time = now
            print_warning(format_progress(progress, estimate, show_rate=True))
        self._label = progress.label

    def _update_bar(self, progress: Progress, detail: str) -> None:
        if self._bar is None:
            self._bar = ProgressBar(
                TextColumn("{task.description}", markup=False),
                BarColumn(bar_width=24),
                TextColumn("{task.fields[detail]}", markup=False),
                console=Console(stderr=True, soft_wrap=True),
                transient=True,
                redirect_stdout=sys.stdout.isatty(),
            )
            self._bar.start()
        if progress.label != self._label:
            for task_id in self._bar.task_ids:
                self._bar.remove_task(task_id)
            label = escape_control_characters(progress.label)
            self._bar.add_task(label, total=progress.total, detail=detail)
        self._bar.update(
            self._bar.task_ids[0], completed=progress.completed, total=progress.total, detail=detail
        )

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
