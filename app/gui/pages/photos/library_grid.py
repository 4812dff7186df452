"""The main photo grid: mouse and keyboard selection, and dragging photos to other targets."""

from typing import override

from PySide6.QtCore import QMimeData, QPoint, Qt
from PySide6.QtGui import QDrag, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QApplication

from app.catalog.change_set import ChangeSet
from app.gui.browser_state import BrowserState
from app.gui.desktop_services import to_file_url
from app.gui.grid.timeline_grid import TimelineGrid
from app.gui.library_controller import LibraryController
from app.gui.sidebar.tree_view import SELECTION_MIME_TYPE
from app.gui.state.selection import Selection
from app.usecases.browsing.queries import get_photo_paths

CONTROL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier
#: File managers and editors stall on longer lists.
MAX_DRAGGED_PHOTOS = 5000
DRAG_PIXMAP_WIDTH = 96


class LibraryGrid(TimelineGrid):
    def __init__(self, controller: LibraryController, state: BrowserState, cell_width: int) -> None:
        super().__init__("Photos", controller, state.selection, cell_width)
        self._controller, self._state = controller, state
        #: The position of a left-button press on a photo, until it becomes a click or a drag.
        self._press_position: QPoint | None = None
        #: The user's last edit changed tags or marks, and moved or removed no photo's file.
        self._is_cursor_edited = False
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        state.results_changed.connect(self._on_results_changed)
        state.selection_changed.connect(self.viewport().update)
        state.display_options_changed.connect(self._update_captions)
        controller.library_changed.connect(self._on_library_changed)

    @override
    def get_adjacent_row(self, row: int, offset: int) -> int:
        """If an edit has just removed a photo from the results, the cursor has already advanced."""
        has_advanced = self._is_cursor_edited and self.selection.has_advanced
        return row if offset == 1 and has_advanced else row + offset

    @override
    def move_cursor(self, row: int, modifiers: Qt.KeyboardModifier) -> None:
        if modifiers & SHIFT:
            self._state.update_selection(
                lambda selection: selection.extend_to_row(row, additive=bool(modifiers & CONTROL))
            )
        elif modifiers & CONTROL:
            self._state.update_selection(lambda selection: selection.set_cursor(row))
        else:
            self._state.select_row(row)

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if (row := self.selection.cursor) is None:
            super().keyPressEvent(event)
        elif event.key() == Qt.Key.Key_Space:
            self._toggle_row(row)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._state.open_viewer()
        else:
            super().keyPressEvent(event)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        position, modifiers = event.position().toPoint(), event.modifiers()
        row, is_left_button = self.get_row_at(position), event.button() == Qt.MouseButton.LeftButton
        if section := self.get_section_at(position.x(), position.y()):
            self._state.update_selection(
                lambda selection: selection.select_range(
                    section.start, section.stop, additive=bool(modifiers & CONTROL)
                )
            )
        elif row is None:
            self._state.update_selection(Selection.clear)
        elif is_left_button and modifiers & SHIFT:
            self.move_cursor(row, modifiers)
        elif is_left_button and modifiers & CONTROL:
            self._toggle_row(row)
        else:
            self._press_position = position if is_left_button else None
            # A drag or a context menu on a selected photo applies to the whole selection.
            if not self.selection.is_selected(row):
                self._state.select_row(row)

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        position, self._press_position = self._press_position, None
        if position is not None and (row := self.get_row_at(position)) is not None:
            self._state.select_row(row)

    @override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        row = self.get_row_at(event.position().toPoint())
        if event.modifiers() or row != self.selection.cursor:
            self.mousePressEvent(event)
        elif row is not None:
            self._state.open_viewer()

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._press_position is None:
            return
        distance = (event.position().toPoint() - self._press_position).manhattanLength()
        if distance < QApplication.startDragDistance():
            return
        self._press_position, photo_ids = None, self.selection.get_selected_ids()
        if len(photo_ids) > MAX_DRAGGED_PHOTOS:
            self._controller.notification_posted.emit(
                f"At most {MAX_DRAGGED_PHOTOS:,} photos can be dragged at once."
            )
        else:
            self._controller.submit_read(
                lambda library: get_photo_paths(library, photo_ids), self._start_drag
            )

    def _toggle_row(self, row: int) -> None:
        self._state.update_selection(lambda selection: selection.toggle_row(row))

    def _start_drag(self, paths: list[str]) -> None:
        if not paths or not QApplication.mouseButtons() & Qt.MouseButton.LeftButton:
            return
        drag = QDrag(self)
        mime_data = create_file_mime_data(paths)
        mime_data.setData(SELECTION_MIME_TYPE, b"")
        drag.setMimeData(mime_data)
        if pixmap := self.get_tile(self.selection.cursor or 0).pixmap:
            smooth = Qt.TransformationMode.SmoothTransformation
            drag.setPixmap(pixmap.scaledToWidth(DRAG_PIXMAP_WIDTH, smooth))
        # Never offer a move, which would let the target delete the originals.
        drag.exec(Qt.DropAction.CopyAction)

    def _on_results_changed(self, is_new_view: bool) -> None:
        self.set_timeline(self._state.timeline)
        if is_new_view:
            self.verticalScrollBar().setValue(0)
            self.scroll_to_cursor()

    def _on_library_changed(self, changes: ChangeSet, urgent: bool) -> None:
        if urgent:
            self.selection.has_advanced = False
        if urgent or changes.directories:
            self._is_cursor_edited = not changes.directories

    def _update_captions(self) -> None:
        options = self._state.options
        self.set_captions(shows_names=options.file_names, shows_tags=options.tag_lines)


def create_file_mime_data(paths: list[str]) -> QMimeData:
    mime_data = QMimeData()
    mime_data.setUrls([to_file_url(path) for path in paths])
    return mime_data
