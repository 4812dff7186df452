"""One person's evidence, and the model that is derived from it."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.faces.calibration import Calibration
from engine.faces.face_set import NO_INDICES, FaceSet, Floats, Integers
from engine.faces.references import compute_scores, infer_faces, select_references

#: How many of the faces that a person is not are compared with each match: the most similar.
MAX_NEGATIVE_COUNT = 64
#: The fraction of a person's photos that may show them twice, in a mirror or a collage.
REPEATED_FACE_FRACTION = 0.02


class Evidence(NamedTuple):
    """What the user and the files say about a person."""

    #: The indices of the faces that are, and that are not, this person.
    named: Integers = NO_INDICES
    rejected: Integers = NO_INDICES
    #: The photos in which a box has the person's name, whether or not a face was detected there.
    named_photo_ids: Integers = NO_INDICES
    #: The other photos that have the person's tag.
    tagged_photo_ids: Integers = NO_INDICES


@dataclass(slots=True)
class PersonModel:
    """A person's stored state. Its lists have face ids, which outlast the indices."""

    #: A digest of the evidence from which the other fields were derived.
    signature: int
    inferred_ids: list[int]
    reference_ids: list[int]
    negative_ids: list[int]
    #: The score that the person's companions in photos reach.
    companion_score: float = -1.0
    threshold: float = 0.0


def get_candidates(faces: FaceSet, evidence: Evidence, is_labeled: np.ndarray) -> Integers:
    """Return the faces that may be the person in the photos that merely have their tag."""
    indices = faces.get_photo_faces(evidence.tagged_photo_ids)
    return np.setdiff1d(indices[~is_labeled[indices]], evidence.rejected)


def compute_signature(faces: FaceSet, evidence: Evidence, candidates: Integers) -> int:
    face_ids = (faces.ids[indices] for indices in (evidence.named, evidence.rejected, candidates))
    arrays = (*face_ids, evidence.named_photo_ids)
    return zlib.crc32(b"|".join(array.tobytes() for array in arrays))


def build_person_model(
    faces: FaceSet, evidence: Evidence, candidates: Integers, calibration: Calibration
) -> PersonModel:
    inferred = infer_faces(faces, evidence.named, candidates, calibration)
    own = np.union1d(evidence.named, inferred)
    references = select_references(faces, own)
    negatives = NO_INDICES
    if len(references):
        companions = np.setdiff1d(faces.get_photo_faces(faces.photo_ids[references]), own)
        negatives = np.union1d(evidence.rejected, companions[faces.is_clear[companions]])
        scores = compute_scores(faces.embeddings[references], faces.embeddings[negatives])
        negatives = negatives[np.argsort(-scores, kind="stable")[:MAX_NEGATIVE_COUNT]]
    return PersonModel(
        signature=compute_signature(faces, evidence, candidates),
        inferred_ids=faces.ids[inferred].tolist(),
        reference_ids=faces.ids[references].tolist(),
        negative_ids=faces.ids[negatives].tolist(),
    )


def find_companion_score(faces: FaceSet, scores: Floats, calibration: Calibration) -> float:
    """Return the score that a lookalike of the person reaches, given their `scores` for all faces.

    Only the best face of a photo can be the person, so the other scores are an impostor's. That
    reveals a sibling whom nobody has named.
    """
    high = np.flatnonzero(scores >= calibration.threshold - calibration.margin)
    high = high[np.lexsort((-scores[high], faces.photo_ids[high]))]
    is_best = np.diff(faces.photo_ids[high], prepend=-1) != 0
    outlier_count = 1 + int(REPEATED_FACE_FRACTION * is_best.sum())
    return find_robust_maximum(scores[high[~is_best]], outlier_count)


def find_robust_maximum(scores: Floats, outlier_count: int) -> float:
    """Return the largest of `scores` after `outlier_count` larger ones, or -1."""
    return float(np.sort(scores)[-1 - outlier_count]) if len(scores) > outlier_count else -1.0
