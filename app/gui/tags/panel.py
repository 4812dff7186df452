"""The panel that lists, confirms, rejects and adds the tags of the selected photos."""

from collections.abc import Sequence
from functools import partial
from typing import override

from PySide6.QtCore import QPoint, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame

from app.catalog.change_set import ChangeSet
from app.gui.actions.registry import ActionRegistry
from app.gui.browser_state import BrowserState
from app.gui.concurrency.coalescing_query import CoalescingQuery
from app.gui.library_controller import LibraryController
from app.gui.state.tag_rows import TagDecision, TagRow
from app.gui.tags.panel_tasks import (
    PanelContent,
    read_panel_content,
    write_decision,
    write_decision_for_tag,
)
from app.gui.tags.tag_line_edit import TagListLineEdit
from app.gui.tags.tag_list import TagList
from app.gui.tags.tag_names import split_tag_names
from app.gui.widgets.controls import (
    ElidedLabel,
    add_leading_icon,
    create_action_button,
    create_hbox,
    create_label,
    create_vbox,
)
from app.usecases.editing.decisions import edit_tags
from app.usecases.formatting import format_count

#: A larger selection is slow to read, so the stale rows are cleared in the meantime.
MAX_FAST_SELECTION_SIZE = 500
EMPTY_TEXTS = {
    "tagged": "No tags.",
    "waiting": "Waiting for the model to suggest tags.",
    "unreadable": "The model cannot read this file. Problems has the cause.",
}
CONTEXT_MENU = (
    "confirm",
    "reject",
    "clear",
    None,
    "heatmap",
    "find_tag",
    "copy_tags",
    "paste_tags",
)


