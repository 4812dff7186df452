from datetime import datetime

import pytest
from hypothesis import given, strategies

from app.descriptive import parse_field_value
from app.files.descriptive.coordinates import CoordinateError, parse_position
from app.files.descriptive.takeout_paths import TakeoutIndex
from app.files.descriptive.text import clean_description, format_camera_name
from app.files.descriptive.times import parse_name_time, parse_time
from engine.errors import TagwrightError

NAN = float("nan")
LONG_STEM = "A_very_long_name_that_Takeout_cannot_keep_whole_0123"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2019:03:16 08:15:02", "2019-03-16T08:15:02"),
        ("2019:03:16 08:15:02+02:00", "2019-03-16T08:15:02+02:00"),
        ("2019-03-16T08:15:02.69Z", "2019-03-16T08:15:02+00:00"),
        ("2019-03-16T08:15-05:00", "2019-03-16T08:15:00-05:00"),
        ("20190316 081502-0500", "2019-03-16T08:15:02-05:00"),
        ("2019:03:16 08:15:02+99:99", "2019-03-16T08:15:02"),
        ("Tue, 13 Feb 2007 06:34:38 GMT", "2007-02-13T06:34:38+00:00"),
        ("2019:03:16 24:05:00", "2019-03-16"),
        ("1968", "1968"),
        ("1968-07", "1968-07"),
        ("19680000", "1968"),
        ("1968:07:00 00:00:00", "1968-07"),
        ("0000:00:00 00:00:00", None),
        ("    :  :     :  :  ", None),
        ("2019:02:30 10:00:00", None),
        ("yesterday", None),
    ],
)
def test_metadata_time_is_parsed(text, expected):
    assert parse_time(text) == expected


@given(strategies.text("0123456789:-T +Z.aJn,", max_size=30))
def test_parsed_time_is_none_or_valid(text):
    for time in filter(None, (parse_time(text), parse_name_time(text))):
        assert datetime.fromisoformat(time + "0000-01-01"[len(time) :])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("IMG-20190316-WA0012.jpg", "2019-03-16"),
        ("WhatsApp Image 2019-03-16 at 8.15.02 PM (1).jpeg", "2019-03-16T20:15:02"),
        ("Screenshot_20190316-081502_Chrome.png", "2019-03-16T08:15:02"),
        ("Screenshot_2019-03-16-08-15-02-123_com.app.jpg", "2019-03-16T08:15:02"),
        ("Screenshot 2019-03-16 at 12.15.02\u202fAM.png", "2019-03-16T00:15:02"),
        ("Screenshot from 2019-03-16 08-15-02.png", "2019-03-16T08:15:02"),
        ("Screenshot 2019-03-16 081502.png", "2019-03-16T08:15:02"),
        ("Bildschirmfoto 2019-03-16 um 08.15.02.png", "2019-03-16T08:15:02"),
        ("Captura de pantalla 2019-03-16 a las 8.15.02.png", "2019-03-16T08:15:02"),
        ("PXL_20190316_081502123.MP.jpg", "2019-03-16T08:15:02"),
        ("signal-2019-03-16-081502.jpg", "2019-03-16T08:15:02"),
        ("IMG20190316081502.jpg", "2019-03-16T08:15:02"),
        ("DSC20190316.jpg", "2019-03-16"),
        ("IMG_20190316_999999.jpg", "2019-03-16"),
        ("IMG_2019.jpg", None),
        ("IMG_20191345.jpg", None),
        ("IMG_20990101.jpg", None),
        ("000020190316.jpg", None),
        ("2019031655_4f1e9ab3c2.jpg", None),
        ("9f3a20190316bc7d.jpg", None),
        ("20190316-1c2d-4e5f-8a9b-0c1d2e3f4a5b.jpg", None),
    ],
)
def test_file_name_time_is_parsed(name, expected):
    assert parse_name_time(name) == expected


