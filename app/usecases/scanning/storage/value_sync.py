"""Stores the descriptive values of a batch of scanned files."""

from sqlalchemy import Connection

from app.catalog.descriptive import file_values
from app.catalog.descriptive.merge import MergeState, create_state
from app.descriptive import EXTERNAL_CARRIERS, FileValues


class ValueMerger:
    """Collects the values of each file, and writes them all in `flush`.

    Orphaned sidecars belong to another photo that had the file's path. They are recorded without
    being merged, so that only a later edit of them counts.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._new_states: dict[int, MergeState] = {}
        self._reread_values: dict[int, FileValues] = {}
        self._orphaned_values: dict[int, FileValues] = {}

    def add_new_file(self, file_id: int, state: MergeState) -> None:
        """Add a file that was just inserted, with its `state` from `create_file_state`."""
        self._new_states[file_id] = state

    def add_reread_file(
        self, file_id: int, values: FileValues, has_orphaned_sidecars: bool
    ) -> None:
        if has_orphaned_sidecars:
            self._orphaned_values[file_id] = values
        self._reread_values[file_id] = _omit_sidecars(values) if has_orphaned_sidecars else values

    def flush(self) -> bool:
        """Write the values. Return whether the capture time of an existing photo changed."""
        file_values.insert_file_values(self._connection, self._new_states)
        redated_ids = file_values.merge_file_values(self._connection, self._reread_values)
        if self._orphaned_values:
            file_values.record_written_values(self._connection, self._orphaned_values)
        return bool(redated_ids)


def create_file_state(values: FileValues, has_orphaned_sidecars: bool) -> MergeState:
    """Return the merge state of a file that is read for the first time."""
    if has_orphaned_sidecars:
        return MergeState(values, create_state(_omit_sidecars(values)).merged)
    return create_state(values)


def _omit_sidecars(values: FileValues) -> FileValues:
    return {carrier: values[carrier] for carrier in values if carrier not in EXTERNAL_CARRIERS}
