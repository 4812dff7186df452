from PySide6.QtCore import QMimeData, QPointF, Qt
from PySide6.QtGui import QDropEvent

from app.gui.sidebar.tree_view import SELECTION_MIME_TYPE
from app.usecases.browsing.queries import get_tag_tree


def test_edit_dialog_renames_moves_and_sets_synonyms_in_one_undo_step(driver):
    driver.click_tag("Car")
    driver.press_keys("F2")
    driver.fill_fields(name="Wagen", parent="Fuhrpark", synonyms="Karre; Auto, alt")
    driver.submit_dialog()
    tree = get_tag_tree(driver.library)
    assert tree.get_path(tree.resolve_tag("Auto, alt").id) == "Fuhrpark|Wagen"
    assert (
        driver.filter_bar.chips[-1].text().split()[0] == "Wagen"
        and len(driver.search_photos("karre")) == 3
    )
    driver.trigger_action("undo")
    assert driver.find_tag("Car") and not driver.actions["undo"].isEnabled()


def test_invalid_edit_keeps_dialog_open(driver):
    driver.click_tag("Animals")
    driver.press_keys("F2")
    driver.fill_fields(parent="Dog")
    driver.submit_dialog()
    assert driver.dialog.error_label.text() and driver.find_field("parent").text() == "Dog"
    assert driver.dialog.accept_button.isEnabled()


def test_threshold_and_never_suggest(driver):
    driver.click_tag("Car")
    driver.press_keys("F2")
    driver.dialog.threshold_checkbox.click()
    driver.dialog.threshold_spin_box.setValue(100)
    driver.submit_dialog()
    assert get_tag_tree(driver.library).resolve_tag("Car").threshold == 1
    driver.click_tag("Cat")
    driver.press_keys("F2")
    driver.dialog.never_suggest_checkbox.click()
    driver.submit_dialog()
    assert driver.listed_stems == [] and driver.find_tag("Cat").icon_name == "prohibit"


def test_merge_and_delete(driver):
    driver.select_photos("car0", "car1")
    driver.add_tag("Ours")
    driver.select_photos("car2")
    driver.add_tag("Mine")
    driver.click_tag("Mine")
    driver.trigger_action("merge_tag")
    driver.fill_fields(into="Ours")
    driver.submit_dialog()
    assert driver.find_tag("Ours").count == 3 and len(driver.listed_stems) == 20
    driver.click_tag("Ours")
    driver.trigger_action("delete_tag")
    driver.submit_dialog()
    assert driver.find_tag("Ours") is None
    driver.trigger_action("undo")
    assert driver.find_tag("Ours").count == 3


def drop_on_tag(driver, data, source, name):
    class DropEventWithSource(QDropEvent):
        def source(self):
            return source

    tree = driver.tag_tree
    target = tree.visualItemRect(tree.get_item(driver.find_node(tree, name).key)).center()
    button, modifiers = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    tree.dropEvent(
        DropEventWithSource(QPointF(target), Qt.DropAction.CopyAction, data, button, modifiers)
    )
    driver.wait_until_idle()


def test_drop_reparents_tag_or_tags_selected_photos(driver):
    tree = driver.tag_tree
    driver.select_photos("car0")
    driver.add_tag("Aardvarks")
    driver.select_photos("cat0", "cat1")
    selection_data = QMimeData()
    selection_data.setData(SELECTION_MIME_TYPE, b"")
    drop_on_tag(driver, selection_data, driver.grid, "Aardvarks")
    driver.click_tag("Aardvarks")
    assert driver.listed_stems == ["car0", "cat0", "cat1"]
    drop_on_tag(driver, QMimeData(), tree, "Animals")
    assert driver.find_tag("Aardvarks").tooltip == "Animals|Aardvarks"
    assert tree.selectedItems()[0].parent().text(0) == "Animals"


def test_filter_finds_unused_tags_by_synonym(driver):
    tree = driver.tag_tree
    assert driver.find_node(tree, "Bicycle") is None
    driver.type_text("bike", driver.sidebar.filter_edit)
    assert driver.find_node(tree, "Bicycle") and not driver.find_node(tree, "Dog")
    driver.sidebar.filter_edit.clear()
    driver.trigger_action("unused_tags")
    assert len(tree.tree_data.nodes) > 1500


def test_keyword_list_import_and_export(driver, tmp_path):
    (tmp_path / "in.txt").write_text("Relations\n\tGrandma Ida\n\t\t{Oma}\n")
    driver.trigger_action("import_keywords")
    driver.choose_path(tmp_path / "in.txt")
    assert driver.find_tag("Grandma Ida").aliases == ("Oma",)
    driver.trigger_action("export_keywords")
    driver.choose_path(tmp_path / "out")
    assert "Relations\n\tGrandma Ida\n\t\t{Oma}\n" in (tmp_path / "out.txt").read_text()


def test_enter_submits_form(driver):
    driver.click_tag("Car")
    driver.press_keys("F2")
    driver.type_text("Wagen")
    driver.press_keys("Return")
    assert driver.dialog is None and driver.find_tag("Wagen").count == 3


def test_enter_cancels_delete_confirmation(driver):
    driver.click_tag("Car")
    driver.trigger_action("delete_tag")
    driver.wait_until(driver.dialog.isActiveWindow)
    driver.press_keys("Return")
    assert driver.dialog is None and driver.find_tag("Car").count == 3
