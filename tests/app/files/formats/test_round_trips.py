import csv
import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.catalog.tags.tree import casefold_path, normalize_name
from app.files.formats import coco_format, csv_format, jsonl_format, sqlite_format
from app.files.formats.records import PhotoRecord
from engine.errors import TagwrightError

special_characters = st.sampled_from("=+-@';,\"\\/ 问é🐕a")
names = (
    st.text(special_characters | st.characters(exclude_characters="|"), max_size=6)
    .map(normalize_name)
    .filter(bool)
)
tag_paths = st.lists(st.lists(names, min_size=1, max_size=3), max_size=6, unique_by=casefold_path)
file_names = st.text(st.sampled_from("=';,\"\n 图èa\udcff"), max_size=6)


def write_export(module, path, photos):
    with module.open_writer(path) as write_batch:
        write_batch(photos[:1])
        write_batch([])
        write_batch(photos[1:])
    return path


@pytest.mark.parametrize("module", [csv_format, jsonl_format, sqlite_format])
@given(tag_paths, st.lists(file_names, unique=True, max_size=3), st.data())
def test_any_tag_and_file_name_round_trips(tmp_path_factory, module, tags, stems, data):
    directory = tmp_path_factory.mktemp("round-trip")
    photos = []
    for stem in stems:
        roles = st.sampled_from(
            ["confirmed" if module is csv_format else "user", "model", "rejected"]
        )
        roles_by_tag = {"|".join(levels): data.draw(roles) for levels in tags}
        assigned = [(name, role, None) for name, role in roles_by_tag.items() if role != "rejected"]
        rejected = [name for name, role in roles_by_tag.items() if role == "rejected"]
        photos.append(PhotoRecord(str(directory / f"{stem}.jpg"), tags=assigned, rejected=rejected))

    def normalize_records(rows):
        return [(row.path, sorted(row.tags), sorted(row.rejected)) for row in rows]

    imported = module.read_records(write_export(module, directory / "export", photos))
    assert normalize_records(imported.photos) == normalize_records(photos)
    assert imported.has_full_tag_paths


TIME = "2020-01-02T03:04:05"
PHOTOS = [
    PhotoRecord("/p/a.jpg", 4, 3, TIME, [("=1+1", "user", None)], ["Toys|Dog"], TIME),
    PhotoRecord("/p/b.jpg", 3, 4, None, [("Pets|Dog", "model", 0.75), ("Pets|Cat", "file", None)]),
]


def test_csv_escapes_formulas(tmp_path):
    with write_export(csv_format, tmp_path / "a.csv", PHOTOS).open(
        encoding="utf-8-sig", newline=""
    ) as text:
        assert list(csv.reader(text)) == [
            ["path", "tags", "confirmed", "rejected"],
            ["/p/a.jpg", "'=1+1", "'=1+1", "Toys|Dog"],
            ["/p/b.jpg", "Pets|Dog;Pets|Cat", "Pets|Cat", ""],
        ]


def test_jsonl_has_the_documented_keys(tmp_path):
    first = write_export(jsonl_format, tmp_path / "a.jsonl", PHOTOS).read_text().splitlines()[0]
    assert json.loads(first) == {
        "media_type": "photo",
        "path": "/p/a.jpg",
        "width": 4,
        "height": 3,
        "taken": "2020-01-02T03:04:05",
        "tags": [{"name": "=1+1", "source": "user", "score": None}],
        "rejected": ["Toys|Dog"],
    }


def test_coco_distinguishes_tags_with_the_same_leaf(tmp_path):
    data = json.loads(write_export(coco_format, tmp_path / "a.json", PHOTOS).read_text())
    names_by_id = {category["id"]: category["name"] for category in data["categories"]}
    paths_by_id = {image["id"]: image["file_name"] for image in data["images"]}
    assert [
        (paths_by_id[annotation["image_id"]], names_by_id[annotation["category_id"]])
        for annotation in data["annotations"]
    ] == [
        ("/p/a.jpg", "=1+1"),
        ("/p/b.jpg", "Pets|Dog"),
        ("/p/b.jpg", "Cat"),
    ]
    assert [names_by_id[category_id] for category_id in data["images"][0]["neg_category_ids"]] == [
        "Toys|Dog"
    ]
    assert (
        json.loads(write_export(coco_format, tmp_path / "empty.json", []).read_text())["images"]
        == []
    )


