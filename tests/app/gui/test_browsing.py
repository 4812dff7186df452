import os
import shutil
import sys

import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDesktopServices, QDragEnterEvent, QDropEvent, QGuiApplication
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QHeaderView,
    QLineEdit,
    QSlider,
)

from app.gui.pages.page_stack import PageId
from app.gui.pages.photos import library_grid
from app.gui.theme.palette import colors
from app.gui.widgets.empty_state import EmptyState
from tests.fixtures.tiny_model import save_color_image

SHIFT = Qt.KeyboardModifier.ShiftModifier


def drop_path(window, path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path))])
    actions = Qt.DropAction.MoveAction | Qt.DropAction.CopyAction
    for event_type in (QDragEnterEvent, QDropEvent):
        event = event_type(QPointF(500, 300), actions, data, Qt.MouseButton.LeftButton, SHIFT)
        QApplication.sendEvent(window, event)
        assert event.isAccepted() and event.dropAction() == Qt.DropAction.CopyAction


def test_first_run_tags_dropped_directory_and_detects_new_files(
    unopened_driver, tiny_model, photo_directory
):
    (photo_directory / "broken.jpg").write_text("not a picture")
    unopened_driver.open_window()
    welcome = unopened_driver.pages.currentWidget()
    assert (
        welcome.choose_button.isVisible() and "nothing to download" in welcome.download_label.text()
    )
    assert not unopened_driver.actions["export"].isEnabled()

    drop_path(unopened_driver.window, photo_directory)
    unopened_driver.wait_until_idle()
    assert len(unopened_driver.listed_stems) == 20
    unopened_driver.select_photos("dog1")
    assert unopened_driver.get_tag_names("model") == ["Dog"]
    grid, row = unopened_driver.grid, unopened_driver.listed_stems.index("dog1")
    assert grid.get_item(row).caption == "Dog"
    assert grid.get_tile(row).pixmap.toImage().pixelColor(20, 20).red() > 180

    problems = unopened_driver.open_page("problems").table
    assert problems.topLevelItemCount() == 1
    item = problems.topLevelItem(0)
    assert item.text(0).endswith("broken.jpg") and item.text(1)
    unopened_driver.wait_until(
        lambda: unopened_driver.window.navigation_bar.tabs["problems"].badge.text() == "1"
    )

    unopened_driver.open_page("photos")
    unopened_driver.search_photos("car")
    save_color_image(photo_directory / "roads" / "arrived.jpg", "blue", 99)
    unopened_driver.wait_until(lambda: "arrived" in unopened_driver.listed_stems)


def test_first_run_shows_download_size(unopened_driver, monkeypatch):
    monkeypatch.setattr("engine.backbones.download.find_backbone", lambda *_: None)
    unopened_driver.open_window()
    assert "1.5 GB" in unopened_driver.pages.currentWidget().download_label.text()


def test_directory_and_tag_trees_show_counts_and_filter(driver):
    directory_tree, tag_tree = driver.sidebar.tree, driver.tag_tree
    assert [
        driver.find_node(directory_tree, name).count for name in ("Pictures", "pets", "roads")
    ] == [20, 7, 13]
    driver.click_node(directory_tree, "pets")
    assert len(driver.listed_stems) == 7
    driver.click_node(tag_tree, "Animals")
    assert len(driver.listed_stems) == 7
    driver.click_node(tag_tree, "Car")
    assert driver.find_node(tag_tree, "Car").count == 3
    assert driver.listed_stems == [] and driver.empty_state.title_label.text() == "No photos match"
    driver.click_widget(driver.filter_bar.chips[0])
    assert driver.listed_stems == ["car0", "car1", "car2"]
    assert tag_tree.selected_keys == [driver.find_tag("Car").key]


def test_sorting_preserves_selection(driver):
    driver.select_photos("cat1")
    driver.set_sort_order("Name, Z to A")
    assert driver.listed_stems == sorted(
        driver.listed_stems, reverse=True
    ) and driver.selected_stems == ["cat1"]
    driver.search_photos("car")
    for label, descending in (("Surest first", True), ("Least sure first", False)):
        driver.set_sort_order(label)
        scores = []
        for name in driver.listed_stems:
            driver.select_photos(name)
            scores.append(driver.tag_rows[0].score)
        assert scores == sorted(scores, reverse=descending)


def test_selection_by_mouse_and_keyboard(driver):
    driver.select_photos("car0", "car2")
    assert driver.selected_stems == ["car0", "car2"]
    driver.click_photo("cat1", SHIFT)
    assert driver.selected_stems == ["car2", "cat0", "cat1"]
    driver.press_keys("Home", "Right", "Shift+Right", "Ctrl+Right", "Ctrl+Right", "Space")
    assert driver.selected_stems == ["car1", "car2", "cat1"]
    driver.press_keys("Ctrl+I")
    assert len(driver.selected_stems) == 17
    driver.press_keys("Ctrl+A")
    assert driver.toolbar.count_label.text() == "20 photos · 20 selected"
    driver.press_keys("End")
    assert driver.selected_stems == ["dune09"] and driver.grid.get_visible_rows().stop == 20


def test_viewer_navigates_zooms_and_closes(driver):
    viewer = driver.viewer.active_pane
    driver.select_photos("car2")
    driver.press_keys("Return", "Right")
    assert viewer.name_label.text() == "cat0.jpg" and "96 × 64" in viewer.details_label.text()
    assert viewer.image_view.image.pixelColor(9, 9).green() > 180
    assert driver.get_tag_names("model") == ["Cat"]
    fit_zoom = viewer.image_view.zoom
    driver.press_keys("Ctrl+=")
    assert viewer.image_view.zoom > fit_zoom
    driver.press_keys("Z")
    assert viewer.image_view.zoom == fit_zoom
    driver.press_keys("Esc")
    assert not driver.state.viewer_open and driver.selected_stems == ["cat0"]


