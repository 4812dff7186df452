"""The records that describe faces and people to the use cases. Imports no NumPy."""

from typing import NamedTuple

from engine.faces.records import Source


class FaceRef(NamedTuple):
    photo_id: int
    #: See `engine.faces.boxes.Box.pack`.
    box: int


class Face(NamedTuple):
    """A detected or drawn face. `source` is None if it has no name and no suggestion."""

    photo_id: int
    box: int
    source: Source | None = None
    tag_id: int = 0
    confidence: float = 1.0
    #: Whether the face can serve as a reference. A drawn one cannot.
    is_clear: bool = False

    @property
    def ref(self) -> FaceRef:
        return FaceRef(self.photo_id, self.box)


class Person(NamedTuple):
    tag_id: int
    name: str
    path: str
    #: The faces that the user, a region or a keyword has named.
    named_count: int
    #: The matches at or above the tag's threshold, and those below it.
    suggested_count: int
    uncertain_count: int
    #: One of the named faces, unless all their photos are missing.
    portrait: FaceRef | None
