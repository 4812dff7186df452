from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.catalog.photos.timeline_queries import ASPECT_SCALE, MAX_ASPECT, MIN_ASPECT
from app.gui.state.date_labels import format_day_range
from app.gui.state.grid_geometry import MARGIN
from app.gui.state.justified_geometry import JustifiedGeometry
from app.usecases.browsing.timeline import Timeline, split_by_date, split_into_blocks


def create_timeline(aspects, days=None):
    sections = split_by_date(range(len(days)), days) if days else []
    return Timeline(bytes(aspects), sections, split_into_blocks(bytes(aspects), sections))


@given(
    st.lists(st.tuples(st.integers(MIN_ASPECT, MAX_ASPECT), st.integers(1, 4)), min_size=1),
    st.integers(1, 30),
    st.integers(200, 3000),
    st.integers(88, 336),
    st.sampled_from([0, 38]),
)
def test_cells_are_ordered_disjoint_and_found(photos, repeat_count, width, height, caption_height):
    aspects = [aspect for aspect, _ in photos] * repeat_count
    days = sorted([20200101 + 10_000 * year for _, year in photos] * repeat_count)
    geometry = JustifiedGeometry(create_timeline(aspects, days), width, height, caption_height)
    boxes = [geometry.get_cell_box(index) for index in range(len(aspects))]
    for index, box in enumerate(boxes):
        assert box.x >= MARGIN and box.x + box.width <= width - MARGIN
        assert box.height > caption_height and box.y + box.height <= geometry.height
        assert geometry.get_index_at(box.x + box.width - 1, box.y + box.height - 1) == index
        assert index in geometry.get_visible_range(box.y, box.y)
    for box, next_box in pairwise(boxes):
        is_adjacent = (next_box.x, next_box.y) == (box.x + box.width, box.y)
        assert is_adjacent or (next_box.x == MARGIN and next_box.y >= box.y + box.height)


@pytest.mark.parametrize("width", [650, 1000, 1900])
def test_rows_fill_width_and_keep_proportions(width):
    aspects = [(85, 96, 48, 113, 85)[index * index % 13 % 5] for index in range(1000)]
    geometry = JustifiedGeometry(create_timeline(aspects), width, 144, 0)
    boxes = [geometry.get_cell_box(index) for index in range(len(aspects))]
    assert set({box.y: box.x + box.width for box in boxes}.values()) == {width - MARGIN}
    for box, aspect in zip(boxes, aspects, strict=True):
        assert box.width / box.height == pytest.approx(aspect / ASPECT_SCALE, rel=0.05)


def test_vertical_neighbor_is_nearest_cell_of_next_row():
    geometry = JustifiedGeometry(create_timeline([192, 64, 64, 64, 64, 64]), 416, 100, 0)
    assert [geometry.get_vertical_neighbor(index, 1) for index in (0, 1, 3)] == [3, 5, 5]
    assert [geometry.get_vertical_neighbor(index, -1) for index in (1, 4, 5)] == [0, 0, 1]


def test_sparse_days_share_section_within_year():
    days = [20240817] * 12 + [20240809, 20240803] + [20240801] * 12 + [20240501, 20240301, 20231231]
    sections = split_by_date(range(len(days)), days)
    assert [(s.start, format_day_range(s.first_day, s.last_day)) for s in sections] == [
        (0, "Saturday, 17 August 2024"),
        (12, "3 – 9 August 2024"),
        (14, "Thursday, 1 August 2024"),
        (26, "March – May 2024"),
        (28, "Sunday, 31 December 2023"),
    ]


@pytest.mark.parametrize(
    ("first_day", "last_day", "expected"),
    [
        (19680000, 19680000, "1968"),
        (19680700, 19680700, "July 1968"),
        (19680700, 19680721, "July 1968"),
        (19680000, 19680721, "1968"),
        (0, 0, "No date"),
    ],
)
def test_partial_dates_are_named_at_their_precision(first_day, last_day, expected):
    assert format_day_range(first_day, last_day) == expected
