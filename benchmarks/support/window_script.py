"""Runs `tagwright open`, drives the window in-process, and prints the measurements as JSON.

    python -m benchmarks.support.window_script LAUNCH_TIME [DIRECTORY]

LAUNCH_TIME is a Unix time. Without DIRECTORY, only the launch is measured. DIRECTORY holds the
photos to tag, and an empty string skips the steps that need the model.
"""

import itertools
import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import override
lazy import resource

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtGui import QFocusEvent
from PySide6.QtWidgets import QApplication
lazy import psutil

from app.cli.main import run_command
from app.gui import application
from app.gui.main_window import MainWindow
from engine.events import Phase

#: A script yields predicates, and resumes when the latest one becomes true.
type Script = Iterator[Callable[[], object]]

TICK_INTERVAL_MS = 2
TIMEOUT_SECONDS = 300
SCRUB_STEP_COUNT = 100
BULK_PHOTO_COUNT = 10_000
BULK_TAG_NAME = "Portfolio"
MIN_TAGGED_COUNT = 60
TAG_QUERIES = ("person", "dog", "animals", "dog OR cat", "person NOT car", "confirmed:family")
#: From focusing the search box to pressing Enter, for about 15 characters.
TYPING_SECONDS = 3
TEXT_QUERIES = ("red bicycle in the snow", "a dog on a beach", "city lights at night")


