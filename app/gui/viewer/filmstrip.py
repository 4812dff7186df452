"""A row of thumbnails, centered on the photo in the viewer."""

from typing import override

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QShowEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from app.gui.browser_state import BrowserState
from app.gui.grid.badges import create_badges
from app.gui.grid.metadata_loader import MetadataLoader
from app.gui.grid.thumbnail_loader import ThumbnailLoader
from app.gui.grid.tile_painter import Tile, TilePainter
from app.gui.library_controller import LibraryController

TILE_SIZE = QSize(88, 66)
#: Large enough that a portrait or a panorama covers its tile.
THUMBNAIL_SIZE = QSize(200, 132)
MARGIN = 4
WHEEL_STEP = 120


class Filmstrip(QWidget):
    """A click selects a photo, and the wheel steps through them."""

    def __init__(self, controller: LibraryController, state: BrowserState) -> None:
        super().__init__()
        self._state, self._selection = state, state.selection
        self._metadata_loader = MetadataLoader(controller, self)
        self._thumbnail_loader = ThumbnailLoader(controller, self)
        self._tile_painter = TilePainter(self.font())
        self._wheel_angle = 0
        self.setAccessibleName("Filmstrip")
        self.setFixedHeight(TILE_SIZE.height() + 2 * MARGIN)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        state.selection_changed.connect(self._load_photos)
        self._metadata_loader.items_loaded.connect(self._load_photos)
        self._thumbnail_loader.thumbnail_loaded.connect(self.update)

    def get_visible_rows(self, margin: int = 0) -> range:
        """Return the rows that are shown, and `margin` more on each side."""
        radius = self.width() // (2 * TILE_SIZE.width()) + 1 + margin
        cursor, row_count = self._selection.cursor or 0, len(self._selection.photo_ids)
        return range(max(0, cursor - radius), min(row_count, cursor + radius + 1))

    def get_tile_rect(self, row: int) -> QRect:
        width = TILE_SIZE.width()
        x = (self.width() - width) // 2 + (row - (self._selection.cursor or 0)) * width
        return QRect(x, MARGIN, width, TILE_SIZE.height())

    def get_tile(self, row: int) -> Tile:
        selected = row == self._selection.cursor
        if (item := self._metadata_loader.get_item(self._selection.photo_ids[row])) is None:
            return Tile(selected=selected)
        return Tile(
            pixmap=self._thumbnail_loader.get_pixmap(item.photo),
            has_failed=self._thumbnail_loader.has_failed(item.photo),
            badges=[badge for badge in create_badges(item) if badge.corner == "bottom_left"],
            selected=selected,
            rejected=item.photo.flag == "reject",
        )

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for row in self.get_visible_rows():
                rect = self.get_tile_rect(row)
                self._tile_painter.paint_tile(painter, rect, self.get_tile(row), focused=False)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        for row in self.get_visible_rows():
            if self.get_tile_rect(row).contains(event.position().toPoint()):
                self._state.select_row(row)
                return

    @override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Ignore the second click: the first has moved another photo under the pointer."""

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        self._wheel_angle -= event.angleDelta().y() or event.angleDelta().x()
        if step_count := int(self._wheel_angle / WHEEL_STEP):
            self._wheel_angle -= step_count * WHEEL_STEP
            self._state.select_nearest_row((self._selection.cursor or 0) + step_count)

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._load_photos()

    @override
    def showEvent(self, event: QShowEvent) -> None:
        self._load_photos()

    def _load_photos(self) -> None:
        if not self.isVisible():
            return
        visible_ids, nearby_ids, prefetch_ids = (
            self._selection.photo_ids[rows.start : rows.stop]
            for rows in map(self.get_visible_rows, (0, 2, 20))
        )
        self._metadata_loader.request_items(visible_ids, nearby_ids, prefetch_ids)
        photos = [item.photo for item in map(self._metadata_loader.get_item, nearby_ids) if item]
        self._thumbnail_loader.request_thumbnails(photos, THUMBNAIL_SIZE, self.devicePixelRatioF())
        self.update()
