"""The three-way merge of one file's descriptive values. No SQL.

The base is what each property of each carrier held when it was last read or written. A property
that differs from it was edited by another program, and its edit replaces the merged value. A
carrier that is absent or unreadable changes nothing.
"""

from typing import Any, NamedTuple

from app.catalog.descriptive.capture_time import choose_capture_time
from app.descriptive import (
    CARRIERS,
    DERIVED_NAMES_KEY,
    EXTERNAL_CARRIERS,
    Carrier,
    CarrierValues,
    FileValues,
    format_derived_name,
)

#: [value, rank] by field. In a RAW and JPEG pair the value of higher rank wins. The rank is the
#: time of the edit in milliseconds; on a first read, 1 for a sidecar and 0 for the file itself.
type MergedValues = dict[str, list[Any]]


class MergeState(NamedTuple):
    base: FileValues
    merged: MergedValues

    @property
    def capture_time(self) -> str | None:
        return self.merged.get("taken", [None])[0]


def create_state(current: FileValues) -> MergeState:
    """Return the state of a file that is read for the first time."""
    merged: MergedValues = {}
    derived_names = _get_derived_names(current)
    for carrier in CARRIERS:
        if values := current.get(carrier):
            values = _omit_derived_names(values, derived_names)
            rank = int(carrier in EXTERNAL_CARRIERS)
            merged = {
                field: [value, rank] for field, value in select_field_values(values).items()
            } | merged
    if "taken" in merged:
        time, is_correction = choose_capture_time(current)
        merged["taken"] = [time, int(is_correction)]
    return MergeState(current, merged | _select_exif_camera(current))


def merge_state(state: MergeState, current: FileValues, time_ms: int) -> MergeState:
    """Return `state` with the edits that `current` shows, which are ranked `time_ms`."""
    merged = dict(state.merged)
    edited_values: dict[str, Any] = {}
    redated_carriers: set[Carrier] = set()
    derived_names = _get_derived_names(state.base) + _get_derived_names(current)
    for carrier in CARRIERS:
        old, new = state.base.get(carrier, {}), current.get(carrier)
        if new is None or new == old:
            continue
        if _select_times(old) != _select_times(new):
            redated_carriers.add(carrier)
        old, new = (_omit_derived_names(values, derived_names) for values in (old, new))
        edits = _find_edits(old, new, merged)
        if not old and carrier in ("long", "short"):
            # A program that creates a sidecar copies what it read, Tagwright's writes included.
            copied = {key: entry[0] for key, entry in create_state(state.base).merged.items()}
            edits = {key: value for key, value in edits.items() if value != copied.get(key)}
        for field, value in edits.items():
            # A removal yields to a new value in any carrier.
            if edited_values.get(field) is None:
                edited_values[field] = value
    edited_values.pop("taken", None)
    merged |= {field: [value, time_ms] for field, value in edited_values.items()}
    base = state.base | current
    if redated_carriers:
        # An unchanged sidecar holds a copy of the time that was just corrected inside the file.
        is_file_redated = any(
            _select_times(current[carrier]) for carrier in redated_carriers & {"file", "header"}
        )
        old_time = state.capture_time
        # Or it holds a time that never applied, because Tagwright wrote it or it is an orphan.
        is_outdated = is_file_redated or old_time != choose_capture_time(state.base)[0]
        outdated = set(EXTERNAL_CARRIERS) - redated_carriers if is_outdated else set()
        time, _ = choose_capture_time({key: base[key] for key in base.keys() - outdated})
        if time != old_time:
            merged["taken"] = [time, time_ms if time else 0]
    return MergeState(base, merged | _select_exif_camera(base))


def select_field_values(values: CarrierValues) -> dict[str, Any]:
    """Return one value for each field of `values`: the first that is not 0 or "", if any."""
    field_values: dict[str, Any] = {}
    for key, value in values.items():
        if not field_values.get(field := key.partition("/")[0]):
            field_values[field] = value
    return field_values


def _get_derived_names(carriers: FileValues) -> str:
    return "".join([values.get(DERIVED_NAMES_KEY, "") for values in carriers.values()])


def _omit_derived_names(values: CarrierValues, derived_names: str) -> CarrierValues:
    """Return `values` without the place names that Tagwright wrote to any carrier of the file."""
    if not derived_names:
        return values
    return {
        key: value
        for key, value in values.items()
        if key != DERIVED_NAMES_KEY
        and format_derived_name(key.partition("/")[0], value) not in derived_names
    }


def _select_exif_camera(carriers: FileValues) -> MergedValues:
    """Return the camera that EXIF names. Some drones write a placeholder to the XMP copy."""
    camera = carriers.get("header", {}).get("camera/exif:Model")
    return {"camera": [camera, 0]} if camera else {}


def _select_times(values: CarrierValues) -> CarrierValues:
    return {key: value for key, value in values.items() if key.startswith("taken/")}


def _find_edits(old: CarrierValues, new: CarrierValues, merged: MergedValues) -> dict[str, Any]:
    """Return the new value of each field that was edited in one carrier; None if it was removed."""
    remaining = select_field_values(new)
    edits = select_field_values(
        {
            key: value
            for key, value in new.items()
            if value != old.get(key)
            # Programs add their own properties, with a default of none, beside the others.
            and (value or key in old or not remaining[key.partition("/")[0]])
        }
    )
    for key in old.keys() - new.keys():
        field = key.partition("/")[0]
        if old[key] and old[key] == merged.get(field, [None])[0]:
            edits.setdefault(field, None)
    return edits
