import pytest

from app.catalog.assignments.decisions import copy_decisions, count_decisions_since
from app.catalog.undo import journal
from app.usecases.browsing import queries
from app.usecases.editing import decisions
from app.usecases.editing.history import undo_edit
from app.usecases.editing.review_queue import submit_review_page
from engine.errors import TagwrightError
from tests.fixtures.catalog import open_catalog_fixture

catalog = pytest.fixture(open_catalog_fixture)


def test_clear_suggestions_keeps_decisions_and_file_keywords(catalog):
    photo_id = catalog.add_photo("a", {"Dog": 0.9, "Park": 0.9}, ["Rome"])
    decisions.edit_tags(catalog.library, [photo_id], add=["Dog"])
    decisions.clear_suggestions(catalog.library)
    assert catalog.get_tag_sources(photo_id) == {"Dog": "user", "Rome": "file"}
    undo_edit(catalog.library)
    assert catalog.get_tag_sources(photo_id)["Park"] == "model"


@pytest.mark.parametrize(
    "options",
    [
        {"add": ["New", "Dog"], "reject": ["pooch"]},
        {"add": ["New"], "clear": ["Nil"]},
        {"add": [999]},
    ],
)
def test_invalid_edit_changes_nothing(catalog, options):
    photo_id, before = catalog.add_photo("a"), catalog.dump_state()
    with pytest.raises(TagwrightError):
        decisions.edit_tags(catalog.library, [photo_id], **options)
    assert (catalog.dump_state(), catalog.tree.find_tag("New")) == (before, None)


def test_clearing_a_file_keyword_explains_why_it_remains(catalog):
    changes = decisions.edit_tags(
        catalog.library, [catalog.add_photo("a", None, ["Rome"])], clear=["Rome"]
    )
    assert not changes
    assert "Reject it instead" in changes.messages[0]


def test_confirm_tags_affects_only_visible_suggestions(catalog):
    photo_ids = [
        catalog.add_photo("a", {"Dog": 0.9, "Park": 0.8}),
        catalog.add_photo("b", {"Dog": 0.3, "Cat": 0.9}),
    ]
    decisions.confirm_tags(catalog.library, photo_ids, [catalog.get_tag_id("Dog")])
    assert catalog.find_names("is:confirmed") == "a"
    decisions.confirm_tags(catalog.library, photo_ids)
    assert list(map(catalog.get_tag_sources, photo_ids)) == [
        {"Dog": "user", "Park": "user"},
        {"Cat": "user"},
    ]


def test_change_decision_filters_by_current_state(catalog):
    photo_ids = [
        catalog.add_photo(name, {"Dog": score})
        for name, score in zip("abc", (0.9, 0.8, 0.6), strict=True)
    ]
    photo_ids.append(catalog.add_photo("d", keywords=["Dog"]))
    dog_id, library = catalog.get_tag_id("Dog"), catalog.library
    submit_review_page(library, dog_id, photo_ids[:1], [])
    [row] = queries.get_selection_tags(library, photo_ids).tags
    assert (row.user_count, row.file_count, row.model_count, row.mean_score) == (
        1,
        1,
        2,
        pytest.approx(0.7),
    )
    decisions.change_decision(library, photo_ids, dog_id, "model", False)
    assert (catalog.find_names("Dog"), catalog.find_names("rejected:Dog")) == ("a d", "b c")
    decisions.change_decision(library, photo_ids, dog_id, "rejected", None)
    assert (catalog.find_names("confirmed:Dog"), catalog.find_names("suggested:Dog")) == (
        "a d",
        "b c",
    )


def test_copy_decisions_keeps_the_newer_decision(catalog):
    raw_id, jpeg_id = catalog.add_photo("a.nef"), catalog.add_photo("a.jpg")
    with catalog.library.catalog.write() as connection:
        dog_id, cat_id = catalog.get_tag_id("Dog"), catalog.get_tag_id("Cat")
        rows = [
            (raw_id, dog_id, 1, 30),
            (jpeg_id, dog_id, 0, 20),
            (raw_id, cat_id, 1, 10),
            (jpeg_id, cat_id, 0, 20),
        ]
        connection.exec_driver_sql("INSERT INTO decisions VALUES (?, ?, ?, ?, 0)", rows)
        assert count_decisions_since(connection, 15) == 3
        copy_decisions(connection, raw_id, jpeg_id)
    assert catalog.get_tag_sources(jpeg_id) == {"Dog": "user"}


def test_repeated_copy_decisions_does_not_grow_the_journal(catalog):
    raw_id, jpeg_id = catalog.add_photo("raw_id"), catalog.add_photo("jpeg_id")
    decisions.edit_tags(catalog.library, [raw_id], add=["Dog"])
    with catalog.library.catalog.write() as connection:
        last_row_id = journal.get_last_row_id(connection)
        for _ in range(5):
            copy_decisions(connection, raw_id, jpeg_id)
            copy_decisions(connection, jpeg_id, raw_id)
        assert journal.get_last_row_id(connection) == last_row_id + 1
