import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from app.usecases.browsing.photo_info import get_photo_info
from tests.fixtures.images import make_image, save_image


@pytest.fixture
def info_driver(open_pictures, pictures):
    exif = Image.Exif()
    exif[Base.Model] = "Zenit 11"
    exif.get_ifd(IFD.Exif).update({Base.DateTimeOriginal: "2024:05:04 10:00:00", Base.FNumber: 2.8})
    save_image(pictures / "first.jpg", make_image(1), exif=exif.tobytes())
    save_image(pictures / "second.jpg", 2, "2023:01:01 10:00:00")
    return open_pictures()


def type_into(driver, key, text):
    driver.click_widget(driver.info_panel.fields[key].viewport())
    driver.press_keys("Ctrl+A")
    driver.type_text(text)


def get_metadata(driver):
    return [
        get_photo_info(driver.library, id_).metadata for id_ in driver.state.selection.photo_ids
    ]


def test_panel_shows_and_edits_one_photo(info_driver, pictures):
    driver, panel = info_driver, info_driver.info_panel
    driver.select_photos("first")
    assert panel.title_label.text() == "first.jpg" and panel.directory_label.text() == str(pictures)
    assert panel.fields["taken"].toPlainText() == "2024-05-04 10:00:00"
    assert panel.camera_label.text() == "Zenit 11 · f/2.8" and "96 × 72" in panel.file_label.text()

    type_into(driver, "place", "lyon")
    driver.press_keys("Return")
    assert panel.fields["place"].toPlainText().endswith("France")
    type_into(driver, "caption", "<b>3 pups")
    driver.press_keys("Shift+Return")
    driver.type_text("& Rex")
    driver.select_photos("second")  # Leaving the field stores the text with its own photo.
    first, second = get_metadata(driver)
    assert (first.caption, first.rating, second.caption) == ("<b>3 pups\n& Rex", None, None)
    assert panel.fields["caption"].toPlainText() == "" and not panel.camera_label.isVisible()

    four_stars = panel.mark_buttons.buttons["rating", 4]
    driver.click_widget(four_stars)
    assert get_metadata(driver)[1].rating == 4 and four_stars.isChecked()
    driver.click_widget(four_stars)
    assert get_metadata(driver)[1].rating is None
    driver.press_keys("I")
    assert not panel.isVisible()


def test_invalid_date_is_kept_and_escape_discards_it(info_driver):
    driver, panel = info_driver, info_driver.info_panel
    driver.select_photos("first")
    type_into(driver, "taken", "2024-02-31")
    driver.press_keys("Return")
    assert panel.error_label.isVisible() and "2024-02-31" in panel.error_label.text()
    assert panel.fields["taken"].toPlainText() == "2024-02-31"
    driver.press_keys("Esc")
    assert panel.fields["taken"].toPlainText() == "2024-05-04 10:00:00"
    assert not panel.error_label.isVisible() and not driver.actions["undo"].isEnabled()


def test_edit_applies_to_all_selected_photos(info_driver):
    driver = info_driver
    driver.press_keys("Ctrl+A")
    assert driver.info_panel.title_label.text() == "2 photos"
    type_into(driver, "title", "Holiday")
    driver.press_keys("Return")
    driver.click_widget(driver.info_panel.mark_buttons.buttons["label", "blue"])
    assert [(row.title, row.label) for row in get_metadata(driver)] == [("Holiday", "blue")] * 2
