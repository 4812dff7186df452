"""Stores, loads and deletes detected faces."""

import json
import os
import threading
from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import Connection, LargeBinary, cast, delete, func, select

from app.catalog.analyses import filter_unchanged_photos, record_analyses
from app.catalog.database.bulk_sql import insert_rows, is_in
from app.catalog.faces.state import read_state, write_state
from app.catalog.schema import analyses, faces
from engine.faces.face_set import FaceSet
from engine.faces.model_files import FaceModels
from engine.faces.records import DetectedFace

_cache_lock = threading.Lock()
_cached_face_sets: dict[tuple[str, int], FaceSet] = {}


def store_faces(
    connection: Connection, version: str, results: Mapping[int, tuple[str, Sequence[DetectedFace]]]
) -> list[int]:
    """Replace faces with `results`: (content_hash, faces) by photo id. Return the stored ids.

    Skip photos that were deleted or modified since, and all of them if `version` was replaced.
    """
    if read_state(connection, "version") != version:
        return []
    content_hashes = {photo_id: content_hash for photo_id, (content_hash, _) in results.items()}
    photo_ids = filter_unchanged_photos(connection, content_hashes)
    connection.execute(delete(faces).where(is_in(faces.c.photo_id, photo_ids)))
    rows = [(photo_id, *face) for photo_id in photo_ids for face in results[photo_id][1]]
    insert_rows(connection, faces, ("photo_id", *DetectedFace._fields), rows)
    record_analyses(connection, FaceModels.name, version, photo_ids)
    if rows:
        write_state(connection, "token", os.urandom(8).hex())
    return photo_ids


def reset_faces(connection: Connection, version: str | None) -> None:
    """Delete all detected faces, and accept only those of the models' `version` from now on."""
    connection.execute(delete(faces))
    connection.execute(delete(analyses).where(analyses.c.analyzer == FaceModels.name))
    write_state(connection, "version", version)
    with _cache_lock:
        _cached_face_sets.clear()


def load_all_faces(connection: Connection) -> FaceSet:
    """Return the library's faces. The same object is returned until they change."""
    count = connection.execute(select(func.count()).select_from(faces)).scalar_one()
    key = read_state(connection, "token"), count
    with _cache_lock:
        if key not in _cached_face_sets:
            _cached_face_sets.clear()
            _cached_face_sets[key] = load_faces(connection, None)
        return _cached_face_sets[key]


def load_faces(connection: Connection, photo_ids: Collection[int] | None) -> FaceSet:
    query = select(faces).order_by(faces.c.id)
    if photo_ids is not None:
        query = query.where(is_in(faces.c.photo_id, photo_ids))
    # One aggregate for each column is several times faster than a Python row for each face.
    row = query.subquery().c
    *arrays, embeddings = connection.execute(
        select(
            *map(func.json_group_array, row["id", "photo_id", "box", "is_clear"]),
            cast(func.group_concat(row.embedding, ""), LargeBinary),
        )
    ).one()
    ids, owner_ids, boxes, is_clear = map(json.loads, arrays)
    return FaceSet.from_columns(ids, owner_ids, boxes, is_clear, embeddings or b"")
