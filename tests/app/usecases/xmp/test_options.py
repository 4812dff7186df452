"""Presets, suggestions, no-export tags, descriptive values, `is:unwritten` and sync."""

import json
import re

import pytest

from app.files.keywords.fields import SUBJECT, TAGS_LIST
from tests.fixtures.images import make_xmp, save_dng, save_image
from tests.fixtures.xmp import edit_sidecar, read_field, run_exiftool, set_field


def read_properties(path, *names):
    [properties] = json.loads(run_exiftool(path, "-j", "-n", *(f"-XMP:{name}" for name in names)))
    return [properties.get(name) for name in names]


def find_unwritten(tagwright):
    return [
        line.replace("\\", "/").rpartition("/")[2]
        for line in tagwright("find", "is:unwritten").lines
    ]


@pytest.mark.parametrize(
    ("arguments", "expected_sidecars", "changes_originals"),
    [
        (["lightroom"], {"b.xmp"}, True),
        (["lightroom", "--no-embed"], {"a.xmp", "b.xmp"}, False),
        (["digikam"], {"a.jpg.xmp", "b.nef.xmp"}, False),
        (["darktable"], {"a.jpg.xmp", "b.nef.xmp"}, False),
        (["immich"], {"a.jpg.xmp", "b.xmp", "c.jpg.xmp"}, False),
    ],
)
def test_preset_writes_where_its_program_reads(
    tagwright, tmp_path, arguments, expected_sidecars, changes_originals
):
    jpeg, raw = save_image(tmp_path / "a.jpg", 1), save_dng(tmp_path / "b.nef", 2)
    save_image(tmp_path / "c.jpg", 3, xmp=make_xmp("Only in subject"))
    original = jpeg.read_bytes()
    tagwright("scan", tmp_path)
    tagwright("edit", jpeg, raw, "--add", "Mine")
    tagwright("write-xmp", "--for", *arguments)
    assert {path.name for path in tmp_path.glob("*.xmp")} == expected_sidecars
    assert (jpeg.read_bytes() != original) == changes_originals


def test_suggestions_go_under_a_root_and_return_as_their_tags(
    tagwright, photos, add_suggestion, read_assignments, reset_library
):
    sidecar = photos / "a.jpg.xmp"
    add_suggestion(photos / "a.jpg", "Dog")
    expected = read_assignments(photos, full_paths=True)
    [path] = expected["a.jpg"]
    assert "The suggested tags of 1 photo were left out." in tagwright("write-xmp").out
    assert "left out" not in tagwright("write-xmp", "--suggestions-under", "Auto|").out
    assert read_field(sidecar) == [f"Auto|{path}"]
    assert tagwright("write-xmp").lines == ["Wrote 0 files. 4 photos needed no change."]
    reset_library()
    tagwright("scan", photos)
    assert read_assignments(photos, full_paths=True) == expected
    tagwright("edit", photos / "a.jpg", "--add", "Dog")
    tagwright("write-xmp")
    assert read_field(sidecar) == [path]
    assert "empty name" in tagwright("write-xmp", "--suggestions-under", "A||B", code=1).err


def test_no_export_names_leave_the_sidecar_and_stay_in_the_catalog(
    tagwright, photos, read_assignments
):
    sidecar = photos / "a.jpg.xmp"
    edit_sidecar(sidecar, ["Clinic|Ward|Ada", "People|Bo"])
    set_field(sidecar, SUBJECT, ["Clinic", "Ward", "Ada", "Bo"])
    run_exiftool(sidecar, "-XMP-mwg-rs:RegionInfo={RegionList=[{Name=Bo,Type=Face}]}")
    tagwright("scan")
    expected = read_assignments(photos, full_paths=True)
    for name in ("Clinic", "Bo"):
        tagwright("tags", "set", name, "--no-export")
    assert find_unwritten(tagwright) == ["a.jpg"]
    tagwright("write-xmp")
    assert read_field(sidecar, TAGS_LIST) == ["Ward/Ada"]
    assert read_properties(sidecar, "Subject", "RegionName", "RegionType") == [
        ["Ward", "Ada"],
        None,
        "Face",
    ]
    assert "Clinic" not in sidecar.read_text("utf-8")
    for name in ("Clinic", "Bo"):
        tagwright("tags", "set", name, "--export")
    tagwright("write-xmp")
    assert read_assignments(photos, full_paths=True) == expected
    assert sorted(read_field(sidecar)) == ["Clinic|Ward|Ada", "People|Bo"]


def test_shared_sidecar_is_left_unchanged_and_named(tagwright, photos):
    save_image(photos / "a.png", 9)
    edit_sidecar(photos / "a.xmp", ["Both"])
    tagwright("scan")
    tagwright("edit", photos / "a.png", "--add", "Mine")
    assert "a.xmp belongs to several photos" in tagwright("write-xmp").err
    assert read_field(photos / "a.xmp") == ["Both"]
    assert read_field(photos / "a.png.xmp") == ["Both", "Mine"]
    assert find_unwritten(tagwright) == []


