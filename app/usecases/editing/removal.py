"""Remove photos and roots from the library. Each removal is one undo step, and modifies no file.

A removed photo's decisions pass to a copy that remains, and return when it is added again.
"""

from collections.abc import Callable, Collection

from sqlalchemy import Connection

from app.catalog.change_set import ChangeSet
from app.catalog.photos import directories, raw_pairs, repository
from app.catalog.removal.inheritance import find_remaining_copies
from app.catalog.removal.steps import Removal, get_removed_ids, record_removal
from app.files.thumbnail_cache import ThumbnailCache
from app.usecases.formatting import format_count
from app.usecases.library import Library
from engine.errors import TagwrightError


def remove_photos(library: Library, photo_ids: Collection[int]) -> ChangeSet:
    """Remove `photo_ids` and their paired RAW files. A scan adds a file that still exists again."""

    def plan_removal(connection: Connection) -> tuple[str, Removal]:
        stored_ids = [photo.id for photo in repository.get_photos_by_id(connection, photo_ids)]
        file_ids = {*stored_ids, *raw_pairs.get_raw_ids(connection, stored_ids)}
        return f"Remove {format_count(len(stored_ids), 'photo')}", Removal(file_ids)

    return _run_removal(library, plan_removal)


def remove_missing_photos(library: Library) -> ChangeSet:
    """Remove the photos whose files were missing at the last scan."""

    def plan_removal(connection: Connection) -> tuple[str, Removal]:
        file_ids = repository.get_missing_photo_ids(connection)
        return f"Remove {format_count(len(file_ids), 'missing photo')}", Removal(file_ids)

    return _run_removal(library, plan_removal)


def remove_root(library: Library, root_id: int) -> ChangeSet:
    """Remove a root and its photos. The roots that it absorbed remain, as `messages` reports."""

    def plan_removal(connection: Connection) -> tuple[str, Removal]:
        for root in directories.list_roots(connection):
            if root.id == root_id:
                return f"Remove the folder {root.path}", Removal(root_id=root_id)
        raise TagwrightError("That folder is no longer in the library.")

    return _run_removal(library, plan_removal)


def _run_removal(
    library: Library, plan_removal: Callable[[Connection], tuple[str, Removal]]
) -> ChangeSet:
    """Apply the removal that `plan_removal` returns with its label, and delete the thumbnails."""
    with library.catalog.write() as connection:
        label, removal = plan_removal(connection)
        if not removal.photo_ids and removal.root_id is None:
            return ChangeSet()
        photos = repository.get_photos_by_id(connection, get_removed_ids(connection, removal))
        # The copy of a missing photo inherited when the file was deleted, and may have been edited.
        missing_ids = {photo.id for photo in photos if photo.missing}
        target_ids = find_remaining_copies(connection, [photo.id for photo in photos])
        target_ids = {
            key: target_id for key, target_id in target_ids.items() if key not in missing_ids
        }
        changes = record_removal(connection, label, removal, target_ids)
        content_hashes = {photo.content_hash for photo in photos}
        used_hashes = repository.get_existing_content_hashes(
            connection, content_hashes, repository.get_max_photo_id(connection)
        )
    ThumbnailCache(library.directories.thumbnails).discard(content_hashes - used_hashes)
    return changes
