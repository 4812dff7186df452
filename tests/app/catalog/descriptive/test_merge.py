import time

import pytest
from hypothesis import given, strategies

from app.catalog.descriptive.capture_time import choose_capture_time
from app.catalog.descriptive.merge import create_state, merge_state

ORIGINAL, CREATED = "taken/exif:DateTimeOriginal", "taken/photoshop:DateCreated"
RATING, PICK_LABEL = "rating/xmp:Rating", "flag/digiKam:PickLabel"
LOCAL = "2019-03-16T23:15:02"


@pytest.mark.parametrize(
    ("camera_time", "sidecar_time", "expected"),
    [
        (LOCAL, "2021-06-19T11:30:00", "2021-06-19T11:30:00"),
        (LOCAL, "2019-03-16T22:15:02", "2019-03-16T22:15:02"),
        (LOCAL, "2019-03-16T22:15:02+01:00", "2019-03-16T22:15:02"),
        (LOCAL, "2019-03-17T07:15:02+00:00", LOCAL),
        (LOCAL, "2019-03-16T17:30:02+00:00", LOCAL),
        (LOCAL, "2019-03-18T07:15:02+00:00", "2019-03-18T07:15:02"),
        (LOCAL + "-08:00", "2019-03-17T07:15:02+00:00", LOCAL),
        (LOCAL + "-08:00", "2019-03-17T06:15:02+00:00", "2019-03-16T22:15:02"),
        (LOCAL, "2019-03", LOCAL),
        (LOCAL, "1968", "1968"),
    ],
)
def test_sidecar_time_wins_unless_it_restates_the_camera_time(camera_time, sidecar_time, expected):
    carriers = {"header": {ORIGINAL: camera_time}, "long": {ORIGINAL: sidecar_time}}
    assert choose_capture_time(carriers) == (expected, expected != LOCAL)


def test_copied_time_in_one_sidecar_does_not_hide_a_correction_in_the_other():
    carriers = {"header": {ORIGINAL: LOCAL}, "long": {ORIGINAL: LOCAL}, "short": {CREATED: "2021"}}
    assert choose_capture_time(carriers)[0] == "2021"


def test_embedded_year_wins_over_the_time_of_scanning():
    assert (
        choose_capture_time({"header": {ORIGINAL: LOCAL}, "file": {CREATED: "1968"}})[0] == "1968"
    )


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="needs time.tzset")
def test_takeout_timestamp_is_converted_to_the_local_zone(monkeypatch):
    with monkeypatch.context() as context:
        context.setenv("TZ", "PST8")
        time.tzset()
        chosen, _ = choose_capture_time(
            {"takeout": {"taken/timestamp": "2019-03-17T07:15:02+00:00"}}
        )
    time.tzset()
    assert chosen == LOCAL


def merge_readings(first, *later):
    state = create_state(first)
    for time_ms, current in enumerate(later, start=1000):
        state = merge_state(state, current, time_ms)
    return {field: value for field, (value, _) in state.merged.items() if value}


@pytest.mark.parametrize(
    ("current", "expected"),
    [
        ({"file": {RATING: 3}, "long": {RATING: 5}}, 5),
        ({"file": {RATING: 2}, "long": {RATING: 5}}, 2),
        ({"file": {RATING: 3}, "long": {RATING: 0}}, None),
        ({"file": {RATING: 3}, "long": {}}, None),
        ({"file": {}, "long": {RATING: 5}}, 5),
        ({"file": {RATING: 3}}, 5),
        ({"file": {RATING: 2}, "long": {}}, 2),
        ({"file": {RATING: 3}, "long": {RATING: 5}, "short": {}}, 5),
        ({"file": {RATING: 3}, "long": {RATING: 5}, "short": {RATING: 1}}, 1),
    ],
)
def test_edited_carrier_wins(current, expected):
    first = {"file": {RATING: 3}, "long": {RATING: 5}}
    assert merge_readings(first, current).get("rating") == expected


def test_edited_property_wins_over_its_unchanged_copy():
    first = {"long": {"flag/xmpDM:pick": "pick"}}
    with_default = {"long": first["long"] | {PICK_LABEL: ""}}
    assert merge_readings(first, with_default) == {"flag": "pick"}
    edited = {"long": first["long"] | {PICK_LABEL: "reject"}}
    assert merge_readings(first, with_default, edited) == {"flag": "reject"}


def test_time_corrected_inside_the_file_wins_over_the_copy_in_its_sidecar():
    first = {"header": {ORIGINAL: LOCAL}, "long": {ORIGINAL: LOCAL}}
    corrected = first | {"header": {ORIGINAL: "2020-01-01T10:00:00"}}
    assert merge_readings(first, corrected) == {"taken": "2020-01-01T10:00:00"}


@given(
    strategies.lists(
        strategies.tuples(
            strategies.sampled_from(["long", "short", "file"]), strategies.integers(0, 5)
        )
    )
)
def test_latest_edit_wins_and_a_reread_changes_nothing(edits):
    files, expected = {}, None
    state = create_state({})
    for time_ms, (carrier, rating) in enumerate(edits):
        visible = next((files[name] for name in ("long", "short", "file") if name in files), None)
        is_new_sidecar = carrier != "file" and carrier not in files
        # A new sidecar that repeats what its program read is a copy.
        if (visible if is_new_sidecar else files.get(carrier)) != {RATING: rating}:
            expected = rating
        files = files | {carrier: {RATING: rating}}
        state = merge_state(state, files, time_ms)
        assert state.merged["rating"][0] == expected
        assert merge_state(state, files, time_ms + 1) == state
