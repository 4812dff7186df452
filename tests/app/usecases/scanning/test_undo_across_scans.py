"""Undo and redo after an intervening scan, which is not an undo step itself."""

import shutil

import pytest

from app.usecases.editing.history import redo_edit, undo_edit
from app.usecases.editing.vocabulary import delete_tags, merge_tags, rename_tag
from tests.fixtures.images import CAPTURE_TIME, make_xmp, save_dng, save_image


def test_raw_edits_can_be_undone_after_pairing(workspace):
    save_dng(workspace / "a.dng", 1, CAPTURE_TIME)
    workspace.scan_paths()
    workspace.edit_tags("a.dng", "Anna", "Bert")
    workspace.edit_tags("a.dng", clear=["Bert"], reviewed=True)
    save_image(workspace / "a.jpg", 1, CAPTURE_TIME)
    workspace.scan_paths()
    assert undo_edit(workspace.library).photo_ids == {workspace.get_photo_id("a.jpg")}
    assert workspace.dump_state() == {"a.jpg": ["Anna", "Bert"]}
    assert not workspace.get_row("a.jpg").reviewed
    undo_edit(workspace.library)
    assert workspace.dump_state() == {"a.jpg": []}
    redo_edit(workspace.library)
    redo_edit(workspace.library)
    assert workspace.dump_state() == {"a.jpg": ["Anna"]}


def test_undone_raw_edit_is_redone_on_the_pair(workspace):
    save_dng(workspace / "a.dng", 1, CAPTURE_TIME)
    workspace.scan_paths()
    workspace.edit_tags("a.dng", "Anna")
    undo_edit(workspace.library)
    save_image(workspace / "a.jpg", 1, CAPTURE_TIME)
    workspace.scan_paths()
    redo_edit(workspace.library)
    assert workspace.dump_state() == {"a.jpg": ["Anna"]}


def test_pair_edit_is_undone_on_both_files_after_unpairing(workspace):
    raw, _ = (
        save_dng(workspace / "a.dng", 1, CAPTURE_TIME),
        save_image(workspace / "a.jpg", 1, CAPTURE_TIME),
    )
    workspace.scan_paths()
    workspace.edit_tags("a.jpg", "Dog")
    raw.rename(workspace / "b.dng")
    workspace.scan_paths()
    undo_edit(workspace.library)
    assert workspace.dump_state() == {"a.jpg": [], "b.dng": []}


def test_edit_is_undone_on_the_successor_photo(workspace):
    original = save_image(workspace / "card/a.jpg", 1)
    workspace.scan_paths()
    workspace.edit_tags("card/a.jpg", reject=["Dog"])
    shutil.copy(original, workspace / "a.jpg")
    workspace.scan_paths()
    original.unlink()
    workspace.scan_paths()
    assert workspace.dump_state() == {"a.jpg": ["not Dog"]}
    undo_edit(workspace.library)
    assert workspace.dump_state() == {"a.jpg": []}


def add_photo(workspace, name, *keywords):
    save_image(workspace / f"{name}.jpg", ord(name))
    (workspace / f"{name}.jpg.xmp").write_bytes(make_xmp(paths=keywords))
    workspace.scan_paths()


@pytest.mark.parametrize(
    ("edit", "keyword", "tags_after_edit", "tag_after_undo"),
    [
        (lambda library: delete_tags(library, ["Rome"]), "Trips|Rome", [], "Trips|Rome"),
        (lambda library: delete_tags(library, ["Rome"]), "Rome", [], "Trips|Rome"),
        (lambda library: delete_tags(library, ["Trips"]), "Trips|Oslo", ["Oslo"], "Trips|Oslo"),
        (lambda library: merge_tags(library, ["Rome"], "Anna"), "Rome", ["Anna"], "Trips|Rome"),
        (lambda library: rename_tag(library, "Rome", "Roma"), "Rome", ["Trips|Roma"], "Trips|Rome"),
    ],
    ids=["deleted", "deleted, flat", "parent deleted", "merged", "renamed"],
)
def test_undo_restores_a_tag_on_files_scanned_after_the_edit(
    workspace, edit, keyword, tags_after_edit, tag_after_undo
):
    add_photo(workspace, "a", "Trips|Rome", "Anna")
    edit(workspace.library)
    add_photo(workspace, "b", keyword)
    for _ in range(2):
        assert workspace.dump_state()["b.jpg"] == tags_after_edit
        undo_edit(workspace.library)
        assert workspace.dump_state() == {
            "a.jpg": ["Anna", "Trips|Rome"],
            "b.jpg": [tag_after_undo],
        }
        redo_edit(workspace.library)


def test_undoing_a_merge_restores_both_keywords(workspace):
    add_photo(workspace, "a", "Ann", "Anna")
    merge_tags(workspace.library, ["Ann"], "Anna")
    add_photo(workspace, "b", "Ann", "Anna")
    undo_edit(workspace.library)
    assert workspace.dump_state()["b.jpg"] == ["Ann", "Anna"]


def test_undo_does_not_restore_a_keyword_removed_from_the_file(workspace):
    add_photo(workspace, "a", "Rome")
    delete_tags(workspace.library, ["Rome"])
    add_photo(workspace, "b", "Rome")
    add_photo(workspace, "b", "Anna")
    undo_edit(workspace.library)
    assert workspace.dump_state() == {"a.jpg": ["Rome"], "b.jpg": ["Anna"]}
