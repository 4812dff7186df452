"""Records writes in the catalog, so that no scan takes them for another program's edits."""

from collections.abc import Sequence
from typing import cast

from sqlalchemy import Connection

from app.catalog.assignments import keyword_snapshots
from app.catalog.assignments.decisions import get_time_ms
from app.catalog.assignments.keyword_snapshots import INCONSISTENT_DIGEST, DiskState
from app.catalog.descriptive.file_values import record_written_values
from app.catalog.file_errors import delete_file_errors, record_file_error
from app.catalog.photos.file_queries import get_failed_write_paths
from app.descriptive import CARRIERS, Carrier, FileValues
from app.files.keywords.fields import LONG_CARRIER, get_keyword_key
from app.files.keywords.snapshot import Snapshot
from app.files.xmp.write_records import WriteFailure, WriteResult, Written
from app.usecases.xmp.file_state import FileState
from app.usecases.xmp.targets import Target

type Outcome = tuple[Target, WriteResult]


def record_pending_writes(connection: Connection, targets: Sequence[Target]) -> None:
    """Record `targets` before they are written, for a concurrent scan or one after a crash."""
    targets = [target for target in targets if target.request and target.request.fields is not None]
    snapshots = _load_snapshots(connection, targets)
    for target in targets:
        state, plan = target.state, target.plan
        snapshot = snapshots[state.file_id]
        snapshot.pending[target.carrier] = plan.fields
        snapshot.tag_ids |= plan.tag_ids
        old_regions = snapshot.unnamed_regions.get(target.carrier, [])
        snapshot.set_unnamed_regions(target.carrier, (*old_regions, *plan.regions.unnamed_regions))
        held_keys = {
            get_keyword_key(keyword)
            for name, carrier in state.carriers.items()
            if name not in snapshot.orphaned
            for keyword in carrier.get_keywords()
        }
        new_keys = set(map(get_keyword_key, plan.keywords)) - held_keys
        snapshot.introduced = sorted(new_keys.union(snapshot.introduced))
    _store_snapshots(connection, snapshots)


def record_pending_values(connection: Connection, outcomes: Sequence[Outcome]) -> None:
    """As `record_pending_writes`, for the descriptive values of results not yet on disk."""
    snapshots = _load_snapshots(connection, [target for target, _ in outcomes])
    for target, result in outcomes:
        if isinstance(result, Written) and target.carrier in CARRIERS:
            pending_values = snapshots[target.state.file_id].pending_values
            pending_values[target.carrier] = result.values
    _store_snapshots(connection, snapshots)


def record_finished_writes(connection: Connection, outcomes: Sequence[Outcome]) -> None:
    """Make what was written the base of the next merge."""
    snapshots = _load_snapshots(connection, [target for target, _ in outcomes])
    values_by_file: dict[int, FileValues] = {}
    time_ms = get_time_ms()
    for target, result in outcomes:
        state = target.state
        snapshot = snapshots[state.file_id]
        snapshot.pending.pop(target.carrier, None)
        snapshot.pending_values.pop(cast(Carrier, target.carrier), None)
        if not isinstance(result, WriteFailure):
            snapshot.orphaned = [name for name in snapshot.orphaned if name != target.carrier]
            snapshot.set_unnamed_regions(target.carrier, target.plan.regions.unnamed_regions)
        if not isinstance(result, Written):
            continue
        snapshot.record_write(target.carrier, result.fields, time_ms)
        removed_keys = set(map(get_keyword_key, target.plan.removed))
        snapshot.introduced = [key for key in snapshot.introduced if key not in removed_keys]
        snapshot.written_time = state.values.get("taken") or snapshot.written_time
        if target.carrier in CARRIERS:
            values_by_file.setdefault(state.file_id, {})[target.carrier] = result.values
    _store_snapshots(connection, snapshots)
    record_written_values(connection, values_by_file)
    _record_sidecar_states(connection, outcomes)


def _record_sidecar_states(connection: Connection, outcomes: Sequence[Outcome]) -> None:
    """Update `FileStat.sidecar_state`, so that the next scan need not read the photos again."""
    stored = keyword_snapshots.get_sidecar_states(
        connection, {target.state.file_id for target, _ in outcomes}
    )
    new_states: dict[int, str] = {}
    for target, result in outcomes:
        if not (isinstance(result, Written) and result.content and result.new_state):
            continue
        file_id, old_state = target.state.file_id, result.content.old_state
        text = new_states.get(file_id) or stored.get(file_id) or ""
        sidecar_text, separator, takeout_state = text.partition("+")
        states = sidecar_text.split()
        if old_state is None and result.new_state not in states:
            states.insert(0 if target.carrier == LONG_CARRIER else len(states), result.new_state)
        elif old_state in states:
            states[states.index(old_state)] = result.new_state
        new_states[file_id] = " ".join(states) + separator + takeout_state
    keyword_snapshots.store_sidecar_states(connection, new_states)


def record_file_states(
    connection: Connection, states: Sequence[FileState], outcomes: Sequence[Outcome]
) -> bool:
    """Record which of `states` are up to date, and their errors. Return whether errors changed."""
    failures = [(target, result) for target, result in outcomes if isinstance(result, WriteFailure)]
    failed_ids = {target.state.file_id for target, _ in failures}
    suggested_ids = get_written_suggestion_ids(outcomes)
    disk_states, metadata_digests = {}, {}
    for state in states:
        if (file_id := state.file_id) in failed_ids:
            disk_states[file_id] = DiskState(INCONSISTENT_DIGEST)
            continue
        digest = state.tag_map.compute_digest(state.tags.confirmed_ids)
        disk_states[file_id] = DiskState(digest, suggested_ids.get(file_id, ()))
        if state.metadata_digest:
            metadata_digests[file_id] = state.metadata_digest
    keyword_snapshots.store_disk_states(connection, disk_states)
    keyword_snapshots.store_metadata_digests(connection, metadata_digests)
    old_paths = get_failed_write_paths(connection, {state.row.photo_id for state in states})
    delete_file_errors(connection, old_paths, "write")
    for target, failure in failures:
        photo_id = target.state.row.photo_id
        record_file_error(
            connection, target.path, "write", failure.error_message, photo_id=photo_id
        )
    return bool(old_paths or failures)


def get_written_suggestion_ids(outcomes: Sequence[Outcome]) -> dict[int, set[int]]:
    """Return, by file id, the tags that the file's XMP has as suggestions."""
    suggested_ids: dict[int, set[int]] = {}
    for target, _ in outcomes:
        for suggestion in target.plan.suggestions:
            if tag_id := target.plan.tag_ids.get(get_keyword_key(suggestion.levels)):
                suggested_ids.setdefault(target.state.file_id, set()).add(tag_id)
    return suggested_ids


def _load_snapshots(connection: Connection, targets: Sequence[Target]) -> dict[int, Snapshot]:
    """Load the current snapshots, which a concurrent scan may have changed since the plan."""
    file_ids = {target.state.file_id for target in targets}
    stored = keyword_snapshots.get_snapshots(connection, file_ids)
    return {file_id: Snapshot.from_json(stored.get(file_id)) for file_id in file_ids}


def _store_snapshots(connection: Connection, snapshots: dict[int, Snapshot]) -> None:
    texts = {file_id: snapshot.to_json() for file_id, snapshot in snapshots.items()}
    keyword_snapshots.store_snapshots(connection, texts)
