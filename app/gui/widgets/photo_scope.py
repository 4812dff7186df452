"""The choice of photos that an export or an XMP write applies to."""

from collections.abc import Sequence

from app.gui.browser_state import BrowserState
from app.gui.widgets.controls import ComboBox
from app.usecases.formatting import format_count


class PhotoScopeComboBox(ComboBox):
    """Chooses the whole library, the search results or the selection, as of its creation."""

    def __init__(self, state: BrowserState) -> None:
        super().__init__("Photos", {})
        selected_ids, result_ids = state.selection.get_selected_ids(), state.selection.photo_ids
        scopes: dict[str, Sequence[int] | None] = {"The whole library": None}
        if state.view.is_filtered and result_ids:
            scopes[f"This search: {format_count(len(result_ids), 'photo')}"] = result_ids
        if len(selected_ids) == 1:
            scopes["The selected photo"] = selected_ids
        elif selected_ids:
            scopes[f"The {len(selected_ids):,} selected photos"] = selected_ids
        self._scopes = list(scopes.values())
        self.addItems(list(scopes))
        self.setCurrentIndex(len(scopes) - 1)

    @property
    def photo_ids(self) -> Sequence[int] | None:
        """The ids in the chosen scope, or None for the whole library."""
        return self._scopes[self.currentIndex()]

    def add_scope(self, label: str, photo_ids: Sequence[int]) -> None:
        self._scopes.append(photo_ids)
        self.addItem(label)
