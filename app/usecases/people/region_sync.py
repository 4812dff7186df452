"""Stores the named face regions of a batch of scanned files."""

from collections.abc import Collection

from sqlalchemy import Connection

from app.catalog.assignments.keyword_snapshots import get_snapshots
from app.catalog.faces.file_faces import get_file_face_tag_ids, replace_file_faces
from app.catalog.tags.repository import load_tree
from app.files.keywords.fields import EMBEDDED_CARRIER, FACE_AREAS, MWG_REGIONS
from app.files.keywords.interpretation import interpret_carriers
from app.files.keywords.snapshot import Snapshot
from app.files.metadata.records import FileMetadata
from app.files.regions.records import Region, get_regions
from app.usecases.xmp.keyword_tags import KeywordTagMap
from engine.faces.boxes import Box

#: Two regions that overlap this much are one face, and only the first name counts.
_DUPLICATE_OVERLAP = 0.5


class RegionMerger:
    """Call `add_file` before the keywords are flushed, and `flush` after: names are keywords."""

    def __init__(self, connection: Connection, existing_ids: Collection[int]) -> None:
        self._connection = connection
        self._old_tag_ids = get_file_face_tag_ids(connection, existing_ids)
        self._orientations: dict[int, int] = {}
        self._old_regions: dict[int, set[Region]] = {}

    def add_file(self, file_id: int, metadata: FileMetadata) -> None:
        if file_id in self._old_tag_ids or any(
            FACE_AREAS in fields for fields in metadata.keywords.values() if fields
        ):
            self._orientations[file_id] = metadata.orientation
            snapshot = Snapshot.from_json(get_snapshots(self._connection, [file_id]).get(file_id))
            self._old_regions[file_id] = {
                region for fields in snapshot.carriers.values() for region in get_regions(fields)
            }

    def flush(self) -> None:
        if not self._orientations:
            return
        tag_map = KeywordTagMap(load_tree(self._connection))
        snapshots = get_snapshots(self._connection, self._orientations)
        boxes = {
            file_id: self._select_boxes(
                file_id, Snapshot.from_json(snapshots.get(file_id)), tag_map
            )
            for file_id in self._orientations
        }
        replace_file_faces(self._connection, boxes)

    def _select_boxes(
        self, file_id: int, snapshot: Snapshot, tag_map: KeywordTagMap
    ) -> dict[int, int]:
        """Return a box by tag id. Sidecars come first, then Tagwright's regions, then MWG's."""
        keywords = interpret_carriers(snapshot.carriers)
        regions = [
            (carrier, region)
            for carrier, fields in snapshot.carriers.items()
            if carrier not in snapshot.orphaned
            for region in get_regions(fields)
        ]
        regions.sort(
            key=lambda item: (
                item[0] == EMBEDDED_CARRIER,
                not item[1].written_box,
                item[1].field != MWG_REGIONS,
            )
        )
        boxes: dict[int, Box] = {}
        for carrier, region in regions:
            box = region.get_upright_box(self._orientations[file_id])
            paths = keywords[carrier].values[region.field][region.name]
            for tag_id in tag_map.get_first_tag_ids(snapshot, paths)[:1]:
                # A region that this catalog wrote only mirrors a decision, which may be undone.
                is_own_write = (
                    region.written_box
                    and region in self._old_regions[file_id]
                    and tag_id not in self._old_tag_ids.get(file_id, ())
                )
                overlap = max(map(box.compute_overlap, boxes.values()), default=0)
                if not is_own_write and overlap < _DUPLICATE_OVERLAP:
                    boxes.setdefault(tag_id, box)
        return {tag_id: box.pack() for tag_id, box in boxes.items()}
