import re
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy.exc import IntegrityError

from app.catalog.database import initialization
from app.catalog.database.connection import Catalog, DamagedCatalogError, NewerCatalogError
from app.catalog.schema import REVISION
from app.directories import AppDirectories
from app.usecases.browsing.search import list_saved_searches
from app.usecases.editing import decisions
from app.usecases.editing.history import undo_edit
from app.usecases.library import open_library
from app.usecases.maintenance import backups
from app.usecases.maintenance.settings import get_settings
from engine.errors import TagwrightError
from tests.fixtures.catalog import VOCABULARY, CatalogFixture, open_catalog_fixture

catalog = pytest.fixture(open_catalog_fixture)

STORED_DUMPS = sorted(Path(__file__).with_name("stored").glob("*.sql"))


def execute_sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def read_definitions(path):
    """Return the SQL of each table and index as a set of lines, since their order is irrelevant."""
    rows = execute_sql(
        path, "SELECT name, sql FROM sqlite_master WHERE tbl_name != 'alembic_version'"
    )
    # ALTER TABLE appends a column to the line of the previous one.
    return {
        name: {line.strip(" \t,") for line in re.split(r"\n|, (?=\w+ [A-Z]{3})", text or "")}
        for name, text in rows
    }


def test_migrations_produce_current_schema(catalog, tmp_path):
    migrated_path = tmp_path / "migrated.sqlite"
    migrated_path.touch()
    with (
        closing(Catalog(migrated_path, foreign_keys=False)) as database,
        database.write() as connection,
    ):
        initialization.run_migrations(connection)
    assert read_definitions(migrated_path) == read_definitions(catalog.library.catalog.path)
    assert initialization.read_revision(migrated_path) == REVISION


@pytest.mark.parametrize("dump", STORED_DUMPS, ids=lambda dump: dump.stem)
def test_catalog_of_each_release_opens(dump, directories):
    """Never edit a released dump. Add one for each new revision."""
    with closing(sqlite3.connect(directories.catalog)) as connection:
        connection.executescript(dump.read_text(encoding="utf-8"))
    directories.vocabulary.write_text(VOCABULARY)
    with open_library(directories) as library:
        catalog = CatalogFixture(library)
        assert catalog.get_tag_sources(1) == {"Rex": "user", "Rome": "file", "Labrador": "model"}
        assert catalog.get_tag_path("Labrador") == "Animals|Hund|Labrador"
        assert (catalog.find_names("rejected:Cat"), catalog.find_names("is:reviewed")) == (
            "图片.jpg",
            "图片.jpg",
        )
        assert catalog.find_names(list_saved_searches(library)[0].query) == "a.jpg"
        assert get_settings(library).strictness == 0.6
        assert undo_edit(library).undo_label == "Delete Blurry"
        assert catalog.find_names("Blurry") == "a.jpg"
        assert backups.check_catalog_integrity(library) == []


def test_current_revision_has_stored_dump():
    assert REVISION in [dump.stem for dump in STORED_DUMPS]


@pytest.fixture
def add_migration(tmp_path, monkeypatch):
    """Return a function that installs revision 9000, whose upgrade ends with `body`."""

    def install_migration(body):
        directory = shutil.copytree(
            initialization.MIGRATIONS_DIRECTORY, tmp_path / "100% migrations"
        )
        (directory / "versions" / "9000.py").write_text(
            "from alembic import op\nimport sqlalchemy as sa\n"
            f"revision, down_revision = '9000', '{REVISION}'\ndef upgrade():\n"
            "    with op.batch_alter_table('roots', recreate='always') as roots:\n"
            f"        roots.add_column(sa.Column('label', sa.Text))\n    {body}\n"
        )
        monkeypatch.setattr(initialization, "MIGRATIONS_DIRECTORY", directory)
        monkeypatch.setattr(initialization, "REVISION", "9000")

    return install_migration


def test_migration_creates_backup_and_preserves_rows(catalog, directories, add_migration):
    catalog.add_photo("a", keywords=["Rome"])
    add_migration("pass")
    with open_library(directories) as library:
        assert CatalogFixture(library).find_names("Rome") == "a"
    [backup] = [
        entry for entry in backups.list_backups(directories) if entry.reason == "before-upgrade"
    ]
    assert initialization.read_revision(backup.path) == REVISION
    assert initialization.read_revision(directories.catalog) == "9000"


def test_failed_migration_changes_nothing(catalog, directories, add_migration):
    before = read_definitions(directories.catalog)
    add_migration("raise RuntimeError")
    with pytest.raises(RuntimeError):
        open_library(directories)
    assert read_definitions(directories.catalog) == before


