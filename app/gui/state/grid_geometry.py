"""Cell positions of a grid, computed arithmetically so that cost does not depend on cell count."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

MARGIN = 8
#: Thumbnail height divided by width. Most photos are in landscape orientation.
THUMBNAIL_HEIGHT_RATIO = 0.8
#: The lower bound for a grid that is fitted to its viewport, however few cells it has.
MIN_COLUMN_COUNT = 3


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True, slots=True)
class GridGeometry:
    """Cells of about `target_cell_width` fill `width`. In pixels, from the grid's top left."""

    cell_count: int
    width: int
    target_cell_width: int
    caption_height: int

    @property
    def column_count(self) -> int:
        return max(1, round(self._content_width / self.target_cell_width))

    @property
    def cell_width(self) -> int:
        return max(1, self._content_width // self.column_count)

    @property
    def cell_height(self) -> int:
        return round(self.cell_width * THUMBNAIL_HEIGHT_RATIO) + self.caption_height

    @property
    def height(self) -> int:
        return math.ceil(self.cell_count / self.column_count) * self.cell_height + 2 * MARGIN

    def fit_to_height(self, height: int) -> GridGeometry:
        """Return the geometry with the largest cells that all fit `height`. It may be narrower."""

        def compute_cell_width(column_count: int) -> int:
            row_count = max(1, math.ceil(self.cell_count / column_count))
            return min(
                self._content_width // column_count, self._compute_max_cell_width(row_count, height)
            )

        column_counts = range(MIN_COLUMN_COUNT, max(MIN_COLUMN_COUNT, self.cell_count) + 1)
        column_count = max(column_counts, key=compute_cell_width)
        cell_width = max(1, compute_cell_width(column_count))
        width = column_count * cell_width + 2 * MARGIN
        return replace(self, width=width, target_cell_width=cell_width)

    def compute_capacity(self, row_count: int, height: int) -> int:
        """Return the number of cells that fill the width when `row_count` rows fit `height`."""
        cell_width = max(1, self._compute_max_cell_width(row_count, height))
        return row_count * max(MIN_COLUMN_COUNT, math.ceil(self._content_width / cell_width))

    def get_cell_box(self, index: int) -> Box:
        row, column = divmod(index, self.column_count)
        width, height = self.cell_width, self.cell_height
        return Box(MARGIN + column * width, MARGIN + row * height, width, height)

    def get_vertical_neighbor(self, index: int, line_offset: int) -> int:
        """Return the cell `line_offset` rows below `index`, or the first or last of all cells."""
        return min(max(index + line_offset * self.column_count, 0), self.cell_count - 1)

    def get_index_at(self, x: int, y: int) -> int | None:
        column, row = (x - MARGIN) // self.cell_width, (y - MARGIN) // self.cell_height
        index = row * self.column_count + column
        return index if 0 <= column < self.column_count and 0 <= index < self.cell_count else None

    def get_visible_range(self, top: int, bottom: int) -> range:
        """Return the indices of the cells that intersect the y range from `top` to `bottom`."""
        first_row = max(0, (top - MARGIN) // self.cell_height)
        last_row = (bottom - MARGIN) // self.cell_height
        stop = min(self.cell_count, (last_row + 1) * self.column_count)
        return range(first_row * self.column_count, stop)

    @property
    def _content_width(self) -> int:
        return self.width - 2 * MARGIN

    def _compute_max_cell_width(self, row_count: int, height: int) -> int:
        thumbnail_height = (height - 2 * MARGIN) // row_count - self.caption_height
        return int(thumbnail_height / THUMBNAIL_HEIGHT_RATIO)
