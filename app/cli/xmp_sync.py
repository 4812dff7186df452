"""Writes XMP after a command that may have changed tags, if the user has turned sync on."""

from app.cli.output import print_warning
from app.cli.progress import run_with_progress
from app.usecases.library import open_library
from app.usecases.xmp.sync import get_sync_options, sync_xmp


def run_xmp_sync() -> None:
    with open_library() as library:
        summary = get_sync_options(library) and run_with_progress(sync_xmp(library))
    if summary and (summary.changed or summary.failed):
        print_warning(f"XMP sync: {summary.format_summary()}")
