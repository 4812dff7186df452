"""The record of what a scan read from one photo's carriers."""

from collections.abc import Mapping
from dataclasses import dataclass

from app.files.keywords.fields import Fields


@dataclass(frozen=True, slots=True)
class KeywordReading:
    """The keyword fields by carrier (None if unreadable), and what changed since the last scan."""

    carriers: Mapping[str, Fields | None]
    #: The sidecars describe a different photo, which had this file name before.
    has_orphaned_sidecars: bool = False
    is_file_changed: bool = True
    are_sidecars_changed: bool = True
    is_sidecar_deleted: bool = False
