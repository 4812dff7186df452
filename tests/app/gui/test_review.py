"""The Review page. Its tags are unknown to the model where possible, so no worker starts."""

from app.gui.pages.review.grid import compute_button_rects
from app.usecases.editing.review_queue import PAGE_SIZE


def accept_page(driver, page):
    driver.wait_until(page.accept_button.isEnabled)
    assert page.grid.hasFocus()
    driver.press_keys("Return")


def open_review(driver):
    driver.select_photos("dog0", "dog1")
    driver.add_tag("Rex")
    return driver.open_page("review")


def test_loaded_batch_keeps_typed_text_and_cannot_be_accepted_unseen(driver):
    page = open_review(driver)
    tag_edit, undo_text = page.sidebar.tag_edit, driver.actions["undo"].text()
    driver.click_widget(tag_edit)
    driver.type_text("zz")
    page.review_tag(driver.find_tag("Rex").key)
    driver.wait_until(page.accept_button.isEnabled)
    assert tag_edit.hasFocus() and tag_edit.text() == "zz"

    enabled_states = []

    def press_enter():
        enabled_states.append(page.accept_button.isEnabled())
        page.grid.accept_requested.emit()

    page.grid.page_displayed.connect(press_enter)
    page.review_tag(driver.find_tag("Rex").key)
    driver.wait_until(lambda: enabled_states and page.accept_button.isEnabled())
    driver.wait_until_idle()
    assert enabled_states == [False] and driver.actions["undo"].text() == undo_text


def test_examples_enlarged_view_and_not_sure(driver):
    page = open_review(driver)
    grid, view = page.grid, page.enlarged_view
    example_grid = page.sidebar.example_grid
    assert example_grid.isVisible()
    assert sorted(driver.get_stems(example_grid.selection.photo_ids)) == ["dog0", "dog1"]
    photo_ids = list(grid.selection.photo_ids)
    driver.click_widget(page.all_negative_button)
    driver.click_widget(grid.viewport(), compute_button_rects(grid.get_cell_rect(0))[0].center())
    driver.click_widget(grid.viewport(), compute_button_rects(grid.get_cell_rect(1))[1].center())
    assert view.isVisible() and view.pane.photo.id == photo_ids[1]
    assert not view.pane.image_view.image.isNull()
    driver.press_keys("Y", "Right", "?")
    assert view.pane.photo.id == photo_ids[2] and view.label_buttons["unsure"].isChecked()
    driver.press_keys("Return")
    assert not view.isVisible() and page.count_label.text() == "1 yes · 3 no · 2 not sure"
    accept_page(driver, page)
    assert driver.status_text == "Reviewed Rex on 4 photos"
    page.review_tag(driver.find_tag("Rex").key)
    driver.wait_until_idle()
    assert grid.selection.photo_ids and not set(photo_ids) & set(grid.selection.photo_ids)
    driver.open_page("photos")
    assert driver.search_photos("rejected:rex") == sorted(driver.get_stems(photo_ids[3:]))


def test_review_stores_positive_and_negative_labels(driver):
    driver.click_tag("Car")
    driver.trigger_action("review_tag")
    page = driver.pages.currentWidget()
    grid = page.grid
    assert page.title_label.text() == "Which of these show Car?"
    batch_stems = driver.get_stems(grid.selection.photo_ids)
    assert grid.get_cell_rect(len(batch_stems) - 1).bottom() <= grid.viewport().height()
    driver.click_widget(page.all_negative_button)
    driver.click_widget(grid.viewport(), grid.get_cell_rect(1).center())
    driver.press_keys("Left", "Space")
    assert grid.get_cell(0).title == "Car" and grid.get_cell(2).title == "No"
    accept_page(driver, page)
    assert not set(batch_stems) & set(driver.get_stems(grid.selection.photo_ids))
    driver.open_page("photos")
    driver.click_widget(driver.filter_bar.chips[-1])
    assert driver.search_photos("confirmed:car") == sorted(batch_stems[:2])
    assert driver.search_photos("rejected:car") == sorted(batch_stems[2:])


def test_review_rotates_tags_until_one_is_pinned(driver):
    driver.select_photos("dog0")
    driver.add_tag("Rex")
    driver.add_tag("Tom")
    driver.open_page("review")
    page = driver.pages.currentWidget()

    def get_title_suffix():
        return page.title_label.text().removeprefix("Which of these show ")

    assert get_title_suffix() == "Rex?" and len(page.grid.selection.photo_ids) == PAGE_SIZE
    accept_page(driver, page)
    assert get_title_suffix() == "Tom?"
    driver.click_widget(page.skip_button)
    assert get_title_suffix() != "Tom?"
    driver.click_widget(page.sidebar.tag_edit)
    driver.type_text("Tom")
    driver.press_keys("Return")
    assert get_title_suffix() == "Tom?"
    driver.press_keys("Tab")
    accept_page(driver, page)
    assert get_title_suffix() == "Tom?" and not page.empty_state.isVisible()


def test_late_review_batch_does_not_take_focus(driver):
    page = driver.open_page("review")
    page.review_tag(driver.find_tag("Car").key)
    driver.open_page("photos")
    assert page.title_label.text() == "Which of these show Car?" and driver.grid.hasFocus()


def test_review_reloads_batch_edited_on_another_page(driver):
    driver.select_photos("dog0")
    driver.add_tag("Rex")
    page = driver.open_page("review")
    page.review_tag(driver.find_tag("Rex").key)
    driver.wait_until_idle()
    batch_stems = driver.get_stems(page.grid.selection.photo_ids)
    driver.click_widget(page.all_negative_button)
    driver.open_page("photos")
    driver.open_page("review")
    assert driver.get_stems(page.grid.get_photo_ids("no")) == batch_stems
    driver.open_page("photos")
    driver.select_photos(batch_stems[0])
    driver.add_tag("Rex")
    driver.open_page("review")
    assert page.grid.selection.photo_ids and batch_stems[0] not in driver.get_stems(
        page.grid.selection.photo_ids
    )
