"""Actions that rate, flag, label and compare the selected photos, and move them to the trash."""

from functools import partial

from PySide6.QtCore import QFile

from app.catalog.change_set import ChangeSet
from app.gui.actions.registry import ActionSpec
from app.gui.app_context import AppContext
from app.gui.concurrency.job_runner import JobKind, JobOutcome
from app.gui.state.conditions import Condition
from app.gui.state.selection import Selection
from app.gui.widgets.dialogs import FormDialog, create_line_list, show_report
from app.usecases.browsing.queries import get_photo_rows
from app.usecases.formatting import format_byte_size, format_count
from app.usecases.library import Library
lazy from app.usecases.culling.trash import TrashPlan, TrashResult, plan_trash, trash_photos
lazy from app.usecases.editing.metadata import edit_metadata

#: Lightroom's keys. It has none for purple.
LABEL_KEYS = {"red": "6", "yellow": "7", "green": "8", "blue": "9", "purple": ""}


def set_field(field: str, value: int | str, context: AppContext) -> None:
    photo_ids = context.state.selection.get_selected_ids()
    context.controller.submit_write(
        lambda library: edit_metadata(library, photo_ids, {field: value})
    )


def toggle_label(label: str, context: AppContext) -> None:
    """Set `label` on the selection, or clear it if the photo under the cursor has it."""

    def write_label(library: Library) -> ChangeSet:
        has_label = any(row.label == label for row in get_photo_rows(library, [primary_id or 0]))
        return edit_metadata(library, photo_ids, {"label": "" if has_label else label})

    selection = context.state.selection
    photo_ids, primary_id = selection.get_selected_ids(), selection.primary_photo_id
    context.controller.submit_write(write_label)


def toggle_comparison(context: AppContext) -> None:
    context.state.compare_requested.emit()


def select_all_but_best(context: AppContext) -> None:
    def select_others(selection: Selection) -> None:
        selection.clear()
        for section in context.state.timeline.sections:
            if section.best:
                selection.select_range(section.start, section.stop, additive=True)
                group = selection.photo_ids[section.start : section.stop]
                selection.toggle_row(section.start + group.index(section.best.photo_id))
        selection.set_cursor(0)

    context.state.close_viewer()
    context.state.update_selection(select_others)


def ask_to_trash(context: AppContext) -> None:
    photo_ids = context.state.selection.get_selected_ids()
    context.controller.submit_read(
        lambda library: plan_trash(library, photo_ids), partial(_confirm_trash, context), "slow"
    )


def move_file_to_trash(path: str) -> None:
    """Move `path` to the system's trash. Raise `OSError` where there is none, as on some shares."""
    file = QFile(path)
    if file.fileName() != path.replace("\\", "/") and file.fileName() != path:
        raise OSError("its name is not valid Unicode, which the trash requires")
    if not file.moveToTrash():
        raise OSError(f"the system cannot move it to the trash ({file.errorString()})")


def _confirm_trash(context: AppContext, plan: TrashPlan) -> None:
    if not plan.entries:
        show_report(context.window, "Nothing can be moved to the trash", "", plan.skipped)
        return
    paired_count = sum(len(entry.file_paths) - 1 for entry in plan.entries)
    counts = {"paired file": paired_count, "sidecar": len(plan.sidecar_owners)}
    extras = " and ".join(format_count(count, noun) for noun, count in counts.items() if count)
    text = f"{format_byte_size(plan.size)}{f', with {extras}' if extras else ''}. "
    text += "To get a photo back with its tags, restore its files from the trash."
    if plan.skipped:
        text += f" {format_count(len(plan.skipped), 'photo')} cannot be moved and will stay."
    title = f"Move {format_count(len(plan.entries), 'photo')} to the trash?"
    dialog = FormDialog(context.window, title, text, "Move to Trash")
    lines = [*(f"Stays: {line}" for line in plan.skipped), *plan.paths]
    dialog.form_layout.addRow(create_line_list(lines))
    dialog.accepted.connect(partial(_start_trash_job, context, plan))
    dialog.cancel_button.setFocus()
    dialog.resize(620, 340)
    dialog.open()


def _start_trash_job(context: AppContext, plan: TrashPlan) -> None:
    def report_result(result: TrashResult) -> None:
        summary = f"Moved {format_count(result.photo_count, 'photo')} to the trash"
        context.controller.status_posted.emit(summary)
        if result.failures:
            title = f"{format_count(len(result.failures), 'file')} could not be moved"
            show_report(context.window, title, f"{summary}. Nothing was deleted.", result.failures)

    def refresh_views(outcome: JobOutcome) -> None:
        if outcome is not JobOutcome.SUCCEEDED:  # The job could not yield its changes.
            context.controller.publish_changes(ChangeSet(all_photos=True, directories=True))

    job = context.controller.start_job(
        JobKind.TRASHING, lambda library: trash_photos(library, plan, move_file_to_trash)
    )
    job.succeeded.connect(report_result)
    job.finished.connect(refresh_views)


def _create_field_spec(field: str, value: int | str, label: str, shortcut: str) -> ActionSpec:
    callback = partial(set_field, field, value)
    return ActionSpec(f"{field}_{value or 'none'}", label, callback, shortcut, _SELECTED)


_SELECTED = Condition.HAS_SELECTION
# fmt: off
CULLING_MENU: tuple[ActionSpec | None, ...] = (
    _create_field_spec("rating", 0, "No Stars", "0"),
    *(_create_field_spec("rating", count, format_count(count, "Star"), str(count))
      for count in range(1, 6)),
    None,
    _create_field_spec("flag", "pick", "Flag as &Pick", "P"),
    _create_field_spec("flag", "reject", "Flag as &Rejected", "X"),
    _create_field_spec("flag", "", "&Unflag", "U"),
    None,
    *(ActionSpec(f"label_{label}", f"{label.capitalize()} Label", partial(toggle_label, label), key,
                 _SELECTED)
      for label, key in LABEL_KEYS.items()),
    _create_field_spec("label", "", "No Label", ""),
    None,
    ActionSpec("compare", "&Compare", toggle_comparison, "C", _SELECTED, icon_name="columns"),
    ActionSpec("select_others", "Select All but the &Best", select_all_but_best,
               enabled_when=Condition.HAS_GROUPS, icon_name="selection-inverse",
               button_text="Select all but the best"),
    ActionSpec("trash", "Move to &Trash…", ask_to_trash, "Ctrl+Del Ctrl+Backspace", _SELECTED,
               icon_name="trash"),
)
# fmt: on
