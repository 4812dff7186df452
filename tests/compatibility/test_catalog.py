"""The catalog of release 98a85cf opens with all of its rows, history, settings and searches."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from typing import get_args

from app.catalog.file_errors import FileErrorKind
from tests.compatibility.release_data import (
    get_relative_paths,
    read_columns,
    read_expected,
    read_rows,
    replay_journal,
    restore_catalog,
)


def read_settings(home):
    with closing(sqlite3.connect(home / "catalog.sqlite")) as connection:
        rows = connection.execute("SELECT key, value FROM settings")
        return {key: json.loads(value) for key, value in rows}


def test_opening_keeps_every_row(tagwright, library_root, home):
    catalog_path = home / "catalog.sqlite"
    columns = read_columns(catalog_path)
    del columns["alembic_version"]
    expected = read_rows(catalog_path, columns)
    assert {row.split()[0] for row in expected} == set(columns), "a fixture table is empty"
    assert tagwright("find", "confirmed:Rex", "--count").lines == ["8"]
    # The revision is a cache token, which synchronizing the vocabulary replaces.
    expected = {row for row in expected if "tags_revision" not in row}
    assert expected <= read_rows(catalog_path, columns)


def test_every_step_is_undone_and_redone_as_in_the_release(tagwright, library_root, home):
    expected = read_expected("undo")
    commands = [step["command"] for step in expected["steps"]]
    assert commands == ["redo"] * 3 + ["undo"] * 22 + ["redo"] * 22
    tagwright("settings")  # Migrates the catalog, which is not part of a step.
    steps = replay_journal(tagwright, home, commands, expected["columns"])
    for index, (step, expected_step) in enumerate(zip(steps, expected["steps"], strict=True)):
        assert step == expected_step, f"step {index}"
    tagwright("redo", code=1)


def test_searches_return_the_results_of_the_release(tagwright, library_root):
    expected = read_expected("searches")
    results = {
        query: get_relative_paths(tagwright("find", query, "--sort", "name").lines, library_root)
        for query in expected
    }
    assert results == expected


def test_similarity_search_reads_the_stored_vector_file(tagwright, library_root):
    paths = tagwright("find", f'like:"{library_root / "red" / "red1.jpg"}"').lines
    expected = [f"red/red{index}.jpg" for index in (1, 6, 2, 4, 3, 7, 0, 5)]
    assert get_relative_paths(paths, library_root) == expected


def test_stored_settings_are_read(tagwright, library_root):
    assert dict(line.split() for line in tagwright("settings").lines[1:]).items() >= {
        ("device", "cpu"),
        ("model", "gatn-round-2"),
        ("strictness", "0.6"),
        ("cache-gb", "3.5"),
        ("only-own-tags", "no"),
    }


def test_settings_are_written_under_the_same_keys(tagwright, library_root, home):
    tagwright("settings")  # Migrates the catalog.
    before = read_settings(home)
    tagwright("settings", "--device", "auto", "--strictness", 0.8, "--cache-gb", 2)
    tagwright("settings", "--only-own-tags")
    tagwright("tags", "rename", "Hund", "Dog")
    after = read_settings(home)
    assert after.pop("tags_revision") != before.pop("tags_revision")
    changes = {"device": "auto", "strictness": 0.8, "cache_gb": 2, "only_own_tags": True}
    assert after == before | changes


def test_file_errors_keep_their_kinds(tagwright, library_root, home):
    assert set(get_args(FileErrorKind)) >= {"read", "decode", "keywords", "folder", "write"}
    paths = [line.partition(": ")[0] for line in tagwright("problems").lines]
    expected = ["blue/blue2.jpg.xmp"] * 2 + ["misc/text.jpg", "misc/truncated.png"]
    assert get_relative_paths(paths, library_root) == expected


def test_backup_file_names(tagwright, library_root, home):
    (home / "backups").mkdir()
    reasons = ("automatic", "before-upgrade", "before-restore", "manual")
    names = [f"catalog-2020010{day}T120000.000001Z-{r}.sqlite" for day, r in enumerate(reasons, 1)]
    for name in names:
        shutil.copy(home / "catalog.sqlite", home / "backups" / name)
    listing = tagwright("backup", "--list").out
    assert [name for name in names if name not in listing] == []
    tagwright("backup")
    newest = max(path.name for path in (home / "backups").glob("*-manual.sqlite"))
    assert newest not in names
    assert re.fullmatch(r"catalog-\d{8}T\d{6}\.\d{6}Z-manual\.sqlite", newest)
    tagwright("tags", "delete", "Rex")
    tagwright("restore", home / "backups" / names[0])
    assert tagwright("find", "confirmed:Rex", "--count").lines == ["8"]


def test_relinking_keeps_hashes_and_assignments(tagwright, release_files, home):
    restore_catalog(home)
    columns = {
        "photos": ["id", "name", "missing", "primary_id", "content", "stamp_id"],
        "decisions": ["photo_id", "tag_id", "yes"],
        "file_keywords": ["photo_id", "tag_id", "in_sidecar"],
        "suggestions": ["photo_id", "tag_id", "score"],
    }
    expected = read_rows(home / "catalog.sqlite", columns)
    tagwright("folders", "relink", 1, release_files / "photos")
    assert read_rows(home / "catalog.sqlite", columns) == expected
    assert tagwright("find", "name:pair").lines == [str(release_files / "photos/raw/pair.jpg")]
