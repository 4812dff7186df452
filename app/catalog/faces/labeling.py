"""Keeps `face_labels` and the people's suggestions in step with the faces and their names."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import asdict

import numpy as np
from sqlalchemy import ColumnElement, Connection, delete, exists, func, select

from app.catalog.assignments.precedence import select_negatives
from app.catalog.change_set import ChangeSet
from app.catalog.database.bulk_sql import fetch_integers, insert_rows, is_in
from app.catalog.faces.annotations import (
    Annotation,
    get_tagged_pairs,
    load_annotations,
    select_effective_names,
)
from app.catalog.faces.repository import load_all_faces
from app.catalog.faces.state import get_person_ids, read_state, write_state
from app.catalog.faces.suggestions import sync_suggestions
from app.catalog.schema import (
    decisions,
    face_decisions,
    face_labels,
    face_rejections,
    file_faces,
    undo_rows,
)
from app.catalog.tags.name_resolver import resolve_keyword
from app.catalog.tags.repository import load_tree
from app.catalog.undo.journal import UndoStep
from engine.faces.calibration import Calibration
from engine.faces.face_set import FaceSet, Integers
from engine.faces.matching import FaceMatcher, MatchState
from engine.faces.person import Evidence, PersonModel
from engine.faces.records import PEOPLE_ROOT, FaceLabel, Source

_LABEL = face_labels.c


def update_labels(connection: Connection) -> ChangeSet:
    """Match again the faces that the changes since the last call can affect."""
    faces, old_state = load_all_faces(connection), load_match_state(connection)
    evidence, names = _load_evidence(connection, faces)
    labels = {
        item.face_id: FaceLabel(item.face_id, item.source, item.tag_id)
        for item in names
        if item.face_id
    }
    drawn = [
        [item.photo_id, item.box, item.source, item.tag_id]
        for item in names
        if item.tag_id and not item.face_id
    ]
    if drawn != read_state(connection, "drawn"):
        write_state(connection, "drawn", drawn)
    matcher = FaceMatcher(faces, evidence, labels, old_state)
    matcher.update_people()
    query = select(_LABEL.face_id, _LABEL.source, _LABEL.tag_id).where(_LABEL.source > Source.MODEL)
    stored = {face_id: (source, tag_id) for face_id, source, tag_id in connection.execute(query)}
    current = {label.face_id: (label.source, label.tag_id) for label in labels.values()}
    relabeled_ids = list({face_id for face_id, _ in stored.items() ^ current.items()})
    face_ids, matches = matcher.match_changed_faces(
        lambda tag_ids: _get_involved_face_ids(connection, tag_ids), relabeled_ids
    )
    old_person_ids = get_person_ids(connection)
    person_ids = {
        tag_id
        for tag_id, person in matcher.state.people.items()
        if person.reference_ids or len(evidence[tag_id].named_photo_ids)
    }
    if matcher.state == old_state and not face_ids and person_ids == old_person_ids:
        return ChangeSet()
    connection.execute(delete(face_labels).where(is_in(_LABEL.face_id, face_ids)))
    rows = [labels[face_id] for face_id in face_ids if face_id in labels] + matches
    insert_rows(connection, face_labels, FaceLabel._fields, rows)
    write_state(connection, "matching", asdict(matcher.state))
    write_state(connection, "person_ids", sorted(person_ids))
    all_ids = person_ids | old_person_ids
    changed_ids = (matcher.changed_ids & all_ids) | (person_ids ^ old_person_ids)
    matched_photo_ids = np.unique(faces.photo_ids[faces.get_indices(face_ids)]).tolist()
    photo_ids = sync_suggestions(connection, changed_ids)
    photo_ids |= sync_suggestions(connection, all_ids - changed_ids, matched_photo_ids)
    return ChangeSet(photo_ids=frozenset(photo_ids), people=True)


def clear_labels(connection: Connection) -> ChangeSet:
    """Delete all labels and the suggestions that came from them. `update_labels` restores them."""
    connection.execute(delete(face_labels))
    photo_ids = sync_suggestions(connection, get_person_ids(connection))
    write_state(connection, "matching", None)
    write_state(connection, "person_ids", None)
    write_state(connection, "drawn", None)
    return ChangeSet(photo_ids=frozenset(photo_ids), people=True)


def update_labels_after_step(step: UndoStep) -> ChangeSet:
    """Call `update_labels` if `step` changed the tags, a face, or a decision on a person's tag."""
    connection, row = step.connection, undo_rows.c

    def has_rows(*conditions: ColumnElement[bool]) -> bool:
        return bool(connection.scalar(select(exists().where(row.step_id == step.id, *conditions))))

    if has_rows(row.table_name.in_([face_decisions.name, face_rejections.name])):
        # A drawn face has no label.
        return update_labels(connection) | ChangeSet(people=True)
    is_person = is_in(func.json_extract(row.key, "$[1]"), _get_candidate_ids(connection))
    if step.changes.vocabulary or has_rows(row.table_name == decisions.name, is_person):
        return update_labels(connection)
    return ChangeSet()


