"""Stores each file's keyword snapshot, and finds the photos whose XMP is out of date.

A `file_id` is the `photos.id` of one file. `app.files.keywords.snapshot` defines the JSON.
"""

import json
import zlib
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, case, exists, func, literal_column, select, update

from app.catalog.assignments.precedence import CONFIRMED_SOURCES, select_assignments
from app.catalog.database.bulk_sql import fetch_mapping, is_in
from app.catalog.schema import (
    decisions,
    face_decisions,
    keyword_snapshots,
    metadata_decisions,
    photo_metadata,
    photos,
)
from app.catalog.tags.repository import load_tree
from app.catalog.tags.tree import casefold_path

#: The digest of a file whose fields disagree. No set of tags has it.
INCONSISTENT_DIGEST = -1

_PRIMARY_ID = func.coalesce(photos.c.primary_id, photos.c.id)
_METADATA_DIGEST = func.json_array(
    *photo_metadata.c["rating", "flag", "label", "title", "caption"],
    select(metadata_decisions.c.value)
    .where(metadata_decisions.c.photo_id == _PRIMARY_ID, metadata_decisions.c.field == "taken")
    .scalar_subquery(),
    select(func.group_concat(func.json_array(face_decisions.c.box, face_decisions.c.tag_id)))
    .where(face_decisions.c.photo_id == _PRIMARY_ID, face_decisions.c.tag_id.is_not(None))
    .scalar_subquery(),
)
_PHOTOS_WITH_METADATA = photos.outerjoin(photo_metadata, photo_metadata.c.photo_id == _PRIMARY_ID)


class DiskState(NamedTuple):
    """What a file's sidecars hold or, if it has none, the file itself."""

    #: The sum of `compute_tag_digest` over the tags, or `INCONSISTENT_DIGEST`.
    tag_digest: int = 0
    suggested_ids: Collection[int] = ()


def compute_tag_digest(exported_path: str) -> int:
    return zlib.crc32(casefold_path(exported_path.split("|")).encode())


def get_snapshots(connection: Connection, file_ids: Collection[int]) -> dict[int, str | None]:
    """Return the JSON by file id: None for a file that was last read by a release without one."""
    query = select(keyword_snapshots.c.photo_id, keyword_snapshots.c.snapshot)
    return fetch_mapping(connection, query.where(is_in(keyword_snapshots.c.photo_id, file_ids)))


def store_snapshots(connection: Connection, snapshots: Mapping[int, str]) -> None:
    if snapshots:
        connection.exec_driver_sql(
            "INSERT INTO keyword_snapshots (photo_id, snapshot) SELECT id, ?2 FROM photos "
            "WHERE id = ?1 ON CONFLICT (photo_id) DO UPDATE SET snapshot = ?2",
            list(snapshots.items()),
        )


def store_disk_states(connection: Connection, states: Mapping[int, DiskState]) -> None:
    rows = [
        (file_id, digest, json.dumps(sorted(suggested_ids)) if suggested_ids else None)
        for file_id, (digest, suggested_ids) in states.items()
    ]
    if rows:
        connection.exec_driver_sql(
            "UPDATE keyword_snapshots SET tag_digest = ?2, suggested_ids = ?3 WHERE photo_id = ?1 "
            "AND (tag_digest IS NOT ?2 OR suggested_ids IS NOT ?3)",
            rows,
        )


def get_metadata_digests(connection: Connection, file_ids: Collection[int]) -> dict[int, str]:
    """Return a digest of the current descriptive values for each of `file_ids` that needs one."""
    query = select(photos.c.id, _METADATA_DIGEST).select_from(_join_snapshots())
    return fetch_mapping(connection, query.where(is_in(photos.c.id, file_ids), _is_tracked()))