class ScriptedWindow(MainWindow):
    """A timer advances the script. The longest gap between its ticks is the longest stall."""

    @override
    def show(self) -> None:
        super().show()
        self._launch_time = float(sys.argv[1])
        self._measurements: dict[str, float] = {}
        self._state, self._grid = self.context.state, self.photos_page.content_stack.grid
        self._script = self._run_script()
        self._predicate: Callable[[], object] | None = next(self._script)
        self._max_stall_seconds, self._last_tick_time = 0.0, time.perf_counter()
        self._timer = QTimer(self, interval=TICK_INTERVAL_MS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._on_tick)
        self._timer.start()

    def _on_tick(self) -> None:
        now = time.perf_counter()
        self._max_stall_seconds = max(self._max_stall_seconds, now - self._last_tick_time)
        self._last_tick_time = now
        try:
            if self.banner.is_showing_error or time.time() > self._launch_time + TIMEOUT_SECONDS:
                message = self.banner.text_label.text()
                raise RuntimeError(f"Failed or timed out after {self._measurements}: {message}")
            if self._predicate and self._predicate():
                self._predicate = next(self._script, None)
        except Exception as error:
            self._stop_script()
            print(error, file=sys.stderr)
            return
        if self._predicate is None:
            self._stop_script()
            print(json.dumps(self._measurements))

    def _stop_script(self) -> None:
        self._timer.stop()
        self.close()

    def _run_script(self) -> Script:
        yield self._is_first_screen_loaded
        self._grid.repaint()
        self._measurements["launch, ms"] = 1000 * (time.time() - self._launch_time)
        if len(sys.argv) < 3:
            return
        measure_stalls, time_searches = self._measure_stalls, self._time_searches
        yield from measure_stalls("catching up after launch", self._wait_until_idle(3))
        yield from measure_stalls("scrolling", self._scroll_grid(4))
        yield from measure_stalls("scrubbing through all years", self._drag_scrubber())
        yield from measure_stalls("changes of the timeline's layout", self._change_layout())
        self._measurements["peak memory after browsing, MB"] = _get_peak_memory_bytes() / 1e6
        yield from measure_stalls("selecting all", self._time_select_all())
        yield from measure_stalls("tag searches", time_searches("tag search", TAG_QUERIES))
        yield from measure_stalls("the bulk edit and its undo", self._time_bulk_edit())
        first_query, *other_queries = (
            f"like:#{photo_id}" for photo_id in self._state.selection.photo_ids[:4]
        )
        yield from time_searches("first similarity search", [first_query])
        yield from measure_stalls(
            "similarity searches", time_searches("similarity search", other_queries)
        )
        if directory := sys.argv[2]:
            yield from self._time_first_text_search()
            yield from time_searches("text search", [f'text:"{text}"' for text in TEXT_QUERIES])
            yield from measure_stalls("tagging", self._start_tagging(Path(directory)))
            yield from measure_stalls("tagging and scrolling", self._scroll_grid(6))
            assert self.context.sync_scheduler.current_job, "Tagging ended before scrolling did"
        self._measurements["the window's peak memory, MB"] = _get_peak_memory_bytes() / 1e6

    def _measure_stalls(self, activity: str, script: Script) -> Script:
        self._max_stall_seconds = 0
        yield from script
        yield lambda: True  # One more tick, which includes the last step's stall.
        self._measurements[f"longest stall during {activity}, ms"] = 1000 * self._max_stall_seconds

    def _are_results_loaded(self) -> bool:
        items = map(self._grid.metadata_loader.get_item, self._grid.visible_photo_ids)
        return self._state.results_current and all(items)

    def _is_first_screen_loaded(self) -> bool:
        return bool(
            self._are_results_loaded() and self._grid.get_tile(0).pixmap and self._state.vocabulary
        )

    def _wait_until_idle(self, min_seconds: float) -> Script:
        """Wait for `min_seconds`, and then until no task or job is running."""
        controller, deadline = self.context.controller, time.monotonic() + min_seconds
        yield lambda: time.monotonic() > deadline
        yield lambda: not (controller.task_pool.pending_tasks or controller.job_runner.running_jobs)

    def _scroll_grid(self, seconds: float) -> Script:
        """Scroll like a fast wheel at 60 frames a second, with a jump every 30 frames."""
        scroll_bar, deadline = self._grid.verticalScrollBar(), time.monotonic() + seconds
        for frame in itertools.count():
            if frame % 30 == 29:
                scroll_bar.setValue((frame * 7919) % min(scroll_bar.maximum() + 1, 60_000))
            else:
                scroll_bar.setValue(scroll_bar.value() + 60)
            if time.monotonic() > deadline:
                break
            yield _wait_for_frame()
        scroll_bar.setValue(0)

    def _drag_scrubber(self) -> Script:
        """Drag from the newest photo to the oldest, a hundredth of the library per frame."""
        scrubber = self._grid.scrubber
        for step in range(SCRUB_STEP_COUNT + 1):
            scrubber.setValue(scrubber.maximum() * step // SCRUB_STEP_COUNT)
            yield _wait_for_frame()
        yield self._are_results_loaded
        scrubber.setValue(0)

    def _change_layout(self) -> Script:
        """Change the thumbnail size, the captions and the width, and then change them back."""
        action_ids = ("zoom_out", "zoom_out", "file_names", "tag_lines", "sidebar")
        for action_id in (*action_ids, "zoom_in", "zoom_in", *action_ids[2:]):
            self.context.actions[action_id].trigger()
            yield from self._wait_until_idle(0.1)

    def _time_select_all(self) -> Script:
        start_time = time.perf_counter()
        self.context.actions["select_all"].trigger()
        yield lambda: self._state.tag_rows
        self._measurements["select all, until its tags show, ms"] = _get_elapsed_ms(start_time)
        yield from self._wait_until_idle(0.3)
        self.context.actions["select_none"].trigger()

    def _time_searches(self, name: str, queries: Sequence[str]) -> Script:
        durations_ms = []
        for query in queries:
            yield from self._wait_until_idle(0.3)
            start_time = time.perf_counter()
            self._state.search_library(query)
            yield self._are_results_loaded
            self._grid.repaint()
            durations_ms.append(_get_elapsed_ms(start_time))
        if len(durations_ms) == 1:
            self._measurements[f"{name}, ms"] = durations_ms[0]
        else:
            self._measurements[f"{name}, median, ms"] = statistics.median(durations_ms)
            self._measurements[f"{name}, slowest, ms"] = max(durations_ms)
        self._state.search_library("")
        yield self._are_results_loaded

    def _time_first_text_search(self) -> Script:
        # Without a window manager, the window is inactive and `setFocus` sends no event.
        QApplication.sendEvent(self.photos_page.search_box, QFocusEvent(QEvent.Type.FocusIn))
        submit_time = time.monotonic() + TYPING_SECONDS
        yield lambda: time.monotonic() > submit_time
        start_time = time.perf_counter()
        self._state.search_library('text:"warm up"')
        yield self._are_results_loaded
        self._measurements["first text search, ms"] = _get_elapsed_ms(start_time)

    def _time_bulk_edit(self) -> Script:
        """Time adding a tag and undoing that, each until the tag panel shows the result."""

        def time_edit(name: str, edit: Callable[[], object], expect_tag: bool) -> Script:
            yield from self._wait_until_idle(2)
            start_time = time.perf_counter()
            edit()
            yield lambda: any(row.name == BULK_TAG_NAME for row in state.tag_rows) == expect_tag
            self._measurements[f"{name} {photo_count:,} photos, ms"] = _get_elapsed_ms(start_time)

        state, line_edit = self._state, self.photos_page.tag_panel.line_edit
        photo_count = min(BULK_PHOTO_COUNT, len(state.selection.photo_ids))
        state.select_row(0)
        state.update_selection(lambda selection: selection.extend_to_row(photo_count - 1))
        yield from time_edit(
            "add a tag to", lambda: line_edit.submitted.emit(BULK_TAG_NAME), expect_tag=True
        )
        yield from time_edit("undo that on", self.context.actions["undo"].trigger, expect_tag=False)
        self.context.actions["select_none"].trigger()

    def _start_tagging(self, directory: Path) -> Script:
        """Add `directory`, and wait until more than `MIN_TAGGED_COUNT` photos are tagged."""

        def has_tagged_enough() -> bool:
            progress = scheduler.current_job.progress if scheduler.current_job else None
            return (
                progress is not None
                and progress.phase is Phase.TAGGING
                and progress.completed > MIN_TAGGED_COUNT
            )

        scheduler = self.context.sync_scheduler
        scheduler.add_paths([directory])
        yield has_tagged_enough


def _wait_for_frame() -> Callable[[], bool]:
    next_frame_time = time.monotonic() + 1 / 60
    return lambda: time.monotonic() > next_frame_time


def _get_elapsed_ms(start_time: float) -> float:
    return 1000 * (time.perf_counter() - start_time)


def _get_peak_memory_bytes() -> int:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    if sys.platform == "linux":  # On Linux, getrusage would include the parent's peak.
        status = Path("/proc/self/status").read_text()
        return 1024 * int(status.split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


if __name__ == "__main__":
    application.MainWindow = ScriptedWindow  # type: ignore[misc]
    sys.exit(run_command(["open"]))
