"""The Problems page: file errors, uncertain matches and conflicting decisions."""

from collections.abc import Callable, Collection

from PySide6.QtWidgets import QStackedWidget

from app.catalog.change_set import ChangeSet
from app.catalog.file_errors import FileError
from app.gui.app_context import AppContext
from app.gui.desktop_services import reveal_file
from app.gui.pages.base_page import BasePage, TextTable, create_card, create_page_header
from app.gui.widgets.controls import create_button, create_label, create_vbox
from app.gui.widgets.empty_state import EmptyState
from app.usecases.library import Library
from app.usecases.maintenance.file_errors import clear_file_errors, list_file_errors
lazy from app.usecases.editing.tag_transfer import dismiss_reports, transfer_tags

#: More errors than this share one cause, such as a failing drive. The command line lists them all.
MAX_ROW_COUNT = 2000
#: The kinds of error that the user resolves, and a retry does not.
_REPORT_KINDS = ("match", "conflict")


class ProblemsPage(BasePage):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context = context
        self._file_errors: list[FileError] = []
        self.table = TextTable("Problems", ("File", "Cause"), stretch_columns=[0, 1])
        self.reveal_button = create_button("Show in file manager", self._reveal_current_file)
        self.retry_button = create_button("Try again", self._retry_files, "primary")
        self.transfer_button = create_button(
            "Transfer tags", lambda: self._resolve_current_report(transfer_tags)
        )
        self.dismiss_button = create_button(
            "Dismiss", lambda: self._resolve_current_report(dismiss_reports)
        )
        self._overflow_label = create_label(kind="muted")
        empty_state = EmptyState()
        empty_state.set_message(
            "check-circle", "No problems", "No file has failed to be read or written."
        )
        self._stack = QStackedWidget()
        self._stack.addWidget(empty_state)
        self._stack.addWidget(create_card(self.table, margins=8))
        header = create_page_header(
            "Problems",
            "Files that could not be read or written, and photos whose tags need checking.",
            self.transfer_button,
            self.dismiss_button,
            self.reveal_button,
            self.retry_button,
        )
        self.set_content(
            create_vbox(header, self._stack, self._overflow_label, spacing=16, stretch=self._stack)
        )
        self.setFocusProxy(self.table)
        self.table.itemActivated.connect(self._reveal_current_file)
        self.table.currentItemChanged.connect(self._update_report_buttons)
        self._show_file_errors([])
        context.controller.watch_query(
            list_file_errors,
            self._show_file_errors,
            lambda changes: changes.file_errors or changes.directories,
        )

    def _show_file_errors(self, file_errors: list[FileError]) -> None:
        self._file_errors = file_errors
        rows = ((error.path, error.error_message) for error in file_errors[:MAX_ROW_COUNT])
        self.table.set_rows(rows, self.table.current_row or 0)
        self._overflow_label.setText(f"'tagwright problems' lists all {len(file_errors):,}.")
        self._overflow_label.setVisible(len(file_errors) > MAX_ROW_COUNT)
        self._stack.setCurrentIndex(1 if file_errors else 0)
        self.reveal_button.setEnabled(bool(file_errors))
        self.retry_button.setEnabled(any(error.kind not in _REPORT_KINDS for error in file_errors))
        self._update_report_buttons()

    def _get_current_error(self) -> FileError | None:
        row = self.table.current_row
        return self._file_errors[row] if row is not None and row < len(self._file_errors) else None

    def _update_report_buttons(self) -> None:
        kind = error.kind if (error := self._get_current_error()) else None
        self.transfer_button.setVisible(kind == "match")
        self.dismiss_button.setVisible(kind in _REPORT_KINDS)

    def _resolve_current_report(
        self, use_case: Callable[[Library, Collection[int]], ChangeSet]
    ) -> None:
        if (error := self._get_current_error()) and (photo_id := error.photo_id):
            self._context.controller.submit_write(lambda library: use_case(library, [photo_id]))

    def _reveal_current_file(self) -> None:
        if error := self._get_current_error():
            reveal_file(self._context.controller, error.path)

    def _retry_files(self) -> None:
        self._context.controller.submit_write(
            clear_file_errors, lambda _: self._context.sync_scheduler.request_rescan()
        )
