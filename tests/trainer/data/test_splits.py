import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from engine.records import PhotoRef
from trainer.data.splits import assign_folds
from trainer.data.training_set import group_examples
from trainer.records import Example


def normalize_rows(embeddings):
    return (embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)).astype(np.float32)


def make_examples(count, **columns):
    return [
        Example(PhotoRef(f"{row:032x}", None), **{name: columns[name][row] for name in columns})
        for row in range(count)
    ]


def test_groups_duplicates_but_not_photos_of_one_subject():
    rng = np.random.default_rng(0)
    embeddings, layouts = (
        normalize_rows(1 + rng.normal(0, 0.2, (20, 64))),
        rng.normal(size=(20, 200)),
    )
    layouts[7] = layouts[3] + rng.normal(0, 0.5, 200)
    groups = group_examples(make_examples(20), embeddings, layouts)
    assert groups[3] == groups[7]
    assert len(set(groups)) == 19


def test_finds_duplicates_in_a_large_set():
    rng = np.random.default_rng(0)
    embeddings, layouts = rng.normal(size=(2, 2500, 64))
    embeddings = normalize_rows(
        np.r_[embeddings, embeddings + rng.normal(0, 0.3, embeddings.shape)]
    )
    groups = group_examples(make_examples(5000), embeddings, np.r_[layouts, layouts])
    assert (groups[:2500] == groups[2500:]).mean() > 0.99
    assert len(set(groups)) >= 2500


def test_bursts_and_named_groups_are_merged_transitively():
    embeddings = normalize_rows(np.eye(4)[[0, 0, 0, 1, 2, 3]])
    layouts = np.random.default_rng(0).normal(size=(6, 200))
    capture_time = [10, 12, 60, 61, None, None]
    groups = group_examples(
        make_examples(6, capture_time=capture_time, group=["", "a", None, "", "a", None]),
        embeddings,
        layouts,
    )
    assert groups[0] == groups[1] == groups[4]
    assert len(set(groups)) == 4


@given(st.lists(st.integers(0, 15), min_size=1, max_size=60), st.integers(2, 5))
def test_a_group_is_never_split(groups, count):
    rng, groups = np.random.default_rng(0), np.array(groups)
    folds = assign_folds(groups, rng.random((len(groups), 3)) < 0.3, count, rng)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert len(set(folds)) > 1 or len(set(groups)) == 1


def test_a_rare_tag_reaches_every_fold():
    positive_mask = np.zeros((90, 2), bool)
    positive_mask[:3, 0], positive_mask[:60, 1] = True, True
    folds = assign_folds(np.arange(90), positive_mask, 3, np.random.default_rng(0))
    assert sorted(folds[:3]) == [0, 1, 2]
    assert np.bincount(folds).tolist() == [30, 30, 30]
