"""Exports keep their columns and keys, and those of release 98a85cf can be imported."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.compatibility.release_data import (
    RELEASE_DIRECTORY,
    STORED_ROOT,
    read_columns,
    read_expected,
    read_rows,
)


def read_with_stored_root(export_path, root):
    return export_path.read_text(encoding="utf-8-sig").replace(str(root), STORED_ROOT)


def parse_csv(text):
    """Return the release's four columns, without the order of the tags in a cell."""
    return [[sorted(cell.split(";")) for cell in row[:4]] for row in csv.reader(text.splitlines())]


def parse_json(text):
    """Parse `text` without the keys that the release did not export."""
    added_keys = {"from_review", "review_category_ids", "media_type"}
    return json.loads(
        text, object_hook=lambda row: {key: row[key] for key in row.keys() - added_keys}
    )


@pytest.mark.parametrize(
    ("file_name", "parse"),
    [
        ("export.csv", parse_csv),
        ("export.jsonl", lambda text: [parse_json(line) for line in text.splitlines()]),
        ("export.json", parse_json),
    ],
    ids=["csv", "jsonl", "coco"],
)
def test_text_export_equals_that_of_the_release(tagwright, library_root, file_name, parse):
    tagwright("export", export_path := library_root.parent / file_name)
    expected = (RELEASE_DIRECTORY / file_name).read_text(encoding="utf-8")
    assert parse(read_with_stored_root(export_path, library_root)) == parse(expected)


def test_sqlite_export_equals_that_of_the_release(tagwright, library_root):
    tagwright("export", export_path := library_root.parent / "export.sqlite")
    with closing(sqlite3.connect(export_path, autocommit=True)) as connection:
        assert connection.execute("PRAGMA application_id").fetchone() == (0x54774578,)
        roots = (str(library_root), STORED_ROOT)
        connection.execute("UPDATE photos SET path = replace(path, ?, ?)", roots)
    columns = read_columns(expected_path := RELEASE_DIRECTORY / "export.sqlite")
    assert read_rows(export_path, columns) == read_rows(expected_path, columns)


@pytest.mark.parametrize("extension", ["csv", "jsonl", "sqlite"])
def test_release_export_imports_into_a_new_library(
    tagwright, release_files, home, tmp_path, extension
):
    root = release_files / "photos"
    shutil.copy(RELEASE_DIRECTORY / "vocabulary.txt", home)
    tagwright("scan", root)
    tagwright("import", RELEASE_DIRECTORY / f"export.{extension}", "--root", root)
    tagwright("export", export_path := tmp_path / "imported.csv")
    rows = parse_csv(read_with_stored_root(export_path, root))
    assert rows == parse_csv("\n".join(read_expected("imports")[extension]))
