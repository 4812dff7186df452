"""Listing and relinking the library's roots."""

import os
from dataclasses import dataclass
from pathlib import Path

from app.catalog.change_set import ChangeSet
from app.catalog.file_errors import delete_file_errors, list_file_errors
from app.catalog.photos import directories, nested_roots
from app.catalog.photos.directories import Root
from app.files.volumes import get_directory_identity
from app.path_normalization import canonicalize_path
from app.usecases.job import Job
from app.usecases.library import Library
from app.usecases.scanning.file_probe import probe_files
from app.usecases.scanning.root_status import refresh_root_status
from app.usecases.scanning.scanner import scan_library
from app.usecases.scanning.scope import find_root
from app.usecases.scanning.summary import ScanSummary
from engine.errors import TagwrightError


@dataclass(frozen=True, slots=True)
class RootInfo:
    """A root and its file counts. `picked` means that only individual files in it were added."""

    id: int
    path: str
    offline: bool
    picked: bool
    photo_count: int
    missing_count: int


def list_roots(library: Library) -> list[RootInfo]:
    """Refresh the online status of the roots and return them."""
    roots, _ = refresh_root_status(library)
    with library.catalog.read() as connection:
        file_counts = [directories.count_files(connection, root.id) for root in roots]
    return [
        RootInfo(root.id, root.path, root.offline, root.picked, counts.present, counts.missing)
        for root, counts in zip(roots, file_counts, strict=True)
    ]


def resolve_root(library: Library, path_or_id: str) -> RootInfo:
    """Return the root with this path, or with this id, which is needed if drives share a path."""
    roots, path = list_roots(library), canonicalize_path(Path(path_or_id))
    # The root of an unplugged drive may have the path of the link that leads to it.
    paths = path, os.path.abspath(path_or_id)  # noqa: PTH100
    matches = [root for root in roots if root.path in paths]
    matches = matches or [root for root in roots if str(root.id) == path_or_id]
    if len(matches) > 1:
        choices = " or ".join(
            f"{root.id} ({'offline' if root.offline else 'online'})" for root in matches
        )
        raise TagwrightError(f"Several drives have been at {path}. Give a number: {choices}.")
    if not matches:
        raise TagwrightError(
            f"{path} is not one of the library's folders. 'tagwright folders list' shows them."
        )
    return matches[0]


def relink_root(library: Library, root_id: int, new_path: Path) -> Job[ScanSummary]:
    """Change the path of a root to `new_path`, and scan it there."""
    roots, changes = refresh_root_status(library)
    root, path = _get_root(roots, root_id), canonicalize_path(new_path)
    if (volume := get_directory_identity(path)) is None:
        raise TagwrightError(f"There is no folder {path}. Check the spelling of the path.")
    probe = probe_files(library, root.id, path)
    if probe.sample_count and not probe.existing_count:
        raise TagwrightError(
            f"The photos of {root.path} are not in {path}. Choose the folder that now contains "
            "them. If they have been rearranged, scan their new folder instead."
        )
    other_roots = [other for other in roots if other.id != root_id]
    with library.catalog.write() as connection:
        for error in list_file_errors(connection, root_id):
            delete_file_errors(connection, [error.path], error.kind)
        if match := find_root(other_roots, path, include_picked=root.picked):
            directories.merge_root(connection, root_id, match.root.id, match.relative_path)
        else:
            directories.update_root(connection, root_id, path=path, volume=volume, offline=False)
            # Absorb files that were added individually from the new path.
            if match := find_root(other_roots, path):
                nested_roots.absorb_root(connection, match.root, root_id, "")
    yield changes | ChangeSet(directories=True, all_photos=True, file_errors=True)
    return (yield from scan_library(library, [] if root.picked else [Path(path)]))


def _get_root(roots: list[Root], root_id: int) -> Root:
    for root in roots:
        if root.id == root_id:
            return root
    raise TagwrightError("That folder is no longer in the library.")
