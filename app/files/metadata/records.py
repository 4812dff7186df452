"""The metadata records that cross the process boundary. Imports no decoder."""

from typing import NamedTuple

from app.descriptive import FileValues
from app.files.keywords.fields import Fields

#: Increase it when the reader learns a field. A scan rereads the files of an earlier version.
READER_VERSION = 1


class FileMetadata(NamedTuple):
    """The metadata that a scan reads from a photo and its sidecars."""

    content_hash: str
    width: int
    height: int
    #: The time that identifies the file. The displayed time is chosen from `values`.
    capture_time: str | None
    #: The keyword fields of each carrier that exists; None if it is unreadable.
    keywords: dict[str, Fields | None]
    values: FileValues
    #: (file name, error message) for each file whose metadata is malformed or unreadable.
    warnings: list[tuple[str, str]]
    #: Set if the header alone shows that the image cannot be decoded.
    decode_error: str | None
    #: In seconds, for a video.
    duration: float | None = None
    live_photo_identifier: str | None = None
    #: The EXIF orientation, which face regions need.
    orientation: int = 1
