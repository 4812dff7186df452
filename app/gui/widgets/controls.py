"""Factories for styled labels, buttons and layouts.

Qt renders text that resembles HTML as HTML, and treats `&` as a mnemonic marker. Tag and file names
are user input, so they must reach labels, tooltips and buttons only through this module.

A `kind` parameter sets the dynamic property that the selectors in style.qss match.
"""

import html
from collections.abc import Callable, Mapping
from typing import override

from PySide6.QtCore import Qt
from PySide6.QtGui import (
    QAccessible,
    QAccessibleAnnouncementEvent,
    QAction,
    QKeyEvent,
    QPainter,
    QPaintEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import (
    QBoxLayout,
    QCheckBox,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QStyledItemDelegate,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from app.gui.theme.icons import get_icon

#: A widget, a nested layout, a fixed spacing in pixels, or None for a stretch.
type LayoutItem = QWidget | QLayout | int | None
#: One value for all sides, or (left, top, right, bottom), in pixels.
type Margins = int | tuple[int, int, int, int]


def escape_tooltip(text: str) -> str:
    """Return tooltip markup that displays `text` literally, or "" if `text` is empty."""
    return f"<p style='white-space:pre-wrap'>{html.escape(text)}</p>" if text else ""


def escape_mnemonics(text: str) -> str:
    """Escape each `&` in `text`, for use in a button or a menu."""
    return text.replace("&", "&&")


def create_label(
    text: str = "", kind: str = "", *, wrap: bool = False, centered: bool = False
) -> QLabel:
    label = QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    label.setText(text)
    label.setProperty("kind", kind)
    if centered:
        label.setAlignment(Qt.AlignmentFlag.AlignCenter)
    return label


class ElidedLabel(QLabel):
    """A single-line label that elides the middle of its text instead of widening the window."""

    def __init__(self, kind: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("kind", kind)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    @override
    def setText(self, text: str) -> None:
        super().setText(text)
        self.setToolTip(escape_tooltip(text))

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(
            self.text(), Qt.TextElideMode.ElideMiddle, self.contentsRect().width()
        )
        with QPainter(self) as painter:
            flags = self.alignment() | Qt.TextFlag.TextSingleLine
            painter.drawText(self.contentsRect(), flags, text)


def create_button(text: str, on_click: Callable[[], object], kind: str = "") -> QPushButton:
    button = QPushButton(text)
    button.setProperty("kind", kind)
    button.clicked.connect(lambda: on_click())
    return button


def create_icon_button(icon_name: str, name: str, on_click: Callable[[], object]) -> QToolButton:
    """Create a button without text. `name` is its tooltip and its accessible name."""
    button = QToolButton()
    button.setIcon(get_icon(icon_name))
    button.setToolTip(name)
    button.setAccessibleName(name)
    button.clicked.connect(lambda: on_click())
    return button


def create_action_button(action: QAction, *, show_text: bool = False) -> QToolButton:
    button = QToolButton()
    button.setDefaultAction(action)
    button.setAccessibleName(action.iconText())
    if show_text:
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    return button


def add_clear_button(line_edit: QLineEdit) -> None:
    """Enable the clear button, which Qt leaves without an accessible name."""
    line_edit.setClearButtonEnabled(True)
    line_edit.findChildren(QToolButton)[-1].setAccessibleName("Clear")


def add_leading_icon(line_edit: QLineEdit, icon_name: str) -> None:
    """Show an icon before the text. Qt implements it as a button, which needs a name."""
    line_edit.addAction(get_icon(icon_name), QLineEdit.ActionPosition.LeadingPosition)
    line_edit.findChildren(QToolButton)[-1].setAccessibleName(line_edit.accessibleName())


def create_checkbox(text: str, checked: bool) -> QCheckBox:
    checkbox = QCheckBox(text)
    checkbox.setChecked(checked)
    return checkbox


class ComboBox(QComboBox):
    """A combo box whose `options` map each item's text to its data.

    The wheel and the arrow keys do not change the value, because a change may start a long job.
    """

    def __init__(self, name: str, options: Mapping[str, object]) -> None:
        super().__init__(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.setAccessibleName(name)
        self.setItemDelegate(QStyledItemDelegate(self))  # The default ignores the style sheet.
        for text, value in options.items():
            self.addItem(text, value)

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_Space):
            self.showPopup()
        else:
            event.ignore()


def create_hbox(
    *items: LayoutItem, spacing: int = 8, margins: Margins = 0, stretch: LayoutItem = None
) -> QBoxLayout:
    """Lay out `items` from left to right. `stretch` is the item that takes the extra width."""
    return _populate_layout(QHBoxLayout(), items, spacing, margins, stretch)


def create_vbox(
    *items: LayoutItem, spacing: int = 8, margins: Margins = 0, stretch: LayoutItem = None
) -> QBoxLayout:
    """Lay out `items` from top to bottom. `stretch` is the item that takes the extra height."""
    return _populate_layout(QVBoxLayout(), items, spacing, margins, stretch)


def create_frame(kind: str, layout: QLayout) -> QFrame:
    frame = QFrame()
    frame.setProperty("kind", kind)
    frame.setLayout(layout)
    return frame


def set_style_kind(widget: QWidget, kind: str) -> None:
    """Change the `kind` of `widget` and reapply the style sheet to it."""
    widget.setProperty("kind", kind)
    widget.style().unpolish(widget)
    widget.style().polish(widget)


def announce_text(widget: QWidget, text: str) -> None:
    """Send `text` to the screen reader, if one is active."""
    if QAccessible.isActive():
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(widget, text))


def _populate_layout(
    layout: QBoxLayout,
    items: tuple[LayoutItem, ...],
    spacing: int,
    margins: Margins,
    stretch: LayoutItem,
) -> QBoxLayout:
    layout.setSpacing(spacing)
    left, top, right, bottom = (margins,) * 4 if isinstance(margins, int) else margins
    layout.setContentsMargins(left, top, right, bottom)
    for item in items:
        stretch_factor = 1 if item is stretch else 0
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, int):
            layout.addSpacing(item)
        elif isinstance(item, QLayout):
            layout.addLayout(item, stretch_factor)
        else:
            layout.addWidget(item, stretch_factor)
    return layout
