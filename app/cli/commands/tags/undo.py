"""`tagwright undo`."""

import typer

from app.cli.output import print_line
from app.usecases.editing.history import undo_edit
from app.usecases.library import open_library

app = typer.Typer()


@app.command("undo")
def run_undo() -> None:
    """Undo the last edit or removal, whether it was made by a command or in the window."""
    with open_library() as library:
        print_line(f"Undone: {undo_edit(library).undo_label}")
