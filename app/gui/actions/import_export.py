"""Actions that import tags, export tags and write XMP. Their use cases load on the job's thread."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from app.files.formats.registry import EXPORT_FORMATS, IMPORT_FORMATS, FileFormat
from app.gui.actions.export_confirmation import start_export_job
from app.gui.app_context import AppContext
from app.gui.concurrency.job_runner import JobKind
from app.gui.widgets.controls import ComboBox
from app.gui.widgets.dialogs import (
    FormDialog,
    choose_directory,
    choose_open_file,
    choose_save_file,
    show_report,
)
from app.gui.widgets.photo_scope import PhotoScopeComboBox
from app.usecases.job import Job
from app.usecases.library import Library
lazy from app.gui.xmp.dialog import XmpDialog
lazy from app.usecases.import_export.exporter import export_tags
lazy from app.usecases.import_export.importer import ImportSummary, import_tags
lazy from app.usecases.xmp.sync import get_last_options, get_sync_options


def show_export_dialog(context: AppContext) -> None:
    dialog = FormDialog(context.window, "Export tags", "", "Export…")
    scope_combo = PhotoScopeComboBox(context.state)
    format_combo = ComboBox("Format", {file_format.label: None for file_format in EXPORT_FORMATS})
    dialog.add_field("Photos", scope_combo)
    dialog.add_field("Format", format_combo)
    dialog.accepted.connect(
        lambda: _choose_export_path(
            context, EXPORT_FORMATS[format_combo.currentIndex()], scope_combo.photo_ids
        )
    )
    dialog.open()


def import_file(context: AppContext) -> None:
    patterns = " ".join(
        f"*{extension}" for file_format in IMPORT_FORMATS for extension in file_format.extensions
    )
    name_filter = f"Exports and label files ({patterns})"
    choose_open_file(context.window, "Import tags", name_filter, partial(_start_import, context))


def import_directory_names(context: AppContext) -> None:
    title = "Choose the parent of the folders that are named after tags"
    choose_directory(context.window, title, partial(_start_import, context))


def show_xmp_dialog(context: AppContext) -> None:
    def read_dialog_factory(library: Library) -> Callable[[], XmpDialog]:
        """Runs on a pool thread, so that the lazy imports load there."""
        is_syncing = get_sync_options(library) is not None
        return partial(XmpDialog, context, get_last_options(library), is_syncing)

    context.controller.submit_read(
        read_dialog_factory, lambda create_dialog: create_dialog().open()
    )


def _choose_export_path(
    context: AppContext, file_format: FileFormat, photo_ids: Sequence[int] | None
) -> None:
    def start_export(output_path: Path) -> None:
        def export(library: Library, force: bool) -> Job[str]:
            summary = yield from export_tags(
                library, output_path, photo_ids, format_key=file_format.key, force=force
            )
            return summary.format_summary()

        start_export_job(context, export)

    if file_format.is_directory:
        choose_directory(context.window, "Export into", start_export)
    else:
        default_name = f"tags{file_format.extensions[0]}"
        choose_save_file(context.window, "Export as", default_name, start_export)


def _start_import(context: AppContext, input_path: Path) -> None:
    def show_summary(summary: ImportSummary) -> None:
        lines = [f"{path}: {reason}" for path, reason in summary.unmatched]
        show_report(context.window, f"Imported {input_path.name}", summary.format_summary(), lines)
        context.sync_scheduler.request_retag()

    job = context.controller.start_job(
        JobKind.IMPORTING, lambda library: import_tags(library, input_path)
    )
    job.succeeded.connect(show_summary)
