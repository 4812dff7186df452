"""The chips below the search box: how each word was read, and the sidebar's filters."""

from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QToolButton, QWidget

from app.gui.browser_state import BrowserState
from app.gui.search.term_icons import get_term_icon_name
from app.gui.state.view_state import ViewState
from app.gui.theme.icons import get_icon
from app.gui.widgets.controls import escape_mnemonics, escape_tooltip
from app.gui.widgets.flow_layout import FlowLayout

MAX_CHIP_TEXT_WIDTH = 260


class ChipSpec(NamedTuple):
    """`next_view` is the view after a click, which removes the chip."""

    text: str
    icon_name: str
    next_view: ViewState


class FilterBar(QWidget):
    """Hidden while the view has no filter, and while the viewer is open."""

    def __init__(self, state: BrowserState) -> None:
        super().__init__()
        self._state = state
        self._specs: list[ChipSpec] = []
        #: In display order.
        self.chips: list[QToolButton] = []
        self._layout = FlowLayout()
        self._layout.setSpacing(6)
        self._layout.setContentsMargins(12, 0, 8, 8)
        self.setLayout(self._layout)
        self.show_all_button = QToolButton()
        self.show_all_button.setProperty("kind", "link")
        self.show_all_button.clicked.connect(
            lambda: state.set_view(replace(state.view, all_ranked=True))
        )
        self._layout.addWidget(self.show_all_button)
        for signal in (
            state.view_changed,
            state.results_changed,
            state.sidebar_changed,
            state.viewer_toggled,
        ):
            signal.connect(self._update_chips)
        self.hide()

    def _update_chips(self) -> None:
        state, previous_specs = self._state, self._specs
        self._specs = _build_chip_specs(state)
        # Recreating the buttons for each refresh of the results would drop the keyboard focus.
        if [spec[:2] for spec in self._specs] != [spec[:2] for spec in previous_specs]:
            for chip in self.chips:
                self._layout.removeWidget(chip)
                chip.hide()
                chip.deleteLater()
            self._layout.removeWidget(self.show_all_button)
            self.chips = [self._create_chip(index) for index in range(len(self._specs))]
            for button in (*self.chips, self.show_all_button):
                self._layout.addWidget(button)
        omitted_count = state.omitted_count if state.results_current else 0
        self.show_all_button.setText(f"Show weaker matches ({omitted_count:,})")
        self.show_all_button.setVisible(omitted_count > 0)
        self.setVisible(bool(self.chips) and not state.viewer_open)

    def _create_chip(self, index: int) -> QToolButton:
        spec, chip = self._specs[index], QToolButton()
        text = self.fontMetrics().elidedText(
            spec.text, Qt.TextElideMode.ElideMiddle, MAX_CHIP_TEXT_WIDTH
        )
        chip.setText(f" {escape_mnemonics(text)}  ×")
        chip.setIcon(get_icon(spec.icon_name, "accent"))
        chip.setProperty("kind", "chip")
        chip.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        chip.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        chip.setAccessibleName(f"Remove filter: {spec.text}")
        chip.setToolTip(escape_tooltip(chip.accessibleName()))
        chip.clicked.connect(lambda: self._state.set_view(self._specs[index].next_view))
        return chip


def _build_chip_specs(state: BrowserState) -> list[ChipSpec]:
    view, reading, specs = state.view, state.reading, []
    if view.similar_photo:
        next_view = replace(view, similar_photo=None).with_query(view.query, view.is_strict)
        specs.append(ChipSpec(f"Similar to {view.similar_photo.label}", "image-square", next_view))
    if reading and reading.text == view.query and not view.is_strict:
        for term in reading.terms:
            next_view = view.with_query(reading.remove_term(term))
            specs.append(ChipSpec(term.description, get_term_icon_name(term.kind), next_view))
    elif view.query:
        label = state.search_name or view.query
        specs.append(ChipSpec(label, "magnifying-glass", view.with_query("")))
    if view.directory:
        # A file system root has no name.
        name = PurePath(view.directory).name or view.directory
        specs.append(ChipSpec(name, "folder", replace(view, directory=None)))
    if view.place:
        specs.append(ChipSpec(view.place.label, "map-pin", replace(view, place=None)))
    if tag := state.filter_tag:
        specs.append(ChipSpec(tag.name, "tag", replace(view, tag_id=None)))
    return specs
