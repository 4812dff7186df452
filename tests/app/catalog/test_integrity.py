import sqlite3
from contextlib import closing

import pytest

from app.catalog.database.integrity import check_integrity
from tests.fixtures.catalog import open_catalog_fixture

catalog = pytest.fixture(open_catalog_fixture)


@pytest.fixture
def copy_path(catalog, tmp_path):
    catalog.add_photo("a", {"Dog": 0.8125, "Cat": 0.6})
    with closing(sqlite3.connect(catalog.library.catalog.path)) as connection:
        connection.execute("VACUUM INTO ?", (str(path := tmp_path / "copy.sqlite"),))
    assert check_integrity(path) == []
    return path


def test_suggestion_that_differs_from_its_index_is_reported(copy_path):
    # The index misses the update while its definition is that of an empty partial index.
    statement = "UPDATE sqlite_master SET sql = {} WHERE name = 'suggestions_by_tag'"
    for script in (
        statement.format("sql || ' WHERE score < 0'"),
        "UPDATE suggestions SET score = 0.5 WHERE score > 0.8",
        statement.format("replace(sql, ' WHERE score < 0', '')"),
    ):
        with closing(sqlite3.connect(copy_path)) as connection:
            connection.executescript(f"PRAGMA writable_schema = ON; {script}")
    assert check_integrity(copy_path) == ["suggestions differs from its index"]


@pytest.mark.parametrize(
    ("table", "values"),
    [("suggestions", "99, 1, 0.5"), ("suggestions", "1, 99, 0.5"), ("file_keywords", "99, 1, 0")],
)
def test_orphaned_row_is_reported(copy_path, table, values):
    with closing(sqlite3.connect(copy_path, autocommit=True)) as connection:
        connection.execute(f"INSERT INTO {table} VALUES ({values})")
    assert check_integrity(copy_path) == [f"{table} refers to rows that do not exist"]
