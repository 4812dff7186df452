"""Unusual file names, unreadable files and changing keywords."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from app.catalog.change_set import ChangeSet
from app.files import walker
from app.usecases.editing.vocabulary import delete_tags
from app.usecases.maintenance.file_errors import list_file_errors
from app.usecases.scanning import scanner
from app.usecases.scanning.scanner import scan_library
from engine.system.process_pool import ProcessPool
from tests.fixtures.images import CAPTURE_TIME, make_xmp, save_dng, save_image


def get_errors_by_name(workspace):
    return {
        Path(error.path).name: error.error_message for error in list_file_errors(workspace.library)
    }


def test_scan_commits_incrementally(workspace, monkeypatch):
    monkeypatch.setattr(scanner, "_COMMIT_BATCH_SIZE", 2)
    for seed in range(5):
        save_image(workspace / f"{seed}.jpg", seed)
    job = scan_library(workspace.library, [workspace.directory])
    changes = next(event for event in job if isinstance(event, ChangeSet) and event.photo_ids)
    job.close()
    assert {row.id for row in workspace.get_rows()} == changes.photo_ids and len(
        changes.photo_ids
    ) < 5
    assert workspace.scan_paths().added_count == 5 - len(changes.photo_ids)


def test_unchanged_rescan_opens_no_file_and_writes_nothing(workspace, monkeypatch):
    save_image(workspace / "a.jpg", 1)
    (workspace / "a.xmp").write_bytes(make_xmp("Dog"))
    (workspace / "empty.jpg").touch()
    workspace.scan_paths()
    monkeypatch.setattr(scanner, "read_metadata", os.abort)
    monkeypatch.setattr(workspace.library.catalog, "write", None)
    assert workspace.rescan_library().format_summary() == "Scanned 2 photos: 1 unreadable."


def test_unreadable_files_are_reported_and_the_scan_continues(workspace, tagwright):
    save_image(
        workspace / "broken exif.jpg", 1, exif=b"Exif\0\0II*\0\xff\xff\xff\x7f" + b"\xee" * 40
    )
    (workspace / "empty.jpg").touch()
    (workspace / "text.jpg").write_text("Dear diary")
    for name in ("notes.txt", ".IMG_9.jpg.icloud", "._IMG_1.jpg"):
        (workspace / name).write_text("x")
    result = tagwright("scan", workspace.directory)
    assert result.lines == [
        "Scanned 3 photos: 1 new, 2 unreadable.",
        "Skipped 1 cloud placeholder, 1 other file.",
    ]
    assert (
        result.err.splitlines()
        == tagwright("problems").lines
        == [
            f"{workspace / 'empty.jpg'}: the file is empty",
            f"{workspace / 'text.jpg'}: it is not a photo, or its header is damaged",
        ]
    )
    assert tagwright("scan").err == ""
    assert "text.jpg" in tagwright("problems", "--retry").err

    save_image(workspace / "empty.jpg", 2)
    (workspace / "text.jpg").unlink()
    workspace.scan_paths()
    assert get_errors_by_name(workspace) == {}
    assert workspace.dump_state() == {"broken exif.jpg": [], "empty.jpg": []}


def test_file_that_crashes_the_reader_is_reported_and_not_retried(workspace, monkeypatch):
    (workspace.directory.parent / "crashing.py").write_text(
        "import os\nfrom app.files import decoder_tasks\n"
        "def read(path, *names):\n"
        "    if path.endswith('b.jpg'): os._exit(9)\n"
        "    return decoder_tasks.read_metadata(path, *names)\n"
    )
    monkeypatch.syspath_prepend(workspace.directory.parent)
    for seed, name in enumerate("abc"):
        save_image(workspace / f"{name}.jpg", seed)
    with monkeypatch.context() as patch:
        patch.setattr(scanner, "ProcessPool", ProcessPool)
        patch.setattr(scanner, "read_metadata", __import__("crashing").read)
        workspace.scan_paths()
    workspace.scan_paths()
    assert get_errors_by_name(workspace) == {"b.jpg": "it crashes the decoder"}
    assert list(workspace.dump_state()) == ["a.jpg", "c.jpg"]


def test_unreadable_directory_is_reported_and_its_photos_are_not_missing(workspace, monkeypatch):
    save_image(workspace / "locked/below/a.jpg", 1)
    workspace.scan_paths()
    scandir = os.scandir

    def scandir_denying_locked(path):
        # Simulated, because CI runs as root, which ignores permissions.
        if path.endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    save_image(workspace / "open/b.jpg", 2)
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir_denying_locked)
        workspace.scan_paths()
    assert workspace.dump_state() == {"locked/below/a.jpg": [], "open/b.jpg": []}
    assert get_errors_by_name(workspace) == {"locked": "permission denied"}
    workspace.scan_paths()
    assert get_errors_by_name(workspace) == {}


def test_cloud_placeholders_are_not_opened_or_marked_missing(workspace, monkeypatch):
    save_image(workspace / "a.jpg", 1)
    save_image(workspace / "b.jpg", 2)
    workspace.scan_paths()
    (workspace / "b.jpg").rename(workspace / ".b.jpg.icloud")
    (workspace / "c.jpg").write_text("unreadable, if it were opened")
    monkeypatch.setattr(walker, "is_cloud_placeholder", lambda status: True)
    summary = workspace.scan_paths()
    assert (summary.placeholder_count, summary.unreadable_count) == (3, 0)
    assert workspace.dump_state() == {"a.jpg": [], "b.jpg": []}


def test_explicitly_added_hidden_directory_is_rescanned(workspace):
    save_image(workspace / "a.jpg", 1)
    save_image(workspace / ".private/b.jpg", 2)
    workspace.scan_paths()
    workspace.scan_paths(workspace / ".private")
    workspace.rescan_library()
    assert workspace.dump_state() == {"a.jpg": [], ".private/b.jpg": []}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
def test_non_utf8_names_are_scanned_paired_and_moved(workspace):
    stem = os.fsdecode(b"caf\xe9")
    save_image(workspace / f"{stem}/{stem}.jpg", 1, CAPTURE_TIME)
    save_dng(workspace / f"{stem}/{stem}.dng", 1, CAPTURE_TIME)
    (workspace / f"{stem}/{stem}.xmp").write_bytes(make_xmp("Dog"))
    (workspace / f"{stem}/{stem}.png").touch()
    workspace.scan_paths(workspace / stem)
    workspace.edit_tags(f"{stem}/{stem}.jpg", "Anna")
    assert workspace.scan_paths().added_count == 0
    (workspace / f"{stem}/{stem}.png").unlink()
    (workspace / stem).rename(workspace / f"{stem}2")
    workspace.scan_paths()
    assert [tag.split("|")[-1] for tag in workspace.dump_state()[f"{stem}2/{stem}.jpg"]] in (
        ["Anna", "Dog"],
        ["Dog", "Anna"],
    )
    assert len(workspace.get_rows()) == 1 and get_errors_by_name(workspace) == {}


def test_external_keyword_changes_are_stored_without_overriding_decisions(workspace):
    save_image(workspace / "a.jpg", 1, xmp=make_xmp("Kept", "Dropped within"))
    sidecar = workspace / "a.jpg.xmp"
    sidecar.write_bytes(make_xmp("Dropped", "Confirmed", "Rejected", paths=["Family|Anna"]))
    workspace.scan_paths()
    workspace.edit_tags("a.jpg", "Confirmed", reject=["Rejected"])
    sidecar.write_bytes(make_xmp("Added", "Rejected", digikam=["Family/Anna"]))
    save_image(workspace / "a.jpg", 1, xmp=make_xmp("Kept"))
    assert workspace.scan_paths().changed_count == 1
    tags = ["Added", "Confirmed", "Family|Anna", "Kept", "not Rejected"]
    assert workspace.dump_state() == {"a.jpg": tags}


@pytest.mark.parametrize("scenario", ["deleted", "cut short", "emptied", "left behind"])
def test_missing_or_unreadable_sidecar_removes_no_keyword(workspace, scenario):
    save_image(workspace / "a.jpg", 1)
    (workspace / "a.xmp").write_bytes(make_xmp("Short"))
    (sidecar := workspace / "a.jpg.xmp").write_bytes(make_xmp("Long"))
    workspace.scan_paths()
    if scenario == "deleted":
        sidecar.unlink()
    elif scenario == "left behind":
        (workspace / "a.jpg").rename(workspace / "b.jpg")
    else:
        sidecar.write_bytes(make_xmp("Long")[: 90 if scenario == "cut short" else 0])
    workspace.scan_paths()
    assert list(workspace.dump_state().values()) == [["Long", "Short"]]
    assert list(get_errors_by_name(workspace)) == (
        ["a.jpg.xmp"] if scenario in ("cut short", "emptied") else []
    )


def test_deleted_tag_is_not_recreated_from_a_sidecar(workspace):
    save_image(workspace / "a.jpg", 1)
    (workspace / "a.jpg.xmp").write_bytes(make_xmp("Old flame"))
    workspace.scan_paths()
    delete_tags(workspace.library, ["Old flame"])
    (workspace / "a.jpg.xmp").write_bytes(make_xmp("Old flame", "New"))
    for name in ("a.jpg", "a.jpg.xmp"):
        shutil.copy(workspace / name, workspace / f"copy of {name}")
    workspace.scan_paths()
    assert workspace.dump_state() == {"a.jpg": ["New"], "copy of a.jpg": ["New"]}


def test_path_resolves_to_the_disk_name_on_case_insensitive_file_systems(workspace, monkeypatch):
    photo_path, typed_path = (
        save_image(workspace / "Caf\u00e9.JPG", 1),
        workspace / "cafe\u0301.jpg",
    )
    if not typed_path.exists():
        # Simulate the case-insensitive file systems of Windows and macOS.
        stat = os.stat
        monkeypatch.setattr(
            os,
            "stat",
            lambda path, **kwargs: stat(photo_path if path == typed_path else path, **kwargs),
        )
    assert workspace.scan_paths(typed_path).paths == (str(photo_path),)
    assert workspace.dump_state() == {photo_path.name: []}
