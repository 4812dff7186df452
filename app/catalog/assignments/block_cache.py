"""Caches per-tag sums for each block of photos, so that only changed blocks are counted again."""

import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, select
lazy import numpy as np

from app.catalog.assignments.precedence import get_effective_thresholds
from app.catalog.database.bulk_sql import fetch_mapping
from app.catalog.schema import BLOCK_SHIFT, block_versions
from app.catalog.tags.repository import load_tree
from engine.system.atomic_write import replace_atomically

#: Returns int32 rows of (block, tag id, sums...) for the given photo ids, or for all if None.
type BlockCounter = Callable[[list[int] | None], np.ndarray]

#: Above this fraction of the library, scanning each tag's index is faster than lookups by photo.
MAX_LOOKUP_FRACTION = 0.25


def get_block_rows(
    connection: Connection, cache_path: Path, count_blocks: BlockCounter
) -> np.ndarray:
    """Return `count_blocks(None)`, reusing the rows in `cache_path` that are still valid.

    A change to a threshold or to the hierarchy invalidates every row.
    """
    versions = fetch_mapping(connection, select(block_versions))
    thresholds = get_effective_thresholds(connection)
    rules = {tag.id: [tag.parent_id or 0, thresholds[tag.id]] for tag in load_tree(connection)}
    cached_rows, stale_blocks = _read_cache(cache_path, versions, rules)
    if cached_rows is None or len(stale_blocks) > MAX_LOOKUP_FRACTION * len(versions):
        rows = count_blocks(None)
    elif stale_blocks:
        photo_ids = [
            photo_id
            for block in stale_blocks
            for photo_id in range(block << BLOCK_SHIFT, (block + 1) << BLOCK_SHIFT)
        ]
        valid_rows = cached_rows[~np.isin(cached_rows[:, 0], stale_blocks)]
        rows = np.concatenate([valid_rows, count_blocks(photo_ids)])
    else:
        return cached_rows
    with (
        suppress(OSError),
        replace_atomically(cache_path, durable=False) as temporary_path,
        temporary_path.open("wb") as stream,
    ):
        np.savez(
            stream,
            rows=rows,
            versions=np.array(list(versions.items()), np.int64),
            rules=np.array([[tag_id, *rule] for tag_id, rule in rules.items()]),
        )
    return rows


def _read_cache(
    cache_path: Path, versions: dict[int, int], rules: dict[int, list[float]]
) -> tuple[np.ndarray | None, list[int]]:
    """Return the cached rows and the blocks that have changed since, or None if no row is valid."""
    try:
        with cache_path.open("rb") as stream, np.load(stream) as cache:
            # A tag that was added or deleted since has assignments only in changed blocks.
            if any(rules.get(tag_id, rule) != rule for tag_id, *rule in cache["rules"].tolist()):
                return None, []
            changes = dict(cache["versions"].tolist()).items() ^ versions.items()
            return cache["rows"], sorted({block for block, _ in changes})
    except OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile:
        return None, []
