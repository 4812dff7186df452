from PySide6.QtWidgets import QApplication, QLabel

from app.usecases.browsing.search import find_photo_ids
from tests.app.gui.window_driver import get_column_texts


def select_without_waiting(driver, stem):
    """Select the photo `stem`, and return before the tag panel has loaded its tags."""
    driver.state.select_row(driver.listed_stems.index(stem))


def test_row_buttons_confirm_reject_and_clear(driver):
    driver.select_photos("dog0")
    assert driver.tag_rows[0].detail_text.endswith("%")
    driver.click_decision("Dog", "model", "confirm")
    assert (driver.get_tag_names("person"), driver.get_tag_names("model")) == (["Dog"], [])
    assert driver.grid.get_item(driver.listed_stems.index("dog0")).caption == "✓ Dog"
    driver.click_decision("Dog", "person", "reject")
    assert driver.get_tag_names("rejected") == ["Dog"] and driver.get_tag_names("person") == []
    driver.click_decision("Dog", "rejected", "clear")
    assert driver.get_tag_names("model") == ["Dog"]


def test_decision_keys_advance_through_filtered_photos(driver):
    driver.click_node(driver.sidebar.tree, "pets")
    driver.click_tag("Dog")
    driver.select_photos("dog0")
    driver.press_keys("Y", "Right", "N")
    assert driver.listed_stems == ["dog0", "dog2", "dog3"] and driver.selected_stems == ["dog2"]
    driver.press_keys("N")
    assert driver.search_photos("confirmed:dog") == ["dog0"]
    driver.click_widget(driver.filter_bar.chips[-1])
    assert driver.search_photos("rejected:dog") == ["dog1", "dog2"]


def test_filter_tag_can_be_rejected_when_only_descendant_is_assigned(driver):
    driver.click_tag("Animals")
    driver.select_photos("cat0")
    assert driver.get_tag_names("implied") == ["Animals"]
    driver.press_keys("N")
    assert "cat0" not in driver.listed_stems and driver.selected_stems == ["cat1"]


def test_decision_before_panel_loads_applies_to_new_selection(driver):
    driver.select_photos("dog0")
    driver.press_keys("J")
    select_without_waiting(driver, "dog1")
    driver.press_keys("N")
    assert driver.search_photos("rejected:dog") == ["dog1"]


def test_completion_never_replaces_new_tag_name(driver):
    driver.select_photos("car0")
    driver.press_keys("T")
    driver.type_text("bicy")
    assert driver.tag_panel.line_edit.completion_rows[0].label.startswith("Bicycle")
    driver.press_keys("Down", "Return")
    driver.type_text("Ca")
    assert driver.tag_panel.line_edit.popup.isVisible()
    driver.press_keys("Return")
    driver.type_text("sunse")
    driver.press_keys("Tab", "Return")
    driver.type_text("Oops")
    driver.press_keys("Return", "Ctrl+Z", "Esc")
    assert driver.get_tag_names("person") == ["Bicycle", "Ca", "Sunset"] and driver.grid.hasFocus()


def test_invalid_name_shows_error_and_stays_in_line_edit(driver):
    driver.select_photos("car0")
    driver.press_keys("T")
    driver.type_text("Trips||Rome")
    driver.press_keys("Return")
    assert "empty name" in driver.banner_text and driver.tag_panel.line_edit.text() == "Trips||Rome"


def test_decision_on_mixed_selection_applies_to_counted_photos(driver):
    driver.select_photos("dog0")
    driver.click_decision("Dog", "model", "confirm")
    driver.select_photos("dog0", "dog1", "dog2", "car0")
    counts = {(row.name, row.source): row.detail_text.split(" · ")[0] for row in driver.tag_rows}
    assert counts[("Dog", "person")] == "1 of 4" and counts[("Dog", "model")] == "2 of 4"
    driver.click_decision("Dog", "model", "reject")
    assert driver.get_stems(find_photo_ids(driver.library, "rejected:dog", sort="name")) == [
        "dog1",
        "dog2",
    ]
    driver.click_decision("Dog", "person", "confirm")
    assert driver.search_photos("confirmed:dog") == ["car0", "dog0", "dog1", "dog2"]


