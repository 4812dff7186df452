"""Prefetches the rows and tags of the photos near a grid's viewport."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from PySide6.QtCore import QObject, Signal

from app.catalog.change_set import ChangeSet
from app.catalog.photos.queries import PhotoRow
from app.gui.concurrency.coalescing_query import CoalescingQuery
from app.gui.library_controller import LibraryController
from app.usecases.browsing.places import get_photo_places
from app.usecases.browsing.queries import get_photo_rows, get_visible_tags
from engine.decoding.file_types import is_raw


@dataclass(frozen=True, slots=True)
class GridItem:
    """A photo and the names of its tags. `suggested_tags` is in descending order of score."""

    photo: PhotoRow
    user_tags: tuple[str, ...]
    suggested_tags: tuple[str, ...]
    #: The name of the place, or "".
    place: str

    @property
    def name(self) -> str:
        return PurePath(self.photo.path).name

    @property
    def caption(self) -> str:
        return ", ".join((*(f"✓ {name}" for name in self.user_tags), *self.suggested_tags))

    @property
    def status_text(self) -> str:
        if self.photo.offline:
            return "Offline"
        if self.photo.missing:
            return "Missing"
        return "+ RAW" if any(map(is_raw, self.photo.paired_paths)) else ""


class MetadataLoader(QObject):
    items_loaded = Signal()

    def __init__(self, controller: LibraryController, parent: QObject) -> None:
        super().__init__(parent)
        self._library = controller.library
        self._items: dict[int, GridItem] = {}
        self._requested_ids: tuple[int, ...] = ()
        self._query = CoalescingQuery(controller.task_pool, self)
        self._query.submit(self._read_items, self._store_items)
        controller.library_changed.connect(self._on_library_changed)

    def get_item(self, photo_id: int) -> GridItem | None:
        return self._items.get(photo_id)

    def request_items(
        self, visible_ids: Sequence[int], nearby_ids: Sequence[int], prefetch_ids: Sequence[int]
    ) -> None:
        """Load all of `prefetch_ids` unless all of `nearby_ids` are already requested.

        Each argument is a superset of the previous one. If fewer than half of `visible_ids` are
        loaded, as after a search or a jump, load only those first.
        """
        loaded_count = sum(photo_id in self._items for photo_id in visible_ids)
        if 2 * loaded_count < len(visible_ids):
            nearby_ids = prefetch_ids = visible_ids
        if not set(nearby_ids).issubset(self._requested_ids):
            self._requested_ids = tuple(prefetch_ids)
            self._query.refresh(urgent=True)

    def _read_items(self) -> dict[int, GridItem]:
        """Read the requested items from the catalog. Runs on a pool thread."""
        photo_ids = self._requested_ids
        tags_by_photo = get_visible_tags(self._library, photo_ids)
        places = get_photo_places(self._library, photo_ids)
        items = {}
        for photo in get_photo_rows(self._library, photo_ids):
            tags = tags_by_photo.get(photo.id, ())
            place = places[photo.id].place if photo.id in places else None
            items[photo.id] = GridItem(
                photo,
                user_tags=tuple(name for name, source in tags if source != "model"),
                suggested_tags=tuple(name for name, source in tags if source == "model"),
                place=place.label if place else "",
            )
        return items

    def _store_items(self, items: dict[int, GridItem]) -> None:
        if items != self._items:
            self._items = items
            self.items_loaded.emit()

    def _on_library_changed(self, changes: ChangeSet, urgent: bool) -> None:
        affects_all = changes.all_photos or changes.vocabulary or changes.directories
        if affects_all or not changes.photo_ids.isdisjoint(self._requested_ids):
            self._query.refresh(urgent)
