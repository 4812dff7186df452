"""A non-modal notification in a strip of its own, so that it covers no photo."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame

from app.gui.widgets.controls import (
    announce_text,
    create_hbox,
    create_icon_button,
    create_label,
    set_style_kind,
)
from app.gui.widgets.empty_state import GlyphWidget

INFO_TIMEOUT_MS = 8000
MAX_TEXT_LENGTH = 600


class NotificationBanner(QFrame):
    """An info message times out. An error stays, and suppresses info messages."""

    def __init__(self) -> None:
        super().__init__()
        self._is_error = False
        self._error_source: object = None
        #: Active until the event loop's next iteration.
        self._new_error_timer = QTimer(self, singleShot=True, interval=0)
        self.text_label = create_label(wrap=True)
        self.text_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._glyph = GlyphWidget("info", 18, "text")
        self._hide_timer = QTimer(self, singleShot=True, interval=INFO_TIMEOUT_MS)
        self._hide_timer.timeout.connect(self.hide)
        self.setLayout(
            create_hbox(
                self._glyph,
                self.text_label,
                create_icon_button("x", "Dismiss (Esc)", self.hide),
                spacing=10,
                margins=(14, 4, 8, 4),
                stretch=self.text_label,
            )
        )
        self.setAccessibleName("Messages")
        self.hide()

    @property
    def is_showing_error(self) -> bool:
        return self._is_error and not self.isHidden()

    def show_info(self, text: str) -> None:
        if not self.is_showing_error:
            self._is_error = False
            self._show_message(text, "info_banner", "info")
            self._hide_timer.start()

    def show_error(self, text: str, source: object = None) -> None:
        """Show `text` until it is dismissed, or until `resolve_error` is called with `source`."""
        self._is_error, self._error_source = True, source
        self._hide_timer.stop()
        self._new_error_timer.start()
        self._show_message(text, "error_banner", "warning")

    def resolve_error(self, source: object) -> None:
        """Hide the error from `source`. One that has only just appeared times out instead."""
        if self.is_showing_error and source == self._error_source:
            self._error_source = None
            if self._new_error_timer.isActive():
                self._hide_timer.start()
            else:
                self.hide()

    def _show_message(self, text: str, kind: str, icon_name: str) -> None:
        if len(text) > MAX_TEXT_LENGTH:
            text = text[:MAX_TEXT_LENGTH] + "…"
        self.text_label.setText(text)
        self._glyph.set_icon(icon_name)
        if kind != self.property("kind"):
            set_style_kind(self, kind)
        self.show()
        announce_text(self, text)
