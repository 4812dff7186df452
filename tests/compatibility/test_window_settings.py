"""The window reads the `window.ini` of release 98a85cf, and writes the same keys."""

import configparser
import gc
import shutil

import pytest
from shiboken6 import delete

from app.gui.actions import photos as photo_actions
from app.gui.application import create_application
from app.gui.main_window import MainWindow
from app.usecases.library import open_library
from tests.compatibility.release_data import RELEASE_DIRECTORY


def read_ini(path):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read(path, encoding="utf-8")
    return {
        f"{section}/{key}": value for section in parser for key, value in parser[section].items()
    }


@pytest.fixture
def restore_garbage_collection():
    """A window disables automatic collection, and its garbage must be freed on this thread."""
    yield
    gc.collect()
    gc.enable()


def test_window_ini_keys(qtbot, home, monkeypatch, restore_garbage_collection):
    shutil.copy(RELEASE_DIRECTORY / "window.ini", home)
    application, dialog_calls = create_application(), []
    monkeypatch.setattr(photo_actions, "choose_open_file", lambda *args: dialog_calls.append(args))
    with open_library() as library:
        window = MainWindow(library)
        window.show()
        application.processEvents()
        height = window.height()
        photo_actions.open_photos_with_program(window.context)
        # Each value that is saved on closing now comes from the window, and not from the old file.
        window.context.controller.ui_settings.clear()
        window.force_close()
        window.shut_down()
        delete(window)
    written, expected = read_ini(home / "window.ini"), read_ini(RELEASE_DIRECTORY / "window.ini")
    assert height == 560
    assert "/usr/bin/gimp" in dialog_calls[0]
    # "photos/sidebar" held the sizes of the sidebar's three panes, which are now one tree.
    assert written.keys() >= expected.keys() - {"General/program", "photos/sidebar"}
    assert written.items() >= {
        ("General/theme", "dark"),
        ("photos/cell_width", "200"),
        ("photos/order", '"Name, Z to A"'),
        ("photos/sidebar_hidden", "true"),
        ("photos/panel_hidden", "true"),
    }
