"""`tagwright folders`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.output import print_line, print_table, print_warning
from app.cli.progress import run_with_progress
from app.usecases.editing import removal
from app.usecases.formatting import format_count
from app.usecases.library import open_library
from app.usecases.scanning import roots

app = typer.Typer(
    help="The library's folders. Add one with: tagwright scan FOLDER", no_args_is_help=True
)

RootArgument = Annotated[
    str, typer.Argument(metavar="FOLDER", help="Its path or number, as 'folders list' shows them.")
]
_RESTORE_HINT = (
    "Your decisions return if the photos are added again. 'tagwright undo' reverts this."
)


@app.command("list")
def list_roots() -> None:
    """List the folders, and whether each is online."""
    with open_library() as library:
        root_infos = roots.list_roots(library)
    if not root_infos:
        print_warning("The library has no folders. Add one with: tagwright scan FOLDER")
        return
    rows = [
        (
            root.id,
            "offline" if root.offline else "online",
            f"{root.photo_count:,}",
            f"{root.missing_count:,}",
            f"{root.path} (single files)" if root.picked else root.path,
        )
        for root in root_infos
    ]
    print_table(("Number", "State", "Files", "Missing", "Path"), rows)


@app.command("relink")
def relink_root(
    path_or_id: RootArgument, new_path: Annotated[Path, typer.Argument(help="Its current path.")]
) -> None:
    """Update a folder's path, for example after its drive letter changed. No tag is lost."""
    with open_library() as library:
        root = roots.resolve_root(library, path_or_id)
        scan_summary = run_with_progress(roots.relink_root(library, root.id, new_path))
    print_line(f"Relinked {root.path} to {new_path}.\n{scan_summary.format_summary()}")


@app.command("remove")
def remove_root(path_or_id: RootArgument) -> None:
    """Remove a folder and its photos from the library. No file is modified."""
    with open_library() as library:
        root = roots.resolve_root(library, path_or_id)
        changes = removal.remove_root(library, root.id)
    photos = format_count(len(changes.photo_ids), "photo")
    print_line(f"Removed {root.path} and its {photos} from the library.")
    for message in changes.messages:
        print_line(message)
    print_warning(_RESTORE_HINT)


@app.command("remove-missing")
def remove_missing_photos() -> None:
    """Remove the photos whose files are missing. Offline drives are skipped."""
    with open_library() as library:
        changes = removal.remove_missing_photos(library)
    print_line(f"Removed {format_count(len(changes.photo_ids), 'missing photo')} from the library.")
    if changes:
        print_warning(_RESTORE_HINT)
