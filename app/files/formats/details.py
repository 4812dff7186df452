"""The descriptive values of an exported photo. Each format uses these names."""

import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from app.descriptive import parse_field_value
from engine.errors import TagwrightError

#: The catalog's field by exported name. A label file uses a `label` column for tags.
FIELDS_BY_NAME = {
    "rating": "rating",
    "flag": "flag",
    "color_label": "label",
    "title": "title",
    "caption": "caption",
    "date": "taken",
}
#: `edited` lists the names whose values, or whose absence, the user decided. `date` is present only
#: if it is among them.
DETAIL_NAMES = (*FIELDS_BY_NAME, "edited")
#: Exported only on request, and never imported.
PLACE_NAMES = ("latitude", "longitude", "location", "city", "region", "country")

#: The values that a photo has, by the names above.
type Details = Mapping[str, Any]


def parse_details(row: Mapping[str, Any]) -> Details:
    """Return the validated `DETAIL_NAMES` of `row`, with values as decisions store them.

    `edited` is a list, or text with ";" between the names. Raise `ValueError`.
    """
    edited = row.get("edited") or []
    if isinstance(edited, str):
        edited = [name.strip().lower() for name in edited.split(";") if name.strip()]
    if not isinstance(edited, list) or not all(str(name) in FIELDS_BY_NAME for name in edited):
        raise ValueError(f'"edited" must list names among {", ".join(FIELDS_BY_NAME)}')
    details: dict[str, Any] = {"edited": edited} if edited else {}
    for name, field in FIELDS_BY_NAME.items():
        if (value := row.get(name)) is None or value == "":
            continue
        if not isinstance(value, str | int | float):
            raise ValueError(f'"{name}" must be text or a number')
        try:
            details[name] = parse_field_value(field, _normalize_cell(name, str(value)))
        except TagwrightError as error:
            message = str(error).removesuffix(".")
            raise ValueError(message[0].lower() + message[1:]) from None
    return details


def _normalize_cell(name: str, text: str) -> str:
    """Undo a spreadsheet's or an input method's spelling of a rating, flag or date."""
    if name in ("rating", "flag", "date"):
        text = unicodedata.normalize("NFKC", text)
    if name == "rating":
        with suppress(ValueError):
            text = f"{float(text.replace(',', '.')):g}"
    return text


def flatten_details(details: Details, names: tuple[str, ...]) -> list[Any]:
    """Return the values of `names` as the cells of a table row, with None for an absent one."""
    return [
        ";".join(value) if isinstance(value := details.get(name), list) else value for name in names
    ]
