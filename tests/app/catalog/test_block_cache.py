"""Cached tag counts equal those from searches and from each photo's tags, after any change."""

import random
from collections import Counter

import pytest
from sqlalchemy import delete, update

from app.catalog import schema
from app.catalog.assignments import counts
from app.catalog.assignments.precedence import get_photo_tags
from app.catalog.assignments.suggestions import replace_suggestions
from app.usecases.browsing.queries import get_selection_tags, get_tag_counts
from app.usecases.browsing.search import find_photo_ids
from app.usecases.editing import decisions, history, vocabulary
from tests.fixtures.catalog import open_catalog_fixture

catalog = pytest.fixture(open_catalog_fixture)
NAMES = ["Dog", "Poodle", "Labrador", "Cat", "Beach"]


@pytest.fixture
def photo_ids(catalog):
    """Create one photo in each of 12 blocks."""
    rng = random.Random(0)
    return [
        catalog.add_photo(
            f"{block}.jpg",
            {name: rng.randrange(30, 100) / 100 for name in rng.sample(NAMES, 3)},
            keywords=rng.sample(NAMES, 1),
            id=(block << schema.BLOCK_SHIFT) + 1,
        )
        for block in range(12)
    ]


def assert_counts_are_exact(catalog, photo_ids):
    library, tree = catalog.library, catalog.tree
    expected = {tag.id: len(find_photo_ids(library, tree.get_path(tag.id))) for tag in tree}
    assert get_tag_counts(library) == +Counter(expected)
    selected_ids = find_photo_ids(library)[1:]
    with library.catalog.read() as connection:
        photo_tags = get_photo_tags(connection, selected_ids).values()
    sources = Counter((tag.tag_id, tag.source) for tags in photo_tags for tag in tags.tags)
    sources.update((tag_id, "rejected") for tags in photo_tags for tag_id in tags.rejected)
    # The unused ids make the selection large enough to use the cache.
    unused_ids = set(range(1, photo_ids[-1])) - set(photo_ids)
    actual = {
        (row.tag_id, source): getattr(row, f"{source}_count")
        for row in get_selection_tags(library, [*selected_ids, *unused_ids]).tags
        for source in ("user", "file", "model", "rejected")
    }
    assert +Counter(actual) == sources
    assert (library.directories.cache / "tag-sources-2.npz").exists()


def test_counts_are_exact_in_several_passes(catalog, photo_ids, monkeypatch):
    monkeypatch.setattr(counts, "_PHOTOS_PER_PASS", photo_ids[-1] // 4)
    decisions.edit_tags(catalog.library, photo_ids[1:4], add=["Regatta"], reject=["Dog", "Beach"])
    assert len(counts._split_vocabulary(catalog.tree, photo_ids[-1], None)) > 2
    assert_counts_are_exact(catalog, photo_ids)


def test_counts_follow_every_kind_of_change(catalog, photo_ids):
    library, photos, raw_id = catalog.library, schema.photos, photo_ids[4]

    def execute(statement):
        with library.catalog.write() as connection:
            connection.execute(statement)

    def retag_photo(photo_id):
        with library.catalog.write() as connection:
            replace_suggestions(connection, [photo_id], [(photo_id, catalog.get_tag_id("Park"), 1)])

    def pair_raw(primary_id):
        execute(update(photos).where(photos.c.id == raw_id).values(primary_id=primary_id))

    raw_keywords = update(schema.file_keywords).where(schema.file_keywords.c.photo_id == raw_id)
    for change in (
        lambda: None,
        lambda: decisions.edit_tags(library, photo_ids[:1], add=["Regatta"], reject=["Animals"]),
        lambda: history.undo_edit(library),
        lambda: decisions.clear_suggestions(library, photo_ids[1:2]),
        lambda: retag_photo(photo_ids[2]),
        lambda: decisions.clear_suggestions(library, photo_ids[2:3]),
        lambda: pair_raw(photo_ids[5]),
        lambda: execute(raw_keywords.values(tag_id=catalog.get_tag_id("Park"))),
        lambda: pair_raw(None),
        lambda: pair_raw(photo_ids[6]),
        lambda: execute(delete(photos).where(photos.c.id == raw_id)),
        lambda: vocabulary.change_tag(library, "Cat", threshold=0.95),
        lambda: vocabulary.move_tag(library, "Poodle", "Food"),
        lambda: vocabulary.merge_tags(library, ["Labrador"], "Beach"),
        lambda: vocabulary.delete_tags(library, ["Dog"]),
        lambda: history.undo_edit(library),
        lambda: (library.directories.cache / "tag-counts-1.npz").write_bytes(b"PK\3\4 damaged"),
    ):
        change()
        assert_counts_are_exact(catalog, photo_ids)


def test_edit_recounts_only_its_block(catalog, photo_ids, monkeypatch):
    get_tag_counts(catalog.library)
    requests, count_matches = [], counts._count_matches
    monkeypatch.setattr(
        counts,
        "_count_matches",
        lambda connection, ids: requests.append(ids) or count_matches(connection, ids),
    )
    decisions.edit_tags(catalog.library, photo_ids[3:4], add=["Regatta"])
    for _ in range(2):
        assert get_tag_counts(catalog.library)[catalog.get_tag_id("Regatta")] == 1
    (recounted_ids,) = requests
    assert set(recounted_ids) & set(photo_ids) == {photo_ids[3]}
