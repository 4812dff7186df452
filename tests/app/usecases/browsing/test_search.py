import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from app.catalog.search.saved_searches import SavedSearch
from app.query.nodes import QueryError, quote_term
from app.usecases.browsing import queries, search
from app.usecases.editing import decisions, vocabulary
from engine.errors import TagwrightError
from tests.fixtures.catalog import open_catalog_fixture

empty_catalog = pytest.fixture(open_catalog_fixture)


@pytest.fixture
def catalog(empty_catalog):
    add_photo = empty_catalog.add_photo
    add_photo("lab", {"Dog": 0.95, "Labrador": 0.9, "Beach": 0.6}, taken="2019-07-01T10:00:00")
    add_photo(
        "Mutt", {"Dog": 0.6, "Park": 0.7}, directory="Trips/Genève [1]", taken="2024-05-31T23:59:59"
    )
    cat = add_photo(
        "cat", {"Cat": 0.8, "Dog": 0.3}, ["Beach"], directory="Trips", taken="2024-06-01T00:00"
    )
    add_photo(
        "snack", {"Hot dog": 0.9, "Black and white": 0.8}, directory="Trips 2", mtime_ns=16 * 10**17
    )
    add_photo("Été", {"Park": 0.25}, missing=True, taken="2001-01-01T00:00:00")
    decisions.edit_tags(empty_catalog.library, [cat], add=["Cat"], reject=["Food"])
    return empty_catalog


QUERIES = {
    "Animals": "Mutt cat lab",
    "POOCH": "Mutt lab",
    "animals|dog": "Mutt lab",
    "dog seaside": "lab",
    "dog AND NOT beach": "Mutt",
    "(dog OR cat) beach": "cat lab",
    "dog OR NOT animals": "Mutt lab snack Été",
    "-dog -cat": "snack Été",
    "hot dog": "snack",
    "hot dog OR cat": "cat snack",
    "black and white": "snack",
    '"black and white" hot dog': "snack",
    "untagged": "Été",
    "NOT is:untagged": "Mutt cat lab snack",
    "is:confirmed": "cat",
    "is:suggested": "Mutt lab snack",
    "confirmed:beach": "cat",
    "suggested:beach": "lab",
    "beach is:suggested": "lab",
    "confirmed (dog OR cat)": "cat",
    "rejected:food": "cat",
    "dog confidence>0.8": "lab",
    "dog confidence>=0.3": "Mutt cat lab",
    "dog confidence>0.3": "Mutt lab",
    "dog confidence<0.8": "Mutt",
    "dog confidence:0.2..0.5": "cat",
    "beach confidence>0.9": "cat",
    "beach confidence<0.9": "lab",
    "(dog confidence>0.8) beach": "lab",
    "confidence>=0.9": "cat lab snack",
    "date:2024": "Mutt cat",
    "date:2024-05": "Mutt",
    "date:2019..2024-05-31": "Mutt lab snack",
    "date:2020-09-13": "snack",
    "after:2024-05": "cat",
    "before:2019": "Été",
    "folder:trips": "Mutt cat",
    "folder:trips*": "Mutt cat snack",
    'folder:"Trips\\GENE\u0300VE [1]"': "Mutt",
    "name:mut": "Mutt",
    "name:?a?": "cat lab",
    "name:éT": "Été",
    "name:%": "",
    "is:missing": "Été",
    "is:offline": "",
}


def test_queries_return_expected_photos(catalog):
    assert {query: catalog.find_names(query) for query in QUERIES} == QUERIES


def test_directory_tag_and_missing_options_narrow_the_query(catalog):
    trips = catalog.root / "Trips"
    assert (
        catalog.find_names(f"folder:{quote_term(str(trips))}")
        == catalog.find_names(directory=trips)
        == "Mutt cat"
    )
    assert (
        catalog.find_names("beach OR park", directory=trips, tag_id=catalog.get_tag_id("Dog"))
        == "Mutt"
    )
    assert catalog.find_names("untagged", include_missing=False) == ""
    assert catalog.find_names("is:missing", include_missing=False) == "Été"


def test_paths_shadowed_by_another_drive_are_excluded(catalog):
    with catalog.library.catalog.write() as connection:
        connection.exec_driver_sql("UPDATE roots SET offline = 1")
        connection.exec_driver_sql("INSERT INTO roots (id, path) SELECT 2, path FROM roots")
        connection.exec_driver_sql("INSERT INTO folders (root_id, path) VALUES (2, '')")
    assert catalog.find_names("dog", include_missing=False) == "Mutt"
    assert (
        catalog.find_names("dog is:offline", include_missing=False)
        == catalog.find_names("dog")
        == "Mutt lab"
    )


