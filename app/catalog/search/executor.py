"""Execute a bound query: run one indexed SQL query per term, combine the masks, then sort."""

from array import array
from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from itertools import compress
from operator import and_, or_
from typing import Any, Literal

from sqlalchemy import Connection, Select, select

from app.catalog.assignments.best_scores import select_best_scores
from app.catalog.assignments.precedence import (
    CONFIRMED_SOURCES,
    Source,
    select_assignments_by_source,
    select_negatives,
)
from app.catalog.database.bulk_sql import fetch_integers, is_in
from app.catalog.photos.repository import get_max_photo_id
from app.catalog.schema import decisions, photos
from app.catalog.search.fields.files import select_in_directories, select_photos
from app.catalog.search.fields.records import PhotoIds
from app.catalog.search.fields.registry import FIELDS
from app.catalog.search.ranking import sort_by_confidence, sort_by_rating
from app.catalog.tags.repository import load_tree
from app.query.nodes import And, Filter, HasTag, InDirectories, Node, Not, Or, get_leaves

SortKey = Literal["date", "name", "confidence", "rating"]
#: The results of the semantic search terms: photo ids, most relevant first.
type SemanticResults = Mapping[Node, Sequence[int]]
#: A set of photos as an integer with one byte per id. `&` and `|` take about 1 ms for a million
#: photos, and avoid the 0.1 s that importing NumPy would add to the `find` command.
type PhotoMask = int

#: Sorting one photo costs about as much as scanning this many entries of an ordered index.
_SORT_COST = 8


def execute_query(
    connection: Connection,
    node: Node,
    semantic_results: SemanticResults,
    sort: SortKey | None = None,
    descending: bool | None = None,
) -> list[int]:
    """Return the ids of the photos that match the bound query `node`.

    With `sort=None`, a semantic search is sorted by relevance and any other search by date. With
    `descending=None`, names are ascending and all other keys are descending.
    """
    matcher = _Matcher(connection, semantic_results)
    mask = matcher.match_primary_photos(node)
    bitmap = mask.to_bytes(matcher.mask_size, "little")
    if sort == "name":
        photo_ids = _fetch_sorted_ids(connection, bitmap, photos.c.name_order, photos.c.id)
        return photo_ids[::-1] if descending else photo_ids
    photo_ids = _fetch_sorted_ids(connection, bitmap, photos.c.date.desc(), photos.c.id.desc())
    if sort == "rating":
        return sort_by_rating(connection, photo_ids, matcher.mask_size, descending is not False)
    ranked_ids = [
        photo_id
        for term in get_leaves(node, include_negated=False)
        for photo_id in semantic_results.get(term, ())
    ]
    if sort == "confidence" and not ranked_ids:
        photo_ids = sort_by_confidence(connection, node, photo_ids, matcher.mask_size)
    elif ranked_ids and sort != "date":
        ranked_matches = filter(set(photo_ids).__contains__, ranked_ids)
        photo_ids = list(dict.fromkeys([*ranked_matches, *photo_ids]))
    return photo_ids[::-1] if descending is False else photo_ids


def count_matches(connection: Connection, node: Node, semantic_results: SemanticResults) -> int:
    """Return the number of photos that `execute_query` would return."""
    matcher = _Matcher(connection, semantic_results)
    return (matcher.match_primary_photos(node) & matcher.match_conditions()).bit_count()


def _fetch_sorted_ids(connection: Connection, bitmap: bytes, *order_by: Any) -> list[int]:
    """Return the ids set in `bitmap`: sort a few of them, or else filter an ordered index scan."""
    query = select(photos.c.id).order_by(*order_by)
    if bitmap.count(1) * _SORT_COST < len(bitmap):
        matched_ids = compress(range(len(bitmap)), bitmap)
        return fetch_integers(connection, query.where(is_in(photos.c.id, matched_ids)))
    photo_ids = fetch_integers(connection, query)
    return photo_ids if 0 not in bitmap else list(filter(bitmap.__getitem__, photo_ids))


