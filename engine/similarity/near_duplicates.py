"""Groups near-duplicates: copies, re-encoded or cropped versions, and frames of one burst.

Embeddings alone are insufficient: a half-size copy's embedding is further from its original than
those of two different fields are from each other. Each match therefore needs a second signal: a
perceptual hash, a layout or a capture time. Groups are the connected components of all matches.
"""

from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

# SciPy is slow to import, and most searches do not need it.
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from engine.similarity.embedding_index import EmbeddingIndex
from engine.similarity.hash_matching import Pairs, match_perceptual_hashes

#: Copies and burst frames reach this embedding cosine, but so do many photos of one subject.
MIN_EMBEDDING_COSINE = 0.8
#: The layout cosine that separates a resized, re-encoded or slightly cropped copy from those.
MIN_LAYOUT_COSINE = 0.5
LAYOUT_CHANNELS = 32
MAX_BURST_GAP_SECONDS = 3.0
# Layouts are compared pairwise within blocks of at most this size. Larger inputs are partitioned
# `_PARTITION_COUNT` times at random.
_MAX_BLOCK_SIZE = 4096
_PARTITION_COUNT = 6


def label_near_duplicates(
    content_hashes: Sequence[str],
    embeddings: EmbeddingIndex | NDArray,
    *,
    perceptual_hashes: Sequence[bytes | None] | None = None,
    layouts: NDArray | None = None,
    capture_times: Sequence[float | None] | None = None,
    group_names: Sequence[str | None] | None = None,
) -> NDArray[np.intp]:
    """Return a group label for each photo, [photos]. Equal content hashes always share a label.

    `embeddings` is an index, or the photos' unit embeddings [photos, width]. Each keyword argument
    has one item per photo and adds matches: `layouts` come from `compute_layouts`, `capture_times`
    are in seconds, and photos with the same non-empty item in `group_names` are linked.
    """
    if not content_hashes:
        return np.zeros(0, np.intp)

    def read_all_embeddings() -> NDArray:
        if isinstance(embeddings, EmbeddingIndex):
            return embeddings.read_embeddings(content_hashes)
        return embeddings

    matches = [_match_equal_values(content_hashes)]
    if group_names is not None:
        matches.append(_match_equal_values([name or None for name in group_names]))
    if perceptual_hashes is not None:
        matches.append(match_perceptual_hashes(content_hashes, perceptual_hashes, embeddings))
    if capture_times is not None:
        matches.append(_match_bursts(capture_times, read_all_embeddings()))
    if layouts is not None:
        matches.extend(_match_layouts(layouts, read_all_embeddings()))
    first, second = np.concatenate(matches).T
    graph = coo_array((np.ones(len(first)), (first, second)), shape=(len(content_hashes),) * 2)
    _, labels = connected_components(graph, directed=False)
    return labels.astype(np.intp)


def find_near_duplicate_groups(
    content_hashes: Sequence[str], perceptual_hashes: Sequence[bytes | None], index: EmbeddingIndex
) -> list[list[int]]:
    """Return each group of two or more near-duplicates as indices into `content_hashes`."""
    labels = label_near_duplicates(content_hashes, index, perceptual_hashes=perceptual_hashes)
    groups: dict[int, list[int]] = {}
    for photo_index in np.flatnonzero(np.bincount(labels)[labels] > 1).tolist():
        groups.setdefault(labels[photo_index], []).append(photo_index)
    return list(groups.values())


def split_into_bursts(content_hashes: Sequence[str], index: EmbeddingIndex) -> list[range]:
    """Return the runs of similar frames among photos taken in rapid succession, as indices.

    A run must have two different pictures: copies of one file are duplicates, not a burst.
    """
    starts = [0]
    for first in range(0, len(content_hashes) - 1, _MAX_BLOCK_SIZE):
        embeddings = index.read_embeddings(content_hashes[first : first + _MAX_BLOCK_SIZE + 1])
        is_similar = (embeddings[:-1] * embeddings[1:]).sum(1) >= MIN_EMBEDDING_COSINE
        starts += (first + 1 + np.flatnonzero(~is_similar)).tolist()
    return [
        range(start, stop)
        for start, stop in pairwise([*starts, len(content_hashes)])
        if len(set(content_hashes[start:stop])) > 1
    ]


def compute_layouts(regions: NDArray) -> NDArray:
    """Return each window's deviation from its photo's mean, from [photos, regions, width]."""
    windows = regions[:, 1:, :LAYOUT_CHANNELS]
    return (windows - windows.mean(axis=1, keepdims=True)).reshape(len(regions), -1)


def _match_equal_values(values: Sequence[Hashable]) -> Pairs:
    """Pair each index with the first index that has the same value. None matches nothing."""
    first_index_by_value: dict[Hashable, int] = {}
    first_indices = [
        index if value is None else first_index_by_value.setdefault(value, index)
        for index, value in enumerate(values)
    ]
    return np.column_stack([first_indices, np.arange(len(values))])


def _match_bursts(capture_times: Sequence[float | None], embeddings: NDArray) -> Pairs:
    times = np.array(capture_times, dtype=np.float64)
    order = np.argsort(times, kind="stable")
    is_consecutive = np.diff(times[order]) <= MAX_BURST_GAP_SECONDS
    earlier, later = order[:-1][is_consecutive], order[1:][is_consecutive]
    # Time alone would chain a whole directory of scans that carry one date.
    is_similar = (embeddings[earlier] * embeddings[later]).sum(1) >= MIN_EMBEDDING_COSINE
    return np.column_stack([earlier[is_similar], later[is_similar]])


def _match_layouts(layouts: NDArray, embeddings: NDArray) -> Iterator[Pairs]:
    # Remove the component that all photos share, such as sky at the top. The mean is shrunk toward
    # zero because a few photos cannot estimate it.
    layouts = layouts - layouts.sum(axis=0) / (len(layouts) + 2)
    layouts /= np.linalg.norm(layouts, axis=1, keepdims=True) + 1e-9
    rng = np.random.default_rng(0)
    for _ in range(1 if len(embeddings) <= _MAX_BLOCK_SIZE else _PARTITION_COUNT):
        for block in _partition_into_blocks(embeddings, np.arange(len(embeddings)), rng):
            is_match = embeddings[block] @ embeddings[block].T >= MIN_EMBEDDING_COSINE
            is_match &= layouts[block] @ layouts[block].T >= MIN_LAYOUT_COSINE
            yield block[np.argwhere(is_match)]


def _partition_into_blocks(
    embeddings: NDArray, rows: NDArray[np.intp], rng: np.random.Generator
) -> Iterator[NDArray[np.intp]]:
    """Bisect `rows` along the axis through two random photos, which seldom splits a close pair."""
    if len(rows) <= _MAX_BLOCK_SIZE:
        yield rows
        return
    first, second = embeddings[rng.choice(rows, 2, replace=False)]
    for half in np.array_split(rows[np.argsort(embeddings[rows] @ (first - second))], 2):
        yield from _partition_into_blocks(embeddings, half, rng)