def test_sort_orders(catalog):
    assert catalog.find_ordered_names() == ["cat", "Mutt", "snack", "lab", "Été"]
    assert catalog.find_ordered_names("dog", descending=False) == ["lab", "Mutt"]
    assert catalog.find_ordered_names(sort="name") == ["cat", "Été", "lab", "Mutt", "snack"]
    assert catalog.find_ordered_names("dog", sort="name", descending=True) == ["Mutt", "lab"]
    assert catalog.find_ordered_names("animals", sort="confidence") == ["cat", "lab", "Mutt"]
    assert catalog.find_ordered_names(sort="confidence") == ["cat", "lab", "snack", "Mutt", "Été"]


def test_sparse_matches_keep_the_sort_order(catalog):
    catalog.add_photo("late", id=1000)
    assert catalog.find_ordered_names("animals") == ["cat", "Mutt", "lab"]
    assert catalog.find_ordered_names("animals", sort="name") == ["cat", "lab", "Mutt"]


@pytest.mark.parametrize(
    ("query", "expected_span", "expected_message"),
    [
        ("cat OR labradoor", "labradoor", "Did you mean 'Labrador'"),
        ("cat colour:red", "colour:red", "fields"),
        ("dog paris", "paris", "'France|Paris', 'Texas|Paris'"),
        ("dog folder:nowhere", "folder:nowhere", "no folder"),
        ("date:2024-13", "2024-13", "not a date"),
        ("date:01/02/2024", "01/02/2024", "not a date"),
        ("date:2024..2020", "2024..2020", "backwards"),
        ("confidence>80", "80", "0.8 or 80%"),
        ("is:nice", "nice", "untagged"),
        ("saved:none", "saved:none", "no saved search"),
        ("dog like:#99", "like:#99", "not in the library"),
    ],
)
def test_unresolved_term_error_reports_its_span(catalog, query, expected_span, expected_message):
    catalog.add_photo("paris", keywords=["France|Paris", "Texas|Paris"])
    with pytest.raises(QueryError) as error_info:
        catalog.find_names(query)
    assert query[error_info.value.start : error_info.value.end] == expected_span
    assert expected_message in error_info.value.message


@pytest.mark.skipif(os.name == "nt", reason="Windows file names are not bytes")
def test_search_matches_non_utf8_file_name(empty_catalog):
    name = os.fsdecode(b"caf\xe9.jpg")
    empty_catalog.add_photo(name)
    assert (
        empty_catalog.find_names("name:CAF")
        == empty_catalog.find_names(f"name:{name}")
        == empty_catalog.find_names(sort="name")
        == name
    )


def test_saved_search_lifecycle(catalog):
    library = catalog.library
    search.save_search(library, "Wet dogs", "dog beach")
    search.save_search(library, "Mine", "is:confirmed")
    assert catalog.find_names('saved:"wet dogs" OR cat') == "cat lab"
    assert catalog.find_names("saved:mine beach") == "cat"
    vocabulary.rename_tag(library, "Dog", "Hund")
    assert catalog.find_names('saved:"wet dogs"') == "lab"
    for name, query in (("Bad", "dog ("), ("Mine", "cat saved:mine"), (" ", "cat")):
        with pytest.raises(TagwrightError):
            search.save_search(library, name, query)
    search.delete_saved_search(library, "WET DOGS")
    assert search.list_saved_searches(library) == [SavedSearch("Mine", "is:confirmed")]


MATCHES_BY_TERM = {
    term: set(QUERIES[term].split()) for term in ("Animals", "POOCH", "date:2024", "untagged")
}
ALL_NAMES = {"lab", "Mutt", "cat", "snack", "Été"}
FORMULAS = st.recursive(
    st.sampled_from(list(MATCHES_BY_TERM.items())),
    lambda operand: (
        operand.map(lambda a: (f"NOT {a[0]}", ALL_NAMES - a[1]))
        | st.builds(lambda a, b: (f"({a[0]} {b[0]})", a[1] & b[1]), operand, operand)
        | st.builds(lambda a, b: (f"({a[0]} OR {b[0]})", a[1] | b[1]), operand, operand)
    ),
    max_leaves=6,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(FORMULAS)
def test_boolean_operators_match_set_operations(catalog, formula):
    query, expected = formula
    assert set(catalog.find_ordered_names(query)) == expected


def test_names_and_directories_use_natural_sort_order(empty_catalog):
    names = ["apple.jpg", "Éclair.jpg", "écru.jpg", "fig.jpg", "IMG_2.jpg", "img_2 (1).jpg"]
    names += ["IMG_009.jpg", "IMG_10.jpg", "Zebra.jpg", "ящик.jpg", "Яя.jpg"]
    for name in sorted(names):
        empty_catalog.add_photo(name, directory=name)
    assert empty_catalog.find_ordered_names(sort="name") == names
    assert [
        node.name for node in queries.get_directory_tree(empty_catalog.library)[0].children
    ] == names
