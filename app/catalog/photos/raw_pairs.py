"""RAW and JPEG pairs: files with the same directory, stem and capture time are one photo.

The JPEG's row is the primary photo, and the RAW's row references it through `primary_id`. The
clip of a Live Photo is paired with its still in the same way, and is treated like a RAW file.
"""

import re
from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, delete, select, update

from app.catalog.assignments.decisions import copy_decisions, purge_decisions
from app.catalog.database.bulk_sql import is_in
from app.catalog.descriptive.effective import refresh_metadata
from app.catalog.photo_tables import ANALYSIS_TABLES, MODEL_OUTPUT_TABLES
from app.catalog.photos.conflicts import record_conflicts
from app.catalog.schema import photos
from app.catalog.videos.live_photos import get_identifier_groups, is_clip_of, select_pairing_rows
from engine.decoding.file_types import HEIF_EXTENSIONS, JPEG_EXTENSIONS, get_extension, is_raw

#: A directory id and a file name without its extension.
type StemKey = tuple[int, str]

_PAIR_KEYS = photos.c["id", "primary_id"]
# Newer cameras can save HEIF instead of JPEG.
_PRIMARY_EXTENSIONS = JPEG_EXTENSIONS | HEIF_EXTENSIONS
# Pixel phones add the shooting mode and the file's role to the time, as in `.NIGHT.RAW-01.COVER`.
_PIXEL_STEM = re.compile(r"(PXL_[0-9]{8}_[0-9]{9})(\.[A-Z0-9_-]+)*", re.IGNORECASE)
_PIXEL_ROLE = re.compile(r"\.RAW-[0-9]{2}(\.MP)?\.(COVER|ORIGINAL)$", re.IGNORECASE)


def get_stem(name: str) -> str:
    """Return the part of the file name `name` that both files of a pair share."""
    stem = name.rpartition(".")[0]
    if "." not in stem:
        return stem
    return match[1] if (match := _PIXEL_STEM.fullmatch(stem)) else _PIXEL_ROLE.sub("", stem)


def _is_same_shot(stem: str, raw: Any, primary: Any) -> bool:
    """Compare the times in two `photos` rows, unless `stem` has the time to the millisecond."""
    if _PIXEL_STEM.fullmatch(stem):
        return True
    # Lightroom writes a correction into the JPEG file, but into the RAW file's sidecar.
    return bool(primary.original_time) and primary.original_time in (raw.original_time, raw.taken)


def update_pairs(
    connection: Connection, changed_ids: Collection[int], stem_keys: Collection[StemKey]
) -> set[int]:
    """Unpair the photos in `changed_ids` that no longer match, then pair the files of `stem_keys`.

    A pair outlasts a correction of either file's time: another picture would be another row.
    Return the ids on both sides of each pair that was created or removed.
    """
    affected_ids, stem_keys = set(), set(stem_keys)
    is_paired = photos.c.primary_id.is_not(None) & ~photos.c.missing
    sides = (select_pairing_rows().where(is_paired, is_in(key, changed_ids)) for key in _PAIR_KEYS)
    paired_files = {row.id: row for side in sides for row in connection.execute(side)}.values()
    is_primary = is_in(photos.c.id, {file.primary_id for file in paired_files})
    primaries = {row.id: row for row in connection.execute(select_pairing_rows().where(is_primary))}
    for file in paired_files:
        if not _is_pair_intact(file, primaries[file.primary_id]):
            copy_decisions(connection, file.primary_id, file.id)
            connection.execute(update(photos).where(photos.c.id == file.id).values(primary_id=None))
            affected_ids |= {file.id, file.primary_id}
            stem_keys.add((file.folder_id, get_stem(file.name)))
    for directory_id, stem in stem_keys:
        affected_ids |= _pair_files(connection, directory_id, stem)
    for rows in get_identifier_groups(connection, {*changed_ids, *affected_ids}):
        affected_ids |= _pair_clips(connection, rows)
    refresh_metadata(connection, affected_ids)
    return affected_ids


def _is_pair_intact(file: Any, primary: Any) -> bool:
    if primary.missing or primary.folder_id != file.folder_id:
        return False
    if file.duration and file.identifier and primary.identifier:
        return file.identifier == primary.identifier
    return get_stem(file.name) == get_stem(primary.name)


def _pair_files(connection: Connection, directory_id: int, stem: str) -> set[int]:
    query = select_pairing_rows().where(
        photos.c.folder_id == directory_id,
        photos.c.missing == False,  # noqa: E712 (matches the partial index)
        # A prefix range: "/" is the character after ".".
        photos.c.name.between(f"{stem}.", f"{stem}/"),
    )
    rows = [row for row in connection.execute(query) if get_stem(row.name) == stem]
    candidates = _get_primary_candidates(rows)
    affected_ids = _pair_clips(connection, rows)
    for row in rows:
        primary_ids = [
            candidate.id for candidate in candidates if _is_same_shot(stem, row, candidate)
        ]
        if primary_ids and is_raw(row.name) and row.primary_id is None:
            affected_ids |= _attach_file(connection, row.id, primary_ids[-1])
    return affected_ids


def _pair_clips(connection: Connection, rows: list[Any]) -> set[int]:
    """Pair each unpaired video in `rows`, which share a stem or an identifier, with its still."""
    affected_ids = set()
    for clip in (row for row in rows if row.duration and row.primary_id is None):
        if stills := [row for row in _get_primary_candidates(rows) if is_clip_of(clip, row)]:
            affected_ids |= _attach_file(connection, clip.id, stills[0].id)
    return affected_ids


def _get_primary_candidates(rows: list[Any]) -> list[Any]:
    """Sort by name, with a Pixel's cover image last. A RAW takes the last, and a clip the first."""
    return sorted(
        (row for row in rows if get_extension(row.name) in _PRIMARY_EXTENSIONS),
        key=lambda row: (".COVER." in row.name, row.name),
    )


def _attach_file(connection: Connection, file_id: int, primary_id: int) -> set[int]:
    record_conflicts(connection, file_id, primary_id)
    copy_decisions(connection, file_id, primary_id)
    purge_decisions(connection, file_id)
    for table in (*MODEL_OUTPUT_TABLES, *ANALYSIS_TABLES):
        connection.execute(delete(table).where(table.c.photo_id == file_id))
    statement = update(photos).values(primary_id=primary_id, stamp_id=None)
    connection.execute(statement.where(photos.c.id == file_id))
    return {file_id, primary_id}


def get_primary_ids(connection: Connection, photo_ids: Collection[int]) -> set[int]:
    """Return the primary photo ids of the paired RAW files among `photo_ids`."""
    conditions = is_in(photos.c.id, photo_ids), photos.c.primary_id.is_not(None)
    return set(connection.scalars(select(photos.c.primary_id).where(*conditions)))


def get_raw_ids(connection: Connection, primary_ids: Collection[int]) -> list[int]:
    """Return the ids of the RAW files that are paired with `primary_ids`."""
    conditions = is_in(photos.c.primary_id, primary_ids), photos.c.primary_id.is_not(None)
    return list(connection.scalars(select(photos.c.id).where(*conditions)))


def resolve_primary_id(connection: Connection, photo_id: int) -> int:
    """Return the primary photo's id if `photo_id` is a paired RAW file, and else `photo_id`."""
    return next(iter(get_primary_ids(connection, [photo_id])), photo_id)
