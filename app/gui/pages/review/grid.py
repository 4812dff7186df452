"""One page of photos to label for a tag. A click or Space toggles a photo's label."""

from collections.abc import Sequence
from typing import Literal, override

from PySide6.QtCore import QRect, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen

from app.gui.grid.cell_painter import GAP, PADDING, Cell, draw_thumbnail
from app.gui.grid.photo_grid import PhotoGrid
from app.gui.library_controller import LibraryController
from app.gui.state.grid_geometry import GridGeometry
from app.gui.state.selection import Selection
from app.gui.theme.icons import draw_glyph
from app.gui.theme.palette import colors
from app.usecases.editing.review_queue import MAX_PAGE_SIZE, ReviewItem

type Label = Literal["yes", "no", "unsure"]

#: In pixels. The number of grid rows follows from it, within the two limits.
TARGET_ROW_HEIGHT = 200
MIN_ROW_COUNT, MAX_ROW_COUNT = 2, 4
BUTTON_SIZE = 26
LABEL_ICONS: dict[Label, str] = {
    "yes": "check-circle-fill",
    "no": "circle",
    "unsure": "question-fill",
}
LABELS_BY_KEY: dict[int, Label] = {
    Qt.Key.Key_Y: "yes",
    Qt.Key.Key_N: "no",
    Qt.Key.Key_Question: "unsure",
}


def compute_button_rects(cell_rect: QRect) -> tuple[QRect, QRect]:
    """Return the rectangles of the "Not sure" and the "Enlarge" button of a cell."""
    inset = GAP + PADDING + BUTTON_SIZE - 2
    rect = QRect(cell_rect.right() - inset, cell_rect.bottom() - inset, BUTTON_SIZE, BUTTON_SIZE)
    return rect.translated(-BUTTON_SIZE, 0), rect


class ReviewGrid(PhotoGrid):
    """`labels` has one entry for each of `selection.photo_ids`. Only the cursor is used."""

    labels_changed = Signal()
    accept_requested = Signal()
    enlarge_requested = Signal()
    #: Every photo of the page has been painted. Emitted once for each `set_items`.
    page_displayed = Signal()

    def __init__(self, controller: LibraryController) -> None:
        super().__init__("Photos to review", controller, Selection(), TARGET_ROW_HEIGHT)
        self.labels: list[Label] = []
        self._tag_name = ""
        self._is_displayed = True

    @property
    def page_size(self) -> int:
        """The number of photos that fit in the viewport, so that none is accepted off-screen."""
        height = self.viewport().height()
        row_count = min(max(round(height / TARGET_ROW_HEIGHT), MIN_ROW_COUNT), MAX_ROW_COUNT)
        return min(super().compute_geometry().compute_capacity(row_count, height), MAX_PAGE_SIZE)

    def get_photo_ids(self, label: Label) -> list[int]:
        pairs = zip(self.selection.photo_ids, self.labels, strict=True)
        return [photo_id for photo_id, photo_label in pairs if photo_label == label]

    def set_items(self, tag_name: str, items: Sequence[ReviewItem]) -> None:
        """Show `items`, initially labeled with the model's predictions to save most clicks."""
        self._tag_name, self._is_displayed = tag_name, not items
        items = sorted(items, key=lambda item: not item.likely)
        self.labels = ["yes" if item.likely else "no" for item in items]
        self.selection.reset([item.photo_id for item in items])
        self.selection.cursor = 0 if items else None
        self.update_layout()
        self._emit_labels_changed()

    def set_all_labels(self, label: Label) -> None:
        self.labels = [label] * len(self.labels)
        self._emit_labels_changed()

    def set_cursor_label(self, label: Label) -> None:
        if self.selection.cursor is not None:
            self.labels[self.selection.cursor] = label
            self._emit_labels_changed()

    def format_label(self, label: Label) -> str:
        return {"yes": self._tag_name, "no": "No", "unsure": "Not sure"}[label]

    @override
    def compute_geometry(self) -> GridGeometry:
        return super().compute_geometry().fit_to_height(self.viewport().height())

    @override
    def decorate_cell(self, row: int, cell: Cell) -> Cell:
        return Cell(
            title=self.format_label(self.labels[row]),
            caption=cell.title,
            pixmap=cell.pixmap,
            placeholder_icon=cell.placeholder_icon,
        )

    @override
    def paint_row(self, painter: QPainter, rect: QRect, row: int, focused: bool) -> None:
        cell, label = self.get_cell(row), self.labels[row]
        is_positive = label == "yes"
        painter.setPen(QPen(colors.accent, 2) if focused else QPen(colors.border, 1))
        painter.setBrush(colors.selection if is_positive else colors.panel)
        painter.drawRoundedRect(QRectF(rect).adjusted(GAP + 1, GAP + 1, -GAP - 1, -GAP - 1), 8, 8)
        bounds = QRect(rect.x() + GAP + PADDING, rect.y() + GAP + PADDING, 0, 0)
        bounds.setSize(self.thumbnail_size)
        draw_thumbnail(painter, bounds, cell, Qt.AlignmentFlag.AlignCenter)
        unsure_rect, enlarge_rect = compute_button_rects(rect)
        icon_rect = QRect(bounds.x(), unsure_rect.y(), 22, BUTTON_SIZE)
        color = {"yes": colors.accent, "no": colors.muted, "unsure": colors.text}[label]
        draw_glyph(painter, icon_rect, LABEL_ICONS[label], color, 20)
        text_rect = icon_rect.translated(26, 0)
        text_rect.setRight(unsure_rect.left())
        text = self.fontMetrics().elidedText(
            cell.title, Qt.TextElideMode.ElideRight, text_rect.width()
        )
        painter.setFont(self.font())
        painter.setPen(colors.muted if label == "no" else colors.text)
        painter.drawText(text_rect, Qt.AlignmentFlag.AlignVCenter, text)
        draw_glyph(painter, unsure_rect, "question", colors.muted)
        draw_glyph(painter, enlarge_rect, "magnifying-glass-plus", colors.muted)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self._is_displayed:
            cells = map(self.get_cell, range(len(self.labels)))
            if all(cell.pixmap or cell.placeholder_icon == "warning" for cell in cells):
                self._is_displayed = True
                self.page_displayed.emit()

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        position = event.position().toPoint()
        if (row := self.get_row_at(position)) is None:
            return
        self.selection.cursor = row
        unsure_rect, enlarge_rect = compute_button_rects(self.get_cell_rect(row))
        if enlarge_rect.contains(position) or event.button() == Qt.MouseButton.RightButton:
            self.enlarge_requested.emit()
        elif unsure_rect.contains(position):
            self.set_cursor_label("unsure")
        else:
            self._toggle_label(row)

    @override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if (row := self.selection.cursor) is None:
            event.ignore()
        elif event.key() == Qt.Key.Key_Space:
            self._toggle_label(row)
        elif event.key() in LABELS_BY_KEY:
            self.set_cursor_label(LABELS_BY_KEY[event.key()])
        elif event.key() == Qt.Key.Key_V:
            self.enlarge_requested.emit()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            if not event.isAutoRepeat():  # Auto-repeat would accept pages before they are seen.
                self.accept_requested.emit()
        else:
            super().keyPressEvent(event)

    def _toggle_label(self, row: int) -> None:
        self.set_cursor_label("no" if self.labels[row] == "yes" else "yes")

    def _emit_labels_changed(self) -> None:
        self.scroll_to_cursor()
        self.labels_changed.emit()
