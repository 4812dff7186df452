"""The buttons that set a photo's stars, flag and color label."""

from functools import partial
from typing import override

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractButton, QWidget

from app.descriptive import LABELS, MAX_RATING, PhotoMetadata
from app.gui.grid.badges import LABEL_COLORS
from app.gui.theme.icons import draw_glyph
from app.gui.theme.palette import colors
from app.gui.widgets.controls import create_hbox
from app.usecases.formatting import format_count

#: Lightroom's five. The other programs' labels are displayed, and can be replaced.
OFFERED_LABELS = LABELS[:5]
STAR_COLOR = QColor("#e5a50a")


class MarkButton(QAbstractButton):
    """Draws `icon_names[1]` in `color` while `is_lit`, and else `icon_names[0]` in `idle_color`."""

    def __init__(
        self, name: str, icon_names: tuple[str, str], color: QColor, idle_color: QColor
    ) -> None:
        super().__init__()
        self.is_lit = False
        self._icon_names, self._colors = icon_names, (idle_color, color)
        self.setAccessibleName(name)
        self.setToolTip(name)
        self.setCheckable(True)
        self.setFixedSize(19, 24)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def set_lit(self, is_lit: bool) -> None:
        self.is_lit = is_lit
        self.setChecked(is_lit)
        self.update()

    @override
    def nextCheckState(self) -> None:
        """Only the stored value determines the state."""

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self.hasFocus():
                painter.setPen(colors.accent)
                painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 4, 4)
            state = int(self.is_lit)
            draw_glyph(painter, self.rect(), self._icon_names[state], self._colors[state], 17)


class MarkButtons(QWidget):
    """A click on the current value clears it."""

    #: Carries a field of `EDITABLE_FIELDS` and its new value.
    edit_requested = Signal(str, object)

    def __init__(self) -> None:
        super().__init__()
        self._metadata = PhotoMetadata()
        stars = {
            ("rating", count): MarkButton(
                format_count(count, "star"), ("star", "star-fill"), STAR_COLOR, colors.muted
            )
            for count in range(1, MAX_RATING + 1)
        }
        flags = {
            ("flag", "pick"): MarkButton(
                "Pick", ("flag", "flag-fill"), colors.accent, colors.muted
            ),
            ("flag", "reject"): MarkButton(
                "Reject", ("x-circle", "x-circle-fill"), colors.danger, colors.muted
            ),
        }
        labels = {
            ("label", label): MarkButton(
                f"{label.capitalize()} label",
                ("circle", "circle-fill"),
                QColor(LABEL_COLORS[label]),
                QColor(LABEL_COLORS[label]),
            )
            for label in OFFERED_LABELS
        }
        #: By (field, value).
        self.buttons: dict[tuple[str, int | str], MarkButton] = {}
        for group in (stars, flags, labels):
            for key, button in group.items():
                self.buttons[key] = button
                button.clicked.connect(partial(self._request_edit, *key))
        items = (*stars.values(), None, *flags.values(), None, *labels.values())
        self.setLayout(create_hbox(*items, spacing=0))

    def show_metadata(self, metadata: PhotoMetadata) -> None:
        self._metadata = metadata
        for (field, value), button in self.buttons.items():
            current = getattr(metadata, field)
            is_filled_star = isinstance(value, int) and (metadata.rating or 0) >= value
            button.set_lit(is_filled_star or current == value)

    def _request_edit(self, field: str, value: int | str, _checked: bool = False) -> None:
        self.edit_requested.emit(field, "" if getattr(self._metadata, field) == value else value)
