"""Runs Python's garbage collector on the main thread only.

By default, Python collects on whichever thread allocates next. Destroying a Qt object on another
thread can deadlock with the event loop or crash it.
"""

import gc

from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtGui import QGuiApplication

from app.gui.concurrency.interpreter_tuning import GC_THRESHOLDS

GC_INTERVAL_MS = 100


class GcTimer(QObject):
    """Disables automatic collection permanently. Create it before any other thread starts."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        gc.disable()
        timer = QTimer(self, interval=GC_INTERVAL_MS)
        timer.timeout.connect(self._collect_young_generations)
        timer.start()
        application = QGuiApplication.instance()
        assert isinstance(application, QGuiApplication)
        application.applicationStateChanged.connect(self._collect_all_if_inactive)

    def _collect_young_generations(self) -> None:
        allocation_count, collection_count, _ = gc.get_count()
        allocation_threshold, collection_threshold, _ = GC_THRESHOLDS
        if allocation_count > allocation_threshold:
            gc.collect(generation=1 if collection_count >= collection_threshold else 0)

    def _collect_all_if_inactive(self, state: Qt.ApplicationState) -> None:
        if state != Qt.ApplicationState.ApplicationActive:
            gc.collect()
