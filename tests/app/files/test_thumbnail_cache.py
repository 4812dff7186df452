import pytest

from app.files.thumbnail_cache import ThumbnailCache


@pytest.mark.parametrize("corrupt_data", [b"", b"\0" * 4, b"jpeg", b"jpXg\x01\x02\x03\x04"])
def test_corrupt_thumbnail_is_a_cache_miss(tmp_path, corrupt_data):
    (tmp_path / "cache").write_text("a file at the path of the directory")
    cache = ThumbnailCache(tmp_path / "cache")
    cache.put("ab" * 16, b"jpeg")
    assert cache.get("ab" * 16) == b"jpeg"
    next((tmp_path / "cache").rglob("*.*")).write_bytes(corrupt_data)
    assert cache.get("ab" * 16) is None
