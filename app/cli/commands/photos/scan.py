"""`tagwright scan`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.output import print_line
from app.cli.progress import run_with_progress
from app.usecases.library import open_library
from app.usecases.scanning.scanner import scan_library

app = typer.Typer()


@app.command("scan")
def run_scan(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Folders or photos. By default, the whole library.", show_default=False
        ),
    ] = None,
) -> None:
    """Update the catalog from the disk, and add new folders. Runs no model."""
    with open_library() as library:
        print_line(run_with_progress(scan_library(library, paths or ())).format_summary())
