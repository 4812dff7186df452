from PySide6.QtCore import QPoint
from PySide6.QtGui import QDesktopServices

from app.gui.grid.badges import create_badges
from app.usecases.library import open_library
from app.usecases.tagging.tag_photos import tag_photos
from engine.events import run_job
from tests.fixtures.tiny_model import install_tiny_models
from tests.fixtures.videos import write_video


def click_item(driver, view, row):
    rect = view.visualItemRect(view.item(row))
    driver.click_widget(view.viewport(), QPoint(rect.left() + 40, rect.center().y()))


def test_viewer_shows_scenes_and_plays(unopened_driver, tiny_files, home, tmp_path, monkeypatch):
    def get_displayed_color():
        viewport = content.viewer.image_view.viewport()
        color = viewport.grab().toImage().pixelColor(viewport.rect().center())
        return max(("red", "green", "blue"), key=lambda name: getattr(color, name)())

    install_tiny_models(tiny_files, home)
    path = write_video(tmp_path / "videos" / "clip.mp4", [("red", 4), ("green", 4), ("blue", 4)])
    with open_library() as library:
        run_job(tag_photos(library, [path.parent]))
    opened_urls = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: not opened_urls.append(url))
    driver = unopened_driver
    driver.open_window()
    content = driver.window.photos_page.content_stack
    driver.wait_until(lambda: content.grid.get_item(0))
    assert [badge.text for badge in create_badges(content.grid.get_item(0))] == ["0:12"]
    driver.click_photo("clip")
    driver.trigger_action("view")
    strip, scene_list = content.scene_strip, content.scene_strip.scene_list
    driver.wait_until(lambda: scene_list.count() == 3)
    assert [scene_list.item(row).text() for row in range(3)] == ["0:00", "0:04", "0:08"]
    tag_list = driver.tag_panel.tag_list
    driver.wait_until_idle()
    cat_row = next(row for row in range(tag_list.count()) if "Cat" in tag_list.item(row).text())
    for _ in range(2):  # The second click is on a tag that is already highlighted.
        click_item(driver, tag_list, cat_row)
        driver.wait_until(lambda: get_displayed_color() == "green")
        assert strip.times_label.text() == "Cat: 0:04–0:08"
        click_item(driver, scene_list, 0)
        driver.wait_until(lambda: get_displayed_color() == "red")
    driver.click_widget(strip.play_button)
    driver.wait_until(lambda: opened_urls)
    assert opened_urls[0].toLocalFile() == path.as_posix()
