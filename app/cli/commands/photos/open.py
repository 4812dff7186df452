"""`tagwright open`, the default command."""

import ctypes
import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from app.gui.concurrency.interpreter_tuning import tune_interpreter
from engine.errors import TagwrightError
from resources import QT_LIBRARIES
lazy from app.gui.application import run_application

app = typer.Typer()

QT_REMEDY = f"On Debian or Ubuntu, run: sudo apt install {' '.join(QT_LIBRARIES.values())}"


@app.command("open")
def open_window(
    directory: Annotated[
        Path | None,
        typer.Argument(metavar="FOLDER", help="A folder of photos to add.", show_default=False),
    ] = None,
) -> None:
    """Open the window. With a folder, add it to the library and start tagging."""
    if directory and not directory.exists():
        raise TagwrightError(f"There is no folder {directory}. Check the name.")
    if sys.platform == "linux":
        _check_display()
    tune_interpreter()
    try:
        entry_point = run_application  # Resolving the lazy import loads Qt.
    except ImportError as error:
        raise TagwrightError(f"Cannot load Qt ({error}). {QT_REMEDY}") from error
    entry_point(directory and directory.absolute())


def _check_display() -> None:
    """Raise if there is no display or the xcb plugin cannot load. Qt would abort the process."""
    if os.environ.get("QT_QPA_PLATFORM", "xcb") != "xcb" or os.environ.get("WAYLAND_DISPLAY"):
        return
    if not os.environ.get("DISPLAY"):
        raise TagwrightError(
            "There is no screen to open the window on. Run this on a desktop, or see "
            "'tagwright --help' for the commands that need none."
        )
    qt_spec = find_spec("PySide6")
    qt_directory = Path((qt_spec and qt_spec.origin) or "").parent
    plugin_path = qt_directory / "Qt/plugins/platforms/libqxcb.so"
    try:
        # A distribution's Qt package keeps the plugin elsewhere, and installs its dependencies.
        if plugin_path.exists():
            ctypes.CDLL(str(plugin_path))
    except OSError as error:
        raise TagwrightError(f"Cannot load Qt ({error}). {QT_REMEDY}") from error
