"""Finds the pairs of photos whose embeddings and perceptual hashes both match, in O(n log n).

Locality-sensitive hashing of each signal proposes candidates, which are then verified on both.
The perceptual hash alone is insufficient, because unrelated photos can share a composition.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from engine.similarity.embedding_index import EmbeddingIndex
from engine.similarity.perceptual_hash import GRID_SIDE

#: Minimum (embedding cosine, edge correlation) for an altered copy, and for another frame or crop.
#: Chosen on altered copies of COCO training photos. No two distinct photos reached them.
MATCH_THRESHOLDS = ((0.82, 0.6), (0.93, 0.4))
#: The minimum embedding cosine for a photo with no perceptual hash.
MIN_COSINE_WITHOUT_HASH = 0.98

_GRADIENT_COUNT = 2 * GRID_SIDE * (GRID_SIDE - 1)
_SIGN_BITS = 256
_MAX_OPPOSITE_SIGN_FRACTION = 0.42
_SIGNATURE_BITS = 64
_TABLE_COUNT = 40
#: Above `_MAX_UNFILTERED_COUNT` photos, candidates' signatures must be within this distance.
_MAX_HAMMING_DISTANCE = 15
_MAX_UNFILTERED_COUNT = 3000
_CHUNK_SIZE = 2048

#: Photo indices, [pairs, 2].
type Pairs = NDArray[np.int64]
#: The grayscale part of each perceptual hash, [photos, GRID_SIDE, GRID_SIDE]. Zero if unknown.
type Grids = NDArray[np.uint8]


def match_perceptual_hashes(
    content_hashes: Sequence[str],
    perceptual_hashes: Sequence[bytes | None],
    embeddings: EmbeddingIndex | NDArray,
) -> Pairs:
    """Return the matching pairs. Only the first photo with each content hash occurs in them.

    `embeddings` is an index, which is streamed from disk, or unit vectors [photos, width].
    """
    row_by_hash: dict[str, int] = {}
    rows = [row_by_hash.setdefault(key, len(row_by_hash)) for key in content_hashes]
    if len(row_by_hash) < 2 or not len(embeddings):
        return np.zeros((0, 2), np.int64)
    distinct_hashes = list(row_by_hash)
    _, photo_indices = np.unique(rows, return_index=True)
    grids = _read_grids(perceptual_hashes, rows, len(distinct_hashes))

    def read_embeddings(selected_rows: NDArray[np.int64]) -> NDArray[np.float32]:
        if isinstance(embeddings, EmbeddingIndex):
            return embeddings.read_embeddings([distinct_hashes[i] for i in selected_rows.tolist()])
        return embeddings[photo_indices[selected_rows]]

    rng = np.random.default_rng(0)
    if isinstance(embeddings, EmbeddingIndex):
        projections = embeddings.project(_sample_planes(embeddings.width, rng), distinct_hashes)
    else:
        projections = (embeddings @ _sample_planes(embeddings.shape[1], rng))[photo_indices]
    candidates = _find_candidates(projections, grids, rng)
    return photo_indices[_verify_candidates(candidates, grids, read_embeddings)]


def _read_grids(perceptual_hashes: Sequence[bytes | None], rows: list[int], count: int) -> Grids:
    cell_count = GRID_SIDE**2
    cells_by_row = {
        row: perceptual_hash[:cell_count]
        for row, perceptual_hash in zip(rows, perceptual_hashes, strict=True)
        if perceptual_hash and len(perceptual_hash) >= cell_count
    }
    grids = np.zeros((count, GRID_SIDE, GRID_SIDE), np.uint8)
    cells = np.frombuffer(b"".join(cells_by_row.values()), np.uint8)
    grids[list(cells_by_row)] = cells.reshape(-1, GRID_SIDE, GRID_SIDE)
    return grids


def _find_candidates(
    embedding_projections: NDArray[np.float32], grids: Grids, rng: np.random.Generator
) -> Pairs:
    count = len(grids)
    pair_codes = [_find_collisions(embedding_projections, rng)]
    planes = _sample_planes(_GRADIENT_COUNT, rng)
    edge_projections = np.empty((count, _SIGNATURE_BITS), np.float32)
    signs = np.empty((count, _SIGN_BITS // 64), np.uint64)
    is_flat = np.empty(count, np.bool_)
    for start in range(0, count, _CHUNK_SIZE):
        chunk = slice(start, start + _CHUNK_SIZE)
        gradients = _compute_gradients(grids[chunk])
        edge_projections[chunk] = _compute_edge_vectors(gradients) @ planes
        signs[chunk] = np.packbits(gradients[:, :_SIGN_BITS] > 0, axis=1).view(np.uint64)
        is_flat[chunk] = ~gradients.any(1)
    pair_codes.append(_find_collisions(edge_projections, rng))
    first, second = np.divmod(np.concatenate(pair_codes), count)
    # Counting the gradients of opposite sign cheaply rejects most pairs.
    opposite_counts = np.bitwise_count(signs[first] ^ signs[second]).sum(1)
    is_plausible = opposite_counts <= _MAX_OPPOSITE_SIGN_FRACTION * _SIGN_BITS
    is_plausible |= is_flat[first] | is_flat[second]
    unique_codes = np.unique(first[is_plausible] * count + second[is_plausible])
    return np.column_stack(np.divmod(unique_codes, count))


def _compute_gradients(grids: Grids) -> NDArray[np.int16]:
    """Return the vertical and horizontal differences between cells, [photos, _GRADIENT_COUNT]."""
    cells = grids.astype(np.int16)
    return np.hstack(
        [np.diff(cells, axis=axis).reshape(-1, _GRADIENT_COUNT // 2) for axis in (1, 2)]
    )


def _compute_edge_vectors(gradients: NDArray[np.int16]) -> NDArray[np.float32]:
    """Return the unit edge vectors of `perceptual_hash`, batched. A flat grid gives NaN."""
    magnitudes = np.abs(gradients).astype(np.float32)
    with np.errstate(invalid="ignore"):
        return np.copysign(np.sqrt(magnitudes / magnitudes.sum(1, keepdims=True)), gradients)


def _sample_planes(width: int, rng: np.random.Generator) -> NDArray[np.float32]:
    return rng.standard_normal((width, _SIGNATURE_BITS), np.float32)


def _find_collisions(
    projections: NDArray[np.float32], rng: np.random.Generator
) -> NDArray[np.int64]:
    """Return the pairs that are adjacent when sorted by random subsets of their signature bits.

    Each pair is encoded as `first * len(projections) + second`. Rows of NaN are skipped.
    """
    rows = np.flatnonzero(~np.isnan(projections[:, 0]))
    if len(rows) < 2:
        return np.zeros(0, np.int64)
    center = projections[rows[:: 1 + len(rows) // _CHUNK_SIZE]].mean(0)
    signatures = np.packbits(projections > center, axis=1).view(np.uint64).ravel()[rows]
    max_distance = _MAX_HAMMING_DISTANCE if len(rows) > _MAX_UNFILTERED_COUNT else _SIGNATURE_BITS
    pair_codes = []
    for _ in range(_TABLE_COUNT):
        # With about as many buckets as photos, the members of a bucket are adjacent.
        bits = rng.choice(_SIGNATURE_BITS, len(rows).bit_length(), replace=False)
        order = np.argsort(signatures & np.uint64(sum(1 << bit for bit in bits.tolist())))
        sorted_signatures, sorted_rows = signatures[order], rows[order]
        for gap in (1, 2):
            distances = np.bitwise_count(sorted_signatures[gap:] ^ sorted_signatures[:-gap])
            indices = np.flatnonzero(distances <= max_distance)
            first, second = sorted_rows[indices], sorted_rows[indices + gap]
            pair_codes.append(
                np.minimum(first, second) * len(projections) + np.maximum(first, second)
            )
    return np.concatenate(pair_codes)


def _verify_candidates(
    candidates: Pairs,
    grids: Grids,
    read_embeddings: Callable[[NDArray[np.int64]], NDArray[np.float32]],
) -> Pairs:
    """Return the `candidates` that reach one of `MATCH_THRESHOLDS`."""
    lowest_correlation = min(correlation for _, correlation in MATCH_THRESHOLDS)
    matches = [candidates[:0]]
    for start in range(0, len(candidates), _CHUNK_SIZE):
        pairs = candidates[start : start + _CHUNK_SIZE]
        first, second = (_compute_edge_vectors(_compute_gradients(grids[rows])) for rows in pairs.T)
        correlations = np.einsum("ij,ij->i", first, second)
        # The grids are in memory and the embeddings on disk, so the edges are tested first.
        is_plausible = ~(correlations < lowest_correlation)
        pairs, correlations = pairs[is_plausible], correlations[is_plausible]
        cosines = np.einsum("ij,ij->i", read_embeddings(pairs[:, 0]), read_embeddings(pairs[:, 1]))
        is_match = np.isnan(correlations) & (cosines >= MIN_COSINE_WITHOUT_HASH)
        for min_cosine, min_correlation in MATCH_THRESHOLDS:
            is_match |= (cosines >= min_cosine) & (correlations >= min_correlation)
        matches.append(pairs[is_match])
    return np.concatenate(matches)
