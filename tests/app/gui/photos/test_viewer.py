import pytest
from PySide6.QtCore import QPoint

from tests.fixtures.images import make_image, save_image


@pytest.fixture
def viewer_driver(open_pictures, pictures):
    for number in range(6):
        image = make_image(number, (600, 400) if number == 1 else (1200, 800))
        save_image(pictures / f"p{number}.jpg", image, f"2024:05:04 10:{59 - number}:00")
    return open_pictures()


def get_shown_names(viewer):
    return [pane.name_label.text() for pane in viewer.panes if pane.isVisible()]


def test_viewer_is_dark_with_filmstrip_and_full_screen(viewer_driver):
    driver, viewer, window = viewer_driver, viewer_driver.viewer, viewer_driver.window
    driver.context.theme.set_choice("light")
    driver.select_photos("p0")
    driver.press_keys("Return")
    assert viewer.image_view.grab().toImage().pixelColor(2, 2).lightness() < 30
    assert viewer.filmstrip.get_tile(2).pixmap is not None
    driver.click_widget(viewer.filmstrip, viewer.filmstrip.get_tile_rect(2).center())
    assert get_shown_names(viewer) == ["p2.jpg"] and driver.selected_stems == ["p2"]

    driver.press_keys("F6", "F11")
    assert window.isFullScreen() and not viewer.filmstrip.isVisible()
    assert viewer.mapTo(window, QPoint()) == QPoint() and viewer.size() == window.size()
    driver.press_keys("Right", "3")
    assert get_shown_names(viewer) == ["p3.jpg"]
    assert viewer.active_pane.mark_bar.accessibleDescription() == "3 stars"
    driver.press_keys("Esc")
    assert not window.isFullScreen() and driver.state.viewer_open
    assert viewer.width() < window.width()

    driver.press_keys("F11", "T")
    assert not window.isFullScreen() and driver.tag_panel.line_edit.hasFocus()
    driver.press_keys("Esc", "F11", "Return")
    assert not viewer.isVisible() and driver.grid.hasFocus()


def test_comparison_links_zoom_and_edits_active_photo(viewer_driver):
    driver, viewer = viewer_driver, viewer_driver.viewer
    driver.select_photos("p0", "p1")
    driver.press_keys("C")
    assert get_shown_names(viewer) == ["p0.jpg", "p1.jpg"] and driver.selected_stems == ["p1"]
    left, right = (pane.image_view for pane in viewer.panes)
    assert left.mapToGlobal(QPoint(left.width(), 0)).x() <= right.mapToGlobal(QPoint()).x()

    driver.press_keys("+", "+", "+")
    magnification, initial_x, _ = right.get_framing()
    driver.press_keys("Shift+Left", "Shift+Left", "Shift+Left")
    framing = right.get_framing()
    assert magnification == pytest.approx(1.5**3) and framing.x < initial_x - 0.02
    assert left.get_framing() == pytest.approx(framing, abs=0.01)

    driver.press_keys("X", "Right")
    assert get_shown_names(viewer) == ["p0.jpg", "p2.jpg"]
    assert right.get_framing() == pytest.approx(framing, abs=0.02)
    assert right.image.width() == 1200
    driver.click_widget(left.viewport())
    driver.press_keys("P")
    assert [driver.grid.get_item(row).photo.flag for row in range(3)] == ["pick", "reject", None]
    driver.press_keys("Right", "Right")
    assert get_shown_names(viewer) == ["p3.jpg", "p2.jpg"]
    driver.press_keys("Down", "C")
    assert get_shown_names(viewer) == ["p2.jpg"]

    driver.press_keys("Esc", "Ctrl+A", "C")
    assert get_shown_names(viewer) == ["p0.jpg", "p1.jpg", "p2.jpg", "p3.jpg"]
