"""The search box, which completes words by kind and selects the location of a query error."""

from typing import override

from PySide6.QtCore import Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent

from app.gui.browser_state import BrowserState
from app.gui.library_controller import LibraryController
from app.gui.search.term_icons import get_term_icon_name
from app.gui.state.formatting import format_ancestors
from app.gui.widgets.completing_line_edit import (
    CompletingLineEdit,
    CompletionRow,
    count_utf16_units,
)
from app.gui.widgets.controls import add_clear_button, add_leading_icon
from app.query.nodes import QueryError
lazy from app.usecases.browsing.completions import get_search_completions
lazy from app.usecases.browsing.semantic_search import preload_text_tower

PLACEHOLDER = "Search:  kids at the beach,  Italy July 2019,  dog NOT cat"
#: Small enough that several kinds fit in the popup without scrolling.
GROUP_SIZE = 4
MAX_TITLE_LENGTH = 16


class SearchBox(CompletingLineEdit):
    def __init__(self, controller: LibraryController, state: BrowserState) -> None:
        super().__init__(controller, "Search", PLACEHOLDER)
        self._state = state
        self._controller = controller
        self._preload_requested = False
        self._displayed_query = ""
        self._error_handled = False
        add_clear_button(self)
        add_leading_icon(self, "magnifying-glass")
        self._display_query()
        self.submitted.connect(state.set_query)
        self.textEdited.connect(self._clear_query_if_empty)
        state.view_changed.connect(self._display_query)
        state.search_failed.connect(self._select_error_span)
        state.search_focus_requested.connect(self._focus_and_select_text)

    @override
    def read_completions(self, text: str, cursor: int) -> list[CompletionRow]:
        groups = get_search_completions(self.library, text, cursor, GROUP_SIZE)
        return [
            CompletionRow(
                label=completion.label,
                text=completion.text,
                cursor=completion.cursor,
                detail=format_ancestors(completion.detail)
                if completion.detail.rpartition("|")[2] == completion.label
                else completion.detail,
                # The title of a field's values is its help text, which is too long for a column.
                group_title=group.title if len(group.title) <= MAX_TITLE_LENGTH else "",
                icon_name=get_term_icon_name(group.kind),
                photo_count=completion.photo_count,
                is_partial=completion.text[: completion.cursor].endswith(":"),
            )
            for group in groups
            for completion in group.completions
        ]

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self.text():
            self.clear()
            self._clear_query_if_empty()
        else:
            super().keyPressEvent(event)

    @override
    def focusInEvent(self, event: QFocusEvent) -> None:
        """Load the text tower while the user types their first search."""
        super().focusInEvent(event)
        if not self._preload_requested:
            self._preload_requested = True
            # The lambda defers the lazy import to the pool's thread.
            self._controller.submit_read(
                lambda library: preload_text_tower(library), self._on_preloaded, "slow"
            )

    def _on_preloaded(self, is_loaded: bool) -> None:
        self._preload_requested = is_loaded

    def _focus_and_select_text(self) -> None:
        self.setFocus()
        self.selectAll()

    def _clear_query_if_empty(self) -> None:
        if not self.text() and self._state.view.query:
            self._state.set_query("")

    def _display_query(self) -> None:
        query, self._error_handled = self._state.view.query, False
        if query != self._displayed_query or not self.hasFocus():
            self._displayed_query = query
            self.setText(query)

    def _select_error_span(self, error: Exception) -> None:
        """Select the span once per view, because each library change repeats the failed search."""
        already_handled, self._error_handled = self._error_handled, True
        query = self._state.view.query
        if isinstance(error, QueryError) and self.text() == query and not already_handled:
            start = count_utf16_units(query[: error.start])
            end = count_utf16_units(query[: error.end])
            self.setFocus()
            self.setSelection(start, end - start)
