"""Reads the descriptive values of a video's container, and the identifier of a Live Photo."""

import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta

from PIL.ExifTags import Base

from app.descriptive import CarrierValues
from app.files.descriptive import text
from app.files.descriptive.coordinates import CoordinateError, parse_position
from app.files.descriptive.times import parse_name_time, parse_time
from engine.decoding.header import PhotoHeader

_APPLE = "com.apple.quicktime."
#: The keys of the capture time, in descending priority. "mdpm_time" is an AVCHD camcorder's.
_TIME_KEYS = (f"{_APPLE}creationdate", "mdpm_time", "date", "creation_time")
#: Devices whose clock was never set write the epoch of QuickTime or of Unix.
_UNSET_DATES = ("1904-01-01", "1970-01-01")
_TIME_LENGTH = len("2024-05-17T14:03:09")
_ZONE_STEP, _MAX_ZONE_OFFSET = timedelta(minutes=15), timedelta(hours=14)
_CLOCK_TOLERANCE = timedelta(seconds=10)
# Degrees, optionally followed by minutes and seconds, as in "+49.1989+016.6071+222.469/".
_ISO_6709 = re.compile(
    r"([-+])(\d{1,2})(\d\d)?(\d\d)?(\.\d+)?([-+])(\d{1,3})(\d\d)?(\d\d)?(\.\d+)?(?![\d.])", re.ASCII
)
_MAKER_NOTE_SIGNATURE, _MAKER_NOTE_HEADER_BYTES = b"Apple iOS\0", 16
_IFD_ENTRY = struct.Struct(">HHII")
_CONTENT_IDENTIFIER_TAG = 0x11


def read_video_values(header: PhotoHeader, name: str, errors: list[str]) -> CarrierValues:
    """Return the values of the video called `name`. Append a malformed position to `errors`."""

    def get_tag(*keys: str) -> str:
        value = next(filter(None, map(header.video_tags.get, keys)), "")
        return value.encode(errors="replace").decode()

    make = get_tag(f"{_APPLE}make", "com.android.manufacturer", "make")
    model = get_tag(f"{_APPLE}model", "com.android.model", "model")
    title = get_tag(f"{_APPLE}title", f"{_APPLE}displayname", "title")
    caption = get_tag(f"{_APPLE}description", "description")
    values: CarrierValues = {
        "taken/video:CreationDate": _compute_local_time(header, name),
        "camera/video:Model": text.format_camera_name(make, model),
        "title/video:Title": text.clean_description(title),
        "caption/video:Description": text.clean_description(caption),
    }
    try:
        location = get_tag(f"{_APPLE}location.iso6709", "location")
        values["position/video:Location"] = _parse_location(location)
    except CoordinateError as error:
        errors.append(str(error))
    return {key: value for key, value in values.items() if value is not None}


def get_recorded_time(tags: Mapping[str, str]) -> str | None:
    """Return the time as the container states it, with its UTC offset if it has one."""
    times = (parse_time(tags.get(key, "")) for key in _TIME_KEYS)
    valid_times = (time for time in times if time and len(time) >= _TIME_LENGTH)
    return next((time for time in valid_times if not time.startswith(_UNSET_DATES)), None)


def read_live_photo_identifier(header: PhotoHeader) -> str | None:
    """Return the identifier in a clip's metadata, or in the Apple maker note of a still."""
    identifier = header.video_tags.get(f"{_APPLE}content.identifier", "").encode(errors="replace")
    note = header.exif.get(Base.MakerNote)
    if isinstance(note, bytes) and note.startswith(_MAKER_NOTE_SIGNATURE):
        entry_count = int.from_bytes(note[_MAKER_NOTE_HEADER_BYTES - 2 : _MAKER_NOTE_HEADER_BYTES])
        with suppress(struct.error):
            entries = note[_MAKER_NOTE_HEADER_BYTES:][: entry_count * _IFD_ENTRY.size]
            for tag, _, length, offset in _IFD_ENTRY.iter_unpack(entries):
                if tag == _CONTENT_IDENTIFIER_TAG:
                    identifier = note[offset : offset + length]
    return identifier.strip(b"\0 ").decode(errors="replace").upper() or None


def _compute_local_time(header: PhotoHeader, name: str) -> str | None:
    """Convert a time in UTC to the zone in the metadata or the name, or else to the computer's."""
    tags = header.video_tags
    time = get_recorded_time(tags)
    if not time or not time.endswith("+00:00") or f"{_APPLE}creationdate" in tags:
        return time
    utc_time = datetime.fromisoformat(time)
    with suppress(ValueError, OverflowError):
        if zone := datetime.strptime(tags.get("com.samsung.android.utc_offset", ""), "%z").tzinfo:
            return utc_time.astimezone(zone).isoformat()
    # Android names a video by the local time of its start, and stores the UTC time of its end.
    # Pixel phones use UTC in the name too.
    name_time = None if name.upper().startswith("PXL_") else parse_name_time(name)
    if name_time and len(name_time) == _TIME_LENGTH:
        difference = datetime.fromisoformat(name_time) - utc_time.replace(tzinfo=None)
        for offset in (difference, difference + timedelta(seconds=header.duration or 0)):
            is_zone = (offset + _CLOCK_TOLERANCE) % _ZONE_STEP <= 2 * _CLOCK_TOLERANCE
            if is_zone and abs(offset) <= _MAX_ZONE_OFFSET + _CLOCK_TOLERANCE:
                return name_time
    with suppress(OverflowError, OSError, ValueError):
        return utc_time.astimezone().isoformat()
    return time


def _parse_location(location: str) -> list[float] | None:
    if not location.strip():
        return None
    if not (match := _ISO_6709.match(location.strip())):
        raise CoordinateError(f"its GPS position is not in ISO 6709 format: {location[:40]!r}")
    coordinates = []
    for sign, *digits, fraction in (match.groups()[:5], match.groups()[5:]):
        parts = [part for part in digits if part]
        parts[-1] += fraction or ""
        coordinates.append((float(sign + parts[0]), *map(float, parts[1:])))
    return parse_position(*coordinates)
