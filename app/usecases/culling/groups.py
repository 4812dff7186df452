"""The groups that `is:duplicate` and `is:burst` list."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from app.catalog.assignments.training_queries import compute_photo_hashes_fingerprint
from app.catalog.photos.timeline_queries import iter_capture_times
from app.catalog.search.binder import bind_query
from app.query.nodes import Filter, get_leaves
from app.usecases.job import Job
from app.usecases.library import Library
from engine.events import run_job
lazy from app.usecases.browsing.semantic_search import find_near_duplicates
lazy from app.usecases.models.store import open_model
lazy from app.usecases.tagging.scoring_context import open_feature_cache
lazy from engine.similarity.near_duplicates import MAX_BURST_GAP_SECONDS, split_into_bursts

#: The search terms whose results are groups, and the kind of each.
GROUP_KINDS = {Filter("is", kind): kind for kind in ("duplicate", "burst")}

# The cache key and the result of the last `find_bursts`.
_burst_cache: tuple[object, list[list[int]]] = (None, [])


class Grouping(NamedTuple):
    #: A value of `GROUP_KINDS`.
    kind: str
    #: By photo id.
    group_numbers: dict[int, int]


def find_groups(library: Library, kind: str) -> Job[list[list[int]]]:
    """Return the groups of `kind`, a value of `GROUP_KINDS`, as lists of photo ids."""
    if kind == "burst":
        return find_bursts(library)
    return (yield from find_near_duplicates(library))


def find_grouping(library: Library, query: str) -> Grouping | None:
    """Return the groups that order the results of the strict `query` by relevance, if any."""
    with library.catalog.read() as connection:
        terms = get_leaves(bind_query(connection, query), include_negated=False)
    for term in terms:
        if isinstance(term, Filter) and term.kind in ("text", "like"):
            return None
        if isinstance(term, Filter) and (kind := GROUP_KINDS.get(term)):
            groups = run_job(find_groups(library, kind))
            numbers = {id_: number for number, group in enumerate(groups) for id_ in group}
            return Grouping(kind, numbers)
    return None


def find_bursts(library: Library) -> list[list[int]]:
    """Return the bursts, newest first, each in order of capture. Cached until photos change."""
    global _burst_cache
    index = open_feature_cache(library, open_model(library)).open_embedding_index()
    with library.catalog.read() as connection:
        cache_key = (index, len(index), compute_photo_hashes_fingerprint(connection))
    cached_key, bursts = _burst_cache
    if cached_key != cache_key:
        bursts = [
            [photo_ids[position] for position in positions]
            for photo_ids, content_hashes in _iter_rapid_sequences(library)
            for positions in split_into_bursts(content_hashes, index)
        ]
        bursts.reverse()
        _burst_cache = cache_key, bursts
    return bursts


def _iter_rapid_sequences(library: Library) -> Iterator[tuple[list[int], list[str]]]:
    """Yield the ids and content hashes of each run of two or more photos taken in succession."""
    photo_ids: list[int] = []
    content_hashes: list[str] = []
    previous_time = 0.0
    with library.catalog.read() as connection:
        end_marker = (0, "", float("inf"))
        for photo_id, content_hash, time in chain(iter_capture_times(connection), [end_marker]):
            if time - previous_time > MAX_BURST_GAP_SECONDS:
                if len(photo_ids) > 1:
                    yield photo_ids, content_hashes
                photo_ids, content_hashes = [], []
            photo_ids.append(photo_id)
            content_hashes.append(content_hash)
            previous_time = time
