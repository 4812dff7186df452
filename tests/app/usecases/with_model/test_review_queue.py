import io
from pathlib import Path

import numpy as np
import pytest

from app.usecases.browsing.queries import get_photo_ids_at, get_tag_tree
from app.usecases.editing.decisions import change_decision, edit_tags
from app.usecases.editing.history import redo_edit, undo_edit
from app.usecases.editing.review_queue import (
    PAGE_SIZE,
    ReviewQueue,
    get_review_page,
    rank_review_tags,
    submit_review_page,
)
from app.usecases.editing.vocabulary import change_tag, merge_tags
from app.usecases.tagging.scoring_context import build_scoring_context
from app.usecases.tagging.tag_photos import tag_photos
from app.usecases.training.examples import build_examples_from_decisions
from engine.events import run_job
from trainer import active_learning

SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/">
<dc:subject><rdf:Bag>{}</rdf:Bag></dc:subject></rdf:Description></rdf:RDF></x:xmpmeta>"""


def test_page_is_uncertain_and_diverse():
    clusters = np.repeat(np.eye(4, dtype=np.float32), 10, axis=0)
    scores = np.repeat([0.001, 0.5, 0.45, 0.999], 10)
    indices, _ = active_learning.select_queries(clusters, scores, np.zeros(0, bool), 2)
    assert sorted(row // 10 for row in indices) == [1, 2]


def test_labels_correct_the_predictions_of_similar_photos():
    clusters = np.tile(np.eye(2, dtype=np.float32), (10, 1))
    labels = np.array([False, True] * 3)
    indices, probabilities = active_learning.select_queries(clusters, np.full(20, 0.9), labels, 100)
    assert sorted(indices) == list(range(6, 20))
    assert (probabilities[6:] > 0.5).tolist() == [False, True] * 7


def test_positives_alone_do_not_make_unrelated_photos_likely():
    embeddings = np.random.default_rng(0).normal(size=(200, 512)).astype(np.float32)
    _, probabilities = active_learning.select_queries(
        embeddings, np.full(200, 0.2), np.ones(10, bool), 6
    )
    assert np.median(probabilities[10:]) < 0.25


def test_pages_cover_each_photo_once_and_each_is_one_undo_step(library, tagged_directory):
    dog_id = get_tag_tree(library).resolve_tag("Dog").id
    pages = []
    while page := get_review_page(library, dog_id, 12):
        pages.append([item.photo_id for item in page])
        positive_ids = [
            item.photo_id for item in page if "red" in item.path.rpartition("photos")[2]
        ]
        submit_review_page(
            library, dog_id, positive_ids, [id for id in pages[-1] if id not in positive_ids]
        )
    assert sorted(id for page in pages for id in page) == sorted(
        get_photo_ids_at(library, [tagged_directory])
    )
    undo_edit(library)
    assert {item.photo_id for item in get_review_page(library, dog_id, 12)} == set(pages[-1])


def test_examples_record_which_labels_came_from_review(library, tagged_directory):
    def get_review_keys():
        with library.catalog.read() as connection:
            examples = build_examples_from_decisions(
                connection, build_scoring_context(library)
            ).examples
        return {Path(entry.photo.path).stem: set(entry.from_review) for entry in examples}

    dog_id = get_tag_tree(library).resolve_tag("Dog").id
    reviewed_ids, corrected_ids, manual_ids = (
        get_photo_ids_at(library, [tagged_directory / f"red{index}.png"]) for index in range(3)
    )
    edit_tags(library, manual_ids + reviewed_ids, ["Cat"])
    edit_tags(library, manual_ids, ["Dog"])
    submit_review_page(library, dog_id, reviewed_ids + corrected_ids, [])
    undo_edit(library)
    redo_edit(library)
    change_decision(library, corrected_ids, dog_id, "user", False)
    assert get_review_keys() == {"red0": {"dog"}, "red1": {"dog"}, "red2": set()}
    merge_tags(library, [dog_id], "Car")
    assert get_review_keys() == {"red0": {"car", "dog"}, "red1": {"car", "dog"}, "red2": set()}


def test_untrained_tag_is_ranked_first_and_offers_similar_photos(library, tagged_directory):
    edit_tags(
        library,
        get_photo_ids_at(library, [tagged_directory / f"purple{index}.png" for index in range(3)]),
        ["Rex"],
    )
    top_candidate = rank_review_tags(library)[0]
    assert (top_candidate.name, top_candidate.reason) == ("Rex", "only 3 examples so far")
    likely = {item.path[-11:-4] for item in get_review_page(library, "Rex", 100) if item.likely}
    assert likely == {f"purple{index}" for index in range(3, 8)}
    change_tag(library, "Rex", never_suggest=True)
    assert "Rex" not in [entry.name for entry in rank_review_tags(library)]


def test_interactive_review_ignores_empty_and_invalid_input(
    tagwright, tagged_directory, find_stems, monkeypatch
):
    assert len(tagwright("review", "cat", "--count", "3").lines) == 3
    monkeypatch.setattr("sys.stdin", io.StringIO("\n99\n"))
    tagwright("review", "cat", "--ask")
    assert find_stems("confirmed:cat") == []

    monkeypatch.setattr("sys.stdin", io.StringIO("1\nq\n"))
    table = [line.split() for line in tagwright("review", "cat", "--ask", "--count", "32").lines]
    positive_paths = [
        path for index, prediction, path in table[1:33] if (prediction == "yes") != (index == "1")
    ]
    assert sorted(tagwright("find", "confirmed:cat").lines) == sorted(positive_paths) != []


def test_file_keywords_rank_below_manually_labeled_tags(library, tagged_directory):
    for index in range(3):
        keywords = f"<rdf:li>{2010 + index}</rdf:li><rdf:li>Holiday</rdf:li>"
        (tagged_directory / f"blue{index}.png.xmp").write_text(SIDECAR.format(keywords))
    run_job(tag_photos(library))
    edit_tags(library, get_photo_ids_at(library, [tagged_directory / "purple0.png"]), ["Rex"])
    names = [entry.name for entry in rank_review_tags(library, None)]
    assert names[0] == "Rex" and "Holiday" in names and not {"2010", "2011", "2012"} & set(names)


def test_queue_alternates_between_tags(library, tagged_directory):
    edit_tags(
        library, get_photo_ids_at(library, [tagged_directory / "purple0.png"]), ["Rex", "Tom"]
    )
    tree = get_tag_tree(library)
    queue = ReviewQueue(library, [tag.id for tag in tree if tag.built_in])
    pages = [queue.get_next_page() for _ in range(4)]
    assert [tree[tag_id].name for tag_id, _ in pages] == ["Rex", "Tom", "Rex", "Tom"]
    assert {len(page) for _, page in pages} == {PAGE_SIZE}
    queue.skipped_tag_ids |= {tag_id for tag_id, _ in pages}
    assert queue.get_next_page() is None


@pytest.mark.parametrize(
    ("tag_arguments", "user_input", "expected_tags"),
    [
        ((), "ok q", ["Rex", "Tom"]),
        ((), "s q", ["Rex", "Tom"]),
        (("Rex",), "ok ok s", ["Rex", "Rex", "Rex"]),
    ],
)
def test_interactive_review_advances_unless_a_tag_is_given(
    tagwright, tagged_directory, monkeypatch, tag_arguments, user_input, expected_tags
):
    tagwright("edit", tagged_directory / "purple0.png", "--add", "Rex", "--add", "Tom")
    monkeypatch.setattr("sys.stdin", io.StringIO(user_input.replace(" ", "\n")))
    lines = tagwright("review", *tag_arguments, "--ask").lines
    assert [line.split()[1] for line in lines if line.startswith("No.")] == expected_tags


def test_answers_lower_a_tags_priority_and_corrections_raise_it(
    library, tagged_directory, monkeypatch
):
    tree = get_tag_tree(library)
    dog_id, cat_id, car_id = (tree.resolve_tag(name).id for name in ("Dog", "Cat", "Car"))
    monkeypatch.setattr(
        "app.catalog.assignments.training_queries.count_uncertain_suggestions",
        lambda *_: dict.fromkeys((dog_id, cat_id, car_id), 10),
    )
    photo_ids = get_photo_ids_at(library, sorted(tagged_directory.glob("purple*"))[:6])
    submit_review_page(library, car_id, photo_ids[:3], photo_ids[3:])
    edit_tags(library, photo_ids, reject=["Dog"])
    assert [tag.tag_id for tag in rank_review_tags(library)] == [dog_id, cat_id, car_id]
