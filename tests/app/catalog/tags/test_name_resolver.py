import unicodedata

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from app.catalog.tags.name_resolver import TagNameResolver
from app.catalog.tags.repository import load_tree
from app.catalog.tags.tree import (
    AmbiguousTagError,
    InvalidTagNameError,
    UnknownTagError,
    normalize_name,
)
from app.query.nodes import quote_term
from app.usecases.browsing import queries
from app.usecases.browsing.search import find_photo_ids
from app.usecases.editing import decisions, vocabulary
from app.usecases.library import open_library
from engine.errors import TagwrightError
from tests.fixtures.catalog import VOCABULARY, open_catalog_fixture

catalog = pytest.fixture(open_catalog_fixture)


RESOLVER_METHODS = {
    "typed": TagNameResolver.resolve_typed_name,
    "imported": TagNameResolver.resolve_imported_name,
    "keyword": TagNameResolver.resolve_file_keyword,
}


def resolve_path(catalog, origin, *arguments):
    """Resolve a name from `origin` in its own transaction, and return the tag's path or None."""
    with catalog.library.catalog.write() as connection:
        tag_id = RESOLVER_METHODS[origin](TagNameResolver(connection), *arguments)
        return tag_id and load_tree(connection).get_path(tag_id)


def test_name_resolves_by_path_then_leaf_then_synonym(catalog):
    for typed_name in ("animals|DOG", " Animals | Dog ", "dog", "Pooch"):
        assert resolve_path(catalog, "typed", typed_name) == "Animals|Dog"
    assert resolve_path(catalog, "typed", "Animals|Poodle") == "Animals|Dog|Poodle"
    assert (
        resolve_path(catalog, "typed", "Films|Pooch")
        == catalog.get_tag_path("pooch")
        == "Films|Pooch"
    )
    resolve_path(catalog, "typed", "Books|Pooch")
    with pytest.raises(AmbiguousTagError, match=r"'Books\|Pooch', 'Films\|Pooch'"):
        resolve_path(catalog, "typed", "pooch")
    assert resolve_path(catalog, "keyword", ["pooch"]) == catalog.get_tag_path("POOCH") == "pooch"


def test_unknown_name_error_suggests_similar_name(catalog):
    for misspelled, expected in (("Labradoor", "Labrador"), ("dgo", "Dog")):
        with pytest.raises(UnknownTagError, match=f"Did you mean '{expected}'"):
            catalog.get_tag_id(misspelled)


@pytest.mark.parametrize(
    "invalid_name", ["", " ", "|", "A||B", "A|", "\0", "x" * 501, "a|" * 64 + "a"]
)
def test_invalid_names_are_rejected(catalog, invalid_name):
    with pytest.raises(InvalidTagNameError):
        resolve_path(catalog, "typed", invalid_name)


def test_case_and_unicode_form_do_not_create_duplicate_tag(catalog):
    decomposed = unicodedata.normalize("NFD", "Café")
    assert {
        resolve_path(catalog, "typed", typed_name) for typed_name in (decomposed, "Café", "CAFÉ")
    } == {"Café"}
    assert resolve_path(catalog, "typed", "Cafe") == "Cafe"


def test_unusual_names_stay_distinct_and_searchable(catalog):
    names = ["问", "吻", "🐕", "👩‍👧", "a, b", 'say "hi"', "AC/DC", "it's", "2024", "=1+1", "NOT"]
    names += ["Paris (Texas)", "-5", "12:30", "%", "_", "a\\b", "'; DROP TABLE tags"]
    for index, tag in enumerate(names):
        decisions.edit_tags(catalog.library, [catalog.add_photo(str(index))], add=[tag])
    for index, tag in enumerate(names):
        assert catalog.get_tag_path(tag) == tag
        assert catalog.find_names(quote_term(tag)) == catalog.find_names(tag) == str(index)


def test_new_tag_is_not_suggestable_until_added_to_vocabulary(catalog):
    resolve_path(catalog, "typed", "Grandma")
    resolve_path(catalog, "keyword", ["2019"])
    assert not any(catalog.tree.resolve_tag(tag).suggestable for tag in ("Grandma", "2019"))
    vocabulary.add_tag(catalog.library, "grandma")
    tag = catalog.tree.resolve_tag("Grandma")
    assert (tag.suggestable, tag.prompt) == (True, "Grandma")


