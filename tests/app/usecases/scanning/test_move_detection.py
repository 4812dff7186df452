"""Tags follow files that are moved, renamed, copied and edited."""

import os
import shutil

import pytest
from PIL import Image, ImageEnhance

from app.usecases.editing.removal import remove_missing_photos
from app.usecases.scanning.scanner import scan_library
from engine.events import run_job
from tests.fixtures.images import (
    CAPTURE_TIME,
    make_exif,
    make_image,
    make_xmp,
    save_dng,
    save_image,
)


def test_moved_and_renamed_files_keep_their_photo_ids(workspace):
    for seed, name in enumerate(["z/a.jpg", "z/b.png", "c.jpg"]):
        save_image(workspace / name, seed)
    workspace.scan_paths()
    workspace.edit_tags("z/a.jpg", "Anna")
    workspace.edit_tags("c.jpg", reject=["Carl"])
    ids = [row.id for row in workspace.get_rows()]
    (workspace / "z").rename(workspace / "a")
    (workspace / "c.jpg").rename(workspace / "a/renamed.jpg")
    summary = workspace.scan_paths()
    assert (summary.moved_count, summary.added_count, summary.missing_count) == (3, 0, 0)
    assert workspace.dump_state() == {
        "a/a.jpg": ["Anna"],
        "a/b.png": [],
        "a/renamed.jpg": ["not Carl"],
    }
    assert [row.id for row in workspace.get_rows()] == ids


def test_tags_follow_files_that_swap_or_shift_names(workspace):
    for seed in (1, 2, 3):
        save_image(workspace / f"{seed}.jpg", seed, CAPTURE_TIME)
    workspace.scan_paths()
    for seed in (1, 2, 3):
        workspace.edit_tags(f"{seed}.jpg", f"T{seed}")
    for old, new in ((3, 4), (2, 0), (1, 2), (0, 1)):
        (workspace / f"{old}.jpg").rename(workspace / f"{new}.jpg")
    save_image(workspace / "3.jpg", 9, CAPTURE_TIME)
    workspace.scan_paths()
    assert workspace.dump_state() == {
        "1.jpg": ["T2"],
        "2.jpg": ["T1"],
        "3.jpg": [],
        "4.jpg": ["T3"],
    }


@pytest.mark.parametrize("first", ["from", "to"])
def test_move_is_detected_in_either_scan_order(workspace, first):
    save_image(workspace / "from/a.jpg", 1)
    (workspace / "to").mkdir()
    workspace.scan_paths(workspace / "from", workspace / "to")
    workspace.edit_tags("from/a.jpg", "Anna")
    (workspace / "from/a.jpg").rename(workspace / "to/b.jpg")
    workspace.scan_paths(workspace / first)
    workspace.rescan_library()
    assert workspace.dump_state() == {"to/b.jpg": ["Anna"]}


def test_copy_then_delete_is_treated_as_a_move(workspace):
    save_image(workspace / "in/a.jpg", 1)
    workspace.scan_paths()
    workspace.edit_tags("in/a.jpg", "Anna")
    shutil.copytree(workspace / "in", workspace / "out")
    workspace.scan_paths()
    assert workspace.dump_state() == {"in/a.jpg": ["Anna"], "out/a.jpg": []}
    shutil.rmtree(workspace / "in")
    workspace.scan_paths()
    assert workspace.dump_state() == {"out/a.jpg": ["Anna"]}


def test_identical_copies_keep_their_own_tags_when_both_move(workspace):
    for directory in "ab":
        save_image(workspace / f"old/{directory}/x.jpg", 1)
        (workspace / f"old/{directory}/x.jpg.xmp").write_bytes(make_xmp(f"Side {directory}"))
    save_image(workspace / "old/c/x.jpg", 2)
    workspace.scan_paths()
    workspace.edit_tags("old/b/x.jpg", "Bert")
    (workspace / "old").rename(workspace / "new")
    (workspace / "new/a").rename(workspace / "new/z")
    workspace.scan_paths()
    assert workspace.dump_state() == {
        "new/z/x.jpg": ["Side a"],
        "new/b/x.jpg": ["Bert", "Side b"],
        "new/c/x.jpg": [],
    }
    shutil.rmtree(workspace / "new/b")
    workspace.scan_paths()
    assert workspace.dump_state()["new/z/x.jpg"] == ["Bert", "Side a"]
    assert workspace.dump_state()["new/b/x.jpg (missing)"] == ["Bert", "Side b"]


