"""Undo and redo of edits."""

from app.catalog.change_set import ChangeSet
from app.catalog.undo import replay
from app.catalog.undo.replay import UndoHistory
from app.usecases.library import Library
from app.usecases.people.face_data import refresh_labels


def undo_edit(library: Library) -> ChangeSet:
    """Revert the latest undo step."""
    with library.catalog.write() as connection:
        return replay.undo_step(connection) | refresh_labels(connection)


def redo_edit(library: Library) -> ChangeSet:
    """Reapply the step that was undone last."""
    with library.catalog.write() as connection:
        return replay.redo_step(connection) | refresh_labels(connection)


def get_undo_history(library: Library) -> UndoHistory:
    """Return the labels of the steps that `undo_edit` and `redo_edit` would apply."""
    with library.catalog.read() as connection:
        return replay.get_undo_history(connection)
