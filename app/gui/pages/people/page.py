"""The People page: turns face recognition on, and lists people and groups beside their faces."""

from functools import partial
from typing import override

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedWidget

from app.catalog.change_set import ChangeSet
from app.catalog.faces.records import Face, Person
from app.gui.app_context import AppContext
from app.gui.pages.base_page import BasePage, create_card, create_page_header
from app.gui.pages.people.entry_list import EntryList
from app.gui.pages.people.face_panel import FacePanel
from app.gui.state.people_entries import build_entries
from app.gui.widgets.controls import create_button, create_frame, create_hbox, create_vbox
from app.gui.widgets.dialogs import ask_confirmation
from app.gui.widgets.empty_state import EmptyState
from app.usecases.maintenance.settings import change_settings
from app.usecases.people import listing
from app.usecases.people.face_data import delete_face_data

LIST_WIDTH = 264


class PeoplePage(BasePage):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context, controller = context, context.controller
        #: None while face recognition is off.
        self._people: list[Person] | None = None
        #: None until they have been computed, which takes seconds in a large library.
        self._groups: list[list[Face]] | None = None
        self._is_stale = self._is_loaded = False
        self.entry_list = EntryList(controller)
        self.panel = FacePanel(context)
        self.empty_state = EmptyState()
        self.off_button = create_button("Turn off", partial(self._set_enabled, False))
        self.delete_button = create_button("Delete face data…", self._ask_to_delete)
        list_card = create_card(self.entry_list, margins=6)
        list_card.setFixedWidth(LIST_WIDTH)
        self._browser = create_frame(
            "canvas", create_hbox(list_card, self.panel, stretch=self.panel)
        )
        self._stack = QStackedWidget()
        self._stack.addWidget(self.empty_state)
        self._stack.addWidget(self._browser)
        header = create_page_header(
            "People",
            "Name a group, or two faces of a person, to find them in the other photos.",
            self.off_button,
            self.delete_button,
        )
        self.set_content(create_vbox(header, self._stack, spacing=16, stretch=self._stack))
        self.entry_list.entry_changed.connect(
            lambda: self.panel.show_entry(self.entry_list.current_entry)
        )
        self.entry_list.itemActivated.connect(lambda _: self.panel.grid.setFocus())
        context.sync_scheduler.state_changed.connect(self._show_state)
        self._queries = (
            controller.watch_query(
                listing.list_people_if_enabled, self._set_people, self._is_affected
            ),
            controller.watch_query(listing.get_unnamed_groups, self._set_groups, self._is_affected),
        )
        self._show_state()

    @override
    def showEvent(self, event: QShowEvent) -> None:
        if self._is_stale:
            self._is_stale = False
            for query in self._queries:
                query.refresh(urgent=True)

    def _is_affected(self, changes: ChangeSet) -> bool:
        """Return whether to read again now. A hidden page waits until it is shown."""
        self._is_stale = not self.isVisible()
        return not self._is_stale

    def _set_people(self, people: list[Person] | None) -> None:
        self._people, self._is_loaded = people, True
        self.panel.set_known_names(sorted({person.name for person in people or ()}))
        self._update_entries()

    def _set_groups(self, groups: list[list[Face]]) -> None:
        self._groups = groups
        self._update_entries()

    def _update_entries(self) -> None:
        entries = build_entries(self._people or (), self._groups or ())
        if entries == self.entry_list.entries:
            self.panel.show_entry(self.entry_list.current_entry)
        else:
            self.entry_list.set_entries(entries)
        self._show_state()

    def _show_state(self) -> None:
        is_enabled = self._people is not None
        has_faces = is_enabled and bool(self._people or self._groups or self.panel.grid.faces)
        self.off_button.setVisible(is_enabled)
        if has_faces != (self._stack.currentWidget() is self._browser):
            self._stack.setCurrentWidget(self._browser if has_faces else self.empty_state)
            self.setFocusProxy(self.panel if has_faces else self.empty_state)
            if has_faces and self.isVisible():
                self.panel.grid.setFocus()
        if not self._is_loaded:
            self.empty_state.set_message("users", "")
        elif not is_enabled:
            self.empty_state.set_message(
                "users",
                "Find the people in your photos",
                "Faces are recognized on this computer, and never leave it. The first run "
                "downloads 39 MB of models.",
            )
            self.empty_state.set_action(
                "Turn on face recognition", partial(self._set_enabled, True)
            )
        elif self._groups is None or self._context.sync_scheduler.current_job:
            self.empty_state.set_message("users", "Looking for faces…")
        else:
            text = "New photos are searched for faces when they are tagged."
            self.empty_state.set_message("users", "No faces to name", text)

    def _set_enabled(self, enabled: bool) -> None:
        self._context.controller.submit_write(partial(change_settings, faces=enabled))

    def _ask_to_delete(self) -> None:
        ask_confirmation(
            self,
            "Delete all face data?",
            "Face recognition is turned off, and the faces are erased from the catalog and its "
            "backups. Photos keep their people's tags. This cannot be undone.",
            "Delete",
            lambda: self._context.controller.submit_write(delete_face_data),
        )
