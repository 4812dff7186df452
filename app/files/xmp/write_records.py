"""The request to write one file's XMP, and its result. Both cross the process boundary."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

from app.descriptive import CarrierValues
from app.files.keywords.fields import Fields, Keyword
lazy from app.files.xmp.packet import XmpPacket


class PacketEdit(Protocol):
    """A picklable change to properties other than keywords."""

    def apply(self, packet: XmpPacket) -> list[str]:
        """Change `packet`, and return a short description of each change; none if up to date."""


class WriteRequest(NamedTuple):
    """A write to `path`, which is `photo_path` itself or one of its sidecars."""

    path: str
    photo_path: str
    #: What the file held at the last scan. None for a sidecar that is to be created.
    base_fields: Fields | None
    base_values: CarrierValues | None
    #: None leaves the keyword fields as they are.
    fields: Fields | None
    removed: Sequence[Keyword] = ()
    edits: Sequence[PacketEdit] = ()
    #: The sidecars that a new one starts from, before the photo's own metadata.
    seed_paths: Sequence[str] = ()
    dry_run: bool = False


class SidecarContent(NamedTuple):
    """`old_state` is the `format_file_state` of the file that `data` replaces, if there is one."""

    path: str
    data: bytes
    old_state: str | None


class Written(NamedTuple):
    """The file's content after the write, and the descriptions that the edits returned."""

    fields: Fields
    values: CarrierValues
    descriptions: list[str]
    #: What `store_sidecars` must still write. None for a photo, which is already written.
    content: SidecarContent | None = None
    #: The `format_file_state` of the stored sidecar.
    new_state: str | None = None


@dataclass(frozen=True, slots=True)
class WriteFailure:
    error_message: str
    #: The file has changed since the last scan, so the write can succeed after another.
    is_conflict: bool = False
    #: The photo cannot be changed safely, but can have a sidecar.
    needs_sidecar: bool = False

    @classmethod
    def from_os_error(cls, error: OSError) -> Self:
        return cls((error.strerror or str(error)).lower())


CONFLICT = WriteFailure("another program is changing it", is_conflict=True)


#: None if the file was up to date.
type WriteResult = Written | WriteFailure | None
