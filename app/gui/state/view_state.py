"""The query, filters and sort order that determine what the grid lists."""

import re
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from app.catalog.change_set import ChangeSet


class SortOrder(NamedTuple):
    key: Literal["date", "name", "confidence", "rating"]
    descending: bool


#: window.ini stores these labels as the value of "photos/order".
SORT_ORDERS = {
    "Newest first": SortOrder("date", descending=True),
    "Oldest first": SortOrder("date", descending=False),
    "Name, A to Z": SortOrder("name", descending=False),
    "Name, Z to A": SortOrder("name", descending=True),
    "Highest rated first": SortOrder("rating", descending=True),
    "Lowest rated first": SortOrder("rating", descending=False),
    "Surest first": SortOrder("confidence", descending=True),
    "Least sure first": SortOrder("confidence", descending=False),
}
BEST_MATCH = "Best match"
#: Matches a query whose results may have a relevance order of their own.
RANKED_QUERY_PATTERN = re.compile(r"\b(text:|like:|saved:|is:duplicate|is:burst)", re.IGNORECASE)


class NamedFilter(NamedTuple):
    """A term of the strict language that is displayed as `label`, outside the search box."""

    label: str
    query: str


@dataclass(frozen=True, slots=True)
class ViewState:
    """A query, the filters that narrow it, and `sort_order`, a key of `SORT_ORDERS`.

    A ranked query sets `sort_by_relevance`, and `sort_order` applies again to the next query.
    """

    query: str = ""
    directory: str | None = None
    tag_id: int | None = None
    place: NamedFilter | None = None
    similar_photo: NamedFilter | None = None
    sort_order: str = "Newest first"
    sort_by_relevance: bool = False
    #: `query` is in the strict language, as a saved search is, and not in plain words.
    is_strict: bool = False
    #: The results have a relevance order. For plain words, the first results reveal that.
    is_ranked: bool = False
    #: The weaker matches of a semantic search are listed too.
    all_ranked: bool = False

    @property
    def sort_order_labels(self) -> list[str]:
        """The sort orders that apply to `query`."""
        if self.is_ranked:
            return [BEST_MATCH, *SORT_ORDERS]
        return list(SORT_ORDERS)

    @property
    def filter_key(self) -> tuple[object, ...]:
        """Views with equal keys list the same photos, possibly in a different order."""
        is_strict = self.is_strict and bool(self.query)
        return self.query, is_strict, self.directory, self.tag_id, self.place, self.similar_photo

    @property
    def filter_query(self) -> str:
        """The named filters as one strict query."""
        return " ".join(term.query for term in (self.similar_photo, self.place) if term)

    @property
    def is_filtered(self) -> bool:
        return any(self.filter_key)

    def with_query(self, query: str, is_strict: bool = False) -> ViewState:
        view = replace(self, query=query, is_strict=is_strict, all_ranked=False)
        return view.with_ranking(bool(RANKED_QUERY_PATTERN.search(f"{query} {self.filter_query}")))

    def with_ranking(self, is_ranked: bool) -> ViewState:
        return replace(self, is_ranked=is_ranked, sort_by_relevance=is_ranked)

    def with_sort_order(self, label: str) -> ViewState:
        """Return a copy sorted by `label`. An unknown label keeps the current `sort_order`."""
        sort_order = label if label in SORT_ORDERS else self.sort_order
        return replace(self, sort_order=sort_order, sort_by_relevance=label == BEST_MATCH)

    def is_affected_by(self, changes: ChangeSet) -> bool:
        """Return whether `changes` may alter this view's results."""
        sorts_by_edits = SORT_ORDERS[self.sort_order].key in ("confidence", "rating")
        depends_on_tags = self.query or self.filter_query or self.tag_id or sorts_by_edits
        tags_changed = changes.photo_ids or changes.all_photos or changes.vocabulary
        return bool(
            changes.directories
            or (depends_on_tags and tags_changed)
            or (self.query and changes.saved_searches)
        )