class _Matcher:
    """Evaluates query nodes to photo masks."""

    def __init__(self, connection: Connection, semantic_results: SemanticResults) -> None:
        self._connection = connection
        self._semantic_results = semantic_results
        self.mask_size: int = get_max_photo_id(connection) + 1
        #: Includes unused ids, which `_fetch_sorted_ids` drops.
        self._full_mask = int.from_bytes(b"\1" * self.mask_size, "little")

    def match_primary_photos(self, node: Node) -> PhotoMask:
        return self.match_node(node) & ~self.match_conditions(photos.c.primary_id.is_not(None))

    def match_node(self, node: Node) -> PhotoMask:
        match node:
            case Not(operand):
                return self._full_mask ^ self.match_node(operand)
            case Or(operands):
                return reduce(or_, map(self.match_node, operands), 0)
            case And(operands):
                return reduce(and_, map(self.match_node, operands), self._full_mask)
            case HasTag():
                return self._match_tag(node)
            case InDirectories(directory_ids):
                return self._fetch_mask(select_in_directories(directory_ids))
            case Filter(kind, value) if node not in self._semantic_results:
                compile_field = FIELDS[kind].compile
                assert compile_field, f"The field {kind!r} has no SQL"
                return reduce(or_, map(self._fetch_mask, compile_field(self._connection, value)), 0)
        result_ids = self._semantic_results[node]
        return self._fetch_mask(array("q", (id_ for id_ in result_ids if id_ < self.mask_size)))

    def match_conditions(self, *conditions: Any) -> PhotoMask:
        return self._fetch_mask(select_photos(*conditions))

    def _fetch_mask(self, photo_ids: PhotoIds | Sequence[int]) -> PhotoMask:
        if isinstance(photo_ids, Select):
            photo_ids = fetch_integers(self._connection, photo_ids)
        if not photo_ids:
            return 0
        bitmap = bytearray(self.mask_size)
        for photo_id in photo_ids:
            bitmap[photo_id] = 1
        return int.from_bytes(bitmap, "little")

    def _match_tag(self, term: HasTag) -> PhotoMask:
        tree = load_tree(self._connection)
        # A confirmed tag has a confidence of 1, which is the maximum.
        if (term.tag_id is not None and term.tag_id not in tree) or (term.low or 0) > 1:
            return 0
        if term.assignment_state == "rejected":
            negatives = select_negatives().where(decisions.c.tag_id == term.tag_id)
            return self._fetch_mask(negatives.with_only_columns(decisions.c.photo_id))
        tag_ids = None if term.tag_id is None else tree.get_subtree_ids(term.tag_id)
        needs_confirmed = tag_ids or term.assignment_state != "suggested"
        confirmed = self._match_assignments(tag_ids, CONFIRMED_SOURCES) if needs_confirmed else 0
        is_below_one = term.high is not None and term.high <= 1
        if term.assignment_state == "confirmed":
            return 0 if is_below_one else confirmed
        unconfirmed_only = term.assignment_state == "suggested" or is_below_one
        suggested = self._match_assignments(tag_ids, ("model",), term.low, unconfirmed_only)
        if is_below_one:
            suggested &= ~self._match_assignments(tag_ids, ("model",), term.high, unconfirmed_only)
        if unconfirmed_only:
            return suggested & ~confirmed if tag_ids else suggested
        return suggested | confirmed

    def _match_assignments(
        self,
        tag_ids: Collection[int] | None,
        sources: tuple[Source, ...],
        min_score: float | None = None,
        unconfirmed_only: bool = False,
    ) -> PhotoMask:
        if tag_ids is None and sources == ("model",):
            estimates, corrections = select_best_scores(
                self._connection, min_score, unconfirmed_only
            )
            corrected = corrections.subquery().c
            hidden = self._fetch_mask(select(corrected.photo_id).where(corrected.score.is_(None)))
            return (
                self._fetch_mask(estimates.with_only_columns(estimates.selected_columns.photo_id))
                & ~hidden
            )
        mask = 0
        for query in select_assignments_by_source(
            self._connection, tag_ids=tag_ids, sources=sources, min_score=min_score
        ):
            mask |= self._fetch_mask(query.with_only_columns(query.selected_columns.photo_id))
        return mask
