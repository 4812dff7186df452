"""Read-only queries for views: photos, the directory and tag trees, and a selection's tags."""

from collections.abc import Sequence
from dataclasses import dataclass
from heapq import nsmallest
from pathlib import Path
from typing import Literal

from sqlalchemy import Connection

from app.catalog.assignments.counts import (
    SelectionSummary,
    count_photos_by_tag,
    summarize_selection,
)
from app.catalog.assignments.precedence import AssignedTag, Source, get_photo_tags
from app.catalog.file_errors import is_undecodable
from app.catalog.photos import counts, queries
from app.catalog.photos.queries import DirectoryNode, PhotoRow
from app.catalog.tags.repository import load_tree
from app.catalog.tags.tree import Tag, TagTree
from app.usecases.library import Library
from engine.errors import TagwrightError
from engine.vocabulary import casefold_name

type TaggingStatus = Literal["tagged", "waiting", "unreadable"]


@dataclass(frozen=True, slots=True)
class TagCompletion:
    tag_id: int
    #: A name that resolves uniquely to this tag.
    text: str
    path: str
    #: The synonym that matched, if the name did not.
    synonym: str | None


def count_photos(library: Library) -> int:
    """Return the number of photos, counting a RAW and its JPEG once."""
    with library.catalog.read() as connection:
        return counts.count_primary_photos(connection)


def get_photo_rows(library: Library, photo_ids: Sequence[int]) -> list[PhotoRow]:
    """Return the rows in the order of `photo_ids`, omitting unknown ids."""
    with library.catalog.read() as connection:
        return queries.get_photo_rows(connection, photo_ids)


def get_photo_row(library: Library, photo_id: int) -> PhotoRow:
    """Return the row of `photo_id`. Raise `TagwrightError` if the photo was removed."""
    if rows := get_photo_rows(library, [photo_id]):
        return rows[0]
    raise TagwrightError("That photo is no longer in the library.")


def get_photo_paths(library: Library, photo_ids: Sequence[int]) -> list[str]:
    with library.catalog.read() as connection:
        return queries.get_photo_paths(connection, photo_ids)


def get_tagging_status(library: Library, photo_ids: Sequence[int]) -> TaggingStatus:
    """Return whether a model has scored all of `photo_ids`, has yet to, or cannot."""
    with library.catalog.read() as connection:
        unscored_ids = counts.get_unscored_ids(connection, photo_ids)
        if not unscored_ids:
            return "tagged"
        is_unreadable = all(is_undecodable(connection, photo_id) for photo_id in unscored_ids)
    return "unreadable" if is_unreadable else "waiting"


def count_offline_photos(library: Library, photo_ids: Sequence[int]) -> int:
    with library.catalog.read() as connection:
        if not (directory_ids := queries.get_offline_directory_ids(connection)):
            return 0
        return counts.count_photos_in_directories(connection, photo_ids, directory_ids)


def get_photo_ids_at(library: Library, paths: Sequence[str | Path]) -> list[int]:
    """Return the distinct ids of the photos at `paths`. Directories are expanded recursively."""
    with library.catalog.read() as connection:
        id_by_path = queries.get_photo_ids_by_path(connection, paths)
        photo_ids: list[int] = []
        for path in paths:
            if path in id_by_path:
                photo_ids.append(id_by_path[path])
            else:
                photo_ids += _get_photo_ids_under(connection, path)
    return list(dict.fromkeys(photo_ids))


def _get_photo_ids_under(connection: Connection, path: str | Path) -> list[int]:
    if not (directory_ids := queries.get_directory_ids_under(connection, path)):
        if not Path(path).exists():
            raise TagwrightError(f"There is no file or folder {path}.")
        raise TagwrightError(f"{path} is not in the library. Add its folder with 'tagwright scan'.")
    return counts.get_primary_ids_in_directories(connection, directory_ids)


def get_directory_tree(library: Library) -> list[DirectoryNode]:
    with library.catalog.read() as connection:
        return queries.build_directory_tree(connection)


def get_tag_tree(library: Library) -> TagTree:
    with library.catalog.read() as connection:
        return load_tree(connection)


def get_tag_counts(library: Library) -> dict[int, int]:
    """Return photo counts by tag id. May read every assignment: load it asynchronously."""
    with library.catalog.read() as connection:
        return count_photos_by_tag(connection, library.directories.cache)


def get_selection_tags(library: Library, photo_ids: Sequence[int]) -> SelectionSummary:
    with library.catalog.read() as connection:
        return summarize_selection(connection, photo_ids, library.directories.cache)


def get_visible_tags(
    library: Library, photo_ids: Sequence[int]
) -> dict[int, list[tuple[str, Source]]]:
    """Return (name, source) pairs by photo id, with suggestions last."""
    with library.catalog.read() as connection:
        tree = load_tree(connection)
        return {
            photo_id: [(tree[tag.tag_id].name, tag.source) for tag in photo.tags]
            for photo_id, photo in get_photo_tags(connection, photo_ids).items()
        }


def get_near_misses(library: Library, photo_id: int) -> list[AssignedTag]:
    """Return the suggestions below their effective thresholds, by descending score."""
    with library.catalog.read() as connection:
        visible_tags = get_photo_tags(connection, [photo_id])[photo_id].tags
        all_tags = get_photo_tags(connection, [photo_id], min_score=0)[photo_id].tags
    return [tag for tag in all_tags if tag not in visible_tags]


def get_tag_completions(library: Library, text: str, limit: int = 20) -> list[TagCompletion]:
    """Return up to `limit` tags whose name or synonym contains the last level of `text`."""
    tree = get_tag_tree(library)
    *ancestor_names, fragment = (casefold_name(level) for level in text.split("|"))
    matches = []
    for tag in tree:
        for name in (tag.name, *tag.synonyms):
            if fragment in casefold_name(name):
                if tree.has_ancestor_names(tag.id, ancestor_names):
                    synonym = None if name == tag.name else name
                    matches.append((_rank_completion(tag, name, fragment), tag.id, synonym))
                break
    return [
        TagCompletion(tag_id, tree.get_short_name(tag_id), tree.get_path(tag_id), synonym)
        for _, tag_id, synonym in nsmallest(limit, matches)
    ]


def _rank_completion(tag: Tag, name: str, fragment: str) -> tuple[int | str, ...]:
    """Return a sort key: exact matches, name prefixes, word prefixes; user-defined tags first."""
    folded_name = casefold_name(name)
    position_rank = (
        0 if folded_name.startswith(fragment) else 1 if f" {fragment}" in folded_name else 2
    )
    return (
        folded_name != fragment,
        position_rank,
        not tag.user_defined,
        name != tag.name,
        len(name),
        folded_name,
    )
