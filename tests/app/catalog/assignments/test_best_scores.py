import random

import pytest

from app.catalog.assignments.precedence import get_photo_tags
from app.catalog.assignments.suggestions import ScoringVersion, store_suggestions
from app.catalog.tags.repository import update_tag
from app.usecases.browsing.search import find_photo_ids
from app.usecases.editing import decisions, history, vocabulary
from app.usecases.editing.removal import remove_photos
from tests.fixtures.catalog import open_catalog_fixture

catalog = pytest.fixture(open_catalog_fixture)
NAMES = ["Dog", "Labrador", "Cat", "Beach", "Park"]


def check_searches(library):
    """Compare the searches that read `best_suggestions` with each photo's displayed tags."""
    photo_ids = find_photo_ids(library)
    with library.catalog.read() as connection:
        tags = {key: value.tags for key, value in get_photo_tags(connection, photo_ids).items()}
        best_rows, expected_rows = (
            connection.exec_driver_sql(f"SELECT photo_id, max(score) FROM {table} GROUP BY 1").all()
            for table in ("best_suggestions", "suggestions")
        )
    assert best_rows == expected_rows
    assert find_photo_ids(library, "is:untagged") == [key for key in photo_ids if not tags[key]]
    suggested_ids = [key for key in photo_ids if any(tag.source == "model" for tag in tags[key])]
    assert find_photo_ids(library, "is:suggested") == suggested_ids
    scores = {key: max((tag.score or 2 for tag in tags[key]), default=0) for key in photo_ids}
    # A suggested ancestor is not displayed beside its descendant, but its score counts.
    plain_ids = {key for key in photo_ids if key % 2}
    ranked_scores = [
        scores[key] for key in find_photo_ids(library, sort="confidence") if key in plain_ids
    ]
    assert ranked_scores == sorted(ranked_scores, reverse=True)


@pytest.mark.parametrize("seed", range(3))
def test_best_suggestions_follow_every_kind_of_write(catalog, seed):
    rng, library = random.Random(seed), catalog.library

    def draw_scores(photo_id):
        names = [name for name in NAMES if name != "Labrador" or photo_id % 2 == 0]
        return {name: rng.uniform(0.2, 1) for name in rng.sample(names, rng.randrange(3))}

    photo_ids = [
        catalog.add_photo(str(index), draw_scores(index), rng.sample(NAMES, index % 5 == 0))
        for index in range(1, 41)
    ]
    check_searches(library)
    results = {
        photo_id: ("0" * 32, {name.lower(): score for name, score in draw_scores(photo_id).items()})
        for photo_id in photo_ids[:20]
    }
    with library.catalog.write() as connection:
        store_suggestions(connection, ScoringVersion("model", ""), results)
        update_tag(connection, catalog.get_tag_id("Cat"), threshold=0.9)
        update_tag(connection, catalog.get_tag_id("Beach"), threshold=0.25)
    for edit in (
        lambda: decisions.edit_tags(library, rng.sample(photo_ids, 15), reject=["Beach"]),
        lambda: decisions.edit_tags(library, rng.sample(photo_ids, 15), add=["Labrador"]),
        lambda: vocabulary.delete_tags(library, ["Cat"]),
        lambda: history.undo_edit(library),
        lambda: vocabulary.merge_tags(library, ["Park"], "Cat"),
        lambda: decisions.edit_tags(library, photo_ids[:9], delete_suggestions=True),
        lambda: remove_photos(library, photo_ids[5:25]),
        *[lambda: history.undo_edit(library)] * 3,
    ):
        edit()
        check_searches(library)
