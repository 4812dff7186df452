import os
import shutil
import subprocess
import sys

import pytest

from app.files.keywords.fields import HIERARCHICAL, SUBJECT, SUGGESTED, TAGS_LIST
from app.usecases.editing.decisions import clear_suggestions
from app.usecases.library import open_library
from tests.fixtures.images import save_dng, save_image
from tests.fixtures.tiny_model import save_color_image
from tests.fixtures.xmp import edit_sidecar, read_field

SPECIAL_NAMES = ["问", "吻", "🐕", "a, b", 'say "hi"', "AC/DC", "<b>&amp;", "2024"]


def test_confirmed_tags_round_trip_to_a_new_library(
    tagwright, photos, read_assignments, add_suggestion, reset_library
):
    original = (photos / "a.jpg").read_bytes()
    tagwright(
        "edit", photos / "a.jpg", *(part for name in SPECIAL_NAMES for part in ("--add", name))
    )
    tagwright("edit", photos / "图片/a.jpg", "--add", "Kin|Ann", "--add", "Flat", "--reject", "Cat")
    add_suggestion(photos / "b.png", "Car")
    assert "Wrote 2 files" in tagwright("write-xmp").out
    assert "Wrote 0 files" in tagwright("write-xmp").out
    assert set(photos.rglob("*.xmp")) == {photos / "a.jpg.xmp", photos / "图片/a.jpg.xmp"}
    assert (photos / "a.jpg").read_bytes() == original
    for field, ann in ((SUBJECT, "Ann"), (HIERARCHICAL, "Kin|Ann"), (TAGS_LIST, "Kin/Ann")):
        assert set(read_field(photos / "图片/a.jpg.xmp", field)) == {ann, "Flat"}
    reset_library()
    tagwright("scan", photos)
    assert read_assignments(photos, full_paths=True) == {
        "a.jpg": dict.fromkeys(SPECIAL_NAMES, "file"),
        "图片/a.jpg": {"Kin|Ann": "file", "Flat": "file"},
    }


@pytest.mark.parametrize("options", [[], ["--embed"]])
def test_suggestions_round_trip_as_suggestions(
    tagwright, photos, read_assignments, add_suggestion, reset_library, options
):
    tagwright("edit", photos / "a.jpg", "--add", "Mine")
    for tag in ("Dog", "Cat", "Car"):
        add_suggestion(photos / "a.jpg", tag)
    expected = read_assignments(photos)
    tagwright("write-xmp", "--suggestions", *options)
    assert read_assignments(photos) == expected
    assert "Wrote 0 files" in tagwright("write-xmp", *options).out

    tagwright("edit", photos / "a.jpg", "--add", "Dog", "--reject", "Cat")
    tagwright("write-xmp", *options)
    reset_library()
    tagwright("scan", photos)
    assert read_assignments(photos) == {"a.jpg": {"Mine": "file", "Dog": "file", "Car": "model"}}


@pytest.mark.parametrize("options", [["--naming", "short"], ["--embed"]])
def test_suggestion_copied_to_another_sidecar_stays_unconfirmed(
    tagwright, photos, read_assignments, add_suggestion, reset_library, options
):
    for tag in ("Dog", "Cat", "Car"):
        add_suggestion(photos / "a.jpg", tag)
    suggested = read_assignments(photos, full_paths=True)["a.jpg"]
    tagwright("write-xmp", "--suggestions", *options)
    # As darktable does on import: it reads the keywords, and writes a sidecar from scratch.
    edit_sidecar(photos / "a.jpg.xmp", [*suggested, "Theirs"])
    tagwright("scan", photos)
    assert read_assignments(photos, full_paths=True)["a.jpg"] == suggested | {"Theirs": "file"}

    # Without --embed the JPEG still lists Dog as a suggestion.
    tagwright("edit", photos / "a.jpg", "--add", "Dog")
    tagwright("write-xmp")
    assert "Wrote 0 files" in tagwright("write-xmp").out
    reset_library()
    tagwright("scan", photos)
    expected = {"Theirs": "file", "Dog": "file", "Cat": "model", "Car": "model"}
    assert read_assignments(photos) == {"a.jpg": expected}


