"""Starts Qt, opens the library and runs the main window until it closes."""

import logging
import signal
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import override

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication, QMessageBox
from shiboken6 import delete

from app.catalog.database.connection import DamagedCatalogError
from app.directories import AppDirectories
from app.gui.actions.directories import add_paths
from app.gui.concurrency.task_pool import format_error
from app.gui.library_controller import LibraryController
from app.gui.main_window import MainWindow
from app.gui.theme.icons import get_application_icon
from app.usecases.library import Library, open_library
from app.usecases.maintenance.backups import list_backups, restore_backup
from engine.errors import TagwrightError


class UserLogHandler(logging.Handler):
    """Shows log records that are marked for the user, such as a failed background backup."""

    def __init__(self, controller: LibraryController) -> None:
        super().__init__()
        self._task_pool = controller.task_pool

    @override
    def emit(self, record: logging.LogRecord) -> None:
        if getattr(record, "tell_user", False):
            self._task_pool.post(partial(self._task_pool.error_reported.emit, record.getMessage()))


def create_application() -> QApplication:
    """Return the configured QApplication, creating it if the process has none."""
    existing = QApplication.instance()
    application = existing if isinstance(existing, QApplication) else QApplication(sys.argv[:1])
    application.setApplicationName("Tagwright")
    application.setDesktopFileName("tagwright")
    application.setWindowIcon(get_application_icon())
    # The only style that looks the same on all platforms and takes every color from the palette.
    application.setStyle("Fusion")
    return application


def run_application(directory: Path | None = None) -> None:
    """Run the window until the user quits, after adding `directory` to the library if given.

    If the library cannot be opened, show the TagwrightError in a dialog and re-raise it.
    """
    application, directories = create_application(), AppDirectories.from_environment()
    backup_path: Path | None = None
    while True:
        restore = partial(restore_backup, directories, backup_path) if backup_path else None
        with _open_library(directories, restore) as library:
            backup_path = _run_window(application, library, directory)
        if backup_path is None:
            return
        directory = None


def _run_window(application: QApplication, library: Library, directory: Path | None) -> Path | None:
    """Run the event loop. Return the path of the backup to restore, if the user chose one."""

    def quit_application() -> None:
        window.force_close()
        application.exit()  # A dialog may still be open.

    def report_uncaught_error(
        error_type: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        if isinstance(error, Exception):
            controller.task_pool.report_error(error)

    window = MainWindow(library)
    controller = window.context.controller
    if directory:
        add_paths(window.context, [directory])
    window.show()
    log_handler = UserLogHandler(controller)
    logging.root.addHandler(log_handler)
    previous_excepthook, sys.excepthook = sys.excepthook, report_uncaught_error
    # A signal handler runs at the next Python bytecode, which the controller's timer guarantees.
    previous_handlers = {
        signal_number: signal.signal(
            signal_number, lambda *_: QTimer.singleShot(0, quit_application)
        )
        for signal_number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        application.exec()
    finally:
        logging.root.removeHandler(log_handler)
        sys.excepthook = previous_excepthook
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
        window.shut_down()
        backup_path, write_errors = window.backup_to_restore, controller.write_errors
        delete(window)
    if write_errors:
        _show_error_dialog("Your last change was not saved", write_errors[0])
    return backup_path


def _open_library(directories: AppDirectories, restore: Callable[[], object] | None) -> Library:
    """Call `restore` if given, then open the library. Offer a backup if the catalog is unusable."""
    try:
        if restore:
            restore()
    except TagwrightError as error:
        _show_error_dialog("The backup was not restored", error)
    try:
        return open_library(directories)
    except TagwrightError as error:
        catalog_lost = isinstance(error, DamagedCatalogError) or not directories.catalog.exists()
        can_restore = catalog_lost and list_backups(directories)
        action_label = "Restore the latest backup" if can_restore else ""
        if not _show_error_dialog("Tagwright cannot open the library", error, action_label):
            raise
    return _open_library(directories, partial(restore_backup, directories))


def _show_error_dialog(title: str, error: Exception, action_label: str = "") -> bool:
    """Show `error` when there is no main window, and possibly no console.

    Return whether the user clicked the optional button labeled `action_label`.
    """
    dialog = QMessageBox(QMessageBox.Icon.Critical, title, "", QMessageBox.StandardButton.Close)
    dialog.setTextFormat(Qt.TextFormat.PlainText)
    dialog.setText(f"{title}.\n\n{format_error(error)}")  # macOS shows no title on a message box.
    action_button = None
    if action_label:
        action_button = dialog.addButton(action_label, QMessageBox.ButtonRole.AcceptRole)
    dialog.exec()
    return action_button is not None and dialog.clickedButton() is action_button
