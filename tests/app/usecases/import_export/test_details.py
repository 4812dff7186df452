import csv
import json
import sqlite3
from contextlib import closing

import pytest

from tests.fixtures.images import save_image

CAPTION = '=Žofie, "at sea";\nsecond line'
SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:exif="http://ns.adobe.com/exif/1.0/"
 xmp:Rating="3" xmp:Label="Blue" exif:GPSLatitude="48,51.5N" exif:GPSLongitude="2,17.7E"/>
</rdf:RDF></x:xmpmeta>"""


@pytest.fixture
def directory(tmp_path, tagwright):
    """Return a scanned directory: a.jpg has every decision, and b.jpg has values in a sidecar."""
    directory = tmp_path / "photos"
    save_image(directory / "a.jpg", 1, "2022:02:05 10:00:00")
    save_image(directory / "b.jpg", 2)
    (directory / "b.jpg.xmp").write_text(SIDECAR)
    tagwright("scan", directory)
    options = [
        "--rating",
        5,
        "--flag",
        "pick",
        "--label",
        "Red",
        "--title",
        "Sea",
        "--date",
        "1968-07",
    ]
    tagwright("edit", directory / "a.jpg", *options, "--caption", CAPTION)
    tagwright("edit", directory / "b.jpg", "--label", "none")
    return directory


@pytest.fixture
def export_rows(tagwright, tmp_path):
    def read_export(*options):
        tagwright("export", path := tmp_path / "rows.jsonl", *options)
        return [json.loads(line) for line in path.read_text("utf-8").splitlines()]

    return read_export


@pytest.mark.parametrize("extension", ["csv", "jsonl", "sqlite"])
def test_values_survive_export_and_import(
    directory, tagwright, export_rows, reset_library, tmp_path, extension
):
    expected = export_rows()
    assert expected[0] | {"path": ""} == {
        "media_type": "photo",
        "path": "", "width": 96, "height": 72, "taken": "1968-07-01T00:00:00",
        "original_taken": "2022-02-05T10:00:00", "tags": [], "rejected": [], "rating": 5,
        "flag": "pick", "color_label": "red", "title": "Sea", "caption": CAPTION, "date": "1968-07",
        "edited": ["rating", "flag", "color_label", "title", "caption", "date"],
    }  # fmt: skip
    assert (expected[1]["rating"], expected[1]["edited"]) == (3, ["color_label"])
    tagwright("export", path := tmp_path / f"export.{extension}")
    reset_library()
    assert "Imported 7 values" in tagwright("import", path).out
    assert export_rows() == expected
    assert "already had" in tagwright("import", path).out
    tagwright("undo")
    first, second = export_rows()
    assert (first["taken"], first.get("rating")) == ("2022-02-05T10:00:00", None)
    assert second["color_label"] == "blue"


def test_export_from_before_a_date_correction_still_matches(directory, tagwright, tmp_path):
    row = {"path": str(directory / "a.jpg"), "taken": "2022-02-05T10:00:00", "rejected": ["Cat"]}
    (path := tmp_path / "old.jsonl").write_text(json.dumps(row))
    assert "Matched 1 of 1" in tagwright("import", path).out


def test_csv_cell_is_escaped_and_validated(directory, tagwright, tmp_path):
    tagwright("export", path := tmp_path / "export.csv")
    with path.open(encoding="utf-8", newline="") as stream:
        assert next(csv.DictReader(stream))["caption"] == "'" + CAPTION
    path.write_bytes(path.read_bytes().replace(b'"3"', b'"seven"'))
    assert "line 4: the rating is 'seven'" in tagwright("import", path, code=1).err


def test_places_are_exported_only_on_request(directory, tagwright, export_rows, tmp_path):
    assert not {"latitude", "city"} & export_rows()[1].keys()
    row = export_rows("--places")[1]
    assert (row["longitude"], row["city"], row["country"]) == (2.295, "Paris", "France")
    for options, expected in (((), (None, None)), (("--places",), (2.295, "Paris"))):
        tagwright("export", path := tmp_path / "export.sqlite", *options)
        with closing(sqlite3.connect(path)) as connection:
            query = "SELECT longitude, city FROM photos WHERE rating = 3"
            assert connection.execute(query).fetchone() == expected


def test_edit_of_tags_and_fields_is_one_undo_step(directory, tagwright, export_rows):
    before = export_rows()
    tagwright("edit", directory, "--add", "Rex", "--rating", 1, "--reset", "label")
    assert [(row["rating"], row.get("color_label")) for row in export_rows()] == [
        (1, None),
        (1, "blue"),
    ]
    tagwright("undo")
    assert export_rows() == before
    assert "from 0 to 5" in tagwright("edit", directory, "--rating", 6, code=2).err


def test_coco_and_csv_have_the_values_and_on_request_the_place(directory, tagwright, tmp_path):
    place = {"longitude": 2.295, "city": "Paris", "country": "France"}
    for options, expected in (((), dict.fromkeys(place)), (("--places",), place)):
        tagwright("export", path := tmp_path / "export.json", *options)
        first, second = json.loads(path.read_bytes())["images"]
        assert [first[name] for name in ("rating", "flag", "color_label", "caption", "date")] == [
            5, "pick", "red", CAPTION, "1968-07",
        ]  # fmt: skip
        assert (second["rating"], second["edited"]) == (3, ["color_label"])
        assert {name: second.get(name) for name in place} == expected
        tagwright("export", path := tmp_path / "export.csv", *options)
        with path.open(encoding="utf-8-sig", newline="") as stream:
            assert list(csv.DictReader(stream))[1].get("city") == expected["city"]
