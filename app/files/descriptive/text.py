"""Cleans the text values that cameras and programs write."""

import re
from bisect import bisect

from app.descriptive import MAX_RATING, MAX_TEXT_LENGTH, normalize_text

# What cameras put in the description of every photo.
_CAMERA_DEFAULT = re.compile(
    r"(?:(?:olympus|minolta|konica minolta|sanyo|kodak|samsung|pentax|vivitar) )?"
    r"digital (?:still )?camera|sony dsc|samsung(?: csc| camera pictures)?|exif_jpeg_\w+|default"
    r"|dcim[\\/].*|<.*(?:samsung|digimax|kenox|vluu).*>|cof|dav|sdr|mde|oznor|rhdr|smart_?capture"
    r"|my beautiful picture|created with gimp",
    re.IGNORECASE,
)
_MAX_DEFAULT_LENGTH = 100
_PLACEHOLDER_LENS = re.compile(r"[-0. ]*(?:mm.*)?|unknown.*|n/a", re.IGNORECASE)
#: The lowest percentage of each of 1 to 5 stars, as Windows reads them.
_MIN_PERCENTAGES = (1, 13, 38, 63, 88)
_FLAGS_BY_SIGN = {1: "pick", 0: "", -1: "reject"}


def clean_text(text: str) -> str:
    """Return `text` up to its first NUL, normalized and truncated to `MAX_TEXT_LENGTH`."""
    return normalize_text(text.partition("\0")[0][:MAX_TEXT_LENGTH])


def clean_description(text: str) -> str | None:
    """Return a title or caption, or None if it is blank or is a camera's default."""
    text = clean_text(text)
    is_default = len(text) <= _MAX_DEFAULT_LENGTH and _CAMERA_DEFAULT.fullmatch(text)
    return None if is_default else text or None


def clean_lens_name(text: str) -> str | None:
    text = " ".join(clean_text(text).split())
    return None if _PLACEHOLDER_LENS.fullmatch(text) else text


def format_camera_name(make: str, model: str) -> str | None:
    """Return "NIKON D70" for the `make` "NIKON CORPORATION" and the `model` "D70"."""
    make, model = clean_text(make), " ".join(clean_text(model).split())
    # "EASTMAN KODAK COMPANY" makes the "KODAK DX4330".
    if not model or model.split()[0].lower() in make.lower().replace(",", " ").split():
        return model or make or None
    brand = make.partition(" ")[0]
    return model if model.lower().startswith(brand.lower()) else f"{brand} {model}"


def parse_number(value: object) -> int | None:
    """Return `value` rounded to an integer, or None if it is not a finite number."""
    try:
        return round(float(value))  # type: ignore[arg-type]
    except TypeError, ValueError, OverflowError:
        return None


def parse_rating(value: object) -> int | None:
    stars = parse_number(value)
    return stars if stars is not None and 0 <= stars <= MAX_RATING else None


def parse_percent_rating(value: object) -> int | None:
    percentage = parse_number(value)
    if percentage is None or not 0 <= percentage <= 100:
        return None
    return bisect(_MIN_PERCENTAGES, percentage)


def parse_signed_flag(value: object) -> str | None:
    """Parse 1 as a pick, -1 as a reject and 0 as no flag."""
    number = parse_number(value)
    return None if number is None else _FLAGS_BY_SIGN.get(number)
