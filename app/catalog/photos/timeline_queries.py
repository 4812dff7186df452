"""The dates and aspect ratios that lay out a timeline, and the capture times that reveal bursts."""

import json
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Integer, cast, func, select

from app.catalog.database.bulk_sql import is_in
from app.catalog.photos.repository import get_max_photo_id
from app.catalog.schema import photos
from app.catalog.videos.repository import select_video_ids

#: An aspect is width / height in units of 1 / `ASPECT_SCALE`, so that it fits one byte.
ASPECT_SCALE = 64
DEFAULT_ASPECT = ASPECT_SCALE * 4 // 3
#: Narrower photos and wider panoramas are cropped to these.
MIN_ASPECT, MAX_ASPECT = ASPECT_SCALE // 2, 3 * ASPECT_SCALE
#: Decoding a page holds the GIL for a few milliseconds.
_PAGE_SIZE = 20_000


class LayoutIndex:
    """`days` and `aspects` by photo id. A day is YYYYMMDD, with 00 for an unknown month or day."""

    def __init__(self, size: int) -> None:
        self.days = array("i", [0]) * size
        self.aspects = bytearray([DEFAULT_ASPECT]) * size


def read_layout_index(connection: Connection, photo_ids: Sequence[int] | None) -> LayoutIndex:
    """Return an index that covers `photo_ids`, or every photo if that is None."""
    size = max(get_max_photo_id(connection), max(photo_ids or (0,))) + 1
    conditions: Iterable[ColumnElement[bool]]
    if photo_ids is None:
        starts = range(0, size, _PAGE_SIZE)
        conditions = (photos.c.id.between(start, start + _PAGE_SIZE - 1) for start in starts)
    else:
        conditions = [is_in(photos.c.id, photo_ids)]
    day = cast(func.replace(func.substr(photos.c.date + "-00-00", 1, 10), "-", ""), Integer)
    aspect = func.coalesce(photos.c.width * ASPECT_SCALE // photos.c.height, DEFAULT_ASPECT)
    columns = photos.c.id, func.coalesce(day, 0), func.min(func.max(aspect, MIN_ASPECT), MAX_ASPECT)
    query = select(*map(func.json_group_array, columns))
    index = LayoutIndex(size)
    days, aspects = index.days, index.aspects
    for condition in conditions:
        page = map(json.loads, connection.execute(query.where(condition)).one())
        for photo_id, photo_day, photo_aspect in zip(*page, strict=True):
            days[photo_id], aspects[photo_id] = photo_day, photo_aspect
    return index


def iter_capture_times(connection: Connection) -> Iterator[Sequence[Any]]:
    """Yield (id, content hash, seconds) of the present primary stills, in order of capture.

    The time is the camera's: a correction may give a whole album of scans one date.
    """
    seconds = cast(func.strftime("%s", photos.c.original_time), Integer)
    query = select(photos.c.id, photos.c.content, seconds).where(
        photos.c.primary_id.is_(None),
        ~photos.c.missing,
        seconds.is_not(None),
        photos.c.id.not_in(select_video_ids()),
    )
    yield from connection.execute(query.order_by(photos.c.original_time, photos.c.id))
