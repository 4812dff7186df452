"""Loads what the catalog knows of each file to write, and what the file should say."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import Connection

from app.catalog.assignments import keyword_snapshots
from app.catalog.assignments.precedence import PhotoTags, get_photo_tags
from app.catalog.descriptive.effective import get_metadata_decisions, get_photo_metadata
from app.catalog.descriptive.file_values import load_states
from app.catalog.photos.file_queries import FileRow, get_file_rows
from app.catalog.places.records import PhotoPlace, Place
from app.catalog.places.repository import get_photo_places
from app.catalog.tags.repository import load_tree
from app.descriptive import PLACE_FIELDS, FileValues, PhotoMetadata, format_derived_name
from app.files.keywords.interpretation import CarrierKeywords, interpret_carriers
from app.files.keywords.snapshot import Snapshot
from app.usecases.people.region_plan import NamedFace, load_named_faces
from app.usecases.xmp.keyword_plan import KeywordPlanner, TagSelection
from app.usecases.xmp.keyword_tags import KeywordTagMap
from app.usecases.xmp.options import XmpOptions

_WRITTEN_METADATA_FIELDS = "rating", "flag", "label", "title", "caption"


@dataclass
class FileState:
    """One photo file. The files of a RAW and JPEG pair share `tags` and `values`."""

    file_id: int
    row: FileRow
    tag_map: KeywordTagMap
    snapshot: Snapshot
    #: The descriptive values of each carrier, as last read or written.
    base_values: FileValues
    tags: TagSelection
    #: The exported suggestions, whether or not `tags` includes them.
    suggested_ids: set[int]
    #: The descriptive values to write, by field.
    values: dict[str, Any]
    metadata_digest: str | None
    faces: list[NamedFace]

    @cached_property
    def carriers(self) -> dict[str, CarrierKeywords]:
        return interpret_carriers(self.snapshot.carriers)

    @cached_property
    def planner(self) -> KeywordPlanner:
        return KeywordPlanner(self.tag_map, self.snapshot, self.carriers)


class FileStateLoader:
    def __init__(self, options: XmpOptions) -> None:
        self._options, self._suggestion_root = options, options.parse_suggestion_root()
        self._tag_map: KeywordTagMap | None = None

    def load_states(self, connection: Connection, photo_ids: Sequence[int]) -> list[FileState]:
        """Return the state of each file of `photo_ids`, in order."""
        tree = load_tree(connection)
        if self._tag_map is None or self._tag_map.tree is not tree:
            self._tag_map = KeywordTagMap(tree)
        rows = get_file_rows(connection, photo_ids)
        file_ids = [row.file_id for row in rows]
        snapshots = keyword_snapshots.get_snapshots(connection, file_ids)
        digests = keyword_snapshots.get_metadata_digests(connection, file_ids)
        merge_states = load_states(connection, file_ids)
        tags_by_photo = get_photo_tags(connection, photo_ids)
        values_by_photo = self._load_values(connection, photo_ids)
        faces_by_photo = load_named_faces(connection, photo_ids)
        states = []
        for file_id, row in zip(file_ids, rows, strict=True):
            photo_tags, merge_state = tags_by_photo[row.photo_id], merge_states.get(file_id)
            scores = {
                tag.tag_id: tag.score
                for tag in photo_tags.tags
                if tag.score is not None and tree[tag.tag_id].exported
            }
            states.append(
                FileState(
                    file_id=file_id,
                    row=row,
                    tag_map=self._tag_map,
                    snapshot=Snapshot.from_json(snapshots.get(file_id)),
                    base_values=merge_state.base if merge_state else {},
                    tags=self._select_tags(photo_tags, scores),
                    suggested_ids=set(scores),
                    values=values_by_photo[row.photo_id],
                    metadata_digest=digests.get(file_id),
                    faces=faces_by_photo[row.photo_id],
                )
            )
        return states

    def _select_tags(self, photo_tags: PhotoTags, scores: dict[int, float]) -> TagSelection:
        return TagSelection(
            confirmed_ids=[tag.tag_id for tag in photo_tags.tags if tag.source != "model"],
            rejected_ids=photo_tags.rejected,
            suggestions=scores if self._options.include_suggestions else None,
            suggestion_root=self._suggestion_root,
        )

    def _load_values(
        self, connection: Connection, photo_ids: Sequence[int]
    ) -> dict[int, dict[str, Any]]:
        metadata_by_photo = get_photo_metadata(connection, photo_ids)
        values_by_photo = {
            photo_id: {field: getattr(metadata, field) for field in _WRITTEN_METADATA_FIELDS}
            for photo_id, metadata in metadata_by_photo.items()
        }
        # A copy of the file's own date would override a later correction of the file.
        for photo_id, decisions in get_metadata_decisions(connection, photo_ids).items():
            if "taken" in decisions:
                values_by_photo[photo_id]["taken"] = decisions["taken"] or None
        if self._options.include_places:
            places = get_photo_places(connection, photo_ids)
            for photo_id, metadata in metadata_by_photo.items():
                values_by_photo[photo_id] |= _get_place_values(places.get(photo_id), metadata)
        return values_by_photo


def _get_place_values(photo_place: PhotoPlace | None, metadata: PhotoMetadata) -> dict[str, Any]:
    """Return the position, the place names, and those that neither the user nor a file gave."""
    place = (photo_place and photo_place.place) or Place()
    names = {field: name or None for field, name in zip(PLACE_FIELDS, place, strict=True)}
    is_corrected = photo_place and photo_place.source == "user"
    derived_names = "".join(
        format_derived_name(field, name)
        for field, name in names.items()
        if name and not (is_corrected or getattr(metadata, field))
    )
    position = {"position": photo_place.position} if photo_place and photo_place.position else {}
    return position | names | {"derived_names": derived_names or None}
