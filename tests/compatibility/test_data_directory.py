"""Names in the data directory, and the binary layout of the caches."""

import struct
import zlib

import numpy as np

from app.directories import AppDirectories
from app.files.thumbnail_cache import ThumbnailCache
from engine.features.cache import FeatureCache, QuantizedFeatures
from engine.models.config import read_config

CONTENT_HASH = "ab0102030405060708090a0b0c0d0e0f"


def test_paths_under_tagwright_home(home):
    directories = AppDirectories.from_environment()
    paths = {
        "catalog.sqlite": directories.catalog,
        "backups": directories.backups,
        "vocabulary.txt": directories.vocabulary,
        "window.ini": directories.window_settings,
        "models": directories.models,
        "backbones": directories.backbones,
        "logs": directories.logs,
        "features": directories.features,
        "cache/thumbnails": directories.thumbnails,
        "cache/checkpoints": directories.checkpoints,
    }
    assert paths == {name: home / name for name in paths}


def test_default_directories_are_named_tagwright(monkeypatch):
    monkeypatch.delenv("TAGWRIGHT_HOME")
    directories = AppDirectories.from_environment()
    assert directories.data.name == "tagwright"
    assert "tagwright" in directories.cache.parts[-2:]


def test_feature_file_and_vector_file_layout(release_files, tmp_path):
    backbone = read_config(release_files / "home" / "models" / "tiny").backbone
    features = QuantizedFeatures(
        np.array([[3, -4], [5, 6]], np.int8), np.array([0.5, 2], np.float32)
    )
    FeatureCache(tmp_path, backbone).write([CONTENT_HASH], [features])
    cache_directory = tmp_path / "f99e440e5f9d1ad1"
    assert (
        cache_directory / "ab" / CONTENT_HASH
    ).read_bytes().hex() == "fb897119020002000000003f0000004003fc0506"
    data = (cache_directory / "vectors").read_bytes()
    width, _random_file_id, checksum = struct.unpack_from("<I8sI", data)
    assert (width, checksum) == (2, zlib.crc32(data[:12]))
    assert data[16:].hex() == "c1135dbaab0102030405060708090a0b0c0d0e0fcdcc4c3e03fc"


def test_thumbnail_path_and_layout(release_files, tmp_path):
    stored_directory = release_files / "home" / "cache" / "thumbnails"
    (stored_path,) = stored_directory.glob("??/*.thumbnail")
    jpeg = ThumbnailCache(stored_directory).get(stored_path.stem)
    assert jpeg == stored_path.read_bytes()[:-4]
    ThumbnailCache(tmp_path).put(stored_path.stem, jpeg)
    written_path = tmp_path / stored_path.relative_to(stored_directory)
    assert written_path.read_bytes() == stored_path.read_bytes()
