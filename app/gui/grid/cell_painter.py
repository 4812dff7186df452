"""Paints one cell of a photo grid."""

from dataclasses import dataclass

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QPen, QPixmap
from PySide6.QtWidgets import QStyle

from app.gui.theme.icons import draw_glyph
from app.gui.theme.palette import colors

#: Pixels between the cell's edge and its selection highlight.
GAP = 2
#: Pixels between the selection highlight and the thumbnail.
PADDING = 6
TEXT_FLAGS = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextSingleLine


@dataclass(frozen=True, slots=True, kw_only=True)
class Cell:
    """The display data of one cell.

    `placeholder_icon` is drawn if `pixmap` is None. `badge_icon` and `status_text` overlay corners
    of the thumbnail.
    """

    title: str = ""
    caption: str = ""
    pixmap: QPixmap | None = None
    placeholder_icon: str = "image"
    badge_icon: str | None = None
    status_text: str = ""
    selected: bool = False


def draw_thumbnail(
    painter: QPainter, bounds: QRect, cell: Cell, alignment: Qt.AlignmentFlag
) -> QRect:
    """Draw the pixmap or the placeholder within `bounds`, and return the rectangle covered."""
    if cell.pixmap is None:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colors.hover)
        painter.drawRoundedRect(bounds, 4, 4)
        draw_glyph(painter, bounds, cell.placeholder_icon, colors.faint, 28)
        return bounds
    pixmap_size = cell.pixmap.deviceIndependentSize()
    size = pixmap_size.scaled(bounds.size().toSizeF(), Qt.AspectRatioMode.KeepAspectRatio).toSize()
    target_rect = QStyle.alignedRect(Qt.LayoutDirection.LeftToRight, alignment, size, bounds)
    if abs(pixmap_size.width() - size.width()) <= 1:
        painter.drawPixmap(target_rect.topLeft(), cell.pixmap)
    else:
        painter.drawPixmap(target_rect, cell.pixmap)
    return target_rect


class CellPainter:
    def __init__(self, font: QFont) -> None:
        self._font = QFont(font)
        self._font.setPointSizeF(font.pointSizeF() * 0.92)
        self._metrics = QFontMetrics(self._font)
        self._line_height = self._metrics.height()
        self.caption_height = 2 * self._line_height + PADDING

    def compute_thumbnail_size(self, cell_size: QSize) -> QSize:
        inset = 2 * (GAP + PADDING)
        height = cell_size.height() - inset - self.caption_height + GAP
        return QSize(cell_size.width() - inset, height)

    def paint_cell(self, painter: QPainter, rect: QRect, cell: Cell, focused: bool) -> None:
        painter.setFont(self._font)
        if cell.selected or focused:
            painter.setPen(QPen(colors.accent, 2 if focused else 0.6))
            painter.setBrush(colors.selection if cell.selected else Qt.BrushStyle.NoBrush)
            painter.drawRoundedRect(QRectF(rect).adjusted(GAP, GAP, -GAP, -GAP), 8, 8)
        left, top = rect.x() + GAP + PADDING, rect.y() + GAP + PADDING
        size = self.compute_thumbnail_size(rect.size())
        bounds = QRect(left, top, size.width(), size.height())
        alignment = Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignBottom
        thumbnail_rect = draw_thumbnail(painter, bounds, cell, alignment)
        if cell.badge_icon:
            badge_rect = QRect(thumbnail_rect.right() - 26, thumbnail_rect.y() + 5, 22, 22)
            self._draw_badge(painter, badge_rect, cell.badge_icon, colors.button)
        if cell.status_text:
            self._draw_status(painter, thumbnail_rect, cell.status_text)
        title_top = top + size.height() + PADDING - GAP
        title_rect = QRect(left, title_top, size.width(), self._line_height)
        self._draw_text(painter, title_rect, cell.title, colors.text)
        caption_rect = title_rect.translated(0, self._line_height)
        self._draw_text(painter, caption_rect, cell.caption, colors.muted)

    def _draw_badge(self, painter: QPainter, rect: QRect, icon_name: str, color: QColor) -> None:
        painter.setPen(QPen(colors.on_button, 1))
        painter.setBrush(color)
        painter.drawEllipse(rect)
        draw_glyph(painter, rect, icon_name, colors.on_button, 14)

    def _draw_status(self, painter: QPainter, thumbnail_rect: QRect, text: str) -> None:
        width = self._metrics.horizontalAdvance(text) + 12
        top = thumbnail_rect.bottom() - self._line_height - 5
        rect = QRect(thumbnail_rect.x() + 5, top, width, self._line_height + 1)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(0, 0, 0, 170))
        painter.drawRoundedRect(rect, 4, 4)
        self._draw_text(painter, rect, text, colors.on_button)

    def _draw_text(self, painter: QPainter, rect: QRect, text: str, color: QColor) -> None:
        if text:
            painter.setPen(color)
            elided_text = self._metrics.elidedText(text, Qt.TextElideMode.ElideRight, rect.width())
            painter.drawText(rect, TEXT_FLAGS, elided_text)
