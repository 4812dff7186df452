"""The base class and the building blocks that the pages share."""

from collections.abc import Iterable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QFrame,
    QHeaderView,
    QLayout,
    QScrollArea,
    QTreeWidget,
    QTreeWidgetItem,
)

from app.gui.widgets.controls import (
    LayoutItem,
    create_frame,
    create_hbox,
    create_label,
    create_vbox,
    escape_tooltip,
)


class BasePage(QScrollArea):
    """A page that scrolls when needed, so that it never raises the window's minimum size."""

    def set_content(self, layout: QLayout) -> None:
        layout.setContentsMargins(28, 20, 28, 20)
        self.setProperty("kind", "canvas")
        self.setWidgetResizable(True)
        self.setWidget(create_frame("canvas", layout))


def create_page_header(title: str, subtitle: str, *buttons: LayoutItem) -> QLayout:
    labels = create_vbox(
        create_label(title, "title"), create_label(subtitle, "muted", wrap=True), spacing=2
    )
    return create_hbox(labels, 16, *buttons, stretch=labels)


def create_card(*items: LayoutItem, margins: int = 16, stretch: LayoutItem = None) -> QFrame:
    return create_frame("card", create_vbox(*items, margins=margins, stretch=stretch))


class TextTable(QTreeWidget):
    """A read-only table. The `stretch_columns` share the extra width and have tooltips."""

    def __init__(self, name: str, headers: Sequence[str], stretch_columns: Sequence[int]) -> None:
        super().__init__()
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setAccessibleName(name)
        self.setProperty("kind", "table")
        self.setHeaderLabels(list(headers))
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.header().setStretchLastSection(False)
        self.header().setResizeContentsPrecision(100)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        for column in stretch_columns:
            self.header().setSectionResizeMode(column, QHeaderView.ResizeMode.Stretch)
        self._stretch_columns = stretch_columns

    @property
    def current_row(self) -> int | None:
        row = self.currentIndex().row()
        return None if row < 0 else row

    def set_rows(self, rows: Iterable[Sequence[str]], current_row: int | None = None) -> None:
        """Replace the rows, keeping the scroll position. `current_row` is clamped to the last."""
        scroll_position = self.verticalScrollBar().value()
        self.clear()
        items = [QTreeWidgetItem(list(cells)) for cells in rows]
        for item in items:
            for column in self._stretch_columns:
                item.setToolTip(column, escape_tooltip(item.text(column)))
        self.addTopLevelItems(items)
        self.verticalScrollBar().setValue(scroll_position)
        if current_row is not None and items:
            self.setCurrentItem(items[min(current_row, len(items) - 1)])
