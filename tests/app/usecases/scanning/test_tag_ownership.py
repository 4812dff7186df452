"""Decisions reach the right photo, and the user is told where that is uncertain."""

import pytest

from app.usecases.editing.history import redo_edit, undo_edit
from app.usecases.editing.metadata import edit_metadata
from app.usecases.maintenance.file_errors import list_file_errors
from tests.fixtures.images import CAPTURE_TIME, make_image, make_xmp, save_dng, save_image


@pytest.mark.parametrize("argument", ["a.jpg", ""])
@pytest.mark.parametrize("scan_between", [False, True])
def test_edit_reaches_the_file_that_replaced_a_photo(workspace, tagwright, argument, scan_between):
    save_image(workspace / "a.jpg", 1)
    workspace.scan_paths()
    workspace.edit_tags("a.jpg", "Anna")
    if scan_between:
        (workspace / "a.jpg").unlink()
        workspace.scan_paths()
    save_image(workspace / "a.jpg", 2)
    tagwright("edit", workspace / argument, "--add", "Bert")
    assert workspace.dump_state() == {"a.jpg": ["Bert"], "a.jpg (missing)": ["Anna"]}


def test_import_reaches_the_file_that_replaced_a_photo(workspace, tagwright, tmp_path):
    save_image(workspace / "a.jpg", 1)
    workspace.scan_paths()
    save_image(workspace / "a.jpg", 2)
    (tmp_path / "labels.csv").write_text(f"path,tags\n{workspace / 'a.jpg'},Bert\n", "utf-8")
    tagwright("import", tmp_path / "labels.csv")
    workspace.scan_paths()
    assert workspace.dump_state() == {"a.jpg": ["Bert"]}


def test_edit_reaches_a_file_that_swapped_names(workspace, tagwright):
    for seed, name in enumerate("ab"):
        save_image(workspace / f"{name}.jpg", seed)
    workspace.scan_paths()
    workspace.edit_tags("a.jpg", "Anna")
    for old, new in (("a", "t"), ("b", "a"), ("t", "b")):
        (workspace / f"{old}.jpg").rename(workspace / f"{new}.jpg")
    tagwright("edit", workspace / "a.jpg", "--add", "Bert")
    assert workspace.dump_state() == {"a.jpg": ["Bert"], "b.jpg": ["Anna"]}


@pytest.mark.parametrize("is_overwritten", [False, True])
@pytest.mark.parametrize("copy_name", ["backup/b.jpg", "z.jpg"])
def test_copy_inherits_the_decisions_of_a_deleted_file(workspace, copy_name, is_overwritten):
    for name in ("b.jpg", copy_name):
        save_image(workspace / name, 1)
    workspace.scan_paths()
    workspace.edit_tags(copy_name, "Carl")
    workspace.edit_tags("b.jpg", "Anna", reject=["Carl"])
    (workspace / "b.jpg").unlink()
    if is_overwritten:
        save_image(workspace / "b.jpg", 2)
    assert workspace.scan_paths().inherited_count == 1
    state = workspace.dump_state()
    assert (state[copy_name], state["b.jpg (missing)"]) == (["Anna", "Carl"], ["Anna", "not Carl"])
    workspace.edit_tags(copy_name, clear=["Anna"])
    workspace.scan_paths()
    assert workspace.dump_state()[copy_name] == ["Carl"]


def test_undo_reverts_an_inherited_decision(workspace):
    for name in "ab":
        save_image(workspace / f"{name}.jpg", 1)
    workspace.scan_paths()
    workspace.edit_tags("b.jpg", "Anna")
    (workspace / "b.jpg").unlink()
    workspace.scan_paths()
    undo_edit(workspace.library)
    assert workspace.dump_state() == {"a.jpg": [], "b.jpg (missing)": []}


def crop_tagged_photo(workspace, new_name="a.jpg"):
    """Replace a tagged, undated photo with a crop that has no metadata."""
    save_image(workspace / "a.jpg", 1, xmp=make_xmp("Rome"))
    workspace.scan_paths()
    workspace.edit_tags("a.jpg", "Anna", reject=["Carl"])
    (workspace / "a.jpg").unlink()
    save_image(workspace / new_name, make_image(1).crop((14, 11, 96, 72)))


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "edited/a.jpg"])
def test_uncertain_match_is_reported_and_its_transfer_is_undoable(workspace, tagwright, name):
    crop_tagged_photo(workspace, name)
    assert "1 photo with an uncertain match" in tagwright("scan").out
    tags = ["Anna", "Rome", "not Carl"]
    assert workspace.dump_state() == {name: [], "a.jpg (missing)": tags}
    result = tagwright("problems")
    assert result.out.startswith(f"{workspace / name}: This may be") and "--transfer" in result.err
    tagwright("problems", "--transfer", workspace / name)
    assert (workspace.dump_state(), list_file_errors(workspace.library)) == ({name: tags}, [])
    undo_edit(workspace.library)
    assert workspace.dump_state() == {name: [], "a.jpg (missing)": tags}
    assert len(list_file_errors(workspace.library)) == 1
    redo_edit(workspace.library)
    assert workspace.dump_state() == {name: tags}


