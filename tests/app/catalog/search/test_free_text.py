from datetime import date

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from app.catalog.search.binder import bind_query
from app.query.date_phrases import match_date_phrase
from app.query.nodes import QueryError
from app.usecases.browsing.completions import get_search_completions
from app.usecases.browsing.search import list_saved_searches, read_query, save_search
from tests.fixtures.catalog import open_catalog_fixture
from tests.fixtures.descriptive import COLOSSEUM, EIFFEL_TOWER, TIMES_SQUARE, add_described_photo

empty_catalog = pytest.fixture(open_catalog_fixture)


@pytest.fixture
def catalog(empty_catalog):
    def add_photo(*arguments, **values):
        add_described_photo(empty_catalog, *arguments, **values)

    add_photo("IMG_1163.JPG", {"Dog": 0.9, "Beach": 0.9}, taken="2019-07-04", position=COLOSSEUM)
    add_photo("IMG_2019.JPG", {"Cat": 0.9}, ["People|Zoë Meyer"], taken="2021-07-01", rating=5)
    add_photo("scan", directory="Italy trip/Beach 2019", taken="1968", caption="Grandma's garden")
    add_photo(
        "ny", {"Hot dog": 0.9}, directory="Vacation", taken="2019-02-01", position=TIMES_SQUARE
    )
    add_photo("bw", {"Black and white": 0.9, "Dog": 0.9}, taken="2020", position=EIFFEL_TOWER)
    return empty_catalog


NAMES_BY_TEXT = {
    "2019": "IMG_1163.JPG ny scan",
    "Italy": "IMG_1163.JPG scan",
    "IMG_1163": "IMG_1163.JPG",
    "img_2019.jpg": "IMG_2019.JPG",
    "IMG_11": "IMG_1163.JPG",
    "IMG_9999": "",
    "July 2019": "IMG_1163.JPG",
    "july": "IMG_1163.JPG IMG_2019.JPG",
    "1960s": "scan",
    "dogs at the seaside": "IMG_1163.JPG",
    "photos of dogs in Rome, Italy, July 4, 2019": "IMG_1163.JPG",
    "beach 2019": "IMG_1163.JPG scan",
    "cat": "IMG_2019.JPG",
    "zoe": "IMG_2019.JPG",
    "Zoë's cat": "IMG_2019.JPG",
    "grandma garden": "scan",
    "hot dogs in New York": "ny",
    "usa": "ny",
    "black and white dog": "bw",
    "dog without beach": "bw",
    "Italy -dog": "scan",
    "Paris or Rome": "IMG_1163.JPG bw",
    "(Paris OR Rome) before 2020": "IMG_1163.JPG",
    "NOT (dog Italy) 2019": "ny scan",
    "july rating>=4": "IMG_2019.JPG",
    "beach is:suggested": "IMG_1163.JPG",
    "(beach confidence>0.5) 2019": "IMG_1163.JPG",
    "untagged": "scan",
    '"new york': "ny",
    "Italy (": "IMG_1163.JPG scan",
    "vacation Italy": "",
}


def test_plain_words_return_expected_photos(catalog):
    readings = {text: read_query(catalog.library, text) for text in NAMES_BY_TEXT}
    assert {text: catalog.find_names(readings[text]) for text in readings} == NAMES_BY_TEXT
    assert [text for text, reading in readings.items() if reading.is_ranked] == []


def test_reading_has_a_removable_term_for_each_phrase(catalog):
    text = "red dogs at the seaside with Zoë in Italy July 2019 -(cat OR park)"
    reading = read_query(catalog.library, text)
    assert [(term.kinds, term.label, text[slice(*term.span)]) for term in reading.terms] == [
        (("meaning",), "red", "red"),
        (("tag",), "Dog", "dogs"),
        (("tag",), "Beach", "seaside"),
        (("person",), "Zoë Meyer", "Zoë"),
        (("place", "folder"), "Italy", "Italy"),
        (("date",), "July 2019", "July 2019"),
        (("filter",), "(cat OR park)", "-(cat OR park)"),
    ]
    assert reading.is_ranked
    assert reading.terms[0].query == 'text:"red dogs at the seaside"'
    assert reading.remove_term(reading.terms[0]) == text.removeprefix("red ")
    assert reading.remove_term(reading.terms[2]) == text.replace(" at the seaside", "")
    assert reading.remove_term(reading.terms[-1]) == text.removesuffix(" -(cat OR park)")


