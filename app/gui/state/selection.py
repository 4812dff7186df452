"""The listed photo ids, the selected rows and the cursor."""

from collections.abc import Sequence
from itertools import compress


class Selection:
    """Selected rows of `photo_ids`, one mask byte per row, so selecting a million is a memset.

    `cursor` is the row that keyboard navigation starts from. It is None until a row is selected.
    """

    def __init__(self) -> None:
        self.photo_ids: Sequence[int] = ()
        self.cursor: int | None = None
        #: A refresh removed the cursor's photo, and the cursor has not moved since.
        self.has_advanced = False
        self._anchor_row = 0
        self._mask = bytearray()

    def __len__(self) -> int:
        return self._mask.count(1)

    @property
    def cursor_photo_id(self) -> int | None:
        return None if self.cursor is None else self.photo_ids[self.cursor]

    @property
    def primary_photo_id(self) -> int | None:
        """The target of single-photo actions: the cursor if selected, else the first selected."""
        if self.cursor is not None and self.is_selected(self.cursor):
            return self.photo_ids[self.cursor]
        first_row = self._mask.find(1)
        return None if first_row < 0 else self.photo_ids[first_row]

    def is_selected(self, row: int) -> bool:
        return bool(self._mask[row])

    def get_selected_ids(self) -> Sequence[int]:
        """Return a snapshot of the selected photo ids, in list order."""
        start, stop = self._mask.find(1), self._mask.rfind(1) + 1
        if start < 0:
            return ()
        if self._mask.find(0, start, stop) < 0:
            return self.photo_ids[start:stop]
        return list(compress(self.photo_ids[start:stop], self._mask[start:stop]))

    def select_row(self, row: int) -> None:
        """Select only `row`."""
        self.clear()
        self.toggle_row(row)

    def toggle_row(self, row: int) -> None:
        self._mask[row] ^= 1
        self._anchor_row = row
        self.set_cursor(row)

    def select_range(self, start: int, stop: int, *, additive: bool = False) -> None:
        """Select the rows from `start` up to `stop`. With `additive`, keep the selected rows."""
        self.cursor = self._anchor_row = stop - 1
        self.extend_to_row(start, additive=additive)

    def set_cursor(self, row: int) -> None:
        """Move the cursor to `row` without changing the selected rows."""
        self.cursor, self.has_advanced = row, False

    def extend_to_row(self, row: int, *, additive: bool = False) -> None:
        """Select the range from the anchor to `row`. With `additive`, keep the selected rows."""
        if self.cursor is None:
            self._anchor_row = row
        if not additive:
            self.clear()
        first_row, last_row = sorted((self._anchor_row, row))
        self._mask[first_row : last_row + 1] = b"\1" * (last_row + 1 - first_row)
        self.set_cursor(row)

    def select_all(self) -> None:
        self._mask = bytearray(b"\1") * len(self.photo_ids)
        if self.cursor is None and self.photo_ids:
            self.cursor = 0

    def invert(self) -> None:
        self._mask = self._mask.translate(bytes.maketrans(b"\0\1", b"\1\0"))
        if self.cursor is None and self.photo_ids:
            self.cursor = 0

    def clear(self) -> None:
        self._mask = bytearray(len(self.photo_ids))

    def reset(self, photo_ids: Sequence[int]) -> None:
        """Replace the list with `photo_ids`, with no selection and no cursor."""
        self.photo_ids, self.cursor, self._anchor_row = photo_ids, None, 0
        self.has_advanced = False
        self.clear()

    def update_photo_ids(self, photo_ids: Sequence[int]) -> None:
        """Replace the list with a newer result of the same search, keeping the selected photos.

        If the only selected photo has left the list, select the photo now at its row, so that
        consecutive corrections need no navigation key between them.
        """
        if photo_ids == self.photo_ids:
            return
        selected_ids = self.get_selected_ids()
        cursor_photo_id, previous_row = self.cursor_photo_id, self.cursor
        had_advanced = self.has_advanced
        self.reset(photo_ids)
        if cursor_photo_id is None or previous_row is None or not photo_ids:
            return
        try:
            row = photo_ids.index(cursor_photo_id)
            self.has_advanced = had_advanced
        except ValueError:
            row = min(previous_row, len(photo_ids) - 1)
            self.has_advanced = True
        self.cursor = self._anchor_row = row
        if len(selected_ids) == 1 and selected_ids[0] == cursor_photo_id:
            self._mask[row] = 1
        elif selected_ids:
            self._mask = bytearray(map(set(selected_ids).__contains__, photo_ids))
