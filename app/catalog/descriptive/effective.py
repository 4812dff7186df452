"""The effective descriptive values, which searches and views read.

They are derived from `file_metadata` and `metadata_decisions`, and stored in `photo_metadata` and
`photos.taken`. Call `refresh_metadata` after a change to either source or to a RAW pairing.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import batched
from typing import Any

from sqlalchemy import Connection, delete, select

from app.catalog.database.bulk_sql import insert_rows, is_in
from app.catalog.descriptive.merge import MergedValues
from app.catalog.places.repository import refresh_places
from app.catalog.schema import file_metadata, metadata_decisions, photo_metadata, photos
from app.catalog.search.fields.words import store_caption_words
from app.descriptive import PhotoMetadata

_BATCH_SIZE = 5000
_NO_METADATA = PhotoMetadata()


def get_photo_metadata(
    connection: Connection, photo_ids: Collection[int]
) -> dict[int, PhotoMetadata]:
    """Return the effective values of each of `photo_ids`."""
    query = select(photo_metadata.c.photo_id, *photo_metadata.c[PhotoMetadata._fields])
    rows = connection.execute(query.where(is_in(photo_metadata.c.photo_id, photo_ids)))
    return dict.fromkeys(photo_ids, _NO_METADATA) | {
        photo_id: PhotoMetadata._make(values) for photo_id, *values in rows
    }


def get_metadata_decisions(
    connection: Connection, photo_ids: Collection[int]
) -> dict[int, dict[str, str]]:
    """Return the decided values by field, for those of `photo_ids` that have any."""
    query = select(*metadata_decisions.c["photo_id", "field", "value"])
    decisions: dict[int, dict[str, str]] = {}
    for photo_id, field, value in connection.execute(
        query.where(is_in(metadata_decisions.c.photo_id, photo_ids))
    ):
        decisions.setdefault(photo_id, {})[field] = value
    return decisions


def refresh_metadata(connection: Connection, photo_ids: Collection[int]) -> set[int]:
    """Recompute the values of `photo_ids`. Return the ids whose capture time changed."""
    redated_ids = set()
    for batch in batched(sorted(photo_ids), _BATCH_SIZE, strict=False):
        redated_ids |= _refresh_batch(connection, batch)
    return redated_ids


def insert_new_metadata(connection: Connection, merged_by_id: Mapping[int, MergedValues]) -> None:
    """Store the values of photos that were just inserted, and so have no decision or pair."""
    rows = {photo_id: _build_row(merged) for photo_id, merged in merged_by_id.items()}
    _store_rows(connection, rows, outdated_ids=())
    refresh_places(connection, rows, previous_rows={}, decisions={})


def _refresh_batch(connection: Connection, photo_ids: Collection[int]) -> set[int]:
    query = select(
        *photos.c["id", "primary_id", "taken", "original_time"], file_metadata.c.merged
    ).outerjoin_from(photos, file_metadata)
    files = connection.execute(query.where(is_in(photos.c.id, photo_ids))).all()
    raw_values = defaultdict(list)
    for raw in connection.execute(query.where(is_in(photos.c.primary_id, photo_ids))):
        raw_values[raw.primary_id].append(_load_merged_values(raw))
    decisions = get_metadata_decisions(connection, photo_ids)
    rows, new_times = {}, []
    for file in files:
        merged = _load_merged_values(file)
        for values in raw_values.get(file.id, ()):
            for field, (value, rank) in values.items():
                own_value, own_rank = merged.get(field, (None, 0))
                if (rank, bool(value)) > (own_rank, bool(own_value)):
                    merged[field] = [value, rank]
        merged |= {field: [value] for field, value in decisions.get(file.id, {}).items()}
        if file.primary_id:
            decisions.pop(file.id, None)
        rows[file.id] = _NO_METADATA if file.primary_id else _build_row(merged)
        if (time := merged.get("taken", [None])[0] or None) != file.taken:
            new_times.append((time, file.id))
    stored_rows = get_photo_metadata(connection, rows)
    refresh_places(connection, rows, stored_rows, decisions)
    rows = {photo_id: row for photo_id, row in rows.items() if row != stored_rows[photo_id]}
    _store_rows(connection, rows, outdated_ids=rows)
    if new_times:
        connection.exec_driver_sql("UPDATE photos SET taken = ? WHERE id = ?", new_times)
    return {photo_id for _, photo_id in new_times}


def _load_merged_values(file: Any) -> MergedValues:
    """Parse the `merged` column. A file that no scan has read since the upgrade has only a time."""
    return json.loads(file.merged) if file.merged else {"taken": [file.original_time, 0]}


def _build_row(merged: MergedValues) -> PhotoMetadata:
    values = {field: entry[0] for field, entry in merged.items() if entry[0]}
    if "position" in values:
        values["latitude"], values["longitude"] = values["position"]
    if "rating" in values:
        values["rating"] = int(values["rating"])
    return PhotoMetadata._make(map(values.get, PhotoMetadata._fields))


def _store_rows(
    connection: Connection, rows: Mapping[int, PhotoMetadata], outdated_ids: Collection[int]
) -> None:
    """Delete the rows of `outdated_ids`, then insert those of `rows` that have any value."""
    if outdated_ids:
        is_outdated = is_in(photo_metadata.c.photo_id, outdated_ids)
        connection.execute(delete(photo_metadata).where(is_outdated))
    store_caption_words(connection, rows)
    insert_rows(
        connection,
        photo_metadata,
        ("photo_id", *PhotoMetadata._fields),
        ((photo_id, *row) for photo_id, row in rows.items() if row != _NO_METADATA),
    )
