"""Runs the search for the current view, and reruns it when the library changes."""

from array import array
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QObject

from app.catalog.change_set import ChangeSet
from app.catalog.search.fields.registry import parse_search
from app.gui.browser_state import BrowserState
from app.gui.concurrency.coalescing_query import CoalescingQuery
from app.gui.library_controller import LibraryController
from app.gui.state.view_state import SORT_ORDERS, ViewState
from app.query.reading import QueryReading
from app.usecases.browsing.search import ResultCutoff, read_query, search_photos
from app.usecases.browsing.timeline import Timeline, TimelineBuilder
from app.usecases.culling.groups import find_grouping
from app.usecases.job import JobEvent
from app.usecases.progress_estimator import format_progress
from engine.events import FileErrorNotice, Notice, Progress, run_job


class _SearchSupersededError(Exception):
    """Raised from the event callback, to make `run_job` close a search that is no longer needed."""


class _SearchResult(NamedTuple):
    #: An array, because a list of a million ints takes five times the memory.
    photo_ids: Sequence[int] = ()
    timeline: Timeline = Timeline()
    reading: QueryReading | None = None
    omitted_count: int = 0


class SearchController(QObject):
    """Keeps the results in `state` consistent with `state.view` and with the library."""

    def __init__(self, controller: LibraryController, state: BrowserState) -> None:
        super().__init__(controller)
        self._controller, self._state = controller, state
        self._search_query = CoalescingQuery(controller.task_pool, self, preempt=True)
        self._timeline_builder = TimelineBuilder(controller.library)
        state.view_changed.connect(self._submit_search)
        controller.library_changed.connect(self._on_library_changed)

    def preload_parser(self) -> None:
        """Load the query parser in the background. That takes longer than most searches."""
        self._controller.task_pool.submit(lambda: parse_search("a OR b"), queue="slow")

    def _submit_search(self) -> None:
        state = self._state
        self._search_query.submit(
            partial(self._run_search, state.view),
            lambda result: state.set_results(
                result.photo_ids, result.timeline, result.reading, result.omitted_count
            ),
            state.set_search_error,
        )

    def _run_search(self, view: ViewState) -> _SearchResult:
        """Return the result for `view`, which is empty if superseded. Runs on a pool thread."""
        omitted_count = 0

        def stop_if_superseded() -> None:
            # `set_results` ranks the current view without starting another search.
            if state.view not in (view, view.with_ranking(True)) or task_pool.closed:
                raise _SearchSupersededError

        def forward_event(event: JobEvent) -> None:
            nonlocal omitted_count
            if isinstance(event, ResultCutoff):
                omitted_count = event.omitted_count
            elif isinstance(event, Progress):
                task_pool.post(partial(state.search_progress_changed.emit, format_progress(event)))
            elif isinstance(event, Notice | FileErrorNotice) and is_first_run:
                task_pool.post(partial(controller.notification_posted.emit, event.text))
            stop_if_superseded()

        controller, state, task_pool = self._controller, self._state, self._controller.task_pool
        is_first_run = view != state.results_view
        reading = None if view.is_strict else read_query(controller.library, view.query)
        by_relevance = view.sort_by_relevance if view.is_ranked else reading and reading.is_ranked
        sort_order = None if by_relevance else SORT_ORDERS[view.sort_order]
        job = search_photos(
            controller.library,
            reading or view.query,
            sort=sort_order.key if sort_order else None,
            descending=sort_order.descending if sort_order else None,
            directory=view.directory,
            tag_id=view.tag_id,
            filter_query=view.filter_query,
            all_ranked=view.all_ranked,
        )
        try:
            stop_if_superseded()
            photo_ids = array("q", run_job(job, forward_event))
        except _SearchSupersededError:
            return _SearchResult()
        builder, query = self._timeline_builder, reading.query if reading else view.query
        if by_relevance and (grouping := find_grouping(controller.library, query)):
            timeline = builder.build_group_timeline(photo_ids, *grouping)
        else:
            is_sorted_by_date = sort_order is not None and sort_order.key == "date"
            timeline = builder.build_timeline(photo_ids, is_sorted_by_date=is_sorted_by_date)
        return _SearchResult(photo_ids, timeline, reading, omitted_count)

    def _on_library_changed(self, changes: ChangeSet, urgent: bool) -> None:
        if changes.directories:
            self._timeline_builder.invalidate()
        if self._state.view.is_affected_by(changes):
            self._search_query.refresh(urgent)
