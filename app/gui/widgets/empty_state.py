"""The placeholder that replaces a view that has no content."""

from collections.abc import Callable
from typing import override

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QWidget

from app.gui.theme.icons import draw_glyph
from app.gui.theme.palette import colors
from app.gui.widgets.controls import (
    create_button,
    create_hbox,
    create_label,
    create_vbox,
    escape_mnemonics,
)


class GlyphWidget(QWidget):
    """One icon glyph, `size` pixels square. `color_name` is a field of `ThemeColors`."""

    def __init__(self, icon_name: str, size: int, color_name: str = "faint") -> None:
        super().__init__()
        self._icon_name = icon_name
        self._color = getattr(colors, color_name)
        self.setFixedSize(size, size)

    def set_icon(self, icon_name: str) -> None:
        self._icon_name = icon_name
        self.update()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            draw_glyph(painter, self.rect(), self._icon_name, self._color, self.height())


class EmptyState(QFrame):
    """An icon, a title, a description and an optional action button."""

    def __init__(self) -> None:
        super().__init__()
        self.title_label = create_label(kind="heading", wrap=True, centered=True)
        self.text_label = create_label(kind="muted", wrap=True, centered=True)
        self.text_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._on_action: Callable[[], object] = lambda: None
        self.action_button = create_button("", lambda: self._on_action())
        self._glyph = GlyphWidget("image", 48)
        self.setLayout(
            create_vbox(
                None,
                create_hbox(self._glyph),
                self.title_label,
                self.text_label,
                6,
                create_hbox(None, self.action_button, None),
                None,
                margins=(60, 20, 60, 60),
            )
        )
        self.setProperty("kind", "canvas")

    def set_message(self, icon_name: str, title: str, text: str = "") -> None:
        """Replace the message and hide the action button."""
        self._glyph.set_icon(icon_name)
        self.title_label.setText(title)
        self.text_label.setText(text)
        self.action_button.hide()

    def set_action(self, text: str, on_click: Callable[[], object]) -> None:
        """Show the action button until the next `set_message`."""
        self._on_action = on_click
        self.action_button.setText(escape_mnemonics(text))
        self.action_button.show()
