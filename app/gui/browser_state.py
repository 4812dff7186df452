"""The observable state of the Photos page, shared by its widgets and the actions."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from app.catalog.tags.tree import Tag, TagTree
from app.gui.state.display_options import DisplayOptions
from app.gui.state.selection import Selection
from app.gui.state.tag_rows import TagRow
from app.gui.state.tree_data import TreeData
from app.gui.state.view_history import HistoryEntry, ViewHistory
from app.gui.state.view_state import NamedFilter, ViewState
from app.query.reading import QueryReading
from app.usecases.browsing.timeline import Timeline


class BrowserState(QObject):
    """The query, its results, the selection, the highlighted tag and the display options.

    Read the attributes directly, and change them through the methods, which emit the matching
    signal. Main thread only, except that `view` is immutable and may be read from any thread.
    """

    view_changed = Signal()
    #: The argument is True for the results of a new view, False for a refresh of the same view.
    results_changed = Signal(bool)
    #: Carries the exception.
    search_failed = Signal(object)
    #: Carries display text while a search waits, for example for the text encoder to load.
    search_progress_changed = Signal(str)
    selection_changed = Signal()
    tag_rows_changed = Signal()
    highlighted_tag_changed = Signal()
    viewer_toggled = Signal(bool)
    #: `options` or one of the `*_visible` attributes changed.
    display_options_changed = Signal()
    #: `directory_tree`, `vocabulary` or a search name may have changed.
    sidebar_changed = Signal()

    # Requests that depend on a widget's focus, scroll position or geometry. That widget connects.
    #: Carries a `TagDecision` for the highlighted tag.
    decision_requested = Signal(str)
    #: Carries a row offset.
    highlight_step_requested = Signal(int)
    tag_input_requested = Signal()
    search_focus_requested = Signal()
    #: Carries the id of a tag to scroll to in the sidebar.
    tag_reveal_requested = Signal(int)
    #: Carries a step count, positive to zoom in.
    zoom_requested = Signal(int)
    zoom_toggle_requested = Signal()
    compare_requested = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.view = ViewState()
        self.history = ViewHistory(HistoryEntry())
        #: The view that produced `selection.photo_ids`. None before a search has succeeded.
        self.results_view: ViewState | None = None
        #: How the words of `results_view` were read. None for a strict query.
        self.reading: QueryReading | None = None
        #: How many weaker matches a semantic search left out. `view.all_ranked` lists them.
        self.omitted_count = 0
        self.selection = Selection()
        #: The sections and aspect ratios of `selection.photo_ids`.
        self.timeline = Timeline()
        self.options = DisplayOptions()
        self.tag_rows: list[TagRow] = []
        self.highlighted_tag: TagRow | None = None
        self.all_reviewed = False
        #: The tag paths that were last put on the clipboard.
        self.copied_tag_paths: list[str] = []
        self.viewer_open = False
        self.heatmap_visible = False
        self.sidebar_visible = True
        self.tag_panel_visible = True
        self.unused_tags_visible = False
        #: Each is None until it has been read from the catalog.
        self.directory_tree: TreeData | None = None
        self.vocabulary: TagTree | None = None
        #: The name of the search that is selected in the sidebar, and the same if it is saved.
        self.search_name: str | None = None
        self.saved_search_name: str | None = None
        self._tag_rows_photo_ids: Sequence[int] = ()

    # Query and results

    @property
    def results_current(self) -> bool:
        """Whether `selection.photo_ids` is the result of `view`."""
        return self.results_view == self.view

    @property
    def filter_tag(self) -> Tag | None:
        """The tag that `view` filters by, if it is in the vocabulary."""
        tag_id, vocabulary = self.view.tag_id, self.vocabulary
        if tag_id is None or vocabulary is None or tag_id not in vocabulary:
            return None
        return vocabulary[tag_id]

    def set_view(self, view: ViewState) -> None:
        self.view = view
        self.history.record_view(view)
        self.view_changed.emit()

    def reset_history(self, entry: HistoryEntry) -> None:
        self.history = ViewHistory(entry)
        self.set_view(entry.view)

    def step_history(self, offset: int) -> None:
        """Go back, or forward for a positive `offset`."""
        self.close_viewer()
        self.history.move_by(offset)
        self._replace_view(self._drop_stale_filters(self.history.current_entry.view))

    def set_query(self, query: str) -> None:
        """Search for `query` within the current directory and tag filters."""
        self.set_view(self.view.with_query(query))

    def search_library(
        self,
        query: str,
        tag_id: int | None = None,
        is_strict: bool = False,
        similar_photo: NamedFilter | None = None,
    ) -> None:
        """Search for `query`, with no filters other than `tag_id` and `similar_photo`."""
        view = ViewState(tag_id=tag_id, similar_photo=similar_photo)
        self.set_view(view.with_sort_order(self.view.sort_order).with_query(query, is_strict))

    def filter_by_directory(self, directory: str | None) -> None:
        self.set_view(replace(self.view, directory=directory))

    def filter_by_tag(self, tag_id: int | None) -> None:
        self.set_view(replace(self.view, tag_id=tag_id))

    def set_results(
        self,
        photo_ids: Sequence[int],
        timeline: Timeline,
        reading: QueryReading | None,
        omitted_count: int,
    ) -> None:
        """Store the result of `view`. The selection is kept unless the filters have changed."""
        self.reading, self.omitted_count = reading, omitted_count
        if reading and reading.is_ranked and not self.view.is_ranked:
            self.view = self.history.current_entry.view = self.view.with_ranking(True)
        if self.results_current and photo_ids == self.selection.photo_ids:
            if timeline != self.timeline:
                self.timeline = timeline
            self.results_changed.emit(False)
            return
        self.timeline = timeline
        previous_view, self.results_view = self.results_view, self.view
        if previous_view is None or previous_view.filter_key != self.view.filter_key:
            self.selection.reset(photo_ids)
        else:
            self.selection.update_photo_ids(photo_ids)
        self.results_changed.emit(previous_view != self.view)
        self.selection_changed.emit()

    def set_search_error(self, error: Exception) -> None:
        """Clear the results, because the search for `view` raised `error`."""
        self.results_view, self.reading, self.omitted_count = None, None, 0
        self.timeline = Timeline()
        self.selection.reset(())
        self.results_changed.emit(True)
        self.selection_changed.emit()
        self.search_failed.emit(error)

    # Selection and tags

    @property
    def tag_rows_current(self) -> bool:
        """Whether `tag_rows` and `all_reviewed` describe the selection. They lag it by one read."""
        return self._tag_rows_photo_ids == self.selection.get_selected_ids()

    def update_selection(self, mutate: Callable[[Selection], None]) -> None:
        mutate(self.selection)
        self.selection_changed.emit()

    def select_row(self, row: int) -> None:
        self.update_selection(lambda selection: selection.select_row(row))

    def select_nearest_row(self, row: int) -> None:
        """Select `row`, clamped to the results."""
        if row_count := len(self.selection.photo_ids):
            self.select_row(min(max(row, 0), row_count - 1))

    def set_tag_rows(
        self, photo_ids: Sequence[int], rows: list[TagRow], *, all_reviewed: bool
    ) -> None:
        """Store the tag panel's `rows`, which were read for `photo_ids`."""
        self._tag_rows_photo_ids, self.tag_rows, self.all_reviewed = photo_ids, rows, all_reviewed
        self.tag_rows_changed.emit()

    def set_highlighted_tag(self, row: TagRow | None) -> None:
        if row != self.highlighted_tag:
            self.highlighted_tag = row
            self.highlighted_tag_changed.emit()

    # Viewer and display options

    def open_viewer(self) -> None:
        """Show the photo under the cursor, or the first one. Do nothing if there are no results."""
        if self.selection.photo_ids and not self.viewer_open:
            self.select_row(self.selection.cursor or 0)
            self.viewer_open = True
            self.viewer_toggled.emit(True)

    def close_viewer(self) -> None:
        if self.viewer_open:
            self.viewer_open = False
            self._set_heatmap_visible(False)
            self.viewer_toggled.emit(False)

    def toggle_viewer(self) -> None:
        if self.viewer_open:
            self.close_viewer()
        else:
            self.open_viewer()

    def toggle_heatmap(self) -> None:
        """Show or hide the heatmap. Showing it opens the viewer and highlights a tag if needed."""
        if not self.heatmap_visible:
            self.open_viewer()
            if self.highlighted_tag is None:
                self.highlight_step_requested.emit(1)
        self._set_heatmap_visible(self.viewer_open and not self.heatmap_visible)

    def set_sidebar_visible(self, visible: bool) -> None:
        self.sidebar_visible = visible
        self.display_options_changed.emit()

    def set_tag_panel_visible(self, visible: bool) -> None:
        self.tag_panel_visible = visible
        self.display_options_changed.emit()

    def set_options(self, options: DisplayOptions) -> None:
        self.options = options
        self.display_options_changed.emit()

    def toggle_unused_tags(self) -> None:
        self.unused_tags_visible = not self.unused_tags_visible
        self.display_options_changed.emit()

    def set_sidebar_data(
        self,
        directory_tree: TreeData | None,
        vocabulary: TagTree | None,
        search_name: str | None,
        saved_search_name: str | None,
    ) -> None:
        is_reloaded = directory_tree is not self.directory_tree or vocabulary is not self.vocabulary
        self.directory_tree, self.vocabulary = directory_tree, vocabulary
        self.search_name, self.saved_search_name = search_name, saved_search_name
        self.sidebar_changed.emit()
        if is_reloaded and (view := self._drop_stale_filters(self.view)) != self.view:
            self._replace_view(view)

    def _replace_view(self, view: ViewState) -> None:
        """Show `view` without adding a history entry."""
        self.history.current_entry.view = view
        self.set_view(view)

    def _drop_stale_filters(self, view: ViewState) -> ViewState:
        """Return `view` without a directory or tag that is known to no longer exist."""
        if self.directory_tree and view.directory not in self.directory_tree.nodes:
            view = replace(view, directory=None)
        if self.vocabulary is not None and view.tag_id not in self.vocabulary:
            view = replace(view, tag_id=None)
        return view

    def _set_heatmap_visible(self, visible: bool) -> None:
        self.heatmap_visible = visible
        self.display_options_changed.emit()
