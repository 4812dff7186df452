"""The records of detected and labeled faces. Imports no NumPy."""

from enum import IntEnum
from typing import NamedTuple

#: The parent of a new person's tag. Its descendants are keywords that may name a face.
PEOPLE_ROOT = "People"


class DetectedFace(NamedTuple):
    #: See `Box.pack`.
    box: int
    #: Large, sharp and frontal enough to serve as a reference.
    is_clear: bool
    #: int8, at any scale.
    embedding: bytes


class Source(IntEnum):
    """Where a face's label comes from. Catalogs store the values."""

    #: Matched to a person's references.
    MODEL = 0
    #: The photo has the person's tag, and this face was picked out as theirs.
    KEYWORD = 1
    #: A named region in the file.
    FILE = 2
    USER = 3
    #: The user hid the face. Its tag id is 0.
    IGNORED = 4


class FaceLabel(NamedTuple):
    face_id: int
    source: int
    tag_id: int
    confidence: float = 1.0
    runner_up_id: int = 0