@pytest.mark.parametrize("scan_between", [False, True])
@pytest.mark.parametrize(
    ("old_time", "new_time"),
    [(None, None), (CAPTURE_TIME, CAPTURE_TIME), (CAPTURE_TIME, "2025:01:01 10:00:00")],
)
def test_different_photo_at_a_reused_path_inherits_no_tags(
    workspace, tagwright, old_time, new_time, scan_between
):
    path = save_image(workspace / "DSC_0001.JPG", 1, old_time)
    (workspace / "DSC_0001.JPG.xmp").write_bytes(make_xmp("Left behind"))
    save_image(workspace / "other.jpg", 5)
    workspace.scan_paths()
    workspace.edit_tags("DSC_0001.JPG", "Anna")
    path.unlink()
    if scan_between:
        workspace.scan_paths()
    save_image(path, 2, new_time)
    workspace.scan_paths()
    assert workspace.dump_state() == {
        "DSC_0001.JPG": [],
        "DSC_0001.JPG (missing)": ["Anna", "Left behind"],
        "other.jpg": [],
    }
    assert tagwright("find", "Anna").lines == []
    (workspace / "DSC_0001.JPG.xmp").write_bytes(make_xmp("Left behind", "Written since"))
    workspace.scan_paths()
    assert workspace.dump_state()["DSC_0001.JPG"] == ["Written since"]


def test_later_shot_of_the_same_scene_is_not_an_edit(workspace):
    save_image(workspace / "a.jpg", 1, CAPTURE_TIME)
    workspace.scan_paths()
    workspace.edit_tags("a.jpg", "Anna")
    save_image(workspace / "a.jpg", 1, "2024:05:17 12:00:03", quality=50)
    workspace.scan_paths()
    assert workspace.dump_state() == {"a.jpg": [], "a.jpg (missing)": ["Anna"]}


def test_overwritten_untagged_photo_leaves_no_missing_row(workspace):
    for seed in (1, 2):
        save_image(workspace / "screenshot.png", seed)
        workspace.scan_paths()
    assert workspace.dump_state() == {"screenshot.png": []}


