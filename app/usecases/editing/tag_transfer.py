"""Resolve uncertain matches: transfer a missing photo's tags to the new photo, or decline."""

from collections.abc import Collection

from sqlalchemy import Connection

from app.catalog import file_errors
from app.catalog.assignments.decisions import set_decisions
from app.catalog.change_set import ChangeSet
from app.catalog.photos import file_queries, raw_pairs, uncertain_matches
from app.catalog.removal.steps import Removal, record_removal
from app.usecases.formatting import format_count
from app.usecases.library import Library


def transfer_tags(library: Library, photo_ids: Collection[int]) -> ChangeSet:
    """Replace the missing match of each of `photo_ids` with that photo, as one undo step.

    The photo receives the missing photo's decisions where it has none of its own, and a positive
    decision for each of its file keywords that it lacks.
    """
    with library.catalog.write() as connection:
        requested_ids = {*photo_ids, *raw_pairs.get_raw_ids(connection, photo_ids)}
        target_ids = {
            match.source_id: raw_pairs.resolve_primary_id(connection, match.photo_id)
            for match in uncertain_matches.list_uncertain_matches(connection)
            if match.photo_id in requested_ids
        }
        if not target_ids:
            return ChangeSet()
        return record_removal(
            connection,
            f"Transfer the tags of {format_count(len(target_ids), 'photo')}",
            Removal({*target_ids, *raw_pairs.get_raw_ids(connection, target_ids)}),
            target_ids,
            lambda: _transfer_keywords(connection, target_ids),
        )


def _transfer_keywords(connection: Connection, target_ids: dict[int, int]) -> None:
    photo_ids = set(target_ids.values())
    keywords = {
        (target_ids[source_id], tag_id)
        for source_id, tag_id in file_queries.get_file_keywords(connection, target_ids)
    }
    keywords -= file_queries.get_file_keywords(connection, photo_ids)
    keywords -= file_queries.get_decisions(connection, photo_ids).keys()
    set_decisions(connection, ((photo_id, tag_id, True) for photo_id, tag_id in keywords))


def dismiss_reports(library: Library, photo_ids: Collection[int]) -> ChangeSet:
    """Delete the uncertain matches and the conflict reports of `photo_ids`. No tag changes."""
    with library.catalog.write() as connection:
        file_ids = {*photo_ids, *raw_pairs.get_raw_ids(connection, photo_ids)}
        row_count = uncertain_matches.delete_uncertain_matches(connection, file_ids)
        row_count += file_errors.delete_photo_errors(connection, photo_ids, "conflict")
    return ChangeSet(file_errors=bool(row_count))
