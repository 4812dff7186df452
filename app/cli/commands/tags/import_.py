"""`tagwright import`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.output import print_line, print_warning
from app.cli.progress import run_with_progress
from app.files.formats.registry import IMPORT_FORMATS, UnknownFormatError
from app.usecases.import_export.importer import import_tags
from app.usecases.library import open_library
from app.usecases.scanning.perceptual_hashes import record_perceptual_hashes

app = typer.Typer()

_FORMAT_KEYS = ", ".join(file_format.key for file_format in IMPORT_FORMATS)


@app.command("import")
def run_import(
    input_path: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="An export, a label file, or a folder of folders named after tags."
        ),
    ],
    format_key: Annotated[
        str | None,
        typer.Option("--format", help=f"One of {_FORMAT_KEYS}. By default, from the extension."),
    ] = None,
    root: Annotated[
        Path | None,
        typer.Option(help="The folder where the photos are now. It is added to the library."),
    ] = None,
) -> None:
    """Read confirmed and rejected tags from a file, as one undo step."""
    with open_library() as library:
        try:
            summary = run_with_progress(
                import_tags(library, input_path, format_key=format_key, root=root)
            )
        except UnknownFormatError as error:
            raise typer.BadParameter(str(error)) from error
        for path, reason in summary.unmatched:
            print_warning(f"Not matched: {path}: {reason}.")
        print_line(summary.format_summary())
        run_with_progress(record_perceptual_hashes(library, summary.changes.photo_ids))
