"""The list of files that could not be read or written, or that need a decision."""

from sqlalchemy import Connection

from app.catalog import file_errors
from app.catalog.change_set import ChangeSet
from app.catalog.file_errors import FileError
from app.catalog.photos.repository import get_photos_by_id
from app.catalog.photos.uncertain_matches import list_uncertain_matches
from app.usecases.library import Library
lazy from app.catalog.photos.queries import PhotoRow


def list_file_errors(library: Library) -> list[FileError]:
    """Return the uncertain matches, as errors of the kind "match", and then the stored errors."""
    with library.catalog.read() as connection:
        matches = [
            FileError(match.path, "match", match.format_message(), match.photo_id)
            for match in list_uncertain_matches(connection)
        ]
        return matches + file_errors.list_file_errors(connection)


def clear_file_errors(library: Library) -> ChangeSet:
    """Delete all file errors, so that the next scan and tagging run retry each file."""
    with library.catalog.write() as connection:
        return ChangeSet(file_errors=bool(file_errors.delete_all_file_errors(connection)))


def record_decode_error(connection: Connection, row: PhotoRow, error_message: str) -> None:
    """Record a permanent decode failure, so that the photo is skipped until its file changes.

    Do nothing if the photo's content hash has changed since `row` was read.
    """
    photos = get_photos_by_id(connection, [row.id])
    if any(photo.content_hash == row.content_hash for photo in photos):
        file_errors.record_file_error(
            connection, row.path, "decode", error_message, photo_id=row.id
        )
