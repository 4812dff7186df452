"""The People page and the viewer's face boxes, with synthetic faces."""

import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from app.catalog.change_set import ChangeSet
from app.usecases.people import listing
from engine.faces.boxes import Box
from tests.fixtures.faces import FaceFixture

IDENTITIES = {
    **dict.fromkeys(["dog0", "dog1", "dog2"], "ann"),
    "dog3": "ann bob",
    **dict.fromkeys(["cat0", "cat1"], "bob"),
    "car0": "eve",
}


@pytest.fixture(autouse=True)
def skip_detection(monkeypatch):
    """Keep the window's own tagging runs from fetching the face models."""

    def load_no_analyzer(library, scope):
        yield from ()

    monkeypatch.setattr("app.usecases.tagging.tag_photos.load_face_analyzer", load_no_analyzer)


@pytest.fixture
def photo_ids(driver):
    return dict(zip(driver.listed_stems, driver.state.selection.photo_ids, strict=True))


@pytest.fixture
def faces(driver, photo_ids):
    fixture = FaceFixture(driver.library)
    fixture.store_faces({photo_ids[stem]: names for stem, names in IDENTITIES.items()})
    driver.controller.publish_changes(ChangeSet(settings=True, people=True))
    driver.wait_until_idle()
    return fixture


def get_entries(page):
    return [f"{entry.title}: {entry.detail}" for entry in page.entry_list.entries[:-1]]


def name_selection(driver, name):
    driver.press_keys("Return")
    driver.type_text(name)
    if popup := QApplication.activePopupWidget():
        popup.hide()
    driver.press_keys("Return")


def test_one_click_turns_faces_on(driver):
    page = driver.open_page("people")
    assert page.empty_state.title_label.text() == "Find the people in your photos"
    driver.click_widget(page.empty_state.action_button)
    assert listing.list_people(driver.library) == []
    assert page.empty_state.title_label.text() == "No faces to name"


def test_keyboard_names_hides_confirms_rejects_splits_and_merges(driver, faces, photo_ids):
    page = driver.open_page("people")
    grid = page.panel.grid
    assert get_entries(page) == ["Unnamed: 4 faces", "Unnamed: 3 faces", "Other faces: 1 face"]
    assert all(grid.crop_loader.get_pixmap(face.ref) for face in grid.faces)
    driver.press_keys("Home")
    name_selection(driver, "Ann")
    assert get_entries(page)[:2] == ["Ann: 1 named, 3 to check", "Unnamed: 3 faces"]
    assert len(grid.selection) == 3
    driver.press_keys("H")
    assert len(listing.get_ignored_faces(driver.library)) == 3
    assert page.entry_list.current_entry.title == "Ann"
    driver.press_keys("Y", "Y")
    assert get_entries(page)[0] == "Ann: 3 named, 1 to check"
    rejected_id = grid.selected_faces[0].photo_id
    driver.press_keys("N")
    assert faces.get_labels(rejected_id)[0] == "-"
    driver.press_keys("Home", "Shift+Right")
    name_selection(driver, "Zoe")
    assert {person.name: person.named_count for person in listing.list_people(driver.library)} == {
        "Ann": 1,
        "Zoe": 2,
    }
    driver.click_widget(page.panel.merge_button)
    driver.fill_fields(name="Zoe")
    driver.submit_dialog()
    assert get_entries(page)[0] == "Zoe: 3 named"
    driver.trigger_action("undo")
    assert len(listing.list_people(driver.library)) == 2


def test_face_opens_in_the_viewer_where_names_are_edited_and_drawn(driver, faces, photo_ids):
    page = driver.open_page("people")
    name_selection(driver, "Ann")
    page.entry_list.setCurrentRow(0)
    driver.wait_until_idle()
    driver.press_keys("End", "V")
    assert driver.viewer.photo.id == photo_ids["dog3"]
    overlay, view = driver.window.photos_page.content_stack.face_overlay, driver.viewer.image_view
    assert [item.text for item in overlay.boxes.faces] == ["Ann", "Name…"]
    label_rect = overlay.boxes.get_label_rect(overlay.boxes.faces[0])
    driver.click_widget(view.viewport(), label_rect.center().toPoint())
    menu = QApplication.activePopupWidget()
    next(action for action in menu.actions() if action.text() == "Not Ann").trigger()
    menu.close()
    driver.wait_until_idle()
    assert [item.text for item in overlay.boxes.faces] == ["Name…", "Name…"]

    driver.click_widget(overlay.draw_button)
    width, height = view.sceneRect().width(), view.sceneRect().height()
    for send_event, x, y in ((QTest.mousePress, 0.9, 0.9), (QTest.mouseRelease, 0.7, 0.6)):
        position = view.mapFromScene(QPointF(x * width, y * height))
        send_event(view.viewport(), Qt.MouseButton.LeftButton, pos=position)
    driver.fill_fields(name="Joe")
    driver.submit_dialog()
    (drawn,) = [item.face for item in overlay.boxes.faces if item.name == "Joe"]
    assert Box.unpack(drawn.box) == pytest.approx((0.7, 0.6, 0.9, 0.9), abs=0.01)
    driver.press_keys("Home")
    assert [item.face.photo_id for item in overlay.boxes.faces] == [photo_ids["car0"]]
