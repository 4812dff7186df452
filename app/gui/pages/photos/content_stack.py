"""The center of the Photos page: the grid, the viewer, or an empty state."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QStackedWidget

from app.gui.actions.registry import ActionRegistry
from app.gui.browser_state import BrowserState
from app.gui.concurrency.task_pool import format_error
from app.gui.library_controller import LibraryController
from app.gui.pages.photos.grid_toolbar import DEFAULT_CELL_WIDTH, GridToolbar
from app.gui.pages.photos.library_grid import LibraryGrid
from app.gui.viewer.face_overlay import FaceOverlay
from app.gui.viewer.scene_strip import SceneStrip
from app.gui.viewer.viewer import Viewer
from app.gui.widgets.controls import create_frame, create_vbox
from app.gui.widgets.empty_state import EmptyState
from app.query.nodes import QueryError

PHOTO_MENU = (
    *("view", "compare", "open_default", "open_with", "reveal", "find_similar", None),
    *("copy_tags", "paste_tags", "confirm_all", "reviewed", None, "export", "write_xmp"),
    *(None, "flag_pick", "flag_reject", "trash"),
)
ZOOM_STEP_FACTOR = 1.5


class ContentStack(QStackedWidget):
    def __init__(
        self, controller: LibraryController, state: BrowserState, actions: ActionRegistry
    ) -> None:
        super().__init__()
        self._state = state
        self.toolbar = GridToolbar(state, actions, DEFAULT_CELL_WIDTH)
        self.grid = LibraryGrid(controller, state, DEFAULT_CELL_WIDTH)
        self.empty_state = EmptyState()
        self.empty_state.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.viewer = Viewer(controller, state, self.grid, actions)
        self.scene_strip = SceneStrip(controller, state, self.viewer)
        self.face_overlay = FaceOverlay(controller, self.viewer)
        self._results_stack = results = QStackedWidget()
        results.addWidget(self.grid)
        results.addWidget(self.empty_state)
        self._grid_page = create_frame(
            "canvas", create_vbox(self.toolbar, results, spacing=0, stretch=results)
        )
        self.addWidget(self._grid_page)
        self.addWidget(self.viewer.host)

        self.toolbar.cell_width_slider.valueChanged.connect(self.grid.set_cell_width)
        self.grid.customContextMenuRequested.connect(
            lambda position: actions.show_context_menu(PHOTO_MENU, self.grid.viewport(), position)
        )
        self.viewer.context_menu_requested.connect(
            lambda position: actions.show_context_menu(PHOTO_MENU, self.viewer.host, position)
        )
        state.results_changed.connect(self._show_results)
        state.search_failed.connect(self._show_search_error)
        state.viewer_toggled.connect(self._on_viewer_toggled)
        state.zoom_requested.connect(self._step_zoom)
        state.zoom_toggle_requested.connect(self._toggle_zoom)

    def focus_current_view(self) -> None:
        if self._state.viewer_open:
            self.viewer.setFocus()
        elif results_widget := self._results_stack.currentWidget():
            results_widget.setFocus()

    def _on_viewer_toggled(self, viewer_open: bool) -> None:
        if viewer_open:
            self.setCurrentWidget(self.viewer.host)
        else:
            self.setCurrentWidget(self._grid_page)
            self.grid.scroll_to_cursor()
        self.focus_current_view()

    def _toggle_zoom(self) -> None:
        self.viewer.active_pane.image_view.toggle_zoom()

    def _step_zoom(self, step_count: int) -> None:
        if self._state.viewer_open:
            image_view = self.viewer.active_pane.image_view
            image_view.zoom_to(image_view.zoom * ZOOM_STEP_FACTOR**step_count)
        else:
            slider = self.toolbar.cell_width_slider
            slider.setValue(slider.value() + step_count * slider.pageStep())

    def _show_results(self) -> None:
        state, empty_state = self._state, self.empty_state
        self._results_stack.setCurrentWidget(
            self.grid if state.selection.photo_ids else empty_state
        )
        if state.view.is_filtered:
            empty_state.set_message("magnifying-glass", "No photos match")
            empty_state.set_action("Show all photos", lambda: state.search_library(""))
        else:
            text = "They appear here as they are found in your folders."
            empty_state.set_message("image", "No photos yet", text)

    def _show_search_error(self, error: Exception) -> None:
        if not isinstance(error, QueryError):
            self.empty_state.set_message("warning", "The search failed", format_error(error))
            return
        query = self._state.view.query
        invalid_text = query[error.start : error.end]
        location = f"“{invalid_text}”" if invalid_text else "the end of the search"
        self.empty_state.set_message("question", f"Search error at {location}", error.message)
