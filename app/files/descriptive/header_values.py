"""Reads the descriptive values of a photo's EXIF, IPTC and PNG text."""

import contextlib
from collections.abc import Mapping
from typing import Any

from PIL.ExifTags import GPS, Base

from app.descriptive import CarrierValues
from app.files.descriptive import text
from app.files.descriptive.coordinates import CoordinateError, parse_position
from app.files.descriptive.times import parse_time
from app.files.embedding.iptc import decode_text
from engine.decoding.header import PhotoHeader

type IptcDatasets = Mapping[tuple[int, int], list[bytes]]

#: (key, time tag, UTC offset tag).
_EXIF_TIMES = (
    ("taken/exif:DateTimeOriginal", Base.DateTimeOriginal.value, Base.OffsetTimeOriginal.value),
    ("taken/exif:DateTimeDigitized", Base.DateTimeDigitized.value, Base.OffsetTimeDigitized.value),
)
#: The tags that `_read_exif_fields` needs one of.
_EXIF_FIELD_TAGS = frozenset(
    Base[name].value
    for name in ("Rating", "RatingPercent", "XPTitle", "ImageDescription", "Model", "LensModel")
)
#: (key, date dataset, time dataset), in record 2.
_IPTC_TIMES = (("taken/iptc:DateCreated", 55, 60), ("taken/iptc:DigitalCreationDate", 62, 63))
_IPTC_TEXTS = {
    "title/iptc:ObjectName": 5,
    "caption/iptc:Caption": 120,
    "sublocation/iptc:Sublocation": 92,
    "city/iptc:City": 90,
    "region/iptc:State": 95,
    "country/iptc:Country": 101,
    "country_code/iptc:CountryCode": 100,
}
_POSITION_TAGS = (GPS.GPSLatitude, GPS.GPSLongitude, GPS.GPSLatitudeRef, GPS.GPSLongitudeRef)


def read_header_values(header: PhotoHeader, iptc: IptcDatasets, errors: list[str]) -> CarrierValues:
    """Return the values of `header` and of its parsed `iptc` block, IPTC first.

    Append the message of a malformed position to `errors`.
    """
    exif = header.exif
    values = _read_iptc_values(iptc) if header.iptc else {}
    for key, time_tag, offset_tag in _EXIF_TIMES:
        if time := exif.get(time_tag):
            values[key] = parse_time(f"{_decode_text(time)} {_decode_text(exif.get(offset_tag))}")
    if not _EXIF_FIELD_TAGS.isdisjoint(exif):
        values |= _read_exif_fields(exif)
    if png_text := header.png_text:
        values["taken/png:CreationTime"] = parse_time(png_text.get("Creation Time", ""))
        values["title/png:Title"] = text.clean_description(png_text.get("Title", ""))
        values["caption/png:Description"] = text.clean_description(png_text.get("Description", ""))
    # The status "V" marks a measurement as void.
    if (gps := header.gps) and gps.get(GPS.GPSStatus) != "V":
        try:
            values["position/exif:GPS"] = parse_position(*map(gps.get, _POSITION_TAGS))
        except CoordinateError as error:
            errors.append(str(error))
        values["taken/exif:GPSDateStamp"] = parse_time(_decode_text(gps.get(GPS.GPSDateStamp)))
    return {key: value for key, value in values.items() if value is not None}


def read_exposure_details(header: PhotoHeader) -> list[tuple[str, str]]:
    """Return (label, text) rows for the camera, lens and exposure values that `header` has."""

    def get_number(tag: int) -> float:
        value = header.exif.get(tag, 0)
        with contextlib.suppress(TypeError, ValueError, IndexError, ZeroDivisionError):
            return max(0, float(value[0] if isinstance(value, tuple) else value))
        return 0

    exposure = []
    if seconds := get_number(Base.ExposureTime):
        exposure.append(f"1/{1 / seconds:.0f} s" if seconds < 0.3 else f"{seconds:.3g} s")
    if f_number := get_number(Base.FNumber):
        exposure.append(f"f/{f_number:.2g}")
    if iso := get_number(Base.ISOSpeedRatings):
        exposure.append(f"ISO {iso:.0f}")
    focal_length, fields = get_number(Base.FocalLength), _read_exif_fields(header.exif)
    rows = {
        "Camera": fields["camera/exif:Model"],
        "Lens": fields["lens/exif:LensModel"],
        "Focal length": f"{focal_length:.4g} mm" if focal_length else "",
        "Exposure": ", ".join(exposure),
    }
    return [(label, value) for label, value in rows.items() if value]


def _read_exif_fields(exif: Mapping[int, Any]) -> CarrierValues:
    make, model = _decode_text(exif.get(Base.Make)), _decode_text(exif.get(Base.Model))
    values: CarrierValues = {
        "camera/exif:Model": text.format_camera_name(make, model),
        "lens/exif:LensModel": text.clean_lens_name(_decode_text(exif.get(Base.LensModel))),
    }
    if Base.Rating in exif:
        values["rating/exif:Rating"] = text.parse_rating(exif[Base.Rating])
    if Base.RatingPercent in exif:
        values["rating/exif:RatingPercent"] = text.parse_percent_rating(exif[Base.RatingPercent])
    if isinstance(title := exif.get(Base.XPTitle), bytes):
        values["title/exif:XPTitle"] = text.clean_description(title.decode("utf-16-le", "ignore"))
    caption = text.clean_description(_decode_text(exif.get(Base.ImageDescription)))
    if caption and caption not in (make.strip(), model.strip()):
        values["caption/exif:ImageDescription"] = caption
    return values


def _read_iptc_values(iptc: IptcDatasets) -> CarrierValues:
    def get_text(dataset: int) -> str:
        return _decode_text(next(iter(iptc.get((2, dataset), ())), None))

    values = {key: text.clean_description(get_text(number)) for key, number in _IPTC_TEXTS.items()}
    for key, date_dataset, time_dataset in _IPTC_TIMES:
        if date := get_text(date_dataset):
            values[key] = parse_time(f"{date} {get_text(time_dataset)}")
    return values


def _decode_text(value: object) -> str:
    """Decode an EXIF or IPTC string, up to its first NUL. Any other value gives no text."""
    if isinstance(value, str):
        if value.isascii():
            return value.partition("\0")[0]
        # Pillow decodes EXIF strings as Latin-1.
        value = value.encode("latin-1", "replace")
    return decode_text(value.partition(b"\0")[0]) if isinstance(value, bytes) else ""
