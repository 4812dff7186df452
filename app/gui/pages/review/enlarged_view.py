"""The photo under the Review grid's cursor, enlarged, with a button for each label."""

from functools import partial
from typing import override

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QHideEvent, QKeyEvent
from PySide6.QtWidgets import QFrame

from app.gui.grid.thumbnail_loader import read_preview
from app.gui.library_controller import LibraryController
from app.gui.pages.review.grid import Label, ReviewGrid
from app.gui.viewer.photo_pane import PhotoPane
from app.gui.widgets.controls import ElidedLabel, create_button, create_hbox, create_vbox

BUTTON_TEXTS: dict[Label, str] = {"yes": "Yes", "no": "No", "unsure": "Not sure"}
CLOSE_KEYS = (Qt.Key.Key_Escape, Qt.Key.Key_V, Qt.Key.Key_Return, Qt.Key.Key_Enter)


class EnlargedView(QFrame):
    """Labels and arrow keys act on `grid`. Enter closes the view, and never accepts the page."""

    close_requested = Signal()

    def __init__(self, controller: LibraryController, grid: ReviewGrid) -> None:
        super().__init__()
        self._grid = grid
        self.pane = PhotoPane(controller, partial(read_preview, controller.previews))
        self.pane.image_view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.pane.image_view.setProperty("kind", "canvas")
        self.title_label = ElidedLabel("heading")
        self.label_buttons = {
            label: create_button(text, partial(grid.set_cursor_label, label))
            for label, text in BUTTON_TEXTS.items()
        }
        for button in self.label_buttons.values():
            button.setCheckable(True)
        back_button = create_button("Back to the page", self.close_requested.emit)
        buttons = self.label_buttons.values()
        header = create_hbox(self.title_label, *buttons, 16, back_button, stretch=self.title_label)
        self.setLayout(create_vbox(header, self.pane, margins=(20, 12, 20, 8), stretch=self.pane))
        self.setProperty("kind", "canvas")
        self.setAccessibleName("Enlarged photo")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        grid.labels_changed.connect(self.show_cursor_photo)

    def show_cursor_photo(self) -> None:
        grid, row = self._grid, self._grid.selection.cursor
        if self.isHidden() or row is None:
            return
        if item := grid.get_item(row):
            self.pane.show_item(item, grid.thumbnail_loader.get_pixmap(item.photo))
        self.title_label.setText(f"{grid.format_label('yes')}?  ·  {row + 1} of {len(grid.labels)}")
        for label, button in self.label_buttons.items():
            button.setChecked(label == grid.labels[row])

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in CLOSE_KEYS:
            self.close_requested.emit()
        else:
            self._grid.keyPressEvent(event)
            self.show_cursor_photo()

    @override
    def hideEvent(self, event: QHideEvent) -> None:
        if self.isHidden():
            self.pane.clear_photo()
