"""Shows the faces of the viewer's photo. A click on a name edits it, and a drag draws a face."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import override

from PySide6.QtCore import QEvent, QObject, QPointF, QRectF, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QMenu

from app.catalog.change_set import ChangeSet
from app.catalog.faces.records import FaceRef
from app.catalog.settings import Settings
from app.gui.concurrency.coalescing_query import CoalescingQuery
from app.gui.library_controller import LibraryController
from app.gui.viewer.face_boxes import FaceBoxes, LabeledFace
from app.gui.viewer.toolbar import create_viewer_button
from app.gui.viewer.viewer import Viewer
from app.gui.widgets.controls import escape_mnemonics
from app.gui.widgets.dialogs import ask_name
from app.usecases.browsing.queries import get_tag_tree
from app.usecases.library import Library
from app.usecases.maintenance.settings import get_settings
from engine.faces.boxes import Box
from engine.faces.records import Source
lazy from app.usecases.people import listing, naming

#: A smaller drag, in screen pixels, draws nothing.
MIN_DRAWN_SIDE = 8


def read_labeled_faces(library: Library, photo_id: int) -> list[LabeledFace]:
    """Omit the hidden faces. Call on a pool thread."""
    faces, tree = listing.get_photo_faces(library, photo_id), get_tag_tree(library)
    return [
        LabeledFace(face, tree[face.tag_id].name if face.tag_id in tree else "")
        for face in faces
        if face.source != Source.IGNORED
    ]


class FaceOverlay(QObject):
    def __init__(self, controller: LibraryController, viewer: Viewer) -> None:
        super().__init__(viewer)
        self._controller, self._viewer, self._view = controller, viewer, viewer.image_view
        self._query = CoalescingQuery(controller.task_pool, self)
        self._is_enabled = False
        self._drag_origin: QPointF | None = None
        self.boxes = FaceBoxes(self._view)
        self._view.scene().addItem(self.boxes)
        self.show_button = create_viewer_button("user-focus", "Show faces", self._load_faces)
        self.draw_button = create_viewer_button("user-plus", "Draw a missed face", self._set_cursor)
        for button in (self.show_button, self.draw_button):
            button.setCheckable(True)
            viewer.add_tool(button)
            button.hide()
        self.show_button.setChecked(True)
        self._view.viewport().installEventFilter(self)
        viewer.photo_changed.connect(self._load_faces)
        controller.library_changed.connect(self._on_library_changed)
        controller.watch_query(get_settings, self._apply_settings, lambda changes: changes.settings)

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QMouseEvent):
            return False
        is_left_button = event.button() == Qt.MouseButton.LeftButton
        if event.type() == QEvent.Type.MouseButtonPress and is_left_button:
            if self.draw_button.isChecked():
                self._drag_origin = self._view.mapToScene(event.position().toPoint())
                return True
            if item := self.boxes.find_label(event.position()):
                self._open_face(item, event)
                return True
        if self._drag_origin is None:
            return False
        corner = self._view.mapToScene(event.position().toPoint())
        self.boxes.draft = QRectF(self._drag_origin, corner).normalized() & self._view.sceneRect()
        if event.type() == QEvent.Type.MouseButtonRelease:
            self._finish_drawing()
        self._view.viewport().update()
        return True

    def _apply_settings(self, settings: Settings) -> None:
        self._is_enabled = settings.faces
        for button in (self.show_button, self.draw_button):
            button.setVisible(settings.faces)
        self._load_faces()

    def _on_library_changed(self, changes: ChangeSet, urgent: bool) -> None:
        photo = self._viewer.photo
        if photo and (changes.people or changes.all_photos or photo.id in changes.photo_ids):
            self._query.refresh(urgent)

    def _load_faces(self) -> None:
        self._query.cancel()
        self._show_faces(())
        if self._is_enabled and self.show_button.isChecked() and (photo := self._viewer.photo):
            read_faces = partial(read_labeled_faces, self._controller.library, photo.id)
            self._query.submit(read_faces, self._show_faces)

    def _show_faces(self, faces: Sequence[LabeledFace]) -> None:
        self.boxes.faces = faces
        self._view.setAccessibleDescription(", ".join(item.text for item in faces if item.name))
        self._view.viewport().update()

    def _set_cursor(self) -> None:
        if self.draw_button.isChecked():
            self._view.viewport().setCursor(Qt.CursorShape.CrossCursor)
            self._controller.status_posted.emit("Drag a box around the face")
        else:
            self._view.viewport().unsetCursor()

    def _finish_drawing(self) -> None:
        rect, self.boxes.draft, self._drag_origin = self.boxes.draft, QRectF(), None
        on_screen = self._view.viewportTransform().mapRect(rect)
        if min(on_screen.width(), on_screen.height()) < MIN_DRAWN_SIDE or not self._viewer.photo:
            return
        self.draw_button.setChecked(False)
        self._set_cursor()
        width, height = self._view.sceneRect().width(), self._view.sceneRect().height()
        box = Box(
            rect.left() / width, rect.top() / height, rect.right() / width, rect.bottom() / height
        )
        self._ask_name(FaceRef(self._viewer.photo.id, box.pack()), "")

    def _open_face(self, item: LabeledFace, event: QMouseEvent) -> None:
        face, name = item.face, escape_mnemonics(item.name)
        menu = QMenu(self._viewer.window())
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

        def add_edit(text: str, use_case: Callable[..., ChangeSet], *arguments: int) -> None:
            menu.addAction(text, lambda: self._submit(use_case, face.ref, *arguments))

        if face.source in (Source.MODEL, Source.KEYWORD):
            add_edit(f"Confirm {name}", naming.name_faces, face.tag_id)
        menu.addAction("Name This Face…", lambda: self._ask_name(face.ref, item.name))
        if name:
            add_edit(f"Not {name}", naming.reject_faces, face.tag_id)
        add_edit("Hide This Face", naming.ignore_faces)
        menu.popup(event.globalPosition().toPoint())

    def _ask_name(self, ref: FaceRef, initial_name: str) -> None:
        on_accept = partial(self._submit, naming.name_faces, ref)
        ask_name(self._viewer, "Name this face", "Name", initial_name, on_accept)

    def _submit(self, use_case: Callable[..., ChangeSet], ref: FaceRef, *arguments: object) -> None:
        self._controller.submit_write(lambda library: use_case(library, [ref], *arguments))
