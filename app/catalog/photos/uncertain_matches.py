"""New photos that may be heavily edited versions of missing ones. The user decides."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, delete, exists, or_, select

from app.catalog.database.bulk_sql import insert_rows, is_in
from app.catalog.photo_tables import LABEL_TABLES
from app.catalog.photos.queries import get_photo_paths
from app.catalog.photos.raw_pairs import get_stem
from app.catalog.schema import photos, uncertain_matches

_COLUMNS = photos.c["id", "folder_id", "name", "original_time"]


class UncertainMatch(NamedTuple):
    """The present photo `photo_id` may be the missing photo `source_id`."""

    photo_id: int
    path: str
    source_id: int
    source_path: str

    def format_message(self) -> str:
        source = "the photo that it replaced" if self.path == self.source_path else self.source_path
        return f"This may be an edited version of {source}, whose tags it does not have"


def record_uncertain_matches(
    connection: Connection, missing_ids: Collection[int], max_existing_id: int
) -> list[UncertainMatch]:
    """Match the labeled ones of `missing_ids` with photos whose id exceeds `max_existing_id`.

    A match has the same stem in the same directory, or is the only new photo with that name. A
    capture time that the missing photo did not have rules it out: an editor does not add one.
    """
    is_labeled = or_(*(exists().where(table.c.photo_id == photos.c.id) for table in LABEL_TABLES))
    query = select(*_COLUMNS).where(photos.c.primary_id.is_(None)).order_by(photos.c.id)
    sources = connection.execute(
        query.where(is_in(photos.c.id, missing_ids), photos.c.missing, is_labeled)
    ).all()
    if not sources:
        return []
    new_photos = defaultdict(list)
    for new in connection.execute(query.where(photos.c.id > max_existing_id, ~photos.c.missing)):
        for key in ((new.folder_id, new.name), (new.folder_id, get_stem(new.name), None), new.name):
            new_photos[key].append(new)
    source_ids = {}
    for source in sources:
        directory_id, name = source.folder_id, source.name
        for key in ((directory_id, name), (directory_id, get_stem(name), None), name):
            candidates = [
                new for new in new_photos[key] if new.original_time in (None, source.original_time)
            ]
            if len(candidates) == 1:
                source_ids[candidates[0].id] = source.id
                break
    insert_rows(
        connection, uncertain_matches, ("photo_id", "source_id"), source_ids.items(), "REPLACE"
    )
    return [match for match in list_uncertain_matches(connection) if match.photo_id in source_ids]


def list_uncertain_matches(connection: Connection) -> list[UncertainMatch]:
    """Return, sorted by path, the matches whose photo is present and whose source is missing."""
    source = photos.alias()
    query = select(uncertain_matches.c.photo_id, uncertain_matches.c.source_id).where(
        photos.c.id == uncertain_matches.c.photo_id,
        source.c.id == uncertain_matches.c.source_id,
        ~photos.c.missing,
        source.c.missing,
    )
    pairs = connection.execute(query).all()
    photo_ids = list({photo_id for pair in pairs for photo_id in pair})
    paths = dict(zip(photo_ids, get_photo_paths(connection, photo_ids), strict=True))
    matches = (
        UncertainMatch(photo_id, paths[photo_id], source_id, paths[source_id])
        for photo_id, source_id in pairs
    )
    return sorted(matches, key=lambda match: match.path)


def delete_uncertain_matches(connection: Connection, photo_ids: Collection[int]) -> int:
    """Delete the matches of the present photos `photo_ids`, and return the count."""
    return connection.execute(
        delete(uncertain_matches).where(is_in(uncertain_matches.c.photo_id, photo_ids))
    ).rowcount
