"""The list of people and unnamed groups, each with a portrait."""

from collections.abc import Sequence
from typing import override

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QIcon, QPainter, QPainterPath, QPixmap, QResizeEvent
from PySide6.QtWidgets import QListWidget, QListWidgetItem

from app.gui.library_controller import LibraryController
from app.gui.pages.people.crop_loader import CropLoader
from app.gui.state.people_entries import PeopleEntry
from app.gui.theme.icons import draw_glyph
from app.gui.theme.palette import colors

PORTRAIT_SIDE = 44
ROW_HEIGHT = 54
_ICON_NAMES = {"other": "users-three", "hidden": "eye-slash"}


class EntryList(QListWidget):
    #: The current entry was replaced by another, or by a newer version of itself.
    entry_changed = Signal()

    def __init__(self, controller: LibraryController) -> None:
        super().__init__()
        self.entries: Sequence[PeopleEntry] = ()
        self._crop_loader = CropLoader(controller, self)
        self._finished_rows: set[int] = set()
        self.setAccessibleName("People and groups")
        self.setIconSize(QSize(PORTRAIT_SIDE + 6, PORTRAIT_SIDE))
        self.setUniformItemSizes(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.currentRowChanged.connect(lambda _: self.entry_changed.emit())
        self.verticalScrollBar().valueChanged.connect(self._request_portraits)
        self._crop_loader.crop_loaded.connect(self._show_portraits)

    @property
    def current_entry(self) -> PeopleEntry | None:
        return self.entries[row] if 0 <= (row := self.currentRow()) < len(self.entries) else None

    def set_entries(self, entries: Sequence[PeopleEntry]) -> None:
        """Keep the current entry. If it is gone, go to the next one of its kind."""
        row = self._find_successor(entries)
        scroll_position = self.verticalScrollBar().value()
        self.entries, self._finished_rows = entries, set()
        placeholders = {
            kind: self._render_icon(None, _ICON_NAMES.get(kind, "user"))
            for kind in {entry.kind for entry in entries}
        }
        self.blockSignals(True)
        self.clear()
        for entry in entries:
            item = QListWidgetItem(placeholders[entry.kind], f"{entry.title}\n{entry.detail}", self)
            item.setSizeHint(QSize(PORTRAIT_SIDE, ROW_HEIGHT))
        self.doItemsLayout()
        self.verticalScrollBar().setValue(scroll_position)
        self.setCurrentRow(row)
        self.blockSignals(False)
        self._request_portraits()
        self.entry_changed.emit()

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._request_portraits()

    def _find_successor(self, entries: Sequence[PeopleEntry]) -> int:
        if not (current := self.current_entry) or len(self.entries) == 1:
            return 0
        rows = [row for row, entry in enumerate(entries) if entry.kind == current.kind]
        if not rows:
            return 0
        rank = sum(entry.kind == current.kind for entry in self.entries[: self.currentRow()])
        same_rows = (row for row in rows if current.is_same(entries[row]))
        return next(same_rows, rows[min(rank, len(rows) - 1)])

    def _get_visible_rows(self) -> range:
        first_row = self.verticalScrollBar().value()
        return range(first_row, min(len(self.entries), first_row + self.height() // ROW_HEIGHT + 2))

    def _request_portraits(self) -> None:
        refs = (self.entries[row].portrait for row in self._get_visible_rows())
        self._crop_loader.request_crops(filter(None, refs))
        self._show_portraits()

    def _show_portraits(self) -> None:
        for row in set(self._get_visible_rows()) - self._finished_rows:
            ref = self.entries[row].portrait
            if ref and (pixmap := self._crop_loader.get_pixmap(ref)):
                self._finished_rows.add(row)
                self.item(row).setIcon(self._render_icon(pixmap))

    def _render_icon(self, crop: QPixmap | None, icon_name: str = "user") -> QIcon:
        """Return `crop` as a circle, or a glyph if it is None."""
        pixmap = QPixmap(self.iconSize() * self.devicePixelRatioF())
        pixmap.setDevicePixelRatio(self.devicePixelRatioF())
        pixmap.fill(Qt.GlobalColor.transparent)
        circle = QPainterPath()
        circle.addEllipse(0, 0, PORTRAIT_SIDE, PORTRAIT_SIDE)
        rect = circle.boundingRect().toRect()
        with QPainter(pixmap) as painter:
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            if crop:
                painter.fillPath(circle, Qt.GlobalColor.black)
                painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceIn)
                painter.drawPixmap(rect, crop)
            else:
                draw_glyph(painter, rect, icon_name, colors.faint, 28)
        icon = QIcon(pixmap)
        icon.addPixmap(pixmap, QIcon.Mode.Selected)
        return icon
