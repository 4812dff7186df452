import json

import numpy as np
import pytest

from app.catalog.places.geocoder import geocode_positions
from app.catalog.places.records import Place
from app.catalog.places.resolver import resolve_place
from engine.errors import TagwrightError
from resources.places import build

CITIES = {
    (48.8584, 2.2945): ("Paris", "Île-de-France", "France"),
    (40.6892, -74.0445): ("New York City", "New York", "United States"),
    (41.8902, 12.4922): ("Rome", "Lazio", "Italy"),
    (-33.8568, 151.2153): ("Sydney", "New South Wales", "Australia"),
    (51.5007, -0.1246): ("London", "England", "United Kingdom"),
    (37.8199, -122.4783): ("San Francisco", "California", "United States"),
    (-22.9519, -43.2105): ("Rio de Janeiro", "Rio de Janeiro", "Brazil"),
    (35.4547, 139.6316): ("Yokohama", "Kanagawa", "Japan"),
}


def test_landmarks_get_their_covering_city():
    places = geocode_positions(list(CITIES))
    assert [(place.city, place.region, place.country) for place in places] == [*CITIES.values()]


def test_nearest_place_is_kept_inside_a_covering_city():
    assert geocode_positions([(48.8049, 2.1204)]) == [
        Place("Versailles", "Paris", "Île-de-France", "France", "FR")
    ]


def test_open_sea_has_no_place():
    positions = [(35, -40), (42.3, 6), (55, 3), (0, 0), (90, 0), (0, 180), (0, -180)]
    assert geocode_positions(positions) == [None] * len(positions)


def test_remote_land_gets_only_the_levels_that_are_certain():
    positions = [(25, 12.5), (-90, 0), (44.46, -110.83), (-16.8, 179.99)]
    assert [place.label for place in geocode_positions(positions)] == [
        "Libya",
        "Antarctica",
        "West Yellowstone, United States",
        "Savusavu, Fiji",
    ]


@pytest.mark.parametrize(
    ("text", "expected_label"),
    [
        ("paris", "Paris, Île-de-France, France"),
        (" Paris ,texas", "Paris, Texas, United States"),
        ("sao paulo, BR", "São Paulo, Brazil"),
        ("Tuscany", "Tuscany, Italy"),
        ("Luxembourg", "Luxembourg"),
        ("USA", "United States"),
        ("Georgia, United States", "Georgia, United States"),
        ("Our garden, Venice, Italy", "Our garden, Venice, Veneto, Italy"),
        ("The old hut", "The old hut"),
    ],
)
def test_typed_place_resolves(text, expected_label):
    assert resolve_place(text).label == expected_label


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [("Springfield", "Springfield, Illinois"), (" , ", "not a place"), ("x" * 501, "at most")],
)
def test_ambiguous_or_invalid_place_is_rejected(text, expected_message):
    with pytest.raises(TagwrightError, match=expected_message):
        resolve_place(text)


def test_build_script_reads_the_dump_format(tmp_path):
    city = ["1", "Genève", "", "", "46.2", "6.15", "P", "PPLA", "CH", "", "GE", "", "", "", "9000"]
    square = {"type": "Polygon", "id": "756", "arcs": [[0]]}
    topology = {
        "transform": {"scale": [1, 1], "translate": [6, 46]},
        "arcs": [[[0, 0], [2, 0], [0, 2], [-2, 0], [0, -2]]],
        "objects": {"countries": {"geometries": [square]}},
    }
    contents = {
        "cities.txt": "\t".join(city),
        "regions.txt": "CH.GE\tGeneva\tGeneva\t2\n",
        "countries.txt": "#ISO\tISO3\nCH\tCHE\t756\tSZ\tSwitzerland\n",
        "outlines.json": json.dumps(topology),
    }
    for name, text in contents.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    build.main([*(str(tmp_path / name) for name in contents), f"--output={tmp_path / 'out.npz'}"])
    with np.load(tmp_path / "out.npz") as arrays:
        assert arrays["names"].tobytes().decode() == "Genève"
        assert arrays["positions"].tolist() == [[462_000], [61_500]]
        assert arrays["populations"].tolist() == [9000]
        assert json.loads(arrays["divisions"].tobytes()) == {
            "regions": [["Geneva", 0]],
            "countries": [["CH", "Switzerland"]],
        }
        assert arrays["country_grid"][430, [1850, 1870]].tolist() == [0, 1]
