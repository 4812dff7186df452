"""Photo search and saved searches."""

import os
import re
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, TypedDict, Unpack

from app.catalog.change_set import ChangeSet
from app.catalog.photos import queries
from app.catalog.search import saved_searches
from app.catalog.search.binder import bind_query
from app.catalog.search.executor import SortKey, count_matches, execute_query
from app.catalog.search.saved_searches import SavedSearch
from app.catalog.tags.tree import MAX_NAME_LENGTH, normalize_name
from app.query.nodes import (
    And,
    Filter,
    HasTag,
    InDirectories,
    Node,
    Not,
    QueryError,
    get_leaves,
    quote_term,
)
from app.query.reading import QueryReading
from app.usecases.culling.groups import GROUP_KINDS, find_groups
from app.usecases.formatting import format_count
from app.usecases.job import Job
from app.usecases.library import Library
from engine.errors import TagwrightError
from engine.events import Notice, run_job
lazy from app.catalog.search.free_text.reader import read_free_text
lazy from app.usecases.browsing.semantic_search import (
    Ranking,
    search_by_photo,
    search_by_text,
)


class SearchOptions(TypedDict, total=False):
    #: By default, by relevance for a semantic search and otherwise by date.
    sort: SortKey | None
    #: By default, names ascend and all other keys descend.
    descending: bool | None
    #: These three narrow the query. `filter_query` is in the strict language.
    directory: str | Path | None
    tag_id: int | None
    filter_query: str
    #: False excludes photos whose paths may now refer to other files, unless the query asks.
    include_missing: bool
    #: True keeps the weak matches of `text:` and `like:`, which a `ResultCutoff` reports.
    all_ranked: bool


@dataclass(frozen=True, slots=True)
class ResultCutoff(Notice):
    """A `text:` or `like:` search left out photos that match all its other terms."""

    shown_count: int
    omitted_count: int


def read_query(library: Library, text: str) -> QueryReading:
    """Return how the plain words in `text` are read. Raise `QueryError` for invalid syntax."""
    with library.catalog.read() as connection:
        return read_free_text(connection, text, date.today())


def search_photos(
    library: Library, query: str | QueryReading = "", **options: Unpack[SearchOptions]
) -> Job[list[int]]:
    """Return the ids of the photos that match `query`. Only a semantic search yields events.

    `query` is in the strict language, or is the result of `read_query`.
    """
    if isinstance(query, str):
        return (yield from _run_query(library, query, **options))
    try:
        return (yield from _run_query(library, query.query, **options))
    except QueryError as error:
        raise query.locate_error(error) from None


def _run_query(
    library: Library,
    query: str,
    *,
    sort: SortKey | None = None,
    descending: bool | None = None,
    directory: str | Path | None = None,
    tag_id: int | None = None,
    filter_query: str = "",
    include_missing: bool = True,
    all_ranked: bool = False,
) -> Job[list[int]]:
    with library.catalog.read() as connection:
        bound_query = bind_query(connection, query)
        if filter_query:
            bound_query = And((bound_query, bind_query(connection, filter_query)))
        conditions, terms = [bound_query], get_leaves(bound_query)
        if directory is not None:
            directory_ids = queries.get_directory_ids_under(connection, directory)
            conditions.append(InDirectories(tuple(directory_ids)))
        if not include_missing and Filter("is", "missing") not in terms:
            conditions.append(Not(Filter("is", "missing")))
        if not include_missing and Filter("is", "offline") not in terms:
            shadowed_ids = queries.get_shadowed_directory_ids(connection)
            conditions.append(Not(InDirectories(tuple(shadowed_ids))))
    if tag_id is not None:
        conditions.append(HasTag(tag_id))
    # Both hold ids in rank order. `complete_results` also has the weak matches.
    close_results: dict[Node, Sequence[int]] = {}
    complete_results: dict[Node, Sequence[int]] = {}
    positive_terms = get_leaves(bound_query, include_negated=False)
    for term in dict.fromkeys(terms):
        if isinstance(term, Filter) and term in GROUP_KINDS:
            groups = yield from find_groups(library, GROUP_KINDS[term])
            close_results[term] = [photo_id for group in groups for photo_id in group]
        elif isinstance(term, Filter) and term.kind in ("text", "like"):
            ranking = yield from _rank_photos(library, term, query)
            close_results[term] = ranking.photo_ids[: ranking.match_count].tolist()
            if term in positive_terms and ranking.match_count < len(ranking.photo_ids):
                complete_results[term] = array("q", ranking.photo_ids.tobytes())
    node, complete_results = And(tuple(conditions)), close_results | complete_results
    with library.catalog.read() as connection:
        results = complete_results if all_ranked else close_results
        photo_ids = execute_query(connection, node, results, sort, descending)
        is_cut_off = results != complete_results
        total_count = count_matches(connection, node, complete_results) if is_cut_off else 0
    if (omitted_count := total_count - len(photo_ids)) > 0:
        omitted_text = format_count(omitted_count, "weaker match", "weaker matches")
        message = f"Only close matches are shown, which leaves out {omitted_text}."
        yield ResultCutoff(message, len(photo_ids), omitted_count)
    return photo_ids


def find_photo_ids(library: Library, query: str | QueryReading = "", **options: Any) -> list[int]:
    """Run `search_photos` with `options` to completion, discarding its events."""
    return run_job(search_photos(library, query, **options))


def _rank_photos(library: Library, term: Filter, query: str) -> Job[Ranking]:
    if term.kind == "text":
        return search_by_text(library, term.value)
    return search_by_photo(library, _resolve_reference_photo(library, term, query))


def _resolve_reference_photo(library: Library, term: Filter, query: str) -> int:
    """Return the id of the photo that a `like:` term names by path or as `#id`."""
    with library.catalog.read() as connection:
        if re.fullmatch(r"#[0-9]{1,18}", term.value):
            rows = queries.get_photo_rows(connection, [int(term.value.removeprefix("#"))])
            photo_ids = [row.id for row in rows]
        else:
            path = os.path.expanduser(term.value)  # noqa: PTH111
            photo_ids = list(queries.get_photo_ids_by_path(connection, [path]).values())
    if not photo_ids and term.value not in query and term.value.startswith("#"):
        raise TagwrightError("The photo to compare with is no longer in the library.")
    if not photo_ids:
        raise QueryError(f"The photo '{term.value}' is not in the library.", term.span, query)
    return photo_ids[0]


def list_saved_searches(library: Library) -> list[SavedSearch]:
    with library.catalog.read() as connection:
        return saved_searches.list_saved_searches(connection)


def save_search(library: Library, name: str, query: str, free_text: bool = False) -> ChangeSet:
    """Create or replace the saved search `name`. Raise if `query` is invalid or recursive.

    With `free_text`, `query` is plain words, and their strict reading is stored.
    """
    if free_text:
        query = read_query(library, query).query
    if not 0 < len(normalize_name(name)) <= MAX_NAME_LENGTH:
        raise TagwrightError(
            f"A saved search needs a name, of at most {MAX_NAME_LENGTH} characters."
        )
    with library.catalog.write() as connection:
        bind_query(connection, query)
        saved_searches.save_search(connection, name, query)
        bind_query(connection, f"saved:{quote_term(name)}")
    return ChangeSet(saved_searches=True)


def delete_saved_search(library: Library, name: str) -> ChangeSet:
    with library.catalog.write() as connection:
        if not saved_searches.delete_saved_search(connection, name):
            raise TagwrightError(f"There is no saved search '{name}'.")
    return ChangeSet(saved_searches=True)
