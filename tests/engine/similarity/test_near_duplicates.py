import numpy as np

from engine.similarity.embedding_index import EmbeddingIndex, append_embeddings
from engine.similarity.near_duplicates import find_near_duplicate_groups, label_near_duplicates

CONTENT_HASHES = [f"{number:032x}" for number in (0, 0, 1, 2, 3, 4)]


def make_photos():
    """Photos 0 and 1 are identical, 3 is an edit of 2, and 4 shares only the embedding of 2."""
    rng = np.random.default_rng(0)
    embeddings = rng.normal(size=(3, 64))[[0, 0, 1, 1, 1, 2]].astype(np.float32)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    distinct_hashes = [rng.bytes(147) for _ in range(4)]
    return embeddings, [distinct_hashes[index] for index in (0, 0, 1, 1, 2, 3)]


def test_index_and_array_give_the_same_groups(tmp_path):
    embeddings, perceptual_hashes = make_photos()
    append_embeddings(tmp_path / "index", CONTENT_HASHES, (embeddings * 127).astype(np.int8))
    index = EmbeddingIndex.open(tmp_path / "index")
    assert find_near_duplicate_groups(CONTENT_HASHES, perceptual_hashes, index) == [[0, 1], [2, 3]]
    labels = label_near_duplicates(CONTENT_HASHES, embeddings, perceptual_hashes=perceptual_hashes)
    assert labels.tolist() == [0, 0, 1, 1, 2, 3]


def test_matches_from_different_signals_are_chained():
    embeddings, perceptual_hashes = make_photos()
    labels = label_near_duplicates(
        CONTENT_HASHES,
        embeddings,
        perceptual_hashes=perceptual_hashes,
        capture_times=[None, None, None, 10, 12, None],
        group_names=["", "", "a", None, None, "a"],
    )
    assert labels.tolist() == [0, 0, 1, 1, 1, 1]


def test_empty_index_groups_only_equal_content_hashes(tmp_path):
    index = EmbeddingIndex.open(tmp_path / "missing")
    assert find_near_duplicate_groups([], [], index) == []
    assert find_near_duplicate_groups(CONTENT_HASHES, [None] * 6, index) == [[0, 1]]
