"""The timeline's scroll bar, which marks the years and names the month under the pointer."""

from itertools import groupby
from typing import override

from PySide6.QtCore import QEvent, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QContextMenuEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QScrollBar, QWidget

from app.gui.state.date_labels import format_month
from app.gui.state.justified_geometry import JustifiedGeometry
from app.gui.theme.palette import colors
from app.gui.widgets.controls import create_label
from app.usecases.browsing.timeline import Section, Timeline

#: Pixels above and below the track.
TRACK_MARGIN = 14
HANDLE_HEIGHT = 24
#: The width without year labels.
PLAIN_WIDTH = 14


class YearScrubber(QScrollBar):
    """A press jumps to that position, and a drag follows the pointer."""

    def __init__(self, grid: QWidget) -> None:
        super().__init__(Qt.Orientation.Vertical)
        self._grid = grid
        self._geometry = JustifiedGeometry(Timeline(), 1, 1, 0)
        self._timeline = self._geometry.timeline
        #: The first section of each year.
        self._year_sections: list[Section] = []
        self.month_label = create_label(kind="badge")
        self.month_label.setParent(grid)
        self.month_label.setMargin(4)
        self.month_label.hide()
        self.setAccessibleName("Timeline position")
        self.setMouseTracking(True)

    def set_timeline(self, timeline: Timeline) -> None:
        """Find the years of `timeline`. That may change the scroll bar's width."""
        if timeline is not self._timeline:
            self._timeline = timeline
            sections = () if timeline.group_kind else timeline.sections
            self._year_sections = [next(run) for _, run in groupby(sections, _get_year)]
            self.updateGeometry()

    def set_geometry(self, geometry: JustifiedGeometry) -> None:
        self._geometry = geometry
        self.update()

    def get_year_positions(self) -> dict[int, int]:
        """Return the y of each year's label, omitting those that would overlap."""
        positions: dict[int, int] = {}
        min_y = 0
        for section in self._year_sections:
            y = self._to_position(self._geometry.get_section_top(section))
            if y >= min_y and _get_year(section) > 0:
                positions[_get_year(section)] = y
                min_y = y + self.fontMetrics().height()
        return positions

    @override
    def sizeHint(self) -> QSize:
        label_width = self.fontMetrics().horizontalAdvance("0000") if self._year_sections else 0
        return QSize(PLAIN_WIDTH + label_width, 100)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), colors.canvas)
            if not self.maximum():
                return
            font = self.font()
            font.setPointSizeF(font.pointSizeF() * 0.85)
            painter.setFont(font)
            painter.setPen(colors.muted)
            alignment = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
            for year, y in self.get_year_positions().items():
                rect = QRect(0, y - 10, self.width() - PLAIN_WIDTH, 20)
                painter.drawText(rect, alignment, str(year))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            x = self.width() - PLAIN_WIDTH // 2
            painter.fillRect(x - 1, TRACK_MARGIN, 2, self._track_height, colors.border)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(colors.accent)
            top = self._to_position(self.value()) - HANDLE_HEIGHT / 2
            painter.drawRoundedRect(QRectF(x - 3, top, 6, HANDLE_HEIGHT), 3, 3)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        y = min(max(round(event.position().y()), TRACK_MARGIN), TRACK_MARGIN + self._track_height)
        value = self._to_value(y)
        if event.buttons() & Qt.MouseButton.LeftButton:
            self.setValue(value)
        if self._year_sections and (section := self._geometry.get_section_at(value)):
            label = self.month_label
            label.setText(format_month(section.last_day))
            label.adjustSize()
            origin = self.mapTo(self._grid, self.rect().topLeft())
            label.move(origin.x() - label.width() - 4, origin.y() + y - label.height() // 2)
            label.show()
            label.raise_()

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if not self.rect().contains(event.position().toPoint()):
            self.month_label.hide()

    @override
    def leaveEvent(self, event: QEvent) -> None:
        self.month_label.hide()

    @override
    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        event.accept()

    @property
    def _track_height(self) -> int:
        return max(1, self.height() - 2 * TRACK_MARGIN)

    def _to_position(self, value: int) -> int:
        fraction = min(value / max(1, self.maximum()), 1)
        return TRACK_MARGIN + round(fraction * self._track_height)

    def _to_value(self, y: int) -> int:
        """Return the scroll position for `y`. Close to a year's label, that is the year's start."""
        positions = self.get_year_positions()
        for section in self._year_sections:
            if abs(positions.get(_get_year(section), -100) - y) <= 3:
                return self._geometry.get_section_top(section)
        return round((y - TRACK_MARGIN) / self._track_height * self.maximum())


def _get_year(section: Section) -> int:
    return section.first_day // 10_000