def test_newer_catalog_is_rejected_unmodified(directories):
    open_library(directories).close()
    execute_sql(directories.catalog, "UPDATE alembic_version SET version_num = '9999'")
    before = directories.catalog.read_bytes()
    with pytest.raises(NewerCatalogError, match="Upgrade"):
        open_library(directories)
    assert directories.catalog.read_bytes() == before


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda data: b"",
        lambda data: b"not a database" * 100,
        lambda data: data[: len(data) // 2],
        lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
    ],
    ids=["emptied", "overwritten", "truncated", "corrupt pages"],
)
def test_corrupt_catalog_is_reported_unmodified(directories, corrupt):
    open_library(directories).close()
    directories.catalog.write_bytes(corrupted_bytes := corrupt(directories.catalog.read_bytes()))
    with pytest.raises(DamagedCatalogError, match="tagwright restore"):
        open_library(directories)
    assert directories.catalog.read_bytes() == corrupted_bytes


def test_uncreatable_home_directory_is_reported(directories):
    (directories.data / "file").touch()
    with pytest.raises(TagwrightError, match="Cannot open the library"):
        open_library(directories.from_home(directories.data / "file" / "home"))


def test_home_directory_may_contain_special_characters(directories):
    unusual_directories = directories.from_home(directories.data / "Genève 100% #1")
    with open_library(unusual_directories) as library:
        assert backups.create_backup(library).is_relative_to(unusual_directories.data)
    assert unusual_directories.catalog.stat().st_size > 0


def test_full_disk_is_reported_without_data_loss(catalog):
    photo_id = catalog.add_photo("a")
    decisions.edit_tags(catalog.library, [photo_id], add=["Dog"])
    with catalog.library.catalog.write() as connection:
        connection.exec_driver_sql("PRAGMA max_page_count = 1").all()
    long_names = [f"{index} {'x' * 400}" for index in range(50)]
    with pytest.raises(TagwrightError, match="disk is full"):
        decisions.edit_tags(catalog.library, [photo_id], add=long_names)
    assert catalog.get_tag_sources(photo_id) == {"Dog": "user"}
    with catalog.library.catalog.write() as connection:
        connection.exec_driver_sql("PRAGMA max_page_count = 1000000").all()
    decisions.edit_tags(catalog.library, [photo_id], add=long_names)
    assert len(catalog.get_tag_sources(photo_id)) == 51


@pytest.mark.parametrize("exception_type", [IntegrityError, KeyboardInterrupt])
def test_write_succeeds_after_failed_transaction(catalog, exception_type):
    with pytest.raises(exception_type), catalog.library.edit("Fail") as edit:
        edit.connection.exec_driver_sql("PRAGMA defer_foreign_keys = ON")
        edit.connection.exec_driver_sql("INSERT INTO decisions VALUES (99, 1, 1, 0, 0)")
        if exception_type is KeyboardInterrupt:
            raise KeyboardInterrupt
    decisions.edit_tags(catalog.library, [catalog.add_photo("a")], add=["Dog"])
    assert len(catalog.dump_state()["decisions"]) == 1


def test_reader_is_not_blocked_by_writer(catalog):
    photo_id = catalog.add_photo("a")
    with catalog.library.catalog.write() as connection:
        connection.exec_driver_sql("INSERT INTO decisions VALUES (?, ?, 1, 0, 0)", (photo_id, 2))
        assert catalog.find_names("is:confirmed") == ""
    assert catalog.find_names("is:confirmed") == "a"


def test_threads_and_processes_write_concurrently(catalog):
    photo_id, database = catalog.add_photo("a"), catalog.library.catalog
    assert not database.poll_external_changes()
    script = (
        "import sys\nfrom app.usecases import library\n"
        "from app.usecases.editing import decisions\n"
        "with library.open_library() as opened:\n    print(flush=True)\n"
        "    for n in range(15): decisions.edit_tags(opened, [1], add=[f'Shared|other {n}'])\n"
        "assert not {'alembic', 'numpy', 'torch', 'lark'} & sys.modules.keys()"
    )

    def add_tags(prefix):
        for index in range(15):
            decisions.edit_tags(catalog.library, [photo_id], add=[f"Shared|{prefix} {index}"])

    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        thread = threading.Thread(target=add_tags, args=["thread"])
        thread.start()
        add_tags("main")
        thread.join()
    assert process.returncode == 0
    assert (
        len(catalog.get_tag_sources(photo_id))
        == len(catalog.tree.get_children(catalog.get_tag_id("Shared")))
        == 45
    )
    assert [database.poll_external_changes(), database.poll_external_changes()] == [True, False]


@pytest.mark.skipif(sys.platform == "win32", reason="user directories are private by default")
def test_new_library_is_private_to_its_user(tmp_path):
    directories = AppDirectories(tmp_path / "share/data", tmp_path / "cache", tmp_path / "logs")
    open_library(directories).close()
    assert [
        directory.stat().st_mode & 0o077 for directory in (directories.data, directories.cache)
    ] == [0, 0]
