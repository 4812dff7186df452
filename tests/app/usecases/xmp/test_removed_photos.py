"""The merge state of a RAW and JPEG pair survives a removal, and a write after its undo."""

import pytest

from app.usecases.browsing.photo_info import get_photo_info
from app.usecases.browsing.places import get_photo_places
from app.usecases.editing.history import undo_edit
from app.usecases.editing.metadata import edit_metadata
from app.usecases.editing.removal import remove_photos
from app.usecases.xmp.sync import get_unwritten_photo_ids
from tests.fixtures.images import CAPTURE_TIME, make_xmp, save_dng, save_image
from tests.fixtures.xmp import edit_sidecar, read_field, set_field


@pytest.fixture
def sidecars(workspace):
    """The sidecars of a pair that was edited in two steps, written and removed."""
    save_image(workspace / "a.jpg", 1, CAPTURE_TIME, xmp=make_xmp("Theirs", "Wrong"))
    save_dng(workspace / "a.dng", 1, CAPTURE_TIME)
    set_field(workspace / "a.xmp", "dc:description", ["Their caption"])
    workspace.scan_paths()
    photo_id = workspace.get_photo_id("a.jpg")
    workspace.edit_tags("a.jpg", "Mine", reject=["Wrong"])
    values = {"rating": 4, "caption": "My caption", "place": "Lyon, France"}
    edit_metadata(workspace.library, [photo_id], values)
    workspace.write_xmp(include_places=True)
    remove_photos(workspace.library, [photo_id])
    return workspace / "a.jpg.xmp", workspace / "a.xmp"


def get_values(workspace):
    photo_id = workspace.get_photo_id("a.jpg")
    metadata = get_photo_info(workspace.library, photo_id).metadata
    place = get_photo_places(workspace.library, [photo_id]).get(photo_id)
    return workspace.get_tags(), metadata.rating, metadata.caption, place and place.place.city


def test_writes_are_still_not_edits_after_the_removal_is_undone(workspace, sidecars):
    undo_edit(workspace.library)
    assert get_values(workspace) == (["Mine", "Theirs"], 4, "My caption", "Lyon")
    assert get_unwritten_photo_ids(workspace.library) == []
    edit_sidecar(sidecars[1], remove=["Theirs"])
    workspace.scan_paths()
    undo_edit(workspace.library)
    undo_edit(workspace.library)
    assert get_values(workspace) == (["Wrong"], None, "Their caption", None)
    workspace.write_xmp(include_places=True)
    for sidecar in sidecars:
        assert read_field(sidecar) == ["Wrong"]
        assert read_field(sidecar, "xmp:Rating") == ["0"]
        assert read_field(sidecar, "dc:description") == ["Their caption"]
        assert read_field(sidecar, "photoshop:City") == []


def test_pair_that_is_added_again_needs_no_write(workspace, sidecars):
    workspace.scan_paths()
    assert get_values(workspace) == (["Mine", "Theirs"], 4, "My caption", "Lyon")
    assert not workspace.write_xmp(include_places=True).changed
