"""Cell positions of a timeline, whose rows are scaled to fill the width.

The height of a block follows from the sum of its aspect ratios alone, so a resize visits no photo.
A block's rows are computed when it is first shown, and scaled together to that height. That
usually crops a photo by a few percent.
"""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import NamedTuple

from app.catalog.photos.timeline_queries import ASPECT_SCALE
from app.gui.state.grid_geometry import MARGIN, Box
from app.usecases.browsing.timeline import Block, Section, Timeline

HEADING_HEIGHT = 42
#: Photos that cover less than this fraction of one row keep the target height.
MIN_STRETCHED_FILL = 0.8
_MAX_CACHED_BLOCKS = 256
_get_start, _get_top = attrgetter("start"), attrgetter("top")


class Line(NamedTuple):
    """One row of cells. Cell `start + n` spans from `edges[n]` to `edges[n + 1]`."""

    start: int
    top: int
    height: int
    edges: list[int]

    @property
    def stop(self) -> int:
        return self.start + len(self.edges) - 1


class JustifiedGeometry:
    """Rows of about `photo_height` plus `caption_height` fill `width`. In pixels."""

    def __init__(
        self, timeline: Timeline, width: int, photo_height: int, caption_height: int
    ) -> None:
        self.timeline, self.width = timeline, width
        self.photo_height, self.caption_height = photo_height, caption_height
        self.cell_count = len(timeline.aspects)
        self.cell_height = photo_height + caption_height
        self._content_width = max(1, width - 2 * MARGIN)
        #: The sum of the aspects that fill one row at `photo_height`.
        self._line_capacity = self._content_width * ASPECT_SCALE / photo_height
        self._block_tops = list(accumulate(map(self._measure_block, timeline.blocks), initial=0))
        self._top_margin = 0 if timeline.sections else MARGIN
        self.height = self._top_margin + self._block_tops[-1] + MARGIN
        self._lines_by_block: dict[int, list[Line]] = {}

    def get_cell_box(self, index: int) -> Box:
        line = self._get_line_of(index)
        left, right = line.edges[index - line.start : index - line.start + 2]
        return Box(left, line.top, right - left, line.height)

    def get_index_at(self, x: int, y: int) -> int | None:
        if not self.cell_count:
            return None
        line = self._get_line_at(y)
        if line.top <= y < line.top + line.height and line.edges[0] <= x < line.edges[-1]:
            return line.start + bisect_right(line.edges, x) - 1
        return None

    def get_visible_range(self, top: int, bottom: int) -> range:
        """Return indices that include every cell in the y range from `top` to `bottom`."""
        if not self.cell_count:
            return range(0)
        return range(self._get_line_at(top).start, self._get_line_at(bottom).stop)

    def get_vertical_neighbor(self, index: int, line_offset: int) -> int:
        """Return the cell `line_offset` rows below `index`, or the first or last of all cells."""
        line, box = self._get_line_of(index), self.get_cell_box(index)
        for _ in range(abs(line_offset)):
            next_index = line.stop if line_offset > 0 else line.start - 1
            if not 0 <= next_index < self.cell_count:
                return min(max(next_index, 0), self.cell_count - 1)
            line = self._get_line_of(next_index)
        column = bisect_right(line.edges, box.x + box.width // 2) - 1
        return min(line.start + column, line.stop - 1)

    def iter_headings(self, top: int, bottom: int) -> Iterator[tuple[Section, Box]]:
        """Yield the headings of the blocks in the y range from `top` to `bottom`."""
        if self.timeline.sections:
            for number in range(self._get_block_at(top), self._get_block_at(bottom) + 1):
                if section := self.timeline.blocks[number].section:
                    y = self._block_tops[number]
                    yield section, Box(MARGIN, y, self._content_width, HEADING_HEIGHT)

    def get_section_top(self, section: Section) -> int:
        return self._block_tops[self._get_block_of(section.start)]

    def get_section_at(self, y: int) -> Section | None:
        if not (sections := self.timeline.sections):
            return None
        start = self.timeline.blocks[self._get_block_at(y)].start
        return sections[bisect_right(sections, start, key=_get_start) - 1]

    def _count_lines(self, block: Block) -> int:
        """Return the number of justified rows, or 0 for one row that does not fill the width."""
        fill = block.aspect_sum / self._line_capacity
        if fill < (1 if self.timeline.group_kind else MIN_STRETCHED_FILL):
            return 0
        return min(round(fill), block.stop - block.start)

    def _measure_block(self, block: Block) -> int:
        height = self.cell_height
        if line_count := self._count_lines(block):
            photo_height = line_count * self._content_width * ASPECT_SCALE / block.aspect_sum
            height = line_count * (round(photo_height) + self.caption_height)
        return height + HEADING_HEIGHT if block.section else height

    def _get_block_of(self, index: int) -> int:
        return bisect_right(self.timeline.blocks, index, key=_get_start) - 1

    def _get_block_at(self, y: int) -> int:
        number = bisect_right(self._block_tops, y - self._top_margin) - 1
        return min(max(number, 0), len(self.timeline.blocks) - 1)

    def _get_line_of(self, index: int) -> Line:
        lines = self._get_lines(self._get_block_of(index))
        return lines[bisect_right(lines, index, key=_get_start) - 1]

    def _get_line_at(self, y: int) -> Line:
        lines = self._get_lines(self._get_block_at(y))
        return lines[max(0, bisect_right(lines, y, key=_get_top) - 1)]

    def _get_lines(self, block_number: int) -> list[Line]:
        if block_number not in self._lines_by_block:
            if len(self._lines_by_block) >= _MAX_CACHED_BLOCKS:
                self._lines_by_block.clear()
            self._lines_by_block[block_number] = self._lay_out_block(block_number)
        return self._lines_by_block[block_number]

    def _lay_out_block(self, number: int) -> list[Line]:
        block = self.timeline.blocks[number]
        top, bottom = (y + self._top_margin for y in self._block_tops[number : number + 2])
        top += HEADING_HEIGHT if block.section else 0
        sums = list(accumulate(self.timeline.aspects[block.start : block.stop], initial=0))
        if not (line_count := self._count_lines(block)):
            edges = [MARGIN + total * self.photo_height // ASPECT_SCALE for total in sums]
            return [Line(block.start, top, bottom - top, edges)]
        spans = list(pairwise(_partition_evenly(sums, line_count)))
        weights = list(
            accumulate((1 / (sums[stop] - sums[start]) for start, stop in spans), initial=0.0)
        )
        scale = (bottom - top - line_count * self.caption_height) / weights[-1]
        tops = [
            top + round(weight * scale) + count * self.caption_height
            for count, weight in enumerate(weights)
        ]
        lines = []
        for (start, stop), (line_top, line_bottom) in zip(spans, pairwise(tops), strict=True):
            edges = [
                MARGIN + (total - sums[start]) * self._content_width // (sums[stop] - sums[start])
                for total in sums[start : stop + 1]
            ]
            lines.append(Line(block.start + start, line_top, line_bottom - line_top, edges))
        return lines


def _partition_evenly(sums: list[int], part_count: int) -> list[int]:
    """Return the bounds of `part_count` non-empty runs of similar total, given prefix `sums`."""
    bounds, item_count = [0], len(sums) - 1
    for remaining in range(part_count, 1, -1):
        start = bounds[-1]
        target = sums[start] + (sums[-1] - sums[start]) / remaining
        stop = bisect_right(sums, target)
        if target - sums[stop - 1] < sums[stop] - target:
            stop -= 1
        bounds.append(min(max(stop, start + 1), item_count - remaining + 1))
    return [*bounds, item_count]
