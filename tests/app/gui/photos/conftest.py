"""A window on a library that is scanned but not tagged, so that no test needs the worker."""

import sys
from pathlib import Path

import pytest

from app.gui.concurrency.sync_scheduler import SyncScheduler
from app.usecases.library import open_library
from app.usecases.scanning.scanner import scan_library
from engine.events import run_job


@pytest.fixture
def pictures(tmp_path):
    return tmp_path / "Pictures"


@pytest.fixture
def open_pictures(unopened_driver, pictures, monkeypatch):
    """A function that scans `pictures`, opens the window with no background jobs, and drives it."""

    def open_window(prepare_library=None):
        with open_library() as library:
            run_job(scan_library(library, [pictures]))
            if prepare_library:
                prepare_library(library)
        unopened_driver.open_window()
        return unopened_driver

    monkeypatch.setattr(SyncScheduler, "_enqueue_request", lambda *_, **__: None)
    return open_window


@pytest.fixture
def trash_directory(tmp_path, monkeypatch):
    """The directory that receives trashed files, on the same file system as `pictures`."""
    if sys.platform != "linux":
        pytest.skip("only on Linux can a test have a trash of its own")
    (tmp_path / "data").mkdir()
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return Path(tmp_path, "data", "Trash", "files")
