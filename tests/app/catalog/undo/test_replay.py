from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import delete

from app.catalog import schema
from app.catalog.database.integrity import check_integrity
from app.catalog.tags.repository import update_tag
from app.catalog.undo import journal
from app.catalog.undo.replay import UndoHistory
from app.directories import AppDirectories
from app.usecases.editing import decisions, vocabulary
from app.usecases.editing.history import get_undo_history, redo_edit, undo_edit
from app.usecases.library import open_library
from engine.errors import TagwrightError
from tests.fixtures.catalog import open_catalog_fixture

catalog = pytest.fixture(open_catalog_fixture)

TAG_NAMES = st.sampled_from(
    ["Dog", "Poodle", "Cat", "Animals", "Rex", "Pets|Rex", "Pets|Cat", "Rome", "Rex|Pets|Rex"]
)
PHOTO_IDS = st.lists(st.sampled_from([1, 2, 3]), min_size=1, unique=True)
ACTIONS = st.one_of(
    st.tuples(st.just(decisions.edit_tags), PHOTO_IDS, *[st.lists(TAG_NAMES, max_size=2)] * 2),
    st.tuples(st.sampled_from([decisions.mark_reviewed, decisions.clear_suggestions]), PHOTO_IDS),
    st.tuples(st.sampled_from([vocabulary.rename_tag, vocabulary.move_tag]), TAG_NAMES, TAG_NAMES),
    st.tuples(
        st.just(vocabulary.merge_tags), st.lists(TAG_NAMES, min_size=1, max_size=2), TAG_NAMES
    ),
    st.tuples(st.just(vocabulary.delete_tags), st.lists(TAG_NAMES, min_size=1, max_size=2)),
    st.tuples(st.just(vocabulary.add_tag), TAG_NAMES),
)


def open_populated_catalog(tmp_path_factory):
    for catalog in open_catalog_fixture(
        AppDirectories.from_home(tmp_path_factory.mktemp("catalog"))
    ):
        catalog.add_photo("a", {"Dog": 0.75, "Poodle": 0.625}, ["Trips|Rome"])
        catalog.add_photo("b", {"Cat": 0.875, "Dog": 0.25}, ["Dog"])
        catalog.add_photo("c")
        yield catalog


@settings(suppress_health_check=[HealthCheck.too_slow], max_examples=20)
@given(st.lists(ACTIONS, min_size=3, max_size=8))
def test_any_edits_are_undone_and_redone_exactly(tmp_path_factory, actions):
    for catalog in open_populated_catalog(tmp_path_factory):
        states = [catalog.dump_state()]
        for action, *arguments in actions:
            with suppress(TagwrightError):
                action(catalog.library, *arguments)
            if catalog.dump_state() != states[-1]:
                states.append(catalog.dump_state())
        for state in reversed(states[:-1]):
            undo_edit(catalog.library)
            assert catalog.dump_state() == state
        assert get_undo_history(catalog.library).undo_label is None
        for state in states[1:]:
            redo_edit(catalog.library)
            assert catalog.dump_state() == state


@settings(suppress_health_check=[HealthCheck.too_slow], max_examples=20)
@given(
    st.lists(
        ACTIONS
        | st.sampled_from([(undo_edit,), (redo_edit,)])
        | st.lists(TAG_NAMES, min_size=1, max_size=2),
        min_size=6,
        max_size=14,
    )
)
def test_tree_stays_valid_when_scans_interleave_with_edits_and_undo(tmp_path_factory, actions):
    for catalog in open_populated_catalog(tmp_path_factory):
        for index, action in enumerate([*actions, *[(undo_edit,)] * 4]):
            if isinstance(action, list):
                catalog.add_photo(str(index), keywords=["|".join(action)])
            else:
                function, *arguments = action
                with suppress(TagwrightError):
                    function(catalog.library, *arguments)
            tree = catalog.tree
            assert all(tree.find_by_levels(tree.get_levels(tag.id)) == tag for tag in tree)
            links = {
                (tag.id, ancestor_id)
                for tag in tree
                for ancestor_id in (tag.id, *tree.get_ancestor_ids(tag.id))
            }
            assert catalog.dump_state()["ancestry"] == sorted(map(repr, links))
        assert check_integrity(catalog.library.catalog.path) == []


