"""Count the photos that have each tag, in the whole library or in a selection."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Float, Integer, Select, cast, func, select, type_coerce

# The `find` command imports this module, and NumPy would add 0.1 s to its start-up.
lazy import numpy as np

from app.catalog.assignments.block_cache import MAX_LOOKUP_FRACTION, get_block_rows
from app.catalog.assignments.precedence import select_assignments_by_source, select_negatives
from app.catalog.database.bulk_sql import fetch_integers, is_in
from app.catalog.photos.repository import get_max_photo_id
from app.catalog.schema import BLOCK_SHIFT, decisions, photos, reviews
from app.catalog.tags.repository import load_tree
from app.catalog.tags.tree import TagTree

#: Scores are quantized: SQLite prints and NumPy parses integers several times faster than floats.
_SCORE_SCALE = 10_000
#: A photo id and its score are packed as `photo_id * _PACKING_BASE + quantized_score`.
_PACKING_BASE = _SCORE_SCALE + 1
_PHOTOS_PER_PASS = 100_000


@dataclass(frozen=True, slots=True)
class SelectionTagCounts:
    """The numbers of selected photos that have one tag, by assignment source."""

    tag_id: int
    name: str
    path: str
    user_count: int
    file_count: int
    model_count: int
    rejected_count: int
    #: The mean confidence over the photos on which the tag is suggested.
    mean_score: float | None
    #: These two include the tag's descendants. A search for the tag finds `match_count` of the
    #: photos, and `confirmed_match_count` of those through a decision or a file keyword.
    match_count: int
    confirmed_match_count: int


@dataclass(frozen=True, slots=True)
class SelectionSummary:
    photo_count: int
    reviewed_count: int
    #: Confirmed tags, then suggested, then rejected; within each group, most frequent first.
    tags: list[SelectionTagCounts]


def group_by_tag(connection: Connection, queries: Iterable[Select[Any]]) -> dict[int, np.ndarray]:
    """Group the first column of `queries` by the second (a tag id), as int64 arrays.

    The result is a defaultdict. Arrays are used because a group may hold millions of values.
    """
    groups: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(0, np.int64))
    for query in queries:
        value_column, tag_column, *_ = query.selected_columns
        grouped = query.with_only_columns(tag_column, func.group_concat(value_column))
        for tag_id, text in connection.execute(grouped.group_by(tag_column)):
            groups[tag_id] = np.append(groups[tag_id], np.fromstring(text, np.int64, sep=","))
    return groups


def count_photos_by_tag(connection: Connection, cache_directory: Path) -> dict[int, int]:
    """Return the number of photos that a search for each tag finds. Omit tags with none."""
    count_blocks = partial(_count_matches, connection)
    rows = get_block_rows(connection, cache_directory / "tag-counts-1.npz", count_blocks)
    return {tag_id: count for tag_id, (count,) in _sum_by_tag(rows).items()}


def summarize_selection(
    connection: Connection, photo_ids: Sequence[int], cache_directory: Path | None = None
) -> SelectionSummary:
    """Aggregate `get_photo_tags` over `photo_ids`, without a Python object per assignment.

    With `cache_directory`, a large selection is the library's cached total minus the other photos.
    """
    selected_ids = np.array(photo_ids, np.int64)
    max_photo_id = max(get_max_photo_id(connection), int(selected_ids.max(initial=0)))
    is_selected = np.zeros(max_photo_id + 1, bool)
    is_selected[selected_ids] = True
    is_small = len(photo_ids) < MAX_LOOKUP_FRACTION * len(is_selected)
    lookup_ids = sorted(photo_ids) if is_small else None
    rows = None
    if cache_directory and not is_small:
        rows = _count_sources_from_cache(connection, is_selected, cache_directory)
    if rows is None:
        rows = _count_sources(connection, is_selected, lookup_ids)

    tree, tag_counts = load_tree(connection), []
    for tag_id, totals in _sum_by_tag(rows).items():
        user_count, file_count, model_count, rejected_count, score_sum = totals[:5]
        match_count, confirmed_match_count = totals[5:]
        if not (user_count or file_count or model_count or rejected_count):
            continue
        counts = SelectionTagCounts(
            tag_id=tag_id,
            name=tree[tag_id].name,
            path=tree.get_path(tag_id),
            user_count=user_count,
            file_count=file_count,
            model_count=model_count,
            rejected_count=rejected_count,
            mean_score=score_sum / model_count / _SCORE_SCALE if model_count else None,
            match_count=match_count,
            confirmed_match_count=confirmed_match_count,
        )
        tag_counts.append(counts)
    reviewed_query = select(reviews.c.photo_id)
    if lookup_ids is not None:
        reviewed_query = reviewed_query.where(is_in(reviews.c.photo_id, lookup_ids))
    return SelectionSummary(
        photo_count=len(photo_ids),
        reviewed_count=int(is_selected[fetch_integers(connection, reviewed_query)].sum()),
        tags=sorted(tag_counts, key=_get_sort_key),
    )


def _count_sources_from_cache(
    connection: Connection, is_selected: np.ndarray, cache_directory: Path
) -> np.ndarray | None:
    """Return rows with the totals of `_count_sources`, or None if many photos are not selected."""
    is_primary = _get_primary_mask(connection)
    other_ids = np.flatnonzero(is_primary & ~is_selected[: len(is_primary)])
    if len(other_ids) > MAX_LOOKUP_FRACTION * len(is_primary):
        return None
    count_blocks = partial(_count_sources, connection, is_primary)
    rows = get_block_rows(connection, cache_directory / "tag-sources-2.npz", count_blocks)
    other_rows = count_blocks(other_ids.tolist())
    other_rows[:, 2:] *= -1
    return np.concatenate([rows, other_rows])


def _get_primary_mask(connection: Connection) -> np.ndarray:
    """Return a mask over the photo ids that is False for paired RAW files."""
    is_primary = np.ones(get_max_photo_id(connection) + 1, bool)
    raw_query = select(photos.c.id).where(photos.c.primary_id.is_not(None))
    is_primary[fetch_integers(connection, raw_query)] = False
    return is_primary


def _split_vocabulary(
    tree: TagTree, photo_count: int, lookup_ids: list[int] | None
) -> list[list[int] | None]:
    """Return the tag ids to count in each pass, where None means all tags.

    A large library is counted a few top-level tags at a time: a million photos' assignments
    take over 100 MB at once. No count depends on a tag outside its own top-level tag.
    """
    pass_count = 1 + photo_count // _PHOTOS_PER_PASS
    if lookup_ids is not None or pass_count == 1:
        return [None]
    groups: list[list[int]] = [[]]
    for tag in tree.get_children(None):
        if len(groups[-1]) * pass_count >= len(tree):
            groups.append([])
        groups[-1] += tree.get_subtree_ids(tag.id)
    return [*groups]


def _count_matches(connection: Connection, photo_ids: list[int] | None) -> np.ndarray:
    """Return rows of (block, tag id, number of photos with the tag or a descendant)."""
    tree, is_primary = load_tree(connection), _get_primary_mask(connection)
    count_tags = partial(_count_tag_matches, connection, tree, is_primary, photo_ids)
    parts = [count_tags(ids) for ids in _split_vocabulary(tree, len(is_primary), photo_ids)]
    return np.concatenate(parts)


def _count_tag_matches(
    connection: Connection,
    tree: TagTree,
    is_primary: np.ndarray,
    photo_ids: list[int] | None,
    tag_ids: list[int] | None,
) -> np.ndarray:
    queries = select_assignments_by_source(connection, photo_ids=photo_ids, tag_ids=tag_ids)
    photo_ids_by_tag = group_by_tag(connection, queries)
    mask, assigned_ids = np.zeros_like(is_primary), set(photo_ids_by_tag)
    rows = [np.zeros((0, 3), np.int32)]
    for tag_id in assigned_ids.union(*(tree.ancestor_sets[tag_id] for tag_id in assigned_ids)):
        for subtree_id in tree.get_subtree_ids(tag_id):
            mask[photo_ids_by_tag[subtree_id]] = True
        matching_ids = np.flatnonzero(mask)
        mask[matching_ids] = False
        blocks = _filter_ids(matching_ids, is_primary) >> BLOCK_SHIFT
        counts = np.bincount(blocks)
        rows.append(_build_block_rows(tag_id, counts[:, None]))
    return np.concatenate(rows)


def _count_sources(
    connection: Connection, is_counted: np.ndarray, lookup_ids: list[int] | None
) -> np.ndarray:
    """Return rows of (block, tag id, four source counts, sum of the scores, two match counts).

    A photo counts if it is in the mask `is_counted` and, unless that is None, in `lookup_ids`.
    """
    tree = load_tree(connection)
    count_tags = partial(_count_tag_sources, connection, tree, is_counted, lookup_ids)
    parts = [count_tags(ids) for ids in _split_vocabulary(tree, len(is_counted), lookup_ids)]
    return np.concatenate(parts)


def _count_tag_sources(
    connection: Connection,
    tree: TagTree,
    is_counted: np.ndarray,
    lookup_ids: list[int] | None,
    tag_ids: list[int] | None,
) -> np.ndarray:
    user_query, *file_queries, model_query = select_assignments_by_source(
        connection, photo_ids=lookup_ids, tag_ids=tag_ids
    )
    photo_column, tag_column, _, score_column = model_query.selected_columns
    quantized_score = cast(type_coerce(score_column, Float) * _SCORE_SCALE + 0.5, Integer)
    packed_column = photo_column * _PACKING_BASE + quantized_score
    positives = group_by_tag(connection, [user_query])
    keywords = group_by_tag(connection, file_queries)
    packed = group_by_tag(connection, [model_query.with_only_columns(packed_column, tag_column)])
    negative_query = select_negatives(lookup_ids)
    if tag_ids is not None:
        negative_query = negative_query.where(is_in(decisions.c.tag_id, tag_ids))
    negatives = group_by_tag(connection, [negative_query])

    def sum_by_block(ids: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        blocks = ids >> BLOCK_SHIFT
        return np.bincount(blocks, weights, minlength=(len(is_counted) >> BLOCK_SHIFT) + 1)

    rows, is_visible = [np.zeros((0, 9), np.int32)], is_counted.copy()
    assigned_ids = {*positives, *keywords, *packed, *negatives}
    for tag_id in assigned_ids.union(*(tree.ancestor_sets[tag_id] for tag_id in assigned_ids)):
        # A suggestion is hidden by a confirmation of its tag, and by any assigned descendant.
        subtree_ids = [other for other in tree.get_subtree_ids(tag_id) if other in assigned_ids]
        confirmed = [source[other] for other in subtree_ids for source in (positives, keywords)]
        confirmed_ids = np.concatenate(confirmed)
        descendants = [packed[other] // _PACKING_BASE for other in subtree_ids if other != tag_id]
        hidden_ids = np.concatenate([confirmed_ids, *descendants])
        suggested_ids, scores = np.divmod(packed[tag_id], _PACKING_BASE)
        is_visible[hidden_ids] = False
        is_shown = is_visible[suggested_ids]
        is_visible[hidden_ids] = is_counted[hidden_ids]
        suggested_ids, scores = suggested_ids[is_shown], scores[is_shown]
        keyword_ids = np.setdiff1d(keywords[tag_id], positives[tag_id])
        sums = [
            sum_by_block(_filter_ids(ids, is_counted))
            for ids in (positives[tag_id], keyword_ids, suggested_ids, negatives[tag_id])
        ]
        sums.append(sum_by_block(suggested_ids, scores))
        for ids in (np.concatenate([hidden_ids, suggested_ids]), confirmed_ids):
            # Sorting is several times faster than `np.unique`.
            sorted_ids = np.sort(_filter_ids(ids, is_counted))
            is_first = np.diff(sorted_ids, prepend=-1) > 0
            sums.append(sum_by_block(sorted_ids[is_first]))
        rows.append(_build_block_rows(tag_id, np.column_stack(sums)))
    return np.concatenate(rows)


def _filter_ids(ids: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the `ids` that are in `mask`. Nested in a NumPy call, this takes mypy minutes."""
    is_kept = mask[ids]
    return ids[is_kept]


def _build_block_rows(tag_id: int, sums: np.ndarray) -> np.ndarray:
    """Convert `sums` [blocks, columns] to rows of (block, `tag_id`, sums), omitting all zeros."""
    blocks = np.flatnonzero(sums.any(axis=1))
    columns: list[np.ndarray] = [blocks, np.full(len(blocks), tag_id), sums[blocks]]
    return np.column_stack(columns).astype(np.int32)


def _sum_by_tag(rows: np.ndarray) -> dict[int, list[int]]:
    """Add the sums in `rows` over the blocks. Omit a tag whose totals are all zero."""
    tag_ids = rows[:, 1].astype(np.intp)
    columns = [np.bincount(tag_ids, column) for column in rows[:, 2:].T]
    totals = np.column_stack(columns)
    used_ids = np.flatnonzero(totals.any(axis=1))
    return dict(zip(used_ids.tolist(), totals[used_ids].astype(np.int64).tolist(), strict=True))


def _get_sort_key(counts: SelectionTagCounts) -> tuple[int, int, float, str]:
    confirmed_count = counts.user_count + counts.file_count
    return -confirmed_count, -counts.model_count, -(counts.mean_score or 0), counts.name.casefold()