def test_count_and_people_are_read_as_a_description(catalog):
    catalog.add_photo("2.jpg", keywords=["Person"])
    assert read_query(catalog.library, "2 cats").query == 'text:"2 cats" tag:Cat'
    assert catalog.find_names(read_query(catalog.library, "people")) == "2.jpg IMG_2019.JPG"


def test_saved_search_stores_the_strict_reading(catalog):
    with pytest.raises(QueryError, match="no tag 'Italy'"):
        catalog.find_names("Italy")
    save_search(catalog.library, "Trip", "dogs in Italy", free_text=True)
    assert (
        list_saved_searches(catalog.library)[0].query == "tag:Dog (place:Italy OR infolder:Italy)"
    )
    assert catalog.find_names("saved:Trip") == "IMG_1163.JPG"


@pytest.mark.parametrize(
    ("text", "expected_span"), [("dogs in Italy rating:9", "9"), ("Italy AND", "AND")]
)
def test_error_span_refers_to_the_typed_text(catalog, text, expected_span):
    with pytest.raises(QueryError) as error_info:
        catalog.find_names(read_query(catalog.library, text))
    assert text[error_info.value.start : error_info.value.end] == expected_span


FRAGMENTS = ["dog", "Italy", "2019", "July", "the", "red", "and", "or", "not", "without", "(", ")"]
FRAGMENTS += ['"', "-", ",", "|", "*", "é", "\udce9", "東", "😀", "'s", "\0", "“", " ", " ", " "]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=9), st.sampled_from(["", " "]))
def test_any_plain_words_have_a_valid_strict_reading(catalog, fragments, separator):
    text = separator.join(fragments)
    reading = read_query(catalog.library, text)
    assert bool(reading.terms) == bool(text.strip())
    offsets = [offset for term in reading.terms for offset in term.span]
    assert offsets == sorted(offsets)
    with catalog.library.catalog.read() as connection:
        bind_query(connection, reading.query)
    get_search_completions(catalog.library, text)


@pytest.mark.parametrize(
    ("phrase", "expected"),
    [
        ("4th of July 2019", ["date:2019-07-04"]),
        ("Sept. 2019", ["date:2019-09"]),
        ("2019-07", ["date:2019-07"]),
        ("24.12.2019", ["date:2019-12-24"]),
        ("01/02/2024", ["date:2024-02-01", "date:2024-01-02"]),
        ("2019-2021", ["date:2019..2021"]),
        ("May 2019 to 2020", ["date:2019-05..2020"]),
        ("since March 2020", ["date>=2020-03"]),
        ("last month", ["date:2023-12"]),
        ("30 February 2019", []),
        ("2021-2019", []),
        ("1163", []),
    ],
)
def test_date_phrases(phrase, expected):
    assert [match.query for match in match_date_phrase(phrase, date(2024, 1, 31))] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dog ita", {"place": ["dog place:Italy "], "folder": ['dog folder:"Italy trip" ']}),
        ("new yo", {"place": ['place:"New York City" ', 'place:"New York" ']}),
        ("-mey", {"person": ['-tag:"Zoë Meyer" ']}),
        ("(pood", {"tag": ["(tag:Poodle "]}),
        ("rat", {"filter": ["rating:"]}),
        ("flag:p", {"flag": ["flag:pick "]}),
        (
            "20",
            {
                "date": ["date:2019 ", "date:2020 ", "date:2021 "],
                "folder": ['folder:"Beach 2019" '],
            },
        ),
        ("date:2019", {"date": ["date:2019 ", "date:2019-02 ", "date:2019-07 "]}),
        ("rejected:lab", {"rejected": ["rejected:Labrador "]}),
        ('text:"new yo', {}),
        ("dog ", {}),
    ],
)
def test_completions_are_grouped_by_kind(catalog, text, expected):
    groups = get_search_completions(catalog.library, text)
    assert {group.kind: [item.text for item in group.completions] for group in groups} == expected


def test_completion_replaces_the_word_at_the_cursor(catalog):
    (group,) = get_search_completions(catalog.library, "lazzz dog", cursor=3)
    (completion,) = group.completions
    assert (completion.text, completion.cursor, completion.photo_count) == (
        "place:Lazio dog",
        12,
        1,
    )
