"""Shows the photo under the cursor, alone or beside others. Arrow keys move through the results."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import override

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QKeyEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QGridLayout, QWidget

from app.catalog.photos.queries import PhotoRow
from app.gui.actions.registry import ActionRegistry
from app.gui.browser_state import BrowserState
from app.gui.concurrency.coalescing_query import CoalescingQuery
from app.gui.grid.metadata_loader import MetadataLoader
from app.gui.grid.thumbnail_loader import read_preview
from app.gui.grid.timeline_grid import TimelineGrid
from app.gui.library_controller import LibraryController
from app.gui.viewer.filmstrip import Filmstrip
from app.gui.viewer.full_screen import FullScreenHost
from app.gui.viewer.photo_pane import PhotoPane
from app.gui.viewer.toolbar import ViewerToolbar
from app.gui.widgets.controls import create_vbox, set_style_kind
from app.gui.widgets.image_view import ImageView
from engine.errors import TagwrightError

#: The current photo and both of its neighbors.
PREVIEW_CACHE_SIZE = 3
MAX_PANE_COUNT = 4
Key = Qt.Key


class Viewer(QFrame):
    """The active pane follows the cursor, so edits apply to its photo. Zoom and pan are linked.

    Put `host` in a layout, not the viewer itself.
    """

    #: Carries the `PhotoRow` that `image_view` now shows.
    photo_changed = Signal(object)
    #: Carries a position in the coordinates of `host`.
    context_menu_requested = Signal(QPoint)

    def __init__(
        self,
        controller: LibraryController,
        state: BrowserState,
        grid: TimelineGrid,
        actions: ActionRegistry,
    ) -> None:
        super().__init__()
        self._controller, self._state, self._grid = controller, state, grid
        #: The photo of each visible pane.
        self.shown_ids: list[int] = []
        self._active_index = 0
        self._is_linking = False
        self._read_preview = lru_cache(PREVIEW_CACHE_SIZE)(
            partial(read_preview, controller.previews)
        )
        self._prefetch_query = CoalescingQuery(controller.task_pool, self, "slow")
        self._metadata_loader = MetadataLoader(controller, self)
        self.toolbar = ViewerToolbar(actions, state.close_viewer, self.move_cursor)
        self.filmstrip = Filmstrip(controller, state)
        self.panes: list[PhotoPane] = []
        self._pane_layout = QGridLayout()
        self._pane_layout.setSpacing(2)
        self._strip_layout = create_vbox(spacing=0)
        items = self.toolbar, self._pane_layout, self._strip_layout, self.filmstrip
        self.setLayout(create_vbox(*items, spacing=0, stretch=self._pane_layout))
        self.setStyleSheet(Path(__file__).with_name("viewer.qss").read_text(encoding="utf-8"))
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Viewer")
        self._add_pane()
        window = actions.parent()
        assert isinstance(window, QWidget)
        self.host = FullScreenHost(self, window)

        self.panes[0].photo_changed.connect(self.photo_changed)
        self._metadata_loader.items_loaded.connect(self._show_items)
        state.selection_changed.connect(self._follow_cursor)
        state.results_changed.connect(self._drop_unlisted_photos)
        state.viewer_toggled.connect(self._release_photos)
        state.compare_requested.connect(self.toggle_comparison)
        state.highlighted_tag_changed.connect(self._update_options)
        state.display_options_changed.connect(self._update_options)

    @property
    def image_view(self) -> ImageView:
        """The view of the first pane. The other panes follow its zoom."""
        return self.panes[0].image_view

    @property
    def photo(self) -> PhotoRow | None:
        """The photo in `image_view`."""
        return self.panes[0].photo

    @property
    def active_pane(self) -> PhotoPane:
        return self.panes[self._active_index]

    def add_strip(self, widget: QWidget) -> None:
        """Show `widget` between the photo and the filmstrip."""
        self._strip_layout.addWidget(widget)

    def add_tool(self, widget: QWidget) -> None:
        self.toolbar.add_tool(widget)

    def move_cursor(self, offset: int) -> None:
        """Show the previous (`offset` -1) or next (1) photo that no other pane shows."""
        selection = self._state.selection
        if selection.cursor is None:
            return
        row, photo_ids = self._grid.get_adjacent_row(selection.cursor, offset), selection.photo_ids
        other_ids = set(self.shown_ids) - {selection.cursor_photo_id}
        while 0 <= row < len(photo_ids) and photo_ids[row] in other_ids:
            row += offset
        if 0 <= row < len(photo_ids):
            self._state.select_row(row)

    def toggle_comparison(self) -> None:
        """Compare the selected photos, or return from a comparison to its active photo."""
        state = self._state
        if len(self.shown_ids) > 1:
            self._set_shown_ids([self.shown_ids[self._active_index]])
            return
        photo_ids = self._choose_compared_ids()
        if len(photo_ids) > MAX_PANE_COUNT:
            self._controller.status_posted.emit(f"Comparing the first {MAX_PANE_COUNT} photos")
        elif len(photo_ids) < 2:
            self._controller.status_posted.emit("There is no other photo to compare with")
            return
        self._set_shown_ids(list(photo_ids[:MAX_PANE_COUNT]))
        self._activate_pane(len(self.shown_ids) - 1)
        state.open_viewer()

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        state, key = self._state, event.key()
        match key:
            case _ if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
                self.active_pane.image_view.pan_by_key(event)
            case Key.Key_Left | Key.Key_PageUp:
                self.move_cursor(-1)
            case Key.Key_Right | Key.Key_PageDown | Key.Key_Space:
                self.move_cursor(1)
            case Key.Key_Home:
                state.select_nearest_row(0)
            case Key.Key_End:
                state.select_nearest_row(len(state.selection.photo_ids))
            case Key.Key_Up | Key.Key_Down:
                offset = 1 if key == Key.Key_Down else -1
                if len(self.shown_ids) > 1:
                    self._activate_pane((self._active_index + offset) % len(self.shown_ids))
                else:
                    state.highlight_step_requested.emit(offset)
            case Key.Key_Escape if self.host.is_covering:
                self.host.leave_full_screen()
            case Key.Key_Escape | Key.Key_Return | Key.Key_Enter:
                state.close_viewer()
            case _:
                super().keyPressEvent(event)

    @override
    def showEvent(self, event: QShowEvent) -> None:
        self._follow_cursor()

    def _add_pane(self) -> None:
        pane, index = PhotoPane(self._controller, self._read_preview), len(self.panes)
        self.panes.append(pane)
        view = pane.image_view
        # Not `setFocusProxy`: PySide would make the view own the viewer, and hang on that cycle.
        view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        view.pressed.connect(partial(self._activate_pane, index))
        view.view_changed.connect(partial(self._link_views, index))
        view.customContextMenuRequested.connect(
            lambda position: self.context_menu_requested.emit(
                self.host.mapFromGlobal(view.viewport().mapToGlobal(position))
            )
        )
        pane.image_loaded.connect(self._prefetch_next_photo)
        self._pane_layout.addWidget(pane, 0, index)

    def _choose_compared_ids(self) -> Sequence[int]:
        """Return the selection. Pair a single photo with its group's best, or with a neighbor."""
        selection = self._state.selection
        if len(selected_ids := selection.get_selected_ids()) != 1:
            return selected_ids
        row = selection.photo_ids.index(selected_ids[0])
        section = self._grid.get_section(row)
        if section and section.best and section.best.photo_id != selected_ids[0]:
            return [section.best.photo_id, selected_ids[0]]
        start = max(0, min(row, len(selection.photo_ids) - 2))
        return selection.photo_ids[start : start + 2]

    def _activate_pane(self, index: int) -> None:
        if len(self.shown_ids) > 1:
            self._state.select_row(self._state.selection.photo_ids.index(self.shown_ids[index]))

    def _follow_cursor(self) -> None:
        selection = self._state.selection
        if not self._state.viewer_open:
            return
        if selection.cursor is None or (photo_id := selection.cursor_photo_id) is None:
            self._state.close_viewer()
            return
        position = f"{selection.cursor + 1:,} of {len(selection.photo_ids):,}"
        self.toolbar.position_label.setText(position)
        self._grid.scroll_to_cursor()  # The grid then loads the neighbors' rows and thumbnails.
        photo_ids = list(self.shown_ids)
        if photo_id not in photo_ids:
            photo_ids[self._active_index : self._active_index + 1] = [photo_id]
        self._set_shown_ids(photo_ids)

    def _drop_unlisted_photos(self) -> None:
        if len(self.shown_ids) > 1:
            listed_ids = self._state.selection.photo_ids
            cursor_id = self._state.selection.cursor_photo_id
            if cursor_id not in self.shown_ids:  # It replaces the active photo.
                self.shown_ids[self._active_index] = cursor_id or 0
            self._set_shown_ids([id_ for id_ in self.shown_ids if id_ in listed_ids])

    def _release_photos(self, viewer_open: bool) -> None:
        if not viewer_open:
            self._set_shown_ids([])
            self._read_preview.cache_clear()

    def _set_shown_ids(self, photo_ids: list[int]) -> None:
        cursor_id = self._state.selection.cursor_photo_id
        previous_count, self.shown_ids = len(self.shown_ids), photo_ids
        self._active_index = photo_ids.index(cursor_id) if cursor_id in photo_ids else 0
        while len(self.panes) < len(photo_ids):
            self._add_pane()
        for index, pane in enumerate(self.panes):
            if index >= len(photo_ids):
                pane.clear_photo()
            if len(photo_ids) != previous_count:
                self._pane_layout.addWidget(pane, *divmod(index, 2))
                pane.setVisible(index < max(1, len(photo_ids)))
            is_marked = len(photo_ids) > 1 and index == self._active_index
            if pane.property("kind") != (kind := "active_pane" if is_marked else "pane"):
                set_style_kind(pane, kind)
        self._metadata_loader.request_items(photo_ids, photo_ids, photo_ids)
        self._update_options()
        self._show_items()

    def _show_items(self) -> None:
        """Show the rows that are loaded. In a comparison, a new photo takes the current zoom."""
        framing = self.image_view.get_framing()
        self._is_linking = True
        for pane, photo_id in zip(self.panes, self.shown_ids, strict=False):
            loaders = self._metadata_loader, self._grid.metadata_loader
            if item := next(filter(None, (loader.get_item(photo_id) for loader in loaders)), None):
                previous = pane.photo
                pane.show_item(item, self._grid.thumbnail_loader.get_pixmap(item.photo))
                if len(self.shown_ids) > 1 and pane.photo is not previous:
                    pane.image_view.set_framing(framing)
        self._is_linking = False
        self._update_zoom_label()

    def _link_views(self, source_index: int) -> None:
        if not self._is_linking and source_index < len(self.shown_ids):
            self._is_linking = True
            framing = self.panes[source_index].image_view.get_framing()
            for index, pane in enumerate(self.panes[: len(self.shown_ids)]):
                if index != source_index:
                    pane.image_view.set_framing(framing)
            self._is_linking = False
            self._update_zoom_label()

    def _update_zoom_label(self) -> None:
        self.toolbar.zoom_label.setText(f"{self.active_pane.image_view.zoom:.0%}")

    def _update_options(self) -> None:
        state = self._state
        self.filmstrip.setVisible(state.options.filmstrip)
        for pane in self.panes:
            pane.set_heatmap_tag(state.highlighted_tag if state.heatmap_visible else None)

    def _prefetch_next_photo(self) -> None:
        selection = self._state.selection
        next_row = (selection.cursor or 0) + 1
        if next_row < len(selection.photo_ids) and (item := self._grid.get_item(next_row)):
            prefetch = partial(self._prefetch_preview, item.photo, self.active_pane.long_side)
            self._prefetch_query.submit(prefetch, on_result=lambda _: None)

    def _prefetch_preview(self, photo: PhotoRow, long_side: int) -> None:
        with suppress(TagwrightError):  # The error is shown if the user moves to this photo.
            self._read_preview(photo, long_side)
