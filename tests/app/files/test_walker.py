import os
import random
import sys
from types import SimpleNamespace

import pytest

from app.files.walker import get_relative_path, walk_tree
from engine.decoding.file_types import is_cloud_placeholder


def create_files(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"x")


def list_photo_paths(root):
    return sorted(
        f"{listing.path}/{name}" for listing in walk_tree(str(root)) for name in listing.photos
    )


def test_system_files_and_preview_directories_are_ignored(tmp_path):
    create_files(
        tmp_path,
        *("a.JPG", "Genève/图片/b.Nef", "._IMG_1.jpg", "@eaDir/a.jpg/SYNOPHOTO_THUMB_M.jpg"),
        *(".Trash/c.jpg", ".Trash-1000/files/c.jpg", "My Previews.lrdata/d.jpg", "jpg"),
        *("$RECYCLE.BIN/e.jpg", "folder.jpg/f.png"),
    )
    assert list_photo_paths(tmp_path) == ["/a.JPG", "Genève/图片/b.Nef", "folder.jpg/f.png"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and pipes")
def test_links_are_followed_once_and_cycles_terminate(tmp_path):
    create_files(tmp_path, "root/real/a.jpg", "outside/b.jpg", "unrelated.jpg")
    links = {
        "real/loop": "root", "up": "", "again": "root/real", "out": "outside", "out2": "outside",
        "../outside/back": "outside", "self.jpg": "root/self.jpg", "broken.jpg": "nowhere",
    }  # fmt: skip
    for name, target in links.items():
        (tmp_path / "root" / name).symlink_to(tmp_path / target)
    os.mkfifo(tmp_path / "root/pipe.jpg")
    assert list_photo_paths(tmp_path / "root") == ["out/b.jpg", "real/a.jpg"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
@pytest.mark.parametrize("seed", range(5))
def test_link_is_followed_unless_it_overlaps_an_earlier_one(tmp_path, seed):
    generator, followed_targets, expected_names = random.Random(seed), [], []
    (tmp_path / "root").mkdir()
    for index in range(10, 40):
        target = tmp_path.joinpath(*generator.choices(["a", "ab", "b"], k=generator.randint(2, 4)))
        target.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"root/{index}").symlink_to(target)
        if not any(target.is_relative_to(t) or t.is_relative_to(target) for t in followed_targets):
            followed_targets.append(target)
            expected_names.append(str(index))
    paths = [listing.path for listing in walk_tree(str(tmp_path / "root"))]
    assert [path for path in paths if path.isdigit()] == expected_names


def test_cloud_placeholders_are_detected_from_platform_flags(tmp_path):
    assert is_cloud_placeholder(SimpleNamespace(st_file_attributes=0x400020))
    assert is_cloud_placeholder(SimpleNamespace(st_flags=0x40000020))
    assert not is_cloud_placeholder(SimpleNamespace(st_file_attributes=0x80420, st_flags=0x20))
    assert not is_cloud_placeholder(tmp_path.stat())


def test_relative_path_requires_a_whole_component_prefix(tmp_path):
    trip = str(tmp_path / "trip")
    assert get_relative_path(str(tmp_path / "tripod"), trip) is None
    assert get_relative_path(trip, trip) == ""
    assert get_relative_path(str(tmp_path / "trip/a/b"), trip) == "a/b"
    assert get_relative_path(tmp_path.anchor, tmp_path.anchor) == ""


def test_sidecar_matches_across_unicode_normal_forms(tmp_path):
    for name in ("caf\u00e9.jpg", "cafe\u0301.jpg.xmp"):
        (tmp_path / name).touch()
    [listing] = walk_tree(str(tmp_path))
    [file_stat] = listing.photos.values()
    assert len(file_stat.sidecar_names) == 1
