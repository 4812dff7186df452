"""Writes ratings, flags, labels, titles, captions, dates and places to an XMP packet."""

import math
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from app.descriptive import LABELS, CarrierValues
from app.files.descriptive.xmp_values import (
    DARKTABLE_LABELS,
    DIGIKAM_FLAGS,
    DIGIKAM_LABELS,
    read_xmp_values,
)
from app.files.xmp.packet import XmpPacket

#: Values by field name. None means that the photo has none.
type FieldValues = Mapping[str, Any]

_PLACE_PROPERTIES = {
    "sublocation": "Iptc4xmpCore:Location",
    "city": "photoshop:City",
    "region": "photoshop:State",
    "country": "photoshop:Country",
    "country_code": "Iptc4xmpCore:CountryCode",
    "derived_names": "tagwright:DerivedPlaceNames",
}
_FIELD_LABELS = {"taken": "date"}
_TIME_PROPERTIES = "exif:DateTimeOriginal", "photoshop:DateCreated"
#: What Windows stores for 0 to 5 stars.
_RATING_PERCENTAGES = 0, 1, 25, 50, 75, 99
_FLAG_SIGNS = {None: 0, "pick": 1, "reject": -1}
# About a metre.
_POSITION_TOLERANCE_DEGREES = 1e-5


def get_stated_values(values: CarrierValues, field: str) -> list[Any]:
    """Return what the properties in `values` state for `field`, omitting those that say none."""
    return [value for key, value in values.items() if value and key.partition("/")[0] == field]


def find_outdated_fields(values: CarrierValues, expected: FieldValues) -> list[str]:
    """Return the fields of `expected` for which one carrier's `values` say something else."""
    return [
        field
        for field, value in expected.items()
        if not _is_current(field, get_stated_values(values, field), value)
    ]


def _is_current(field: str, stated: list[Any], expected: Any) -> bool:
    if not stated or not expected:
        return not stated and not expected
    match field:
        case "rating" | "flag":
            return all(value == expected for value in stated)
        case "label":
            # Lightroom stores a custom label's color beside its text.
            return stated[0] == expected and (expected not in LABELS or len(set(stated)) == 1)
        case "taken":
            return stated[0][: len("0000-00-00T00:00:00")] == expected
        case "position":
            return math.dist(stated[0], expected) < _POSITION_TOLERANCE_DEGREES
    return stated[0] == expected


@dataclass(frozen=True, slots=True)
class DescriptiveEdit:
    """Sets each of `fields` to its entry in `values`, where the packet says something else.

    `values` must include the rating and the flag, which share a property. `forced_fields` are
    written even if the packet agrees, because the photo's EXIF or IPTC does not.
    """

    values: FieldValues
    fields: tuple[str, ...]
    forced_fields: tuple[str, ...] = ()

    def apply(self, packet: XmpPacket) -> list[str]:
        requested = {field: self.values[field] for field in self.fields}
        outdated = [*find_outdated_fields(read_xmp_values(packet), requested), *self.forced_fields]
        descriptions = []
        for field in dict.fromkeys(outdated):
            self._write_field(packet, field)
            text = textwrap.shorten(str(self.values[field] or "none"), 80, placeholder="...")
            descriptions.append(f"{_FIELD_LABELS.get(field, field.replace('_', ' '))}: {text}")
        return descriptions

    def _write_field(self, packet: XmpPacket, field: str) -> None:
        value = self.values[field]
        match field:
            case "rating" | "flag":
                _write_rating_and_flag(packet, self.values["rating"] or 0, self.values["flag"])
            case "label":
                _write_label(packet, value)
            case "title":
                _write_localized_text(packet, "dc:title", value)
            case "caption":
                _write_localized_text(packet, "dc:description", value)
                if packet.get_values("tiff:ImageDescription"):
                    _write_localized_text(packet, "tiff:ImageDescription", value)
            case "taken":
                for name in _TIME_PROPERTIES:
                    _write_text(packet, name, value)
            case "position":
                packet.set_text("exif:GPSLatitude", _format_coordinate(value[0], "NS"))
                packet.set_text("exif:GPSLongitude", _format_coordinate(value[1], "EW"))
                packet.delete_property("exif:GPSLatitudeRef")
                packet.delete_property("exif:GPSLongitudeRef")
            case _:
                _write_text(packet, _PLACE_PROPERTIES[field], value)


def _write_rating_and_flag(packet: XmpPacket, rating: int, flag: str | None) -> None:
    # darktable and Bridge know a reject only as the rating -1, which would discard the stars.
    packet.set_text("xmp:Rating", str(-1 if flag == "reject" and not rating else rating))
    _update_existing(packet, "MicrosoftPhoto:Rating", str(_RATING_PERCENTAGES[rating]))
    _update_existing(packet, "acdsee:rating", str(rating))
    if flag == next(iter(get_stated_values(read_xmp_values(packet), "flag")), None) is None:
        return
    packet.set_text("xmpDM:pick", str(_FLAG_SIGNS[flag]))
    _write_text(packet, "xmpDM:good", flag and str(flag == "pick").lower())
    packet.set_text("digiKam:PickLabel", str(DIGIKAM_FLAGS.index(flag or "")))


def _write_label(packet: XmpPacket, label: str | None) -> None:
    color = label if label in LABELS else None
    # Lightroom matches the text against its label set, which is capitalized.
    _write_text(packet, "xmp:Label", color.capitalize() if color else label)
    _update_existing(packet, "photoshop:LabelColor", color)
    if color or packet.get_values("digiKam:ColorLabel"):
        packet.set_text("digiKam:ColorLabel", str(DIGIKAM_LABELS.index(color or "")))
    if packet.get_values("darktable:colorlabels") or packet.get_values("darktable:xmp_version"):
        indexes = [str(DARKTABLE_LABELS.index(color))] if color in DARKTABLE_LABELS else []
        packet.set_list("darktable:colorlabels", indexes, "Seq")


def _write_text(packet: XmpPacket, name: str, text: str | None) -> None:
    if text:
        packet.set_text(name, text)
    else:
        packet.delete_property(name)


def _write_localized_text(packet: XmpPacket, name: str, text: str | None) -> None:
    if text:
        packet.set_localized_text(name, text)
    else:
        packet.delete_property(name)


def _update_existing(packet: XmpPacket, name: str, text: str | None) -> None:
    if packet.get_values(name):
        _write_text(packet, name, text)


def _format_coordinate(degrees: float, hemispheres: str) -> str:
    """Format `degrees` as XMP's "DDD,MM.mmk". `hemispheres` is the positive and negative letter."""
    whole_degrees, micro_minutes = divmod(round(abs(degrees) * 60e6), 60 * 10**6)
    return f"{whole_degrees},{micro_minutes / 1e6:.6f}{hemispheres[degrees < 0]}"
