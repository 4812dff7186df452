"""Saves the grid's scroll position and selected photo in the history, and restores them."""

from contextlib import suppress

from PySide6.QtCore import QObject

from app.gui.browser_state import BrowserState
from app.gui.grid.virtual_grid import VirtualGrid
from app.gui.state.view_history import HistoryEntry


class PositionTracker(QObject):
    """Create it after `grid`, whose own slots must lay out new results first."""

    def __init__(self, state: BrowserState, grid: VirtualGrid) -> None:
        super().__init__(grid)
        self._state, self._grid = state, grid
        #: The entry whose results the grid displays. It lags the history by one search.
        self._displayed_entry: HistoryEntry | None = None
        state.view_changed.connect(self.save_position)
        state.results_changed.connect(self._restore_position)

    def save_position(self) -> None:
        selection, entry = self._state.selection, self._displayed_entry
        if entry and selection.photo_ids:
            top_row = min(self._grid.top_row, len(selection.photo_ids) - 1)
            # A view that is at the top stays there, so that new photos are visible.
            entry.top_photo_id = selection.photo_ids[top_row] if top_row else None
            entry.selected_photo_id = selection.primary_photo_id

    def _restore_position(self) -> None:
        entry, photo_ids = self._state.history.current_entry, self._state.selection.photo_ids
        if entry is self._displayed_entry:
            return
        self._displayed_entry = entry
        # Either photo may no longer be among the results.
        if entry.selected_photo_id is not None:
            with suppress(ValueError):
                self._state.select_row(photo_ids.index(entry.selected_photo_id))
        if entry.top_photo_id is not None:
            with suppress(ValueError):
                self._grid.scroll_to_row(photo_ids.index(entry.top_photo_id))