class TagPanel(QFrame):
    """The highlight stays on its tag when the selection changes. Y and N act on that row."""

    #: The user finished typing, and keyboard focus should return to the photos.
    editing_finished = Signal()

    def __init__(
        self, controller: LibraryController, state: BrowserState, actions: ActionRegistry
    ) -> None:
        super().__init__()
        self._controller, self._state, self._actions = controller, state, actions
        # Separate queues, so that a small selection never waits for the read of a large one.
        self._fast_query = CoalescingQuery(controller.task_pool, self)
        self._slow_query = CoalescingQuery(controller.task_pool, self, "slow")
        self._selected_ids: Sequence[int] = ()
        #: The photos whose tags are displayed. This lags `_selected_ids` by one read.
        self._displayed_ids: Sequence[int] = ()
        #: The tag to highlight whenever it has a row.
        self._tracked_tag_id = state.view.tag_id
        self._pending_decisions: list[TagDecision] = []
        self.title_label = ElidedLabel("heading")
        self.line_edit = TagListLineEdit(controller, "Add tags", "Add tags, with commas  (T)")
        add_leading_icon(self.line_edit, "plus")
        self.tag_list = TagList()
        self._empty_label = create_label(kind="muted", wrap=True, centered=True)
        self._build_layout()
        self.line_edit.submitted.connect(self._on_names_submitted)
        self.tag_list.decision_clicked.connect(self._submit_decision)
        self.tag_list.currentRowChanged.connect(self._on_highlight_changed)
        self.tag_list.customContextMenuRequested.connect(self._show_context_menu)
        state.selection_changed.connect(self._on_selection_changed)
        state.view_changed.connect(self._on_view_changed)
        state.decision_requested.connect(self.decide_highlighted)
        state.highlight_step_requested.connect(self.tag_list.move_highlight)
        state.tag_input_requested.connect(lambda: self.line_edit.setFocus())
        controller.library_changed.connect(self._on_library_changed)
        self._show_content((), PanelContent())

    @property
    def is_up_to_date(self) -> bool:
        """Whether the rows describe the current selection."""
        return self._displayed_ids is self._selected_ids

    def decide_highlighted(self, decision: TagDecision) -> None:
        """Apply `decision` to the highlighted row, or queue it until the rows are up to date."""
        if not self.is_up_to_date:
            self._pending_decisions.append(decision)
        elif row := self.tag_list.highlighted_row:
            if row.tag_id != self._state.view.tag_id and row.source == "model":
                self._highlight_next_suggestion(row)
            self._submit_decision(row, decision)
        elif self.tag_list.rows:
            self.tag_list.move_highlight(1)
            hint = "Y confirms and N rejects the highlighted tag. J and K move."
            self._controller.status_posted.emit(hint)

    def add_tag(self, tag_id: int) -> None:
        """Add `tag_id` to the selected photos."""
        self._controller.submit_write(
            partial(edit_tags, photo_ids=self._selected_ids, add=[tag_id])
        )

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.line_edit.clear()
            self.editing_finished.emit()
        else:
            super().keyPressEvent(event)

    def _build_layout(self) -> None:
        self._empty_label.setMargin(16)
        self._empty_label.setSizePolicy(self.tag_list.sizePolicy())
        header = create_vbox(self.title_label, self.line_edit, margins=(12, 12, 12, 2))
        body = create_vbox(self.tag_list, self._empty_label)
        buttons = [
            create_action_button(self._actions[action_id], show_text=True)
            for action_id in ("confirm_all", "reviewed")
        ]
        footer = create_hbox(*buttons, None, spacing=2, margins=(8, 2, 8, 8))
        self.setLayout(create_vbox(header, body, footer, spacing=2, stretch=body))
        self.setProperty("kind", "panel")

    def _submit_decision(self, row: TagRow, decision: TagDecision) -> None:
        self._controller.submit_write(
            partial(write_decision, photo_ids=self._displayed_ids, row=row, decision=decision)
        )

    def _on_names_submitted(self, text: str) -> None:
        if not text:
            self.editing_finished.emit()
            return

        def on_error(error: Exception) -> None:
            self.line_edit.setText(self.line_edit.text() or text)
            self._controller.task_pool.report_error(error)

        self.line_edit.clear()
        photo_ids = self._selected_ids
        self._controller.submit_write(
            lambda library: edit_tags(library, photo_ids, add=split_tag_names(text)),
            on_error=on_error,
        )

    def _on_selection_changed(self) -> None:
        photo_ids = self._state.selection.get_selected_ids()
        if photo_ids == self._selected_ids:
            return
        self._flush_pending_decisions()
        self._selected_ids = photo_ids
        if len(photo_ids) > MAX_FAST_SELECTION_SIZE:
            query, other_query = self._slow_query, self._fast_query
            self._show_content((), PanelContent())
            self.title_label.setText(_format_title(len(photo_ids)))
            self._empty_label.setText("Counting their tags…")
        else:
            query, other_query = self._fast_query, self._slow_query
        self.line_edit.setEnabled(bool(photo_ids))
        other_query.cancel()
        query.submit(
            partial(
                read_panel_content, self._controller.library, photo_ids, self._state.view.tag_id
            ),
            partial(self._show_content, photo_ids),
        )

    def _flush_pending_decisions(self) -> None:
        """Write the first queued decision for a photo that is deselected before its rows load."""
        tag_id = self._tracked_tag_id
        if self._pending_decisions and tag_id is not None and len(self._selected_ids) == 1:
            write = partial(
                write_decision_for_tag,
                photo_id=self._selected_ids[0],
                tag_id=tag_id,
                filter_tag_id=self._state.view.tag_id,
                decision=self._pending_decisions[0],
            )
            self._controller.submit_write(write)
        self._pending_decisions.clear()

    def _show_content(self, photo_ids: Sequence[int], content: PanelContent) -> None:
        self._displayed_ids = photo_ids
        self.title_label.setText(_format_title(len(photo_ids)))
        self.line_edit.setEnabled(bool(self._selected_ids))
        self._empty_label.setText(
            EMPTY_TEXTS[content.tagging_status] if photo_ids else "Select photos to see their tags."
        )
        self._empty_label.setVisible(not content.rows)
        self.tag_list.setVisible(bool(content.rows))
        with QSignalBlocker(self.tag_list):
            self.tag_list.set_rows(content.rows, self._tracked_tag_id)
        self._state.set_tag_rows(
            photo_ids,
            [row for row in content.rows if isinstance(row, TagRow)],
            all_reviewed=bool(photo_ids) and content.reviewed_count == len(photo_ids),
        )
        self._state.set_highlighted_tag(self.tag_list.highlighted_row)
        while self._pending_decisions and self.is_up_to_date:
            self.decide_highlighted(self._pending_decisions.pop(0))

    def _highlight_next_suggestion(self, decided_row: TagRow) -> None:
        """Advance the highlight, so that successive Y and N keys step through the suggestions."""
        suggestions = [row for row in self._state.tag_rows if row.source == "model"]
        if len(suggestions) > 1:
            next_row = suggestions[(suggestions.index(decided_row) + 1) % len(suggestions)]
            self.tag_list.setCurrentRow(self.tag_list.rows.index(next_row))

    def _on_highlight_changed(self) -> None:
        if row := self.tag_list.highlighted_row:
            self._tracked_tag_id = row.tag_id
        self._state.set_highlighted_tag(row)

    def _on_view_changed(self) -> None:
        self._tracked_tag_id = self._state.view.tag_id or self._tracked_tag_id

    def _on_library_changed(self, changes: ChangeSet, urgent: bool) -> None:
        if changes.photo_ids or changes.all_photos or changes.vocabulary:
            self._fast_query.refresh(urgent)
            self._slow_query.refresh(urgent)

    def _show_context_menu(self, position: QPoint) -> None:
        self._actions.show_context_menu(CONTEXT_MENU, self.tag_list.viewport(), position)


def _format_title(photo_count: int) -> str:
    return f"Tags of {format_count(photo_count, 'photo')}" if photo_count > 1 else "Tags"
