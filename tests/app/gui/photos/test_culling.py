import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from app.gui.actions.culling import move_file_to_trash
from app.usecases.browsing.queries import get_photo_rows
from app.usecases.browsing.search import find_photo_ids
from app.usecases.models.store import open_model
from app.usecases.tagging.scoring_context import open_feature_cache
from engine.features.cache import QuantizedFeatures
from tests.fixtures.images import make_image, make_xmp, save_dng, save_image


def get_marks(driver):
    rows = get_photo_rows(driver.library, driver.state.selection.photo_ids)
    return [(row.rating, row.flag, row.label) for row in rows]


def list_names(directory):
    return sorted(path.name for path in directory.rglob("*") if path.is_file())


def write_embeddings(library):
    """Give one embedding to all photos whose names start with the same letter."""
    rows = get_photo_rows(library, find_photo_ids(library))
    codes = np.eye(26, dtype=np.int8)[[ord(Path(row.path).name[0]) - ord("a") for row in rows]]
    open_feature_cache(library, open_model(library)).write_embeddings(
        [row.content_hash for row in rows],
        [QuantizedFeatures(code[None], np.ones(1, np.float32)) for code in codes],
    )


@pytest.fixture
def culling_driver(open_pictures, pictures):
    for number in range(5):
        save_image(pictures / f"p{number}.jpg", number, f"2024:05:04 10:{59 - number}:00")
    return open_pictures()


def test_keys_set_stars_flags_and_labels(culling_driver):
    driver = culling_driver
    driver.select_photos("p0", "p1")
    driver.press_keys("5", "P", "6")
    driver.select_photos("p1")
    driver.press_keys("0", "U", "6", "Right", "2", "X", "9")
    assert get_marks(driver)[:3] == [(5, "pick", "red"), (0, None, None), (2, "reject", "blue")]
    assert driver.grid.get_tile(2).rejected
    driver.press_keys("Ctrl+Z")
    assert get_marks(driver)[2] == (2, "reject", None)


@pytest.mark.parametrize("opening_keys", [(), ("Return",)], ids=["grid", "viewer"])
def test_arrow_after_rejecting_tag_skips_no_photo(culling_driver, opening_keys):
    driver = culling_driver
    driver.press_keys("Ctrl+A")
    driver.add_tag("Rex")
    driver.click_tag("Rex")
    driver.select_photos("p0")
    driver.press_keys(*opening_keys, "N", "Right")
    assert driver.selected_stems == ["p1"]
    driver.press_keys("N", "3", "Right")
    assert driver.selected_stems == ["p3"]
    driver.press_keys("N", "Left")
    assert driver.selected_stems == ["p2"] and driver.listed_stems == ["p2", "p4"]


def test_duplicates_are_grouped_and_all_but_best_are_trashed(
    open_pictures, pictures, trash_directory
):
    save_image(pictures / "a.jpg", make_image(1, (192, 144)), "2024:05:04 10:00:00")
    save_image(pictures / "web" / "a small.jpg", 1, "2024:05:04 11:00:00")
    save_image(pictures / "b.jpg", 2, "2023:05:04 10:00:00")
    shutil.copy(pictures / "b.jpg", pictures / "web" / "b copy.jpg")
    save_image(pictures / "c.jpg", 3)
    driver = open_pictures(write_embeddings)
    stems, grid = driver.search_photos("duplicates"), driver.grid
    groups = [sorted(stems[section.start : section.stop]) for section in grid.timeline.sections]
    assert sorted(groups) == [["a", "a small"], ["b", "b copy"]]
    name, size, directory = grid.get_tile(stems.index("a small")).lines
    assert (name, directory) == ("a small.jpg", str(pictures / "web")) and "96 × 72 · " in size
    assert "Suggested best: most pixels" in grid.get_tooltip(stems.index("a"))

    driver.click_widget(driver.toolbar.select_others_button)
    assert sorted(driver.selected_stems) == ["a small", "b copy"]
    driver.trigger_action("trash")
    driver.submit_dialog()
    assert list_names(trash_directory) == ["a small.jpg", "b copy.jpg"]
    assert list_names(pictures) == ["a.jpg", "b.jpg", "c.jpg"] and driver.listed_stems == []


def test_bursts_need_similar_frames_in_quick_succession(open_pictures, pictures):
    seconds = {"a0": 0, "a1": 2, "a2": 4, "b0": 5, "b1": 20, "c0": 30, "c1": 30}
    for seed, (stem, second) in enumerate(seconds.items()):
        save_image(pictures / f"{stem}.jpg", seed, f"2024:05:04 10:00:{second:02}")
    shutil.copy(pictures / "b1.jpg", pictures / "b1 copy.jpg")
    driver = open_pictures(write_embeddings)
    assert driver.search_photos("is:burst") == ["c0", "c1", "a0", "a1", "a2"]
    headings = [driver.grid.get_heading(section) for section in driver.grid.timeline.sections]
    assert headings == [("Burst", f"{count} photos · Saturday, 4 May 2024") for count in (2, 3)]
    driver.select_photos("a2")
    driver.press_keys("P")
    assert "Suggested best: your pick" in driver.grid.get_tooltip(4)
    driver.select_photos("a0")
    driver.press_keys("C")
    assert driver.get_stems(driver.viewer.shown_ids) == ["a2", "a0"]


def test_trash_asks_first_and_takes_pairs_and_sidecars(open_pictures, pictures, trash_directory):
    save_image(pictures / "pair.jpg", 1, "2024:05:04 12:00:00")
    save_dng(pictures / "pair.dng", 1, "2024:05:04 12:00:00")
    for name in ("pair.xmp", "pair.jpg.xmp", "kept.jpg.xmp"):
        (pictures / name).write_bytes(make_xmp("Rex"))
    save_image(pictures / "kept.jpg", 2, "2024:05:04 11:00:00")
    save_image(pictures / "last.jpg", 3, "2024:05:04 10:00:00")
    driver = open_pictures()
    driver.select_photos("pair", "kept")
    driver.press_keys("C", "Up", "Ctrl+Del")
    assert driver.dialog.windowTitle() == "Move 1 photo to the trash?"
    assert "1 paired file and 2 sidecars" in driver.dialog.description_label.text()
    driver.press_keys("Return")  # Cancel has the focus.
    assert driver.dialog is None and len(list_names(pictures)) == 7

    driver.trigger_action("trash")
    driver.submit_dialog()
    assert list_names(trash_directory) == ["pair.dng", "pair.jpg", "pair.jpg.xmp", "pair.xmp"]
    assert list_names(pictures) == ["kept.jpg", "kept.jpg.xmp", "last.jpg"]
    assert driver.get_stems(driver.viewer.shown_ids) == ["kept"]
    driver.press_keys("Right")
    assert driver.selected_stems == ["last"]


def test_non_utf8_name_never_trashes_another_file(tmp_path, trash_directory):
    names = [os.fsdecode(b"caf\xe9.jpg"), "caf.jpg", "caf?.jpg", "caf\ufffd.jpg"]
    for name in names:
        (tmp_path / name).write_text("data")
    with pytest.raises(OSError, match="Unicode"):
        move_file_to_trash(str(tmp_path / names[0]))
    assert list_names(tmp_path) == sorted(names) and not trash_directory.exists()