def test_file_name_timestamp_is_parsed():
    time = datetime.fromisoformat(parse_name_time("FB_IMG_1552724102000.jpg"))
    assert time.timestamp() == 1552724102


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (((48, 51, 36), (2, 21, 0), "N", "W"), [48.86, -2.35]),
        (((33, 30, NAN), (0, 0, 0), "S\0", "E"), [-33.5, 0]),
        (("48,51.6N", "2,21,0W"), [48.86, -2.35]),
        (("33.5", "70.25", "S", "W"), [-33.5, -70.25]),
        ((-0.5, 70.25), [-0.5, 70.25]),
        ((0.0, 0.0), None),
        (((NAN, NAN, NAN), (NAN, NAN, NAN), "", ""), None),
        ((None, None), None),
    ],
)
def test_position_is_parsed(arguments, expected):
    assert parse_position(*arguments) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("95,0N", "2,0E"), "latitude is 95"),
        ((10, 181), "longitude is 181"),
        ((NAN, 2), "latitude is nan"),
        (("north", "2,0E"), "latitude is not a number"),
        (("48,0E", "2,0N"), "hemisphere 'E'"),
        (("48,0N", None), "no longitude"),
    ],
)
def test_malformed_position_is_rejected(arguments, message):
    with pytest.raises(CoordinateError, match=message):
        parse_position(*arguments)


@pytest.mark.parametrize(
    ("photo_name", "json_name"),
    [
        ("IMG_1.JPG", "IMG_1.JPG.json"),
        ("IMG_1.jpg", "IMG_1.json"),
        ("IMG_1.jpg", "IMG_1.jpg.supplemental-metadata.json"),
        ("IMG_1.jpg", "IMG_1.jpg.supplem.json"),
        ("IMG_1.jpg", "IMG_1.jpg..json"),
        ("IMG_2(1).jpg", "IMG_2.jpg(1).json"),
        ("IMG_2(1).jpg", "IMG_2(1).jpg.json"),
        ("IMG_2(1).jpg", "IMG_2.jpg.supplemental-metadata(1).json"),
        ("IMG_2-edited(1).jpg", "IMG_2.jpg.supplemental-metadata(1).json"),
        ("IMG_1-bearbeitet.jpg", "IMG_1.HEIC.json"),
        ("Gene\u0300ve.jpg", "Genève.jpg.json"),
        (f"{LONG_STEM}.jpg", f"{LONG_STEM[:46]}.json"),
        (f"{LONG_STEM[:43]}.jpg", f"{LONG_STEM[:43]}.jp.json"),
        (f"{LONG_STEM[:47]}(1).jpg", f"{LONG_STEM[:46]}(1).json"),
    ],
)
def test_takeout_json_is_found_under_each_name(photo_name, json_name):
    index = TakeoutIndex([json_name, "metadata.json", "IMG_2.jpg.json", "IMG_10.jpg.json"])
    assert index.find_json(photo_name) == json_name


@pytest.mark.parametrize("photo_name", ["IMG_1(1).jpg", "IMG_10.jpg", "IMG_1.png", "IMG_2.jpg"])
def test_takeout_json_of_another_photo_is_not_used(photo_name):
    assert TakeoutIndex(["IMG_1.jpg.json", "IMG_2.jpg(1).json"]).find_json(photo_name) is None


@pytest.mark.parametrize(
    ("make", "model", "expected"),
    [
        ("NIKON CORPORATION", "NIKON D70", "NIKON D70"),
        ("Apple", "iPhone 15", "Apple iPhone 15"),
        ("EASTMAN KODAK COMPANY", "KODAK DX4330", "KODAK DX4330"),
        ("", "DSC-P12  ", "DSC-P12"),
        ("", "", None),
    ],
)
def test_camera_name_has_the_brand_once(make, model, expected):
    assert format_camera_name(make, model) == expected


def test_default_description_of_a_camera_is_not_a_caption():
    for text in ("OLYMPUS DIGITAL CAMERA   ", "SONY DSC", "DCIM\\100GOPRO", "   \0junk"):
        assert clean_description(text) is None
    assert clean_description("My first digital camera") == "My first digital camera"


@pytest.mark.parametrize(
    ("field", "value", "expected"),
    [
        ("rating", " 4.0", "4"),
        ("rating", 0, ""),
        ("flag", "Rejected", "reject"),
        ("label", "Grey", "gray"),
        ("label", "To Print", "To Print"),
        ("caption", "None", "None"),
        ("caption", " a\r\nb\x07 ", "a\nb"),
        ("taken", "1968-7", "1968-07"),
        ("taken", "1968:07:21 9:05", "1968-07-21T09:05:00"),
    ],
)
def test_typed_value_is_normalized(field, value, expected):
    assert parse_field_value(field, value) == expected


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("rating", 6),
        ("rating", "3.5"),
        ("flag", "maybe"),
        ("taken", "07/04/19"),
        ("taken", "2019-02-30"),
    ],
)
def test_invalid_typed_value_is_named(field, value):
    with pytest.raises(TagwrightError, match=f"'{value}', expected"):
        parse_field_value(field, value)
