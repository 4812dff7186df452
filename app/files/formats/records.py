"""The records that all import and export formats share."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from app.files.formats.details import Details

#: (tag path, source, score). The source is `user`, `file` or `model`; only `model` has a score.
#: A CSV export does not distinguish the first two, and is read as `confirmed`.
#: A plain tuple for speed: an export creates about a million.
type TagRecord = tuple[str, str, float | None]


class PhotoRecord(NamedTuple):
    """One photo. The field names, and the keys of `details`, are those of a JSON Lines export.

    `path` is absolute on the machine that wrote it. Tag paths are `|`-separated.
    """

    path: str
    width: int | None = None
    height: int | None = None
    taken: str | None = None
    tags: Sequence[TagRecord] = ()
    rejected: Sequence[str] = ()
    #: The time inside the file, which identifies it. `taken` may be a correction of it.
    original_taken: str | None = None
    details: Details = frozendict()
    #: The confirmed and rejected tags that were answers in Review.
    from_review: Sequence[str] = ()
    #: The remaining fields are exported, and never imported. This one is `photo` or `video`.
    media_type: str = "photo"
    #: In seconds, for a video.
    duration: float | None = None
    #: The (start, end) seconds of a video in which each of its tags appears, by tag path.
    tag_times: Mapping[str, Sequence[tuple[float, float]]] = frozendict()

    def get_media_fields(self) -> dict[str, object]:
        """Return `media_type` and, for a video, `duration` and `tag_times`."""
        if self.duration is None:
            return {"media_type": self.media_type}
        times = dict(self.tag_times)
        return {"media_type": self.media_type, "duration": self.duration, "tag_times": times}


class ImportedRecords(NamedTuple):
    """If `has_full_tag_paths`, as in an export, a name without `|` denotes a top-level tag."""

    photos: list[PhotoRecord]
    has_full_tag_paths: bool


#: Yielded by a format's `open_writer` context. The file is complete when the context exits.
type BatchWriter = Callable[[Sequence[PhotoRecord]], None]

_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\\/]|\\\\")


def is_windows_path(path: str) -> bool:
    """Return whether `path` starts with a drive letter or a UNC prefix."""
    return _WINDOWS_PATH.match(path) is not None


def make_absolute(path: str, base_directory: Path) -> str:
    """Join `path` to `base_directory`, unless it is absolute on POSIX or on Windows."""
    if is_windows_path(path) or path.startswith("/"):
        return path
    return os.path.normpath(base_directory / path)


def normalize_capture_time(text: str | None) -> str | None:
    """Convert ISO 8601 `text` to the catalog's format, with no time zone. Raise `ValueError`."""
    if not text:
        return None
    try:
        return datetime.fromisoformat(text.strip()).replace(tzinfo=None).isoformat("T", "seconds")
    except ValueError:
        raise ValueError(
            f'"taken" is "{text[:40]}", expected an ISO 8601 time such as "2024-05-17T14:03:09"'
        ) from None
