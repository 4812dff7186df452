"""Stores what each file and its sidecars say: the state of the three-way merge.

A `file_id` is the `photos.id` of one file. Each file of a RAW and JPEG pair has its own state.
"""

import json
from collections.abc import Collection, Mapping

from sqlalchemy import Connection, select

from app.catalog.assignments.decisions import get_time_ms
from app.catalog.database.bulk_sql import insert_rows, is_in
from app.catalog.descriptive.effective import insert_new_metadata, refresh_metadata
from app.catalog.descriptive.merge import MergeState, create_state, merge_state
from app.catalog.schema import file_metadata, photos
from app.descriptive import EXTERNAL_CARRIERS, FileValues

_encode_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def insert_file_values(connection: Connection, states: Mapping[int, MergeState]) -> None:
    """Store `states` by file id, for photos that were just inserted with their merged time."""
    _store_states(connection, states)
    insert_new_metadata(connection, {file_id: state.merged for file_id, state in states.items()})


def merge_file_values(connection: Connection, values_by_file: Mapping[int, FileValues]) -> set[int]:
    """Merge the values that were just read. Return the ids whose capture time changed.

    A carrier that `values_by_file` omits keeps its stored values.
    """
    if not values_by_file:
        return set()
    old_states, time_ms = load_states(connection, values_by_file), get_time_ms()
    new_states = {}
    for file_id, values in values_by_file.items():
        old_state = old_states.get(file_id)
        state = merge_state(old_state, values, time_ms) if old_state else create_state(values)
        if state != old_state:
            new_states[file_id] = state
    _store_states(connection, new_states)
    primary_ids = connection.scalars(
        select(photos.c.primary_id).where(is_in(photos.c.id, new_states))
    )
    return refresh_metadata(connection, {*values_by_file, *filter(None, primary_ids)})


def record_written_values(connection: Connection, values_by_file: Mapping[int, FileValues]) -> None:
    """Record what Tagwright wrote, so that the next scan does not take it for an edit."""
    states = _load_all_states(connection, values_by_file)
    new_states = {
        file_id: MergeState(base | values_by_file[file_id], merged)
        for file_id, (base, merged) in states.items()
    }
    _store_states(connection, new_states)


def inherit_sidecar_values(connection: Connection, source_id: int, target_id: int) -> None:
    """Give a file that replaces another the values from sidecars that did not come with it."""
    states = _load_all_states(connection, [source_id, target_id])
    if (source := states.get(source_id)) and (target := states.get(target_id)):
        inherited = {
            field: entry
            for field, entry in source.merged.items()
            if entry[1] > target.merged.get(field, [None, 0])[1]
        }
        sidecars = {key: source.base[key] for key in EXTERNAL_CARRIERS if key in source.base}
        state = MergeState(sidecars | target.base, target.merged | inherited)
        _store_states(connection, {target_id: state})
    refresh_metadata(connection, [target_id])


def load_states(connection: Connection, file_ids: Collection[int]) -> dict[int, MergeState]:
    query = select(*file_metadata.c["photo_id", "base", "merged"])
    rows = connection.execute(query.where(is_in(file_metadata.c.photo_id, file_ids)))
    return {
        file_id: MergeState(json.loads(base), json.loads(merged)) for file_id, base, merged in rows
    }


def _load_all_states(connection: Connection, file_ids: Collection[int]) -> dict[int, MergeState]:
    """Return a state for each of `file_ids` that is in the catalog, even if none is stored."""
    query = select(photos.c.id, photos.c.original_time).where(is_in(photos.c.id, file_ids))
    return {
        file_id: MergeState({}, {"taken": [original_time, 0]})
        for file_id, original_time in connection.execute(query)
    } | load_states(connection, file_ids)


def _store_states(connection: Connection, states: Mapping[int, MergeState]) -> None:
    rows = (
        (file_id, _encode_json(state.base), _encode_json(state.merged))
        for file_id, state in states.items()
        if state.merged or any(state.base.values())
    )
    insert_rows(connection, file_metadata, ("photo_id", "base", "merged"), rows, "REPLACE")
