"""The three-way merge, through scans and writes of real files."""

import json
import os
import shutil
import subprocess

import pytest

from app.files import decoder_tasks
from app.files.keywords.fields import HIERARCHICAL, PERSON_IN_IMAGE, SUBJECT, TAGS_LIST
from app.usecases.editing.history import undo_edit
from app.usecases.editing.metadata import edit_metadata
from app.usecases.editing.vocabulary import delete_tags, merge_tags, rename_tag
from app.usecases.scanning import scanner
from app.usecases.xmp import execution, recording
from tests.fixtures.images import CAPTURE_TIME, make_xmp, save_dng, save_image
from tests.fixtures.xmp import edit_sidecar, read_field, run_exiftool, set_field


@pytest.fixture
def sidecar(workspace):
    """The sidecar of a.jpg, scanned with the keywords Kin|Ada and Keeper."""
    save_image(workspace / "a.jpg", 1)
    edit_sidecar(workspace / "a.jpg.xmp", ["Kin|Ada", "Keeper"])
    workspace.scan_paths()
    return workspace / "a.jpg.xmp"


EDITS = {
    "add": lambda workspace: workspace.edit_tags("a.jpg", "New"),
    "reject": lambda workspace: workspace.edit_tags("a.jpg", reject=["Ada"]),
    "rename": lambda workspace: rename_tag(workspace.library, "Ada", "Adele"),
    "merge": lambda workspace: merge_tags(workspace.library, ["Ada"], "Keeper"),
    "delete": lambda workspace: delete_tags(workspace.library, ["Kin"]),
}


@pytest.mark.parametrize("edit", EDITS)
def test_edit_is_undone_after_a_write(workspace, sidecar, edit):
    EDITS[edit](workspace)
    assert workspace.write_xmp().changed
    undo_edit(workspace.library)
    assert workspace.get_tags() == ["Keeper", "Kin|Ada"]
    workspace.write_xmp()
    assert sorted(read_field(sidecar, TAGS_LIST)) == ["Keeper", "Kin/Ada"]
    assert sorted(read_field(sidecar, SUBJECT)) == ["Ada", "Keeper"]


@pytest.mark.parametrize("edit", ["reject", "rename", "merge", "delete"])
def test_undo_does_not_restore_a_keyword_that_another_program_removed(workspace, sidecar, edit):
    EDITS[edit](workspace)
    set_field(sidecar, TAGS_LIST, ["Keeper"])
    workspace.scan_paths()
    undo_edit(workspace.library)
    assert workspace.get_tags() == ["Keeper"]


def test_copy_of_a_written_keyword_is_not_an_addition(workspace, sidecar):
    workspace.edit_tags("a.jpg", "New")
    workspace.write_xmp()
    edit_sidecar(workspace / "a.xmp", [*read_field(sidecar), "Theirs"])
    workspace.scan_paths()
    workspace.edit_tags("a.jpg", clear=["New"])
    assert workspace.get_tags() == ["Keeper", "Kin|Ada", "Theirs"]


def test_flat_keyword_is_replaced_when_another_program_gives_it_a_parent(workspace):
    save_image(workspace / "a.jpg", 1, xmp=make_xmp("Cusco"))
    assert workspace.get_tags() == ["Cusco"]
    edit_sidecar(workspace / "a.jpg.xmp", ["Trips|Cusco"])
    assert workspace.get_tags() == ["Trips|Cusco"]


def test_recreated_sidecar_removes_nothing(workspace, sidecar):
    sidecar.unlink()
    workspace.scan_paths()
    edit_sidecar(sidecar, ["Theirs"])
    assert workspace.get_tags() == ["Keeper", "Kin|Ada", "Theirs"]


def test_removal_from_one_file_of_a_pair_reaches_the_other(workspace):
    save_dng(workspace / "a.dng", 1, CAPTURE_TIME)
    save_image(workspace / "a.jpg", 1, CAPTURE_TIME)
    edit_sidecar(workspace / "a.xmp", ["Keeper", "Unsorted"])
    workspace.scan_paths()
    workspace.write_xmp()
    set_field(workspace / "a.jpg.xmp", TAGS_LIST, ["Keeper"])
    workspace.write_xmp()
    assert read_field(workspace / "a.xmp") == read_field(workspace / "a.jpg.xmp") == ["Keeper"]


