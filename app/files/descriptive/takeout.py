"""Reads the JSON file that Google Takeout stores beside each photo."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from app.descriptive import CarrierValues
from app.files.descriptive.coordinates import CoordinateError, parse_position
from app.files.descriptive.text import clean_description, clean_text
from engine.errors import TagwrightError

#: A real file is about a kilobyte.
MAX_JSON_BYTES = 4 * 2**20

_TYPE_NAMES: dict[type, str] = {dict: "an object", list: "an array", str: "a string"}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class TakeoutError(TagwrightError):
    """The JSON file is malformed. The message gives the cause, without a file name."""


class TakeoutRecord(NamedTuple):
    people: list[str]
    values: CarrierValues
    #: A message for each malformed member. The other members are still read.
    errors: list[str]


def read_takeout(path: Path, *, may_be_unrelated: bool = False) -> TakeoutRecord:
    """Read the file at `path`. Raise `TakeoutError` or `OSError`.

    `may_be_unrelated` is for a name that other programs also use. The record is then empty unless
    the file has Takeout's capture time.
    """
    with path.open("rb") as file:
        data = file.read(MAX_JSON_BYTES + 1)
    if may_be_unrelated and b"photoTakenTime" not in data:
        return TakeoutRecord([], {}, [])
    if len(data) > MAX_JSON_BYTES:
        raise TakeoutError(f"it exceeds the JSON size limit of {MAX_JSON_BYTES // 2**20} MB")
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise TakeoutError(f"it is not valid JSON ({error})") from None
    if not isinstance(document, dict):
        raise TakeoutError("it is not a JSON object")
    values, errors = {}, []
    for key, read_value in (
        ("taken/timestamp", _read_time),
        ("caption/description", _read_caption),
        ("position/geoData", _read_position),
    ):
        try:
            if value := read_value(document):
                values[key] = value
        except (TakeoutError, CoordinateError) as error:
            errors.append(str(error))
    try:
        names = [
            _get_member(person, "name", str) for person in _get_member(document, "people", list)
        ]
    except TakeoutError as error:
        names = []
        errors.append(str(error))
    return TakeoutRecord(list(filter(None, map(clean_text, names))), values, errors)


def _get_member[T](parent: Any, name: str, expected_type: type[T]) -> T:
    """Return the member `name` of `parent`, or an empty `expected_type` if it is absent or null."""
    value = parent.get(name) if isinstance(parent, dict) else parent
    if value is None:
        return expected_type()
    if not isinstance(value, expected_type):
        type_name = _TYPE_NAMES[expected_type]
        raise TakeoutError(f'its "{name}" is {str(value)[:40]!r}, expected {type_name}')
    return value


def _read_time(document: dict[str, Any]) -> str | None:
    timestamp = _get_member(document, "photoTakenTime", dict).get("timestamp")
    try:
        seconds = int(timestamp or 0)
        # Google writes 0 or -1 for an unknown time.
        return None if seconds in (0, -1) else (_EPOCH + timedelta(seconds=seconds)).isoformat()
    except TypeError, ValueError, OverflowError:
        raise TakeoutError(
            f'its "photoTakenTime" is {str(timestamp)[:40]!r}, expected a Unix time in seconds'
        ) from None


def _read_caption(document: dict[str, Any]) -> str | None:
    # The "title" is the file name.
    return clean_description(_get_member(document, "description", str))


def _read_position(document: dict[str, Any]) -> list[float] | None:
    """Return the position that Google Photos displays, or else the one it read from the file."""
    for name in ("geoData", "geoDataExif"):
        member = _get_member(document, name, dict)
        if position := parse_position(member.get("latitude"), member.get("longitude")):
            return position
    return None
