"""Damage to the catalog is recognized, and operations that could cause it are refused."""

import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from app.catalog.database import location
from app.catalog.database.backups import list_backups
from app.catalog.database.connection import open_connection
from app.catalog.database.integrity import check_integrity
from app.usecases.import_export.importer import import_tags
from app.usecases.import_export.keyword_lists import import_keywords
from app.usecases.library import open_library
from engine.errors import TagwrightError
from engine.events import run_job
from tests.fixtures.images import make_xmp, save_image


@pytest.fixture
def photo_path(tagwright, tmp_path):
    path = save_image(tmp_path / "photos" / "regatta.jpg", 1, xmp=make_xmp("Odile"))
    tagwright("scan", path.parent)
    return path


def corrupt_page(catalog_path, object_name, text):
    """Make `text` invalid UTF-8 in the root page of the table or index `object_name`."""
    with closing(sqlite3.connect(catalog_path)) as connection:
        query = "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = ?"
        page, page_size = connection.execute(query, (object_name,)).fetchone()
    data = bytearray(catalog_path.read_bytes())
    data[data.index(text, (page - 1) * page_size, page * page_size)] = 0xFF
    catalog_path.write_bytes(data)


def test_invalid_text_is_reported_not_backed_up_and_restored(tagwright, directories, photo_path):
    backups = list_backups(directories.backups)
    corrupt_page(directories.catalog, "photos", b"regatta")
    assert check_integrity(directories.catalog)

    assert "tagwright restore" in tagwright("export", photo_path.with_name("a.csv"), code=1).err
    assert "not valid UTF-8" in tagwright("backup", code=1).err
    for index in range(4):
        tagwright("searches", "save", f"search {index}", "Odile")
    assert list_backups(directories.backups) == backups

    tagwright("restore")
    assert tagwright("find", "Odile").lines == [str(photo_path)]


def test_invalid_text_in_index_is_not_backed_up(tagwright, directories, photo_path):
    with closing(sqlite3.connect(directories.catalog)) as connection:
        query = """
            SELECT list.name FROM pragma_index_list('photos') AS list, pragma_index_info(list.name)
            AS info WHERE info.name = 'name'
        """
        (index_name,) = connection.execute(query).fetchone()
    corrupt_page(directories.catalog, index_name, b"regatta")
    assert "is damaged" in tagwright("backup", code=1).err


@pytest.mark.parametrize("text", [b"CREATE TABLE photos", b"NOT NULL"])
def test_invalid_text_in_schema_is_reported(tagwright, directories, photo_path, text):
    data = directories.catalog.read_bytes()
    directories.catalog.write_bytes(data.replace(text, b"\xff" + text[1:]))
    assert "is damaged" in tagwright("backup", code=1).err


@pytest.mark.parametrize(
    "command",
    [["import"], ["tags", "import"], ["models", "import"], ["evaluate", "--labels"], ["export"]],
)
def test_catalog_is_refused_under_another_name(tagwright, directories, photo_path, command):
    link_path = photo_path.with_name("link.sqlite")
    link_path.hardlink_to(directories.catalog)
    assert re.search("own (catalog|data)", tagwright(*command, link_path, code=1).err)


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX locks")
@pytest.mark.parametrize("suffix", ["", "-wal", "-shm"])
def test_refused_import_keeps_locks(directories, photo_path, suffix):
    """Without the locks, another process deletes the write-ahead log when it closes."""
    script = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute('PRAGMA user_version'); c.close()"  # noqa: E501
    path = directories.catalog.with_name(directories.catalog.name + suffix)
    with open_library(directories) as library:
        with pytest.raises(TagwrightError, match="own catalog"):
            run_job(import_tags(library, path))
        with pytest.raises(TagwrightError, match="own catalog"):
            import_keywords(library, path)
        subprocess.run([sys.executable, "-c", script, directories.catalog], check=True)
        assert os.path.exists(f"{directories.catalog}-wal")  # noqa: PTH110


@pytest.mark.skipif(sys.platform != "linux", reason="reads the Linux mount table")
@pytest.mark.parametrize("file_system", ["nfs4", "cifs", "fuse.sshfs"])
def test_data_directory_on_network_drive_is_refused(tagwright, tmp_path, monkeypatch, file_system):
    share = tmp_path / "my share é"
    (share / "disk").mkdir(parents=True)
    (tmp_path / "link").symlink_to(share)
    mount_point = str(share).replace(" ", "\\040")
    table = f"a / ext4 rw\nb {mount_point} autofs rw\nc {mount_point} {file_system} rw\n"
    table += f"d {mount_point}/disk ext4 rw\n"
    monkeypatch.setattr(location, "_read_mount_table", table.encode)

    monkeypatch.setenv("TAGWRIGHT_HOME", str(tmp_path / "link" / "library"))
    assert "network drive" in tagwright("folders", "list", code=1).err
    assert not (share / "library" / "catalog.sqlite").exists()
    monkeypatch.setenv("TAGWRIGHT_HOME", str(share / "disk" / "library"))
    tagwright("folders", "list")


def test_connections_use_full_fsync(directories, photo_path):
    with closing(open_connection(directories.catalog)) as connection:
        assert connection.execute("PRAGMA fullfsync").fetchone() == (1,)
