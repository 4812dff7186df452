"""Fixtures that open a real window on a small tagged library."""

import gc
import shutil
import threading

import psutil
import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from app.directories import AppDirectories
from app.gui.application import create_application
from app.usecases.library import open_library
from app.usecases.tagging.tag_photos import tag_photos
from engine.events import run_job
from tests.app.gui.window_driver import WindowDriver
from tests.fixtures.tiny_model import install_tiny_models, save_color_image

#: (directory, stem, color). The tiny model tags red as Dog, green as Cat and blue as Car. The
#: yellow photos are for training a new tag.
PHOTO_SPECS = (
    [("pets", f"dog{n}", "red") for n in range(4)]
    + [("pets", f"cat{n}", "green") for n in range(3)]
    + [("roads", f"car{n}", "blue") for n in range(3)]
    + [("roads/sand", f"dune{n:02}", (200 + 3 * n, 190 - 2 * n, 60 + 4 * n)) for n in range(10)]
)


@pytest.fixture(scope="module", autouse=True)
def restore_garbage_collection():
    """Re-enable the collector, which a window disables, after collecting on the main thread."""
    yield
    gc.collect()
    gc.enable()


@pytest.fixture(scope="session")
def library_template(tiny_files, tmp_path_factory):
    """A library that is tagged once per session, so that most tests need no worker."""
    root = tmp_path_factory.mktemp("window")
    for seed, (directory, stem, color) in enumerate(PHOTO_SPECS):
        save_color_image(root / "Pictures" / directory / f"{stem}.jpg", color, seed)
    install_tiny_models(tiny_files, root / "home")
    with open_library(AppDirectories.from_home(root / "home")) as library:
        run_job(tag_photos(library, [root / "Pictures"]))
    shutil.copytree(root / "Pictures", root / "originals")
    return root


@pytest.fixture
def photo_directory(library_template):
    """The template's photo directory, reset to its original contents."""
    directory = library_template / "Pictures"
    shutil.rmtree(directory, ignore_errors=True)
    shutil.copytree(library_template / "originals", directory)
    return directory


@pytest.fixture
def unopened_driver(qtbot, monkeypatch):
    """A driver with no window yet. Teardown fails on any leaked widget, thread or process."""
    monkeypatch.setattr("app.gui.main_window.STARTUP_DELAY_MS", 0)
    # Otherwise each test that focuses the search box would wait for a worker to start.
    monkeypatch.setattr("app.gui.search.search_box.preload_text_tower", lambda _: True)
    application = create_application()
    initial_widgets, initial_threads = set(application.allWidgets()), set(threading.enumerate())
    initial_children = set(psutil.Process().children())
    driver = WindowDriver(qtbot)
    yield driver
    driver.close_window()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert set(application.allWidgets()) <= initial_widgets
    new_threads = set(threading.enumerate()) - initial_threads
    assert not [thread for thread in new_threads if not thread.name.startswith("Dummy")]
    assert set(psutil.Process().children()) <= initial_children


@pytest.fixture
def driver(unopened_driver, library_template, photo_directory, home):
    """A driver with a window open on a copy of the template, sorted by name."""
    shutil.copytree(library_template / "home", home, dirs_exist_ok=True)
    unopened_driver.open_window()
    unopened_driver.set_sort_order("Name, A to Z")
    return unopened_driver