def test_photos_are_dragged_out_as_copies(driver, photo_directory, monkeypatch):
    drags = []

    class RecordingDrag(library_grid.QDrag):
        def exec(self, action):
            drags.append((action, [url.toLocalFile() for url in self.mimeData().urls()]))

    monkeypatch.setattr(library_grid, "QDrag", RecordingDrag)
    driver.select_photos("car0", "car1")
    handle, start = driver.window.windowHandle(), driver.grid.get_cell_rect(0).center()
    start = driver.grid.viewport().mapTo(driver.window, start)
    QTest.mousePress(handle, Qt.MouseButton.LeftButton, pos=start)
    QTest.mouseMove(handle, start + QPoint(40, 40))
    driver.wait_until_idle()
    QTest.mouseRelease(handle, Qt.MouseButton.LeftButton, pos=start)
    expected_paths = [(photo_directory / "roads" / f"car{n}.jpg").as_posix() for n in range(2)]
    assert drags == [(Qt.DropAction.CopyAction, expected_paths)]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows arbitrary bytes in names")
def test_dragged_path_preserves_non_utf8_bytes():
    data = library_grid.create_file_mime_data([os.fsdecode(b"/photos/caf\xe9 #1.jpg")])
    assert bytes(data.data("text/uri-list")).strip() == b"file:///photos/caf%E9%20%231.jpg"


@pytest.mark.skipif(sys.platform != "linux", reason="mocks the Linux desktop")
def test_photo_is_revealed_and_opened_in_external_programs(
    driver, photo_directory, tmp_path, monkeypatch
):
    opened_paths, call_log = [], tmp_path / "calls.log"
    monkeypatch.setattr(
        QDesktopServices, "openUrl", lambda url: not opened_paths.append(url.path())
    )
    for name in ("dbus-send", "editor"):
        (tmp_path / name).write_text(f'#!/bin/sh\necho "$@" >> {call_log}\n')
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    photo_path = photo_directory / "pets" / "dog0.jpg"
    driver.select_photos("dog0")
    driver.trigger_action("reveal")
    assert photo_path.as_uri() in call_log.read_text()
    driver.trigger_action("open_default")
    assert opened_paths == [str(photo_path)]
    driver.trigger_action("open_with")
    driver.choose_path(tmp_path / "editor")
    driver.wait_until(lambda: call_log.read_text().endswith(f"\n{photo_path}\n"))


def test_layout_and_theme_persist(driver):
    driver.press_keys("Ctrl+=", "F7")
    width = driver.toolbar.cell_width_slider.value()
    driver.context.theme.set_choice("dark")
    driver.close_window()
    driver.open_window()
    assert driver.sidebar.isHidden() and driver.toolbar.cell_width_slider.value() == width
    assert (
        driver.listed_stems[0] == "car0"
        and driver.toolbar.sort_combo.currentText() == "Name, A to Z"
    )
    assert driver.grid.grab().toImage().pixelColor(2, 2).lightness() < 40


def test_theme_follows_system_color_scheme(driver, monkeypatch):
    hints = QGuiApplication.styleHints()
    assert colors.canvas.lightness() > 200
    monkeypatch.setattr(type(hints), "colorScheme", lambda _: Qt.ColorScheme.Dark)
    hints.colorSchemeChanged.emit(Qt.ColorScheme.Dark)
    assert driver.grid.grab().toImage().pixelColor(2, 2).lightness() < 40


def test_every_control_has_accessible_name(driver):
    for page_id in map(PageId, driver.window.navigation_bar.tabs):
        driver.pages.show_page(page_id)
        driver.wait_until(lambda page_id=page_id: page_id in driver.pages.loaded_pages)
    control_types = (
        QAbstractButton,
        QAbstractItemView,
        QAbstractSpinBox,
        QComboBox,
        QLineEdit,
        QSlider,
    )
    controls = [
        control
        for control_type in control_types
        for control in driver.window.findChildren(control_type)
    ]
    unnamed_controls = [
        control
        for control in controls
        if not (
            control.accessibleName() or (isinstance(control, QAbstractButton) and control.text())
        )
        and not isinstance(control, QHeaderView)
        and not isinstance(control.parent(), control_types)
        and control.window() is driver.window
        and not control.objectName().startswith("qt_")
        and not isinstance(control.parent(), EmptyState)
    ]
    assert len(controls) > 60 and unnamed_controls == []


def test_viewer_reloads_photo_when_root_comes_online(driver, photo_directory, tmp_path):
    viewer = driver.viewer.active_pane
    shutil.move(photo_directory, tmp_path / "unmounted")
    driver.press_keys("F5")
    driver.select_photos("dog0")
    driver.press_keys("Return")
    assert "offline" in viewer.status_label.text()
    shutil.move(tmp_path / "unmounted", photo_directory)
    driver.press_keys("F5")
    assert viewer.status_label.text() == "" and viewer.image_view.image.width() == 96


def test_file_dialog_arrows_are_visible_in_dark_theme(driver):
    driver.context.theme.set_choice("dark")
    driver.trigger_action("add_folder")
    arrow = driver.dialog.findChild(QAbstractButton, "toParentButton").icon().pixmap(32).toImage()
    pixels = (arrow.pixelColor(x, y) for x in range(32) for y in range(32))
    assert min(pixel.lightness() for pixel in pixels if pixel.alpha() > 200) > 128
