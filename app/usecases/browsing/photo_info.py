"""Everything that the catalog knows about one photo, for an info panel."""

from dataclasses import dataclass

from app.catalog.descriptive.effective import get_metadata_decisions, get_photo_metadata
from app.catalog.photos.queries import PhotoRow, get_photo_rows
from app.catalog.photos.repository import get_photos_by_id
from app.catalog.places.records import PhotoPlace
from app.catalog.places.repository import get_photo_places
from app.descriptive import EDITABLE_FIELDS, PhotoMetadata, pad_time
from app.usecases.browsing.previews import PreviewLoader
from app.usecases.library import Library
from engine.errors import TagwrightError


@dataclass(frozen=True, slots=True)
class PhotoInfo:
    """`row` has the path, size, dimensions, RAW files and capture time, which may be partial."""

    row: PhotoRow
    metadata: PhotoMetadata
    #: None if the photo has no position, location names or corrected place.
    place: PhotoPlace | None
    #: Those of `EDITABLE_FIELDS` that the user set. `edit_metadata` with None resets one.
    edited_fields: frozenset[str]
    #: The time that the camera recorded, if `row.capture_time` corrects it.
    camera_time: str | None
    #: (label, text) for the camera, the lens, the focal length and the exposure, where known.
    camera_details: tuple[tuple[str, str], ...]


def get_photo_info(
    library: Library, photo_id: int, previews: PreviewLoader | None = None
) -> PhotoInfo:
    """Return the information on `photo_id`. Raise `TagwrightError` if the photo was removed.

    With `previews`, also read the exposure from the file, which blocks on the disk. To correct
    the date, call `edit_metadata` with the field `taken`.
    """
    with library.catalog.read() as connection:
        if not (rows := get_photo_rows(connection, [photo_id])):
            raise TagwrightError("That photo is no longer in the library.")
        metadata = get_photo_metadata(connection, [photo_id])[photo_id]
        decisions = get_metadata_decisions(connection, [photo_id]).get(photo_id, {})
        place = get_photo_places(connection, [photo_id]).get(photo_id)
        camera_time = get_photos_by_id(connection, [photo_id])[0].capture_time
    row = rows[0]
    details = {"Camera": metadata.camera, "Lens": metadata.lens}
    for label, text in previews.load_camera_details(row) if previews else ():
        details[label] = details.get(label) or text
    is_corrected = camera_time != pad_time(row.capture_time or "")
    return PhotoInfo(
        row=row,
        metadata=metadata,
        place=place,
        edited_fields=frozenset(decisions).intersection(EDITABLE_FIELDS),
        camera_time=camera_time if is_corrected else None,
        camera_details=tuple((label, text) for label, text in details.items() if text),
    )
