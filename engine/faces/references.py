"""Chooses the faces that represent a person, and scores other faces against them."""

import numpy as np

from engine.faces.calibration import Calibration
from engine.faces.face_set import (
    NO_INDICES,
    FaceSet,
    Floats,
    Integers,
    find_group_maxima,
    take_sample,
)

#: Scoring time is proportional to it.
MAX_REFERENCE_COUNT = 32
#: The references are chosen among this many of a person's faces.
MAX_CANDIDATE_COUNT = 256
#: A keyword's face is sought in this many of its photos.
MAX_KEYWORD_PHOTO_COUNT = 100
#: The face must be in this many of those photos, and in this fraction of them.
MIN_SHARED_COUNT = 2
MIN_SHARED_FRACTION = 0.55
#: If another face is in this fraction as many of them, the keyword may name either person.
MAX_RIVAL_FRACTION = 0.8


def compute_scores(references: Floats, embeddings: Floats) -> Floats:
    """Return each embedding's similarity to the nearest prototype of `references`.

    A prototype is the mean of a reference and its nearest other one. That cancels noise, and keeps
    one misnamed reference from attracting a whole other person.
    """
    similarities = references @ references.T
    np.fill_diagonal(similarities, -np.inf)
    prototypes = references + references[similarities.argmax(axis=1)]
    prototypes /= np.linalg.norm(prototypes, axis=1, keepdims=True)
    return (prototypes @ embeddings.T).max(axis=0)


def select_references(faces: FaceSet, indices: Integers) -> Integers:
    """Return the clear faces that best cover `indices`, so that each age and pose has some."""
    candidates = take_sample(indices[faces.is_clear[indices]], MAX_CANDIDATE_COUNT)
    if len(candidates) <= MAX_REFERENCE_COUNT:
        return candidates
    similarities = faces.embeddings[candidates] @ faces.embeddings[candidates].T
    coverage = np.full(len(candidates), -1, np.float32)
    chosen: list[int] = []
    for _ in range(MAX_REFERENCE_COUNT):
        totals = np.maximum(similarities, coverage).sum(axis=1)
        totals[chosen] = -np.inf
        chosen.append(int(totals.argmax()))
        coverage = np.maximum(coverage, similarities[chosen[-1]])
    return candidates[np.sort(chosen)]


def infer_faces(
    faces: FaceSet, named: Integers, candidates: Integers, calibration: Calibration
) -> Integers:
    """Return the person's face in each photo that has their tag, where it is evident.

    `candidates` are the unnamed faces of those photos. Without a clear face in `named`, the person
    is the one face that the photos share.
    """
    seeds = select_references(faces, named)
    if len(candidates) and not len(seeds):
        seeds = select_references(faces, _find_shared_face(faces, candidates, calibration))
    if not len(candidates) or not len(seeds):
        return NO_INDICES
    scores = compute_scores(faces.embeddings[seeds], faces.embeddings[candidates])
    best = find_group_maxima(faces.photo_ids[candidates], scores)
    # The tag is evidence too, so a weaker match than usual suffices.
    return np.sort(candidates[best[scores[best] >= calibration.threshold - calibration.slack]])


def _find_shared_face(faces: FaceSet, candidates: Integers, calibration: Calibration) -> Integers:
    clear = candidates[faces.is_clear[candidates]]
    photo_ids = take_sample(np.unique(faces.photo_ids[clear]), MAX_KEYWORD_PHOTO_COUNT)
    if len(photo_ids) < MIN_SHARED_COUNT:
        return NO_INDICES
    sample = clear[np.isin(faces.photo_ids[clear], photo_ids)]
    similarities = faces.embeddings[sample] @ faces.embeddings[sample].T
    starts = np.flatnonzero(np.diff(faces.photo_ids[sample], prepend=-1))
    # The number of photos that have each face, its own included.
    counts = (np.maximum.reduceat(similarities, starts, axis=1) >= calibration.threshold).sum(1)
    center = counts.argmax()
    members = find_group_maxima(faces.photo_ids[sample], similarities[center])
    members = members[similarities[center, members] >= calibration.threshold]
    is_companion = np.isin(faces.photo_ids[sample], faces.photo_ids[sample[members]])
    is_companion[members] = False
    if (
        counts[center] < max(MIN_SHARED_COUNT, MIN_SHARED_FRACTION * len(photo_ids))
        or counts[is_companion].max(initial=0) >= MAX_RIVAL_FRACTION * counts[center]
    ):
        return NO_INDICES
    return np.sort(sample[members])
