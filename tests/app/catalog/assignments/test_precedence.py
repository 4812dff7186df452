from collections import Counter
from operator import attrgetter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from app.catalog.assignments import precedence
from app.query.nodes import quote_term
from app.usecases.browsing import queries
from app.usecases.browsing.search import find_photo_ids
from app.usecases.editing import decisions, vocabulary
from app.usecases.maintenance.settings import change_settings
from tests.fixtures.catalog import open_catalog_fixture

catalog = pytest.fixture(open_catalog_fixture)


def edit_photo_tags(catalog, photo_id, **options):
    return decisions.edit_tags(catalog.library, [photo_id], **options)


def get_label_names(catalog, photo_id):
    with catalog.library.catalog.read() as connection:
        labels = precedence.get_photo_labels(connection).get(photo_id, precedence.PhotoLabels())
    id_sets = labels.positives, labels.negatives, labels.implicit_negatives
    return [{catalog.tree[tag_id].name for tag_id in tag_ids} for tag_ids in id_sets]


def test_decisions_override_keywords_which_override_suggestions(catalog):
    photo_id = catalog.add_photo("a", {"Dog": 0.9, "Cat": 0.9, "Park": 0.9}, ["Dog", "Cat"])
    edit_photo_tags(catalog, photo_id, add=["Dog"])
    assert catalog.get_tag_sources(photo_id) == {"Dog": "user", "Cat": "file", "Park": "model"}
    edit_photo_tags(catalog, photo_id, reject=["Cat", "Park"])
    assert catalog.get_tag_sources(photo_id) == {"Dog": "user"}
    edit_photo_tags(catalog, photo_id, clear=["Dog", "Cat", "Park"])
    assert catalog.get_tag_sources(photo_id) == {"Dog": "file", "Cat": "file", "Park": "model"}


def test_ancestor_is_hidden_if_suggested_but_listed_if_confirmed(catalog):
    photo_id = catalog.add_photo("a", {"Dog": 0.95, "Labrador": 0.8, "Poodle": 0.3})
    assert catalog.get_tag_sources(photo_id) == {"Labrador": "model"}
    edit_photo_tags(catalog, photo_id, add=["Dog"])
    assert catalog.get_tag_sources(photo_id) == {"Dog": "user", "Labrador": "model"}


def test_parent_negative_hides_suggested_children_but_not_confirmed_ones(catalog):
    photo_id = catalog.add_photo("a", {"Dog": 0.9, "Labrador": 0.8})
    edit_photo_tags(catalog, photo_id, reject=["Animals"])
    assert (
        catalog.get_tag_sources(photo_id),
        catalog.find_names("Labrador"),
        catalog.find_names("Animals"),
    ) == ({}, "", "")
    edit_photo_tags(catalog, photo_id, add=["Cat"])
    assert (catalog.get_tag_sources(photo_id), catalog.find_names("Animals")) == (
        {"Cat": "user"},
        "a",
    )
    assert "stays on 1 photo" in edit_photo_tags(catalog, photo_id, reject=["Animals"]).messages[0]


@pytest.mark.parametrize("operation", ["reject", "clear"])
def test_removing_only_child_stops_matching_parent(catalog, operation):
    photo_id = catalog.add_photo("a")
    edit_photo_tags(catalog, photo_id, add=["Trips|Rome"])
    assert catalog.find_names("Trips") == "a"
    edit_photo_tags(catalog, photo_id, **{operation: ["Rome"]})
    assert catalog.find_names("Trips") == ""


def test_child_negative_keeps_parent_only_if_parent_scored_higher(catalog):
    inherited = catalog.add_photo("inherited", {"Dog": 0.8, "Labrador": 0.8})
    independent = catalog.add_photo("independent", {"Dog": 0.95, "Labrador": 0.8})
    decisions.edit_tags(catalog.library, [inherited, independent], reject=["Labrador"])
    assert catalog.find_names("Dog") == "independent"


def test_strictness_and_thresholds_filter_at_query_time(catalog):
    catalog.add_photo("low", {"Dog": 0.3, "Poodle": 0.3, "Cat": 0.3})
    catalog.add_photo("high", {"Dog": 0.6, "Poodle": 0.6, "Cat": 0.6})
    assert catalog.find_names("Dog") == "high"
    change_settings(catalog.library, strictness=0.25)
    assert catalog.find_names("Dog") == "high low"
    vocabulary.change_tag(catalog.library, "Dog", threshold=0.7)
    assert (catalog.find_names("Dog"), catalog.find_names("Cat")) == ("", "high low")
    vocabulary.change_tag(catalog.library, "Poodle", threshold=0.5)
    assert catalog.find_names("Poodle") == "high"


def test_never_suggest_applies_to_descendants_but_not_confirmed_tags(catalog):
    catalog.add_photo("suggested", {"Dog": 0.9, "Poodle": 0.9})
    catalog.add_photo("keyword", keywords=["Poodle"])
    vocabulary.change_tag(catalog.library, "Dog", never_suggest=True)
    assert catalog.find_names("Dog") == catalog.find_names("Dog confidence>0.2") == "keyword"
    vocabulary.change_tag(catalog.library, "Dog", never_suggest=False)
    assert catalog.find_names("Dog") == "keyword suggested"


