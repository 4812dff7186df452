"""`tagwright export`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import ForceOption
from app.cli.output import print_line, print_warning
from app.cli.progress import run_with_progress
from app.files.formats.registry import EXPORT_FORMATS, UnknownFormatError
from app.usecases.browsing.search import search_photos
from app.usecases.import_export.exporter import export_tags
from app.usecases.library import open_library

app = typer.Typer()

_FORMAT_KEYS = ", ".join(file_format.key for file_format in EXPORT_FORMATS)


@app.command("export")
def run_export(
    output_path: Annotated[
        Path, typer.Argument(metavar="FILE", help="The output file, or a folder for --format txt.")
    ],
    query: Annotated[
        str | None, typer.Option(help="Export only the photos that match a search.")
    ] = None,
    format_key: Annotated[
        str | None,
        typer.Option("--format", help=f"One of {_FORMAT_KEYS}. By default, from the extension."),
    ] = None,
    include_places: Annotated[
        bool, typer.Option("--places", help="Also export GPS positions and place names.")
    ] = False,
    force: ForceOption = False,
) -> None:
    """Write the library's tags to a file. A failed export leaves an existing file unchanged."""
    with open_library() as library:
        photo_ids = None if query is None else run_with_progress(search_photos(library, query))
        try:
            summary = run_with_progress(
                export_tags(
                    library,
                    output_path,
                    photo_ids,
                    format_key=format_key,
                    include_places=include_places,
                    force=force,
                )
            )
        except UnknownFormatError as error:
            raise typer.BadParameter(str(error)) from error
    for path in summary.skipped_captions:
        print_warning(f"Not replaced, since Tagwright did not write it: {path}")
    print_line(summary.format_summary())
