"""Application start-up and shutdown, including `tagwright open` in a subprocess."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QMessageBox

from app.cli.commands.maintenance.desktop_entry import quote_exec_argument
from app.gui import application
from app.usecases.browsing.search import find_photo_ids
from app.usecases.editing.decisions import edit_tags
from app.usecases.library import open_library
from app.usecases.maintenance.backups import create_backup

COMMAND = [sys.executable, "-m", "app.cli.main"]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="requires a Linux desktop")


@pytest.fixture
def display_environment():
    """The environment variables for a private Xvfb server."""
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    server = subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x720x24", "-nolisten", "tcp"],
        stdout=subprocess.PIPE,
        text=True,
    )
    with server:
        yield {"DISPLAY": f":{server.stdout.readline().strip()}", "QT_QPA_PLATFORM": "xcb"}
        server.terminate()


def wait_until(predicate):
    deadline = time.monotonic() + 120
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@linux_only
def test_open_tags_directory_and_receives_keys_under_xvfb(
    display_environment, tiny_model, photo_directory, tagwright
):
    environment = os.environ | display_environment

    def run_xdotool(*arguments):
        subprocess.run(["xdotool", *arguments], env=environment, check=True, timeout=120)

    def try_add_tag():
        run_xdotool("key", "--delay", "60", "Escape", "ctrl+a", "t", "R", "e", "x", "Return")
        return len(tagwright("tags", "list").out.split("Rex")) > 1

    process = subprocess.Popen(
        [*COMMAND, "open", photo_directory], env=environment, stderr=subprocess.PIPE
    )
    try:
        run_xdotool("search", "--sync", "--onlyvisible", "--name", "^Tagwright$", "windowfocus")
        wait_until(lambda: sum("pets" in line for line in tagwright("find", "dog").lines) == 4)
        wait_until(try_add_tag)
        assert "libtorch" not in Path(f"/proc/{process.pid}/maps").read_text()
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0 and b"Traceback" not in process.stderr.read()
    finally:
        process.kill()
        process.communicate()
    assert len(tagwright("find", "confirmed:rex").lines) == 20


def test_exits_cleanly_with_tags_on_clipboard():
    code = (
        "from unittest.mock import MagicMock, Mock\n"
        "from app.gui.actions.decisions import copy_tags\n"
        "from app.gui.application import create_application\n"
        "application, context = create_application(), MagicMock()\n"
        "context.state.tag_rows = [Mock(path='Family|Rex', source='person')]\n"
        "copy_tags(context)\n"
        "print(application.clipboard().text())"
    )
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert (result.returncode, result.stdout.strip()) == (0, b"Family|Rex")


@linux_only
def test_open_without_display_reports_error(tagwright, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    assert "no screen" in tagwright("open", code=1).err


def test_open_rejects_nonexistent_directory(tagwright, tmp_path):
    assert "There is no folder" in tagwright("open", tmp_path / "typo", code=1).err


@pytest.fixture
def library_with_backup(unopened_driver, library_template, photo_directory, home):
    """A library in which every photo is tagged Rex, with a backup in which only one is."""
    shutil.copytree(library_template / "home", home, dirs_exist_ok=True)
    with open_library() as library:
        photo_ids = find_photo_ids(library)
        edit_tags(library, photo_ids[:1], add=["Rex"])
        manual_backup = create_backup(library)
        edit_tags(library, photo_ids, add=["Rex"])
    for automatic_backup in set(manual_backup.parent.iterdir()) - {manual_backup}:
        automatic_backup.unlink()


def run_and_count_rex_photos(handle_widget):
    """Run the application, passing each visible top-level widget to `handle_widget` on a timer."""

    def poll_widgets():
        for widget in QApplication.topLevelWidgets():
            if widget.isVisible():
                handle_widget(widget)

    timer = QTimer(interval=20)
    timer.timeout.connect(poll_widgets)
    timer.start()
    try:
        application.run_application()
    finally:
        timer.stop()
    with open_library() as library:
        return len(find_photo_ids(library, "rex"))


def test_restoring_backup_reopens_window(library_with_backup):
    windows = []

    def handle_widget(widget):
        if not isinstance(widget, application.MainWindow):
            widget.accept_button.click()
        elif widget not in windows:
            windows.append(widget)
            widget.context.actions["restore" if len(windows) == 1 else "quit"].trigger()

    assert run_and_count_rex_photos(handle_widget) == 1 and len(windows) == 2


def test_damaged_catalog_offers_restore(library_with_backup, directories):
    directories.catalog.write_bytes(b"not a catalog" * 1000)

    def handle_widget(widget):
        if isinstance(widget, QMessageBox):
            next(
                button for button in widget.buttons() if button.text().startswith("Restore")
            ).click()
        else:
            widget.close()

    assert run_and_count_rex_photos(handle_widget) == 1


def test_write_error_during_shutdown_is_reported(library_with_backup):
    error_messages = []

    def handle_widget(widget):
        widget.close()
        if isinstance(widget, QMessageBox):
            error_messages.append(widget.text())
        else:
            widget.context.controller.submit_write(
                lambda library: edit_tags(library, [1], add=["A||B"])
            )
            widget.shut_down()

    run_and_count_rex_photos(handle_widget)
    assert len(error_messages) == 1
    assert "not saved" in error_messages[0] and "empty name" in error_messages[0]


@linux_only
def test_desktop_entry_installs_launches_and_uninstalls(tagwright, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    tagwright("desktop-entry")
    entry = tmp_path / "applications" / "tagwright.desktop"
    assert (tmp_path / "icons/hicolor/scalable/apps/tagwright.svg").exists()
    line = next(line for line in entry.read_text().splitlines() if line.startswith("Exec="))
    result = subprocess.run(
        line.removeprefix("Exec=").replace("%f", "--help"),
        shell=True,
        capture_output=True,
        text=True,
    )
    assert "Open the window" in result.stdout
    tagwright("desktop-entry", "--remove")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_exec_argument_is_quoted_for_desktop_entry():
    assert quote_exec_argument('/my 100% "$dir"') == r'"/my 100%% \\"\\$dir\\""'
