"""Matches the clip of a Live Photo with its still, which must be in the same directory."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Select, select

from app.catalog.database.bulk_sql import is_in
from app.catalog.schema import live_photo_identifiers, photos, videos

#: A Live Photo's clip lasts about 3 s, and some phones record up to 6 s.
MAX_CLIP_SECONDS = 10
#: A clip's time is that of its start or of its end.
MAX_TIME_DIFFERENCE_SECONDS = 5


def select_pairing_rows() -> Select[Any]:
    """Select what pairing compares. `duration` is null for a still."""
    return (
        select(
            *photos.c["id", "folder_id", "name", "missing", "original_time", "taken", "primary_id"],
            videos.c.duration,
            live_photo_identifiers.c.identifier,
        )
        .outerjoin_from(photos, videos)
        .outerjoin(live_photo_identifiers, live_photo_identifiers.c.photo_id == photos.c.id)
    )


def get_identifier_groups(connection: Connection, photo_ids: Collection[int]) -> list[list[Any]]:
    """Return the present files that share an identifier with `photo_ids`, grouped by directory."""
    own = live_photo_identifiers.alias()
    identifiers = select(own.c.identifier).where(is_in(own.c.photo_id, photo_ids))
    query = select_pairing_rows().where(live_photo_identifiers.c.identifier.in_(identifiers))
    groups: dict[tuple[int, str], list[Any]] = {}
    for row in connection.execute(query):
        if not row.missing:
            groups.setdefault((row.folder_id, row.identifier), []).append(row)
    return list(groups.values())


def is_clip_of(clip: Any, still: Any) -> bool:
    """Compare two pairing rows that share a stem or an identifier."""
    if clip.identifier and still.identifier:
        return clip.identifier == still.identifier
    # A clip that stores only UTC has its local time in `taken`.
    return clip.duration <= MAX_CLIP_SECONDS and any(
        abs((clip_time - still_time).total_seconds()) <= MAX_TIME_DIFFERENCE_SECONDS
        for clip_time in _parse_times([clip.original_time, clip.taken])
        for still_time in _parse_times([still.original_time, still.taken])
    )


def _parse_times(texts: Sequence[str | None]) -> list[datetime]:
    """Parse those of `texts` that have a time of day."""
    return [datetime.fromisoformat(text) for text in texts if text and "T" in text]
