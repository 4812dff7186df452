"""Moves photos to the system's trash, with their paired files and sidecars. Nothing is deleted."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from app.catalog.photos import raw_pairs, repository
from app.catalog.photos.repository import StoredPhoto
from app.files.walker import DirectoryListing, join_path, list_directory
from app.usecases.editing.removal import remove_photos
from app.usecases.job import Job
from app.usecases.library import Library
from engine.events import Phase, Progress

#: Moves the file at a path to the trash, or raises `OSError` and leaves it in place.
type TrashFunction = Callable[[str], None]


class TrashEntry(NamedTuple):
    """One photo. `file_paths` has the listed file first, and then the files paired with it."""

    photo_id: int
    file_paths: tuple[str, ...]


@dataclass(slots=True)
class TrashPlan:
    entries: list[TrashEntry] = field(default_factory=list)
    #: The files that use each sidecar. It is moved only after all of them.
    sidecar_owners: dict[str, set[str]] = field(default_factory=dict)
    #: The size of the photo files in bytes.
    size: int = 0
    #: One line for each photo that cannot be moved, with the cause.
    skipped: list[str] = field(default_factory=list)

    @property
    def paths(self) -> list[str]:
        """Every file that would be moved, sorted."""
        photo_paths = (path for entry in self.entries for path in entry.file_paths)
        return sorted([*photo_paths, *self.sidecar_owners])


@dataclass(slots=True)
class TrashResult:
    photo_count: int = 0
    #: One line for each file that stayed in place, with the cause.
    failures: list[str] = field(default_factory=list)


def plan_trash(library: Library, photo_ids: Sequence[int]) -> TrashPlan:
    """List the files of `photo_ids`. A sidecar that a remaining photo also uses is left out."""
    files_by_photo: dict[int, list[StoredPhoto]] = {}
    with library.catalog.read() as connection:
        for photo in repository.get_photos_by_id(connection, photo_ids):
            files_by_photo[photo.id] = [photo]
        for raw in repository.get_photos_by_id(
            connection, raw_pairs.get_raw_ids(connection, photo_ids)
        ):
            if not raw.missing:
                files_by_photo[raw_pairs.resolve_primary_id(connection, raw.id)].append(raw)
    plan, listings = TrashPlan(), _ListingCache()
    for photo_id, files in files_by_photo.items():
        paths = tuple(join_path(file.root_path, file.directory, file.name) for file in files)
        obstacles = [
            f"{path}: {cause}"
            for path, file in zip(paths, files, strict=True)
            if (cause := _find_obstacle(file, listings))
        ]
        if obstacles:
            plan.skipped.append(obstacles[0])
        else:
            plan.entries.append(TrashEntry(photo_id, paths))
            plan.size += sum(file.size for file in files)
    planned_paths = {path for entry in plan.entries for path in entry.file_paths}
    for (root, directory), listing in listings.items():
        for sidecar_path, owners in _find_sidecar_owners(root, directory, listing).items():
            if owners <= planned_paths:
                plan.sidecar_owners[sidecar_path] = owners
    return plan


def trash_photos(
    library: Library, plan: TrashPlan, move_to_trash: TrashFunction
) -> Job[TrashResult]:
    """Carry out `plan`, and remove the moved photos from the library as one undo step.

    Their decisions pass to a remaining copy, and return if the files are restored and scanned.
    """

    def try_move(path: str) -> bool:
        try:
            move_to_trash(path)
        except OSError as error:
            result.failures.append(f"{path}: {error.strerror or error}")
            return False
        moved_paths.add(path)
        for sidecar_path in sidecars_by_owner[path]:
            if plan.sidecar_owners[sidecar_path] <= moved_paths:
                try_move(sidecar_path)
        return True

    result, moved_ids = TrashResult(), []
    moved_paths: set[str] = set()
    sidecars_by_owner = defaultdict(list)
    for sidecar_path, owners in plan.sidecar_owners.items():
        for owner in owners:
            sidecars_by_owner[owner].append(sidecar_path)
    try:
        for number, entry in enumerate(plan.entries):
            yield Progress(Phase.TRASHING, "Moving to the trash", number, len(plan.entries))
            if try_move(entry.file_paths[0]):
                moved_ids.append(entry.photo_id)
                for paired_path in entry.file_paths[1:]:
                    try_move(paired_path)
    finally:  # Also after a cancellation, so that the catalog matches the disk.
        changes = remove_photos(library, moved_ids)
    yield changes
    result.photo_count = len(moved_ids)
    return result


class _ListingCache(dict[tuple[str, str], DirectoryListing]):
    """Directory listings by (root, relative path)."""

    def __missing__(self, key: tuple[str, str]) -> DirectoryListing:
        self[key] = list_directory(*key)
        return self[key]


def _find_obstacle(file: StoredPhoto, listings: _ListingCache) -> str | None:
    """Return why `file` must stay, unless it is on disk as the user saw it in the library."""
    if file.offline:
        return "its drive is offline"
    listing = listings[file.root_path, file.directory]
    if file.missing or (file_stat := listing.photos.get(file.name)) is None:
        return listing.error_message or "the file is missing"
    if (file_stat.size, file_stat.mtime_ns) != (file.size, file.mtime_ns):
        return "the file has changed since the last scan"
    return None


def _find_sidecar_owners(
    root: str, directory: str, listing: DirectoryListing
) -> dict[str, set[str]]:
    """Return the paths of the photos in `listing` that use each XMP or Google Takeout file."""
    owners = defaultdict(set)
    for photo_name, file_stat in listing.photos.items():
        for name in filter(None, (*file_stat.sidecar_names, file_stat.takeout_name)):
            owners[join_path(root, directory, name)].add(join_path(root, directory, photo_name))
    return owners
