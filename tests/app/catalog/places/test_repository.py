import pytest

from app.catalog.places import repository
from app.usecases.browsing.places import get_photo_places, get_place_tree
from app.usecases.editing.history import redo_edit, undo_edit
from app.usecases.editing.metadata import edit_metadata
from tests.fixtures.catalog import open_catalog_fixture
from tests.fixtures.descriptive import (
    COLOSSEUM,
    EIFFEL_TOWER,
    MID_ATLANTIC,
    VERSAILLES,
    add_described_photo,
    set_file_values,
)

catalog = pytest.fixture(open_catalog_fixture)


def get_place(catalog, photo_id):
    result = get_photo_places(catalog.library, [photo_id])[photo_id]
    return result.place and result.place.label, result.source


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"position": COLOSSEUM}, ("Campitelli, Rome, Lazio, Italy", "gps")),
        ({"position": COLOSSEUM, "city": "Rome"}, ("Campitelli, Rome, Lazio, Italy", "gps")),
        ({"position": COLOSSEUM, "city": "Roma"}, ("Roma, Lazio, Italy", "file")),
        (
            {"position": COLOSSEUM, "city": "Bern", "country_code": "CH"},
            ("Bern, Switzerland", "file"),
        ),
        ({"sublocation": "Our garden"}, ("Our garden", "file")),
        ({"position": MID_ATLANTIC}, (None, "gps")),
    ],
)
def test_file_names_override_and_position_completes(catalog, values, expected):
    assert get_place(catalog, add_described_photo(catalog, "a", **values)) == expected


def test_correction_survives_a_file_change_and_is_undone(catalog, tagwright):
    library, photo_id = catalog.library, add_described_photo(catalog, "a", position=EIFFEL_TOWER)
    result = tagwright("edit", "--query", "place:Paris", "--place", "venice, italy")
    assert result.lines[-1] == "Place: Venice, Veneto, Italy"
    set_file_values(catalog, photo_id, position=COLOSSEUM)
    assert get_place(catalog, photo_id) == ("Venice, Veneto, Italy", "user")
    assert (catalog.find_names("place:Venice"), catalog.find_names("place:Rome")) == ("a", "")
    undo_edit(library)
    assert (catalog.find_names("place:Venice"), catalog.find_names("place:Rome")) == ("", "a")
    redo_edit(library)
    edit_metadata(library, [photo_id], {"place": "none"})
    assert get_place(catalog, photo_id) == (None, "user")
    assert catalog.find_names("place:none") == "a"
    tagwright("edit", "--query", "place:none", "--reset", "place")
    assert get_place(catalog, photo_id) == ("Campitelli, Rome, Lazio, Italy", "gps")
    set_file_values(catalog, photo_id)
    assert get_photo_places(library, [photo_id]) == {}


def test_rating_a_photo_does_not_geocode_it_again(catalog, monkeypatch):
    photo_id = add_described_photo(catalog, "a", position=EIFFEL_TOWER)
    monkeypatch.setattr(repository, "geocode_positions", None)
    edit_metadata(catalog.library, [photo_id], {"rating": 3})
    assert catalog.find_names("place:Paris rating:3") == "a"


def test_each_tree_node_query_finds_its_photo_count(catalog):
    for position in (EIFFEL_TOWER, EIFFEL_TOWER, VERSAILLES, COLOSSEUM, MID_ATLANTIC):
        add_described_photo(catalog, str(len(catalog.find_ordered_names())), position=position)
    add_described_photo(catalog, "texas", city="Paris", region='Te"x|as', country="USA")

    def flatten_nodes(nodes):
        return [item for node in nodes for item in (node, *flatten_nodes(node.children))]

    nodes = flatten_nodes(get_place_tree(catalog.library))
    assert [(node.name, node.photo_count) for node in nodes] == [
        *(("France", 3), ("Île-de-France", 3), ("Paris", 3)),
        *(("Paris 16 Passy", 2), ("Versailles", 1)),
        *(("Italy", 1), ("Lazio", 1), ("Rome", 1), ("Campitelli", 1)),
        *(("USA", 1), ('Te"x|as', 1), ("Paris", 1)),
    ]
    for node in nodes:
        assert len(catalog.find_ordered_names(node.query)) == node.photo_count
