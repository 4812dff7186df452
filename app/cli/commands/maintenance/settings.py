"""`tagwright settings`."""

from dataclasses import asdict
from typing import Annotated

import typer

from app.cli.output import print_table, print_warning
from app.usecases.formatting import format_byte_size
from app.usecases.library import open_library
from app.usecases.maintenance.settings import change_settings, get_settings
from app.usecases.xmp.options import XmpOptions
from app.usecases.xmp.sync import get_sync_options, set_sync_options
from engine.records import MIN_STRICTNESS, DeviceName
lazy from app.usecases.maintenance.cache import trim_cache

app = typer.Typer()


@app.command("settings")
def run_settings(
    device: Annotated[
        DeviceName | None, typer.Option(help="The device that runs the model.")
    ] = None,
    strictness: Annotated[
        float | None,
        typer.Option(min=MIN_STRICTNESS, max=1, help="The minimum confidence of a suggestion."),
    ] = None,
    cache_gb: Annotated[
        float | None, typer.Option(min=0, help="The size limit of the feature cache, in gigabytes.")
    ] = None,
    only_own_tags: Annotated[
        bool | None,
        typer.Option(
            "--only-own-tags/--all-tags", help="Suggest only tags that you have created or used."
        ),
    ] = None,
    sync_xmp: Annotated[
        bool | None,
        typer.Option("--sync-xmp/--no-sync-xmp", help="Write XMP sidecars after each change."),
    ] = None,
    faces: Annotated[
        bool | None,
        typer.Option("--faces/--no-faces", help="Find faces and suggest their names when tagging."),
    ] = None,
    face_models: Annotated[
        str | None,
        typer.Option(
            metavar="FOLDER",
            help="A folder with detector.onnx and embedder.onnx, or '' for the published models.",
        ),
    ] = None,
) -> None:
    """Apply any options, and show the settings. 'models use' changes the model."""
    options = {
        "device": device,
        "strictness": strictness,
        "cache_gb": cache_gb,
        "only_own_tags": only_own_tags,
        "faces": faces,
    }
    updates: dict[str, object] = {
        name: value for name, value in options.items() if value is not None
    }
    if face_models is not None:
        updates["face_models"] = face_models or None
    with open_library() as library:
        if updates:
            change_settings(library, **updates)
        if cache_gb is not None and (freed_bytes := trim_cache(library)):
            print_warning(f"Freed {format_byte_size(freed_bytes)} of cached features.")
        if sync_xmp is not None:
            sync_options = get_sync_options(library) or XmpOptions()
            set_sync_options(library, sync_options if sync_xmp else None)
        values = asdict(get_settings(library))
        values["sync_xmp"] = "yes" if get_sync_options(library) else "no"
    values["model"] = values["model"] or "(chosen at the first tagging)"
    values["face_models"] = values["face_models"] or "(published)"
    for name in ("only_own_tags", "faces"):
        values[name] = "yes" if values[name] else "no"
    rows = [(name.replace("_", "-"), value) for name, value in values.items()]
    print_table(("Setting", "Value"), rows)
