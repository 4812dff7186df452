"""Lets the viewer cover the whole window while that is in full-screen mode."""

from typing import override

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QApplication, QFrame, QWidget

from app.gui.widgets.controls import create_vbox


class FullScreenHost(QFrame):
    """Holds `content`, and lifts it over the other widgets of `window` in full-screen mode.

    `content` stays in the same window, so every shortcut still works.
    """

    def __init__(self, content: QWidget, window: QWidget) -> None:
        super().__init__()
        self._content, self._window = content, window
        self.is_covering = self._is_moving = False
        self._layout = create_vbox(content)
        self.setLayout(self._layout)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._on_focus_changed)

    def leave_full_screen(self) -> None:
        self._window.setWindowState(self._window.windowState() & ~Qt.WindowState.WindowFullScreen)

    @override
    def showEvent(self, event: QShowEvent) -> None:
        self._window.installEventFilter(self)
        self._set_covering(self._window.isFullScreen())

    @override
    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():  # Minimizing the window changes nothing.
            self._window.removeEventFilter(self)
            self._set_covering(False)

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.WindowStateChange:
            self._set_covering(self._window.isFullScreen())
        elif event.type() == QEvent.Type.Resize and self.is_covering:
            self._content.setGeometry(self._window.rect())
        return False

    def _set_covering(self, is_covering: bool) -> None:
        if is_covering == self.is_covering:
            return
        content = self._content
        self.is_covering, self._is_moving = is_covering, True
        if is_covering:
            content.setParent(self._window)
            content.setGeometry(self._window.rect())
            content.raise_()
        else:
            self._layout.addWidget(content)
        content.show()
        if self.isVisible():
            content.setFocus()
        self._is_moving = False

    def _on_focus_changed(self, _previous: QWidget | None, current: QWidget | None) -> None:
        """Leave full-screen mode when a shortcut focuses a text field that `content` covers."""
        if not (current and self.is_covering and self.isVisible()) or self._is_moving:
            return
        is_text_field = current.testAttribute(Qt.WidgetAttribute.WA_InputMethodEnabled)
        is_covered = self._window.isAncestorOf(current) and not self._content.isAncestorOf(current)
        if is_text_field and is_covered:
            self.leave_full_screen()
            current.setFocus()
