"""Actions that edit the tags of the selected photos, and undo and redo."""

from collections.abc import Callable

from PySide6.QtWidgets import QApplication

from app.catalog.change_set import ChangeSet
from app.gui.app_context import AppContext
from app.gui.state.tag_rows import TagDecision
from app.gui.tags.tag_list import TagList
from app.usecases.editing.decisions import (
    clear_suggestions,
    confirm_tags,
    edit_tags,
    mark_reviewed,
)
from app.usecases.editing.history import redo_edit, undo_edit
from app.usecases.formatting import format_count
from app.usecases.library import Library


def undo_last_edit(context: AppContext) -> None:
    _run_undo_or_redo(context, undo_edit, "Undone")


def redo_last_edit(context: AppContext) -> None:
    _run_undo_or_redo(context, redo_edit, "Redone")


def focus_tag_input(context: AppContext) -> None:
    context.state.set_tag_panel_visible(True)
    context.state.tag_input_requested.emit()


def move_highlight(offset: int, context: AppContext) -> None:
    context.state.highlight_step_requested.emit(offset)


def decide_highlighted_tag(decision: TagDecision, context: AppContext) -> None:
    context.state.decision_requested.emit(decision)


def confirm_all_suggestions(context: AppContext) -> None:
    photo_ids = context.state.selection.get_selected_ids()
    context.controller.submit_write(lambda library: confirm_tags(library, photo_ids))


def toggle_reviewed(context: AppContext) -> None:
    state = context.state
    photo_ids = state.selection.get_selected_ids()
    reviewed = not (state.all_reviewed and state.tag_rows_current)
    context.controller.submit_write(lambda library: mark_reviewed(library, photo_ids, reviewed))


def clear_all_suggestions(context: AppContext) -> None:
    photo_ids = context.state.selection.get_selected_ids()
    context.controller.submit_write(lambda library: clear_suggestions(library, photo_ids))


def copy_tags(context: AppContext) -> None:
    """Copy the user's tags, or only the highlighted tag if the tag list has keyboard focus."""
    state, controller = context.state, context.controller
    if state.highlighted_tag and isinstance(QApplication.focusWidget(), TagList):
        rows = [state.highlighted_tag]
    else:
        rows = [row for row in state.tag_rows if row.source == "person"]
    if not rows:
        controller.notification_posted.emit(
            "Only your own tags are copied. Confirm the suggestions first."
        )
        return
    state.copied_tag_paths = [row.path for row in rows]
    # Plain text only: a QMimeData created in Python can crash at exit if still on the clipboard.
    QApplication.clipboard().setText("\n".join(state.copied_tag_paths))
    controller.status_posted.emit(f"Copied {format_count(len(rows), 'tag')}")


def paste_tags(context: AppContext) -> None:
    """Paste only what `copy_tags` copied, so that unrelated clipboard text never becomes tags."""
    paths, photo_ids = context.state.copied_tag_paths, context.state.selection.get_selected_ids()
    if paths and QApplication.clipboard().text().splitlines() == paths:
        context.controller.submit_write(lambda library: edit_tags(library, photo_ids, add=paths))
    else:
        context.controller.notification_posted.emit("No tags have been copied.")


def _run_undo_or_redo(
    context: AppContext, use_case: Callable[[Library], ChangeSet], status_prefix: str
) -> None:
    controller = context.controller
    controller.submit_write(
        use_case,
        lambda changes: controller.status_posted.emit(f"{status_prefix}: {changes.undo_label}"),
    )
