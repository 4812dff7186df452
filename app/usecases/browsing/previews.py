"""Thumbnails, previews and camera details for the window, loaded without the worker."""

import logging
import threading
from typing import NamedTuple, Self

from app.catalog.faces.records import FaceRef
from app.catalog.file_errors import is_undecodable
from app.catalog.photos.queries import PhotoRow, get_photo_rows
from app.catalog.photos.repository import set_perceptual_hashes
from app.files.decoder_tasks import (
    read_camera_details,
    read_face_crop,
    read_preview,
    read_thumbnail,
)
from app.files.thumbnail_cache import ThumbnailCache
from app.usecases.library import Library
from engine.decoding.errors import TaskFailure
from engine.errors import TagwrightError
from engine.system.process_pool import PoolClosedError, ProcessPool, get_usable_core_count

_MAX_THUMBNAIL_WORKERS = 4
_PREVIEW_WORKER_COUNT = 2
# Perceptual hashes are a by-product of thumbnails, so a background thread writes them in batches.
_FLUSH_INTERVAL_SECONDS = 2.0

logger = logging.getLogger(__name__)


class PreviewImage(NamedTuple):
    """An upright sRGB image. `rgb` has three bytes per pixel and no row padding."""

    width: int
    height: int
    rgb: bytes


class PreviewLoader:
    """Thread-safe, with blocking methods. Close it before the library."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._cache = ThumbnailCache(library.directories.thumbnails)
        self._crop_cache = ThumbnailCache(library.directories.face_crops)
        self._thumbnail_pool = ProcessPool(min(get_usable_core_count(), _MAX_THUMBNAIL_WORKERS))
        # A separate pool, so that the viewed photo does not queue behind a page of thumbnails.
        self._preview_pool = ProcessPool(_PREVIEW_WORKER_COUNT)
        self._lock = threading.Lock()
        self._permanently_failed: set[str] = set()
        self._pending_hashes: dict[str, bytes] = {}
        self._flush_thread: threading.Thread | None = None
        self._closed = threading.Event()

    def load_thumbnail(self, row: PhotoRow) -> bytes | None:
        """Return a JPEG, or None if unavailable. The cache also serves offline photos."""
        if cached_jpeg := self._cache.get(row.content_hash):
            return cached_jpeg
        if row.missing or row.offline or row.content_hash in self._permanently_failed:
            return None
        with self._library.catalog.read() as connection:
            if is_undecodable(connection, row.id):
                return None
        try:
            result = self._thumbnail_pool.call(read_thumbnail, row.path, row.content_hash)
        except PoolClosedError:
            return None
        if isinstance(result, TaskFailure):
            if result.permanent:
                self._permanently_failed.add(row.content_hash)
            return None
        jpeg, perceptual_hash = result
        self._cache.put(row.content_hash, jpeg)
        self._enqueue_hash(row.content_hash, perceptual_hash)
        return jpeg

    def load_preview(
        self, row: PhotoRow, long_side: int | None, time_ms: int | None = None
    ) -> PreviewImage:
        """Decode the photo, downscaled to at most `long_side` pixels. None means full size.

        A video gives its frame at `time_ms`, or by default its poster frame.
        """
        if row.missing or row.offline:
            reason = "its drive is offline" if row.offline else "the file is missing"
            raise TagwrightError(f"Cannot show {row.path}: {reason}.")
        result = self._preview_pool.call(read_preview, row.path, long_side, time_ms)
        if isinstance(result, TaskFailure):
            raise TagwrightError(f"Cannot show {row.path}: {result.error_message}.")
        width, height, rgb = result
        return PreviewImage(width, height, rgb)

    def load_face_crop(self, ref: FaceRef) -> bytes | None:
        """Return a JPEG of the face, or None if unavailable."""
        with self._library.catalog.read() as connection:
            if not (rows := get_photo_rows(connection, [ref.photo_id])):
                return None
        (row,) = rows
        key = f"{row.content_hash}-{ref.box:x}"
        if (cached_jpeg := self._crop_cache.get(key)) or row.missing or row.offline:
            return cached_jpeg
        try:
            result = self._thumbnail_pool.call(read_face_crop, row.path, ref.box)
        except PoolClosedError:
            return None
        if isinstance(result, TaskFailure):
            return None
        self._crop_cache.put(key, result)
        return result

    def load_camera_details(self, row: PhotoRow) -> list[tuple[str, str]]:
        """Return (label, text) for the camera, lens and exposure. Empty if unavailable."""
        if row.missing or row.offline:
            return []
        try:
            result = self._preview_pool.call(read_camera_details, row.path)
        except PoolClosedError:
            return []
        return [] if isinstance(result, TaskFailure) else result

    def close(self) -> None:
        """Unblock pending calls and flush the pending perceptual hashes."""
        with self._lock:
            self._closed.set()
        self._thumbnail_pool.close()
        self._preview_pool.close()
        if self._flush_thread:
            self._flush_thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _enqueue_hash(self, content_hash: str, perceptual_hash: bytes) -> None:
        with self._lock:
            self._pending_hashes[content_hash] = perceptual_hash
            if self._flush_thread is None and not self._closed.is_set():
                self._flush_thread = threading.Thread(
                    target=self._run_flush_loop, name="perceptual-hashes", daemon=True
                )
                self._flush_thread.start()

    def _run_flush_loop(self) -> None:
        is_closed = False
        while not is_closed:
            is_closed = self._closed.wait(_FLUSH_INTERVAL_SECONDS)
            with self._lock:
                hashes, self._pending_hashes = self._pending_hashes, {}
            try:
                if hashes:
                    with self._library.catalog.write() as connection:
                        set_perceptual_hashes(connection, hashes)
            except TagwrightError as error:
                logger.warning("Cannot save perceptual hashes; a scan will record them. %s", error)
