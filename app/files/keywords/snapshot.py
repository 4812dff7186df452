"""The base of the three-way merge: each field of each carrier, as last read or written."""

import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Self

from app.descriptive import FileValues
from app.files.keywords.fields import Fields


@dataclass(slots=True)
class Snapshot:
    """The merge state of one photo file. The field names are stored in the catalog."""

    carriers: dict[str, Fields] = field(default_factory=dict)
    #: Carriers that no longer exist. Their fields are compared again if they return.
    absent: list[str] = field(default_factory=list)
    #: Sidecars that describe a different photo, which had this file name before.
    orphaned: list[str] = field(default_factory=list)
    #: By keyword key, the tag that the keyword was read or written as.
    tag_ids: dict[str, int] = field(default_factory=dict)
    #: The keys of the keywords that Tagwright wrote, and that no carrier had before.
    introduced: list[str] = field(default_factory=list)
    #: The fields of a write that has begun. They remain if the process is killed.
    pending: dict[str, Fields] = field(default_factory=dict)
    #: The descriptive values of such a write, if it changes any.
    pending_values: FileValues = field(default_factory=dict)
    #: By carrier, the checksum of the fields that the last write replaced, and the write's time.
    replaced: dict[str, int] = field(default_factory=dict)
    written_ms: int = 0
    #: The last capture time that was written for a decision of the user's.
    written_time: str | None = None
    #: By carrier, (field, packed box, tag id) of each face region whose name a write removed.
    unnamed_regions: dict[str, list[tuple[str, int, int]]] = field(default_factory=dict)

    @classmethod
    def from_json(cls, text: str | None) -> Self:
        return cls(**json.loads(text)) if text else cls()

    def to_json(self) -> str:
        values = {name: value for name in _FIELD_NAMES if (value := getattr(self, name))}
        return json.dumps(values, separators=(",", ":"))

    def get_present_carriers(self) -> dict[str, Fields]:
        return {name: values for name, values in self.carriers.items() if name not in self.absent}

    def record_write(self, carrier: str, written_fields: Fields, time_ms: int) -> None:
        """Make `written_fields` the base of `carrier`, so that they are not read as a change."""
        self.replaced[carrier] = compute_checksum(self.carriers.get(carrier, {}))
        self.written_ms = time_ms
        self.carriers[carrier] = written_fields
        self.absent = [name for name in self.absent if name != carrier]

    def set_unnamed_regions(self, carrier: str, regions: Iterable[tuple[str, int, int]]) -> None:
        self.unnamed_regions.pop(carrier, None)
        if distinct := list(dict.fromkeys((name, box, tag_id) for name, box, tag_id in regions)):
            self.unnamed_regions[carrier] = distinct


_FIELD_NAMES = tuple(item.name for item in fields(Snapshot))


def compute_checksum(carrier_fields: Fields) -> int:
    return zlib.crc32(ascii(sorted(carrier_fields.items())).encode())
