"""Groups faces by person, with average linkage that keeps the faces of one photo apart.

Comparing all pairs is quadratic. So each round splits the clusters into cells of similar ones, and
merges within each cell. The dot product of two clusters' mean embeddings is their average
similarity, so a later round needs only the means.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from engine.faces.calibration import calibrate
from engine.faces.face_set import FaceSet, Floats, Integers

#: The least average similarity of two clusters that merge, in deviations above the impostors' mean.
GROUP_DEVIATIONS = 3.5
CELL_SIZE = 1000
MAX_ROUND_COUNT = 6
#: Two clusters stay apart if more than this fraction of the smaller one's photos shows both.
MAX_SHARED_FRACTION = 0.05

_FORBIDDEN_DISTANCE = 1e9
_CHUNK_SIZE = 16_384


def group_faces(faces: FaceSet) -> Integers:
    """Return a group number for each face. A face that is not clear is alone in its group."""
    clear = np.flatnonzero(faces.is_clear)
    groups = len(faces) + np.arange(len(faces))
    if len(clear) < 2:
        return groups
    calibration = calibrate(faces, [])
    max_distance = 1 - calibration.mean - GROUP_DEVIATIONS * calibration.deviation
    embeddings = faces.embeddings[clear]
    _, photo_numbers = np.unique(faces.photo_ids[clear], return_inverse=True)
    face_numbers, ones = np.arange(len(clear)), np.ones(len(clear), np.float32)
    clusters, rng = face_numbers, np.random.default_rng(0)
    for _ in range(MAX_ROUND_COUNT):
        sizes = np.bincount(clusters).astype(np.float32)
        means = sparse.csr_array((ones, (clusters, face_numbers))) @ embeddings
        means /= sizes[:, None]
        photos = sparse.csr_array((ones, (clusters, photo_numbers)))
        merged, cell_count = np.arange(len(sizes)), 0
        for cell in _split_into_cells(means, rng):
            cell_count += 1
            numbers = _merge_cell(means[cell], photos[cell], sizes[cell], max_distance)
            merged[cell] = cell[numbers]
        _, clusters = np.unique(merged[clusters], return_inverse=True)
        if cell_count == 1:
            break
    groups[clear] = clusters
    return groups


def _split_into_cells(means: Floats, rng: np.random.Generator) -> Iterator[Integers]:
    """Yield the indices of `means` by nearest random pivot, at most twice `CELL_SIZE` at a time."""
    if len(means) <= 2 * CELL_SIZE:
        yield np.arange(len(means))
        return
    pivots = means[rng.choice(len(means), len(means) // CELL_SIZE, replace=False)]
    pivots /= np.linalg.norm(pivots, axis=1, keepdims=True)
    chunks = np.array_split(means, len(means) // _CHUNK_SIZE + 1)
    nearest = np.concatenate([(chunk @ pivots.T).argmax(axis=1) for chunk in chunks])
    order = nearest.argsort()
    for cell in np.split(order, np.flatnonzero(np.diff(nearest[order])) + 1):
        yield from np.array_split(rng.permutation(cell), len(cell) // (2 * CELL_SIZE) + 1)


def _merge_cell(
    means: Floats, photos: sparse.csr_array, sizes: Floats, max_distance: float
) -> Integers:
    """Return, for each cluster, the index of the first cluster that it merges with."""
    if len(means) < 2:
        return np.arange(len(means))
    distances = (1 - means @ means.T).clip(0)
    shared = (photos @ photos.T).tocoo()
    is_apart = shared.data > MAX_SHARED_FRACTION * np.minimum(sizes[shared.row], sizes[shared.col])
    distances[shared.row[is_apart], shared.col[is_apart]] = _FORBIDDEN_DISTANCE
    tree = linkage(squareform(distances, checks=False), "average")
    numbers = fcluster(tree, max_distance, "distance")
    _, first_indices, inverse = np.unique(numbers, return_index=True, return_inverse=True)
    return first_indices[inverse]