def test_withdrawn_suggestion_is_removed_from_the_sidecar_that_copied_it(
    tagwright, photos, read_assignments, add_suggestion
):
    add_suggestion(photos / "a.jpg", "Dog")
    tagwright("write-xmp", "--suggestions", "--naming", "short")
    edit_sidecar(photos / "a.jpg.xmp", [*read_field(photos / "a.xmp"), "Theirs"])
    tagwright("scan", photos)
    with open_library() as library:
        clear_suggestions(library)
    tagwright("write-xmp", "--suggestions")
    assert read_field(photos / "a.jpg.xmp") == ["Theirs"]
    assert read_assignments(photos) == {"a.jpg": {"Theirs": "file"}}


def test_dry_run_prints_the_diff_and_writes_nothing(tagwright, photos):
    edit_sidecar(photos / "a.xmp", ["Old"])
    before = (photos / "a.xmp").read_bytes()
    tagwright("edit", photos / "a.jpg", photos / "b.png", "--add", "New", "--reject", "Old")
    assert tagwright("write-xmp", "--dry-run", photos / "a.jpg", photos / "b.png").lines == [
        str(photos / "a.xmp"),
        "  + New",
        "  - Old",
        f"{photos / 'b.png.xmp'} (new)",
        "  + New",
        "Would write 2 files.",
    ]
    assert {path: path.read_bytes() for path in photos.rglob("*.xmp")} == {photos / "a.xmp": before}


def test_only_keywords_that_the_user_removed_are_deleted(tagwright, photos, read_assignments):
    sidecar = photos / "a.jpg.xmp"
    names = ["Kept", "Rejected|Child", "Deleted", "Renamed", "Theirs", "darktable|exported"]
    edit_sidecar(sidecar, names)
    tagwright("scan")
    tagwright("edit", photos / "a.jpg", "--reject", "Rejected")
    tagwright("tags", "delete", "Deleted")
    tagwright("tags", "rename", "Renamed", "Fresh")
    edit_sidecar(sidecar, add=["Late"], remove=["Theirs"])
    tagwright("write-xmp")
    assert read_field(sidecar) == ["Kept", "darktable|exported", "Late", "Fresh"]
    assert set(read_field(sidecar, SUBJECT)) == {"Kept", "exported", "Late", "Fresh"}
    assert read_field(sidecar, SUGGESTED) == []


def test_deleted_tag_is_not_restored_from_a_written_sidecar(tagwright, photos, read_assignments):
    tagwright("edit", photos / "a.jpg", "--add", "Gone")
    tagwright("write-xmp")
    tagwright("tags", "delete", "Gone")
    edit_sidecar(photos / "a.jpg.xmp", ["Other"])
    tagwright("scan")
    assert read_assignments(photos) == {"a.jpg": {"Other": "file"}}


def test_new_sidecar_inherits_the_embedded_keywords(tagwright, photos):
    tagwright("edit", photos / "a.jpg", "--add", "One", "--add", "Two")
    tagwright("write-xmp", "--embed")
    assert "Wrote 0 files" in tagwright("write-xmp").out
    tagwright("edit", photos / "a.jpg", "--add", "Three", "--reject", "Two")
    tagwright("write-xmp", "--naming", "short")
    assert read_field(photos / "a.xmp") == ["One", "Three"]


def test_malformed_sidecar_is_preserved_and_reported(tagwright, photos):
    (photos / "a.jpg.xmp").write_text("<x:xmpmeta half")
    tagwright("edit", photos / "a.jpg", photos / "b.png", "--add", "Mine")
    assert "a.jpg.xmp: its XMP is not well-formed" in tagwright("write-xmp", code=1).err
    assert (photos / "a.jpg.xmp").read_text() == "<x:xmpmeta half"
    assert read_field(photos / "b.png.xmp") == ["Mine"]
    assert "left unchanged" in tagwright("problems").out
    (photos / "a.jpg.xmp").unlink()
    tagwright("write-xmp")
    assert "a.jpg.xmp" not in tagwright("problems").out


