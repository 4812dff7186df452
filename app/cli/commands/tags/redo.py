"""`tagwright redo`."""

import typer

from app.cli.output import print_line
from app.usecases.editing.history import redo_edit
from app.usecases.library import open_library

app = typer.Typer()


@app.command("redo")
def run_redo() -> None:
    """Redo the change that was last undone."""
    with open_library() as library:
        print_line(f"Redone: {redo_edit(library).undo_label}")
