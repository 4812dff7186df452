import os
import shutil

import pytest

from app.catalog.database.backups import DAILY_BACKUP_COUNT, RECENT_BACKUP_COUNT
from app.catalog.database.connection import DamagedCatalogError
from app.usecases import library
from app.usecases.browsing.search import save_search
from app.usecases.editing import decisions
from app.usecases.editing.metadata import edit_metadata
from app.usecases.editing.removal import remove_photos
from app.usecases.editing.vocabulary import delete_tags
from app.usecases.library import open_library
from app.usecases.maintenance import backups
from engine.errors import TagwrightError
from tests.fixtures.catalog import CatalogFixture, open_catalog_fixture

catalog = pytest.fixture(open_catalog_fixture)


def add_photo(directories, name):
    with open_library(directories) as opened_library:
        CatalogFixture(opened_library).add_photo(name, keywords=["Rome"])


def find_photo_names(directories):
    with open_library(directories) as opened_library:
        return CatalogFixture(opened_library).find_names("Rome")


def corrupt_file(path):
    data = path.read_bytes()
    path.write_bytes(corrupted_data := data[:8192] + b"\xff" * (len(data) - 8192))
    return corrupted_data


def test_writes_trigger_a_backup_and_reads_do_not(directories):
    add_photo(directories, "a")
    open_library(directories).close()
    assert [backup.reason for backup in backups.list_backups(directories)] == ["automatic"]


@pytest.fixture
def large_catalog_photo_id(directories, monkeypatch):
    """Treat the catalog as large, and return the id of the one photo in its full backup."""
    monkeypatch.setattr(library, "SMALL_CATALOG_MB", -10)
    with open_library(directories) as opened_library:
        return CatalogFixture(opened_library).add_photo("a", keywords=["Rome"])


def get_reasons(directories):
    return [backup.reason for backup in backups.list_backups(directories)]


def test_large_catalog_backup_holds_the_last_changes(directories, large_catalog_photo_id):
    photo_ids = [large_catalog_photo_id]
    with open_library(directories) as opened_library:
        decisions.edit_tags(opened_library, photo_ids, add=["Rex", "Bello"])
    with open_library(directories) as opened_library:
        decisions.edit_tags(opened_library, photo_ids, clear=["Bello"])
        edit_metadata(opened_library, photo_ids, {"rating": 5})
        save_search(opened_library, "Best", "rating:5")
    assert get_reasons(directories) == ["differential", "differential", "automatic"]
    corrupt_file(directories.catalog)
    assert backups.restore_backup(directories).skipped_backups == ()
    with open_library(directories) as opened_library:
        assert not backups.check_catalog_integrity(opened_library)
        queries = "Rex", "Bello", "Rome", "saved:Best"
        assert list(map(CatalogFixture(opened_library).find_names, queries)) == ["a", "", "a", "a"]


@pytest.mark.parametrize("change", ["new photo", "deleted tag", "removal", "restore", "bad base"])
def test_change_that_the_base_cannot_support_gets_a_full_backup(
    directories, large_catalog_photo_id, change
):
    photo_id = large_catalog_photo_id
    add_photo(directories, "b")
    if change == "restore":
        backups.restore_backup(directories)
    elif change == "bad base":
        corrupt_file(backups.list_backups(directories)[1].path)
    with open_library(directories) as opened_library:
        if change == "new photo":
            photo_id = CatalogFixture(opened_library).add_photo("c")
        decisions.edit_tags(opened_library, [photo_id], add=["Rex"])
        if change == "deleted tag":
            delete_tags(opened_library, ["Rome"])
        elif change == "removal":
            remove_photos(opened_library, [photo_id])
    assert get_reasons(directories)[0] == "automatic"


def test_differential_backup_without_its_base_is_refused(directories, large_catalog_photo_id):
    add_photo(directories, "b")
    differential, base = backups.list_backups(directories)
    base.path.unlink()
    with pytest.raises(TagwrightError, match=f"only the changes since {base.path.name}"):
        backups.restore_backup(directories, differential.path)
    add_photo(directories, "c")
    assert get_reasons(directories) == ["automatic"]


