"""A grid of faces with multiple selection. A letter key applies a command to the selection."""

from collections.abc import Sequence
from typing import override

from PySide6.QtCore import QEvent, QRect, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QMouseEvent, QPainter, QPainterPath, QPen

from app.catalog.faces.records import Face
from app.gui.grid.virtual_grid import VirtualGrid
from app.gui.library_controller import LibraryController
from app.gui.pages.people.crop_loader import CropLoader
from app.gui.state.grid_geometry import GridGeometry
from app.gui.state.selection import Selection
from app.gui.theme.icons import draw_glyph
from app.gui.theme.palette import colors
from engine.faces.records import Source

CELL_WIDTH = 124
#: With the geometry's own ratio, this leaves a square picture and one line of text.
CAPTION_HEIGHT = 46
PADDING = 7
Key, Modifier = Qt.Key, Qt.KeyboardModifier
COMMANDS_BY_KEY: dict[int, str] = {
    Key.Key_Y: "confirm",
    Key.Key_N: "reject",
    Key.Key_H: "hide",
    Key.Key_Delete: "clear",
    Key.Key_Backspace: "clear",
    Key.Key_Return: "name",
    Key.Key_Enter: "name",
    Key.Key_V: "view",
}
_CAPTIONS = {
    None: "",
    Source.KEYWORD: "From a keyword",
    Source.FILE: "From the file",
    Source.USER: "Confirmed",
    Source.IGNORED: "Hidden",
}


class FaceGrid(VirtualGrid):
    selection_changed = Signal()
    #: Carries a value of `COMMANDS_BY_KEY`.
    command_requested = Signal(str)

    def __init__(self, controller: LibraryController) -> None:
        super().__init__("Faces", Selection(), CELL_WIDTH)
        self.faces: Sequence[Face] = ()
        self.crop_loader = CropLoader(controller, self)
        self.crop_loader.crop_loaded.connect(self.viewport().update)
        self.viewport_changed.connect(self._request_crops)

    @property
    def selected_faces(self) -> list[Face]:
        return [face for row, face in enumerate(self.faces) if self.selection.is_selected(row)]

    def set_faces(self, faces: Sequence[Face], *, select_all: bool) -> None:
        """Show another list from its top, with all of it or its first face selected."""
        self.faces = faces
        self.selection.reset(list(map(_get_cell_id, faces)))
        if select_all:
            self.selection.select_all()
        elif faces:
            self.selection.select_row(0)
        self.verticalScrollBar().setValue(0)
        self.update_layout()
        self.selection_changed.emit()

    def update_faces(self, faces: Sequence[Face]) -> None:
        """Show a newer version of the list. The selection moves on from a decided face."""
        self.faces = faces
        self.selection.update_photo_ids(list(map(_get_cell_id, faces)))
        self.update_layout()
        self.selection_changed.emit()

    @override
    def compute_geometry(self) -> GridGeometry:
        return GridGeometry(len(self.faces), self.viewport().width(), CELL_WIDTH, CAPTION_HEIGHT)

    @override
    def get_tooltip(self, row: int) -> str:
        return _get_caption(self.faces[row]) or "Unnamed face"

    @override
    def paint_row(self, painter: QPainter, rect: QRect, row: int, focused: bool) -> None:
        face, is_selected = self.faces[row], self.selection.is_selected(row)
        painter.setPen(QPen(colors.accent, 2) if focused else Qt.PenStyle.NoPen)
        painter.setBrush(colors.selection if is_selected else Qt.BrushStyle.NoBrush)
        painter.drawRoundedRect(rect.adjusted(2, 2, -2, -2), 9, 9)
        side = rect.width() - 2 * PADDING
        picture_rect = QRect(rect.x() + PADDING, rect.y() + PADDING, side, side)
        outline = QPainterPath()
        outline.addRoundedRect(picture_rect, 6, 6)
        if pixmap := self.crop_loader.get_pixmap(face.ref):
            painter.save()
            painter.setClipPath(outline)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawPixmap(picture_rect, pixmap)
            painter.restore()
        else:
            painter.fillPath(outline, colors.hover)
            draw_glyph(painter, picture_rect, "user", colors.faint, 32)
        if is_selected:
            badge_rect = QRect(picture_rect.x() + 4, picture_rect.y() + 4, 20, 20)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(colors.button)
            painter.drawEllipse(badge_rect)
            draw_glyph(painter, badge_rect, "check-bold", colors.on_button, 12)
        painter.setPen(colors.accent if face.source == Source.MODEL else colors.muted)
        caption_rect = rect.adjusted(2, PADDING + side, -2, -2)
        caption = self.fontMetrics().elidedText(
            _get_caption(face), Qt.TextElideMode.ElideRight, caption_rect.width()
        )
        painter.drawText(caption_rect, Qt.AlignmentFlag.AlignCenter, caption)

    @override
    def move_cursor(self, row: int, modifiers: Qt.KeyboardModifier) -> None:
        if modifiers & Modifier.ShiftModifier:
            self.selection.extend_to_row(row)
        elif modifiers & Modifier.ControlModifier:
            self.selection.set_cursor(row)
        else:
            self.selection.select_row(row)
        self._show_selection()

    @override
    def event(self, event: QEvent) -> bool:
        # These keys are also shortcuts of the Photos page.
        if (
            isinstance(event, QKeyEvent)
            and event.type() == QEvent.Type.ShortcutOverride
            and (_get_command(event) or event.matches(QKeySequence.StandardKey.SelectAll))
        ):
            event.accept()
            return True
        return super().event(event)

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if command := _get_command(event):
            if not event.isAutoRepeat():  # It would decide faces before they are seen.
                self.command_requested.emit(command)
        elif event.matches(QKeySequence.StandardKey.SelectAll):
            self.selection.select_all()
            self._show_selection()
        elif event.key() == Key.Key_Space and self.selection.cursor is not None:
            self.selection.toggle_row(self.selection.cursor)
            self._show_selection()
        else:
            super().keyPressEvent(event)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (row := self.get_row_at(event.position().toPoint())) is None:
            return
        if event.modifiers() & Modifier.ControlModifier:
            self.selection.toggle_row(row)
        self.move_cursor(row, event.modifiers())

    @override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.modifiers():
            self.mousePressEvent(event)
        elif self.get_row_at(event.position().toPoint()) is not None:
            self.command_requested.emit("view")

    def _show_selection(self) -> None:
        self.viewport().update()
        self.selection_changed.emit()

    def _request_crops(self) -> None:
        rows = (*self.get_visible_rows(), *self.get_visible_rows(0.5))
        self.crop_loader.request_crops(
            [self.faces[row].ref for row in rows if row < len(self.faces)]
        )


def _get_command(event: QKeyEvent) -> str | None:
    is_plain = not event.modifiers() & ~Modifier.KeypadModifier
    return COMMANDS_BY_KEY.get(event.key()) if is_plain else None


def _get_cell_id(face: Face) -> int:
    """Include the source, so that the selection does not follow a face that it has confirmed."""
    return hash((face.photo_id, face.box, face.source))


def _get_caption(face: Face) -> str:
    return f"{face.confidence:.0%} match" if face.source == Source.MODEL else _CAPTIONS[face.source]