def test_steps_persist_after_reopening(catalog, directories):
    photo_id = catalog.add_photo("a")
    decisions.edit_tags(catalog.library, [photo_id], add=["Dog"])
    with open_library(directories) as reopened:
        changes = undo_edit(reopened)
    assert (changes.undo_label, changes.photo_ids) == ("Add Dog to 1 photo", {photo_id})
    assert catalog.find_names("Dog") == ""
    with open_library(directories) as reopened:
        redo_edit(reopened)
    assert catalog.find_names("Dog") == "a"


def test_new_step_clears_redo_unless_empty(catalog):
    photo_id = catalog.add_photo("a")
    decisions.edit_tags(catalog.library, [photo_id], add=["Dog"])
    decisions.edit_tags(catalog.library, [photo_id], add=["Cat"])
    undo_edit(catalog.library)
    assert not decisions.edit_tags(catalog.library, [photo_id], add=["Dog"])
    assert get_undo_history(catalog.library) == UndoHistory(
        "Add Dog to 1 photo", "Add Cat to 1 photo"
    )
    decisions.edit_tags(catalog.library, [photo_id], reject=["Dog"])
    with pytest.raises(TagwrightError, match="nothing to redo"):
        redo_edit(catalog.library)


def test_edit_of_40000_photos_is_one_step(catalog):
    catalog.add_photo("first")
    with catalog.library.catalog.write() as connection:
        connection.exec_driver_sql(
            "INSERT INTO photos (folder_id, name, size, mtime_ns, content) VALUES (1, ?, 1, 1, '')",
            [(str(index),) for index in range(39_999)],
        )
    before = catalog.dump_state()
    # More than the 32,766 parameters that SQLite allows in one statement.
    changes = decisions.edit_tags(catalog.library, range(1, 40_001), add=["Holiday"])
    assert len(changes.photo_ids) == len(undo_edit(catalog.library).photo_ids) == 40_000
    assert catalog.dump_state() == before


def test_undo_keeps_tag_used_by_later_file_keyword(catalog):
    decisions.edit_tags(catalog.library, [catalog.add_photo("a")], add=["Family|Grandma"])
    catalog.add_photo("b", keywords=["Family|Grandma"])
    undo_edit(catalog.library)
    assert catalog.find_names("Family") == "b"
    redo_edit(catalog.library)
    assert catalog.find_names("Family") == "a b"


def test_redo_merges_tag_with_same_named_file_keyword(catalog):
    decisions.edit_tags(catalog.library, [catalog.add_photo("a")], add=["Grandma"])
    undo_edit(catalog.library)
    catalog.add_photo("b", keywords=["Grandma"])
    redo_edit(catalog.library)
    assert catalog.find_names("Grandma") == "a b"


def test_undo_preserves_columns_changed_by_training(catalog):
    decisions.edit_tags(catalog.library, [catalog.add_photo("a")], add=["Rex"])
    vocabulary.rename_tag(catalog.library, "Rex", "Max")
    with catalog.library.catalog.write() as connection:
        update_tag(connection, catalog.get_tag_id("Max"), suggestable=True)
    undo_edit(catalog.library)
    assert catalog.tree.resolve_tag("Rex").suggestable


def test_undo_skips_deleted_photos(catalog):
    photo_ids = [catalog.add_photo("a"), catalog.add_photo("b")]
    decisions.edit_tags(catalog.library, photo_ids, add=["Dog"])
    decisions.edit_tags(catalog.library, photo_ids, clear=["Dog"])
    with catalog.library.catalog.write() as connection:
        connection.execute(delete(schema.photos).where(schema.photos.c.name == "b"))
    catalog.add_photo("c")
    undo_edit(catalog.library)
    assert catalog.find_names("Dog") == "a"


def test_old_steps_are_pruned(catalog, monkeypatch):
    monkeypatch.setattr(journal, "MAX_STEP_COUNT", 2)
    photo_id = catalog.add_photo("a")
    for tag in ("Dog", "Cat", "Park"):
        decisions.edit_tags(catalog.library, [photo_id], add=[tag])
    undo_edit(catalog.library)
    undo_edit(catalog.library)
    assert (get_undo_history(catalog.library).undo_label, catalog.get_tag_sources(photo_id)) == (
        None,
        {"Dog": "user"},
    )
