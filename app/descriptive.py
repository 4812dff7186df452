"""A photo's descriptive metadata, as the catalog, the file readers and the exports share it."""

import re
import unicodedata
from datetime import datetime
from typing import Any, Literal, NamedTuple

from engine.errors import TagwrightError

MAX_RATING = 5
FLAGS = ("pick", "reject")
#: The colour labels that photo programs share. Any other text is a custom label.
LABELS = ("red", "yellow", "green", "blue", "purple", "orange", "gray", "black", "white")
#: The fields that the user can set. `taken` is the capture time.
EDITABLE_FIELDS = ("rating", "flag", "label", "title", "caption", "taken")
#: The fields of a place's names, from the most to the least specific.
PLACE_FIELDS = ("sublocation", "city", "region", "country", "country_code")
#: The limit for a title, a caption or a label. IPTC limits a caption to 2,000 bytes.
MAX_TEXT_LENGTH = 100_000

#: A source of values, in descending priority: photo.jpg.xmp, photo.xmp, Google Takeout's JSON, the
#: embedded XMP, the rest of the file's header (EXIF, IPTC, PNG text), and the file name.
type Carrier = Literal["long", "short", "takeout", "file", "header", "name"]
CARRIERS: tuple[Carrier, ...] = ("long", "short", "takeout", "file", "header", "name")
EXTERNAL_CARRIERS: tuple[Carrier, ...] = ("long", "short", "takeout")

#: One carrier's values by "field/property", such as "rating/xmp:Rating", in descending priority.
#: 0 and "" state that the photo has no value. `position` is [latitude, longitude].
type CarrierValues = dict[str, Any]
#: The values of each carrier that exists and was readable.
type FileValues = dict[Carrier, CarrierValues]
#: The key, in `CarrierValues`, of the place names that Tagwright derived and wrote. The value is
#: a concatenation of `format_derived_name` texts.
DERIVED_NAMES_KEY = "derived_names/tagwright:DerivedPlaceNames"

_TYPED_TIME = re.compile(
    r"(\d{4})(?:[-:/.](\d\d?)(?:[-:/.](\d\d?)"
    r"(?:[T ]+(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?\s*(?:Z|[-+]\d\d:?\d\d)?)?)?)?",
    re.ASCII | re.IGNORECASE,
)
_INVALID_CHARACTERS = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class PhotoMetadata(NamedTuple):
    """A photo's effective values: the user's decisions, and otherwise those of its files."""

    #: 1 to `MAX_RATING`.
    rating: int | None = None
    #: One of `FLAGS`.
    flag: str | None = None
    #: One of `LABELS`, or a custom label.
    label: str | None = None
    title: str | None = None
    caption: str | None = None
    camera: str | None = None
    lens: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    #: The location names that the files contain.
    sublocation: str | None = None
    city: str | None = None
    region: str | None = None
    country: str | None = None
    country_code: str | None = None


def format_derived_name(field: str, name: str) -> str:
    return f"[{field}={name}]"


def fold_text(text: str) -> str:
    """Return `text` without case or accents, for comparing words."""
    if text.isascii():
        return text.lower()
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())


def normalize_text(text: str) -> str:
    """Return `text` stripped, with "\\n" line ends, and without characters that XML forbids."""
    return remove_invalid_characters(text.replace("\r\n", "\n").replace("\r", "\n")).strip()


def remove_invalid_characters(text: str) -> str:
    """Return `text` without the characters that XML forbids."""
    return _INVALID_CHARACTERS.sub("", text)


def normalize_label(text: str) -> str:
    """Return the entry of `LABELS` that `text` names, or else `text` as a custom label."""
    key = text.casefold()
    key = {"grey": "gray", "magenta": "purple", "none": ""}.get(key, key)
    return key if not key or key in LABELS else text


def format_time(parts: list[int]) -> str:
    """Format the year, month, day, hour, minute and second in `parts` to the precision given.

    Raise `ValueError` if they are not a valid time.
    """
    year, month, day, hour, minute, second = [*parts, *(1, 1, 1, 0, 0, 0)[len(parts) :]]
    text = datetime(year, month, day, hour, minute, second).isoformat()
    return text if len(parts) > 3 else text[: 3 * len(parts) + 1]


def pad_time(time: str) -> str:
    """Return the first second of `time`, which may be a year, a month or a day."""
    return time + "0001-01-01T00:00:00"[len(time) :]


def parse_field_value(field: str, value: int | str) -> str:
    """Return the typed or imported `value` of `field` as a decision stores it; "" means none.

    Raise `TagwrightError` if it is invalid.
    """
    if field not in EDITABLE_FIELDS:
        raise TagwrightError(f"'{field}' is not one of {', '.join(EDITABLE_FIELDS)}.")
    text = normalize_text(str(value))
    if len(text) > MAX_TEXT_LENGTH:
        raise TagwrightError(f"The {field} is longer than {MAX_TEXT_LENGTH:,} characters.")
    if field in ("title", "caption"):
        return text
    key = text.casefold()
    if key in ("", "none"):
        return ""
    match field:
        case "rating":
            # A spreadsheet may save 4 as 4.0.
            if stars := re.fullmatch(rf"([0-{MAX_RATING}])(?:[.,]0+)?", key):
                return stars[1].strip("0")
            expected = f"a whole number from 0 to {MAX_RATING}"
        case "flag":
            if (flag := key.removesuffix("ed")) in FLAGS:
                return flag
            expected = "pick, reject or none"
        case "label":
            return normalize_label(text)
        case _:
            expected = "a date such as 1968, 1968-07, 1968-07-21 or 1968-07-21T14:03:09"
            if time := _TYPED_TIME.fullmatch(text):
                try:
                    return format_time([int(part) for part in time.groups() if part])
                except ValueError as error:
                    expected = f"a valid date ({error})"
    name = "date" if field == "taken" else field
    raise TagwrightError(f"The {name} is '{text[:40]}', expected {expected}.")
