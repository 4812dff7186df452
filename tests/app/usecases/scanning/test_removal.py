"""Removal is one undo step, and a removed photo's decisions return with it."""

import random
import shutil

import pytest

from app.catalog import schema
from app.catalog.database.backups import check_integrity
from app.catalog.photo_tables import PHOTO_TABLES
from app.catalog.removal.row_sets import decode_row_set, encode_row_set
from app.usecases.editing.history import get_undo_history, redo_edit, undo_edit
from app.usecases.editing.metadata import edit_metadata
from app.usecases.editing.removal import remove_missing_photos, remove_photos, remove_root
from app.usecases.editing.vocabulary import delete_tags, merge_tags, rename_tag
from app.usecases.scanning.roots import list_roots, resolve_root
from tests.fixtures.images import CAPTURE_TIME, make_xmp, save_dng, save_image

EXPECTED_STATE = {"a.jpg": ["Anna", "not Carl"], "trip/b.jpg": ["Bert", "Rome"], "trip/c.jpg": []}


@pytest.fixture
def tagged(workspace):
    """Return a workspace in `EXPECTED_STATE`. `a.jpg` is rated, and paired with a RAW file."""
    for seed, name in enumerate(EXPECTED_STATE):
        save_image(workspace / name, seed, CAPTURE_TIME)
    save_dng(workspace / "a.dng", 0, CAPTURE_TIME)
    (workspace / "trip/b.jpg.xmp").write_bytes(make_xmp("Rome"))
    workspace.scan_paths()
    edit_metadata(workspace.library, [workspace.get_photo_id("a.jpg")], {"rating": 4})
    workspace.edit_tags("a.jpg", "Anna", reject=["Carl"], reviewed=True)
    workspace.edit_tags("trip/b.jpg", "Bert")
    return workspace


def remove_directory(workspace, name=""):
    root = resolve_root(workspace.library, str(workspace / name))
    return remove_root(workspace.library, root.id)


def get_root_paths(workspace):
    return [(root.path, root.picked) for root in list_roots(workspace.library)]


def dump_tables(workspace):
    with workspace.library.catalog.read() as connection:
        query = schema.photos.select().order_by(schema.photos.c.id)
        photo_rows = [row._asdict() | {"folder_id": None} for row in connection.execute(query)]
        tables = (*PHOTO_TABLES, schema.roots, schema.removed_photos)
        return photo_rows, {
            table.name: sorted(map(repr, connection.execute(table.select()))) for table in tables
        }


def test_undo_restores_every_row_and_redo_removes_again(tagged, tagwright):
    with tagged.library.catalog.write() as connection:
        connection.exec_driver_sql("INSERT INTO suggestions SELECT max(id), 1, 0.1 / 3 FROM photos")
    expected_tables = dump_tables(tagged)
    assert "its 4 photos" in tagwright("folders", "remove", tagged.directory).out
    for _ in range(2):
        assert (tagged.dump_state(), get_root_paths(tagged)) == ({}, [])
        assert f"Remove the folder {tagged.directory}" in tagwright("undo").out
        assert dump_tables(tagged) == expected_tables
        assert tagged.dump_state() == EXPECTED_STATE
        tagwright("redo")
    assert len(list(tagged.directory.rglob("*.jpg"))) == 3


@pytest.mark.parametrize("prefix", ["", "../moved/"])
def test_decisions_return_with_the_photos(tagged, prefix):
    remove_directory(tagged)
    if prefix:
        tagged.directory.rename(tagged.directory.with_name("moved"))
        tagged.directory.mkdir()
    summary = tagged.scan_paths((tagged / prefix).resolve())
    assert "Restored the decisions of 2 photos" in summary.format_summary()
    assert tagged.dump_state() == {prefix + name: tags for name, tags in EXPECTED_STATE.items()}
    row = tagged.get_row(f"{prefix}a.jpg")
    assert (row.rating, row.reviewed) == (4, True)
    assert tagged.rescan_library().restored_count == 0


