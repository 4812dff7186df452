"""The Write XMP dialog, the photos that are out of date on disk, and sidecar sync."""

import pytest

from app.usecases.xmp.sync import get_sync_options


@pytest.fixture
def cat_path(driver, photo_directory):
    """The path of the selected photo, which has the unwritten tag Minka."""
    driver.select_photos("cat0")
    driver.add_tag("Minka")
    return photo_directory / "pets" / "cat0.jpg"


def test_preview_goes_on_to_write(driver, cat_path):
    sidecar, tree = cat_path.with_name("cat0.jpg.xmp"), driver.sidebar.tree
    assert driver.find_node(tree, "Out of date on disk").count == 1
    driver.click_node(tree, "Out of date on disk")
    assert driver.listed_stems == ["cat0"]
    driver.press_keys("Ctrl+S")
    driver.select_option(driver.dialog.scope_combo, "Out of date on disk: 1 photo")
    driver.click_widget(driver.dialog.preview_button)
    assert "+ Minka" in driver.find_field("details").toPlainText() and not sidecar.exists()
    driver.submit_dialog()
    assert "Minka" in sidecar.read_text() and "Cat" not in sidecar.read_text()
    assert driver.banner_text == "Wrote 1 file. The suggested tags of 1 photo were left out."
    assert driver.listed_stems == [] and driver.find_node(tree, "Out of date on disk").count == 0
    assert get_sync_options(driver.library) is None


def test_presets_are_applied_and_options_remembered(driver, cat_path):
    original_bytes = cat_path.read_bytes()
    driver.press_keys("Ctrl+S")
    dialog = driver.dialog
    assert not dialog.embed_checkbox.isChecked()
    assert "changes JPEG, PNG, TIFF and DNG originals" in dialog.embed_checkbox.text()
    driver.select_option(dialog.program_combo, "Lightroom Classic")
    assert dialog.embed_checkbox.isChecked() and dialog.warning_label.isVisible()
    assert not dialog.sync_checkbox.isEnabled()
    driver.select_option(dialog.program_combo, "digiKam")
    dialog.suggestions_checkbox.click()
    dialog.root_edit.setText("A||B")
    driver.submit_dialog()
    assert "empty name" in dialog.error_label.text()
    dialog.root_edit.setText("Auto")
    driver.submit_dialog()
    assert "In digiKam" in driver.dialog.description_label.text()
    assert "Auto|" in cat_path.with_name("cat0.jpg.xmp").read_text()
    assert cat_path.read_bytes() == original_bytes

    driver.close_window()
    driver.open_window()
    driver.press_keys("Ctrl+S")
    assert driver.dialog.program_combo.currentText() == "digiKam"
    assert driver.dialog.root_edit.text() == "Auto"


def test_sync_writes_each_edit_until_it_is_turned_off(driver, cat_path, monkeypatch):
    def wait_for_sync():
        driver.wait_until(lambda: not driver.window.xmp_sync.timer.isActive())
        driver.wait_until_idle()

    monkeypatch.setattr("app.gui.xmp.sync_controller.EDIT_DELAY_MS", 1)
    monkeypatch.setattr("app.gui.xmp.sync_controller.JOB_DELAY_MS", 1)
    sidecar = cat_path.with_name("cat0.jpg.xmp")
    driver.press_keys("Ctrl+S")
    driver.dialog.sync_checkbox.click()
    driver.submit_dialog()
    driver.add_tag("Tom")
    wait_for_sync()
    assert "Tom" in sidecar.read_text()
    driver.press_keys("Ctrl+Z")
    wait_for_sync()
    assert "Tom" not in sidecar.read_text()

    driver.actions["settings"].trigger()
    driver.wait_until_idle()
    driver.pages.currentWidget().sync_checkbox.click()
    driver.open_page("photos")
    driver.add_tag("Felix")
    wait_for_sync()
    assert "Felix" not in sidecar.read_text() and get_sync_options(driver.library) is None
