"""Roots that go offline, return, move and overlap."""

import shutil

import pytest

from app.usecases.scanning.roots import list_roots
from app.usecases.scanning.scanner import scan_library
from engine.events import run_job
from tests.fixtures.images import save_image


@pytest.fixture
def drive(workspace):
    """Return a scanned workspace with three photos, of which one is tagged."""
    for seed, name in enumerate(["a.jpg", "trip/b.jpg", "trip/c.jpg"]):
        save_image(workspace / name, seed)
    workspace.scan_paths()
    workspace.edit_tags("a.jpg", "Anna")
    return workspace


def build_expected_state(prefix="", suffix=""):
    tags = {"a.jpg": ["Anna"], "trip/b.jpg": [], "trip/c.jpg": []}
    return {prefix + name + suffix: tag_names for name, tag_names in tags.items()}


def get_root_states(workspace):
    return [(root.path, root.offline) for root in list_roots(workspace.library)]


@pytest.mark.parametrize("mount_point_stays", [False, True])
def test_unplugged_drive_goes_offline_and_keeps_its_tags(drive, tagwright, mount_point_stays):
    unmounted = drive.directory.rename(drive.directory.with_name("unmounted"))
    if mount_point_stays:
        drive.directory.mkdir()
    assert "is offline" in tagwright("scan", drive.directory).out
    tagwright("scan")
    tagwright("folders", "remove-missing")
    assert drive.dump_state() == build_expected_state(suffix=" (offline)")
    assert get_root_states(drive) == [(str(drive.directory), True)]
    if mount_point_stays:
        drive.directory.rmdir()
    unmounted.rename(drive.directory)
    assert "nothing has changed" in tagwright("scan").out
    assert drive.dump_state() == build_expected_state()


def test_drive_unplugged_during_a_scan_is_not_marked_missing(drive):
    (drive / "trip/b.jpg").unlink()
    job = scan_library(drive.library)
    next(job)
    drive.directory.rename(drive.directory.with_name("unmounted"))
    run_job(job)
    assert not any(row.missing for row in drive.get_rows())


@pytest.mark.parametrize("method", ["relink", "scan", "scan and relink"])
def test_drive_remounted_at_another_path_keeps_its_tags(drive, tagwright, method):
    new_mount = drive.directory.with_name("new_mount")
    shutil.copytree(drive.directory, new_mount, copy_function=shutil.copy)
    if method == "scan and relink":
        drive.scan_paths(new_mount)
    shutil.rmtree(drive.directory)
    drive.rescan_library()
    if method == "scan":
        tagwright("scan", new_mount)
    else:
        tagwright("folders", "relink", drive.directory, new_mount)
    assert drive.dump_state() == build_expected_state("../new_mount/")
    assert get_root_states(drive) == [(str(new_mount), False)]


def test_relink_to_wrong_directory_is_rejected(drive, tagwright, tmp_path):
    save_image(tmp_path / "wrong/z.jpg", 9)
    assert (
        "are not in"
        in tagwright("folders", "relink", drive.directory, tmp_path / "wrong", code=1).err
    )
    assert (
        "no folder" in tagwright("folders", "relink", drive.directory, tmp_path / "no", code=1).err
    )
    assert drive.dump_state() == build_expected_state()


def test_two_drives_alternate_at_one_mount_point(drive, tagwright):
    mount = drive.directory
    first = mount.rename(mount.with_name("first"))
    save_image(mount / "a.jpg", 7)
    shutil.copy2(first / "trip/b.jpg", mount / "shared.jpg")
    drive.scan_paths()
    drive.edit_tags("a.jpg", "Bert")
    assert drive.dump_state() == build_expected_state(suffix=" (offline)") | {
        "a.jpg": ["Bert"],
        "shared.jpg": [],
    }
    mount.rename(mount.with_name("second"))
    first.rename(mount)
    summary = drive.rescan_library()
    assert (summary.added_count, summary.moved_count, summary.missing_count) == (0, 0, 0)
    assert drive.dump_state() == build_expected_state() | {
        "a.jpg (offline)": ["Bert"],
        "shared.jpg (offline)": [],
    }
    assert "Give a number" in tagwright("folders", "remove", mount, code=1).err


def test_copy_from_an_offline_drive_inherits_its_tags(drive, tmp_path):
    (tmp_path / "best").mkdir()
    shutil.copy(drive / "a.jpg", tmp_path / "best")
    drive.directory.rename(tmp_path / "unmounted")
    drive.scan_paths(tmp_path / "best")
    assert drive.dump_state() == build_expected_state(suffix=" (offline)") | {
        "../best/a.jpg": ["Anna"]
    }


def test_directory_restored_from_a_backup_is_the_same_root(drive, tmp_path):
    shutil.copytree(drive.directory.rename(tmp_path / "old"), drive.directory)
    drive.rescan_library()
    assert drive.dump_state() == build_expected_state()
    assert get_root_states(drive) == [(str(drive.directory), False)]


def test_nested_roots_merge_in_either_order(workspace):
    for seed, name in enumerate(["a.jpg", "trip/b.jpg", "trip/day/c.jpg", "tripod/d.jpg"]):
        save_image(workspace / name, seed)
    workspace.scan_paths(workspace / "trip")
    workspace.edit_tags("trip/day/c.jpg", "Carl")
    assert len(workspace.get_rows()) == 2
    assert workspace.scan_paths(workspace.directory, workspace / "trip").added_count == 2
    save_image(workspace / "trip/day/e.jpg", 5)
    save_image(workspace / "f.jpg", 6)
    assert workspace.scan_paths(workspace / "trip/day").added_count == 1
    assert get_root_states(workspace) == [(str(workspace.directory), False)]
    assert workspace.dump_state()["trip/day/c.jpg"] == ["Carl"]


def test_scanning_one_file_does_not_add_its_directory(workspace):
    for seed, name in enumerate(["a.jpg", "b.jpg", "below/c.jpg"]):
        save_image(workspace / name, seed)
    workspace.scan_paths(workspace / "a.jpg")
    workspace.edit_tags("a.jpg", "Anna")
    workspace.rescan_library()
    assert workspace.dump_state() == {"a.jpg": ["Anna"]}
    workspace.scan_paths(workspace / "below/c.jpg")
    workspace.scan_paths()
    assert workspace.dump_state() == {"a.jpg": ["Anna"], "b.jpg": [], "below/c.jpg": []}
    assert get_root_states(workspace) == [(str(workspace.directory), False)]


def test_equivalent_paths_resolve_to_one_root(drive, tagwright, tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(drive.directory)
    monkeypatch.chdir(drive / "trip")
    tagwright("scan", tmp_path / "link", "..", ".", "b.jpg", tmp_path / "link/a.jpg")
    assert drive.dump_state() == build_expected_state()
    assert len(get_root_states(drive)) == 1


def test_nonexistent_path_is_rejected_and_adds_no_root(drive, tagwright, tmp_path):
    save_image(tmp_path / "new/x.jpg", 8)
    for invalid_path in (tmp_path / "typo", drive / "typo.jpg"):
        assert (
            f"no file or folder {invalid_path}"
            in tagwright("scan", tmp_path / "new", invalid_path, code=1).err
        )
    assert len(get_root_states(drive)) == 1
    shutil.rmtree(drive / "trip")
    assert drive.scan_paths(drive / "trip").missing_count == 2
