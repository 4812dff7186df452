"""Paints one tile of the timeline or the filmstrip: a photo with badges and optional text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QGuiApplication, QPainter, QPen, QPixmap

from app.gui.grid.badges import Badge
from app.gui.theme.icons import draw_glyph
from app.gui.theme.palette import colors

#: Pixels between a tile's edge and its photo.
GAP = 2
BADGE_HEIGHT, BADGE_ICON_SIZE, BADGE_MARGIN = 18, 12, 6
BADGE_BACKGROUND = QColor(0, 0, 0, 150)
#: A translucent gray, which suits the light theme, the dark theme and the viewer.
PLACEHOLDER_COLOR = QColor(128, 128, 128, 45)
REJECTED_OPACITY = 0.4
TEXT_FLAGS = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine


@dataclass(frozen=True, slots=True, kw_only=True)
class Tile:
    """`lines` are shown under the photo, which is cropped to the tile unless `is_uncropped`."""

    pixmap: QPixmap | None = None
    has_failed: bool = False
    badges: Sequence[Badge] = ()
    lines: Sequence[str] = ()
    selected: bool = False
    rejected: bool = False
    is_uncropped: bool = False


class TilePainter:
    def __init__(self, font: QFont) -> None:
        self._font = QFont(font)
        self._font.setPointSizeF(font.pointSizeF() * 0.92)
        self._metrics = QFontMetrics(self._font)

    def measure_caption(self, line_count: int) -> int:
        """Return the height of `line_count` lines of text under a photo."""
        return line_count * self._metrics.height() + 8 if line_count else 0

    def paint_tile(self, painter: QPainter, rect: QRect, tile: Tile, focused: bool) -> None:
        photo_rect = rect.adjusted(GAP, GAP, -GAP, -GAP - self.measure_caption(len(tile.lines)))
        self._draw_photo(painter, photo_rect, tile)
        draw_badges(painter, photo_rect, tile.badges)
        if tile.selected or focused:
            self._draw_outline(painter, photo_rect, tile.selected)
        if tile.lines:
            self._draw_lines(painter, photo_rect, tile.lines)

    def _draw_photo(self, painter: QPainter, rect: QRect, tile: Tile) -> None:
        if tile.pixmap is None or tile.is_uncropped:
            painter.fillRect(rect, PLACEHOLDER_COLOR)
        if tile.pixmap is None:
            if tile.has_failed:
                draw_glyph(painter, rect, "warning", colors.faint, 24)
            return
        source, target = QRectF(tile.pixmap.rect()), QRectF(rect)
        if tile.is_uncropped:
            target = _fit_centered(source, target)
        else:
            source = _fit_centered(target, source)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.setOpacity(REJECTED_OPACITY if tile.rejected else 1)
        painter.drawPixmap(target, tile.pixmap, source)
        painter.restore()

    def _draw_outline(self, painter: QPainter, rect: QRect, selected: bool) -> None:
        """Draw an accent line with a contrasting one inside, which shows on any photo."""
        painter.setBrush(Qt.BrushStyle.NoBrush)
        style = Qt.PenStyle.SolidLine if selected else Qt.PenStyle.DotLine
        painter.setPen(QPen(colors.canvas, 2))
        painter.drawRect(QRectF(rect).adjusted(2, 2, -2, -2))
        painter.setPen(QPen(colors.accent, 3, style))
        painter.drawRoundedRect(QRectF(rect).adjusted(0.5, 0.5, -0.5, -0.5), 2, 2)

    def _draw_lines(self, painter: QPainter, photo_rect: QRect, lines: Sequence[str]) -> None:
        painter.setFont(self._font)
        height = self._metrics.height()
        rect = QRect(photo_rect.x() + 1, photo_rect.bottom() + 4, photo_rect.width() - 4, height)
        for number, line in enumerate(lines):
            painter.setPen(colors.muted if number else colors.text)
            # The end of a directory's path tells copies apart.
            is_path = "/" in line[:3] or "\\" in line[:3]
            mode = Qt.TextElideMode.ElideLeft if is_path else Qt.TextElideMode.ElideRight
            text = self._metrics.elidedText(line, mode, rect.width())
            painter.drawText(rect.translated(0, number * height), TEXT_FLAGS, text)


def draw_badges(painter: QPainter, rect: QRect, badges: Sequence[Badge]) -> None:
    """Draw `badges` in the corners of `rect`. Omit those that would overlap earlier ones."""
    pixel_ratio = painter.device().devicePixelRatioF()
    offsets = dict.fromkeys(("top_left", "top_right", "bottom_left", "bottom_right"), BADGE_MARGIN)
    for badge in badges:
        pixmap = _render_badge(badge._replace(description=""), pixel_ratio)
        width = round(pixmap.deviceIndependentSize().width())
        edge, side = badge.corner.split("_")
        if offsets[f"{edge}_left"] + offsets[f"{edge}_right"] + width <= rect.width():
            offset = offsets[badge.corner]
            x = offset if side == "left" else rect.width() - offset - width
            y = BADGE_MARGIN if edge == "top" else rect.height() - BADGE_MARGIN - BADGE_HEIGHT
            painter.drawPixmap(rect.x() + x, rect.y() + y, pixmap)
            offsets[badge.corner] += width + 3


@lru_cache(256)
def _render_badge(badge: Badge, pixel_ratio: float) -> QPixmap:
    font = QGuiApplication.font()
    font.setPixelSize(11)
    font.setWeight(QFont.Weight.DemiBold)
    icon_count = badge.icon_count if badge.icon else 0
    padding = 6 if badge.text else 3
    text_left = padding + icon_count * BADGE_ICON_SIZE + (3 if icon_count and badge.text else 0)
    size = QSize(
        text_left + QFontMetrics(font).horizontalAdvance(badge.text) + padding, BADGE_HEIGHT
    )
    pixmap = QPixmap(size * pixel_ratio)
    pixmap.setDevicePixelRatio(pixel_ratio)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(BADGE_BACKGROUND)
        painter.drawRoundedRect(0, 0, size.width(), BADGE_HEIGHT, 9, 9)
        for number in range(icon_count):
            rect = QRect(padding + number * BADGE_ICON_SIZE, 0, BADGE_ICON_SIZE, BADGE_HEIGHT)
            draw_glyph(painter, rect, badge.icon, QColor(badge.color), BADGE_ICON_SIZE)
        painter.setFont(font)
        painter.setPen(QColor(badge.color))
        painter.drawText(QRect(text_left, 0, size.width(), BADGE_HEIGHT), TEXT_FLAGS, badge.text)
    return pixmap


def _fit_centered(shape: QRectF, bounds: QRectF) -> QRectF:
    """Return the largest rectangle with the proportions of `shape` in the center of `bounds`."""
    rect = QRectF(bounds)
    rect.setSize(shape.size().scaled(bounds.size(), Qt.AspectRatioMode.KeepAspectRatio))
    rect.moveCenter(bounds.center())
    return rect