def test_sqlite_export_supports_a_query_by_parent(tmp_path):
    with closing(
        sqlite3.connect(write_export(sqlite_format, tmp_path / "a.db", PHOTOS))
    ) as connection:
        assert connection.execute("PRAGMA foreign_key_check").fetchall() == []
        rows = connection.execute(
            "SELECT path, tags.leaf, score FROM photos JOIN photo_tags ON photo_id = photos.id "
            "JOIN tags ON tags.id = tag_id JOIN tags parent ON parent.id = tags.parent_id "
            "WHERE parent.name = 'Pets' ORDER BY 2"
        )
        assert rows.fetchall() == [("/p/b.jpg", "Cat", None), ("/p/b.jpg", "Dog", 0.75)]


def test_foreign_newer_or_damaged_database_is_rejected(tmp_path):
    path = write_export(sqlite_format, tmp_path / "a.db", PHOTOS)
    (tmp_path / "cut.db").write_bytes(path.read_bytes()[:5000])
    with pytest.raises(TagwrightError, match="damaged"):
        sqlite_format.read_records(tmp_path / "cut.db")
    for pragma, message in (("user_version", "newer"), ("application_id", "not a SQLite export")):
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(f"PRAGMA {pragma} = 99")
        with pytest.raises(TagwrightError, match=message):
            sqlite_format.read_records(path)


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ('{"path": "a.jpg", "tags": [', "Expecting"),
        ("[]", '"path"'),
        ('{"path": "a.jpg", "text": "a caption"}', "neither"),
        ('{"path": "a.jpg", "tags": ["Dog"]}', '"source"'),
        ('{"path": "a.jpg", "tags": [{"source": "user"}]}', '"name"'),
        ('{"path": "a.jpg", "rejected": "Dog"}', '"rejected"'),
        ('{"path": "a.jpg", "tags": [], "taken": "01/02/2024"}', '"01/02/2024"'),
    ],
)
def test_invalid_jsonl_line_is_reported_with_its_number(tmp_path, line, expected_message):
    path = tmp_path / "a.jsonl"
    path.write_bytes(('\ufeff{"path": "b.jpg", "tags": []}\r\n\r\n' + line).encode())
    with pytest.raises(TagwrightError, match=f"line 3: .*{expected_message}"):
        jsonl_format.read_records(path)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "taken", ["2020-01-02 03:04:05", "2020-01-02T03:04:05.000Z", "20200102T030405+0200"]
)
def test_jsonl_accepts_newline_and_time_variants(tmp_path, newline, taken):
    path = write_export(jsonl_format, tmp_path / "a.jsonl", PHOTOS)
    path.write_bytes(
        path.read_text().replace(PHOTOS[0].taken, taken).replace("\n", newline).encode()
    )
    assert [photo.taken for photo in jsonl_format.read_records(path).photos] == [
        PHOTOS[0].taken,
        None,
    ]


@pytest.mark.parametrize("rating", ["4", "4.0", "4E+00", "\N{FULLWIDTH DIGIT FOUR}"])
def test_csv_accepts_reworded_headers_and_number_formats(tmp_path, rating):
    (path := tmp_path / "a.csv").write_text(
        "```csv\nFile Name,Tags,Confirmed,Rating,Color Label,Edited,From Review\n"
        f"/p/a.jpg,Dog,Dog,{rating},red,rating,Dog\n```\n",
        encoding="utf-8",
    )
    (photo,) = csv_format.read_records(path).photos
    assert photo.from_review == ("Dog",)
    assert photo.details == {"edited": ["rating"], "rating": "4", "color_label": "red"}
