import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

from app.usecases.browsing import timeline
from app.usecases.browsing.queries import get_photo_ids_at
from app.usecases.editing.metadata import edit_metadata
from tests.fixtures.images import make_image, save_dng, save_image


def get_titles(grid):
    return [grid.get_heading(section)[0] for section in grid.timeline.sections]


@pytest.fixture
def dated_driver(open_pictures, pictures):
    """Twelve photos of one day in each of three years. Every third is a portrait."""
    for number in range(36):
        image = make_image(number, (72, 96) if number % 3 == 0 else (96, 72))
        capture_time = f"{2024 - number // 12}:05:04 10:{59 - number}:00"
        save_image(pictures / f"p{number:02}.jpg", image, capture_time)
    return open_pictures()


def test_rows_are_justified_under_date_headings(dated_driver):
    driver, grid = dated_driver, dated_driver.grid
    assert get_titles(grid) == [
        "Saturday, 4 May 2024",
        "Thursday, 4 May 2023",
        "Wednesday, 4 May 2022",
    ]
    rects = [grid.get_cell_rect(row) for row in range(36)]
    assert set({rect.y(): rect.right() for rect in rects}.values()) == {grid.viewport().width() - 9}
    assert rects[0].width() < rects[0].height() < rects[1].width()

    driver.click_widget(grid.viewport(), QPoint(60, rects[0].top() - 15))
    assert driver.selected_stems == [f"p{number:02}" for number in range(12)]
    driver.press_keys("Home", "Down")
    assert grid.get_cell_rect(grid.selection.cursor).top() == rects[0].bottom() + 1

    driver.set_sort_order("Oldest first")
    assert get_titles(grid)[0] == "Wednesday, 4 May 2022"
    driver.set_sort_order("Name, A to Z")
    assert get_titles(grid) == [] and grid.scrubber.get_year_positions() == {}


def test_scrubber_jumps_to_year_and_layout_changes_keep_position(dated_driver):
    driver, grid, scrubber = dated_driver, dated_driver.grid, dated_driver.grid.scrubber
    positions = scrubber.get_year_positions()
    assert list(positions) == [2024, 2023, 2022] and scrubber.width() > 30
    driver.click_widget(scrubber, QPoint(10, positions[2023]))
    assert grid.top_row == 12 and scrubber.month_label.text() == "May 2023"
    assert grid.get_tile(12).pixmap is not None
    driver.press_keys("Ctrl+=", "Ctrl+Shift+N")
    assert grid.top_row == 12
    QTest.mouseMove(scrubber, QPoint(10, 1))
    assert grid.top_row == 12


@pytest.mark.parametrize("max_uncached_count", [0, 1000])
def test_corrected_date_moves_photo_and_undo_returns_it(
    open_pictures, pictures, monkeypatch, max_uncached_count
):
    monkeypatch.setattr(timeline, "MAX_UNCACHED_COUNT", max_uncached_count)
    save_image(pictures / "scan.jpg", 1, "2024:05:04 10:00:00")
    save_image(pictures / "older.jpg", 2, "2020:02:01 10:00:00")
    driver = open_pictures()
    driver.select_photos("scan")
    driver.click_widget(driver.info_panel.fields["taken"].viewport())
    driver.press_keys("Ctrl+A")
    driver.type_text("1968-07")
    driver.press_keys("Return")
    assert driver.listed_stems == ["older", "scan"] and driver.grid.hasFocus()
    assert get_titles(driver.grid) == ["Saturday, 1 February 2020", "July 1968"]
    driver.press_keys("Ctrl+Z")
    assert get_titles(driver.grid) == ["Saturday, 4 May 2024", "Saturday, 1 February 2020"]


def test_badges_and_optional_captions(open_pictures, pictures):
    def describe_photo(library):
        edits = {"rating": 4, "flag": "pick", "label": "red", "place": "Lyon, France"}
        edit_metadata(library, get_photo_ids_at(library, [pictures / "pair.jpg"]), edits)

    save_image(pictures / "pair.jpg", 1, "2024:05:04 12:00:00")
    save_dng(pictures / "pair.dng", 1, "2024:05:04 12:00:00")
    save_dng(pictures / "raw.dng", 2, "2024:05:04 11:00:00")
    save_image(pictures / "plain.jpg", 3, "2024:05:04 10:00:00")
    driver = open_pictures(describe_photo)
    pair, raw, plain = ([b.description for b in driver.grid.get_tile(n).badges] for n in range(3))
    assert pair[:3] == ["Pick", "4 stars", "Label: red"] and pair[3].startswith("Lyon")
    assert (pair[4:], raw, plain) == (["+ RAW"], ["RAW"], [])
    assert driver.grid.get_tile(0).lines == []

    driver.select_photos("pair")
    driver.add_tag("Rex")
    driver.press_keys("Ctrl+Shift+N", "Ctrl+Shift+T")
    driver.close_window()
    driver.open_window()
    assert driver.grid.get_tile(0).lines == ["pair.jpg", "✓ Rex"]


def test_unscored_photo_is_waiting_for_model(open_pictures, pictures):
    save_image(pictures / "new.jpg", 1)
    driver = open_pictures()
    driver.select_photos("new")
    texts = [label.text() for label in driver.tag_panel.findChildren(QLabel) if label.isVisible()]
    assert "Waiting for the model to suggest tags." in texts
