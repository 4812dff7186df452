"""Parses the dates that programs write in metadata and in file names.

Each function returns ISO 8601 text of the precision given, with the UTC offset if there is one.
"""

import contextlib
import re
from datetime import UTC, date, datetime
lazy from email.utils import parsedate_to_datetime

from app.descriptive import format_time

_TIME = re.compile(
    r"(\d{4})(?:[-:/.]?(\d\d?)(?:[-:/.]?(\d\d?)"
    r"(?:[T :]+(\d\d):?(\d\d)(?::?(\d\d)(?:[.,]\d+)?)?\s*(Z|[-+]\d\d:?\d\d)?)?)?)?(?!\d)",
    re.ASCII,
)
_OFFSET = re.compile(r"[-+](?:0\d|1[0-4]):[0-5]\d", re.ASCII)
# A date that is not part of a longer number or of a hexadecimal id, then an optional time. macOS
# and WhatsApp put a word before the time, in the system's language.
_NAME_TIME = re.compile(
    r"(?<!\d)(?<!\d[a-f])(?<!\d[a-f]{2})"
    r"((?:19|20)\d\d)([-_. ]?)([01]\d)\2([0-3]\d)"
    r"(?:(?:[-_ T]?|,? [^\W\d]{1,5}\.?(?: [^\W\d]{1,3})? )"
    r"(?:(\d\d)(\d\d)(\d\d)(?:\d{3})?|(\d\d?)[-_.:h](\d\d)[-_.:m](\d\d))(?:\s?([ap])m\b)?)?"
    r"(?!\d|[a-f]+\d)",
    re.IGNORECASE,
)
# Facebook, Messenger and WeChat name a file by the Unix time in milliseconds.
_NAME_TIMESTAMP = re.compile(r"(?:FB_IMG_|mmexport|wx_camera_)(1\d{9})\d{3}(?!\d)", re.ASCII)
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE)
#: The year of the first photograph. Programs write 0000 or 0001 for an unknown date.
_MIN_YEAR = 1826


def parse_time(text: str) -> str | None:
    """Parse an EXIF, IPTC, XMP or RFC 1123 time. Return None if it is blank or invalid."""
    text = text.strip()
    if not (match := _TIME.match(text)):
        with contextlib.suppress(ValueError, OverflowError):
            return parsedate_to_datetime(text).isoformat() if text[:1].isalnum() else None
        return None
    *digits, offset = match.groups()
    parts = [int(part) for part in digits if part]
    # IPTC writes 00 for an unknown month or day.
    if 0 in parts[1:3]:
        parts = parts[: parts.index(0, 1)]
    if parts[0] < _MIN_YEAR:
        return None
    try:
        time = format_time(parts)
    except ValueError:
        # Some cameras write an invalid time of day, such as 24:05:00, on the right date.
        return parse_time(text[: match.end(3)]) if len(parts) > 3 else None
    if offset and len(parts) > 3:
        offset = "+00:00" if offset == "Z" else f"{offset[:3]}:{offset[-2:]}"
        return time + offset if _OFFSET.fullmatch(offset) else time
    return time


def parse_name_time(name: str) -> str | None:
    """Return the time in a file name such as IMG-20190316-WA0012.jpg, or None."""
    if match := _NAME_TIMESTAMP.match(name):
        return datetime.fromtimestamp(int(match[1]), UTC).astimezone().isoformat()
    if not _NAME_TIME.search(name):
        return None
    for match in _NAME_TIME.finditer(_UUID.sub("", name)):
        year, _, month, day, *clock, meridiem = match.groups()
        parts = [int(part) for part in (year, month, day, *clock) if part]
        if meridiem:
            parts[3] = parts[3] % 12 + (12 if meridiem.lower() == "p" else 0)
        # A serial number can resemble a date, but a photo is not from the future.
        if parts[0] > date.today().year + 1:
            continue
        for precision in (6, 3):
            with contextlib.suppress(ValueError):
                return format_time(parts[:precision])
    return None
