"""The application icon, and Phosphor icons in the theme's colors. Main thread only."""

from functools import cache
from pathlib import Path

import qtawesome
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QFont, QIcon, QPainter

from app.gui.theme.palette import colors
from resources import RESOURCES


@cache
def get_application_icon() -> QIcon:
    return QIcon(str(RESOURCES / "icons" / "tagwright.svg"))


@cache
def get_icon(name: str, color_name: str = "muted") -> QIcon:
    """Return the icon `name`, which follows the theme. `color_name` is a `ThemeColors` field."""
    return _load_icon_font().icon(
        f"ph.{name}",
        color=getattr(colors, color_name),
        color_on=colors.accent,
        color_disabled=colors.faint,
        scale_factor=1.14,
    )


def draw_glyph(painter: QPainter, rect: QRect, name: str, color: QColor, size: int = 16) -> None:
    """Draw the icon `name` centered in `rect` as text, which is much faster than a QIcon."""
    previous_font = painter.font()
    painter.setFont(_get_glyph_font(size))
    painter.setPen(color)
    painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, _load_icon_font().charmap["ph"][name])
    painter.setFont(previous_font)


@cache
def _get_glyph_font(size: int) -> QFont:
    font: QFont = _load_icon_font().font("ph", size)
    font.setStyleStrategy(QFont.StyleStrategy.NoSubpixelAntialias)
    return font


@cache
def _load_icon_font() -> qtawesome.IconicFont:
    """Load only Phosphor. `qtawesome.icon` loads a dozen fonts, and installs them on Windows."""
    font_directory = Path(qtawesome.__file__).with_name("fonts")
    font_path = next(font_directory.glob("phosphor*.ttf"))
    charmap_path = next(font_directory.glob("phosphor*.json"))
    return qtawesome.IconicFont(("ph", font_path.name, charmap_path.name, str(font_directory)))