def store_metadata_digests(connection: Connection, digests: Mapping[int, str]) -> None:
    """Record that the files' XMP has the values of `digests`, from `get_metadata_digests`."""
    if digests:
        connection.exec_driver_sql(
            "INSERT INTO keyword_snapshots (photo_id, tag_digest, metadata_digest, snapshot) "
            "SELECT id, 0, ?2, '{}' FROM photos WHERE id = ?1 "
            "ON CONFLICT (photo_id) DO UPDATE SET metadata_digest = ?2",
            list(digests.items()),
        )


def get_sidecar_states(connection: Connection, file_ids: Collection[int]) -> dict[int, str | None]:
    query = select(photos.c.id, photos.c.sidecars).where(is_in(photos.c.id, file_ids))
    return fetch_mapping(connection, query)


def store_sidecar_states(connection: Connection, states: Mapping[int, str]) -> None:
    if states:
        connection.exec_driver_sql(
            "UPDATE photos SET sidecars = ?2 WHERE id = ?1", list(states.items())
        )


def invalidate_file_states(connection: Connection, file_ids: Iterable[int]) -> None:
    """Make the next scan read `file_ids`, whatever their sizes and times."""
    connection.execute(update(photos).where(is_in(photos.c.id, file_ids)).values(ctime_ns=-1))


def select_unwritten_photos(connection: Connection) -> list[Select[Any]]:
    """Build queries for the photos whose tags or decided values differ from those on disk."""
    tree, snapshot = load_tree(connection), keyword_snapshots.c
    digests_json = json.dumps(
        {tag_id: compute_tag_digest(path) for tag_id, path in tree.get_exported_paths().items()}
    )
    entries = func.json_each(digests_json).table_valued("key", "value")
    digests = select((entries.c.key + 0).label("tag_id"), entries.c.value.label("digest")).cte()
    digests = digests.prefix_with("MATERIALIZED")
    assignments = select_assignments(connection, sources=CONFIRMED_SOURCES)
    expected = (
        select(assignments.c.photo_id, func.sum(digests.c.digest.distinct()).label("digest"))
        .join_from(assignments, digests, digests.c.tag_id == assignments.c.tag_id)
        .group_by(assignments.c.photo_id)
        .subquery()
    )
    # The digest of a file that has not been read since the upgrade is null, and matches nothing.
    actual_digest = case((snapshot.photo_id.is_(None), 0), else_=snapshot.tag_digest)
    files = photos.outerjoin(keyword_snapshots, snapshot.photo_id == photos.c.id)
    suggested_ids: Select[Any] = select(literal_column("value")).select_from(
        func.json_each(snapshot.suggested_ids)
    )
    has_rejected_suggestion = exists().where(
        decisions.c.photo_id == _PRIMARY_ID,
        ~decisions.c.yes,
        decisions.c.tag_id.in_(suggested_ids.correlate(keyword_snapshots)),
    )
    present_ids = select(_PRIMARY_ID).where(~photos.c.missing)
    return [
        present_ids.select_from(
            files.outerjoin(expected, expected.c.photo_id == _PRIMARY_ID)
        ).where(
            (func.coalesce(expected.c.digest, 0) != actual_digest)
            | (snapshot.suggested_ids.is_not(None) & has_rejected_suggestion)
        ),
        present_ids.select_from(_join_snapshots()).where(
            _is_tracked(), snapshot.metadata_digest.is_distinct_from(_METADATA_DIGEST)
        ),
    ]


def _join_snapshots() -> Any:
    on_clause = keyword_snapshots.c.photo_id == photos.c.id
    return _PHOTOS_WITH_METADATA.outerjoin(keyword_snapshots, on_clause)


def _is_tracked() -> Any:
    """Build the test that a file's descriptive values or faces have, or have had, a decision."""
    decided_ids = select(metadata_decisions.c.photo_id).where(metadata_decisions.c.field != "place")
    named_ids = select(face_decisions.c.photo_id).where(face_decisions.c.tag_id.is_not(None))
    return keyword_snapshots.c.metadata_digest.is_not(None) | _PRIMARY_ID.in_(
        decided_ids.union(named_ids)
    )
