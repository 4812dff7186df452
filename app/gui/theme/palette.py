"""The light and dark themes, selected by the user or by the system color scheme."""

from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Literal

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

from resources import RESOURCES

type ThemeChoice = Literal["system", "light", "dark"]


@dataclass(frozen=True, slots=True)
class ThemeColors:
    """The grays are nearly neutral, so that they do not tint the photos."""

    canvas: QColor
    panel: QColor
    raised: QColor
    hover: QColor
    border: QColor
    text: QColor
    muted: QColor
    faint: QColor
    accent: QColor
    button: QColor
    on_button: QColor
    selection: QColor
    danger: QColor
    error_background: QColor


#: The (light, dark) values of each field of `ThemeColors`.
COLOR_VALUES = {
    "canvas": ("#f1f2f4", "#161719"),
    "panel": ("#fbfbfc", "#1f2124"),
    "raised": ("#ffffff", "#2a2d31"),
    "hover": ("#e7e9ec", "#33373c"),
    "border": ("#d8dbe0", "#363a40"),
    "text": ("#1c1f23", "#e8eaed"),
    "muted": ("#5b636e", "#9ea5ae"),
    "faint": ("#a3a9b2", "#60666e"),
    "accent": ("#08756a", "#52cdb9"),
    "button": ("#0b7d71", "#0f8275"),
    "on_button": ("#fefefe", "#fefefe"),
    "selection": ("#d2ebe7", "#1f413e"),
    "danger": ("#b93027", "#ff8d82"),
    "error_background": ("#fbe5e2", "#472826"),
}

#: The current colors. A theme change mutates each QColor, so icons and painters may keep them.
colors = ThemeColors(**{name: QColor(light) for name, (light, _) in COLOR_VALUES.items()})

_Role = QPalette.ColorRole
_COLORS_BY_ROLE = {
    _Role.Window: colors.panel,
    _Role.WindowText: colors.text,
    _Role.Base: colors.raised,
    _Role.AlternateBase: colors.canvas,
    _Role.Text: colors.text,
    _Role.PlaceholderText: colors.muted,
    _Role.Button: colors.raised,
    _Role.ButtonText: colors.text,
    _Role.Highlight: colors.button,
    _Role.HighlightedText: colors.on_button,
    _Role.Accent: colors.button,
    _Role.Link: colors.accent,
    _Role.ToolTipBase: colors.raised,
    _Role.ToolTipText: colors.text,
}


class Theme(QObject):
    """Styles the application, and restyles it when `choice` or the system color scheme changes."""

    def __init__(self, choice: ThemeChoice, parent: QObject) -> None:
        super().__init__(parent)
        self.choice = choice
        self._is_dark: bool | None = None
        QApplication.styleHints().colorSchemeChanged.connect(self._update_style)
        self.set_choice(choice)

    def set_choice(self, choice: ThemeChoice) -> None:
        self.choice = choice
        schemes = {"light": Qt.ColorScheme.Light, "dark": Qt.ColorScheme.Dark}
        # This also recolors the title bar, on platforms that support it.
        QApplication.styleHints().setColorScheme(schemes.get(choice, Qt.ColorScheme.Unknown))
        self._update_style()

    def _update_style(self) -> None:
        system_is_dark = QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        is_dark = system_is_dark if self.choice == "system" else self.choice == "dark"
        if is_dark != self._is_dark:
            self._is_dark = is_dark
            _apply_theme(is_dark)


def _apply_theme(is_dark: bool) -> None:
    """Update `colors`, the application's palette and its style sheet."""
    for name, (light, dark) in COLOR_VALUES.items():
        getattr(colors, name).setRgba(QColor(dark if is_dark else light).rgba())
    palette = QPalette(colors.raised, colors.panel)
    for role, color in _COLORS_BY_ROLE.items():
        palette.setColor(role, color)
    for role in (_Role.WindowText, _Role.Text, _Role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, role, colors.faint)
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    application.setPalette(palette)
    point_size = application.font().pointSizeF()
    template = Template(Path(__file__).with_name("style.qss").read_text(encoding="utf-8"))
    application.setStyleSheet(
        template.substitute(
            {name: getattr(colors, name).name() for name in COLOR_VALUES},
            icons=(RESOURCES / "icons").as_posix(),
            small=f"{point_size * 0.88:.1f}pt",
            large=f"{point_size * 1.15:.1f}pt",
            huge=f"{point_size * 1.8:.1f}pt",
        )
    )
