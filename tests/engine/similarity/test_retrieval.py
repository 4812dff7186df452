import numpy as np

from engine.similarity.retrieval import rank_image_matches, rank_text_matches


def rank_first_photo(embeddings):
    embeddings = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    query, mean = embeddings[0], np.nanmean(embeddings, axis=0)
    projections = embeddings @ np.stack([query, mean], axis=1)
    order, match_count = rank_image_matches(query, mean, projections, embeddings.__getitem__)
    return order.tolist(), match_count, projections[:, 0]


def test_photos_of_one_subject_match_despite_low_cosines():
    rng = np.random.default_rng(0)
    subjects = rng.normal(size=(10, 768)).repeat(12, axis=0)
    embeddings = 1.3 * rng.normal(size=768) + 0.7 * subjects + 1.1 * rng.normal(size=(120, 768))
    embeddings[50] = np.nan
    order, match_count, cosines = rank_first_photo(embeddings)
    assert cosines[1:12].max() < 0.7
    assert sorted(order[:match_count]) == list(range(12))
    assert sorted(order) == [index for index in range(120) if index != 50]


def test_library_of_one_scene_matches_entirely():
    rng = np.random.default_rng(0)
    embeddings = rng.normal(size=768) + 0.2 * rng.normal(size=(4, 768))
    assert rank_first_photo(embeddings)[1] == 4
    assert rank_first_photo(embeddings[:1])[:2] == ([0], 1)


def test_text_matches_are_within_the_margin_of_the_best():
    order, match_count = rank_text_matches(np.array([0.08, np.nan, 0.16, 0.11], np.float32))
    assert (order.tolist(), match_count) == ([2, 3, 0], 2)
