"""`tagwright problems`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.output import print_changes, print_line, print_warning
from app.cli.progress import run_with_progress
from app.usecases.browsing.queries import get_photo_ids_at
from app.usecases.editing.tag_transfer import dismiss_reports, transfer_tags
from app.usecases.library import open_library
from app.usecases.maintenance.file_errors import clear_file_errors, list_file_errors
from app.usecases.scanning.perceptual_hashes import record_perceptual_hashes
from app.usecases.scanning.scanner import scan_library
from engine.errors import TagwrightError

app = typer.Typer()


@app.command("problems")
def run_problems(
    retry: Annotated[
        bool, typer.Option("--retry", help="Retry them, even if they have not changed.")
    ] = False,
    transfer_paths: Annotated[
        list[Path] | None,
        typer.Option(
            "--transfer",
            metavar="PATH",
            help="Give this photo, or those in this folder, the tags of its uncertain match. "
            "May be repeated.",
        ),
    ] = None,
    dismiss_paths: Annotated[
        list[Path] | None,
        typer.Option(
            "--dismiss",
            metavar="PATH",
            help="Stop listing the uncertain matches and conflicts of this photo or folder. "
            "May be repeated.",
        ),
    ] = None,
) -> None:
    """List the files that could not be read or written, uncertain matches and conflicts."""
    with open_library() as library:
        transfer_ids = get_photo_ids_at(library, transfer_paths or ())
        dismiss_ids = get_photo_ids_at(library, dismiss_paths or ())
        if dismiss_paths and not dismiss_reports(library, dismiss_ids):
            raise TagwrightError("No photo given to --dismiss has an uncertain match or conflict.")
        if transfer_paths:
            if not (changes := transfer_tags(library, transfer_ids)):
                raise TagwrightError("No photo given to --transfer has an uncertain match.")
            print_changes(changes)
            run_with_progress(record_perceptual_hashes(library, transfer_ids))
        if retry and clear_file_errors(library):
            print_warning(run_with_progress(scan_library(library)).format_summary())
            print_warning("The next 'tagwright tag' retries the photos that could not be decoded.")
        file_errors = list_file_errors(library)
    for file_error in file_errors:
        print_line(f"{file_error.path}: {file_error.error_message}")
    if any(file_error.kind == "match" for file_error in file_errors):
        print_warning(
            "For an edited version, run 'tagwright problems --transfer PATH'. "
            "For a different photo, run 'tagwright problems --dismiss PATH'."
        )
    if not file_errors:
        print_warning("No problems.")
