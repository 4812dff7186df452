import os
import queue
import sys
import threading

import pytest

from app.usecases.scanning import watcher
from tests.fixtures.images import make_xmp, save_image


@pytest.fixture
def wait_for_path(workspace, monkeypatch):
    """Start the watcher. Return a function that repeats `action` until `path` is reported.

    The repetition covers the watcher's start-up time.
    """
    monkeypatch.setattr(watcher, "DEBOUNCE_SECONDS", 0.1)
    save_image(workspace / "trip/a.jpg", 1)
    workspace.scan_paths()
    reported, stop_event = queue.SimpleQueue(), threading.Event()
    batches = watcher.watch_library(workspace.library, stop_event)
    thread = threading.Thread(target=lambda: [reported.put(batch) for batch in batches])
    thread.start()

    def wait_for_path(path, action=lambda: None):
        for _ in range(60):
            action()
            try:
                if path in reported.get(timeout=0.5):
                    return True
            except queue.Empty:
                pass
        return False

    yield wait_for_path
    stop_event.set()
    thread.join()


def test_watcher_reports_new_files_sidecars_roots_and_drives(workspace, wait_for_path, tmp_path):
    assert wait_for_path(workspace.directory, lambda: save_image(workspace / "b.jpg", 2))
    (workspace / "trip/a.xmp").write_bytes(make_xmp("Dog"))
    assert wait_for_path(workspace / "trip")
    other = save_image(workspace.directory.with_name("other") / "c.jpg", 3).parent
    workspace.scan_paths(other)
    assert wait_for_path(other, lambda: save_image(other / "d.jpg", 4))
    other.rename(tmp_path / "away")
    assert wait_for_path(other)
    (tmp_path / "away").rename(other)
    assert wait_for_path(other)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
def test_non_utf8_name_does_not_stop_the_watcher(workspace, wait_for_path):
    assert wait_for_path(
        workspace.directory, lambda: save_image(workspace / os.fsdecode(b"caf\xe9.jpg"), 2)
    )
    assert wait_for_path(workspace / "trip", lambda: save_image(workspace / "trip/b.jpg", 3))


def test_only_changes_that_affect_photos_trigger_a_scan(tmp_path):
    for name in ("notes.txt", ".draft.jpg", "@eaDir/a.jpg", "trip/a.JPG", "trip/a.JPG.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    changed = [str(tmp_path / name) for name in ("notes.txt", ".draft.jpg", "@eaDir/a.jpg")]
    changed += [str(tmp_path / "trip" / name) for name in ("a.JPG", "a.JPG.json", "gone/below")]
    assert (
        list(watcher._iter_affected_directories(changed, [str(tmp_path)]))
        == [str(tmp_path / "trip")] * 3
    )


def test_picked_file_is_watched_without_its_siblings(workspace, wait_for_path):
    picked_file = save_image(workspace.directory.with_name("downloads") / "c.jpg", 3)
    workspace.scan_paths(picked_file)
    assert wait_for_path(
        picked_file, lambda: picked_file.with_suffix(".xmp").write_bytes(make_xmp("Dog"))
    )
    changed = {str(picked_file.with_name(name)) for name in ("other.jpg", "c.txt")}
    assert not list(watcher._iter_affected_picked_files(workspace.library, changed, set()))
    changed = {f"{picked_file}.json"}
    assert list(watcher._iter_affected_picked_files(workspace.library, changed, set())) == [
        str(picked_file)
    ]
    picked_file.unlink()
    assert wait_for_path(picked_file)
    assert wait_for_path(workspace.directory, lambda: save_image(workspace / "b.jpg", 2))
