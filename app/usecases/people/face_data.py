"""Refreshes and deletes the library's face data."""

import shutil

from sqlalchemy import Connection

from app.catalog.change_set import ChangeSet
from app.catalog.database.backups import list_backups
from app.catalog.settings import read_settings, write_settings
from app.usecases.library import Library
from engine.errors import TagwrightError
lazy from app.catalog.faces.erasure import erase_face_data
lazy from app.catalog.faces.labeling import clear_labels, update_labels
lazy from app.catalog.faces.repository import reset_faces


def refresh_people(library: Library) -> ChangeSet:
    """Match the faces that scans and detection have affected. Do nothing while faces are off."""
    with library.catalog.read() as connection:
        if not read_settings(connection).faces:
            return ChangeSet()
    with library.catalog.write() as connection:
        return refresh_labels(connection)


def refresh_labels(connection: Connection) -> ChangeSet:
    """`refresh_people` within a write transaction."""
    return update_labels(connection) if read_settings(connection).faces else ChangeSet()


def delete_face_data(library: Library) -> ChangeSet:
    """Turn faces off, and erase them from the catalog, its backups and the cache. No undo.

    The photos keep their people's tags.
    """
    with library.catalog.write() as connection:
        write_settings(connection, faces=False)
        changes = clear_labels(connection)
        reset_faces(connection, None)
    erase_face_data(library.catalog.path)
    shutil.rmtree(library.directories.face_crops, ignore_errors=True)
    messages = []
    for backup in list_backups(library.directories.backups):
        try:
            erase_face_data(backup.path)
        except TagwrightError:
            messages.append(
                f"Cannot change the backup {backup.path}. Delete it to erase its faces."
            )
    return changes | ChangeSet(settings=True, all_photos=True, messages=tuple(messages))
