from app.usecases.browsing.search import find_photo_ids
from app.usecases.editing.decisions import edit_tags
from app.usecases.library import open_library
from app.usecases.scanning.scanner import scan_library
from app.usecases.tagging.tag_photos import TaggingSummary
from engine.events import run_job
from tests.app.gui.window_driver import get_column_texts
from tests.fixtures.images import make_image, save_image


def test_uncertain_matches_are_transferred_or_dismissed(unopened_driver, tmp_path, monkeypatch):
    driver, directory = unopened_driver, tmp_path.resolve() / "photos"
    # The window's own scans would start the model worker, which this test does not need.
    monkeypatch.setattr(
        "app.gui.concurrency.sync_scheduler.tag_photos",
        lambda library, paths=(), **options: tag_nothing(),
    )
    with open_library() as library:
        paths = [save_image(directory / f"{seed}.jpg", seed) for seed in (1, 2)]
        run_job(scan_library(library, [directory]))
        edit_tags(library, find_photo_ids(library), add=["Anna"])
        for seed, path in enumerate(paths, 1):
            save_image(path, make_image(seed).crop((30, 20, 96, 72)))
        run_job(scan_library(library))
    driver.open_window()
    page = driver.open_page("problems")
    assert get_column_texts(page.table, 0) == list(map(str, paths))
    driver.click_widget(page.transfer_button)
    assert get_column_texts(page.table, 0) == [str(paths[1])]
    driver.click_widget(page.dismiss_button)
    assert get_column_texts(page.table, 0) == [] and not page.transfer_button.isVisible()
    assert driver.get_stems(find_photo_ids(driver.library, "Anna", include_missing=False)) == ["1"]
    driver.trigger_action("undo")
    assert get_column_texts(page.table, 0) == [str(paths[0])]


def tag_nothing():
    yield from ()
    return TaggingSummary("none", tagged_count=0, unreadable_count=0, deferred_count=0, seconds=0)