def test_no_export_names_leave_a_shared_sidecar(tagwright, photos, read_assignments):
    save_image(photos / "a.png", 9)
    edit_sidecar(sidecar := photos / "a.xmp", ["Both", "Clinic|Ada", "Secret"])
    tagwright("scan")
    tagwright("edit", photos / "a.png", "--add", "Mine", "--reject", "Both")
    expected = read_assignments(photos, full_paths=True)
    for name in ("Clinic", "Secret"):
        tagwright("tags", "set", name, "--no-export")
    assert str(sidecar) in tagwright("write-xmp", "--dry-run").lines
    assert "Secret" in read_field(sidecar)
    assert "Wrote 2 files" in tagwright("write-xmp", photos / "a.png").out
    assert read_field(sidecar) == ["Both", "Ada"]
    assert read_field(photos / "a.png.xmp") == ["Mine", "Ada"]
    assert not re.search("Clinic|Secret", sidecar.read_text("utf-8"))
    tagwright("scan")
    for name in ("Clinic", "Secret"):
        tagwright("tags", "set", name, "--export")
    assert read_assignments(photos, full_paths=True) == expected


@pytest.mark.parametrize("options", [[], ["--embed"]])
def test_descriptive_values_are_written_and_undone(tagwright, tmp_path, options):
    photo = save_image(tmp_path / "a.jpg", 1, "2024:05:17 12:00:00")
    run_exiftool(photo, "-XMP:Rating=2", "-XMP:RatingPercent=25", "-XMP:Title=Old")
    target = photo if options else tmp_path / "a.jpg.xmp"
    names = "Rating", "RatingPercent", "Pick", "Label", "Title", "Description", "DateTimeOriginal"
    tagwright("scan", tmp_path)
    assert "Wrote 0 files" in tagwright("write-xmp", *options).out
    values = (
        "--rating",
        4,
        "--flag",
        "pick",
        "--label",
        "red",
        "--title",
        "",
        "--caption",
        "<é> & 问",
    )
    tagwright("edit", photo, *values, "--date", "1968-07")
    assert find_unwritten(tagwright) == ["a.jpg"]
    assert "  = rating: 4" in tagwright("write-xmp", "--dry-run", *options).lines
    tagwright("write-xmp", *options)
    assert read_properties(target, *names) == [4, 75, 1, "Red", None, "<é> & 问", "1968:07"]
    assert "Wrote 0 files" in tagwright("write-xmp", *options).out
    assert find_unwritten(tagwright) == []
    tagwright("undo")
    assert tagwright("find", "rating:2 date:2024").lines == [str(photo)]
    assert find_unwritten(tagwright) == ["a.jpg"]
    tagwright("write-xmp", *options)
    assert read_properties(target, *names) == [2, 25, 0, None, "Old", None, "2024:05:17 12:00:00"]


def test_rating_from_another_program_reaches_the_other_sidecar(tagwright, photos):
    for name in ("a.xmp", "a.jpg.xmp"):
        run_exiftool(photos / name, "-XMP:Rating=3")
    tagwright("scan")
    run_exiftool(photos / "a.xmp", "-XMP:Rating=-1")
    tagwright("write-xmp")
    assert read_properties(photos / "a.jpg.xmp", "Rating") == [-1]


def test_unwritten_state_follows_edits_writes_and_outside_changes(
    tagwright, photos, add_suggestion
):
    photo, sidecar = photos / "b.png", photos / "b.png.xmp"
    edit_sidecar(sidecar, ["Kin|Ada", "Keeper"])
    tagwright("scan")
    add_suggestion(photo, "Dog")
    tagwright("write-xmp", "--suggestions")
    changes = [
        lambda: tagwright("edit", photo, "--add", "Mine"),
        lambda: tagwright("undo"),
        lambda: tagwright("tags", "rename", "Kin", "Family"),
        lambda: tagwright("edit", photo, "--reject", "Dog"),
        lambda: set_field(sidecar, TAGS_LIST, ["Keeper"]),
        sidecar.unlink,
    ]
    for change in changes:
        assert find_unwritten(tagwright) == []
        change()
        tagwright("scan")
        assert find_unwritten(tagwright) == ["b.png"]
        assert "Wrote 1 file" in tagwright("write-xmp").out


def test_sync_writes_after_each_command_until_it_is_turned_off(tagwright, photos):
    tagwright("edit", photos / "a.jpg", "--add", "One")
    assert not list(photos.rglob("*.xmp"))
    tagwright("write-xmp", "--naming", "short", "--keep-in-sync")
    assert "XMP sync: Wrote 1 file." in tagwright("edit", photos / "b.png", "--add", "Two").err
    assert read_field(photos / "b.xmp") == ["Two"]
    tagwright("undo")
    assert read_field(photos / "b.xmp") == []
    tagwright("settings", "--no-sync-xmp")
    tagwright("redo")
    assert read_field(photos / "b.xmp") == []
