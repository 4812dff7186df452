"""Drives that are linked or mounted inside a root."""

import os
import shutil
import sys
from types import SimpleNamespace

import pytest

from app.catalog.schema import mounts as mounts_table
from app.usecases.scanning import mounts
from app.usecases.scanning.roots import list_roots
from tests.fixtures.images import save_image

ONLINE_STATE = {"b.jpg": [], "usb/day/a.jpg": ["Anna"]}
OFFLINE_STATE = {"b.jpg": [], "usb/day/a.jpg (offline)": ["Anna"]}


@pytest.fixture(params=["link", "mount"])
def drive(request, workspace, tmp_path, monkeypatch):
    """Return the directory of a drive that appears as `usb` in the workspace."""
    directory = workspace / "usb" if request.param == "mount" else tmp_path / "drive"
    save_image(directory / "day/a.jpg", 1)
    save_image(workspace / "b.jpg", 2)
    if request.param == "link":
        (workspace / "usb").symlink_to(directory)
    else:
        # Mounting requires privileges, so report another device for the drive's directories.
        def get_stat(path):
            if not os.path.lexists(path):
                return None
            is_on_drive = path.startswith(str(directory))
            return SimpleNamespace(st_mode=os.lstat(path).st_mode, st_dev=is_on_drive)

        monkeypatch.setattr(mounts, "_get_link_stat", get_stat)
    workspace.scan_paths()
    workspace.edit_tags("usb/day/a.jpg", "Anna")
    return directory


@pytest.mark.parametrize("mount_point_stays", [False, True])
def test_unplugged_drive_is_offline_and_a_copy_does_not_take_its_tags(
    workspace, drive, tmp_path, tagwright, mount_point_stays
):
    unplugged = drive.rename(tmp_path / "unplugged")
    if mount_point_stays:
        drive.mkdir()
    summary = workspace.rescan_library()
    assert (summary.missing_count, summary.offline_roots) == (0, (str(workspace / "usb"),))
    tagwright("folders", "remove-missing")
    assert workspace.dump_state() == OFFLINE_STATE
    shutil.copy2(unplugged / "day/a.jpg", workspace / "a.jpg")
    workspace.rescan_library()
    assert workspace.dump_state() == OFFLINE_STATE | {"a.jpg": ["Anna"]}
    if mount_point_stays:
        drive.rmdir()
    unplugged.rename(drive)
    assert "nothing has changed" in workspace.rescan_library().format_summary()
    assert workspace.dump_state() == ONLINE_STATE | {"a.jpg": ["Anna"]}
    assert len(list_roots(workspace.library)) == 1
    tagwright("folders", "remove", workspace.directory)
    assert workspace.dump_state() == {}


@pytest.mark.skipif(sys.platform != "linux", reason="needs names that are not valid UTF-8")
@pytest.mark.parametrize("link_name", ["usb", "us\udce9"])
def test_only_the_directories_of_the_drive_go_offline(workspace, tmp_path, link_name):
    save_image(tmp_path / "drive/caf\udce9/a.jpg", 1)
    (workspace / link_name).symlink_to(tmp_path / "drive")
    for seed, suffix in enumerate(["0", " 2", "\udcff"], 2):
        save_image(workspace / f"{link_name}{suffix}/b.jpg", seed)
    workspace.scan_paths()
    (tmp_path / "drive").rename(tmp_path / "unplugged")
    assert workspace.rescan_library().missing_count == 0
    offline_paths = [row.path for row in workspace.get_rows() if row.offline]
    assert offline_paths == [str(workspace / link_name / "caf\udce9/a.jpg")]


def test_two_drives_alternate_inside_a_root(workspace, drive, tmp_path):
    first = drive.rename(tmp_path / "first")
    save_image(drive / "day/a.jpg", 7)
    workspace.rescan_library()
    assert workspace.dump_state() == OFFLINE_STATE | {"usb/day/a.jpg": []}
    drive.rename(tmp_path / "second")
    first.rename(drive)
    workspace.rescan_library()
    assert workspace.dump_state() == ONLINE_STATE | {"usb/day/a.jpg (offline)": []}


def test_file_deleted_from_a_connected_drive_is_missing(workspace, drive):
    shutil.rmtree(drive / "day")
    assert workspace.rescan_library().missing_count == 1


def test_drive_with_a_new_identity_and_the_same_files_stays_online(workspace, drive, tmp_path):
    shutil.copytree(drive.rename(tmp_path / "old"), drive)
    workspace.rescan_library()
    assert workspace.dump_state() == ONLINE_STATE


@pytest.mark.parametrize("drive", ["link"], indirect=True)
def test_renamed_link_is_a_move_and_a_deleted_link_leaves_missing_photos(workspace, drive):
    (workspace / "usb").rename(workspace / "card")
    workspace.rescan_library()
    assert workspace.dump_state() == {"b.jpg": [], "card/day/a.jpg": ["Anna"]}
    (workspace / "card").unlink()
    assert workspace.rescan_library().missing_count == 1


@pytest.mark.parametrize("drive", ["link"], indirect=True)
def test_dangling_link_that_no_scan_recorded_is_offline(workspace, drive, tmp_path, tagwright):
    with workspace.library.catalog.write() as connection:
        connection.execute(mounts_table.delete())
    drive.rename(tmp_path / "unplugged")
    workspace.rescan_library()
    assert workspace.dump_state() == OFFLINE_STATE
    (tmp_path / "unplugged").rename(drive)
    workspace.rescan_library()
    assert workspace.dump_state() == ONLINE_STATE
    drive.rename(tmp_path / "unplugged")
    tagwright("folders", "remove", workspace / "usb")
    assert workspace.dump_state() == {"b.jpg": []}
