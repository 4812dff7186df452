"""One photo of the viewer, with its name, its marks and an optional heatmap."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import override

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QImage, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import QFrame, QWidget

from app.catalog.photos.queries import PhotoRow
from app.gui.concurrency.coalescing_query import CoalescingQuery
from app.gui.concurrency.task_pool import format_error
from app.gui.grid.badges import Badge, create_badges
from app.gui.grid.metadata_loader import GridItem
from app.gui.grid.thumbnail_loader import read_preview
from app.gui.grid.tile_painter import BADGE_HEIGHT, BADGE_MARGIN, draw_badges
from app.gui.library_controller import LibraryController
from app.gui.state.formatting import format_file_size
from app.gui.state.tag_rows import TagRow
from app.gui.viewer.heatmap_overlay import render_heatmap_overlay
from app.gui.widgets.controls import ElidedLabel, create_hbox, create_vbox, escape_tooltip
from app.gui.widgets.image_view import ImageView

#: 25 MP, or 75 MB in memory. A larger photo is decoded at this size at any zoom level.
MAX_LONG_SIDE = 6144
#: The photo is reloaded when one of these fields changes. Otherwise it keeps its zoom.
get_file_identity = attrgetter("id", "content_hash", "path", "missing", "offline")


class MarkBar(QWidget):
    """Shows the flag, the stars and the label, so that a culling key has visible feedback."""

    def __init__(self) -> None:
        super().__init__()
        self.badges: list[Badge] = []
        self.setFixedSize(126, BADGE_HEIGHT + 2 * BADGE_MARGIN)
        self.setAccessibleName("Rating, flag and label")

    def set_item(self, item: GridItem) -> None:
        marks = [badge for badge in create_badges(item) if badge.corner == "bottom_left"]
        self.badges = [badge._replace(corner="bottom_right") for badge in reversed(marks)]
        self.setAccessibleDescription(", ".join(badge.description for badge in marks))
        self.update()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            draw_badges(painter, self.rect(), self.badges)


class PhotoPane(QFrame):
    """Shows the thumbnail at once, then a screen-sized preview, and the full image on zoom."""

    #: Carries the `PhotoRow` of another file.
    photo_changed = Signal(object)
    image_loaded = Signal()

    def __init__(
        self, controller: LibraryController, read_cached_preview: Callable[[PhotoRow, int], QImage]
    ) -> None:
        super().__init__()
        self._controller, self._read_cached_preview = controller, read_cached_preview
        self.photo: PhotoRow | None = None
        #: The time of the frame that a video shows. None selects its poster frame.
        self.time_ms: int | None = None
        self._heatmap_tag: TagRow | None = None
        self._requested_long_side = 0
        self._image_query, self._heatmap_query = (
            CoalescingQuery(controller.task_pool, self, "slow") for _ in range(2)
        )
        self.image_view, self.mark_bar = ImageView(), MarkBar()
        self.name_label, self.details_label = ElidedLabel("strong"), ElidedLabel("hint")
        self.status_label = ElidedLabel("muted")
        self.status_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.status_label.hide()
        names = create_vbox(self.name_label, self.details_label, spacing=0)
        footer = create_hbox(names, self.mark_bar, margins=(10, 0, 4, 4), stretch=names)
        items = self.image_view, self.status_label, footer
        self.setLayout(create_vbox(*items, spacing=0, stretch=self.image_view))
        self.setProperty("kind", "pane")
        self.image_view.zoom_changed.connect(self._load_image)

    @property
    def long_side(self) -> int:
        """The longer side of the image view, in device pixels."""
        long_side = max(self.image_view.width(), self.image_view.height())
        return round(long_side * self.devicePixelRatioF())

    def show_item(self, item: GridItem, thumbnail: QPixmap | None) -> None:
        photo, previous = item.photo, self.photo
        self.mark_bar.set_item(item)
        if previous and get_file_identity(photo) == get_file_identity(previous):
            return
        self.photo, self.time_ms, self._requested_long_side = photo, None, 0
        self.name_label.setText(item.name)
        self.name_label.setToolTip(escape_tooltip(photo.path))
        self.details_label.setText(format_file_size(photo))
        self.image_view.setAccessibleDescription(item.name)
        self.image_view.reset_scene(QSize(photo.width or 1, photo.height or 1))
        if thumbnail:
            self.image_view.set_image(thumbnail.toImage())
        self._request_heatmap()
        self.photo_changed.emit(photo)

    def show_frame(self, time_ms: int) -> None:
        """Show the video's frame at `time_ms`, at the current zoom."""
        self.time_ms, self._requested_long_side = time_ms, 0
        self._load_image()
        self._request_heatmap()

    def clear_photo(self) -> None:
        """Release the image, which may be the largest object in the window."""
        self.photo = None
        self._image_query.cancel()
        self._heatmap_query.cancel()
        self.image_view.reset_scene(QSize(1, 1))

    def set_heatmap_tag(self, tag: TagRow | None) -> None:
        if (tag and tag.tag_id) != (self._heatmap_tag and self._heatmap_tag.tag_id):
            self._heatmap_tag = tag
            self._request_heatmap()

    def _load_image(self) -> None:
        """Load a larger image if the zoom level needs one."""
        is_fitted = self.image_view.is_fitted
        long_side = self.long_side if is_fitted else MAX_LONG_SIDE
        if self.photo and long_side > self._requested_long_side:
            self._requested_long_side = long_side
            read_uncached = partial(read_preview, self._controller.previews, time_ms=self.time_ms)
            is_cached = is_fitted and self.time_ms is None
            read_image = self._read_cached_preview if is_cached else read_uncached
            self._image_query.submit(
                partial(read_image, self.photo, long_side), self._on_image_loaded, self._show_error
            )

    def _on_image_loaded(self, image: QImage) -> None:
        self.image_view.set_image(image)
        self.image_loaded.emit()

    def _request_heatmap(self) -> None:
        """Clear the overlay, and request a new one if a tag and a photo are set."""
        self.image_view.set_overlay(QImage())
        self._heatmap_query.cancel()
        self._set_status("")
        if (tag := self._heatmap_tag) and self.photo:
            self._set_status(f"Looking for {tag.name}…")
            library = self._controller.library
            self._heatmap_query.submit(
                partial(render_heatmap_overlay, library, self.photo.id, tag.tag_id, self.time_ms),
                partial(self._on_heatmap_rendered, tag),
                self._show_error,
            )

    def _on_heatmap_rendered(self, tag: TagRow, overlay: QImage) -> None:
        self.image_view.set_overlay(overlay)
        self._set_status(f"Where the model sees {tag.name} · ↑ ↓ for another")

    def _show_error(self, error: Exception) -> None:
        self._set_status(format_error(error))

    def _set_status(self, text: str) -> None:
        self.status_label.setText(text)
        self.status_label.setVisible(bool(text))
