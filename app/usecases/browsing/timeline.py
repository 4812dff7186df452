"""Divides a list of photos into the dated or grouped sections of a timeline."""

import threading
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

from app.catalog.photos.timeline_queries import ASPECT_SCALE, LayoutIndex, read_layout_index
from app.usecases.library import Library
lazy from app.usecases.culling.best_photo import BestPhoto, suggest_best_photos

#: Days with fewer photos share a section, so that a sparse library still fills its rows.
MIN_DAY_SIZE = 12
#: A section with fewer photos continues into the next month.
MIN_MONTH_SIZE = 5
#: A view lays out one block at a time, so this bounds the work of a frame.
MAX_BLOCK_SIZE = 256
#: A longer list is laid out from a cached index of the whole library.
MAX_UNCACHED_COUNT = 5000
#: Mapping this many ids holds the GIL for about a millisecond.
_CHUNK_SIZE = 20_000
#: The photos of a group get cells of one shape, which leaves room for their directories.
_GROUP_ASPECT = ASPECT_SCALE * 3 // 2


class Section(NamedTuple):
    """The photos from index `start` to `stop`. Days are YYYYMMDD, with 00 for an unknown part."""

    start: int
    stop: int
    first_day: int
    last_day: int
    #: Set for a group of duplicates or a burst.
    best: BestPhoto | None = None


class Block(NamedTuple):
    """Photos that fill whole rows. `section` is set if the block begins that section."""

    start: int
    stop: int
    aspect_sum: int
    section: Section | None


@dataclass(frozen=True, slots=True)
class Timeline:
    #: Each listed photo's width / height, times `ASPECT_SCALE`.
    aspects: bytes = b""
    #: Empty if the order of the list has no headings.
    sections: Sequence[Section] = ()
    blocks: Sequence[Block] = ()
    #: "duplicate" or "burst" if the sections are groups, else "".
    group_kind: str = ""


class TimelineBuilder:
    """Thread-safe. Call `invalidate` after a change that sets `ChangeSet.directories`."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._lock = threading.Lock()
        self._version = 0
        self._cached: tuple[int, LayoutIndex] | None = None

    def invalidate(self) -> None:
        self._version += 1

    def build_timeline(self, photo_ids: Sequence[int], *, is_sorted_by_date: bool) -> Timeline:
        """Return the timeline of `photo_ids`, with date sections if `is_sorted_by_date`."""
        try:
            return self._build_from_index(photo_ids, is_sorted_by_date)
        except IndexError:  # A scan added photos and has not reported them yet.
            self.invalidate()
            return self._build_from_index(photo_ids, is_sorted_by_date)

    def build_group_timeline(
        self, photo_ids: Sequence[int], group_kind: str, group_numbers: Mapping[int, int]
    ) -> Timeline:
        """Return a section for each run of `photo_ids` with one value in `group_numbers`."""
        groups = [
            list(run) for _, run in groupby(photo_ids, lambda id_: group_numbers.get(id_, -id_))
        ]
        with self._library.catalog.read() as connection:
            days = read_layout_index(connection, photo_ids).days
        sections, start = [], 0
        for group, best in zip(groups, suggest_best_photos(self._library, groups), strict=True):
            day = days[best.photo_id]
            sections.append(Section(start, start + len(group), day, day, best))
            start += len(group)
        aspects = bytes([_GROUP_ASPECT]) * len(photo_ids)
        return Timeline(aspects, sections, split_into_blocks(aspects, sections), group_kind)

    def _build_from_index(self, photo_ids: Sequence[int], is_sorted_by_date: bool) -> Timeline:
        index = self._get_index(photo_ids)
        aspects = b"".join(
            bytes(map(index.aspects.__getitem__, photo_ids[start : start + _CHUNK_SIZE]))
            for start in range(0, len(photo_ids), _CHUNK_SIZE)
        )
        sections = split_by_date(photo_ids, index.days) if is_sorted_by_date else []
        return Timeline(aspects, sections, split_into_blocks(aspects, sections))

    def _get_index(self, photo_ids: Sequence[int]) -> LayoutIndex:
        if len(photo_ids) <= MAX_UNCACHED_COUNT:
            with self._library.catalog.read() as connection:
                return read_layout_index(connection, photo_ids)
        with self._lock:
            if self._cached is None or self._cached[0] != self._version:
                version = self._version
                with self._library.catalog.read() as connection:
                    self._cached = version, read_layout_index(connection, None)
            return self._cached[1]


def split_by_date(photo_ids: Sequence[int], days: Sequence[int]) -> list[Section]:
    """Return the sections of `photo_ids`, which are sorted by `days[id]` in either direction."""
    sections: list[Section] = []
    previous_day = 0
    for start, stop, day in _iter_days(photo_ids, days):
        if sections and _continues_section(sections[-1], previous_day, day, stop - start):
            last = sections[-1]
            sections[-1] = Section(
                last.start, stop, min(last.first_day, day), max(last.last_day, day)
            )
        else:
            sections.append(Section(start, stop, day, day))
        previous_day = day
    return sections


def split_into_blocks(aspects: bytes, sections: Sequence[Section]) -> list[Block]:
    """Divide each of `sections`, or the whole list if there are none, into even blocks."""
    spans: list[tuple[int, int, Section | None]] = [
        (section.start, section.stop, section) for section in sections
    ]
    blocks = []
    for start, stop, section in spans or [(0, len(aspects), None)]:
        if count := -((start - stop) // MAX_BLOCK_SIZE):
            bounds = (start + (stop - start) * part // count for part in range(count + 1))
            blocks += [
                Block(first, end, sum(aspects[first:end]), section if first == start else None)
                for first, end in pairwise(bounds)
            ]
    return blocks


def _iter_days(photo_ids: Sequence[int], days: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """Yield (start, stop, day) for each day. Bisection visits a fraction of a long list."""
    start = 0
    while start < len(photo_ids):
        day = days[photo_ids[start]]
        stop = bisect_left(photo_ids, True, start + 1, key=lambda id_: days[id_] != day)
        yield start, stop, day
        start = stop


def _continues_section(section: Section, previous_day: int, day: int, day_size: int) -> bool:
    if previous_day // 10_000 != day // 10_000 or day_size >= MIN_DAY_SIZE:
        return False
    is_same_month = previous_day // 100 == day // 100
    return section.stop - section.start < (MIN_DAY_SIZE if is_same_month else MIN_MONTH_SIZE)
