"""An image view with zoom, pan and an optional overlay."""

from typing import NamedTuple, override

from PySide6.QtCore import QPointF, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import (
    QCursor,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QResizeEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QFrame, QGraphicsScene, QGraphicsView

MAX_ZOOM = 8.0
MARGIN = 8


class Framing(NamedTuple):
    """The visible part of a photo, independent of its resolution."""

    #: The zoom as a multiple of fit-to-view.
    magnification: float
    #: The center of the view, as fractions of the photo's width and height.
    x: float
    y: float


class ImageView(QGraphicsView):
    """The scene has the photo's full resolution, and `image` and `overlay` are scaled to fill it.

    `zoom` is in device pixels per photo pixel, so 1 is 100% at any device pixel ratio.
    """

    zoom_changed = Signal()
    #: The zoom or the scroll position changed.
    view_changed = Signal()
    pressed = Signal()
    #: Carries the scene position of a left click that did not pan.
    clicked = Signal(QPointF)

    def __init__(self) -> None:
        super().__init__()
        self.is_fitted = True
        self._press_position = QPointF()
        self.setScene(QGraphicsScene(self))
        self.image, self.overlay = QImage(), QImage()
        self.setAccessibleName("Photo")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.setAcceptDrops(False)

    @property
    def zoom(self) -> float:
        return self.transform().m11() * self.devicePixelRatioF()

    def reset_scene(self, size: QSize) -> None:
        """Clear the image and the overlay, and fit a scene of `size` into the viewport."""
        self.setSceneRect(QRectF(0, 0, size.width(), size.height()))
        self.image, self.overlay = QImage(), QImage()
        self.zoom_to_fit()

    def set_image(self, image: QImage) -> None:
        self.image = image
        self.viewport().update()

    def set_overlay(self, overlay: QImage) -> None:
        self.overlay = overlay
        self.viewport().update()

    def zoom_to_fit(self) -> None:
        self.zoom_to(0)

    def zoom_to(self, zoom: float) -> None:
        """Zoom around the mouse position. `zoom` is clamped between fit-to-view and `MAX_ZOOM`."""
        if self.sceneRect().isEmpty():
            return
        fit_scale = self._compute_fit_scale()
        scale = max(fit_scale, min(zoom, MAX_ZOOM) / self.devicePixelRatioF())
        self.is_fitted = scale == fit_scale
        # Qt's own anchors use positions that are stale after another photo or a resize.
        viewport_rect, pointer = self.viewport().rect(), self.mapFromGlobal(QCursor.pos())
        is_pointed_at = self.underMouse() and viewport_rect.contains(pointer)
        anchor = pointer if is_pointed_at else viewport_rect.center()
        scene_anchor = self.mapToScene(anchor)
        self.setTransform(QTransform.fromScale(scale, scale))
        self.centerOn(scene_anchor + QPointF(viewport_rect.center() - anchor) / scale)
        self.setDragMode(self.DragMode.NoDrag if self.is_fitted else self.DragMode.ScrollHandDrag)
        self.zoom_changed.emit()
        self.view_changed.emit()

    def get_framing(self) -> Framing:
        if self.is_fitted:
            return Framing(1, 0.5, 0.5)
        center, size = self.mapToScene(self.viewport().rect().center()), self.sceneRect().size()
        magnification = self.transform().m11() / self._compute_fit_scale()
        return Framing(magnification, center.x() / size.width(), center.y() / size.height())

    def set_framing(self, framing: Framing) -> None:
        if framing.magnification <= 1:
            self.zoom_to_fit()
            return
        self.zoom_to(framing.magnification * self._compute_fit_scale() * self.devicePixelRatioF())
        self.centerOn(framing.x * self.sceneRect().width(), framing.y * self.sceneRect().height())

    def pan_by_key(self, event: QKeyEvent) -> None:
        """Pan if `event` is an arrow key, and otherwise ignore it."""
        super().keyPressEvent(event)

    def toggle_zoom(self) -> None:
        """Toggle between fit-to-view and 100%, or double the zoom if the fit is 80% or more."""
        if self.is_fitted:
            self.zoom_to(1 if self.zoom < 0.8 else 2 * self.zoom)
        else:
            self.zoom_to_fit()

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_to(self.zoom * 1.25 ** (event.angleDelta().y() / 120))

    @override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.toggle_zoom()

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._press_position = event.position()
        self.pressed.emit()
        super().mousePressEvent(event)

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        distance = (event.position() - self._press_position).manhattanLength()
        is_click = distance < QApplication.startDragDistance()
        if is_click and event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit(self.mapToScene(event.position().toPoint()))

    @override
    def scrollContentsBy(self, dx: int, dy: int) -> None:
        super().scrollContentsBy(dx, dy)
        self.view_changed.emit()

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.zoom_to(0 if self.is_fitted else self.zoom)

    @override
    def drawBackground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        """Draw the QImages directly: converting a full photo to QPixmap blocks the event loop."""
        for image in (self.image, self.overlay):
            if not image.isNull():
                painter.drawImage(self.sceneRect(), image)

    def _compute_fit_scale(self) -> float:
        viewport_size, scene_rect = self.viewport().size(), self.sceneRect()
        horizontal_scale = (viewport_size.width() - 2 * MARGIN) / max(1, scene_rect.width())
        vertical_scale = (viewport_size.height() - 2 * MARGIN) / max(1, scene_rect.height())
        return max(0.001, min(horizontal_scale, vertical_scale))
