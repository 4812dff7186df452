"""The faces of one entry of the People page, and the commands that act on the selected ones."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QStringListModel, Qt
from PySide6.QtWidgets import QCompleter, QFrame, QLineEdit

from app.catalog.change_set import ChangeSet
from app.catalog.faces.records import Face, FaceRef
from app.gui.app_context import AppContext
from app.gui.concurrency.coalescing_query import CoalescingQuery
from app.gui.pages.page_stack import PageId
from app.gui.pages.people.face_grid import FaceGrid
from app.gui.state.people_entries import PeopleEntry
from app.gui.widgets.controls import (
    ElidedLabel,
    create_button,
    create_hbox,
    create_label,
    create_vbox,
)
from app.gui.widgets.dialogs import ask_name
from app.usecases.formatting import format_count
from app.usecases.library import Library
from app.usecases.people import listing, naming

_HINTS = {
    "person": "Y confirms, N rejects, H hides, and Enter gives the selected faces another name.",
    "group": "Ctrl+click or Space leaves out a face. Enter names the rest, and H hides them.",
    "other": "Enter names the selected faces, and H hides them.",
    "hidden": "Del shows the selected faces again.",
}


class FacePanel(QFrame):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context = context
        self._entry: PeopleEntry | None = None
        self._is_new_entry = False
        self._query = CoalescingQuery(context.controller.task_pool, self)
        self.grid = FaceGrid(context.controller)
        self.title_label = ElidedLabel("heading")
        self.count_label = create_label(kind="muted")
        self._hint_label = ElidedLabel("hint")
        self._names = QStringListModel(self)
        self.name_edit = self._create_name_edit()
        self.buttons = {
            command: create_button(text, partial(self._run_command, command), kind)
            for command, text, kind in (
                ("confirm", "Confirm", "primary"),
                ("reject", "Reject", ""),
                ("hide", "Hide", ""),
                ("clear", "Show again", ""),
            )
        }
        self.photos_button = create_button("Show photos", self._show_photos)
        self.merge_button = create_button("Merge into…", self._ask_merge_target)
        header = create_hbox(
            self.title_label, self.photos_button, self.merge_button, stretch=self.title_label
        )
        commands = create_hbox(
            self.name_edit, *self.buttons.values(), None, self.count_label, stretch=self.name_edit
        )
        top = create_vbox(header, commands, self._hint_label, margins=(14, 0, 14, 0))
        self.setLayout(create_vbox(top, self.grid, spacing=2, stretch=self.grid))
        self.setFocusProxy(self.grid)
        self.grid.selection_changed.connect(self._update_controls)
        self.grid.command_requested.connect(self._run_command)

    def set_known_names(self, names: list[str]) -> None:
        if names != self._names.stringList():
            self._names.setStringList(names)

    def show_entry(self, entry: PeopleEntry | None) -> None:
        """Show `entry`. A newer version of the current one keeps the selection."""
        if not (entry and self._entry and entry.is_same(self._entry)):
            self._is_new_entry = True
            self.name_edit.clear()
            self.grid.set_faces((), select_all=False)
        self._entry = entry
        self._query.cancel()
        if entry is None:
            return
        self.title_label.setText(entry.title)
        self._hint_label.setText(_HINTS[entry.kind])
        library = self._context.controller.library
        if entry.kind == "person":
            read_faces = partial(listing.get_person_faces, library, entry.tag_id)
            self._query.submit(read_faces, self._show_faces)
        elif entry.kind == "hidden":
            self._query.submit(partial(listing.get_ignored_faces, library), self._show_faces)
        else:
            self._show_faces(entry.faces)
        self._update_controls()

    def _create_name_edit(self) -> QLineEdit:
        name_edit = QLineEdit(placeholderText="Name the selected faces")
        name_edit.setAccessibleName("Name")
        name_edit.setMaximumWidth(320)
        completer = QCompleter(self._names, name_edit)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        name_edit.setCompleter(completer)
        # Queued, because the completer writes the field again after Enter in its popup.
        name_edit.returnPressed.connect(self._submit_name, Qt.ConnectionType.QueuedConnection)
        return name_edit

    def _show_faces(self, faces: Sequence[Face]) -> None:
        if self._is_new_entry:
            self._is_new_entry = False
            self.grid.set_faces(faces, select_all=bool(self._entry and self._entry.kind == "group"))
        else:
            self.grid.update_faces(faces)

    def _update_controls(self) -> None:
        kind, count = self._entry and self._entry.kind, len(self.grid.selection)
        for widget in (self.photos_button, self.merge_button):
            widget.setVisible(kind == "person")
        for command, button in self.buttons.items():
            is_visible = {"hide": kind != "hidden", "clear": kind == "hidden"}
            button.setVisible(is_visible.get(command, kind == "person"))
            button.setEnabled(count > 0)
        self.count_label.setText(
            f"{count:,} of {format_count(len(self.grid.faces), 'face')} selected"
        )

    def _run_command(self, command: str) -> None:
        tag_id = self._entry.tag_id if self._entry else 0
        match command:
            case "confirm" if tag_id:
                self._edit_selection(partial(naming.name_faces, person=tag_id))
            case "reject" if tag_id:
                self._edit_selection(partial(naming.reject_faces, tag_id=tag_id))
            case "hide":
                self._edit_selection(naming.ignore_faces)
            case "clear":
                self._edit_selection(naming.clear_faces)
            case "name":
                self.name_edit.setFocus()
            case "view" if (row := self.grid.selection.cursor) is not None:
                self._view_photo(self.grid.faces[row].photo_id)

    def _submit_name(self) -> None:
        if not len(self.grid.selection):
            self._context.controller.status_posted.emit("Select the faces to name")
        elif name := self.name_edit.text().strip():
            self.name_edit.clear()
            self._edit_selection(partial(naming.name_faces, person=name))

    def _edit_selection(self, use_case: Callable[[Library, Sequence[FaceRef]], ChangeSet]) -> None:
        if refs := [face.ref for face in self.grid.selected_faces]:
            self._context.controller.submit_write(lambda library: use_case(library, refs))
        self.grid.setFocus()

    def _show_photos(self) -> None:
        if self._entry:
            self._context.state.search_library("", self._entry.tag_id)
            self._context.pages.show_page(PageId.PHOTOS)

    def _view_photo(self, photo_id: int) -> None:
        """Open the viewer on the photo, once the Photos page lists the whole library."""
        state = self._context.state

        def open_viewer() -> None:
            if not state.results_current:
                return
            state.results_changed.disconnect(open_viewer)
            if photo_id in state.selection.photo_ids:
                state.select_row(state.selection.photo_ids.index(photo_id))
                state.open_viewer()

        self._context.pages.show_page(PageId.PHOTOS)
        state.search_library("")
        state.results_changed.connect(open_viewer)
        open_viewer()

    def _ask_merge_target(self) -> None:
        if entry := self._entry:
            ask_name(
                self,
                f"Merge {entry.title} into another person",
                "Merge",
                "",
                lambda name: self._context.controller.submit_write(
                    lambda library: naming.merge_people(library, entry.tag_id, name)
                ),
            )
