"""A text field that looks like a label until it is edited, and grows with its text."""

from typing import override

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QFocusEvent, QHideEvent, QKeyEvent
from PySide6.QtWidgets import QPlainTextEdit

MAX_VISIBLE_LINES = 5
#: The style sheet's padding and border, above and below the text.
VERTICAL_PADDING = 8


class FieldEdit(QPlainTextEdit):
    """Enter or leaving the field submits a change, and Esc discards it."""

    #: Carries the changed text.
    submitted = Signal(str)
    #: The user pressed Enter or Esc.
    editing_finished = Signal()

    def __init__(self, name: str, *, is_multiline: bool = False) -> None:
        super().__init__(tabChangesFocus=True)
        self._is_multiline = is_multiline
        self._stored_text = ""
        self.setAccessibleName(name)
        self.setProperty("kind", "inline")
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.document().setDocumentMargin(0)
        self.document().documentLayout().documentSizeChanged.connect(self._fit_height)
        self._fit_height()

    def set_stored_text(self, text: str) -> None:
        """Show `text`, unless the user has typed a change that is not submitted yet."""
        self._stored_text = text
        if not self.document().isModified() and text != self.toPlainText():
            self.setPlainText(text)

    def restore_draft(self, text: str) -> None:
        """Show `text` as an unsubmitted change, after it was refused."""
        self.setPlainText(text)
        self.document().setModified(True)
        self.selectAll()

    def submit_change(self) -> None:
        if self.document().isModified():
            self.document().setModified(False)
            if (text := self.toPlainText()) != self._stored_text:
                self.submitted.emit(text)

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if (
            is_enter
            and self._is_multiline
            and event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        ):
            self.insertPlainText("\n")
        elif is_enter:
            self.submit_change()
            self.editing_finished.emit()
        elif event.key() == Qt.Key.Key_Escape:
            self.setPlainText(self._stored_text)
            self.editing_finished.emit()
        else:
            super().keyPressEvent(event)

    @override
    def focusOutEvent(self, event: QFocusEvent) -> None:
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self.submit_change()
        super().focusOutEvent(event)

    @override
    def hideEvent(self, event: QHideEvent) -> None:
        self.submit_change()

    def _fit_height(self) -> None:
        line_count = min(max(1, round(self.document().size().height())), MAX_VISIBLE_LINES)
        self.setFixedHeight(line_count * (self.fontMetrics().lineSpacing() + 1) + VERTICAL_PADDING)
