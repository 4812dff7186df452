"""Parses and validates GPS coordinates."""

import math
import re
from typing import Any

_XMP_COORDINATE = re.compile(
    r"([-+]?\d+(?:\.\d*)?)(?:,\s*(\d+(?:\.\d*)?))?(?:,\s*(\d+(?:\.\d*)?))?\s*([NSEW]?)",
    re.ASCII | re.IGNORECASE,
)


class CoordinateError(ValueError):
    """A position is malformed. The message gives the cause, without a file name."""


def parse_position(
    latitude: Any, longitude: Any, latitude_reference: Any = "", longitude_reference: Any = ""
) -> list[float] | None:
    """Return [latitude, longitude] in degrees, or None if the receiver had no fix.

    A coordinate is a number, EXIF's (degrees, minutes, seconds) or XMP's "48,51.5N". A reference is
    N, S, E or W. Raise `CoordinateError`.
    """
    position = (
        _parse_coordinate("latitude", latitude, latitude_reference, 90, "NS"),
        _parse_coordinate("longitude", longitude, longitude_reference, 180, "EW"),
    )
    # Without a fix, devices write zeros or 0/0, and so does Google Takeout.
    if not any(position):
        return None
    if position[0] is None or position[1] is None:
        missing = "latitude" if position[0] is None else "longitude"
        raise CoordinateError(f"its GPS position has no {missing}")
    return [position[0], position[1]]


def _parse_coordinate(
    name: str, value: Any, reference: Any, limit: int, hemispheres: str
) -> float | None:
    if value is None or value in ("", ()):
        return None
    parts = value if isinstance(value, tuple) else (value,)
    if isinstance(value, str) and (match := _XMP_COORDINATE.fullmatch(value.strip())):
        parts, reference = tuple(filter(None, match.groups()[:3])), match[4] or reference
    try:
        numbers = [float(part) for part in parts[:3]]
    except TypeError, ValueError, OverflowError, ZeroDivisionError:
        raise CoordinateError(f"its GPS {name} is not a number: {str(value)[:40]!r}") from None
    if isinstance(value, tuple):
        if math.isnan(numbers[0]):
            return None
        # Cameras write 0/0 for seconds that they do not use.
        numbers = [0 if math.isnan(number) else number for number in numbers]
    degrees = sum(abs(number) / 60**index for index, number in enumerate(numbers))
    if not degrees <= limit:
        raise CoordinateError(f"its GPS {name} is {degrees:g}, expected at most {limit} degrees")
    hemisphere = reference.strip("\0 ")[:1].upper() if isinstance(reference, str) else ""
    if degrees and hemisphere not in hemispheres:
        raise CoordinateError(
            f"its GPS {name} has the hemisphere {hemisphere!r}, expected {' or '.join(hemispheres)}"
        )
    is_negative = hemisphere == hemispheres[1] or math.copysign(1, numbers[0]) < 0
    return round(-degrees if is_negative else degrees, 7)
