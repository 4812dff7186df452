"""Decodes thumbnails on pool threads, and scales them to their exact display size."""

from collections import OrderedDict, deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QObject, QSize, Qt, Signal
from PySide6.QtGui import QImage, QPixmap

from app.catalog.change_set import ChangeSet
from app.catalog.photos.queries import PhotoRow
from app.gui.concurrency.task_pool import THREAD_COUNTS, format_error
from app.gui.grid.jpeg_decoding import decode_jpeg
from app.gui.library_controller import LibraryController
from app.usecases.browsing.previews import PreviewLoader
from engine.errors import TagwrightError

#: The cache capacity, as a multiple of the bytes that the requested thumbnails need.
CACHE_SIZE_FACTOR = 1.5
MIN_CACHE_BYTES = 16_000_000
#: If a thumbnail needs more upscaling than this, the original is decoded instead.
MAX_UPSCALE_FACTOR = 1.3
BYTES_PER_PIXEL = 4


class Thumbnail(NamedTuple):
    """`is_upscaled` means that decoding the original would give a sharper `image`."""

    image: QImage
    is_upscaled: bool


class CacheEntry(NamedTuple):
    pixmap: QPixmap
    target_size: QSize
    is_upscaled: bool


def read_preview(
    previews: PreviewLoader, photo: PhotoRow, long_side: int, time_ms: int | None = None
) -> QImage:
    """Decode `photo` to at most `long_side` pixels, without a copy. Call on a pool thread."""
    preview = previews.load_preview(photo, long_side, time_ms)
    width, height = preview.width, preview.height
    return QImage(preview.rgb, width, height, 3 * width, QImage.Format.Format_RGB888)


def read_thumbnail(
    previews: PreviewLoader, photo: PhotoRow, target_size: QSize, use_original: bool
) -> Thumbnail | None:
    """Return `photo` scaled to fit `target_size`, or None if it has no thumbnail.

    With `use_original`, decode the original if the stored thumbnail is too small. Call on a pool
    thread.
    """
    image = decode_jpeg(previews.load_thumbnail(photo))
    if image.isNull():
        return None
    size = image.size().scaled(target_size, Qt.AspectRatioMode.KeepAspectRatio)
    original_is_larger = (photo.width or 0) > image.width()
    is_too_small = original_is_larger and size.width() > MAX_UPSCALE_FACTOR * image.width()
    if is_too_small and use_original:
        with suppress(TagwrightError):  # An offline photo has only its thumbnail.
            image = read_preview(previews, photo, max(size.width(), size.height()))
    image = image.scaled(
        size, Qt.AspectRatioMode.IgnoreAspectRatio, Qt.TransformationMode.SmoothTransformation
    )
    return Thumbnail(image, is_upscaled=is_too_small and not use_original)


