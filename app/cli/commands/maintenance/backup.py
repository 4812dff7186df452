"""`tagwright backup`."""

from typing import Annotated

import typer

from app.cli.output import print_line, print_table
from app.directories import AppDirectories
from app.usecases.formatting import format_byte_size
from app.usecases.library import open_library
from app.usecases.maintenance.backups import create_backup, list_backups

app = typer.Typer()


@app.command("backup")
def run_backup(
    list_only: Annotated[bool, typer.Option("--list", help="List the backups instead.")] = False,
) -> None:
    """Back up the catalog now, and print the backup's path. Backups are also made automatically."""
    if list_only:
        rows = [
            (
                f"{backup.created_at.astimezone():%Y-%m-%d %H:%M}",
                backup.reason,
                format_byte_size(backup.size),
                backup.path,
            )
            for backup in list_backups(AppDirectories.from_environment())
        ]
        print_table(("Created", "Reason", "Size", "File"), rows)
    else:
        with open_library() as library:
            print_line(str(create_backup(library)))
