"""Lists people, their faces, the faces of photos, and groups of unnamed faces."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from sqlalchemy import Connection, Select, case, func, select

from app.catalog.assignments.precedence import get_effective_thresholds
from app.catalog.database.bulk_sql import fetch_integers, is_in
from app.catalog.faces.annotations import (
    load_photo_annotations,
)
from app.catalog.faces.records import Face, FaceRef, Person
from app.catalog.faces.repository import load_all_faces
from app.catalog.faces.state import get_person_ids, read_state
from app.catalog.schema import face_labels, faces, photos
from app.catalog.tags.repository import load_tree
from engine.faces.boxes import Box
from engine.faces.face_set import FaceSet, Integers
from engine.faces.records import Source
from engine.records import MIN_STRICTNESS
lazy from engine.faces.grouping import group_faces

_LABEL = face_labels.c
_IS_SHOWN = _LABEL.confidence >= MIN_STRICTNESS
_IS_PRESENT = faces.c.photo_id.not_in(select(photos.c.id).where(photos.c.missing == 1))
_groups_by_face_set: WeakKeyDictionary[FaceSet, Integers] = WeakKeyDictionary()


def get_photo_faces(connection: Connection, photo_ids: Collection[int]) -> dict[int, list[Face]]:
    """Return each photo's detected and drawn faces, largest first."""
    by_photo: dict[int, dict[int, Face]] = {photo_id: {} for photo_id in photo_ids}
    for face in _fetch_faces(connection, _select_faces().where(is_in(faces.c.photo_id, photo_ids))):
        by_photo[face.photo_id][face.box] = face
    _, names = load_photo_annotations(connection, photo_ids)
    for name in names:
        # Ignoring a box that no detector found deletes it.
        if not name.face_id and name.tag_id:
            by_photo[name.photo_id][name.box] = Face(
                name.photo_id, name.box, name.source, name.tag_id
            )
    return {
        photo_id: sorted(by_box.values(), key=lambda face: -Box.unpack(face.box).area)
        for photo_id, by_box in by_photo.items()
    }


def list_people(connection: Connection) -> list[Person]:
    """Return the tags that have a face, those with the most faces first."""
    tree, thresholds = load_tree(connection), get_effective_thresholds(connection)
    person_ids = {tag_id for tag_id in get_person_ids(connection) if tag_id in tree}
    threshold = case({0: 1, **{id_: thresholds[id_] for id_ in person_ids}}, value=_LABEL.tag_id)
    is_match = _LABEL.source == Source.MODEL
    missing_ids = select(faces.c.id).join(photos).where(photos.c.missing == 1)
    query = select(
        _LABEL.tag_id,
        func.count().filter(~is_match),
        func.count().filter(is_match, _LABEL.confidence >= threshold),
        func.count().filter(is_match, _LABEL.confidence < threshold),
        func.min(_LABEL.face_id).filter(~is_match),
    ).where(_IS_SHOWN, _LABEL.face_id.not_in(missing_ids))
    rows = {row[0]: row[1:] for row in connection.execute(query.group_by(_LABEL.tag_id))}
    portrait_query = select(faces.c.id, faces.c.photo_id, faces.c.box).where(
        is_in(faces.c.id, [row[-1] for row in rows.values()])
    )
    portraits = {id_: FaceRef(*ref) for id_, *ref in connection.execute(portrait_query)}
    people, drawn_by_tag = [], _get_drawn_faces(connection)
    for tag_id in person_ids:
        named_count, suggested_count, uncertain_count, face_id = rows.get(tag_id, (0, 0, 0, 0))
        drawn = drawn_by_tag[tag_id]
        people.append(
            Person(
                tag_id=tag_id,
                name=tree[tag_id].name,
                path=tree.get_path(tag_id),
                named_count=named_count + len(drawn),
                suggested_count=suggested_count,
                uncertain_count=uncertain_count,
                portrait=portraits.get(face_id, drawn[0].ref if drawn else None),
            )
        )
    return sorted(people, key=lambda item: (-item.named_count - item.suggested_count, item.path))


def get_person_faces(connection: Connection, tag_id: int) -> list[Face]:
    """Return the person's matches, most confident first, and then their named faces.

    A `tag_id` of 0 selects the ignored faces.
    """
    query = _select_faces().where(_LABEL.tag_id == tag_id, _IS_PRESENT)
    query = query.order_by(_LABEL.source, _LABEL.confidence.desc(), faces.c.id)
    return _fetch_faces(connection, query) + _get_drawn_faces(connection)[tag_id]


def get_unnamed_groups(connection: Connection) -> list[list[Face]]:
    """Return the faces without a name or suggestion, by likely person. Largest group first.

    The grouping does not depend on names, and is kept until the faces change.
    """
    face_set = load_all_faces(connection)
    if face_set not in _groups_by_face_set:
        _groups_by_face_set[face_set] = group_faces(face_set)
    labeled_ids = fetch_integers(connection, select(_LABEL.face_id).where(_IS_SHOWN))
    missing_ids = fetch_integers(connection, select(photos.c.id).where(photos.c.missing == 1))
    is_listed = ~np.isin(face_set.ids, labeled_ids) & ~np.isin(face_set.photo_ids, missing_ids)
    columns = _groups_by_face_set[face_set], face_set.photo_ids, face_set.boxes, face_set.is_clear
    groups: dict[int, list[Face]] = defaultdict(list)
    for group, photo_id, box, is_clear in zip(
        *(column[is_listed].tolist() for column in columns), strict=True
    ):
        groups[group].append(Face(photo_id, box, None, 0, 1.0, is_clear))
    return sorted(groups.values(), key=lambda group: (-len(group), not group[0].is_clear))


def _get_drawn_faces(connection: Connection) -> dict[int, list[Face]]:
    by_tag = defaultdict(list)
    for photo_id, box, source, tag_id in read_state(connection, "drawn") or ():
        by_tag[tag_id].append(Face(photo_id, box, Source(source), tag_id))
    return by_tag


def _select_faces() -> Select[Any, Any, Any, Any, Any, Any]:
    return select(
        *faces.c["photo_id", "box"], *_LABEL["source", "tag_id", "confidence"], faces.c.is_clear
    ).outerjoin_from(faces, face_labels, (_LABEL.face_id == faces.c.id) & _IS_SHOWN)


def _fetch_faces(connection: Connection, query: Select[Any, Any, Any, Any, Any, Any]) -> list[Face]:
    return [
        Face(photo_id, box, is_clear=is_clear)
        if source is None
        else Face(photo_id, box, Source(source), tag_id, confidence, is_clear)
        for photo_id, box, source, tag_id, confidence, is_clear in connection.execute(query).all()
    ]
