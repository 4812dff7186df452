"""Opens files in the desktop's file manager or in another program."""

import subprocess
import sys
from pathlib import Path

from PySide6.QtCore import QProcess, QUrl
from PySide6.QtGui import QDesktopServices

from app.gui.library_controller import LibraryController
from engine.errors import TagwrightError

FILE_MANAGER_BUS_NAME = "org.freedesktop.FileManager1"
FILE_MANAGER_OBJECT_PATH = "/org/freedesktop/FileManager1"


def to_file_url(path: str | Path) -> QUrl:
    """Return the URL of `path`. Unlike `QUrl.fromLocalFile`, keep bytes that are not UTF-8."""
    return QUrl.fromEncoded(Path(path).as_uri().encode())


def reveal_file(controller: LibraryController, path: str) -> None:
    """Select `path` in the file manager. Fall back to opening its directory."""
    file_path = Path(path)
    controller.task_pool.submit(
        lambda: _select_in_file_manager(_require_existing(file_path)),
        lambda selected: None if selected else _open_path(controller, file_path.parent),
        queue="slow",
    )


def open_in_default_program(controller: LibraryController, path: str) -> None:
    controller.task_pool.submit(
        lambda: _require_existing(Path(path)),
        lambda existing_path: _open_path(controller, existing_path),
        queue="slow",
    )


def open_with_program(controller: LibraryController, program: Path, paths: list[str]) -> None:
    executable, *arguments = (
        ["open", "-a", str(program)] if program.suffix == ".app" else [str(program)]
    )
    started, _ = QProcess.startDetached(executable, [*arguments, *paths])
    if not started:
        controller.task_pool.error_reported.emit(
            f"{program} did not start. Choose a program that opens photos."
        )


def _open_path(controller: LibraryController, path: Path) -> None:
    if not QDesktopServices.openUrl(to_file_url(path)):
        controller.task_pool.error_reported.emit(f"The desktop has no program to open {path} with.")


def _require_existing(path: Path) -> Path:
    """Return `path`, or raise if it is missing. Pool thread: a network drive may take seconds."""
    if not path.exists():
        raise TagwrightError(f"{path} does not exist. If it is on a removable drive, connect it.")
    return path


def _select_in_file_manager(path: Path) -> bool:
    """Return whether the file manager accepted the request to select `path`."""
    if sys.platform == "win32":
        return QProcess.startDetached("explorer.exe", ["/select,", str(path)])[0]
    if sys.platform == "darwin":
        return QProcess.startDetached("open", ["-R", str(path)])[0]
    command = [
        "dbus-send",
        "--session",
        "--print-reply",
        "--reply-timeout=4000",
        f"--dest={FILE_MANAGER_BUS_NAME}",
        FILE_MANAGER_OBJECT_PATH,
        f"{FILE_MANAGER_BUS_NAME}.ShowItems",
        f"array:string:{path.as_uri()}",
        "string:",
    ]
    try:
        return subprocess.run(command, capture_output=True, check=False).returncode == 0
    except OSError:
        return False