def test_raw_file_that_returns_alone_has_the_decisions_of_its_pair(tagged):
    remove_directory(tagged)
    tagged.scan_paths(tagged / "a.dng")
    assert tagged.dump_state() == {"a.dng": EXPECTED_STATE["a.jpg"]}


def test_returned_decisions_follow_vocabulary_changes(tagged):
    remove_directory(tagged)
    merge_tags(tagged.library, ["Anna"], "Rome")
    rename_tag(tagged.library, "Bert", "Robert")
    delete_tags(tagged.library, ["Carl"])
    tagged.scan_paths()
    assert tagged.dump_state() == EXPECTED_STATE | {
        "a.jpg": ["Rome"],
        "trip/b.jpg": ["Robert", "Rome"],
    }


def test_cleared_decision_does_not_return_after_a_second_removal(tagged):
    remove_directory(tagged)
    tagged.scan_paths()
    tagged.edit_tags("trip/b.jpg", clear=["Bert"])
    remove_directory(tagged)
    tagged.scan_paths()
    assert tagged.dump_state() == EXPECTED_STATE | {"trip/b.jpg": ["Rome"]}


def test_copies_return_with_their_own_decisions(workspace):
    for name in "abc":
        save_image(workspace / f"{name}.jpg", 1)
    workspace.scan_paths()
    workspace.edit_tags("a.jpg", "Anna")
    workspace.edit_tags("c.jpg", "Carl")
    remove_directory(workspace)
    workspace.scan_paths()
    assert workspace.dump_state() == {"a.jpg": ["Anna"], "b.jpg": [], "c.jpg": ["Carl"]}


def test_undo_after_the_photos_were_added_again_creates_no_duplicates(tagged):
    remove_directory(tagged)
    tagged.scan_paths()
    undo_edit(tagged.library)
    assert (tagged.dump_state(), len(get_root_paths(tagged))) == (EXPECTED_STATE, 1)
    undo_edit(tagged.library)
    assert tagged.dump_state() == EXPECTED_STATE | {"trip/b.jpg": ["Rome"]}


def test_missing_photo_is_restored_by_undo_or_by_its_file(tagged, tmp_path):
    (tagged / "trip/b.jpg").rename(tmp_path / "b.jpg")
    tagged.scan_paths()
    remove_missing_photos(tagged.library)
    assert get_undo_history(tagged.library).undo_label == "Remove 1 missing photo"
    assert not remove_missing_photos(tagged.library)
    undo_edit(tagged.library)
    assert tagged.dump_state()["trip/b.jpg (missing)"] == ["Bert", "Rome"]
    redo_edit(tagged.library)
    (tmp_path / "b.jpg").rename(tagged / "back.jpg")
    tagged.scan_paths()
    assert tagged.dump_state()["back.jpg"] == ["Bert"]


@pytest.mark.parametrize("is_rejected", [False, True])
def test_keyword_that_is_withheld_from_xmp_returns(tagged, tagwright, is_rejected):
    if is_rejected:
        tagged.edit_tags("trip/b.jpg", reject=["Rome"])
    else:
        tagwright("tags", "set", "Rome", "--no-export")
    tagwright("write-xmp", tagged / "trip/b.jpg")
    assert b"Rome" not in (tagged / "trip/b.jpg.xmp").read_bytes()
    remove_directory(tagged)
    tagged.scan_paths()
    tagged.edit_tags("trip/b.jpg", clear=["Rome"])
    (tagged / "trip/b.jpg.xmp").touch()
    tagged.scan_paths()
    assert tagged.dump_state() == EXPECTED_STATE


def test_removed_photo_passes_its_decisions_to_a_copy_until_undone(tagged):
    shutil.copy(tagged / "a.jpg", tagged / "copy.jpg")
    tagged.scan_paths()
    tagged.edit_tags("copy.jpg", "Carl")
    expected_state = tagged.dump_state()
    changes = remove_photos(tagged.library, [tagged.get_photo_id("a.jpg")])
    assert (changes.undo_label, len(changes.photo_ids)) == ("Remove 1 photo", 2)
    assert tagged.dump_state()["copy.jpg"] == ["Anna", "Carl"]
    assert tagged.get_row("copy.jpg").rating == 4
    undo_edit(tagged.library)
    assert (tagged.dump_state(), tagged.get_row("copy.jpg").rating) == (expected_state, 0)


