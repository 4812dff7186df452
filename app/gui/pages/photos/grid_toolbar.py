"""The toolbar above the grid: photo count, sort order and thumbnail size."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QSlider

from app.gui.actions.registry import ActionRegistry
from app.gui.browser_state import BrowserState
from app.gui.state.view_state import BEST_MATCH
from app.gui.widgets.controls import (
    ComboBox,
    ElidedLabel,
    create_action_button,
    create_hbox,
    create_icon_button,
)
from app.usecases.formatting import format_count

MIN_CELL_WIDTH, DEFAULT_CELL_WIDTH, MAX_CELL_WIDTH = 110, 180, 420
OPTIONS_MENU = ("file_names", "tag_lines", None, "info_panel", "tag_panel", "sidebar")


class GridToolbar(QFrame):
    def __init__(self, state: BrowserState, actions: ActionRegistry, cell_width: int) -> None:
        super().__init__()
        self._state = state
        self.count_label = ElidedLabel("muted")
        self.count_label.setAccessibleName("Photos listed")
        self.sort_combo = ComboBox("Sort", {})
        self.cell_width_slider = slider = QSlider(Qt.Orientation.Horizontal)
        slider.setSingleStep(10)
        slider.setPageStep(40)
        slider.setRange(MIN_CELL_WIDTH, MAX_CELL_WIDTH)
        slider.setValue(cell_width)
        slider.setFixedWidth(90)
        slider.setAccessibleName("Thumbnail size")
        slider.setToolTip("Thumbnail size")
        self.select_others_button = create_action_button(actions["select_others"], show_text=True)
        self.select_others_button.setProperty("kind", "chip")
        self.select_others_button.hide()
        self.options_button = create_icon_button(
            "sliders-horizontal",
            "View options",
            lambda: actions.show_context_menu(
                OPTIONS_MENU, self.options_button, self.options_button.rect().bottomLeft()
            ),
        )
        items = (
            self.count_label,
            self.select_others_button,
            self.sort_combo,
            4,
            slider,
            self.options_button,
        )
        self.setLayout(create_hbox(*items, margins=(14, 8, 14, 0), stretch=self.count_label))
        self.setProperty("kind", "canvas")

        self.sort_combo.textActivated.connect(
            lambda label: state.set_view(state.view.with_sort_order(label))
        )
        state.view_changed.connect(self._update_sort_combo)
        state.search_progress_changed.connect(self.count_label.setText)
        state.results_changed.connect(self._on_results_changed)
        state.selection_changed.connect(self._update_count)
        self._update_sort_combo()

    def _on_results_changed(self, is_new_view: bool) -> None:
        if is_new_view:
            self._update_sort_combo()
        timeline = self._state.timeline
        self.select_others_button.setVisible(bool(timeline.group_kind and timeline.sections))
        self._update_count()

    def _update_sort_combo(self) -> None:
        view = self._state.view
        self.sort_combo.clear()
        self.sort_combo.addItems(view.sort_order_labels)
        self.sort_combo.setCurrentText(BEST_MATCH if view.sort_by_relevance else view.sort_order)

    def _update_count(self) -> None:
        selection = self._state.selection
        text = format_count(len(selection.photo_ids), "photo")
        if (selected_count := len(selection)) > 1:
            text += f" · {selected_count:,} selected"
        self.count_label.setText(text)