def test_long_running_process_creates_periodic_backups(catalog, directories, monkeypatch):
    monkeypatch.setattr(library, "BACKUP_CHECK_INTERVAL_SECONDS", -1)
    catalog.add_photo("a")
    catalog.library._backup_thread.join()
    assert len(backups.list_backups(directories)) == 1


def test_rotation_keeps_recent_and_daily_backups(directories):
    add_photo(directories, "a")
    [first] = backups.list_backups(directories)
    for day in range(10, 20):
        for hour in (10, 11):
            name = f"catalog-202001{day}T{hour}0000.000000Z-automatic.sqlite"
            shutil.copy(first.path, directories.backups / name)
    (unmanaged := directories.backups / "catalog-mine.sqlite").touch()
    for name in "bcde":
        add_photo(directories, name)
    creation_times = [backup.created_at for backup in backups.list_backups(directories)]
    older = [
        (created_at.day, created_at.hour) for created_at in creation_times[RECENT_BACKUP_COUNT:]
    ]
    assert older == [(19 - days_ago, 11) for days_ago in range(DAILY_BACKUP_COUNT - 1)]
    assert unmanaged.exists()


def test_restore_keeps_the_damaged_catalog_and_uses_the_latest_valid_backup(directories):
    add_photo(directories, "a")
    add_photo(directories, "b")
    newest = backups.list_backups(directories)[0].path
    corrupt_file(newest)
    corrupted_data = corrupt_file(directories.catalog)
    result = backups.restore_backup(directories)
    assert (result.skipped_backups, result.previous_catalog_path.read_bytes()) == (
        (newest,),
        corrupted_data,
    )
    assert find_photo_names(directories) == "a"


def test_missing_catalog_is_not_silently_recreated(directories):
    add_photo(directories, "a")
    directories.catalog.unlink()
    with pytest.raises(TagwrightError, match="tagwright restore"):
        open_library(directories)
    backups.restore_backup(directories)
    assert find_photo_names(directories) == "a"


def test_restore_updates_an_open_library_and_is_reversible(catalog, directories):
    photo_id = catalog.add_photo("a")
    backups.create_backup(catalog.library)
    decisions.edit_tags(catalog.library, [photo_id], add=["Rex"])
    previous = backups.restore_backup(directories).previous_catalog_path
    assert catalog.library.catalog.poll_external_changes()
    assert (catalog.get_tag_sources(photo_id), catalog.tree.find_tag("Rex")) == ({}, None)
    backups.restore_backup(directories, previous)
    assert catalog.find_names("Rex") == "a"


def test_corrupt_catalog_is_detected_and_not_backed_up(directories):
    add_photo(directories, "a")
    before = backups.list_backups(directories)
    data = bytearray(directories.catalog.read_bytes())
    page = data.index(b"1970-01-01T00:00:00") // 4096 * 4096
    data[page : page + 4096] = b"\xff" * 4096
    directories.catalog.write_bytes(data)
    with open_library(directories) as opened_library:
        assert backups.check_catalog_integrity(opened_library)
        with pytest.raises(DamagedCatalogError):
            backups.create_backup(opened_library)
    assert list(directories.backups.iterdir()) == [backup.path for backup in before]


@pytest.mark.parametrize("name", [None, "nothing.sqlite", "vocabulary.txt", "catalog.sqlite"])
def test_restore_rejects_files_that_are_not_backups(catalog, directories, name):
    catalog.add_photo("a")
    with pytest.raises(TagwrightError):
        backups.restore_backup(directories, name and directories.data / name)
    assert catalog.find_names() == "a"


def test_locked_catalog_is_reported_and_left_unchanged(directories, monkeypatch):
    with open_library(directories) as opened_library:
        backups.create_backup(opened_library)
    directories.catalog.write_bytes(b"damaged" * 100)

    def raise_file_in_use(old, new):
        raise PermissionError(13, "The path is being used by another process")

    monkeypatch.setattr(os, "replace", raise_file_in_use)
    with pytest.raises(TagwrightError, match="Close any other Tagwright"):
        backups.restore_backup(directories)
    assert directories.catalog.read_bytes() == b"damaged" * 100
