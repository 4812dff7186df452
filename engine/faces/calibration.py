"""Sets the scale of similarities from impostor pairs: faces that cannot be one person.

Two faces in one photo are different people, and so are two faces with different names. No
constant threshold suits every embedder, or both adults and children.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from engine.faces.face_set import NO_INDICES, FaceSet, Floats, Integers, take_sample
from engine.records import MIN_STRICTNESS

# In standard deviations of the impostor pairs. docs/people.md tells how they were chosen.
#: The distance of the threshold from the impostors' mean.
THRESHOLD_DEVIATIONS = 3.35
#: How far a match must be ahead of the next person, and of the faces that the person is not.
MARGIN_DEVIATIONS = 1.0
#: The step in similarity that multiplies the odds of a match by e.
SCALE_DEVIATIONS = 0.35

#: A cosine cannot exceed 1, so the upper tail is shorter than a normal distribution's. This limits
#: the deviation, as a fraction of the distance from the mean to 1.
MAX_RELATIVE_DEVIATION = 0.18
MIN_DEVIATION = 0.05

#: A weight is the number of impostor pairs that a prior counts as.
DEFAULT_PRIOR_WEIGHT = 10
ESTIMATED_PRIOR_WEIGHT = 200
MIN_FACES_FOR_PRIOR = 50
PRIOR_QUANTILES = (0.1, 0.35)
MAX_PAIR_COUNT = 20_000
MAX_SAMPLE_SIZE = 200
#: A pair above this is one face printed twice, as in a collage.
MAX_IMPOSTOR_SIMILARITY = 0.97
#: A smaller change of the threshold does not justify matching the whole library again.
THRESHOLD_TOLERANCE = 0.01


class Calibration(NamedTuple):
    """The mean and the effective standard deviation of impostor pairs' cosine similarity."""

    mean: float
    deviation: float

    @property
    def threshold(self) -> float:
        return self.mean + THRESHOLD_DEVIATIONS * self.deviation

    @property
    def margin(self) -> float:
        return MARGIN_DEVIATIONS * self.deviation

    @property
    def slack(self) -> float:
        """The shortfall at which the confidence is `MIN_STRICTNESS`."""
        return SCALE_DEVIATIONS * self.deviation * math.log(1 / MIN_STRICTNESS - 1)

    def compute_confidences(self, excess: Floats) -> Floats:
        """Map each score's `excess` over what is required of it to a confidence: 0 gives 0.5."""
        return 0.5 + 0.5 * np.tanh(excess / (2 * SCALE_DEVIATIONS * self.deviation))

    def is_close(self, other: Calibration) -> bool:
        return abs(self.threshold - other.threshold) < THRESHOLD_TOLERANCE


DEFAULT_PRIOR = Calibration(0.05, 0.15)


def calibrate(faces: FaceSet, named_by_person: Sequence[Integers]) -> Calibration:
    """Fit the impostor distribution. `named_by_person` has each person's face indices."""
    clear = np.flatnonzero(faces.is_clear)
    shares_photo = np.flatnonzero(np.diff(faces.photo_ids[clear]) == 0)
    firsts = take_sample(shares_photo, MAX_PAIR_COUNT)
    similarities = np.concatenate(
        [
            _compare_pairs(faces, clear[firsts], clear[firsts + 1]),
            _compare_people(faces, named_by_person),
        ]
    )
    similarities = similarities[similarities < MAX_IMPOSTOR_SIMILARITY].astype(float)
    prior, prior_weight = _estimate_prior(faces, clear)
    weight = len(similarities) + prior_weight
    mean = float(similarities.sum() + prior_weight * prior.mean) / weight
    variance = (((similarities - mean) ** 2).sum() + prior_weight * prior.deviation**2) / weight
    # More faces give more chances of a false match, so the threshold rises until one is left.
    rarity = NormalDist().inv_cdf(1 - 1 / (len(faces) + 2))
    deviation = math.sqrt(variance) * max(1, rarity / THRESHOLD_DEVIATIONS)
    deviation = min(deviation, MAX_RELATIVE_DEVIATION * (1 - mean))
    return Calibration(mean, max(deviation, MIN_DEVIATION))


def _compare_pairs(faces: FaceSet, firsts: Integers, seconds: Integers) -> Floats:
    return np.einsum("ij,ij->i", faces.embeddings[firsts], faces.embeddings[seconds])


def _compare_people(faces: FaceSet, named_by_person: Sequence[Integers]) -> Floats:
    """Return the similarities between a few clear faces of each two people."""
    samples = [take_sample(named[faces.is_clear[named]], 4) for named in named_by_person]
    people = np.repeat(np.arange(len(samples)), [len(sample) for sample in samples])
    kept = take_sample(np.arange(len(people)), MAX_SAMPLE_SIZE)
    embeddings = faces.embeddings[np.concatenate([NO_INDICES, *samples])[kept]]
    return (embeddings @ embeddings.T)[people[kept, None] < people[kept]]


def _estimate_prior(faces: FaceSet, clear: Integers) -> tuple[Calibration, int]:
    """Return a prior and its weight, from the lower tail of arbitrary pairs if there are enough.

    The pairs that show one person are in the upper tail, so they can only make it stricter.
    """
    if len(clear) < MIN_FACES_FOR_PRIOR:
        return DEFAULT_PRIOR, DEFAULT_PRIOR_WEIGHT
    embeddings = faces.embeddings[take_sample(clear, MAX_SAMPLE_SIZE)]
    low, high = np.quantile(embeddings @ embeddings.T, PRIOR_QUANTILES).tolist()
    low_score, high_score = map(NormalDist().inv_cdf, PRIOR_QUANTILES)
    deviation = (high - low) / (high_score - low_score)
    return Calibration(high - high_score * deviation, deviation), ESTIMATED_PRIOR_WEIGHT
