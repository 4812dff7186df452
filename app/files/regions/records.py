"""A named face region, as the keyword snapshot stores it. Imports no parser."""

import json
import zlib
from typing import NamedTuple

from app.files.keywords.fields import FACE_AREAS, MWG_REGIONS, Fields
from engine.faces.boxes import Box


class Region(NamedTuple):
    #: `MWG_REGIONS` or `MICROSOFT_REGIONS`.
    field: str
    name: str
    #: Packed, with the coordinates that the file has.
    box: int
    #: The packed upright box, if Tagwright wrote the region and it is unchanged. Otherwise 0.
    written_box: int = 0

    def get_upright_box(self, orientation: int) -> Box:
        """MWG coordinates precede the EXIF `orientation`, and Microsoft's follow it."""
        return Box.unpack(self.box).apply_orientation(
            orientation if self.field == MWG_REGIONS else 1
        )


def get_regions(fields: Fields) -> list[Region]:
    return [Region(*json.loads(value)) for value in fields.get(FACE_AREAS, ())]


def format_marker(name: str, box: int, written_box: int) -> str:
    """Return the text that marks a region as Tagwright's. Another program's edit invalidates it."""
    return f"{written_box:x}-{zlib.crc32(f'{box} {name}'.encode()):x}"
