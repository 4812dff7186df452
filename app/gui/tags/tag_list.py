"""The list view of the tag panel, and the delegate that paints each row and its buttons."""

from typing import override

from PySide6.QtCore import (
    QEvent,
    QModelIndex,
    QPersistentModelIndex,
    QPoint,
    QRect,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QCursor, QFont, QFontMetrics, QHelpEvent, QMouseEvent, QPainter
from PySide6.QtWidgets import (
    QListWidget,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QToolTip,
)

from app.gui.state.tag_rows import TagDecision, TagRow, TagSource
from app.gui.theme.icons import draw_glyph
from app.gui.theme.palette import colors
from app.gui.widgets.controls import escape_tooltip

type ModelIndex = QModelIndex | QPersistentModelIndex

BUTTON_SIZE = 26
TEXT_FLAGS = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine
SOURCE_ICONS: dict[TagSource, str] = {
    "implied": "tree-structure",
    "person": "tag-fill",
    "model": "sparkle",
    "maybe": "question",
    "rejected": "prohibit",
}
DECISION_ICONS: dict[TagDecision, str] = {
    "confirm": "check-bold",
    "reject": "x-bold",
    "clear": "arrow-u-up-left-bold",
}


def compute_button_rects(row: TagRow, row_rect: QRect) -> dict[TagDecision, QRect]:
    """Return the rectangle of each decision button of `row`, right-aligned in `row_rect`."""
    left = row_rect.right() - 4 - BUTTON_SIZE * len(row.available_decisions)
    top = row_rect.y() + (row_rect.height() - BUTTON_SIZE) // 2
    return {
        decision: QRect(left + index * BUTTON_SIZE, top, BUTTON_SIZE, BUTTON_SIZE)
        for index, decision in enumerate(row.available_decisions)
    }


class TagList(QListWidget):
    """The delegate paints `rows`, where a string is a heading. Item text is for screen readers."""

    #: Carries a `TagRow` and a `TagDecision`.
    decision_clicked = Signal(object, str)

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[TagRow | str] = []
        self.setAccessibleName("Tags of the selected photos")
        self.setItemDelegate(TagRowDelegate(self))
        self.setUniformItemSizes(True)
        self.setMouseTracking(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)

    @property
    def highlighted_row(self) -> TagRow | None:
        return self._get_tag_row(self.currentRow())

    def set_rows(self, rows: list[TagRow | str], highlighted_tag_id: int | None) -> None:
        """Show `rows`. If `highlighted_tag_id` has several, prefer the last highlight's source."""
        previous_row = self.highlighted_row
        if rows != self.rows:
            scroll_position = self.verticalScrollBar().value()
            self.clear()
            self.rows = rows
            self.addItems([row if isinstance(row, str) else row.accessible_text for row in rows])
            for index, row in enumerate(rows):
                if isinstance(row, str):
                    self.item(index).setFlags(Qt.ItemFlag.NoItemFlags)
            self.doItemsLayout()
            self.verticalScrollBar().setValue(scroll_position)
        indexes_by_source = {
            row.source: index
            for index, row in enumerate(rows)
            if isinstance(row, TagRow) and row.tag_id == highlighted_tag_id
        }
        current_index = min(indexes_by_source.values(), default=-1)
        if previous_row:
            current_index = indexes_by_source.get(previous_row.source, current_index)
        self.setCurrentRow(current_index)

    def move_highlight(self, offset: int) -> None:
        """Move the highlight by `offset` tag rows, skipping headings and wrapping around."""
        indexes = [index for index, row in enumerate(self.rows) if isinstance(row, TagRow)]
        if self.currentRow() in indexes:
            self.setCurrentRow(indexes[(indexes.index(self.currentRow()) + offset) % len(indexes)])
        elif indexes:
            self.setCurrentRow(indexes[0 if offset > 0 else -1])

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        row, decision = self._hit_test(event.position().toPoint())
        if decision and event.button() == Qt.MouseButton.LeftButton:
            self.decision_clicked.emit(row, decision)
        else:
            super().mousePressEvent(event)

    @override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Ignore the second click, which would hit whichever row has moved under the mouse."""

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.viewport().update(self.visualRect(self.indexAt(event.position().toPoint())))
        super().mouseMoveEvent(event)

    @override
    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            row, decision = self._hit_test(event.pos())
            tooltip = ""
            if row:
                tooltip = row.format_tooltip(decision) if decision else row.path
            QToolTip.showText(event.globalPos(), escape_tooltip(tooltip), self)
            return True
        return super().viewportEvent(event)

    def _get_tag_row(self, index: int) -> TagRow | None:
        row = self.rows[index] if 0 <= index < len(self.rows) else None
        return row if isinstance(row, TagRow) else None

    def _hit_test(self, position: QPoint) -> tuple[TagRow | None, TagDecision | None]:
        """Return the tag row at `position`, and the decision of the button there."""
        index = self.indexAt(position)
        if row := self._get_tag_row(index.row()):
            for decision, rect in compute_button_rects(row, self.visualRect(index)).items():
                if rect.contains(position):
                    return row, decision
        return row, None


class TagRowDelegate(QStyledItemDelegate):
    """Tag sources are distinguished by icon and font, never by color alone."""

    def __init__(self, view: TagList) -> None:
        super().__init__(view)
        self._view = view

    @override
    def sizeHint(self, option: QStyleOptionViewItem, index: ModelIndex) -> QSize:
        return QSize(120, max(BUTTON_SIZE + 4, self._view.fontMetrics().height() + 12))

    @override
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        row, rect = self._view.rows[index.row()], option.rect.adjusted(6, 1, -6, -1)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        small_font = QFont(option.font)
        small_font.setPointSizeF(small_font.pointSizeF() * 0.88)
        if isinstance(row, str):
            small_font.setWeight(QFont.Weight.DemiBold)
            painter.setFont(small_font)
            painter.setPen(colors.muted)
            painter.drawText(rect.adjusted(8, 6, 0, 0), TEXT_FLAGS, row)
        else:
            self._draw_background(painter, rect, option.state)
            self._draw_tag(painter, rect, row, QFont(option.font), small_font)
            self._draw_buttons(painter, option.rect, row)
        painter.restore()

    def _draw_background(self, painter: QPainter, rect: QRect, state: QStyle.StateFlag) -> None:
        selected = state & QStyle.StateFlag.State_Selected
        if selected or state & QStyle.StateFlag.State_MouseOver:
            focused = selected and self._view.hasFocus()
            painter.setPen(colors.accent if focused else Qt.GlobalColor.transparent)
            painter.setBrush(colors.selection if selected else colors.hover)
            painter.drawRoundedRect(rect, 6, 6)

    def _draw_tag(
        self, painter: QPainter, rect: QRect, row: TagRow, font: QFont, small_font: QFont
    ) -> None:
        is_user_tag = row.source == "person"
        icon_name = "tag" if is_user_tag and row.is_partial else SOURCE_ICONS[row.source]
        icon_rect = QRect(rect.x() + 4, rect.y(), 24, rect.height())
        draw_glyph(painter, icon_rect, icon_name, colors.accent if is_user_tag else colors.muted)
        text_rect = rect.adjusted(32, 0, -BUTTON_SIZE * len(row.available_decisions) - 4, 0)
        painter.setFont(small_font)
        painter.setPen(colors.muted)
        painter.drawText(text_rect, TEXT_FLAGS | Qt.AlignmentFlag.AlignRight, row.detail_text)
        detail_width = QFontMetrics(small_font).horizontalAdvance(row.detail_text)
        text_rect.setRight(text_rect.right() - detail_width - 6)
        font.setWeight(QFont.Weight.DemiBold if is_user_tag else QFont.Weight.Normal)
        font.setStrikeOut(row.source == "rejected")
        painter.setFont(font)
        painter.setPen(colors.text if is_user_tag or row.source == "model" else colors.muted)
        elided_name = QFontMetrics(font).elidedText(
            row.name, Qt.TextElideMode.ElideMiddle, text_rect.width()
        )
        painter.drawText(text_rect, TEXT_FLAGS, elided_name)

    def _draw_buttons(self, painter: QPainter, row_rect: QRect, row: TagRow) -> None:
        mouse_position = self._view.viewport().mapFromGlobal(QCursor.pos())
        for decision, rect in compute_button_rects(row, row_rect).items():
            color = colors.muted
            if rect.contains(mouse_position):
                color = colors.danger if decision == "reject" else colors.accent
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(colors.raised)
                painter.drawRoundedRect(rect.adjusted(1, 1, -1, -1), 5, 5)
            adds_to_all = decision == "confirm" and row.source == "person"
            icon_name = "plus-bold" if adds_to_all else DECISION_ICONS[decision]
            draw_glyph(painter, rect, icon_name, color, 14)