def load_match_state(connection: Connection) -> MatchState:
    if not (values := read_state(connection, "matching")):
        return MatchState()
    return MatchState(
        calibration=Calibration(*values["calibration"]),
        calibrated_face_count=values["calibrated_face_count"],
        last_face_id=values["last_face_id"],
        people={int(tag_id): PersonModel(**item) for tag_id, item in values["people"].items()},
    )


def _get_candidate_ids(connection: Connection) -> set[int]:
    """Return the tags that name a box, and the user's childless tags under People."""
    tree = load_tree(connection)
    root_ids = {tag.id for tag in tree.find_by_name(PEOPLE_ROOT)}
    # This follows a rename of the root.
    if isinstance(root_id := resolve_keyword(tree, [PEOPLE_ROOT]), int):
        root_ids.add(root_id)
    subtree_ids = {tag_id for root_id in root_ids for tag_id in tree.get_subtree_ids(root_id)}
    tag_ids = subtree_ids - root_ids - {tree[tag_id].parent_id for tag_id in subtree_ids}
    for table in (face_decisions, file_faces):
        query = select(table.c.tag_id).where(table.c.tag_id.is_not(None)).distinct()
        tag_ids.update(fetch_integers(connection, query))
    return {tag_id for tag_id in tag_ids if not tree[tag_id].built_in}


def _load_evidence(
    connection: Connection, faces: FaceSet
) -> tuple[dict[int, Evidence], list[Annotation]]:
    """Return the evidence by tag id, and the names that are in effect."""
    annotations = load_annotations(connection, faces)
    tagged_pairs = get_tagged_pairs(connection, _get_candidate_ids(connection))
    names = select_effective_names(annotations, tagged_pairs)
    tagged_photo_ids = _group_by_tag(tagged_pairs)
    named_photo_ids = _group_by_tag((item.photo_id, item.tag_id) for item in names)
    named_ids, rejected_ids = (
        _group_by_tag((item.face_id, item.tag_id) for item in items if item.face_id)
        for items in (names, annotations.rejections)
    )
    negatives = select_negatives().where(is_in(decisions.c.tag_id, tagged_photo_ids))
    rejected_photo_ids = _group_by_tag(connection.execute(negatives))
    evidence = {
        tag_id: Evidence(
            named=faces.get_indices(named_ids[tag_id]),
            rejected=np.union1d(
                faces.get_indices(rejected_ids[tag_id]),
                faces.get_photo_faces(rejected_photo_ids[tag_id]),
            ),
            named_photo_ids=named_photo_ids[tag_id],
            tagged_photo_ids=np.setdiff1d(photo_ids, named_photo_ids[tag_id]),
        )
        for tag_id, photo_ids in tagged_photo_ids.items()
    }
    return evidence, names


def _group_by_tag(pairs: Iterable[tuple[int, int]]) -> dict[int, Integers]:
    """Return the sorted ids of `pairs` of (id, tag id). Any other tag has an empty array."""
    ids_by_tag = defaultdict(list)
    for id_, tag_id in pairs:
        ids_by_tag[tag_id].append(id_)
    arrays = {tag_id: np.unique(np.array(ids, np.int64)) for tag_id, ids in ids_by_tag.items()}
    return defaultdict(lambda: np.empty(0, np.int64), arrays)


def _get_involved_face_ids(connection: Connection, tag_ids: Collection[int]) -> list[int]:
    is_involved = is_in(_LABEL.tag_id, tag_ids) | is_in(_LABEL.runner_up_id, tag_ids)
    query = select(_LABEL.face_id).where(is_involved, _LABEL.source + 0 == Source.MODEL)
    return fetch_integers(connection, query)
