"""The search box's completions, the sidebar, Back and Forward, and the view after a restart."""

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QAbstractScrollArea

from app.gui.sidebar.nodes import Section
from app.gui.state.view_history import HistoryEntry, parse_entry, serialize_entry
from app.gui.state.view_state import NamedFilter, ViewState
from app.usecases.editing.metadata import edit_metadata


def get_section(driver, name):
    tree = driver.sidebar.tree
    return tree.tree_data.get_ancestor_keys(driver.find_node(tree, name).key)[0]


def set_place(driver, stems, place):
    driver.select_photos(*stems)
    photo_ids = driver.state.selection.get_selected_ids()
    driver.controller.submit_write(
        lambda library: edit_metadata(library, photo_ids, {"place": place})
    )
    driver.wait_until_idle()


def test_completions_are_grouped_by_kind(driver):
    driver.select_photos("cat0")
    driver.add_tag("People|Rosa")
    set_place(driver, ["car0"], "Rome, Italy")
    driver.press_keys("Ctrl+F")
    driver.type_text("ro")
    rows = driver.search_box.completion_rows
    grouped_labels = [(row.group_title, row.label) for row in rows]
    assert grouped_labels[0] == ("People", "Rosa") and rows[0].detail == "People"
    assert {("Places", "Rome"), ("Folders", "roads")} <= set(grouped_labels)
    driver.press_keys("Down", "Return")
    assert driver.listed_stems == ["cat0"] and driver.grid.hasFocus()


def test_field_completion_continues_with_its_values(driver):
    driver.press_keys("Ctrl+F")
    driver.type_text("folde")
    labels = [row.label for row in driver.search_box.completion_rows]
    driver.press_keys(*["Down"] * (labels.index("folder:") + 1), "Return")
    assert driver.search_box.text() == "folder:" and driver.state.view.query == ""
    assert "pets" in [row.label for row in driver.search_box.completion_rows]


def test_sidebar_is_one_list_with_own_tags_and_places(driver):
    sidebar, tree = driver.sidebar, driver.sidebar.tree
    assert [area for area in sidebar.findChildren(QAbstractScrollArea) if area.isVisible()] == [
        tree
    ]
    driver.select_photos("dog0")
    driver.add_tag("Animals|Rex")
    assert get_section(driver, "Rex") is Section.OWN_TAGS
    assert get_section(driver, "Dog") is Section.BUILT_IN_TAGS
    set_place(driver, ["dog0", "car0"], "Rome, Italy")
    assert driver.find_node(tree, "Italy").count == 2
    driver.click_node(tree, "Italy")
    assert driver.listed_stems == ["car0", "dog0"]
    driver.click_node(tree, "pets")
    assert driver.listed_stems == ["dog0"] and driver.chip_texts == ["pets", "Italy"]
    assert {item.text(0) for item in tree.selectedItems()} == {"pets", "Italy"}
    driver.remove_chip("pets")
    driver.search_photos("cars or cats")
    driver.trigger_action("save_search")
    driver.fill_fields(name="Trip")
    driver.submit_dialog()
    driver.click_node(tree, "Trip")
    assert driver.listed_stems == ["car0"] and driver.chip_texts == ["Trip"]


def test_sidebar_keyboard_and_add_button(driver):
    tree = driver.sidebar.tree
    driver.click_node(tree, "Pictures")
    driver.press_keys("Down", "Down")
    assert driver.chip_texts == ["Pictures"]
    driver.press_keys("Return")
    assert driver.chip_texts == ["roads"]
    rect = tree.visualItemRect(tree.get_item(Section.OWN_TAGS))
    driver.click_widget(tree.viewport(), QPoint(rect.right() - 8, rect.center().y()))
    assert driver.dialog.windowTitle() == "New tag"


def test_back_and_forward_restore_view_and_selection(driver):
    assert not driver.actions["back"].isEnabled()
    driver.select_photos("dune09")
    top_row = driver.grid.top_row
    driver.click_tag("Car")
    driver.search_photos("name:car1")
    driver.press_keys("Alt+Left")
    assert len(driver.listed_stems) == 3 and driver.search_box.text() == ""
    driver.press_keys("Alt+Left")
    assert driver.selected_stems == ["dune09"] and driver.grid.top_row == top_row > 0
    driver.press_keys("Alt+Right", "Alt+Right")
    assert driver.listed_stems == ["car1"] and driver.search_box.text() == "name:car1"
    driver.press_keys("Alt+Left")
    driver.click_tag("Cat")
    assert not driver.actions["forward"].isEnabled()


def test_back_passes_a_deleted_tag(driver):
    driver.search_photos("folder:roads")
    driver.click_tag("Car")
    driver.trigger_action("delete_tag")
    driver.submit_dialog()
    assert len(driver.listed_stems) == 13
    driver.press_keys("Alt+Left", "Alt+Left")
    assert len(driver.listed_stems) == 20 and not driver.actions["back"].isEnabled()


def test_restart_returns_to_the_same_view(driver):
    driver.toolbar.cell_width_slider.setValue(400)
    driver.click_node(driver.sidebar.tree, "roads")
    driver.search_photos("name:dune")
    driver.select_photos("dune07")
    driver.click_node(driver.sidebar.tree, "Library")
    expected = driver.state.view, driver.chip_texts, driver.grid.top_row
    driver.close_window()
    driver.open_window()
    assert (driver.state.view, driver.chip_texts, driver.grid.top_row) == expected
    assert driver.grid.top_row > 0 and driver.selected_stems == ["dune07"]
    assert driver.search_box.text() == "name:dune"
    assert driver.sidebar.collapsed_section_names == ["LIBRARY"]


def test_history_entry_round_trips():
    view = ViewState('"a, b"', "/Küche", 3, NamedFilter("Rome", "place:Rome"), is_strict=True)
    entry = parse_entry(serialize_entry(HistoryEntry(view, 4, 5)))
    assert (entry.view, entry.top_photo_id, entry.selected_photo_id) == (view, 4, 5)
    assert entry.view.place.label == "Rome"


@pytest.mark.parametrize("text", ["", "[]", "3", "{}", '{"view": {"zoom": 1}}', '{"view": 1}'])
def test_damaged_history_entry_is_ignored(text):
    assert parse_entry(text) is None
