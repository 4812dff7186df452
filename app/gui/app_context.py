"""The application services that actions and pages receive."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtWidgets import QWidget

from app.gui.actions.registry import ActionRegistry
from app.gui.browser_state import BrowserState
from app.gui.concurrency.sync_scheduler import SyncScheduler
from app.gui.library_controller import LibraryController
from app.gui.pages.page_stack import PageStack
from app.gui.theme.palette import Theme


@dataclass(frozen=True, slots=True)
class AppContext:
    #: The top-level window: the parent of dialogs. Its child widgets are not part of the interface.
    window: QWidget
    controller: LibraryController
    state: BrowserState
    actions: ActionRegistry
    pages: PageStack
    sync_scheduler: SyncScheduler
    theme: Theme
    #: Closes the library, replaces its catalog with the given backup, and reopens the window.
    restore_backup: Callable[[Path], None]
