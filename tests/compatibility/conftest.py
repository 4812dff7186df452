"""The library that release 98a85cf stored, restored into each test's TAGWRIGHT_HOME."""

import shutil

import pytest

from tests.compatibility.release_data import extract_files, restore_catalog


@pytest.fixture(scope="session")
def release_files(tmp_path_factory):
    """The extracted `home/` and `photos/` directories. Tests must not modify them."""
    output_directory = tmp_path_factory.mktemp("release")
    extract_files(output_directory)
    return output_directory


@pytest.fixture
def library_root(release_files, home, tmp_path):
    """Restore the whole data directory, and return the directory of its photos."""
    shutil.copytree(release_files / "home", home, dirs_exist_ok=True)
    root = shutil.copytree(release_files / "photos", tmp_path / "photos")
    restore_catalog(home, root)
    return root
