"""Converts ratings, flags, labels, titles, captions and dates between the catalog and records."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection

from app.catalog.descriptive.decisions import set_metadata_decisions
from app.catalog.descriptive.effective import get_metadata_decisions, get_photo_metadata
from app.catalog.places.records import Place
from app.catalog.places.repository import get_photo_places
from app.files.formats.details import FIELDS_BY_NAME, PLACE_NAMES, Details
from app.files.formats.records import PhotoRecord
from engine.errors import TagwrightError


def get_details(
    connection: Connection, photo_ids: Collection[int], include_places: bool = False
) -> dict[int, Details]:
    """Return the values to export, for those of `photo_ids` that have any."""
    all_decisions = get_metadata_decisions(connection, photo_ids)
    details_by_photo: dict[int, Details] = {}
    for photo_id, metadata in get_photo_metadata(connection, photo_ids).items():
        decisions = all_decisions.get(photo_id, {})
        if not decisions and not any(metadata):
            continue
        values = metadata._asdict() | {"taken": decisions.get("taken")}
        details = {name: values[field] for name, field in FIELDS_BY_NAME.items() if values[field]}
        if edited := [name for name, field in FIELDS_BY_NAME.items() if field in decisions]:
            details["edited"] = edited
        if details:
            details_by_photo[photo_id] = details
    for photo_id, photo_place in (
        get_photo_places(connection, photo_ids) if include_places else {}
    ).items():
        place = photo_place.place or Place()
        cells = (
            *(photo_place.position or ("", "")),
            place.location,
            place.city,
            place.region,
            place.country,
        )
        details_by_photo[photo_id] = {
            **details_by_photo.get(photo_id, {}),
            **{name: cell for name, cell in zip(PLACE_NAMES, cells, strict=True) if cell != ""},
        }
    return details_by_photo


def import_details(connection: Connection, matched: Sequence[tuple[int, PhotoRecord]]) -> int:
    """Store the values of the `matched` (photo id, record) pairs. Return how many were new.

    An edited value becomes a decision. So does another value if the photo has no decision on that
    field, and its files do not already say the same.
    """
    matched = [(photo_id, record) for photo_id, record in matched if record.details]
    photo_ids = {photo_id for photo_id, _ in matched}
    decisions = get_metadata_decisions(connection, photo_ids)
    metadata = get_photo_metadata(connection, photo_ids)
    new_values: dict[tuple[int, str], str] = {}
    for photo_id, record in matched:
        existing = decisions.get(photo_id, {})
        for name, field in FIELDS_BY_NAME.items():
            value = record.details.get(name)
            if name in record.details.get("edited", ()):
                value = value or ""
                if value == existing.get(field):
                    continue
            elif field in existing or value in (
                None,
                str(getattr(metadata[photo_id], field, 0) or ""),
            ):
                continue
            if new_values.setdefault((photo_id, field), value) != value:
                raise TagwrightError(
                    f"Nothing was imported: {record.path} has two values of '{name}', in two rows "
                    "or in the rows of its RAW and JPEG files. Make them equal."
                )
    set_metadata_decisions(connection, ((*key, value) for key, value in new_values.items()))
    return len(new_values)
