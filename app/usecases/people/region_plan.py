"""Decides which face regions a write gives to a file."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from app.catalog.faces.file_faces import has_named_boxes
from app.files.keywords.fields import EMBEDDED_CARRIER, MWG_REGIONS, PERSON_IN_IMAGE
from app.files.regions.records import Region, get_regions
from app.files.xmp.write_records import PacketEdit
from engine.faces.records import Source
lazy from app.catalog.faces.annotations import load_photo_annotations
lazy from app.files.regions.face_edit import FaceEdit
lazy from app.usecases.xmp.file_state import FileState


class NamedFace(NamedTuple):
    tag_id: int
    box: int
    is_decision: bool
    #: A region in the photo's files already gives this face this name.
    is_in_file: bool


def load_named_faces(
    connection: Connection, photo_ids: Sequence[int]
) -> dict[int, list[NamedFace]]:
    """Return the named faces by photo id. Matches and inferred faces are never written."""
    by_photo: dict[int, list[NamedFace]] = defaultdict(list)
    if has_named_boxes(connection):
        annotations, names = load_photo_annotations(connection, photo_ids)
        regions = {item[:4] for item in annotations.names if item.source == Source.FILE}
        for name in filter(lambda name: name.tag_id, names):
            by_photo[name.photo_id].append(
                NamedFace(name.tag_id, name.box, name.source == Source.USER, name[:4] in regions)
            )
    return by_photo


def plan_face_edit(state: FileState, carrier: str, is_new: bool) -> PacketEdit | None:
    fields = state.snapshot.carriers.get(carrier, {})
    # A sidecar's first region list starts as a copy of the photo's.
    source = carrier if MWG_REGIONS in fields else EMBEDDED_CARRIER
    regions = [
        region
        for region in get_regions(state.snapshot.carriers.get(source, {}))
        if region.field == MWG_REGIONS
    ]
    if not (regions or state.faces):
        return None
    own_regions, people = [], []
    for face in state.faces:
        if not (levels := state.tag_map.get_export_levels(face.tag_id)):
            continue
        existing = [
            region for region in regions if face.tag_id in _get_tag_ids(state, source, region)
        ]
        written_boxes = [region.written_box for region in existing if region.written_box]
        if not face.is_decision:
            own_regions += [(levels[-1], box) for box in written_boxes]
        elif written_boxes or not (existing and face.is_in_file):
            own_regions.append((levels[-1], face.box))
        if face.is_decision:
            people.append(levels[-1])
    old_regions = {(region.name, region.written_box) for region in regions if region.written_box}
    old_people = fields.get(PERSON_IN_IMAGE, ())
    if is_new:
        is_needed = bool(own_regions or old_regions or people)
    else:
        present_regions = old_regions if source == carrier else set()
        is_needed = present_regions != set(own_regions) or not set(people).issubset(old_people)
    return FaceEdit(state.row.path, tuple(own_regions), tuple(people)) if is_needed else None


def _get_tag_ids(state: FileState, carrier: str, region: Region) -> list[int]:
    paths = state.carriers[carrier].values[region.field][region.name]
    return state.tag_map.get_first_tag_ids(state.snapshot, paths)