def test_dismissed_match_is_not_offered_again(workspace, tagwright):
    crop_tagged_photo(workspace)
    workspace.scan_paths()
    assert tagwright("problems", "--retry").lines
    assert not tagwright("problems", "--dismiss", workspace.directory).lines
    assert workspace.scan_paths().uncertain_count == 0
    result = tagwright("problems", "--transfer", workspace / "a.jpg", code=1)
    assert "has an uncertain match" in result.err
    assert workspace.dump_state()["a.jpg"] == []


def test_offer_ends_when_the_original_returns(workspace):
    crop_tagged_photo(workspace)
    workspace.scan_paths()
    save_image(workspace / "original.jpg", 1)
    workspace.scan_paths()
    assert list_file_errors(workspace.library) == []


def test_another_capture_time_is_not_an_uncertain_match(workspace):
    save_image(workspace / "a.jpg", 1, CAPTURE_TIME)
    workspace.scan_paths()
    workspace.edit_tags("a.jpg", "Anna")
    save_image(workspace / "a.jpg", 2, "2025:01:01 10:00:00")
    assert workspace.scan_paths().uncertain_count == 0


def test_pairing_reports_conflicting_decisions(workspace, tagwright):
    save_dng(workspace / "raw.dng", 1, CAPTURE_TIME)
    save_image(workspace / "a.jpg", 1, CAPTURE_TIME)
    workspace.scan_paths()
    workspace.edit_tags("a.jpg", "Anna", "Bert")
    for name, rating in (("raw.dng", 2), ("a.jpg", 5)):
        edit_metadata(workspace.library, [workspace.get_photo_id(name)], {"rating": rating})
    workspace.edit_tags("raw.dng", "Bert", reject=["Anna"])
    (workspace / "raw.dng").rename(workspace / "a.dng")
    assert "conflicting decisions on 1 photo" in tagwright("scan").out
    assert workspace.dump_state() == {"a.jpg": ["Bert", "not Anna"]}
    assert workspace.get_row("a.jpg").rating == 5
    assert tagwright("problems", "--retry").lines == [
        f"{workspace / 'a.jpg'}: It is now one photo with a.dng, which had other decisions. The "
        "later ones were kept: 'Anna' is rejected (not added); rating is '5' (not '2')"
    ]
    assert workspace.scan_paths().conflict_count == 0
    assert not tagwright("problems", "--dismiss", workspace / "a.dng").lines


@pytest.mark.parametrize(
    ("jpeg_suffix", "raw_suffix", "is_paired"),
    [
        (".RAW-01.COVER", ".RAW-02.ORIGINAL", True),
        (".RAW-01.MP.COVER", ".RAW-02.ORIGINAL", True),
        (".NIGHT.RAW-01.COVER", ".NIGHT.RAW-02.ORIGINAL", True),
        (".MP", "", True),
        (".NIGHT", "", True),
        (".MP~2", "", False),
        ("4.MP", "", False),
    ],
)
def test_pixel_names_are_paired(workspace, jpeg_suffix, raw_suffix, is_paired):
    jpeg_name = f"PXL_20230811_101500123{jpeg_suffix}.jpg"
    raw_path = save_dng(workspace / f"PXL_20230811_101500123{raw_suffix}.dng", 1, CAPTURE_TIME)
    save_image(workspace / jpeg_name, 1, "2024:05:17 12:00:01")
    workspace.scan_paths()
    assert workspace.get_row(jpeg_name).paired_paths == (str(raw_path),) * is_paired


@pytest.mark.parametrize(
    ("jpeg_name", "raw_name", "is_paired"),
    [("Rome.RAW-01.COVER.jpg", "Rome.RAW-02.ORIGINAL.dng", True), ("a.MP.jpg", "a.dng", False)],
)
def test_only_pixel_suffixes_are_ignored_in_other_names(workspace, jpeg_name, raw_name, is_paired):
    save_dng(workspace / raw_name, 1, CAPTURE_TIME)
    save_image(workspace / jpeg_name, 1, CAPTURE_TIME)
    workspace.scan_paths()
    assert len(workspace.get_rows()) == 2 - is_paired