def test_renumbered_photos_keep_their_keywords_and_correct_the_sidecars(workspace):
    names = ["Ada", "Bo", "Cy"]
    for index, name in enumerate(names):
        save_image(workspace / f"{index}.jpg", index)
        edit_sidecar(workspace / f"{index}.jpg.xmp", [name])
    workspace.scan_paths()
    for index in (2, 1, 0):
        (workspace / f"{index}.jpg").rename(workspace / f"{index + 1}.jpg")
    assert [workspace.get_tags(f"{index}.jpg") for index in (1, 2, 3)] == [[name] for name in names]
    edit_sidecar(workspace / "1.jpg.xmp", ["Later"])
    workspace.write_xmp()
    written = [read_field(workspace / f"{index}.jpg.xmp") for index in (1, 2, 3)]
    assert written == [["Later", "Ada"], ["Bo"], ["Cy"]]


def test_write_that_was_killed_before_its_record_is_not_an_outside_edit(
    workspace, sidecar, monkeypatch
):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    workspace.edit_tags("a.jpg", "New", reject=["Ada"])
    edit_metadata(workspace.library, [workspace.get_photo_id("a.jpg")], {"rating": 4})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(recording, "record_finished_writes", interrupt)
        workspace.write_xmp()
    edit_sidecar(sidecar, ["Theirs"])
    workspace.scan_paths()
    assert read_field(sidecar, "xmp:Rating") == ["4"]
    undo_edit(workspace.library)
    undo_edit(workspace.library)
    assert workspace.get_tags() == ["Keeper", "Kin|Ada", "Theirs"]
    assert workspace.get_row("a.jpg").rating == 0


def test_values_of_a_killed_embed_are_not_the_files_own(workspace, monkeypatch):
    def embed_then_interrupt(request):
        result = decoder_tasks.write_xmp_file(request)
        if not request.dry_run:
            raise KeyboardInterrupt
        return result

    photo = save_image(workspace / "a.jpg", 1)
    workspace.scan_paths()
    values = {"rating": 4, "caption": "Mine", "taken": "1968"}
    edit_metadata(workspace.library, [workspace.get_photo_id("a.jpg")], values)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(execution, "write_xmp_file", embed_then_interrupt)
        workspace.write_xmp(embed=True)
    assert b"Mine" in photo.read_bytes()
    workspace.scan_paths()
    undo_edit(workspace.library)
    row = workspace.get_row("a.jpg")
    assert (row.rating, row.capture_time) == (0, None)
    workspace.write_xmp(embed=True)
    assert b"Mine" not in photo.read_bytes()


def test_written_rating_that_a_new_sidecar_copies_is_not_an_outside_edit(workspace, sidecar):
    sidecar.unlink()
    edit_metadata(workspace.library, [workspace.get_photo_id("a.jpg")], {"rating": 4})
    workspace.write_xmp(naming="short")
    shutil.copy(workspace / "a.xmp", sidecar)
    workspace.scan_paths()
    undo_edit(workspace.library)
    assert workspace.get_row("a.jpg").rating == 0


def test_scan_that_read_before_a_write_does_not_revert_it(workspace, sidecar, monkeypatch):
    def read_then_write(*arguments):
        monkeypatch.setattr(scanner, "read_metadata", decoder_tasks.read_metadata)
        metadata = decoder_tasks.read_metadata(*arguments)
        workspace.write_xmp()
        return metadata

    workspace.edit_tags("a.jpg", "New", reject=["Ada"])
    os.utime(sidecar)
    monkeypatch.setattr(scanner, "read_metadata", read_then_write)
    workspace.scan_paths()
    undo_edit(workspace.library)
    assert workspace.get_tags() == ["Keeper", "Kin|Ada"]


def test_edit_between_the_scan_and_the_write_is_merged(workspace, sidecar, monkeypatch):
    def edit_then_write(request):
        monkeypatch.setattr(execution, "write_xmp_file", decoder_tasks.write_xmp_file)
        set_field(sidecar, TAGS_LIST, ["Keeper", "Theirs"])
        return decoder_tasks.write_xmp_file(request)

    workspace.edit_tags("a.jpg", "New")
    monkeypatch.setattr(execution, "write_xmp_file", edit_then_write)
    assert workspace.write_xmp().format_summary() == "Wrote 1 file."
    assert sorted(read_field(sidecar, HIERARCHICAL)) == ["Keeper", "New", "Theirs"]