def test_keyword_with_compatible_parent_is_built_in_tag(catalog):
    poodle_id = catalog.get_tag_id("Poodle")
    assert resolve_path(catalog, "keyword", ["poodle"]) == "Animals|Dog|Poodle"
    assert resolve_path(catalog, "keyword", ["Dogs", "POODLE"]) == "Dogs|Poodle"
    assert catalog.get_tag_id("Dogs|Poodle") == poodle_id


@pytest.mark.parametrize("origin", RESOLVER_METHODS)
@pytest.mark.parametrize("path", ["People|Poodle", "Music|Bands|Poodle", "Trips|Dog|Poodle"])
def test_path_with_incompatible_parent_is_user_tag(catalog, origin, path):
    catalog.add_photo("suggested", {"Poodle": 0.9})
    assert resolve_path(catalog, origin, path.split("|") if origin == "keyword" else path) == path
    tree = catalog.tree
    assert tree.get_path(tree.ids_by_key["poodle"]) == "Animals|Dog|Poodle"
    assert not tree.resolve_tag(path).suggestable
    assert catalog.find_names(path.split("|")[0]) == ""
    assert catalog.get_tag_path("poodle") == path


def test_flat_keyword_keeps_its_tag_when_user_tag_gets_same_name(catalog):
    assert resolve_path(catalog, "keyword", ["Poodle"]) == "Animals|Dog|Poodle"
    resolve_path(catalog, "keyword", ["People", "Poodle"])
    assert resolve_path(catalog, "keyword", ["Poodle"]) == "Animals|Dog|Poodle"


def test_vocabulary_synonym_resolves_only_as_bare_typed_name(catalog):
    assert resolve_path(catalog, "typed", "Seaside") == "Places|Beach"
    assert resolve_path(catalog, "imported", "Seaside") == "Places|Beach"
    assert resolve_path(catalog, "typed", "Animals|Pooch") == "Animals|Pooch"
    assert resolve_path(catalog, "keyword", ["Seaside"]) == "Seaside"
    assert resolve_path(catalog, "keyword", ["Beach"]) == "Places|Beach"
    assert resolve_path(catalog, "typed", "seaside") == "Seaside"


def test_user_synonym_resolves_as_keyword(catalog):
    vocabulary.add_tag(catalog.library, "Dog", synonyms=["Hound"])
    assert resolve_path(catalog, "keyword", ["hound"]) == "Animals|Dog"
    assert resolve_path(catalog, "keyword", ["Pooch"]) == "Pooch"
    vocabulary.merge_tags(catalog.library, ["Pooch"], "Dog")
    assert resolve_path(catalog, "keyword", ["Pooch"]) == "Animals|Dog"


def test_new_vocabulary_entry_does_not_adopt_incompatible_user_tag(catalog, directories):
    resolve_path(catalog, "keyword", ["People", "Rose"])
    directories.vocabulary.write_text("Plants\n  Rose\nAnimals\n  Dog ; under: pets\n")
    open_library(directories).close()
    assert catalog.tree.get_path(catalog.tree.ids_by_key["rose"]) == "Plants|Rose"
    assert not catalog.tree.resolve_tag("People|Rose").suggestable
    resolve_path(catalog, "keyword", ["Pets", "Dog"])
    assert catalog.tree.resolve_tag("Pets|Dog").key == "dog"


def test_merge_respects_depth_limit(catalog):
    target = resolve_path(catalog, "typed", "|".join(f"a{depth}" for depth in range(62)))
    resolve_path(catalog, "typed", "b|c|d|e")
    with pytest.raises(TagwrightError, match="more than 64 levels"):
        vocabulary.merge_tags(catalog.library, ["b"], target)
    vocabulary.merge_tags(catalog.library, ["c"], target)
    assert catalog.get_tag_path("e").count("|") == 63


def test_keywords_cannot_create_cycle(catalog):
    assert resolve_path(catalog, "keyword", ["Animals", "Dog", "Animals"]) == "Animals|Dog|Animals"
    assert resolve_path(catalog, "keyword", ["Hot dog", "Food"]) == "Hot dog|Food"


def test_single_level_full_path_is_top_level_tag(catalog):
    resolve_path(catalog, "typed", "France|Paris")
    assert resolve_path(catalog, "imported", "Paris") == "France|Paris"
    assert resolve_path(catalog, "imported", "Paris", True) == "Paris"
    assert resolve_path(catalog, "imported", "Dog", True) == "Animals|Dog"


