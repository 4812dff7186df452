"""Reads the boxes that the user and the files have named, and ties them to detected faces.

An annotation belongs to a photo and a box, not to a row of `faces`. So it outlasts a new detection,
another embedder, and the removal and return of its photo.
"""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, Select, Table, case, func, select

from app.catalog.assignments.precedence import CONFIRMED_SOURCES, select_assignments
from app.catalog.database.bulk_sql import is_in
from app.catalog.faces.repository import load_faces
from app.catalog.schema import face_decisions, face_rejections, file_faces, photos
from engine.faces.boxes import Box
from engine.faces.face_set import FaceSet
from engine.faces.records import Source
from engine.similarity.perceptual_hash import find_orientation


class Annotation(NamedTuple):
    photo_id: int
    #: The box of the detected face, or else the annotation's own in the photo as it is now.
    box: int
    #: 0 if no face was detected there.
    face_id: int
    #: 0 for `Source.IGNORED`.
    tag_id: int
    source: Source
    #: The box in the row's key.
    stored_box: int


class Annotations(NamedTuple):
    #: In order of precedence: the user's, latest first, and then the files'.
    names: list[Annotation]
    rejections: list[Annotation]


def load_annotations(
    connection: Connection, faces: FaceSet, photo_ids: Collection[int] | None = None
) -> Annotations:
    """Return the annotations of `photo_ids` (None: all photos), whose faces are in `faces`."""
    names = list(_iter_decisions(connection, face_decisions, photo_ids))
    primary_id = func.coalesce(photos.c.primary_id, photos.c.id)
    query = select(primary_id, file_faces.c.box, file_faces.c.tag_id).join_from(file_faces, photos)
    if photo_ids is not None:
        query = query.where(is_in(photos.c.id, photo_ids) | is_in(photos.c.primary_id, photo_ids))
    names += [
        Annotation(photo_id, box, 0, tag_id, Source.FILE, box)
        for photo_id, box, tag_id in connection.execute(query).all()
    ]
    rejections = list(_iter_decisions(connection, face_rejections, photo_ids))
    return Annotations(_attach_faces(faces, names), _attach_faces(faces, rejections))


def load_photo_annotations(
    connection: Connection, photo_ids: Collection[int]
) -> tuple[Annotations, list[Annotation]]:
    """Return all annotations of `photo_ids`, and the names among them that are in effect."""
    annotations = load_annotations(connection, load_faces(connection, photo_ids), photo_ids)
    tagged_pairs = get_tagged_pairs(
        connection, {item.tag_id for item in annotations.names}, photo_ids
    )
    return annotations, select_effective_names(annotations, tagged_pairs)


def select_effective_names(
    annotations: Annotations, tagged_pairs: Collection[tuple[int, int]]
) -> list[Annotation]:
    """Return one name for each face, and one face for each person in a photo.

    A name counts only while its (photo id, tag id) is in `tagged_pairs`, so rejecting or clearing
    the tag also takes it off the face.
    """
    rejected = {(item.photo_id, item.box, item.tag_id) for item in annotations.rejections}
    used_boxes, used_pairs, names = set(), set(), []
    for item in annotations.names:
        pair, face = (item.photo_id, item.tag_id), (item.photo_id, item.box)
        is_void = pair in used_pairs or pair not in tagged_pairs or (*face, item.tag_id) in rejected
        if face not in used_boxes and not (item.tag_id and is_void):
            used_boxes.add(face)
            used_pairs.add(pair)
            names.append(item)
    return names


def get_tagged_pairs(
    connection: Connection, tag_ids: Collection[int], photo_ids: Collection[int] | None = None
) -> set[tuple[int, int]]:
    """Return (photo id, tag id) for the decisions and file keywords that assign `tag_ids`."""
    rows = select_assignments(
        connection, photo_ids=photo_ids, tag_ids=tag_ids, sources=CONFIRMED_SOURCES
    )
    pairs = connection.execute(select(rows.c.photo_id, rows.c.tag_id)).all()
    return {(photo_id, tag_id) for photo_id, tag_id in pairs}


def _iter_decisions(
    connection: Connection, table: Table, photo_ids: Collection[int] | None
) -> Iterator[Annotation]:
    """Omit the boxes of a photo that has been cropped or otherwise altered beyond a rotation."""
    is_altered = table.c.appearance.not_in(["", func.hex(photos.c.appearance)])
    query: Select[Any, Any, Any, Any, Any] = (
        select(
            table.c.photo_id,
            table.c.box,
            table.c.tag_id,
            case((is_altered, table.c.appearance)),
            case((is_altered, photos.c.appearance)),
        )
        .join_from(table, photos)
        .where(photos.c.primary_id.is_(None))
        .order_by(table.c.made_ms.desc())
    )
    if photo_ids is not None:
        query = query.where(is_in(table.c.photo_id, photo_ids))
    for photo_id, stored_box, tag_id, old_hash, new_hash in connection.execute(query).all():
        box = stored_box
        if new_hash:
            if not (orientation := find_orientation(bytes.fromhex(old_hash), new_hash)):
                continue
            box = Box.unpack(box).apply_orientation(orientation).pack()
        source = Source.USER if tag_id else Source.IGNORED
        yield Annotation(photo_id, box, 0, tag_id or 0, source, stored_box)


def _attach_faces(faces: FaceSet, annotations: list[Annotation]) -> list[Annotation]:
    if not len(faces):
        return annotations
    indices = faces.locate_boxes(
        np.array([item.photo_id for item in annotations], np.int64),
        np.array([item.box for item in annotations], np.int64),
    )
    face_ids = np.where(indices >= 0, faces.ids[indices], 0).tolist()
    return [
        Annotation(item.photo_id, box, face_id, item.tag_id, item.source, item.stored_box)
        if face_id
        else item
        for item, face_id, box in zip(
            annotations, face_ids, faces.boxes[indices].tolist(), strict=True
        )
    ]