def test_rejected_keyword_leaves_all_of_digikams_fields(workspace):
    save_image(workspace / "a.jpg", 1)
    categories = (
        '<Categories><Category Assigned="0">Kin<Category Assigned="1">Ada</Category>'
        '<Category Assigned="1">Bo</Category></Category></Categories>'
    )
    fields = {
        "XMP-dc:Subject": "{}",
        "XMP-lr:HierarchicalSubject": "Kin|{}",
        "XMP-digiKam:TagsList": "Kin/{}",
        "XMP-microsoft:LastKeywordXMP": "Kin/{}",
        "XMP-mediapro:CatalogSets": "Kin|{}",
        "XMP-iptcExt:PersonInImage": "{}",
    }
    assignments = [
        f"-{key}={text.format(name)}" for key, text in fields.items() for name in ["Ada", "Bo"]
    ]
    run_exiftool(workspace / "a.jpg.xmp", *assignments, f"-XMP-acdsee:Categories={categories}")
    assert workspace.get_tags() == ["Kin|Ada", "Kin|Bo"]
    workspace.edit_tags("a.jpg", reject=["Ada"])
    workspace.write_xmp()
    [written] = json.loads(run_exiftool(workspace / "a.jpg.xmp", "-j", "-G1", "-XMP:all"))
    assert {key: written[key] for key in fields} == {
        key: text.format("Bo") for key, text in fields.items()
    }
    assert written["XMP-acdsee:Categories"] == categories.replace(
        '<Category Assigned="1">Ada</Category>', ""
    )


@pytest.mark.parametrize(
    ("assignment", "expected"),
    [
        ("-XMP-iptcExt:PersonInImage=Ada", ["People|Ada"]),
        ("-XMP-MP:RegionInfoMP={Regions=[{PersonDisplayName=Ada}]}", ["People|Ada"]),
        (
            "-XMP-mwg-rs:RegionInfo={RegionList=[{Name=Ada,Type=Face},{Name=Rex,Type=Pet}]}",
            ["People|Ada"],
        ),
        ("-XMP-microsoft:LastKeywordXMP=Kin/Ada", ["Kin|Ada"]),
        ("-EXIF:XPKeywords=Kin/Ada;Keeper", ["Keeper", "Kin|Ada"]),
        ("-XMP-mediapro:CatalogSets=Kin|Ada", ["Kin|Ada"]),
        ("-IPTC:Keywords=Kee\x01per", ["Keeper"]),
    ],
)
def test_each_field_is_read_written_to_a_sidecar_and_merged(workspace, assignment, expected):
    run_exiftool(save_image(workspace / "a.jpg", 1), assignment)
    assert workspace.get_tags() == expected
    workspace.edit_tags("a.jpg", "Zed")
    workspace.write_xmp()
    assert sorted(read_field(workspace / "a.jpg.xmp")) == [*expected, "Zed"]
    run_exiftool(workspace / "a.jpg", assignment.partition("=")[0] + "=")
    assert workspace.get_tags() == ["Zed"]


def test_flat_keyword_of_a_named_face_keeps_its_spelling(workspace):
    save_image(workspace / "a.jpg", 1)
    edit_sidecar(sidecar := workspace / "a.jpg.xmp", ["Ada"])
    set_field(sidecar, PERSON_IN_IMAGE, ["Ada"])
    assert workspace.get_tags() == ["People|Ada"]
    assert not workspace.write_xmp().changed
    workspace.edit_tags("a.jpg", "New")
    workspace.write_xmp()
    assert read_field(sidecar) == ["Ada", "New"]


def test_dropped_iptc_block_removes_nothing_but_an_edited_one_does(workspace):
    assignments = [f"-{key}={name}" for key in ("Subject", "Keywords") for name in ("A", "B", "C")]
    run_exiftool(save_image(workspace / "a.jpg", 1), *assignments)
    workspace.scan_paths()
    run_exiftool(workspace / "a.jpg", "-IPTC:Keywords-=A")
    assert workspace.get_tags() == ["B", "C"]
    run_exiftool(workspace / "a.jpg", "-IPTC:all=")
    assert workspace.get_tags() == ["B", "C"]


def test_takeout_people_are_keywords(workspace):
    save_image(workspace / "a.jpg", 1)
    document = {"title": "a.jpg", "photoTakenTime": {"timestamp": "1460203200"}}
    (workspace / "a.jpg.json").write_text(json.dumps(document | {"people": [{"name": "Ada"}]}))
    assert workspace.get_tags() == ["People|Ada"]
    workspace.write_xmp()
    assert read_field(workspace / "a.jpg.xmp") == ["People|Ada"]


@pytest.mark.skipif(not shutil.which("mkfifo"), reason="needs named pipes")
def test_named_pipe_is_reported(workspace):
    save_image(workspace / "a.jpg", 1)
    subprocess.run(["mkfifo", workspace / "a.jpg.xmp"], check=True)
    workspace.scan_paths()
    workspace.edit_tags("a.jpg", "New")
    [(_, error_message)] = workspace.write_xmp().failed
    assert error_message == "it is not a regular file, so it was left unchanged"