def test_removing_a_parent_restores_the_roots_that_it_absorbed(workspace, tagwright):
    names = ["a.jpg", "loose/b.jpg", "loose/c.jpg", "trip/d.jpg", "trip/day/e.jpg", "trip/x/f.jpg"]
    for seed, name in enumerate(names):
        save_image(workspace / name, seed)
    for name in ("trip/day", "trip", "loose/b.jpg"):
        workspace.scan_paths(workspace / name)
    workspace.edit_tags("trip/day/e.jpg", "Anna")
    expected = workspace.dump_state(), get_root_paths(workspace)
    workspace.scan_paths()
    output = tagwright("folders", "remove", workspace.directory).out
    assert "its 2 photos" in output and f"Kept {workspace / 'trip'}," in output
    assert (workspace.dump_state(), get_root_paths(workspace)) == expected
    assert workspace.rescan_library().added_count == 0
    undo_edit(workspace.library)
    assert sorted(workspace.dump_state()) == names
    assert get_root_paths(workspace) == [(str(workspace.directory), False)]
    redo_edit(workspace.library)
    assert (workspace.dump_state(), get_root_paths(workspace)) == expected
    remove_directory(workspace, "trip")
    assert workspace.dump_state() == {"loose/b.jpg": [], "trip/day/e.jpg": ["Anna"]}


def test_removing_a_directory_keeps_the_files_that_were_added_singly(workspace):
    for seed, name in enumerate("ab"):
        save_image(workspace / f"{name}.jpg", seed)
    workspace.scan_paths(workspace / "a.jpg")
    workspace.scan_paths()
    remove_directory(workspace)
    assert workspace.dump_state() == {"a.jpg": []}
    undo_edit(workspace.library)
    assert workspace.dump_state() == {"a.jpg": [], "b.jpg": []}
    assert get_root_paths(workspace) == [(str(workspace.directory), False)]
    redo_edit(workspace.library)
    assert get_root_paths(workspace) == [(str(workspace.directory), True)]


def test_row_set_round_trip_preserves_blobs_and_floats():
    row_set = {"photos": [{"name": b"caf\xe9.jpg", "score": 0.1 / 3, "text": '{"hex": "00"}'}]}
    assert decode_row_set(encode_row_set(row_set)) == row_set


@pytest.mark.parametrize("seed", range(3))
def test_random_removals_scans_and_undos_lose_no_decision(tagged, seed):
    generator, removal_count, undone_count = random.Random(seed), 0, 0
    for _ in range(25):
        match generator.choice(["root", "photo", "scan", "scan trip", "undo", "undo", "redo"]):
            case "root" if roots := list_roots(tagged.library):
                remove_root(tagged.library, generator.choice(roots).id)
                removal_count, undone_count = removal_count + 1, 0
            case "photo" if rows := tagged.get_rows():
                remove_photos(tagged.library, [generator.choice(rows).id])
                removal_count, undone_count = removal_count + 1, 0
            case "scan":
                tagged.scan_paths()
            case "scan trip":
                tagged.scan_paths(tagged / "trip")
            case "undo" if removal_count:
                undo_edit(tagged.library)
                removal_count, undone_count = removal_count - 1, undone_count + 1
            case "redo" if undone_count:
                redo_edit(tagged.library)
                removal_count, undone_count = removal_count + 1, undone_count - 1
        state = tagged.dump_state()
        assert state == {name: EXPECTED_STATE[name] for name in state}
    tagged.scan_paths()
    assert tagged.dump_state() == EXPECTED_STATE
    assert not check_integrity(tagged.library.catalog.path)