def test_metadata_edit_keeps_photo_id_and_content_hash(workspace):
    save_image(workspace / "a.jpg", 1, CAPTURE_TIME, xmp=make_xmp("One"))
    workspace.scan_paths()
    workspace.edit_tags("a.jpg", "Anna")
    before, stat = workspace.get_row("a.jpg"), (workspace / "a.jpg").stat()
    save_image(workspace / "a.jpg", 1, "2020:05:17 12:00:00", xmp=make_xmp("Two"))
    if os.name != "nt":  # With equal size and mtime, only ctime reveals the change.
        os.utime(workspace / "a.jpg", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    workspace.scan_paths()
    assert workspace.get_row("a.jpg") == before._replace(capture_time="2020-05-17T12:00:00")
    assert workspace.dump_state() == {"a.jpg": ["Anna", "Two"]}


EDITS = {
    "brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.3),
    "grey and smaller": lambda image: image.convert("L").reduce(2),
    "turned": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "cropped": lambda image: image.crop((12, 6, 90, 64)),
}


@pytest.mark.parametrize("edit", EDITS)
def test_pixel_edit_keeps_photo_id_and_marks_it_stale(workspace, edit):
    save_image(workspace / "a.jpg", 1, CAPTURE_TIME)
    workspace.scan_paths()
    workspace.edit_tags("a.jpg", "Anna")
    before = workspace.get_row("a.jpg")
    save_image(workspace / "a.jpg", EDITS[edit](make_image(1)), CAPTURE_TIME)
    assert workspace.scan_paths().changed_count == 1
    after = workspace.get_row("a.jpg")
    assert after.id == before.id and after.content_hash != before.content_hash and not after.tagged
    assert workspace.dump_state() == {"a.jpg": ["Anna"]}


def test_undated_edit_is_detected_after_cli_scan_and_edit(workspace, tagwright):
    save_image(workspace / "a.jpg", 1)
    tagwright("scan", workspace.directory)
    tagwright("edit", workspace / "a.jpg", "--add", "Anna")
    save_image(workspace / "a.jpg", 1, exif=make_exif(orientation=6))
    tagwright("scan")
    assert workspace.dump_state() == {"a.jpg": ["Anna"]}
    assert (workspace.get_row("a.jpg").width, workspace.get_row("a.jpg").height) == (72, 96)


def test_tags_stay_with_the_edited_file_not_its_backup(workspace):
    save_image(workspace / "a.jpg", 1, CAPTURE_TIME)
    workspace.scan_paths()
    workspace.edit_tags("a.jpg", "Anna")
    (workspace / "a.jpg").rename(workspace / "a (original).jpg")
    save_image(workspace / "a.jpg", EDITS["brighter"](make_image(1)), CAPTURE_TIME)
    workspace.scan_paths()
    assert workspace.dump_state() == {"a.jpg": ["Anna"], "a (original).jpg": []}


def test_moved_and_edited_file_keeps_its_tags(workspace):
    save_image(workspace / "in/a.jpg", 1, CAPTURE_TIME)
    workspace.scan_paths()
    workspace.edit_tags("in/a.jpg", "Anna")
    (workspace / "in/a.jpg").unlink()
    save_image(workspace / "out/a.jpg", EDITS["brighter"](make_image(1)), CAPTURE_TIME)
    workspace.scan_paths()
    assert workspace.dump_state() == {"out/a.jpg": ["Anna"]}


def test_missing_file_keeps_tags_until_it_returns_or_is_removed(workspace, tmp_path):
    for seed, name in enumerate("ab"):
        save_image(workspace / f"{name}.jpg", seed)
    workspace.scan_paths()
    workspace.edit_tags("a.jpg", "Anna")
    (workspace / "a.jpg").rename(tmp_path / "a.jpg")
    (workspace / "b.jpg").unlink()
    assert workspace.scan_paths().missing_count == 2
    assert workspace.dump_state() == {"a.jpg (missing)": ["Anna"], "b.jpg (missing)": []}
    (tmp_path / "a.jpg").rename(workspace / "back.jpg")
    workspace.scan_paths()
    assert len(remove_missing_photos(workspace.library).photo_ids) == 1
    assert workspace.dump_state() == {"back.jpg": ["Anna"]}


def test_partially_written_file_keeps_its_tags(workspace):
    full_data = save_image(workspace / "a.jpg", 1).read_bytes()
    workspace.scan_paths()
    workspace.edit_tags("a.jpg", "Anna")
    for written_data in (b"", full_data[: len(full_data) * 2 // 3], full_data):
        (workspace / "a.jpg").write_bytes(written_data)
        workspace.scan_paths()
    assert workspace.dump_state() == {"a.jpg": ["Anna"]}


def test_next_scan_completes_a_cancelled_scan(workspace):
    names = ["a.jpg", "b.jpg", "c.jpg"]
    for seed, name in enumerate(names):
        save_image(workspace / name, seed)
    workspace.scan_paths()
    for name in names:
        workspace.edit_tags(name, name[0].upper() * 2)
    for step_count in range(1, 6):
        for old, new in (("a", "t"), ("b", "a"), ("t", "b")):
            (workspace / f"{old}.jpg").rename(workspace / f"{new}.jpg")
        job = scan_library(workspace.library)
        for _ in range(step_count):
            next(job, None)
        job.close()
        workspace.scan_paths()
        first, second = ("BB", "AA") if step_count % 2 else ("AA", "BB")
        assert workspace.dump_state() == {"a.jpg": [first], "b.jpg": [second], "c.jpg": ["CC"]}


@pytest.mark.parametrize("step_count", [1, 2])
def test_concurrent_scans_store_one_photo_per_file(workspace, step_count):
    save_image(workspace / "a.jpg", 1)
    workspace.scan_paths()
    workspace.edit_tags("a.jpg", "Anna")
    (workspace / "a.jpg").rename(workspace / "b.jpg")
    save_image(workspace / "c.jpg", 2)
    paused_scan = scan_library(workspace.library)
    for _ in range(step_count):
        next(paused_scan)
    workspace.scan_paths()
    run_job(paused_scan)
    assert workspace.dump_state() == {"b.jpg": ["Anna"], "c.jpg": []}


def test_raw_and_jpeg_are_paired(workspace):
    save_dng(workspace / "a.dng", 1, CAPTURE_TIME)
    (workspace / "a.xmp").write_bytes(make_xmp("From the raw"))
    save_dng(workspace / "b.dng", 2, CAPTURE_TIME)
    save_image(workspace / "b.jpg", 2, "2020:01:01 00:00:00")
    workspace.scan_paths()
    workspace.edit_tags("a.dng", "Anna")
    save_image(workspace / "a.JPG", 1, CAPTURE_TIME)
    workspace.scan_paths()
    assert workspace.dump_state() == {"a.JPG": ["Anna", "From the raw"], "b.dng": [], "b.jpg": []}
    assert workspace.get_row("a.JPG").paired_paths == (str(workspace / "a.dng"),)

    for name in ("a.dng", "a.JPG"):
        (workspace / name).rename(workspace / name.replace("a.", "moved."))
    workspace.scan_paths()
    assert workspace.get_row("moved.JPG").paired_paths == (str(workspace / "moved.dng"),)
    assert len(workspace.get_rows()) == 3


@pytest.mark.parametrize("scenario", ["jpeg deleted", "raw deleted", "raw moved"])
def test_remaining_files_of_a_pair_keep_the_decisions(workspace, scenario):
    raw, jpeg = (
        save_dng(workspace / "a.dng", 1, CAPTURE_TIME),
        save_image(workspace / "a.jpg", 1, CAPTURE_TIME),
    )
    workspace.scan_paths()
    workspace.edit_tags("a.jpg", "Anna")
    if scenario == "raw moved":
        (workspace / "raw").mkdir()
        raw.rename(workspace / "raw/a.dng")
    else:
        (jpeg if scenario == "jpeg deleted" else raw).unlink()
    workspace.scan_paths()
    remove_missing_photos(workspace.library)
    expected_names = {
        "jpeg deleted": ["a.dng"],
        "raw deleted": ["a.jpg"],
        "raw moved": ["a.jpg", "raw/a.dng"],
    }
    assert workspace.dump_state() == {name: ["Anna"] for name in expected_names[scenario]}
