"""Loads the pictures of faces on pool threads, and keeps the recent ones."""

from collections import OrderedDict, deque
from collections.abc import Iterable
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage, QPixmap

from app.catalog.faces.records import FaceRef
from app.gui.concurrency.task_pool import THREAD_COUNTS
from app.gui.grid.jpeg_decoding import decode_jpeg
from app.gui.library_controller import LibraryController

#: About 50 MB, and several screens of faces.
MAX_CACHED_COUNT = 500


class CropLoader(QObject):
    """Only a few loads are in flight at a time, so faces that scroll away are never loaded."""

    crop_loaded = Signal()

    def __init__(self, controller: LibraryController, parent: QObject) -> None:
        super().__init__(parent)
        self._controller = controller
        #: A null pixmap marks a face that could not be loaded.
        self._cache: OrderedDict[FaceRef, QPixmap] = OrderedDict()
        self._queue: deque[FaceRef] = deque()
        self._loading: set[FaceRef] = set()

    def get_pixmap(self, ref: FaceRef) -> QPixmap | None:
        pixmap = self._cache.get(ref)
        return None if pixmap is None or pixmap.isNull() else pixmap

    def request_crops(self, refs: Iterable[FaceRef]) -> None:
        """Load `refs` in order, replacing any earlier request."""
        self._queue = deque(refs)
        self._process_queue()

    def _process_queue(self) -> None:
        while self._queue and len(self._loading) < THREAD_COUNTS["thumbnails"]:
            if (ref := self._queue.popleft()) in self._cache:
                self._cache.move_to_end(ref)
            elif ref not in self._loading:
                self._loading.add(ref)
                self._controller.task_pool.submit(
                    partial(self._read_crop, ref),
                    on_result=partial(self._on_loaded, ref),
                    on_error=partial(self._on_error, ref),
                    queue="thumbnails",
                )

    def _read_crop(self, ref: FaceRef) -> QImage:
        return decode_jpeg(self._controller.previews.load_face_crop(ref))

    def _on_loaded(self, ref: FaceRef, image: QImage) -> None:
        self._loading.remove(ref)
        self._cache[ref] = QPixmap.fromImage(image)
        if len(self._cache) > MAX_CACHED_COUNT:
            self._cache.popitem(last=False)
        self.crop_loaded.emit()
        self._process_queue()

    def _on_error(self, ref: FaceRef, error: Exception) -> None:
        self._controller.task_pool.report_error(error)
        self._on_loaded(ref, QImage())
