import re
from pathlib import Path

import pytest

from app.catalog.search.fields.registry import FIELDS, STATES
from app.query.nodes import QueryError
from app.usecases.editing.metadata import edit_metadata
from tests.fixtures.catalog import open_catalog_fixture
from tests.fixtures.descriptive import COLOSSEUM, EIFFEL_TOWER, VERSAILLES, add_described_photo

empty_catalog = pytest.fixture(open_catalog_fixture)

VALUES_BY_NAME = {
    "a": {"rating": 5, "flag": "pick", "label": "red", "camera": "FUJIFILM X-T3"},
    "b": {"rating": 4, "flag": "reject", "label": "À imprimer", "camera": "Apple iPhone 12"},
    "c": {"rating": 1, "lens": "EF50mm f/1.8", "position": COLOSSEUM, "city": "Roma"},
    "d": {"city": "Paris", "region": "Texas", "country": "USA", "lens": "150mm", "taken": "1968"},
}
VALUES_BY_NAME["a"] |= {"position": EIFFEL_TOWER, "caption": "Sunset at the CAFÉ, 100% 東京タワー"}
VALUES_BY_NAME["b"] |= {"position": VERSAILLES, "title": "Sun", "taken": "2019-07-04T10:00:00"}
QUERIES = {
    "rating:5": "a",
    "rating>=4": "a b",
    "rating > 4": "a",
    "rating<4": "c d",
    "rating<=5": "a b c d",
    "rating<0": "",
    "rating:0": "d",
    "rating:1..4": "b c",
    "flag:picked": "a",
    "flag:REJECT": "b",
    "flag:none": "c d",
    "label:Red": "a",
    'label:"a imprimer"': "b",
    "label:none": "c d",
    "label:blue": "",
    "camera:xt3": "a",
    "camera:fuji": "a",
    'camera:"iphone 12"': "b",
    'camera:"iphone 1"': "",
    "lens:50mm": "c",
    "caption:sun": "a b",
    "incaption:sun": "b",
    'caption:"the cafe"': "a",
    "incaption:東京": "a",
    "place:Paris": "a b d",
    'place:"paris, france"': "a b",
    "place:Versailles": "b",
    'place:"ile de france"': "a b",
    "place:FR": "a b",
    "place:Rome place:Roma": "c",
    'place:"United States"': "d",
    "place:Par": "",
    "month:July": "b",
    "date:1968": "d",
}


@pytest.fixture
def catalog(empty_catalog):
    for name, values in VALUES_BY_NAME.items():
        add_described_photo(empty_catalog, name, **values)
    return empty_catalog


def test_fields_return_expected_photos(catalog):
    assert {query: catalog.find_names(query) for query in QUERIES} == QUERIES


def test_search_and_sort_follow_decisions(catalog):
    assert catalog.find_ordered_names(sort="rating") == ["a", "b", "c", "d"]
    edit_metadata(catalog.library, [1], {"rating": 4, "caption": "Dawn"})
    assert catalog.find_ordered_names(sort="rating") == ["b", "a", "c", "d"]
    assert catalog.find_ordered_names(sort="rating", descending=False) == ["d", "c", "b", "a"]
    assert (catalog.find_names("caption:dawn"), catalog.find_names("caption:sunset")) == ("a", "")


@pytest.mark.parametrize("query", ["rating:6", "rating>²", "flag:maybe", "month:13", "place:,"])
def test_invalid_value_is_reported(catalog, query):
    with pytest.raises(QueryError) as error_info:
        catalog.find_names(query)
    assert query[error_info.value.start :] == re.split("[:>]", query)[1]


def test_tag_named_like_a_new_field_keeps_its_meaning(catalog):
    catalog.add_photo("e", {"Dog": 0.9}, ["place:Paris", "rating:good"])
    assert catalog.find_names("place:Paris dog") == catalog.find_names("dog rating:good") == "e"


def test_word_fields_match_whole_words(empty_catalog):
    empty_catalog.add_photo("IMG_1163.JPG", directory="2019 New York/raw")
    empty_catalog.add_photo("IMG_11630.JPG", directory="Vacation")
    empty_catalog.add_photo("vacation-Été[1].jpg", directory="New/York")
    expected = {
        "inname:img_1163": "IMG_1163.JPG",
        "inname:IMG_1163.jpg": "IMG_1163.JPG",
        "inname:1163": "IMG_1163.JPG",
        "inname:163": "",
        "inname:cat": "",
        'inname:"vacation ete[1]"': "vacation-Été[1].jpg",
        'infolder:"new york"': "IMG_1163.JPG",
        "infolder:cat": "",
    }
    assert {query: empty_catalog.find_names(query) for query in expected} == expected


def test_manual_describes_every_field_and_state():
    manual = (Path(__file__).parents[4] / "docs" / "search.md").read_text(encoding="utf-8")
    terms = [*(f"{name}:" for name in FIELDS), *(f"is:{name}" for name in STATES)]
    assert [term for term in terms if not re.search(f"[` ]{term}", manual)] == []
