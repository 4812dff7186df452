"""Labels a library's faces from the evidence about its people, incrementally.

A face is suggested as the person with the best score. That score must exceed the person's
threshold, and lead by a margin both the next person and the faces that this person is not. A
person gets at most one face in a photo.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from engine.faces.calibration import Calibration, calibrate
from engine.faces.face_set import FaceSet, Floats, Integers, find_group_maxima
from engine.faces.person import (
    Evidence,
    PersonModel,
    build_person_model,
    compute_signature,
    find_companion_score,
    find_robust_maximum,
    get_candidates,
)
from engine.faces.records import FaceLabel, Source
from engine.faces.references import compute_scores

#: The thresholds are derived again once the number of faces has grown by this factor.
RECALIBRATION_GROWTH = 1.05
#: How many references of each person count as impostors for the others.
IMPOSTORS_PER_PERSON = 4


@dataclass(slots=True)
class MatchState:
    """What an update needs to know of the previous one. `people` is keyed by tag id."""

    calibration: Calibration | None = None
    calibrated_face_count: int = 0
    last_face_id: int = 0
    people: dict[int, PersonModel] = field(default_factory=dict)


class FaceMatcher:
    """One update, which `state` records. Call `update_people`, then `match_changed_faces`.

    `evidence` is keyed by tag id. `labels` are the faces that the user or a file has labeled, by
    face id; `update_people` adds those that keywords imply.
    """

    def __init__(
        self,
        faces: FaceSet,
        evidence: Mapping[int, Evidence],
        labels: dict[int, FaceLabel],
        state: MatchState,
    ) -> None:
        self.labels = labels
        #: The people who are new or gone, or whose model changed.
        self.changed_ids: set[int] = set()
        self._faces = faces
        self._evidence = evidence
        self._is_labeled = np.zeros(len(faces), bool)
        self._is_labeled[faces.get_indices(list(labels))] = True
        #: The faces whose suggestion may differ from the stored one.
        self._is_affected = faces.ids > state.last_face_id
        self._old_people = state.people
        calibration = calibrate(faces, [evidence[tag_id].named for tag_id in sorted(evidence)])
        face_count = state.calibrated_face_count
        if (
            state.calibration
            and calibration.is_close(state.calibration)
            and len(faces) <= RECALIBRATION_GROWTH * face_count
        ):
            calibration = state.calibration
        else:
            self.changed_ids.update(state.people)
            self._old_people, face_count = {}, len(faces)
        self._calibration = calibration
        self.state = MatchState(calibration, face_count, int(faces.ids.max(initial=0)))

    def update_people(self) -> None:
        """Rebuild the models whose evidence changed, and set every threshold."""
        faces, people, calibration = self._faces, self.state.people, self._calibration
        self.changed_ids.update(self._old_people.keys() - self._evidence.keys())
        for tag_id, evidence in sorted(self._evidence.items()):
            candidates = get_candidates(faces, evidence, self._is_labeled)
            old = self._old_people.get(tag_id)
            if (
                old
                and old.signature == compute_signature(faces, evidence, candidates)
                and faces.contains(old.negative_ids)
            ):
                people[tag_id] = replace(old)
                continue
            people[tag_id] = person = build_person_model(faces, evidence, candidates, calibration)
            self.changed_ids.add(tag_id)
            if person.reference_ids:
                person.companion_score = find_companion_score(
                    faces, self._score_library(person), calibration
                )
        self._add_inferred_labels()
        self._set_thresholds()

    def match_changed_faces(
        self, get_involved_ids: Callable[[Collection[int]], list[int]], relabeled_ids: list[int]
    ) -> tuple[list[int], list[FaceLabel]]:
        """Return the ids of the faces that were matched again, and their `Source.MODEL` labels.

        `get_involved_ids` returns the faces whose stored label has one of the given people first
        or second. `relabeled_ids` are those whose entry in `labels` is not the stored one. A label
        may have a confidence too low to show, so that a later update can find it.
        """
        faces = self._faces
        stale_ids = get_involved_ids(self.changed_ids) + relabeled_ids
        self._is_affected[faces.get_indices(stale_ids)] = True
        indices = faces.get_photo_faces(faces.photo_ids[self._is_affected])
        return faces.ids[indices].tolist(), self._match_faces(indices[~self._is_labeled[indices]])

    def _get_embeddings(self, face_ids: list[int]) -> Floats:
        return self._faces.embeddings[self._faces.get_indices(face_ids)]

    def _score_library(self, person: PersonModel) -> Floats:
        """Score all faces, and mark those for which `person` can be the match or its rival."""
        scores = compute_scores(self._get_embeddings(person.reference_ids), self._faces.embeddings)
        self._is_affected |= scores >= self._get_min_rival_score()
        return scores

    def _get_min_rival_score(self) -> float:
        calibration = self._calibration
        return calibration.threshold - calibration.slack - calibration.margin

    def _add_inferred_labels(self) -> None:
        """Label the faces that keywords imply, except one that two keywords claim."""
        claims: dict[int, list[int]] = {}
        for tag_id, person in self.state.people.items():
            for face_id in person.inferred_ids:
                claims.setdefault(face_id, []).append(tag_id)
        self._is_labeled[self._faces.get_indices(list(claims))] = True
        for face_id, (tag_id, *other_ids) in claims.items():
            if not other_ids:
                self.labels[face_id] = FaceLabel(face_id, Source.KEYWORD, tag_id)

    def _set_thresholds(self) -> None:
        """Raise each person's threshold above the scores of their known impostors."""
        people = {id_: person for id_, person in self.state.people.items() if person.reference_ids}
        samples = [person.reference_ids[:IMPOSTORS_PER_PERSON] for person in people.values()]
        owner_ids = np.repeat(list(people), [len(sample) for sample in samples])
        impostors = self._get_embeddings([face_id for sample in samples for face_id in sample])
        for tag_id, person in people.items():
            scores = compute_scores(self._get_embeddings(person.reference_ids), impostors)
            named_score = find_robust_maximum(scores[owner_ids != tag_id], 1)
            impostor_score = max(person.companion_score, named_score) + self._calibration.slack
            threshold = round(max(self._calibration.threshold, impostor_score), 4)
            if threshold != person.threshold:
                person.threshold = threshold
                self.changed_ids.add(tag_id)

    def _get_excluded_faces(self, tag_id: int) -> Integers:
        """Return the faces that are not the person: rejected, or beside their own face."""
        faces, evidence = self._faces, self._evidence[tag_id]
        inferred = faces.get_indices(self.state.people[tag_id].inferred_ids)
        photo_ids = np.concatenate([evidence.named_photo_ids, faces.photo_ids[inferred]])
        return np.concatenate([evidence.rejected, faces.get_photo_faces(photo_ids)])

    def _match_faces(self, indices: Integers) -> list[FaceLabel]:
        faces, calibration = self._faces, self._calibration
        if not len(indices):
            return []
        embeddings = faces.embeddings[indices]
        positions = np.full(len(faces), -1)
        positions[indices] = np.arange(len(indices))
        best_scores, second_scores = np.full((2, len(indices)), -np.inf, np.float32)
        best_ids, second_ids = np.zeros((2, len(indices)), np.int64)
        for tag_id, person in self.state.people.items():
            if not person.reference_ids:
                continue
            scores = compute_scores(self._get_embeddings(person.reference_ids), embeddings)
            excluded = positions[self._get_excluded_faces(tag_id)]
            scores[excluded[excluded >= 0]] = -np.inf
            placed = np.flatnonzero(
                (scores > second_scores) & (scores >= self._get_min_rival_score())
            )
            second_scores[placed], second_ids[placed] = scores[placed], tag_id
            won = placed[scores[placed] > best_scores[placed]]
            second_scores[won], second_ids[won] = best_scores[won], best_ids[won]
            best_scores[won], best_ids[won] = scores[won], tag_id
        labels = []
        is_plausible = best_scores >= calibration.threshold - calibration.slack
        for tag_id in np.unique(best_ids[is_plausible]).tolist():
            person = self.state.people[tag_id]
            rows = np.flatnonzero(is_plausible & (best_ids == tag_id))
            negative_scores = self._get_embeddings(person.negative_ids) @ embeddings[rows].T
            rival_scores = np.maximum(second_scores[rows], negative_scores.max(0, initial=-1))
            required = np.maximum(person.threshold, rival_scores + calibration.margin)
            excess = best_scores[rows] - required
            winners = find_group_maxima(faces.photo_ids[indices[rows]], best_scores[rows])
            confidences = np.zeros(len(rows))
            confidences[winners] = calibration.compute_confidences(excess[winners])
            labels += [
                FaceLabel(face_id, Source.MODEL, tag_id, confidence, runner_up_id)
                for face_id, confidence, runner_up_id in zip(
                    faces.ids[indices[rows]].tolist(),
                    confidences.round(3).tolist(),
                    second_ids[rows].tolist(),
                    strict=True,
                )
            ]
        return labels
