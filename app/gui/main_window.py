"""The main window: menus, navigation bar, pages and job status bar."""

from pathlib import Path
from typing import override

from PySide6.QtCore import QByteArray, QMimeData, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import QMainWindow

from app.gui.actions.directories import add_paths
from app.gui.actions.menus import ACTION_SPECS, MENUS
from app.gui.actions.registry import ActionRegistry
from app.gui.actions.state_controller import ActionStateController
from app.gui.app_context import AppContext
from app.gui.browser_state import BrowserState
from app.gui.concurrency.gc_timer import GcTimer
from app.gui.concurrency.sync_scheduler import SyncScheduler
from app.gui.library_controller import LibraryController
from app.gui.pages.navigation_bar import NavigationBar
from app.gui.pages.page_stack import PageStack
from app.gui.pages.photos.page import PhotosPage
from app.gui.theme.palette import Theme
from app.gui.widgets.controls import create_frame, create_hbox, create_vbox
from app.gui.widgets.dialogs import ask_confirmation
from app.gui.widgets.job_status_bar import JobStatusBar
from app.gui.widgets.notification_banner import NotificationBanner
from app.gui.xmp.sync_controller import XmpSyncController
from app.usecases.library import Library

DEFAULT_SIZE = QSize(1500, 920)
#: Background work starts after this delay, so that it does not compete with the first paint.
STARTUP_DELAY_MS = 1000


class MainWindow(QMainWindow):
    """After the window has closed, call `shut_down` before closing the library."""

    def __init__(self, library: Library) -> None:
        super().__init__()
        self.setWindowTitle("Tagwright")
        self.setAcceptDrops(True)
        #: The backup that the user chose, to be restored once the library is closed.
        self.backup_to_restore: Path | None = None
        self._skip_close_confirmation = False
        GcTimer(self)
        controller, state = LibraryController(library, self), BrowserState(self)
        theme = Theme(controller.ui_settings.get_value("theme", "system"), self)
        actions = ActionRegistry(ACTION_SPECS, self)
        self.photos_page = PhotosPage(controller, state, actions)
        pages = PageStack(controller.task_pool, self.photos_page)
        self.context = pages.context = AppContext(
            window=self,
            controller=controller,
            state=state,
            actions=actions,
            pages=pages,
            sync_scheduler=SyncScheduler(controller, self.photos_page.get_visible_photo_ids),
            theme=theme,
            restore_backup=self._close_and_restore,
        )
        actions.bind_context(self.context)
        for title, specs in MENUS.items():
            entries = [spec.id if spec else None for spec in specs]
            actions.populate_menu(self.menuBar().addMenu(title), entries)

        self.navigation_bar, self.job_status_bar = NavigationBar(actions), JobStatusBar()
        body = create_hbox(self.navigation_bar, pages, spacing=0, stretch=pages)
        self.banner = NotificationBanner()
        layout = create_vbox(body, self.banner, self.job_status_bar, spacing=0, stretch=body)
        self.setCentralWidget(create_frame("canvas", layout))
        self.xmp_sync = XmpSyncController(controller)
        self.action_state = ActionStateController(self.context, self.navigation_bar)

        controller.job_runner.job_started.connect(self.job_status_bar.add_job)
        controller.job_runner.job_started.connect(lambda job: self.banner.resolve_error(job.kind))
        controller.job_failed.connect(self.banner.show_error)
        controller.status_posted.connect(self.job_status_bar.status_label.setText)
        controller.notification_posted.connect(self.banner.show_info)
        controller.task_pool.error_reported.connect(self.banner.show_error)
        if not self.restoreGeometry(controller.ui_settings.get_value("geometry", QByteArray())):
            self.resize(DEFAULT_SIZE.boundedTo(self.screen().availableSize() * 0.94))
        self.photos_page.focus_content()
        QTimer.singleShot(STARTUP_DELAY_MS, self, self._start_background_work)

    def force_close(self) -> None:
        """Close without confirmation, even if jobs are running."""
        self._skip_close_confirmation = True
        self.close()

    def shut_down(self) -> None:
        """Block until all of the window's threads have stopped."""
        self.context.sync_scheduler.close()
        self.context.controller.close()

    @override
    def closeEvent(self, event: QCloseEvent) -> None:
        """Ask for confirmation if a job would be lost. Writes complete, and tagging resumes."""
        controller = self.context.controller
        unfinished_jobs = [
            job
            for job in controller.job_runner.running_jobs
            if not (job.cancelled or job.is_resumable)
        ]
        if unfinished_jobs and not self._skip_close_confirmation:
            title = f"{unfinished_jobs[0].title} has not finished"
            text = "Your tags are saved. If you quit now, you will have to start it again."
            dialog = ask_confirmation(self, title, text, "Quit", self.force_close)
            unfinished_jobs[0].finished.connect(dialog.close)
            unfinished_jobs[0].became_resumable.connect(dialog.close)
            event.ignore()
            return
        controller.ui_settings.setValue("geometry", self.saveGeometry())
        controller.ui_settings.setValue("theme", self.context.theme.choice)
        self.photos_page.save_settings(controller.ui_settings)

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.banner.hide()

    @override
    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if event.source() is None and _get_local_paths(event.mimeData()):
            # Accepting a move would make the file manager delete the originals.
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    @override
    def dropEvent(self, event: QDropEvent) -> None:
        add_paths(self.context, _get_local_paths(event.mimeData()))
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()

    def _start_background_work(self) -> None:
        if not self.context.controller.task_pool.closed:
            self.context.sync_scheduler.start()
            self.xmp_sync.start()
            self.action_state.watch_badge_counts()
            self.photos_page.sidebar.start_counting()
            self.photos_page.search_controller.preload_parser()

    def _close_and_restore(self, backup_path: Path) -> None:
        self.backup_to_restore = backup_path
        self.force_close()


def _get_local_paths(mime_data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in mime_data.urls() if url.isLocalFile()]
