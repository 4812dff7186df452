"""Matches imported paths to library paths after a move to another directory or operating system.

Cameras reuse file names, so a name alone is weak evidence. Paths are matched by their longest
common suffix, each match votes for a move such as `D:\\Photos -> /home/me/Pictures`, and only
moves with enough support are applied.
"""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from app.files.formats.records import is_windows_path

type _Parts = tuple[str, ...]


class _Move(NamedTuple):
    source: _Parts
    destination: _Parts


class _Support(NamedTuple):
    """Orders moves. `is_corroborated` means that there is evidence beyond file names."""

    is_corroborated: bool
    vote_count: int


@dataclass(slots=True)
class PathMatches:
    """`matches` maps old path indices to new path indices. `moves` lists (old, new) directories.

    `ambiguous` has the indices of the old paths with a file name match but no reliable one.
    """

    matches: dict[int, int] = field(default_factory=dict)
    ambiguous: set[int] = field(default_factory=set)
    moves: list[tuple[str, str]] = field(default_factory=list)


def match_moved_paths(
    old_paths: Sequence[str],
    new_paths: Sequence[str],
    is_same_photo: Callable[[int, int], bool | None],
    has_exact_matches: bool = False,
) -> PathMatches:
    """Match `old_paths` to `new_paths` one to one.

    `is_same_photo(old_index, new_index)` reports evidence other than the paths, or None if there
    is none. `has_exact_matches` is whether other paths of the same import matched unchanged.
    """
    old_parts, new_parts = _split_paths(old_paths), _split_paths(new_paths)
    result = PathMatches()
    votes: dict[_Move, dict[int, int]] = defaultdict(dict)
    for old_index, candidates in _find_longest_suffix_matches(old_parts, new_parts):
        new_index = candidates[0]
        result.ambiguous.add(old_index)
        if len(candidates) == 1 and is_same_photo(old_index, new_index) is not False:
            votes[_infer_move(old_parts[old_index], new_parts[new_index])][old_index] = new_index

    def compute_support(move: _Move) -> _Support:
        is_corroborated = any(
            len(old_parts[old_index]) > len(move.source) + 1 or is_same_photo(old_index, new_index)
            for old_index, new_index in votes[move].items()
        )
        return _Support(is_corroborated, len(votes[move]))

    supports = {move: compute_support(move) for move in votes}
    tie_counts = Counter((move.destination, supports[move]) for move in votes)
    old_descendants = _index_descendants(old_parts, {move.source for move in votes})
    new_descendants = _index_descendants(new_parts, {move.destination for move in votes})
    # None marks paths that differ only in case or normal form.
    new_indices: dict[_Parts, int | None] = {}
    for new_index, parts in enumerate(new_parts):
        new_indices[parts] = None if parts in new_indices else new_index

    claimed_indices: set[int] = set()
    applied_sources: set[_Parts] = set()
    for move in sorted(votes, key=supports.__getitem__, reverse=True):
        source, destination = move
        support, pairs = supports[move], votes[move]
        is_nested = any(source[:length] in applied_sources for length in range(len(source) + 1))
        min_pair_count = 1 if support.is_corroborated else len(old_descendants[source]) / 2
        if not support.is_corroborated and (
            has_exact_matches or is_nested or len(new_descendants[destination]) < min_pair_count
        ):
            continue
        is_tied = tie_counts[destination, support] > 1
        if is_tied and not all(map(is_same_photo, pairs, pairs.values(), strict=True)):
            continue
        # The move also resolves the paths that had several equally long suffix matches.
        for old_index in () if is_nested else old_descendants[source]:
            moved_index = new_indices.get(destination + old_parts[old_index][len(source) :])
            if moved_index is not None and is_same_photo(old_index, moved_index) is not False:
                pairs[old_index] = moved_index
        pairs = {
            old_index: new_index
            for old_index, new_index in pairs.items()
            if old_index not in result.matches and new_index not in claimed_indices
        }
        if len(pairs) >= min_pair_count:
            result.matches |= pairs
            claimed_indices.update(pairs.values())
            applied_sources.add(source)
            old_index, new_index = next(iter(pairs.items()))
            suffix_length = len(old_parts[old_index]) - len(source)
            old_directory = _get_ancestor(old_paths[old_index], suffix_length)
            new_directory = _get_ancestor(new_paths[new_index], suffix_length)
            result.moves.append((old_directory, new_directory))
    result.ambiguous -= result.matches.keys()
    return result


def _index_descendants(paths: list[_Parts], directories: set[_Parts]) -> dict[_Parts, list[int]]:
    """Map each of `directories` to the indices of the `paths` under it."""
    descendants: dict[_Parts, list[int]] = {directory: [] for directory in directories}
    for index, parts in enumerate(paths):
        for length in range(len(parts)):
            if parts[:length] in descendants:
                descendants[parts[:length]].append(index)
    return descendants


def _split_paths(paths: Sequence[str]) -> list[_Parts]:
    """Split and normalize `paths`: a copy between systems may change case and normal form."""
    return [
        tuple(unicodedata.normalize("NFC", _normalize_separators(path)).casefold().split("/"))
        for path in paths
    ]


def _normalize_separators(path: str) -> str:
    return path.replace("\\", "/") if is_windows_path(path) or os.sep == "\\" else path


def _get_ancestor(path: str, level_count: int) -> str:
    """Return `path` without its last `level_count` components, in its original spelling."""
    return path[: len(_normalize_separators(path).rsplit("/", level_count)[0])] or "/"


def _find_longest_suffix_matches(
    old_parts: list[_Parts], new_parts: list[_Parts]
) -> Iterator[tuple[int, list[int]]]:
    """Yield (old index, new indices with the longest common suffix) for each shared file name."""
    stack = [(list(range(len(old_parts))), list(range(len(new_parts))), 1)]
    while stack:
        old_indices, new_indices, depth = stack.pop()
        new_by_part: dict[str | None, list[int]] = defaultdict(list)
        for index in new_indices:
            new_by_part[_get_part_from_end(new_parts[index], depth)].append(index)
        unresolved: dict[str, list[int]] = defaultdict(list)
        for index in old_indices:
            part = _get_part_from_end(old_parts[index], depth)
            if part is None or part not in new_by_part:
                if depth > 1:
                    yield index, new_indices
            elif len(new_by_part[part]) == 1:
                yield index, new_by_part[part]
            else:
                unresolved[part].append(index)
        stack += [(indices, new_by_part[part], depth + 1) for part, indices in unresolved.items()]


def _get_part_from_end(parts: _Parts, depth: int) -> str | None:
    return parts[-depth] if depth <= len(parts) else None


def _infer_move(old: _Parts, new: _Parts) -> _Move:
    """Return the prefixes of `old` and `new` that precede their common suffix."""
    while old and new and old[-1] == new[-1]:
        old, new = old[:-1], new[:-1]
    return _Move(old, new)
