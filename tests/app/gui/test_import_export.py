import csv
import shutil

from PySide6.QtWidgets import QFileDialog

from app.gui.pages.page_stack import PageId
from app.usecases.maintenance.backups import list_backups


def test_exported_selection_can_be_imported(driver, tmp_path):
    driver.select_photos("dog0", "dog1")
    driver.add_tag("Rex")
    driver.trigger_action("export")
    assert driver.find_field("photos").currentText() == "The 2 selected photos"
    driver.submit_dialog()
    driver.choose_path(tmp_path / "rex")
    with (tmp_path / "rex.csv").open(encoding="utf-8-sig") as file:
        assert [row["confirmed"] for row in csv.DictReader(file)] == ["Rex", "Rex"]

    driver.trigger_action("undo")
    with (tmp_path / "rex.csv").open("a") as file:
        file.write("/nowhere/lost.jpg,Rex,Rex,\n")
    driver.trigger_action("import")
    driver.choose_path(tmp_path / "rex.csv")
    assert "Matched 2 of 3" in driver.dialog.description_label.text()
    assert "lost.jpg" in driver.find_field("details").toPlainText()
    driver.submit_dialog()
    assert driver.get_tag_names("person") == ["Rex"]


def test_export_asks_before_replacing_foreign_file(driver, tmp_path):
    (path := tmp_path / "labels.csv").write_text("path,tags\n")
    driver.trigger_action("export")
    driver.submit_dialog()
    driver.dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
    driver.choose_path(path)
    assert "not an earlier export" in driver.dialog.description_label.text()
    assert path.read_text() == "path,tags\n"
    driver.submit_dialog()
    assert "dog0.jpg" in path.read_text(encoding="utf-8-sig")


def test_directory_names_are_imported_as_tags(driver, photo_directory):
    driver.trigger_action("import_folders")
    driver.choose_path(photo_directory / "roads")
    driver.submit_dialog()
    assert len(driver.search_photos("confirmed:sand")) == 10


def test_offline_root_is_relinked_and_removed(driver, photo_directory, tmp_path):
    directory_tree = driver.sidebar.tree
    driver.select_photos("dog0")
    driver.add_tag("Rex")
    shutil.move(photo_directory, tmp_path / "Moved")
    driver.press_keys("F5")
    assert driver.grid.get_item(0).status_text == "Offline" and driver.grid.get_tile(0).pixmap
    driver.click_node(directory_tree, "Pictures (offline)")
    driver.trigger_action("relink_folder")
    driver.choose_path(tmp_path / "Moved")
    assert driver.search_photos("rex") == ["dog0"] and driver.grid.get_item(0).status_text == ""

    driver.click_node(directory_tree, "pets")
    assert not driver.actions["remove_folder"].isEnabled()
    driver.click_node(directory_tree, "Moved")
    driver.trigger_action("remove_folder")
    driver.submit_dialog()
    assert driver.pages.currentWidget() is driver.pages.loaded_pages[PageId.WELCOME]
    assert (tmp_path / "Moved" / "pets" / "dog0.jpg").exists()
    driver.trigger_action("undo")
    driver.wait_until(lambda: "dog0" in driver.listed_stems)


def test_missing_photos_stay_listed_until_removed(driver, photo_directory):
    (photo_directory / "roads" / "car0.jpg").unlink()
    driver.press_keys("F5")
    driver.select_photos("car0")
    assert driver.grid.get_item(0).status_text == "Missing" and driver.get_tag_names("model") == [
        "Car"
    ]
    driver.trigger_action("reveal")
    assert "does not exist" in driver.banner_text
    driver.trigger_action("remove_missing")
    driver.submit_dialog()
    assert "car0" not in driver.listed_stems


def test_backup_action_creates_manual_backup(driver, directories):
    driver.trigger_action("back_up")
    assert list_backups(directories)[0].reason == "manual" and "Backed" in driver.banner_text
