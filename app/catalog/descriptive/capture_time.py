"""Chooses a file's capture time among those that its carriers state.

A time is ISO 8601 text of any precision from a year to a second, with an optional UTC offset.
"""

from datetime import datetime, timedelta

from app.descriptive import EXTERNAL_CARRIERS, Carrier, FileValues

#: The embedded times that describe the exposure, in descending priority.
_ORIGINAL_KEYS: tuple[tuple[Carrier, str], ...] = (
    ("header", "taken/exif:DateTimeOriginal"),
    ("file", "taken/exif:DateTimeOriginal"),
    ("file", "taken/photoshop:DateCreated"),
    ("header", "taken/iptc:DateCreated"),
    ("header", "taken/video:CreationDate"),
)
#: The times that may describe a later event, such as scanning a print or saving the file.
_FALLBACK_KEYS: tuple[tuple[Carrier, str], ...] = (
    ("header", "taken/exif:DateTimeDigitized"),
    ("file", "taken/exif:DateTimeDigitized"),
    ("file", "taken/xmp:CreateDate"),
    ("header", "taken/iptc:DigitalCreationDate"),
    ("header", "taken/png:CreationTime"),
    ("long", "taken/xmp:CreateDate"),
    ("short", "taken/xmp:CreateDate"),
    ("name", "taken/name"),
    ("header", "taken/exif:GPSDateStamp"),
)
_CORRECTION_KEYS: tuple[tuple[Carrier, str], ...] = tuple(
    (carrier, key)
    for carrier in EXTERNAL_CARRIERS
    for key in ("taken/exif:DateTimeOriginal", "taken/photoshop:DateCreated", "taken/timestamp")
)

_MONTH_LENGTH, _SECOND_LENGTH = len("1968-07"), len("1968-07-21T14:03:09")
_MIN_UTC_OFFSET, _MAX_UTC_OFFSET = timedelta(hours=-12), timedelta(hours=14)
_UTC_OFFSET_STEP = timedelta(minutes=15)


def choose_capture_time(carriers: FileValues) -> tuple[str | None, bool]:
    """Return the local capture time, and whether a sidecar supplied it."""
    originals = _get_times(carriers, _ORIGINAL_KEYS)
    embedded = next(iter(originals or _get_times(carriers, _FALLBACK_KEYS)), None)
    for time in originals[1:]:
        # Only a person enters a year or a month, as for a print that a scanner has dated.
        if embedded and len(time) <= _MONTH_LENGTH and not embedded.startswith(time):
            embedded = time
            break
    for carrier, key in _CORRECTION_KEYS if carriers.keys() & EXTERNAL_CARRIERS else ():
        time = carriers.get(carrier, {}).get(key, "")
        if time and not any(_is_restated(time, other) for other in (embedded, *originals[:1])):
            return _convert_to_local_time(time, embedded, is_timestamp=carrier == "takeout"), True
    return embedded and embedded[:_SECOND_LENGTH], False


def _get_times(carriers: FileValues, keys: tuple[tuple[Carrier, str], ...]) -> list[str]:
    return [
        time for carrier, key in keys if carrier in carriers if (time := carriers[carrier].get(key))
    ]


def _is_utc(time: str) -> bool:
    return time[_SECOND_LENGTH:] == "+00:00"


def _is_restated(time: str, embedded: str | None) -> bool:
    """Return whether `time` only repeats `embedded`, with less precision or in UTC."""
    if not embedded:
        return False
    if embedded.startswith(time[:_SECOND_LENGTH]):
        return True
    if not _is_utc(time) or len(embedded) < _SECOND_LENGTH:
        return False
    utc_time, local_time = datetime.fromisoformat(time), datetime.fromisoformat(embedded)
    if local_time.tzinfo:
        return local_time == utc_time
    offset = local_time - utc_time.replace(tzinfo=None)
    return _MIN_UTC_OFFSET <= offset <= _MAX_UTC_OFFSET and not offset % _UTC_OFFSET_STEP


def _convert_to_local_time(time: str, embedded: str | None, *, is_timestamp: bool) -> str:
    """Convert a UTC `time` to the zone of `embedded`, or a timestamp to the computer's zone."""
    camera_zone = None
    if embedded and len(embedded) > _SECOND_LENGTH:
        camera_zone = datetime.fromisoformat(embedded).tzinfo
    if _is_utc(time) and (camera_zone or is_timestamp):
        try:
            time = datetime.fromisoformat(time).astimezone(camera_zone).isoformat()
        except OverflowError, OSError, ValueError:
            # Windows has no local time before 1970.
            return time[:_SECOND_LENGTH]
    return time[:_SECOND_LENGTH]
