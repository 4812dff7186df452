"""`tagwright write-xmp`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.output import print_line, print_warning
from app.cli.progress import run_with_progress
from app.files.xmp.sidecar_paths import SidecarNaming
from app.usecases.browsing.queries import get_photo_ids_at
from app.usecases.library import open_library
from app.usecases.xmp.options import PRESETS, Program, XmpOptions, build_preset_options
lazy from app.usecases.xmp.sync import set_sync_options
lazy from app.usecases.xmp.writer import write_xmp

app = typer.Typer()


@app.command("write-xmp")
def run_write_xmp(
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Photos or folders. By default, the whole library.")
    ] = None,
    program: Annotated[
        Program | None,
        typer.Option(
            "--for",
            help="Use the options that this program needs. lightroom includes --embed, which "
            "changes originals.",
        ),
    ] = None,
    include_suggestions: Annotated[
        bool, typer.Option("--suggestions", help="Also write suggestions, marked as such.")
    ] = False,
    suggestion_root: Annotated[
        str,
        typer.Option(
            "--suggestions-under",
            metavar="TAG",
            help="Also write suggestions, under this root, such as Auto.",
            show_default=False,
        ),
    ] = "",
    include_places: Annotated[
        bool, typer.Option("--places", help="Also write positions and place names.")
    ] = False,
    naming: Annotated[
        SidecarNaming | None,
        typer.Option(
            help="long is photo.jpg.xmp and short is photo.xmp. auto, the default, uses the "
            "existing sidecar, or else short for RAW and long for other formats."
        ),
    ] = None,
    embed: Annotated[
        bool | None,
        typer.Option(
            "--embed/--no-embed",
            help="Write into JPEG, PNG, TIFF and DNG files. This changes originals.",
            show_default=False,
        ),
    ] = None,
    keep_in_sync: Annotated[
        bool,
        typer.Option(
            "--keep-in-sync",
            help="From now on, write every photo's changes with these options. "
            "'settings --no-sync-xmp' stops that.",
        ),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the changes and write nothing.")
    ] = False,
) -> None:
    """Write confirmed tags, ratings and captions to XMP, preserving its other content."""
    overrides: dict[str, Any] = {"naming": naming, "embed": embed}
    options = replace(
        build_preset_options(program) if program else XmpOptions(),
        include_suggestions=include_suggestions or bool(suggestion_root),
        suggestion_root=suggestion_root,
        include_places=include_places,
        dry_run=dry_run,
        **{name: value for name, value in overrides.items() if value is not None},
    )
    with open_library() as library:
        photo_ids = get_photo_ids_at(library, paths) if paths else None
        summary = run_with_progress(write_xmp(library, photo_ids, options))
        if keep_in_sync and not dry_run:
            set_sync_options(library, options)
    if dry_run:
        for change in summary.changed:
            print_line(change.format_diff())
    print_line(summary.format_summary())
    if summary.omitted_suggestion_count:
        print_warning("Confirm the suggestions, or add --suggestions, to write them.")
    if program and summary.changed:
        preset = PRESETS[program]
        print_warning((preset.warning if dry_run and options.embed else "") or preset.instructions)
    if summary.failed:
        raise typer.Exit(1)
