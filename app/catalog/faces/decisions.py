"""Writes the user's decisions on faces, and the decisions on their photos' tags that follow."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from sqlalchemy import Connection, Table, func, select

from app.catalog.assignments.decisions import get_time_ms, set_decisions
from app.catalog.database.bulk_sql import fetch_mapping, insert_rows, is_in
from app.catalog.faces.annotations import (
    Annotation,
    load_photo_annotations,
)
from app.catalog.faces.records import FaceRef
from app.catalog.faces.repository import load_faces
from app.catalog.schema import face_decisions, face_rejections, photos
from engine.faces.records import Source


class FaceEditor:
    """Edits `refs`, which are faces as `get_photo_faces` lists them, or boxes that the user drew.

    Call one method, in a write transaction.
    """

    def __init__(self, connection: Connection, refs: Sequence[FaceRef]) -> None:
        self._connection = connection
        query = select(photos.c.id, func.hex(photos.c.appearance))
        self._perceptual_hashes = fetch_mapping(
            connection, query.where(is_in(photos.c.id, {ref.photo_id for ref in refs}))
        )
        photo_ids = list(self._perceptual_hashes)
        faces = load_faces(connection, photo_ids)
        # A box that is drawn over a detected face is that face.
        boxes = faces.snap_boxes([ref.photo_id for ref in refs], [ref.box for ref in refs])
        snapped = (FaceRef(ref.photo_id, box) for ref, box in zip(refs, boxes, strict=True))
        self.refs = [
            ref for ref in dict.fromkeys(snapped) if ref.photo_id in self._perceptual_hashes
        ]
        annotations, names = load_photo_annotations(connection, photo_ids)
        self._effective_names = {FaceRef(item.photo_id, item.box): item for item in names}
        self._names, self._rejections = map(_group_by_photo, annotations)

    def name_faces(self, tag_id: int) -> int:
        """Name the first of `refs` in each photo, and return how many those are.

        The name leaves any other face of that photo.
        """
        refs = list({ref.photo_id: ref for ref in reversed(self.refs)}.values())
        new_refs = [ref for ref in refs if not self._has_decision(ref, tag_id)]
        self._withdraw_names(new_refs, tag_id)
        self._delete(
            face_decisions,
            (
                item
                for ref in new_refs
                for item in self._names[ref.photo_id]
                if item.tag_id == tag_id
            ),
        )
        rejections = _find_at(self._rejections, new_refs)
        self._delete(face_rejections, (item for item in rejections if item.tag_id == tag_id))
        self._insert(face_decisions, ((ref, tag_id) for ref in new_refs))
        set_decisions(self._connection, ((ref.photo_id, tag_id, True) for ref in refs))
        return len(refs)

    def reject_faces(self, tag_id: int) -> None:
        names = self._effective_names
        self._withdraw_names(
            [ref for ref in self.refs if ref in names and names[ref].tag_id == tag_id]
        )
        existing = {
            FaceRef(item.photo_id, item.box)
            for item in _find_at(self._rejections, self.refs)
            if item.tag_id == tag_id
        }
        self._insert(face_rejections, ((ref, tag_id) for ref in self.refs if ref not in existing))

    def ignore_faces(self) -> None:
        refs = [ref for ref in self.refs if not self._has_decision(ref, 0)]
        self._withdraw_names(refs)
        self._insert(face_decisions, ((ref, None) for ref in refs))

    def clear_faces(self) -> None:
        """Delete the user's decisions. A name from the file applies again."""
        names = [item for item in _find_at(self._names, self.refs) if item.source != Source.FILE]
        self._delete(face_decisions, names)
        self._delete(face_rejections, _find_at(self._rejections, self.refs))
        regions = [item for item in _find_at(self._names, self.refs) if item.source == Source.FILE]
        effective = [
            self._effective_names[ref] for ref in self.refs if ref in self._effective_names
        ]
        rows = ((item.photo_id, item.tag_id, None) for item in effective + regions)
        set_decisions(self._connection, rows)

    def _has_decision(self, ref: FaceRef, tag_id: int) -> bool:
        name = self._effective_names.get(ref)
        return name is not None and name.source != Source.FILE and name.tag_id == tag_id

    def _withdraw_names(self, refs: Sequence[FaceRef], new_tag_id: int = 0) -> None:
        """Delete the names of `refs`, and take those other than `new_tag_id` off their photos."""
        annotations = _find_at(self._names, refs)
        # The file's region is also a keyword, which only a negative overrides.
        regions = {
            (item.photo_id, item.tag_id) for item in annotations if item.source == Source.FILE
        }
        pairs = [
            (ref.photo_id, name.tag_id)
            for ref in refs
            if (name := self._effective_names.get(ref)) and name.tag_id not in (0, new_tag_id)
        ]
        set_decisions(
            self._connection, ((*pair, False if pair in regions else None) for pair in pairs)
        )
        self._delete(face_decisions, annotations)

    def _delete(self, table: Table, annotations: Iterable[Annotation]) -> None:
        if keys := [
            (item.photo_id, item.stored_box, item.tag_id or None)
            for item in annotations
            if item.source != Source.FILE
        ]:
            self._connection.exec_driver_sql(
                f"DELETE FROM {table.name} WHERE photo_id = ? AND box = ? AND tag_id IS ?", keys
            )

    def _insert(self, table: Table, items: Iterable[tuple[FaceRef, int | None]]) -> None:
        time_ms, hashes = get_time_ms(), self._perceptual_hashes
        rows = ((*ref, tag_id, hashes[ref.photo_id], time_ms) for ref, tag_id in items)
        columns = "photo_id", "box", "tag_id", "appearance", "made_ms"
        insert_rows(self._connection, table, columns, rows, "REPLACE")


def _group_by_photo(annotations: Iterable[Annotation]) -> dict[int, list[Annotation]]:
    by_photo = defaultdict(list)
    for item in annotations:
        by_photo[item.photo_id].append(item)
    return by_photo


def _find_at(
    by_photo: Mapping[int, list[Annotation]], refs: Collection[FaceRef]
) -> list[Annotation]:
    return [item for ref in refs for item in by_photo[ref.photo_id] if item.box == ref.box]