def test_copy_and_paste_transfer_only_user_tags(driver):
    driver.select_photos("dog0")
    driver.add_tag("Family|Rex")
    driver.press_keys("Ctrl+C")
    driver.select_photos("cat0", "cat1")
    driver.press_keys("Ctrl+V")
    assert driver.get_tag_names("person") == ["Rex"] and driver.get_tag_names("model") == ["Cat"]
    QApplication.clipboard().setText("A stray paragraph")
    driver.press_keys("Ctrl+V")
    assert (
        driver.get_tag_names("person") == ["Rex"]
        and driver.banner_text == "No tags have been copied."
    )


def test_confirm_all_mark_reviewed_and_clear_suggestions(driver):
    driver.select_photos("dog0", "cat0")
    driver.press_keys("Shift+Y")
    assert driver.get_tag_names("person") == ["Cat", "Dog"]
    driver.select_photos("car0")
    driver.press_keys("R")
    assert driver.actions["reviewed"].isChecked() and driver.get_tag_names("person") == ["Car"]
    driver.select_photos("dog0", "dog1")
    driver.trigger_action("clear_suggestions")
    assert (driver.get_tag_names("person"), driver.get_tag_names("model")) == (["Dog"], [])


def test_undo_history_persists_across_restarts(driver):
    driver.press_keys("Ctrl+A")
    driver.add_tag("Holiday 2019")
    driver.close_window()
    driver.open_window()
    assert driver.actions["undo"].text() == "&Undo: Add Holiday 2019 to 20 photos"
    driver.press_keys("Ctrl+A", "Ctrl+Z")
    assert driver.get_tag_names("person") == [] and not driver.actions["undo"].isEnabled()
    driver.close_window()
    driver.open_window()
    driver.press_keys("Ctrl+A", "Ctrl+Shift+Z")
    assert driver.get_tag_names("person") == ["Holiday 2019"]


def test_pending_writes_complete_on_close(driver):
    driver.press_keys("Ctrl+A")
    for number in range(10):
        driver.tag_panel.line_edit.submitted.emit(f"Batch {number}")
    driver.close_window()
    driver.open_window()
    driver.press_keys("Ctrl+A")
    assert len(driver.get_tag_names("person")) == 10


def test_tag_names_are_displayed_as_plain_text(driver):
    name = "<b>R&D</b> <img src=x> 问 🐕"
    driver.select_photos("car0")
    driver.add_tag(name)
    tree = driver.tag_tree
    driver.click_node(tree, name)
    assert driver.listed_stems == ["car0"]
    assert "&lt;b&gt;R&amp;D" in tree.currentItem().toolTip(0)
    assert "&lt;b&gt;" in driver.actions["undo"].toolTip()
    assert "R&&D" in driver.actions["undo"].text() and "R&&D" in driver.filter_bar.chips[-1].text()
    driver.trigger_action("delete_tag")
    labels = [label for label in driver.window.findChildren(QLabel) if name in label.text()]
    assert len(labels) >= 3 and {label.textFormat().name for label in labels} == {"PlainText"}


def test_pending_decision_is_written_when_selection_changes(driver):
    driver.select_photos("dog0")
    driver.press_keys("J")
    for name in ("dog1", "car0", "dog2"):
        select_without_waiting(driver, name)
        driver.actions["reject"].trigger()
    select_without_waiting(driver, "dog3")
    driver.wait_until_idle()
    assert driver.search_photos("rejected:dog") == ["dog1", "dog2"]
    assert driver.search_photos("rejected:car") == []


def test_toggle_reviewed_ignores_previous_selection(driver):
    driver.select_photos("dog0")
    driver.press_keys("R")
    select_without_waiting(driver, "dog1")
    driver.press_keys("R")
    assert driver.search_photos("is:reviewed") == ["dog0", "dog1"]


def test_shortcut_list_omits_undo_label(driver):
    driver.select_photos("dog0")
    driver.add_tag("Rex")
    driver.trigger_action("shortcuts")
    table = driver.find_field("keyboard shortcuts")
    descriptions = get_column_texts(table, 1)
    assert [text for text in descriptions if text.startswith("Undo")] == ["Undo"]
