"""Order the matches of a search by confidence or by rating."""

from typing import Any

from sqlalchemy import Connection, Integer, Select, cast, func, select
lazy import numpy as np

from app.catalog.assignments.best_scores import select_best_scores
from app.catalog.assignments.precedence import CONFIRMED_SOURCES, select_assignments_by_source
from app.catalog.database.bulk_sql import fetch_integers
from app.catalog.schema import photo_metadata
from app.catalog.tags.repository import load_tree
from app.descriptive import MAX_RATING
from app.query.nodes import HasTag, Node, get_leaves

#: A photo id and a score travel as one integer, with the score in these low bits.
_SCORE_BITS = 28
_MAX_KEY = 2**_SCORE_BITS - 1


def sort_by_rating(
    connection: Connection, photo_ids: list[int], id_limit: int, descending: bool
) -> list[int]:
    """Sort `photo_ids`, which are all below `id_limit`. Equal ratings keep their order."""
    ratings = bytearray(id_limit)
    for rating in range(1, MAX_RATING + 1):
        query = select(photo_metadata.c.photo_id).where(photo_metadata.c.rating == rating)
        for photo_id in fetch_integers(connection, query):
            ratings[photo_id] = rating
    return sorted(photo_ids, key=ratings.__getitem__, reverse=descending)


def sort_by_confidence(
    connection: Connection, node: Node, photo_ids: list[int], id_limit: int
) -> list[int]:
    """Sort `photo_ids` by the best score among the tags in `node`, or all tags, highest first.

    Positives come first, then file keywords. Equal scores keep their order.
    """
    tree = load_tree(connection)
    terms = [term for term in get_leaves(node, include_negated=False) if isinstance(term, HasTag)]
    tag_ids = {
        tag_id
        for term in terms
        if term.tag_id is not None and term.tag_id in tree
        for tag_id in tree.get_subtree_ids(term.tag_id)
    } or None
    min_score = 0.0 if any(term.low is not None for term in terms) else None
    keys = np.zeros(id_limit, np.int64)
    if tag_ids:
        rows = select_assignments_by_source(
            connection, tag_ids=tag_ids, sources=["model"], min_score=min_score
        )[0]
        np.maximum.at(keys, *_fetch_score_keys(connection, rows))
    else:
        for scores in select_best_scores(connection, min_score):
            keys.put(*_fetch_score_keys(connection, scores))
    confirmed = select_assignments_by_source(connection, tag_ids=tag_ids, sources=CONFIRMED_SOURCES)
    for rank, query in enumerate(reversed(confirmed), start=1):
        confirmed_ids = _fetch_array(
            connection, query.with_only_columns(query.selected_columns.photo_id)
        )
        keys[confirmed_ids] = _MAX_KEY + rank
    ids = np.array(photo_ids, np.int64)
    # Distinct keys make the default sort stable, and it is several times faster than kind="stable".
    return ids[np.argsort(np.arange(len(ids)) - keys[ids] * len(ids))].tolist()


def _fetch_score_keys(connection: Connection, query: Select[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return the `photo_id` column of `query`, and its `score` column scaled to `_MAX_KEY`."""
    rows = query.subquery().c
    key = cast(func.coalesce(rows.score, 0) * _MAX_KEY, Integer)
    packed = _fetch_array(connection, select(rows.photo_id * 2**_SCORE_BITS + key))
    return packed >> _SCORE_BITS, packed & _MAX_KEY


def _fetch_array(connection: Connection, query: Select[Any]) -> np.ndarray:
    text = connection.scalar(select(func.group_concat(query.subquery().c[0])))
    return np.fromstring(text or "", np.int64, sep=",")
