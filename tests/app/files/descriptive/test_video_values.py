import time

import pytest

from app.catalog.descriptive.capture_time import choose_capture_time
from app.files.descriptive.video_values import read_video_values
from app.files.metadata.reader import read_file_metadata
from engine.decoding.header import PhotoHeader
from tests.fixtures.videos import write_video

UTC_TAGS = {"creation_time": "2024-02-09T20:23:48.000000Z"}


def read_values(tags, name="a.mp4"):
    errors = []
    return read_video_values(PhotoHeader(duration=60, video_tags=tags), name, errors), errors


@pytest.fixture
def tokyo_time_zone(monkeypatch):
    if not hasattr(time, "tzset"):
        pytest.skip("needs time.tzset")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("name", "tags", "expected"),
    [
        ("a.mov", {"com.apple.quicktime.creationdate": "2024-02-09T13:23:48-0700"}, "09T13:23:48"),
        ("a.mov", {"com.apple.quicktime.creationdate": "2024-02-09T20:23:48Z"}, "09T20:23:48"),
        ("a.mp4", {"com.samsung.android.utc_offset": "+0530"}, "10T01:53:48"),
        ("VID_20240209_212247.mp4", {}, "09T21:22:47"),
        ("VID_20240209_171100.mp4", {}, "10T05:23:48"),
        ("PXL_20240209_202248000.mp4", {}, "10T05:23:48"),
        ("a.avi", {"creation_time": "2024-02-09 20:23:48"}, "09T20:23:48"),
        ("VID-20240201-WA1.mp4", {"creation_time": "1970-01-01T00:00:00Z"}, None),
    ],
)
def test_capture_time_is_local(tokyo_time_zone, name, tags, expected):
    values, _ = read_values(UTC_TAGS | tags, name)
    assert choose_capture_time({"header": values})[0] == (expected and f"2024-02-{expected}")


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("+51.5334-000.1255+026.756/", [51.5334, -0.1255]),
        ("-3352.2+15112.6/", [-33.87, 151.21]),
        ("+5.5-74.5/", [5.5, -74.5]),
        ("+00.0000+000.0000/", None),
    ],
)
def test_position(location, expected):
    values, errors = read_values({"location": location})
    assert (values.get("position/video:Location"), errors) == (expected, [])


def test_malformed_position_is_reported():
    _, errors = read_values({"location": "+95.0+010.0/"})
    assert errors == ["its GPS latitude is 95, expected at most 90 degrees"]


def test_camcorder_time(tmp_path):
    path = write_video(tmp_path / "00001.mts", [("red", 1)])
    # Overwrites part of the encoder's own SEI message.
    records = b"MDPM\x02" + bytes.fromhex("18 02 2011 08 19 14 16 05 33")
    data = path.read_bytes()
    offset = data.index(b"x264 - core")
    path.write_bytes(data[:offset] + records + data[offset + len(records) :])
    assert read_file_metadata(str(path)).capture_time == "2011-08-14T16:05:33"
