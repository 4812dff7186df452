"""The first scan of files whose keywords release 0.1.0 stored without a snapshot."""

import pytest

from app.catalog.assignments.file_keywords import FileKeyword, add_file_keywords
from app.catalog.tags.name_resolver import TagNameResolver
from app.files.keywords.fields import (
    HIERARCHICAL,
    PERSON_IN_IMAGE,
    SUBJECT,
    TAGS_LIST,
    WINDOWS_KEYWORDS,
)
from app.usecases.editing.vocabulary import delete_tags
from tests.fixtures.images import make_xmp, save_image
from tests.fixtures.xmp import edit_sidecar, read_field, set_field


@pytest.fixture
def sidecar(workspace):
    save_image(workspace / "a.jpg", 1)
    return workspace / "a.jpg.xmp"


def store_as_release(workspace, embedded=(), in_sidecar=()):
    """Put a.jpg in the state that migration 0002 leaves, with the given keyword paths."""
    workspace.scan_paths()
    photo_id = workspace.get_photo_id("a.jpg")
    keywords = [
        FileKeyword(photo_id, path.split("|"), is_in_sidecar)
        for is_in_sidecar, paths in ((False, embedded), (True, in_sidecar))
        for path in paths
    ]
    with workspace.library.catalog.write() as connection:
        for statement in (
            "DELETE FROM file_keywords",
            "REPLACE INTO keyword_snapshots (photo_id) SELECT id FROM photos",
            "UPDATE photos SET reader_version = 0",
        ):
            connection.exec_driver_sql(statement)
        add_file_keywords(connection, TagNameResolver(connection), keywords)


def test_unchanged_files_keep_every_keyword_and_then_merge(workspace, sidecar):
    save_image(workspace / "a.jpg", 1, xmp=make_xmp("Inside"))
    edit_sidecar(sidecar, ["Inside", "Kin|Ada"])
    store_as_release(workspace, ["Inside"], ["Inside", "Kin|Ada", "Of a deleted sidecar"])
    assert workspace.get_tags() == ["Inside", "Kin|Ada", "Of a deleted sidecar"]
    set_field(sidecar, TAGS_LIST, ["Kin/Ada"])
    assert workspace.get_tags() == ["Kin|Ada", "Of a deleted sidecar"]


def test_edits_since_the_last_scan_are_merged(workspace, sidecar):
    save_image(workspace / "a.jpg", 1, xmp=make_xmp("One", "Two", "Three"))
    edit_sidecar(sidecar, ["One", "Two", "Three"])
    store_as_release(workspace, ["One", "Two", "Three"], ["One", "Two", "Three"])
    save_image(workspace / "a.jpg", 1, xmp=make_xmp("Two", "Three"))
    edit_sidecar(sidecar, add=["Four"], remove=["Two"])
    assert workspace.get_tags() == ["Four", "Three"]


def test_keyword_left_in_a_secondary_field_does_not_return(workspace, sidecar):
    edit_sidecar(sidecar, ["Keeper"])
    set_field(sidecar, WINDOWS_KEYWORDS, ["Keeper", "Removed"])
    store_as_release(workspace, in_sidecar=["Keeper"])
    assert workspace.get_tags() == ["Keeper"]
    workspace.write_xmp()
    assert read_field(sidecar, WINDOWS_KEYWORDS) == ["Keeper"]


def test_sidecar_of_another_photo_is_still_ignored(workspace, sidecar):
    edit_sidecar(sidecar, ["Kin|Ada", "Flat"])
    store_as_release(workspace)
    assert workspace.get_tags() == []


@pytest.mark.parametrize("fields", [[SUBJECT], [SUBJECT, HIERARCHICAL]])
def test_people_gain_their_parent_unless_the_user_removed_them(workspace, sidecar, fields):
    names = ["Ada", "Rejected", "Deleted"]
    for field in fields:
        set_field(sidecar, field, names)
    store_as_release(workspace, in_sidecar=names)
    workspace.edit_tags("a.jpg", reject=["Rejected"])
    delete_tags(workspace.library, ["Deleted"])
    set_field(sidecar, PERSON_IN_IMAGE, [*names, "Bo"])
    assert workspace.get_tags() == ["People|Ada", "People|Bo"]
