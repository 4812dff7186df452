"""A grid of library photos that loads the visible ones and prefetches their neighbors."""

from collections.abc import Sequence
from typing import override

from PySide6.QtCore import QEvent, QSize, QTimer

from app.gui.grid.metadata_loader import GridItem, MetadataLoader
from app.gui.grid.thumbnail_loader import ThumbnailLoader
from app.gui.grid.virtual_grid import VirtualGrid
from app.gui.library_controller import LibraryController
from app.gui.state.selection import Selection

#: Thumbnails that load within this interval share one repaint.
REPAINT_INTERVAL_MS = 30
#: How far to prefetch above and below the viewport, in viewport heights.
THUMBNAIL_PREFETCH_PAGES, METADATA_PREFETCH_PAGES = 0.5, 1.5


class LoadingGrid(VirtualGrid):
    def __init__(
        self, name: str, controller: LibraryController, selection: Selection, cell_width: int
    ) -> None:
        super().__init__(name, selection, cell_width)
        self.metadata_loader = MetadataLoader(controller, self)
        self.thumbnail_loader = ThumbnailLoader(controller, self)
        #: Rebound and never mutated, so that job threads can read it.
        self.visible_photo_ids: Sequence[int] = ()
        self._repaint_timer = QTimer(self, singleShot=True, interval=REPAINT_INTERVAL_MS)
        self._repaint_timer.timeout.connect(self.viewport().update)
        self.viewport_changed.connect(self._load_visible_photos)
        self.metadata_loader.items_loaded.connect(self._load_visible_photos)
        self.metadata_loader.items_loaded.connect(self.viewport().update)
        self.thumbnail_loader.thumbnail_loaded.connect(self._schedule_repaint)

    def get_item(self, row: int) -> GridItem | None:
        """Return the item at `row`, or None if it is not loaded."""
        return self.metadata_loader.get_item(self.selection.photo_ids[row])

    @property
    def thumbnail_size(self) -> QSize:
        """The box that thumbnails are scaled to fit, in logical pixels."""
        raise NotImplementedError

    @override
    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.DevicePixelRatioChange, QEvent.Type.Show):
            self.viewport_changed.emit()
        return super().event(event)

    def _get_photo_ids_near_viewport(self, margin_pages: float) -> Sequence[int]:
        rows = self.get_visible_rows(margin_pages)
        return self.selection.photo_ids[rows.start : rows.stop]

    def _load_visible_photos(self) -> None:
        visible_ids = self.visible_photo_ids = self._get_photo_ids_near_viewport(0)
        nearby_ids = self._get_photo_ids_near_viewport(THUMBNAIL_PREFETCH_PAGES)
        prefetch_ids = self._get_photo_ids_near_viewport(METADATA_PREFETCH_PAGES)
        self.metadata_loader.request_items(visible_ids, nearby_ids, prefetch_ids)
        items = map(self.metadata_loader.get_item, dict.fromkeys((*visible_ids, *nearby_ids)))
        self.thumbnail_loader.request_thumbnails(
            [item.photo for item in items if item], self.thumbnail_size, self.devicePixelRatioF()
        )

    def _schedule_repaint(self) -> None:
        if not self._repaint_timer.isActive():
            self._repaint_timer.start()
