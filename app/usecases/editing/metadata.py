"""The user's decisions on ratings, flags, colour labels, titles, captions, dates and places."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from app.catalog.change_set import ChangeSet
from app.catalog.descriptive.decisions import set_metadata_decisions
from app.catalog.places.repository import PLACE_FIELD, encode_decision
from app.descriptive import parse_field_value
from app.usecases.formatting import format_count
from app.usecases.library import Library
lazy from app.catalog.places.resolver import resolve_place

#: New values by the names in `EDITABLE_FIELDS`. 0 or "" gives the photo no value, whatever its
#: file says. None deletes the decision, so that the file's value applies again. `PLACE_FIELD`
#: is editable too, and takes a name such as "Lyon, France".
type FieldEdits = Mapping[str, int | str | None]


def edit_metadata(library: Library, photo_ids: Sequence[int], edits: FieldEdits) -> ChangeSet:
    """Apply `edits` to `photo_ids` as one undo step. Raise `TagwrightError` for a bad value."""
    with library.edit(format_edit_label(edits, len(photo_ids))) as step:
        apply_field_edits(step.connection, photo_ids, edits)
    # A new date moves the photos in a listing.
    return replace(step.changes, directories=bool(step.changes) and "taken" in edits)


def apply_field_edits(connection: Connection, photo_ids: Sequence[int], edits: FieldEdits) -> None:
    values = {
        field: None if value is None else _encode_value(field, value)
        for field, value in edits.items()
    }
    rows = ((photo_id, field, value) for photo_id in photo_ids for field, value in values.items())
    set_metadata_decisions(connection, rows)


def _encode_value(field: str, value: int | str) -> str:
    if field == PLACE_FIELD:
        return encode_decision(resolve_place(str(value)))
    return parse_field_value(field, value)


def get_place_label(text: str) -> str:
    """Return the full name of the place that a correction to `text` stores, or "none"."""
    place = resolve_place(text)
    return place.label if place else "none"


def format_edit_label(edits: FieldEdits, photo_count: int) -> str:
    """Return the label of the undo step, such as "Set the rating and flag of 3 photos"."""
    names = ["date" if field == "taken" else field for field in edits]
    field_list = " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
    verb = "Reset" if set(edits.values()) == {None} else "Set"
    return f"{verb} the {field_list} of {format_count(photo_count, 'photo')}"
