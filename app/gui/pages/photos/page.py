"""The Photos page: lays out the sidebar, the search box, the content stack and the tag panel."""

from collections.abc import Sequence
from typing import override

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QFocusEvent
from PySide6.QtWidgets import QSplitter

from app.gui.actions.registry import ActionRegistry
from app.gui.browser_state import BrowserState
from app.gui.info.panel import InfoPanel
from app.gui.library_controller import LibraryController
from app.gui.pages.photos.content_stack import ContentStack
from app.gui.pages.photos.search_controller import SearchController
from app.gui.search.filter_bar import FilterBar
from app.gui.search.position_tracker import PositionTracker
from app.gui.search.search_box import SearchBox
from app.gui.sidebar.sidebar import Sidebar
from app.gui.state.display_options import DisplayOptions
from app.gui.state.view_history import HistoryEntry, parse_entry, serialize_entry
from app.gui.state.view_state import ViewState
from app.gui.tags.panel import TagPanel
from app.gui.ui_settings import UiSettings
from app.gui.widgets.controls import create_action_button, create_frame, create_hbox, create_vbox


class PhotosPage(QSplitter):
    def __init__(
        self, controller: LibraryController, state: BrowserState, actions: ActionRegistry
    ) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=1)
        self.state = state
        # The first search starts here, so that it runs while the widgets are being built.
        self.search_controller = SearchController(controller, state)
        sort_order = controller.ui_settings.get_value("photos/order", "")
        last_entry = parse_entry(controller.ui_settings.get_value("photos/view", ""))
        state.reset_history(last_entry or HistoryEntry(ViewState().with_sort_order(sort_order)))

        self.sidebar = Sidebar(controller, state, actions)
        self.search_box = SearchBox(controller, state)
        self.content_stack = content = ContentStack(controller, state, actions)
        self.tag_panel = TagPanel(controller, state, actions)
        self.info_panel = InfoPanel(controller, state)
        self._panels = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=1)
        self._panels.addWidget(self.info_panel)
        self._panels.addWidget(self.tag_panel)
        self._panels.setStretchFactor(1, 1)
        self._panels.setSizes([280, 380])
        self.filter_bar = FilterBar(state)
        self._position_tracker = PositionTracker(state, content.grid)
        back, forward, *buttons = (
            create_action_button(actions[action_id])
            for action_id in ("back", "forward", "save_search", "search_help", "undo", "redo")
        )
        search_row = create_hbox(
            back, forward, 4, self.search_box, 4, *buttons, spacing=2, margins=8
        )
        search_bar = create_frame("bar", create_vbox(search_row, self.filter_bar, spacing=0))
        self.addWidget(self.sidebar)
        self.addWidget(
            create_frame("canvas", create_vbox(search_bar, content, spacing=0, stretch=content))
        )
        self.addWidget(self._panels)
        self.setStretchFactor(1, 1)
        self.setSizes([230, 600, 270])

        self.search_box.submitted.connect(content.focus_current_view)
        self.info_panel.editing_finished.connect(content.focus_current_view)
        self.tag_panel.editing_finished.connect(content.focus_current_view)
        self.tag_panel.tag_list.clicked.connect(content.scene_strip.go_to_highlighted_tag)
        self.sidebar.tree.photos_dropped.connect(self.tag_panel.add_tag)
        content.grid.thumbnail_loader.thumbnail_loaded.connect(
            self.sidebar.start_counting, Qt.ConnectionType.SingleShotConnection
        )
        state.display_options_changed.connect(self._update_panel_visibility)
        self._restore_settings(controller.ui_settings)

    def get_visible_photo_ids(self) -> Sequence[int]:
        """Return the ids of the photos in the grid's viewport. Thread-safe."""
        return self.content_stack.grid.visible_photo_ids

    def focus_content(self) -> None:
        self.content_stack.focus_current_view()

    def save_settings(self, settings: UiSettings) -> None:
        settings.setValue("photos/columns", self.saveState())
        self._position_tracker.save_position()
        settings.setValue("photos/view", serialize_entry(self.state.history.current_entry))
        collapsed_names = " ".join(self.sidebar.collapsed_section_names)
        settings.setValue("photos/collapsed_sections", collapsed_names)
        settings.setValue("photos/cell_width", self.content_stack.toolbar.cell_width_slider.value())
        settings.setValue("photos/order", self.state.view.sort_order)
        settings.setValue("photos/sidebar_hidden", not self.state.sidebar_visible)
        settings.setValue("photos/panel_hidden", not self.state.tag_panel_visible)
        settings.setValue("photos/panels", self._panels.saveState())
        for name, value in self.state.options._asdict().items():
            settings.setValue(f"photos/{name}", value)

    @override
    def focusInEvent(self, event: QFocusEvent) -> None:
        self.focus_content()

    def _restore_settings(self, settings: UiSettings) -> None:
        self.restoreState(settings.get_value("photos/columns", QByteArray()))
        slider = self.content_stack.toolbar.cell_width_slider
        slider.setValue(settings.get_value("photos/cell_width", slider.value()))
        self.state.set_sidebar_visible(not settings.get_value("photos/sidebar_hidden", False))
        self.state.set_tag_panel_visible(not settings.get_value("photos/panel_hidden", False))
        self._panels.restoreState(settings.get_value("photos/panels", QByteArray()))
        options = {
            name: settings.get_value(f"photos/{name}", default)
            for name, default in DisplayOptions()._asdict().items()
        }
        self.state.set_options(DisplayOptions(**options))

    def _update_panel_visibility(self) -> None:
        self.sidebar.setVisible(self.state.sidebar_visible)
        self.tag_panel.setVisible(self.state.tag_panel_visible)
        self.info_panel.setVisible(self.state.options.info_panel)
        self._panels.setVisible(self.state.tag_panel_visible or self.state.options.info_panel)
