"""Lists people and faces."""

from pathlib import Path

from app.catalog.faces.records import Face, Person
from app.catalog.settings import read_settings
from app.usecases.editing.stale_files import get_current_photo_ids
from app.usecases.job import Job
from app.usecases.library import Library
from app.usecases.people.naming import check_faces_enabled
from engine.errors import TagwrightError
lazy from app.catalog.faces import queries


def list_people(library: Library) -> list[Person]:
    """Return the tags that have a face, those with the most faces first."""
    with library.catalog.read() as connection:
        check_faces_enabled(connection)
        return queries.list_people(connection)


def list_people_if_enabled(library: Library) -> list[Person] | None:
    """As `list_people`, but None while face recognition is off."""
    with library.catalog.read() as connection:
        return queries.list_people(connection) if read_settings(connection).faces else None


def get_person_faces(library: Library, tag_id: int) -> list[Face]:
    """Return the person's matches, most confident first, and then their named faces."""
    with library.catalog.read() as connection:
        return queries.get_person_faces(connection, tag_id)


def get_ignored_faces(library: Library) -> list[Face]:
    return get_person_faces(library, 0)


def get_unnamed_groups(library: Library) -> list[list[Face]]:
    """Return the faces without a name or suggestion, by likely person. Largest group first."""
    with library.catalog.read() as connection:
        return queries.get_unnamed_groups(connection) if read_settings(connection).faces else []


def get_photo_faces(library: Library, photo_id: int) -> list[Face]:
    """Return the photo's faces, largest first; none while face recognition is off."""
    with library.catalog.read() as connection:
        if not read_settings(connection).faces:
            return []
        return queries.get_photo_faces(connection, [photo_id])[photo_id]


def get_faces_at(library: Library, path: Path) -> Job[list[Face]]:
    """Return the faces of the photo at `path`, largest first. Raise if it has none."""
    with library.catalog.read() as connection:
        check_faces_enabled(connection)
    if path.is_dir():
        raise TagwrightError(f"{path} is a folder. Give one photo.")
    photo_ids = yield from get_current_photo_ids(library, [path])
    if not (faces := get_photo_faces(library, photo_ids[0]) if photo_ids else []):
        raise TagwrightError(
            f"No face has been found in {path}. If the photo is new or has changed, run "
            "'tagwright tag'. The window's viewer can draw a face that was missed."
        )
    return faces