def test_file_replaced_since_the_last_scan_receives_no_tags(tagwright, photos):
    tagwright("edit", photos / "a.jpg", "--add", "Mine")
    save_color_image(photos / "a.jpg", "blue", seed=9, size=(50, 90))
    tagwright("write-xmp", photos / "a.jpg")
    assert not list(photos.rglob("*.xmp"))


def test_read_only_photo_is_not_changed(tagwright, photos):
    (photos / "a.jpg").chmod(0o444)
    tagwright("edit", photos / "a.jpg", "--add", "Mine")
    original = (photos / "a.jpg").read_bytes()
    assert "read-only, so its tags go to a sidecar" in tagwright("write-xmp", "--embed").err
    assert (photos / "a.jpg").read_bytes() == original
    assert read_field(photos / "a.jpg.xmp") == ["Mine"]
    assert "sidecar" not in tagwright("write-xmp", "--embed").err


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_read_only_directory_keeps_the_tag_and_reports_the_error(
    tagwright, photos, read_assignments
):
    command = [sys.executable, "-m", "app.cli.main", "write-xmp"]
    if os.getuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("root bypasses permissions, and setpriv is not installed")
        command = ["setpriv", "--bounding-set=-dac_override", *command]
    tagwright("edit", photos / "a.jpg", "--add", "Mine")
    photos.chmod(0o555)
    try:
        result = subprocess.run(command, capture_output=True, text=True)
    finally:
        photos.chmod(0o755)
    assert result.returncode == 1 and "a.jpg.xmp: permission denied" in result.stderr
    assert "permission denied" in tagwright("problems").out
    assert read_assignments(photos) == {"a.jpg": {"Mine": "user"}}


def test_both_files_of_a_pair_are_written_exported_and_imported(
    tagwright, tmp_path, read_assignments, reset_library
):
    directory, capture_time = tmp_path / "photos", "2024:05:17 12:00:00"
    directory.mkdir()
    save_dng(directory / "a.dng", 1, capture_time)
    save_image(directory / "a.jpg", 1, capture_time)
    tagwright("scan", directory)
    tagwright("edit", directory / "a.dng", "--add", "Mine", "--reject", "Dog")
    tagwright("write-xmp", directory / "a.jpg")
    assert read_field(directory / "a.xmp") == read_field(directory / "a.jpg.xmp") == ["Mine"]
    tagwright("export", tmp_path / "tags.csv")
    reset_library()
    assert "Matched 2 of 2" in tagwright("import", tmp_path / "tags.csv").out
    assert read_assignments(directory) == {
        name: {"Mine": "file", "Dog": "rejected"} for name in ("a.jpg", "a.dng")
    }


def test_second_run_opens_only_the_photo_whose_sidecar_is_missing(
    tagwright, photos, monkeypatch, reader_pool
):
    tagwright("edit", photos, "--add", "Mine")
    tagwright("write-xmp")
    (photos / "b.png.xmp").unlink()
    tagwright("scan")
    opened_paths, original_map = [], reader_pool.map

    def record_map_calls(function, calls, *arguments, **options):
        calls = list(calls)
        opened_paths.extend(
            getattr(call[0], "photo_path", call[0]) for call in calls if type(call[0]) is not tuple
        )
        return original_map(function, calls, *arguments, **options)

    monkeypatch.setattr(reader_pool, "map", record_map_calls)
    assert tagwright("write-xmp").lines == ["Wrote 1 file. 3 photos needed no change."]
    assert opened_paths == [str(photos / "b.png")]
    tagwright("edit", photos, "--add", "More")
    for naming in ("short", "long"):
        tagwright("write-xmp", "--naming", naming)
        opened_paths.clear()
        tagwright("scan")
        assert opened_paths == []
