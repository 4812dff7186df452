"""The views that Back and Forward step through, and the stored form of one."""

import json
from dataclasses import asdict, dataclass, field

from app.gui.state.view_state import SORT_ORDERS, NamedFilter, ViewState

MAX_ENTRY_COUNT = 100


@dataclass(slots=True, eq=False)
class HistoryEntry:
    """A view, with the photos that were at the top and selected when the user left it."""

    view: ViewState = field(default_factory=ViewState)
    top_photo_id: int | None = None
    selected_photo_id: int | None = None


class ViewHistory:
    def __init__(self, first_entry: HistoryEntry) -> None:
        self._entries, self._index = [first_entry], 0

    @property
    def current_entry(self) -> HistoryEntry:
        return self._entries[self._index]

    def can_step(self, offset: int) -> bool:
        return 0 <= self._index + offset < len(self._entries)

    def move_by(self, offset: int) -> None:
        if self.can_step(offset):
            self._index += offset

    def record_view(self, view: ViewState) -> None:
        """Append `view` and drop the later entries, unless it only reorders the current entry."""
        if view.filter_key == self.current_entry.view.filter_key:
            self.current_entry.view = view
        else:
            entries = [*self._entries[: self._index + 1], HistoryEntry(view)]
            self._entries = entries[-MAX_ENTRY_COUNT:]
            self._index = len(self._entries) - 1


def serialize_entry(entry: HistoryEntry) -> str:
    return json.dumps(asdict(entry))


def parse_entry(text: str) -> HistoryEntry | None:
    """Invert `serialize_entry`. Return None if `text` is empty, damaged or in another format."""
    try:
        values = json.loads(text)
        view_values = values.pop("view")
        for name in ("place", "similar_photo"):
            view_values[name] = view_values[name] and NamedFilter(*view_values[name])
        entry = HistoryEntry(ViewState(**view_values), **values)
        is_valid = isinstance(entry.view.query, str) and entry.view.sort_order in SORT_ORDERS
    except ValueError, TypeError, KeyError, AttributeError:
        return None
    return entry if is_valid else None
