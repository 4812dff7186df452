"""The graphics item that draws face boxes and their names over a photo."""

from collections.abc import Sequence
from typing import NamedTuple, override

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QGraphicsItem, QStyleOptionGraphicsItem, QWidget

from app.catalog.faces.records import Face
from app.gui.widgets.image_view import ImageView
from engine.faces.boxes import Box
from engine.faces.records import Source

# The viewer is dark in both themes.
NAMED_COLOR = QColor("#52cdb9")
UNNAMED_COLOR = QColor("#e8eaed")
LABEL_BACKGROUND = QColor(14, 14, 15, 205)
MAX_LABEL_WIDTH = 220


class LabeledFace(NamedTuple):
    face: Face
    #: Empty for an unnamed face.
    name: str

    @property
    def text(self) -> str:
        if self.face.source == Source.MODEL:
            return f"{self.name}? {self.face.confidence:.0%}"
        return self.name or "Name…"


class FaceBoxes(QGraphicsItem):
    """Lines and text have the same size at any zoom."""

    def __init__(self, view: ImageView) -> None:
        super().__init__()
        self.faces: Sequence[LabeledFace] = ()
        #: The rectangle that the user is drawing, in scene coordinates.
        self.draft = QRectF()
        self._view = view

    def get_label_rect(self, item: LabeledFace) -> QRectF:
        """Return where the name is drawn, in viewport coordinates."""
        metrics, rect = self._view.fontMetrics(), self._get_box_rect(item.face)
        width = min(metrics.horizontalAdvance(item.text), MAX_LABEL_WIDTH) + 16
        label = QRectF(
            rect.center().x() - width / 2, rect.bottom() + 4, width, metrics.height() + 6
        )
        photo_rect = self._view.viewportTransform().mapRect(self._view.sceneRect())
        label.moveBottom(min(label.bottom(), photo_rect.bottom()))
        return label

    def find_label(self, position: QPointF) -> LabeledFace | None:
        """Return the face whose name is at the viewport's `position`."""
        return next(
            (item for item in self.faces if self.get_label_rect(item).contains(position)), None
        )

    @override
    def boundingRect(self) -> QRectF:
        # Larger than any photo, because a label can extend beyond the photo's edge.
        return QRectF(-1e6, -1e6, 2e6, 2e6)

    @override
    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        painter.resetTransform()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for face, _ in self.faces:
            self._draw_box(painter, self._get_box_rect(face), face.source)
        if not self.draft.isEmpty():
            self._draw_box(painter, self._view.viewportTransform().mapRect(self.draft), Source.USER)
        # The largest face is first, and its label goes on top.
        for item in reversed(self.faces):
            rect = self.get_label_rect(item)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(LABEL_BACKGROUND)
            painter.drawRoundedRect(rect, 6, 6)
            painter.setPen(NAMED_COLOR if item.name else UNNAMED_COLOR)
            text = self._view.fontMetrics().elidedText(
                item.text, Qt.TextElideMode.ElideMiddle, MAX_LABEL_WIDTH
            )
            painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)

    def _draw_box(self, painter: QPainter, rect: QRectF, source: Source | None) -> None:
        style = Qt.PenStyle.DashLine if source == Source.MODEL else Qt.PenStyle.SolidLine
        color = UNNAMED_COLOR if source is None else NAMED_COLOR
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for pen in (QPen(QColor(0, 0, 0, 110), 3.5), QPen(color, 1.5, style)):
            painter.setPen(pen)
            painter.drawRoundedRect(rect, 5, 5)

    def _get_box_rect(self, face: Face) -> QRectF:
        box, size = Box.unpack(face.box), self._view.sceneRect().size()
        width, height = size.width(), size.height()
        rect = QRectF(box.left * width, box.top * height, box.width * width, box.height * height)
        return self._view.viewportTransform().mapRect(rect)
