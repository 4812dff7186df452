"""What a deleted cache or an earlier version's decoders must not cost."""

import errno
import shutil
from pathlib import Path

import pytest
from PIL import Image

from app.catalog.file_errors import record_file_error
from app.catalog.settings import write_value
from app.usecases.library import open_library
from tests.fixtures.images import save_image


def test_offline_photo_is_retagged_after_cache_is_deleted(
    tagwright, tiny_model, directories, tmp_path
):
    path = save_image(tmp_path / "drive" / "a.jpg", Image.new("RGB", (96, 72), "red"))
    tagwright("tag", path.parent)
    path.parent.rename(tmp_path / "unplugged")
    shutil.rmtree(directories.cache)
    tagwright("scan")
    tagwright("models", "use", "tiny-tpoq")
    tagwright("tag")
    assert tagwright("find", "Dog is:offline -is:untagged").lines == [str(path)]
    assert list(directories.features.glob("*/??/*"))


@pytest.mark.parametrize("is_same_file_system", [True, False])
def test_features_of_release_move_to_data(directories, monkeypatch, is_same_file_system):
    old_path = directories.cache / "features" / "backbone" / "ab" / "ab01"
    old_path.parent.mkdir(parents=True)
    old_path.write_bytes(b"features")
    rename = Path.rename

    def rename_within_file_system(source, target):
        if source.is_relative_to(directories.cache):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return rename(source, target)

    if not is_same_file_system:
        monkeypatch.setattr(Path, "rename", rename_within_file_system)
    open_library(directories).close()
    assert (directories.features / "backbone" / "ab" / "ab01").read_bytes() == b"features"
    assert [path.name for path in directories.features.iterdir()] == ["backbone"]
    assert not (directories.cache / "features").exists()


def test_files_rejected_by_earlier_decoders_are_tagged(
    tagwright, tiny_model, directories, tmp_path
):
    image = Image.new("RGB", (96, 72), "red")
    unterminated_path = save_image(tmp_path / "photos" / "a.jpg", image)
    unterminated_path.write_bytes(unterminated_path.read_bytes()[:-2])
    tagwright("scan", unterminated_path.parent)
    misnamed_path = save_image(tmp_path / "photos" / "b.dng", image, format="PNG")
    state = {"size": misnamed_path.stat().st_size, "mtime_ns": misnamed_path.stat().st_mtime_ns}
    with open_library(directories) as library, library.catalog.write() as connection:
        record_file_error(connection, str(unterminated_path), "decode", "cut short", photo_id=1)
        record_file_error(connection, str(misnamed_path), "read", "not RAW", root_id=1, **state)
        write_value(connection, "decoder_version", None)
    assert len(tagwright("problems").lines) == 2

    tagwright("tag")

    assert sorted(tagwright("find", "Dog").lines) == [str(unterminated_path), str(misnamed_path)]
    assert "a.jpg" not in tagwright("problems").out
