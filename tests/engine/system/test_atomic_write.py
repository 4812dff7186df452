import os
import sys
import time

import pytest

from engine.system.atomic_write import replace_atomically, write_atomically
from engine.system.temporary_files import remove_stale_temporary_files


@pytest.mark.parametrize("interruption", [OSError, KeyboardInterrupt, GeneratorExit])
def test_interrupted_write_leaves_only_the_original(tmp_path, interruption):
    path = tmp_path / "a"
    path.write_text("old")
    with pytest.raises(interruption), replace_atomically(path) as temporary_path:
        temporary_path.write_text("half")
        raise interruption
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions and links")
def test_permissions_and_symlinks_are_preserved(tmp_path):
    path, link = tmp_path / ("a" * 255), tmp_path / "link"
    path.write_text("old")
    path.chmod(0o640)
    link.symlink_to(path)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o640)


def test_only_stale_temporary_files_are_removed(tmp_path):
    old_times = (time.time() - 7200,) * 2
    path, stale_path = tmp_path / "a", tmp_path / ".tagwright-0123.tmp"
    for old_path in (path, stale_path):
        old_path.touch()
        os.utime(old_path, old_times)
    with replace_atomically(path) as temporary_path:
        remove_stale_temporary_files(tmp_path)
        assert set(tmp_path.iterdir()) == {path, temporary_path}


@pytest.mark.skipif(sys.platform == "win32", reason="needs fcntl")
@pytest.mark.parametrize("is_supported", [True, False])
def test_macos_uses_full_fsync_where_supported(tmp_path, monkeypatch, is_supported):
    calls = []

    def record_fcntl(descriptor, command):
        if not is_supported:
            raise OSError
        calls.append(command)

    monkeypatch.setattr("fcntl.F_FULLFSYNC", "full", raising=False)
    monkeypatch.setattr("fcntl.fcntl", record_fcntl)
    monkeypatch.setattr("os.fsync", lambda descriptor: calls.append("plain"))
    monkeypatch.setattr("sys.platform", "darwin")
    write_atomically(tmp_path / "new", b"data")
    assert calls == ["full" if is_supported else "plain"] * 2  # The file and its directory.