def test_stale_keywords_follow_renames_moves_and_merges(catalog):
    catalog.add_photo("a", keywords=["Trips|Roma|Forum", "Pup"])
    vocabulary.rename_tag(catalog.library, "Roma", "Rome")
    vocabulary.move_tag(catalog.library, "Rome", "Places")
    vocabulary.merge_tags(catalog.library, ["Pup"], "Dog")
    tag_count = len(catalog.tree)
    assert resolve_path(catalog, "keyword", ["Trips", "Roma", "Forum"]) == "Places|Rome|Forum"
    assert resolve_path(catalog, "keyword", ["roma"]) == "Places|Rome"
    assert resolve_path(catalog, "keyword", ["Pup"]) == "Animals|Dog"
    assert len(catalog.tree) == tag_count
    assert resolve_path(catalog, "keyword", ["Trips", "Roma", "Zoo"]) == "Places|Rome|Zoo"


def test_deleted_tag_is_recreated_by_typing_but_not_by_keyword(catalog):
    catalog.add_photo("a", keywords=["Trips|Rome", "Dog"])
    vocabulary.delete_tags(catalog.library, ["Trips", "Dog"])
    for stale_keyword in (
        ["Trips", "Rome"],
        ["rome"],
        ["Trips"],
        ["Dog"],
        ["Animals", "Dog"],
    ):
        assert resolve_path(catalog, "keyword", stale_keyword) is None
    assert (
        resolve_path(catalog, "typed", "Trips|Rome")
        == resolve_path(catalog, "keyword", ["Rome"])
        == "Trips|Rome"
    )
    assert catalog.tree.resolve_tag("Rome").key != "|trips|rome"
    resolve_path(catalog, "typed", "Dog")
    assert (catalog.tree.resolve_tag("Dog").key, catalog.tree.resolve_tag("Dog").suggestable) == (
        "dog",
        True,
    )


def test_deleting_unused_built_in_tags_does_not_block_keywords(catalog):
    vocabulary.delete_tags(catalog.library, ["Animals"])
    assert resolve_path(catalog, "keyword", ["Animals", "Dog"]) == "Animals|Dog"
    assert not catalog.tree.resolve_tag("Dog").suggestable


def test_vocabulary_replacement_preserves_user_edits(catalog, directories):
    photo_id = catalog.add_photo("a", {"Park": 0.9})
    decisions.edit_tags(catalog.library, [photo_id], add=["Cat", "Kayak"])
    vocabulary.rename_tag(catalog.library, "Dog", "Hund")
    vocabulary.delete_tags(catalog.library, ["Poodle"])
    directories.vocabulary.write_text("Pets ; heading\n  Dog\n    Poodle\n    Pug\nBoat\n  Kayak\n")
    open_library(directories).close()
    tree = catalog.tree
    assert {tree.get_path(tag.id) for tag in tree} == {
        *("Pets", "Pets|Hund", "Pets|Hund|Pug", "Boat", "Kayak", "Animals", "Animals|Cat")
    }
    assert tree.ids_by_key["kayak"] == catalog.get_tag_id("Kayak")
    assert catalog.get_tag_sources(photo_id) == {"Cat": "user", "Kayak": "user"}
    assert catalog.find_names("Animals") == "a"
    directories.vocabulary.write_text(VOCABULARY)
    open_library(directories).close()
    assert (catalog.get_tag_path("Labrador"), catalog.tree.find_tag("Poodle")) == (
        "Animals|Hund|Labrador",
        None,
    )


def test_invalid_vocabulary_reports_line_and_changes_nothing(catalog, directories):
    before = catalog.dump_state()
    directories.vocabulary.write_text("Dog\nDog\n")
    with pytest.raises(TagwrightError, match="line 2"):
        open_library(directories)
    assert catalog.dump_state() == before


@given(st.text(st.characters()))
def test_normalize_name_is_idempotent(text):
    assert normalize_name(normalize_name(text)) == normalize_name(text)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text(st.characters(exclude_characters="|"), max_size=8), min_size=1, max_size=3))
def test_any_name_resolves_to_tag_created_from_it(catalog, levels):
    assume(all(map(normalize_name, levels)))
    path = resolve_path(catalog, "imported", "|".join(levels), True)
    tag_count, tag_id = len(catalog.tree), catalog.get_tag_id(path)
    for variant in ("|".join(levels), unicodedata.normalize("NFD", path), f" {path} "):
        assert resolve_path(catalog, "typed", variant) == path
    assert len(catalog.tree) == tag_count
    photo_id = catalog.add_photo(str(queries.count_photos(catalog.library)), keywords=[path])
    assert photo_id in find_photo_ids(
        catalog.library, quote_term(catalog.tree.get_short_name(tag_id))
    )
