"""Reads the descriptive values of an XMP packet."""

from collections.abc import Callable, Mapping
from typing import Any

from lxml import etree

from app.descriptive import CarrierValues, normalize_label
from app.files.descriptive import text
from app.files.descriptive.coordinates import CoordinateError, parse_position
from app.files.descriptive.times import parse_time
from app.files.xmp.packet import (
    XML_LANGUAGE,
    XmpPacket,
    get_item_texts,
    get_qualified_names,
    qualify_name,
)

#: The labels that `digiKam:ColorLabel` and `darktable:colorlabels` number from 0.
DIGIKAM_LABELS = (
    "",
    "red",
    "orange",
    "yellow",
    "green",
    "blue",
    "purple",
    "gray",
    "black",
    "white",
)
DARKTABLE_LABELS = ("red", "yellow", "green", "blue", "purple")
#: The flags that `digiKam:PickLabel` numbers from 0. The third is "pending".
DIGIKAM_FLAGS = ("", "reject", "", "pick")


def _create_index_parser(names: tuple[str, ...]) -> Callable[[str], str | None]:
    names_by_index = {str(index): name for index, name in enumerate(names)}
    return lambda value: names_by_index.get(value.strip())


def _parse_label(value: str) -> str:
    return normalize_label(text.clean_text(value))


def _parse_name(value: str) -> str | None:
    return text.clean_text(value) or None


#: (field, property, parser), in descending priority. A parser returns None for no statement.
_PROPERTIES: tuple[tuple[str, str, Callable[[str], Any]], ...] = (
    ("taken", "exif:DateTimeOriginal", parse_time),
    ("taken", "photoshop:DateCreated", parse_time),
    ("taken", "exif:DateTimeDigitized", parse_time),
    ("taken", "xmp:CreateDate", parse_time),
    ("rating", "xmp:Rating", text.parse_rating),
    ("rating", "MicrosoftPhoto:Rating", text.parse_percent_rating),
    ("rating", "acdsee:rating", text.parse_rating),
    ("flag", "xmp:Rating", lambda value: "reject" if text.parse_number(value) == -1 else None),
    ("flag", "xmpDM:pick", text.parse_signed_flag),
    ("flag", "xmpDM:good", lambda value: {"true": "pick", "false": "reject"}.get(value.lower())),
    ("flag", "digiKam:PickLabel", _create_index_parser(DIGIKAM_FLAGS)),
    ("label", "xmp:Label", _parse_label),
    ("label", "photoshop:LabelColor", _parse_label),
    ("label", "digiKam:ColorLabel", _create_index_parser(DIGIKAM_LABELS)),
    ("label", "darktable:colorlabels", _create_index_parser(DARKTABLE_LABELS)),
    ("title", "dc:title", text.clean_description),
    ("caption", "dc:description", text.clean_description),
    ("caption", "tiff:ImageDescription", text.clean_description),
    ("lens", "exifEX:LensModel", text.clean_lens_name),
    ("lens", "aux:Lens", text.clean_lens_name),
    ("sublocation", "Iptc4xmpCore:Location", _parse_name),
    ("city", "photoshop:City", _parse_name),
    ("region", "photoshop:State", _parse_name),
    ("country", "photoshop:Country", _parse_name),
    ("country_code", "Iptc4xmpCore:CountryCode", _parse_name),
    ("derived_names", "tagwright:DerivedPlaceNames", _parse_name),
)
_GPS_PROPERTIES = tuple(
    f"exif:GPS{name}" for name in ("Latitude", "Longitude", "LatitudeRef", "LongitudeRef")
)
_NAMES_BY_TAG = {
    tag: name
    for name in (*(name for _, name, _ in _PROPERTIES), *_GPS_PROPERTIES, "tiff:Make", "tiff:Model")
    for tag in get_qualified_names(name)
}
#: IPTC Extension's location structures, in descending priority, and the fields of their members.
_LOCATION_PROPERTIES = {
    qualify_name(name): name
    for name in ("Iptc4xmpExt:LocationCreated", "Iptc4xmpExt:LocationShown")
}
_LOCATION_FIELDS = {
    qualify_name(f"Iptc4xmpExt:{name}"): field
    for name, field in {
        "Sublocation": "sublocation",
        "City": "city",
        "ProvinceState": "region",
        "CountryName": "country",
        "CountryCode": "country_code",
    }.items()
}


def read_xmp_values(packet: XmpPacket, errors: list[str] | None = None) -> CarrierValues:
    """Return the values of `packet`. Append the message of a malformed position to `errors`."""
    texts: dict[str, str] = {}
    locations: dict[object, etree._Element] = {}
    for description in packet.get_descriptions():
        texts = _read_properties(description, _NAMES_BY_TAG) | texts
        locations |= {node.tag: node for node in description.iterchildren(*_LOCATION_PROPERTIES)}
    if not texts and not locations:
        return {}
    values = {
        f"{field}/{name}": parse(texts[name]) for field, name, parse in _PROPERTIES if name in texts
    }
    if "tiff:Model" in texts:
        make, model = texts.get("tiff:Make", ""), texts["tiff:Model"]
        values["camera/tiff:Model"] = text.format_camera_name(make, model)
    try:
        values["position/exif:GPS"] = parse_position(*map(texts.get, _GPS_PROPERTIES))
    except CoordinateError as error:
        if errors is not None:
            errors.append(str(error))
    for tag, name in _LOCATION_PROPERTIES.items():
        if tag in locations:
            values |= _read_location(locations[tag], name)
    return {key: value for key, value in values.items() if value is not None}


def _read_properties(node: etree._Element, names_by_tag: Mapping[Any, str]) -> dict[str, str]:
    """Return the first non-blank text of each attribute or child of `node` in `names_by_tag`."""
    texts = {}
    for tag in names_by_tag.keys() & node.keys():
        if value := node.get(tag, "").strip():
            texts[names_by_tag[tag]] = value
    for child in node:
        if name := names_by_tag.get(child.tag):
            defaults = [
                item.text or "" for item in child.iter() if item.get(XML_LANGUAGE) == "x-default"
            ]
            if value := next(filter(str.strip, defaults + get_item_texts(child)), ""):
                texts.setdefault(name, value.strip())
    return texts


def _read_location(element: etree._Element, name: str) -> CarrierValues:
    """Return the names of the first location in the structured property `element`."""
    for node in element.iter(etree.Element):
        if texts := _read_properties(node, _LOCATION_FIELDS):
            return {f"{field}/{name}": _parse_name(value) for field, value in texts.items()}
    return {}
