"""The Write XMP dialog, its preview and its result."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, override

from PySide6.QtWidgets import QDialogButtonBox, QLineEdit
from shiboken6 import isValid

from app.catalog.change_set import ChangeSet
from app.gui.app_context import AppContext
from app.gui.concurrency.job_runner import JobKind
from app.gui.widgets.controls import ComboBox, create_checkbox, create_hbox, create_label
from app.gui.widgets.dialogs import MAX_REPORT_LINES, FormDialog, create_line_list, show_report
from app.gui.widgets.photo_scope import PhotoScopeComboBox
from app.usecases.formatting import format_count
from app.usecases.library import Library
from app.usecases.xmp import sync
from app.usecases.xmp.options import PRESETS, XmpOptions, build_preset_options
from app.usecases.xmp.summary import XmpSummary
from engine.errors import TagwrightError
lazy from app.usecases.xmp.writer import write_xmp

PROGRAM_OPTIONS = {"Any program": None} | {preset.title: key for key, preset in PRESETS.items()}
NAMING_OPTIONS = {
    "As other programs expect": "auto",
    "photo.jpg.xmp (digiKam, darktable)": "long",
    "photo.xmp (Lightroom)": "short",
}
DESCRIPTION = "Writes your tags, ratings and captions where other photo programs read them."
EMBED_TEXT = "Write inside the files. This changes JPEG, PNG, TIFF and DNG originals"
SYNC_TEXT = "Keep the whole library's sidecars in sync, with these options"


class WriteRequest(NamedTuple):
    #: None for the whole library.
    photo_ids: Sequence[int] | None
    options: XmpOptions
    #: Whether sync is on after the write. None leaves its setting as it is.
    keeps_in_sync: bool | None


class XmpDialog(FormDialog):
    def __init__(self, context: AppContext, options: XmpOptions, is_syncing: bool) -> None:
        super().__init__(context.window, "Write XMP", DESCRIPTION, "Write")
        self._context = context
        self.setMinimumWidth(600)
        self.program_combo = ComboBox("For", PROGRAM_OPTIONS)
        self.program_combo.setCurrentIndex(max(0, self.program_combo.findData(options.program)))
        self.scope_combo = PhotoScopeComboBox(context.state)
        self.naming_combo = ComboBox("New sidecars", NAMING_OPTIONS)
        self.naming_combo.setCurrentIndex(self.naming_combo.findData(options.naming))
        self.suggestions_checkbox = create_checkbox(
            "Include suggested tags, under", options.include_suggestions
        )
        self.root_edit = QLineEdit(options.suggestion_root)
        self.root_edit.setPlaceholderText("no parent, or one such as Auto")
        self.root_edit.setAccessibleName("Parent of suggested tags")
        self.places_checkbox = create_checkbox("Include place names", options.include_places)
        self.embed_checkbox = create_checkbox(EMBED_TEXT, options.embed)
        self.sync_checkbox = create_checkbox(SYNC_TEXT, is_syncing)
        self.sync_checkbox.setToolTip("Not available while writing inside the files")
        self.warning_label = create_label(kind="warning", wrap=True)
        self.preview_button = self.button_box.addButton(
            "Preview", QDialogButtonBox.ButtonRole.ActionRole
        )
        self.add_field("For", self.program_combo)
        self.add_field("Photos", self.scope_combo)
        self.add_field("New sidecars", self.naming_combo)
        self.form_layout.addRow("", create_hbox(self.suggestions_checkbox, self.root_edit))
        for checkbox in (self.places_checkbox, self.embed_checkbox, self.sync_checkbox):
            self.form_layout.addRow("", checkbox)
        self.form_layout.addRow(self.warning_label)

        self.program_combo.activated.connect(self._apply_preset)
        self.suggestions_checkbox.toggled.connect(self._update_fields)
        self.embed_checkbox.toggled.connect(self._update_fields)
        self.preview_button.clicked.connect(lambda: self._start_job(is_preview=True))
        self._update_fields()
        context.controller.submit_read(
            sync.get_unwritten_photo_ids, self._add_unwritten_scope, "slow"
        )

    @override
    def submit(self) -> None:
        self._start_job(is_preview=False)

    def _add_unwritten_scope(self, photo_ids: list[int]) -> None:
        if photo_ids and isValid(self):
            label = f"Out of date on disk: {format_count(len(photo_ids), 'photo')}"
            self.scope_combo.add_scope(label, photo_ids)

    def _apply_preset(self) -> None:
        program = self.program_combo.currentData()
        options = build_preset_options(program) if program else XmpOptions()
        self.naming_combo.setCurrentIndex(self.naming_combo.findData(options.naming))
        self.embed_checkbox.setChecked(options.embed)
        self._update_fields()

    def _update_fields(self) -> None:
        program, embeds = self.program_combo.currentData(), self.embed_checkbox.isChecked()
        self.root_edit.setEnabled(self.suggestions_checkbox.isChecked())
        self.sync_checkbox.setEnabled(not embeds)
        self.warning_label.setText(PRESETS[program].warning if program and embeds else "")
        self.form_layout.setRowVisible(self.warning_label, bool(self.warning_label.text()))
        self.resize(self.width(), self.sizeHint().height())

    def _start_job(self, *, is_preview: bool) -> None:
        include_suggestions = self.suggestions_checkbox.isChecked()
        options = XmpOptions(
            include_suggestions=include_suggestions,
            suggestion_root=self.root_edit.text().strip() if include_suggestions else "",
            include_places=self.places_checkbox.isChecked(),
            naming=self.naming_combo.currentData(),
            embed=self.embed_checkbox.isChecked(),
            program=self.program_combo.currentData(),
        )
        try:
            options.parse_suggestion_root()
        except TagwrightError as error:
            self.show_error(str(error))
            return
        keeps_in_sync = None if options.embed else self.sync_checkbox.isChecked()
        request = WriteRequest(self.scope_combo.photo_ids, options, keeps_in_sync)
        self._context.controller.submit_write(partial(_remember_options, options=options))
        (_start_preview if is_preview else _start_write)(self._context, request)
        self.accept()


def _remember_options(library: Library, options: XmpOptions) -> ChangeSet:
    sync.set_last_options(library, options)
    return ChangeSet()


def _start_preview(context: AppContext, request: WriteRequest) -> None:
    def show_preview(summary: XmpSummary) -> None:
        text = summary.format_summary()
        if request.options.embed:
            text += " JPEG, PNG, TIFF and DNG originals will change."
        dialog = FormDialog(context.window, "Preview of Write XMP", text, "Write")
        changes = summary.changed[:MAX_REPORT_LINES]
        lines = _format_failures(summary) + [change.format_diff() for change in changes]
        if omitted_count := len(summary.changed) - len(changes):
            dialog.description_label.setText(f"{text} {omitted_count:,} of them are not listed.")
        if lines:
            dialog.form_layout.addRow(create_line_list(lines))
            dialog.resize(740, 480)
        dialog.accepted.connect(lambda: _start_write(context, request))
        # The preview appears when its job ends, possibly while the user is typing elsewhere.
        dialog.cancel_button.setFocus()
        dialog.open()

    options = replace(request.options, dry_run=True)
    job = context.controller.start_job(
        JobKind.WRITING_XMP, lambda library: write_xmp(library, request.photo_ids, options)
    )
    job.succeeded.connect(show_preview)


def _start_write(context: AppContext, request: WriteRequest) -> None:
    def show_result(summary: XmpSummary) -> None:
        text = summary.format_summary()
        if options.program and summary.changed:
            text += f" {PRESETS[options.program].instructions}"
        if summary.failed or (options.program and summary.changed):
            show_report(context.window, "Write XMP", text, _format_failures(summary))
        else:
            controller.notification_posted.emit(text)

    controller, options = context.controller, request.options
    job = controller.start_job(
        JobKind.WRITING_XMP, lambda library: write_xmp(library, request.photo_ids, options)
    )
    job.succeeded.connect(show_result)
    if request.keeps_in_sync is not None:
        sync_options = options if request.keeps_in_sync else None
        controller.submit_write(partial(_change_sync_options, options=sync_options))


def _change_sync_options(library: Library, options: XmpOptions | None) -> ChangeSet:
    is_changed = options != sync.get_sync_options(library)
    return sync.set_sync_options(library, options) if is_changed else ChangeSet()


def _format_failures(summary: XmpSummary) -> list[str]:
    return [f"{path}: {error_message}" for path, error_message in summary.failed]
