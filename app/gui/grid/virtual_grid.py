"""A scrolling grid that paints only its visible cells.

Qt's item views call into Python several times per item, and each call waits for the GIL while a job
runs. This grid makes one call per frame and never visits an off-screen row.
"""

from typing import override

from PySide6.QtCore import QEvent, QPoint, QRect, Qt, Signal
from PySide6.QtGui import (
    QFocusEvent,
    QHelpEvent,
    QKeyEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QToolTip

from app.gui.state.grid_geometry import MARGIN, GridGeometry
from app.gui.state.justified_geometry import JustifiedGeometry
from app.gui.state.selection import Selection
from app.gui.theme.palette import colors
from app.gui.widgets.controls import announce_text, escape_tooltip

Key = Qt.Key
type Geometry = GridGeometry | JustifiedGeometry


class VirtualGrid(QAbstractScrollArea):
    """Subclasses lay out and paint the cells. A `row` is an index into `selection.photo_ids`."""

    #: The visible rows or the cell size changed.
    viewport_changed = Signal()

    def __init__(self, name: str, selection: Selection, cell_width: int) -> None:
        super().__init__()
        self.selection = selection
        self.target_cell_width = cell_width
        self.grid_geometry: Geometry = GridGeometry(0, cell_width, cell_width, 0)
        self.setAccessibleName(name)
        self.setProperty("kind", "canvas")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        # An as-needed scroll bar could oscillate: it changes the width, which changes the height.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def compute_geometry(self) -> Geometry:
        raise NotImplementedError

    def paint_row(self, painter: QPainter, rect: QRect, row: int, focused: bool) -> None:
        """Paint the cell of `row` in `rect`. This must not block."""
        raise NotImplementedError

    def paint_headings(self, painter: QPainter, dirty_rect: QRect) -> None:
        """Paint whatever lies between the cells. By default, nothing does."""

    def get_tooltip(self, row: int) -> str:
        raise NotImplementedError

    def get_adjacent_row(self, row: int, offset: int) -> int:
        """Return the row that the Left (`offset` -1) or Right (1) key moves to from `row`."""
        return row + offset

    def move_cursor(self, row: int, modifiers: Qt.KeyboardModifier) -> None:
        """Handle keyboard navigation to `row`. A subclass may also change the selection."""
        self.selection.cursor = row

    @property
    def top_row(self) -> int:
        return self.get_visible_rows().start

    def get_visible_rows(self, margin_pages: float = 0) -> range:
        """Return the rows within `margin_pages` viewport heights of the viewport."""
        height = self.viewport().height()
        top, margin = self.verticalScrollBar().value(), round(height * margin_pages)
        return self.grid_geometry.get_visible_range(top - margin, top + height + margin)

    def get_cell_rect(self, row: int) -> QRect:
        """Return the rectangle of `row` in viewport coordinates."""
        rect = QRect(*self.grid_geometry.get_cell_box(row))
        return rect.translated(0, -self.verticalScrollBar().value())

    def get_row_at(self, position: QPoint) -> int | None:
        y = position.y() + self.verticalScrollBar().value()
        return self.grid_geometry.get_index_at(position.x(), y)

    def set_cell_width(self, width: int) -> None:
        self.target_cell_width = width
        self.update_layout()

    def update_layout(self, top_row: int | None = None) -> None:
        """Recompute the geometry. Call after `selection.photo_ids` changes.

        `top_row` takes the position of the previous top row, which by default stays in place.
        """
        scroll_bar, previous_row = self.verticalScrollBar(), self.top_row
        is_scrolled = scroll_bar.value() > 0 and previous_row < self.grid_geometry.cell_count
        offset = self.get_cell_rect(previous_row).top() if is_scrolled else 0
        current = self.grid_geometry = self.compute_geometry()
        scroll_bar.setRange(0, max(0, current.height - self.viewport().height()))
        scroll_bar.setEnabled(scroll_bar.maximum() > 0)
        scroll_bar.setPageStep(self.viewport().height())
        scroll_bar.setSingleStep(current.cell_height // 4)
        if is_scrolled and current.cell_count:
            row = min(previous_row if top_row is None else top_row, current.cell_count - 1)
            box = current.get_cell_box(row)
            scroll_bar.setValue(box.y - max(offset, 1 - box.height))
        self.viewport().update()
        self.viewport_changed.emit()

    def scroll_to_row(self, row: int) -> None:
        """Scroll `row` to the top of the viewport. Do nothing if there is no such row."""
        if 0 <= row < self.grid_geometry.cell_count:
            self.verticalScrollBar().setValue(self.grid_geometry.get_cell_box(row).y if row else 0)

    def scroll_to_cursor(self) -> None:
        """Scroll the cursor's cell into view and announce it to the screen reader."""
        self.viewport().update()
        if (row := self.selection.cursor) is None:
            return
        rect, scroll_bar = self.get_cell_rect(row), self.verticalScrollBar()
        overflow = max(0, rect.bottom() + MARGIN - self.viewport().height())
        scroll_bar.setValue(scroll_bar.value() + min(rect.top() - MARGIN, overflow) if row else 0)
        cell_count = self.grid_geometry.cell_count
        self.setAccessibleDescription(f"{row + 1} of {cell_count}: {self.get_tooltip(row)}")
        announce_text(self, self.accessibleDescription())

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        top, dirty_rect = self.verticalScrollBar().value(), event.rect()
        cursor = self.selection.cursor if self.hasFocus() else None
        rows = self.grid_geometry.get_visible_range(
            top + dirty_rect.top(), top + dirty_rect.bottom()
        )
        with QPainter(self.viewport()) as painter:
            painter.fillRect(dirty_rect, getattr(colors, self.property("kind")))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for row in rows:
                if dirty_rect.intersects(rect := self.get_cell_rect(row)):
                    self.paint_row(painter, rect, row, row == cursor)
            self.paint_headings(painter, dirty_rect)

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        geometry, cursor, key = self.grid_geometry, self.selection.cursor, event.key()
        page_size = max(1, self.viewport().height() // geometry.cell_height)
        column_offsets: dict[int, int] = {Key.Key_Left: -1, Key.Key_Right: 1}
        line_offsets: dict[int, int] = {
            Key.Key_Up: -1,
            Key.Key_Down: 1,
            Key.Key_PageUp: -page_size,
            Key.Key_PageDown: page_size,
        }
        end_rows: dict[int, int] = {Key.Key_Home: 0, Key.Key_End: geometry.cell_count}
        if key not in column_offsets | line_offsets | end_rows or not geometry.cell_count:
            event.ignore()
            return
        if key in end_rows:
            row = end_rows[key]
        elif cursor is None:
            row = self.top_row
        elif key in column_offsets:
            row = self.get_adjacent_row(cursor, column_offsets[key])
        else:
            row = geometry.get_vertical_neighbor(cursor, line_offsets[key])
        self.move_cursor(min(max(row, 0), geometry.cell_count - 1), event.modifiers())
        self.scroll_to_cursor()

    @override
    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            row = self.get_row_at(event.pos())
            tooltip = "" if row is None else escape_tooltip(self.get_tooltip(row))
            rect = QRect() if row is None else self.get_cell_rect(row)
            QToolTip.showText(event.globalPos(), tooltip, self.viewport(), rect)
            return True
        return super().viewportEvent(event)

    @override
    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self.viewport().scroll(dx, dy)
        self.viewport_changed.emit()

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self.update_layout()

    @override
    def focusInEvent(self, event: QFocusEvent) -> None:
        self.viewport().update()

    @override
    def focusOutEvent(self, event: QFocusEvent) -> None:
        self.viewport().update()