def test_only_own_tags_includes_typed_built_in_tags(catalog):
    photo_id = catalog.add_photo("a", {"Dog": 0.9, "Cat": 0.9, "Park": 0.9})
    edit_photo_tags(catalog, catalog.add_photo("b"), add=["Cat"], reject=["Park"])
    change_settings(catalog.library, only_own_tags=True)
    assert catalog.get_tag_sources(photo_id) == {"Cat": "model"}


def test_raw_keywords_apply_to_primary_photo_listed_once(catalog):
    jpeg_id = catalog.add_photo("a.jpg")
    raw_id = catalog.add_photo("a.nef", keywords=["Rome"], primary_id=jpeg_id)
    assert (
        catalog.find_names()
        == catalog.find_names("Rome")
        == catalog.find_names("name:nef")
        == "a.jpg"
    )
    assert queries.get_tag_counts(catalog.library) == {catalog.get_tag_id("Rome"): 1}
    assert (get_label_names(catalog, jpeg_id)[0], get_label_names(catalog, raw_id)[0]) == (
        {"Rome"},
        set(),
    )
    edit_photo_tags(catalog, jpeg_id, reject=["Rome"])
    assert catalog.find_names("Rome") == ""


def test_training_labels_exclude_suggestions(catalog):
    photo_id = catalog.add_photo("a", {"Park": 0.99}, ["Cat"])
    edit_photo_tags(catalog, photo_id, add=["Poodle"], reject=["Dog"])
    assert get_label_names(catalog, photo_id) == [
        {"Poodle", "Dog", "Cat", "Animals"},
        {"Labrador"},
        set(),
    ]


def test_review_implies_negatives_only_for_then_user_defined_tags(catalog):
    photo_id, other_id = catalog.add_photo("a", {"Dog": 0.9, "Cat": 0.3}), catalog.add_photo("b")
    edit_photo_tags(catalog, other_id, add=["Rex"])
    decisions.mark_reviewed(catalog.library, [photo_id])
    edit_photo_tags(catalog, other_id, add=["Grandma"])
    assert get_label_names(catalog, photo_id) == [{"Dog", "Animals"}, set(), {"Rex"}]
    assert (catalog.find_names("is:reviewed"), catalog.find_names("rejected:Rex")) == ("a", "")


TAG_NAMES = st.sampled_from(["Animals", "Dog", "Labrador", "Poodle", "Cat", "Food"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=20)
@given(
    st.dictionaries(TAG_NAMES, st.sampled_from([0.3, 0.6, 0.9])),
    st.sets(TAG_NAMES, max_size=2),
    st.dictionaries(TAG_NAMES, st.booleans(), max_size=3),
)
def test_searches_counts_and_views_agree(catalog, scores, keywords, decision_by_name):
    photo_id = catalog.add_photo(str(queries.count_photos(catalog.library)), scores, keywords)
    positives = [name for name in decision_by_name if decision_by_name[name]]
    edit_photo_tags(
        catalog, photo_id, add=positives, reject=list(decision_by_name.keys() - positives)
    )
    tree, counts = catalog.tree, queries.get_tag_counts(catalog.library)
    displayed_ids = [catalog.get_tag_id(name) for name in catalog.get_tag_sources(photo_id)]
    for tag in tree:
        matching_ids = find_photo_ids(catalog.library, quote_term(tag.name))
        assert (photo_id in matching_ids) == bool(
            set(tree.get_subtree_ids(tag.id)) & set(displayed_ids)
        )
        assert counts.get(tag.id, 0) == len(matching_ids)
    assert (photo_id in find_photo_ids(catalog.library, "is:untagged")) == (not displayed_ids)
    all_ids = find_photo_ids(catalog.library)
    with catalog.library.catalog.read() as connection:
        all_tags = precedence.get_photo_tags(connection, all_ids).values()
    expected = Counter(
        (tag.tag_id, tag.source) for photo_tags in all_tags for tag in photo_tags.tags
    )
    expected.update(
        (tag_id, "rejected") for photo_tags in all_tags for tag_id in photo_tags.rejected
    )
    tag_counts = queries.get_selection_tags(catalog.library, all_ids).tags
    actual = {
        (entry.tag_id, source): getattr(entry, f"{source}_count")
        for entry in tag_counts
        for source in (*precedence.SOURCES, "rejected")
    }
    assert Counter(actual) == expected


def test_selection_summary_is_same_for_index_scan_and_lookup(catalog):
    first_id = catalog.add_photo("a", {"Dog": 0.9, "Poodle": 0.8, "Cat": 0.6}, ["Park"])
    second_id = catalog.add_photo("b", {"Dog": 0.7, "Cat": 0.8})
    edit_photo_tags(catalog, second_id, add=["Park"], reject=["Beach"])
    decisions.mark_reviewed(catalog.library, [catalog.add_photo("not selected", {"Cat": 0.9})])
    summary = queries.get_selection_tags(catalog.library, [first_id, second_id])
    get_values = attrgetter(
        "name", "user_count", "file_count", "model_count", "rejected_count", "mean_score"
    )
    assert list(map(get_values, summary.tags)) == [
        ("Park", 1, 1, 0, 0, None),
        ("Cat", 0, 0, 2, 0, 0.7),
        ("Poodle", 0, 0, 1, 0, 0.8),
        ("Dog", 0, 0, 1, 0, 0.7),
        ("Beach", 0, 0, 0, 1, None),
    ]
    assert (summary.photo_count, summary.reviewed_count) == (2, 0)
    catalog.add_photo("high id", id=100)
    assert queries.get_selection_tags(catalog.library, [first_id, second_id]) == summary
