"""A perceptual hash that distinguishes an edited photo from a different one at the same path.

It consists of a 12 x 12 grayscale grid and the mean color. Two hashes match if their edges
correlate, which is robust to resizing, recompression, tone and color edits, retouching, rotation
and mirroring.
"""

import math
from functools import lru_cache
from itertools import pairwise, product

from PIL import Image

lazy from engine.decoding.image_opener import ORIENTATION_TRANSPOSES

GRID_SIDE = 12
# Over 16,000 pairs of unrelated everyday photos the correlation reached 0.47, and edits of tone
# kept it above 0.8.
_MIN_CORRELATION = 0.6
# An image whose RMS gradient is below this is treated as uniform, with no edges.
_MIN_CONTRAST = 1.0
_COLOR_TOLERANCE = 12

# The start and end of each candidate crop, in cells, down to 60% of each side.
_CROP_RANGES = [
    (start * 0.75, GRID_SIDE - (trimmed - start) * 0.75)
    for trimmed in (0, 2, 4, 6)
    for start in range(trimmed + 1)
]
_CROP_SIDE = 8
# True crops reach this. Over all candidate crops, so does 1 unrelated pair in 3,000.
_MIN_CROP_CORRELATION = 0.75


def compute_perceptual_hash(image: Image.Image) -> bytes:
    """Return the 147-byte hash of the RGB `image`."""
    grid = image.resize((GRID_SIDE, GRID_SIDE), Image.Resampling.BOX)
    return grid.convert("L").tobytes() + grid.resize((1, 1), Image.Resampling.BOX).tobytes()


def is_same_image(original_hash: bytes, candidate_hash: bytes, allow_crop: bool = False) -> bool:
    """Return whether `original_hash` and `candidate_hash` represent the same image.

    With `allow_crop`, the candidate may be a crop of the original. That test has more false
    positives, so use it only with other evidence, such as equal capture times.
    """
    if len(original_hash) != len(candidate_hash):
        return False
    original, candidate = (
        Image.frombytes("L", (GRID_SIDE, GRID_SIDE), item)
        for item in (original_hash, candidate_hash)
    )
    contrasts = [
        math.hypot(*_compute_gradients(item)) / math.sqrt(2 * GRID_SIDE**2)
        for item in (original, candidate)
    ]
    if min(contrasts) < _MIN_CONTRAST:
        colors = zip(original_hash[-3:], candidate_hash[-3:], strict=True)
        return max(contrasts) < 2 * _MIN_CONTRAST and all(
            abs(a - b) <= _COLOR_TOLERANCE for a, b in colors
        )
    if (
        _compute_max_correlation(
            original,
            [candidate, *(candidate.transpose(transpose) for transpose in Image.Transpose)],
        )
        >= _MIN_CORRELATION
    ):
        return True
    if not allow_crop:
        return False
    size, resampling = (_CROP_SIDE, _CROP_SIDE), Image.Resampling.BILINEAR
    crops = [
        original.resize(size, resampling, (left, top, right, bottom))
        for (left, right), (top, bottom) in product(_CROP_RANGES, _CROP_RANGES)
    ]
    return (
        _compute_max_correlation(candidate.resize(size, resampling), crops) >= _MIN_CROP_CORRELATION
    )


@lru_cache(maxsize=4096)
def find_orientation(original_hash: bytes, candidate_hash: bytes) -> int | None:
    """Return the EXIF orientation that turns the original image into the candidate, if one does."""
    original, candidate = (
        Image.frombytes("L", (GRID_SIDE, GRID_SIDE), item)
        for item in (original_hash, candidate_hash)
    )
    grids = {key: original.transpose(value) for key, value in ORIENTATION_TRANSPOSES.items()}
    correlations = {
        orientation: _compute_max_correlation(candidate, [grid])
        for orientation, grid in ({1: original} | grids).items()
    }
    best = max(correlations, key=correlations.__getitem__)
    return best if correlations[best] >= _MIN_CORRELATION else None


def _compute_max_correlation(grid: Image.Image, candidates: list[Image.Image]) -> float:
    edges = _compute_edge_vector(grid)
    return max(
        sum(a * b for a, b in zip(edges, _compute_edge_vector(item), strict=True))
        for item in candidates
    )


def _compute_edge_vector(grid: Image.Image) -> list[float]:
    """Return a unit vector of signed square roots, so that one strong horizon cannot dominate."""
    roots = [math.copysign(abs(gradient) ** 0.5, gradient) for gradient in _compute_gradients(grid)]
    length = math.hypot(*roots) or 1
    return [root / length for root in roots]


def _compute_gradients(grid: Image.Image) -> list[int]:
    """Return the differences between adjacent cells, horizontal and then vertical."""
    cells, side = grid.tobytes(), grid.width
    rows = [cells[start : start + side] for start in range(0, len(cells), side)]
    columns = [cells[start::side] for start in range(side)]
    return [b - a for line in rows + columns for a, b in pairwise(line)]
