"""`tagwright tag`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import DeviceOption, ModelOption
from app.cli.output import print_line, print_warning
from app.cli.progress import run_with_progress
from app.usecases.library import open_library
from app.usecases.tagging.tag_photos import tag_photos

app = typer.Typer()


@app.command("tag")
def run_tag(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Folders or photos. By default, the whole library."),
    ] = None,
    model_name: ModelOption = None,
    device: DeviceOption = None,
) -> None:
    """Scan, then tag new and out-of-date photos. If interrupted, the next run resumes."""
    with open_library() as library:
        job = tag_photos(library, paths or (), model_name=model_name, device=device)
        summary = run_with_progress(job)
    if summary.scan:
        print_line(summary.scan.format_summary())
        if not paths and not summary.scan.file_count and not summary.scan.offline_roots:
            print_warning("The library has no photos yet. Add a folder: tagwright tag FOLDER")
    print_line(summary.format_summary())
