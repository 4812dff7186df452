import pytest

from app.usecases.browsing import queries
from app.usecases.editing import decisions
from engine.errors import TagwrightError
from tests.fixtures.catalog import open_catalog_fixture

catalog = pytest.fixture(open_catalog_fixture)


def test_directory_tree_counts_recursively_and_counts_raw_pairs_once(catalog):
    jpeg_id = catalog.add_photo("a.jpg", directory="2024/rome")
    catalog.add_photo("a.nef", directory="2024/rome", primary_id=jpeg_id)
    catalog.add_photo("b.jpg", directory="2024/Venice")
    catalog.add_photo("c.jpg")
    [root] = queries.get_directory_tree(catalog.library)
    [year] = root.children
    assert (root.photo_count, year.photo_count, year.path) == (3, 2, str(catalog.root / "2024"))
    assert [(node.name, node.photo_count) for node in year.children] == [("rome", 1), ("Venice", 1)]
    assert queries.count_photos(catalog.library) == 3
    [row] = queries.get_photo_rows(catalog.library, [99, jpeg_id])
    assert row.paired_paths == (str(catalog.root / "2024" / "rome" / "a.nef"),)


def test_file_path_resolves_to_the_present_photo(catalog, monkeypatch):
    present_id = catalog.add_photo("a.jpg", directory="trip")
    missing_id = catalog.add_photo("a.jpg", directory="trip", missing=True)
    catalog.add_photo("a.nef", directory="trip", primary_id=present_id)
    catalog.add_photo("b.jpg", directory="trip 2")
    (catalog.root / "trip").mkdir(parents=True)
    monkeypatch.chdir(catalog.root / "trip")
    assert queries.get_photo_ids_at(catalog.library, ["a.jpg", "../trip/a.nef"]) == [present_id]
    assert set(queries.get_photo_ids_at(catalog.library, ["."])) == {present_id, missing_id}
    with pytest.raises(TagwrightError, match="no file"):
        queries.get_photo_ids_at(catalog.library, ["b.jpg"])


def test_completions_rank_exact_then_prefix_then_user_defined(catalog):
    decisions.edit_tags(
        catalog.library, [catalog.add_photo("a")], add=["Pets|Poppy", "Flowers|Poppy"]
    )

    def get_completions(text):
        return [
            (completion.text, completion.synonym)
            for completion in queries.get_tag_completions(catalog.library, text)
        ]

    assert get_completions("DOG") == [("Dog", None), ("Hot dog", None)]
    assert get_completions("po") == [
        ("Pets|Poppy", None),
        ("Flowers|Poppy", None),
        ("Poodle", None),
        ("Dog", "pooch"),
    ]
    assert get_completions("flowers|") == [("Flowers|Poppy", None)]


def test_near_misses_are_suggestions_below_the_threshold(catalog):
    photo_id = catalog.add_photo("a", {"Dog": 0.9, "Poodle": 0.4, "Cat": 0.3, "Park": 0.45})
    decisions.edit_tags(catalog.library, [photo_id], reject=["Park"])
    misses = queries.get_near_misses(catalog.library, photo_id)
    assert [catalog.tree[miss.tag_id].name for miss in misses] == ["Poodle", "Cat"]
    assert queries.get_visible_tags(catalog.library, [photo_id]) == {photo_id: [("Dog", "model")]}
