"""`tagwright restore`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.output import print_line, print_warning
from app.directories import AppDirectories
from app.usecases.maintenance.backups import restore_backup

app = typer.Typer()


@app.command("restore")
def run_restore(
    backup_path: Annotated[
        Path | None,
        typer.Argument(metavar="BACKUP", help="A backup file. By default, the latest valid one."),
    ] = None,
) -> None:
    """Restore the catalog from a backup. The replaced catalog is kept."""
    result = restore_backup(AppDirectories.from_environment(), backup_path)
    for damaged_path in result.skipped_backups:
        print_warning(f"Skipped {damaged_path}, which is damaged.")
    print_line(f"Restored {result.backup_path}")
    if result.previous_catalog_path:
        print_line(f"The replaced catalog is kept as {result.previous_catalog_path}")