class ThumbnailLoader(QObject):
    """An LRU pixmap cache, keyed by content hash.

    Only a few loads are in flight at a time, so photos that scroll out of view are never loaded.
    Once every cell is filled, upscaled thumbnails are replaced from the originals.
    """

    thumbnail_loaded = Signal()

    def __init__(self, controller: LibraryController, parent: QObject) -> None:
        super().__init__(parent)
        self._controller = controller
        self._cache: OrderedDict[str, CacheEntry] = OrderedDict()
        self._cache_bytes = 0
        self._max_cache_bytes = MIN_CACHE_BYTES
        self._failed_ids: set[int] = set()
        self._loading_hashes: set[str] = set()
        self._thumbnail_queue: deque[PhotoRow] = deque()
        self._original_queue: deque[PhotoRow] = deque()
        #: In device pixels.
        self._target_size = QSize()
        self._pixel_ratio = 1.0
        controller.library_changed.connect(self._on_library_changed)

    def get_pixmap(self, photo: PhotoRow) -> QPixmap | None:
        """Return the cached pixmap, which has its previous size until a reload completes."""
        entry = self._cache.get(photo.content_hash)
        return entry.pixmap if entry else None

    def has_failed(self, photo: PhotoRow) -> bool:
        return photo.id in self._failed_ids

    def request_thumbnails(
        self, photos: Sequence[PhotoRow], size: QSize, pixel_ratio: float
    ) -> None:
        """Load `photos` in order, replacing any earlier request. `size` is in logical pixels."""
        self._target_size, self._pixel_ratio = size * pixel_ratio, pixel_ratio
        pixel_count = sum(_estimate_pixel_count(photo, self._target_size) for photo in photos)
        capacity = round(CACHE_SIZE_FACTOR * BYTES_PER_PIXEL * pixel_count)
        self._max_cache_bytes = max(MIN_CACHE_BYTES, capacity)
        self._thumbnail_queue, self._original_queue = deque(photos), deque()
        for photo in reversed(photos):
            if photo.content_hash in self._cache:
                self._cache.move_to_end(photo.content_hash)
        self._process_queues()

    def _process_queues(self) -> None:
        while self._thumbnail_queue and len(self._loading_hashes) < THREAD_COUNTS["thumbnails"]:
            photo = self._thumbnail_queue.popleft()
            entry = self._cache.get(photo.content_hash)
            if not entry or entry.target_size != self._target_size:
                self._start_load(photo, use_original=False)
            elif entry.is_upscaled:
                self._original_queue.append(photo)
        while self._original_queue and not self._loading_hashes:
            self._start_load(self._original_queue.popleft(), use_original=True)

    def _start_load(self, photo: PhotoRow, use_original: bool) -> None:
        if photo.content_hash in self._loading_hashes or self.has_failed(photo):
            return
        self._loading_hashes.add(photo.content_hash)
        previews = self._controller.previews
        self._controller.task_pool.submit(
            partial(read_thumbnail, previews, photo, self._target_size, use_original),
            on_result=partial(self._on_loaded, photo, self._target_size, self._pixel_ratio),
            on_error=partial(self._on_load_error, photo),
            queue="thumbnails",
        )

    def _on_loaded(
        self, photo: PhotoRow, target_size: QSize, pixel_ratio: float, thumbnail: Thumbnail | None
    ) -> None:
        self._loading_hashes.remove(photo.content_hash)
        if thumbnail is None:
            self._failed_ids.add(photo.id)
        else:
            thumbnail.image.setDevicePixelRatio(pixel_ratio)
            pixmap = QPixmap.fromImage(thumbnail.image)
            self._store_entry(photo, CacheEntry(pixmap, target_size, thumbnail.is_upscaled))
            if target_size != self._target_size:
                self._thumbnail_queue.append(photo)
            elif thumbnail.is_upscaled:
                self._original_queue.append(photo)
        self.thumbnail_loaded.emit()
        self._process_queues()

    def _store_entry(self, photo: PhotoRow, entry: CacheEntry) -> None:
        self._cache_bytes += _count_bytes(entry.pixmap) - _count_bytes(self.get_pixmap(photo))
        self._cache[photo.content_hash] = entry
        while self._cache_bytes > self._max_cache_bytes:
            _, evicted = self._cache.popitem(last=False)
            self._cache_bytes -= _count_bytes(evicted.pixmap)

    def _on_load_error(self, photo: PhotoRow, error: Exception) -> None:
        """Show no banner: every visible photo may fail, and the Problems page lists the errors."""
        format_error(error)  # Logs `error` if it is unexpected.
        self._on_loaded(photo, self._target_size, self._pixel_ratio, None)

    def _on_library_changed(self, changes: ChangeSet, urgent: bool) -> None:
        """Allow another attempt for the photos that `changes` may have made readable."""
        self._failed_ids = set() if changes.directories else self._failed_ids - changes.photo_ids


def _estimate_pixel_count(photo: PhotoRow, target_size: QSize) -> int:
    size = target_size
    if photo.width and photo.height:
        size = QSize(photo.width, photo.height).scaled(size, Qt.AspectRatioMode.KeepAspectRatio)
    return size.width() * size.height()


def _count_bytes(pixmap: QPixmap | None) -> int:
    return BYTES_PER_PIXEL * pixmap.width() * pixmap.height() if pixmap else 0
