"""Ranking and selection of search results from embeddings. Imports no torch."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from engine.similarity.embedding_index import EmbeddingIndex

# Tuned on COCO's and VOC's training photos, with their tags as queries. A match must reach the
# minimum and be within the margin of the best match, since some phrases match everything weakly.
MIN_TEXT_COSINE = 0.075
TEXT_COSINE_MARGIN = 0.06
#: Chosen for the best F1 on the same photos, where a match has an object in common with the query.
MIN_IMAGE_SCORE = 0.25
EXPANSION_COUNT = 5
#: Centering cancels what all photos share, which in a library of one scene is everything. A photo
#: with this cosine before centering therefore always matches.
SAME_SCENE_COSINE = 0.85
#: In a library of one subject all photos are similar, and only the nearest are useful.
MAX_SIMILAR_COUNT = 500
#: How many of the nearest photos are scored again with the expanded query.
_RERANK_COUNT = 2000

#: The indices of the photos that have an embedding, best first, and how many of them match.
type IndexRanking = tuple[NDArray[np.intp], int]


def _sort_descending(scores: NDArray[np.float32]) -> NDArray[np.intp]:
    """Return the indices of the `scores` that are not NaN, highest first."""
    return np.argsort(-scores, kind="stable")[: np.count_nonzero(~np.isnan(scores))]


def rank_text_matches(cosines: NDArray[np.float32]) -> IndexRanking:
    """Rank by `cosines` [photos] with a text query, which are NaN without an embedding."""
    threshold = max(MIN_TEXT_COSINE, np.nanmax(cosines, initial=0) - TEXT_COSINE_MARGIN)
    return _sort_descending(cosines), int(np.count_nonzero(cosines >= threshold))


def rank_image_matches(
    query: NDArray[np.float32],
    mean: NDArray[np.float32],
    projections: NDArray[np.float32],
    read_embeddings: Callable[[NDArray[np.intp]], NDArray[np.float32]],
) -> IndexRanking:
    """Rank photos by their similarity to the unit embedding `query`.

    Embeddings are centered on the library's `mean`, because any two photos have a cosine of about
    0.5. The query is then averaged with its nearest photos, which keeps its subject and weakens
    its setting. `projections` [photos, 2] has each embedding's products with `query` and `mean`,
    or NaN. `read_embeddings` returns the unit embeddings of the photos at the given indices.
    """

    def center_embeddings(embeddings: NDArray[np.float32]) -> NDArray[np.float32]:
        centered = np.nan_to_num(embeddings - mean)
        return centered / np.linalg.norm(centered, axis=-1, keepdims=True).clip(min=1e-6)

    cosines, mean_products = projections.T
    norms = np.sqrt((1 - 2 * mean_products + mean @ mean).clip(min=1e-6))
    order = _sort_descending((cosines - mean_products - (query - mean) @ mean) / norms)
    candidates = order[:_RERANK_COUNT]
    embeddings = center_embeddings(read_embeddings(candidates))
    nearest = embeddings[: 1 + EXPANSION_COUNT]  # The first is the query's own photo.
    expanded = (nearest @ center_embeddings(query)).clip(min=0) @ nearest
    scores = embeddings @ expanded / max(float(np.linalg.norm(expanded)), 1e-6)
    # An expanded score is at most 1, so the photos of the same scene rank first.
    scores = np.where(cosines[candidates] >= SAME_SCENE_COSINE, 1 + cosines[candidates], scores)
    order[:_RERANK_COUNT] = candidates[_sort_descending(scores)]
    return order, min(int(np.count_nonzero(scores >= MIN_IMAGE_SCORE)), MAX_SIMILAR_COUNT)


def rank_by_examples(
    index: EmbeddingIndex,
    candidate_hashes: Sequence[str],
    positive_hashes: Sequence[str],
    baseline_hashes: Sequence[str],
) -> NDArray[np.intp]:
    """Return the indices of `candidate_hashes`, most similar to the positives first.

    The query is the mean embedding of `positive_hashes` minus that of `baseline_hashes`.
    """
    baseline = index.read_embeddings(baseline_hashes).mean(0)
    direction = index.read_embeddings(positive_hashes).mean(0) - baseline
    return np.argsort(-index.compute_similarities(direction, candidate_hashes))
