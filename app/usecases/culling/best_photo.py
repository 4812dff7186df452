"""Suggests which photo of a group of duplicates or a burst to keep."""

from collections.abc import Callable, Iterator, Sequence
from itertools import batched, chain
from typing import NamedTuple

from app.catalog.photos.queries import PhotoRow
from app.usecases.browsing.queries import get_photo_rows
from app.usecases.library import Library
from engine.decoding.file_types import is_raw

_GROUP_BATCH_SIZE = 1000

#: (reason, key) in order of precedence. The user's own verdicts come first. Among frames of one
#: size and quality setting, blur makes a smaller file.
_CRITERIA: tuple[tuple[str, Callable[[PhotoRow], int]], ...] = (
    ("its file is available", lambda row: not (row.missing or row.offline)),
    ("not rejected", lambda row: row.flag != "reject"),
    ("your pick", lambda row: row.flag == "pick"),
    ("highest rating", lambda row: row.rating),
    ("has a RAW file", lambda row: any(map(is_raw, row.paired_paths))),
    ("is a Live Photo", lambda row: row.live_clip_path is not None),
    ("most pixels", lambda row: (row.width or 0) * (row.height or 0)),
    ("largest file", lambda row: row.size),
    ("shortest path", lambda row: -len(row.path)),
)


class BestPhoto(NamedTuple):
    photo_id: int
    #: The criterion that decided, or "" after a tie or for a single photo.
    reason: str


def suggest_best_photos(library: Library, groups: Sequence[Sequence[int]]) -> Iterator[BestPhoto]:
    """Yield the best photo of each of `groups`, which hold photo ids."""
    for batch in batched(groups, _GROUP_BATCH_SIZE, strict=False):
        rows = {row.id: row for row in get_photo_rows(library, list(chain.from_iterable(batch)))}
        for group in batch:
            candidates = [rows[photo_id] for photo_id in group if photo_id in rows]
            yield choose_best_photo(candidates) if candidates else BestPhoto(group[0], "")


def choose_best_photo(candidates: Sequence[PhotoRow]) -> BestPhoto:
    """Return the winner of `candidates` by `_CRITERIA`. The lowest id wins a tie."""
    if len(candidates) > 1:
        for reason, get_key in _CRITERIA:
            best_key = max(map(get_key, candidates))
            candidates = [row for row in candidates if get_key(row) == best_key]
            if len(candidates) == 1:
                return BestPhoto(candidates[0].id, reason)
    return BestPhoto(min(row.id for row in candidates), "")
