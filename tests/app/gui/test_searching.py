from unittest.mock import Mock

from app.catalog.change_set import ChangeSet
from app.usecases.browsing.search import save_search
from app.usecases.scanning.scanner import scan_library
from engine.events import run_job
from tests.fixtures.tiny_model import save_color_image


def test_search_box_accepts_query_language(driver):
    assert driver.search_photos("(dog OR cat) folder:pets NOT name:1") == [
        "cat0",
        "cat2",
        "dog0",
        "dog2",
        "dog3",
    ]
    assert driver.grid.hasFocus()
    driver.press_keys("/", "Esc")
    assert len(driver.listed_stems) == 20


def test_focus_preloads_the_text_tower_until_it_is_loaded(driver, monkeypatch):
    preload = Mock(side_effect=[False, True])
    monkeypatch.setattr("app.gui.search.search_box.preload_text_tower", preload)
    for expected_count in (1, 2, 2):
        driver.search_photos("car")
        assert preload.call_count == expected_count
    preload.assert_called_with(driver.library)


def test_plain_words_are_read_and_shown(driver):
    assert driver.search_photos("dogs in pets") == ["dog0", "dog1", "dog2", "dog3"]
    assert [term.kinds for term in driver.state.reading.terms][1][-1] == "folder"
    assert driver.chip_texts[0].startswith("Dog (tag") and "folder" in driver.chip_texts[1]
    driver.remove_chip(driver.chip_texts[0])
    assert driver.search_box.text() == "pets" and len(driver.listed_stems) == 7
    driver.search_photos("zzz qqq")
    assert driver.chip_texts == ["zzz qqq (by meaning)"]
    assert driver.toolbar.sort_combo.currentText() == "Best match"


def test_saved_search_keeps_its_strict_meaning(driver, photo_directory):
    driver.controller.submit_write(lambda library: save_search(library, "Old", "car"))
    save_color_image(photo_directory / "car park" / "green.jpg", "green", 99)
    run_job(scan_library(driver.library))
    assert len(driver.search_photos("car")) == 4
    driver.click_node(driver.sidebar.tree, "Old")
    assert len(driver.listed_stems) == 3


def test_last_word_is_completed(driver):
    driver.press_keys("Ctrl+F")
    driver.type_text("dog OR bicy")
    driver.press_keys("Tab")
    assert driver.search_box.text() == "dog OR tag:Bicycle "


def test_syntax_error_selects_offending_text(driver):
    driver.search_photos("name:🐕 OR date:yesterday")
    assert driver.search_box.selectedText() == "yesterday" and driver.search_box.hasFocus()
    assert "not a date" in driver.empty_state.text_label.text() and driver.listed_stems == []
    assert len(driver.search_photos("car")) == 3 and driver.grid.isVisible()


def test_saved_search_is_created_applied_and_deleted(driver):
    search_tree = driver.sidebar.tree
    driver.search_photos("car")
    driver.trigger_action("save_search")
    driver.fill_fields(name="Wheels")
    driver.submit_dialog()
    driver.click_node(search_tree, "All photos")
    assert len(driver.listed_stems) == 20 and driver.search_box.text() == ""
    driver.click_node(search_tree, "Wheels")
    assert len(driver.listed_stems) == 3 and "tag:Car" in driver.search_box.text()
    driver.trigger_action("delete_search")
    assert driver.find_node(search_tree, "Wheels") is None


def test_find_similar_ranks_by_similarity(driver):
    driver.select_photos("cat1")
    driver.press_keys("M")
    assert driver.listed_stems and all(name.startswith("cat") for name in driver.listed_stems[:2])
    assert driver.toolbar.sort_combo.currentText() == "Best match"
    assert driver.chip_texts == ["Similar to cat1.jpg"] and driver.search_box.text() == ""
    close_stems = driver.listed_stems
    driver.click_widget(driver.filter_bar.show_all_button)
    assert driver.listed_stems[: len(close_stems)] == close_stems
    assert len(close_stems) < len(driver.listed_stems) == 20
    assert not driver.filter_bar.show_all_button.isVisible()


def test_edit_from_command_line_is_displayed(driver, photo_directory, tagwright):
    driver.select_photos("dog0")
    tagwright("edit", photo_directory / "pets" / "dog0.jpg", "--add", "Rex")
    driver.wait_until(lambda: driver.get_tag_names("person") == ["Rex"])


def test_syntax_error_takes_focus_only_once(driver):
    driver.search_photos("dog AND (cat")
    driver.click_widget(driver.sidebar.filter_edit)
    driver.controller.publish_changes(ChangeSet(all_photos=True))
    driver.wait_until_idle()
    assert driver.sidebar.filter_edit.hasFocus()


def test_results_refresh_when_referenced_saved_search_changes(driver):
    driver.controller.submit_write(lambda library: save_search(library, "Best", "car"))
    driver.wait_until_idle()
    assert len(driver.search_photos("saved:Best")) == 3
    driver.controller.submit_write(lambda library: save_search(library, "Best", "name:dog"))
    driver.wait_until_idle()
    assert len(driver.listed_stems) == 4


def test_semantic_search_reports_skipped_photos_once(driver, photo_directory, monkeypatch):
    monkeypatch.setattr(
        driver.context.sync_scheduler, "_start_next_job", lambda: None
    )  # Disable tagging.
    save_color_image(photo_directory / "unseen.jpg", "blue", 99)
    run_job(scan_library(driver.library))
    notifications = []
    driver.controller.notification_posted.connect(notifications.append)
    driver.select_photos("cat1")
    driver.press_keys("M")
    driver.controller.publish_changes(ChangeSet(all_photos=True))
    driver.wait_until_idle()
    assert notifications == ["This search leaves out 1 photo that the model has not seen."]
