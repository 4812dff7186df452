"""File keywords: the tags that other programs have put in a photo's file and its sidecars.

Tagwright's own writes do not change them, so an undo still works after a write.
"""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, exists, func, select, tuple_

from app.catalog.database.bulk_sql import insert_rows, is_in
from app.catalog.schema import decisions, file_keywords, outdated_keywords, photos, suggestions
from app.catalog.tags.name_resolver import (
    DELETED,
    TagNameResolver,
    get_successor_ids,
    normalize_keyword,
    resolve_keyword,
)
from app.catalog.tags.tree import TagTree, casefold_path

_COLUMN_NAMES = "photo_id", "tag_id", "in_sidecar"
_PAIRED_FILE_IDS = (
    "WITH photo(id) AS (SELECT coalesce(primary_id, id) FROM photos WHERE id = ?) "
    "SELECT id FROM photo UNION SELECT photos.id FROM photo JOIN photos ON primary_id = photo.id"
)


class FileKeyword(NamedTuple):
    file_id: int
    levels: Sequence[str]
    in_sidecar: bool


class StoredTagIds(NamedTuple):
    embedded: set[int]
    sidecar: set[int]


class _OutdatedKeyword(NamedTuple):
    """A keyword that resolves through `former_names`, to `tag_id` or (if deleted) to None."""

    photo_id: int
    in_sidecar: bool
    path: str
    tag_id: int | None


def add_file_keywords(
    connection: Connection, resolver: TagNameResolver, keywords: Iterable[FileKeyword]
) -> None:
    """Store `keywords`, creating their tags. Decisions are not modified."""
    rows, outdated = set(), []
    for file_id, levels, in_sidecar in keywords:
        tag_id = resolver.resolve_file_keyword(levels)
        if get_successor_ids(resolver.tree, levels) and (normalized := normalize_keyword(levels)):
            outdated.append(_OutdatedKeyword(file_id, in_sidecar, "|".join(normalized), tag_id))
        elif tag_id:
            rows.add((file_id, tag_id, in_sidecar))
    if rows and resolver.tree.former_names:
        connection.exec_driver_sql(
            "UPDATE outdated_keywords SET stand_in_id = NULL "
            "WHERE photo_id = ? AND stand_in_id = ? AND in_sidecar = ?",
            list(rows),
        )
    insert_rows(connection, file_keywords, _COLUMN_NAMES, sorted(rows), "IGNORE")
    _insert_outdated_keywords(connection, outdated)


def remove_file_keywords(
    connection: Connection,
    file_id: int,
    tag_ids: Collection[int],
    keywords: Collection[Sequence[str]],
) -> set[tuple[int, int]]:
    """Delete `tag_ids`, and the outdated `keywords`, from the file and the files paired with it.

    Return the (file id, tag id) pairs concerned.
    """
    if not tag_ids and not keywords:
        return set()
    file_ids = connection.exec_driver_sql(_PAIRED_FILE_IDS, (file_id,)).scalars().all()
    pairs = {(paired_id, tag_id) for paired_id in file_ids for tag_id in tag_ids}
    if pairs:
        connection.exec_driver_sql(
            "DELETE FROM file_keywords WHERE photo_id = ? AND tag_id = ?", list(pairs)
        )
    keys = {casefold_path(normalize_keyword(levels)) for levels in keywords}
    for paired_id in file_ids:
        for path, replacement_tag_id in connection.exec_driver_sql(
            "SELECT path, stand_in_id FROM outdated_keywords WHERE photo_id = ?", (paired_id,)
        ).all():
            if replacement_tag_id in tag_ids or casefold_path(path.split("|")) in keys:
                connection.exec_driver_sql(
                    "DELETE FROM outdated_keywords WHERE photo_id = ? AND path = ?",
                    (paired_id, path),
                )
    return pairs


def purge_journal_entries(connection: Connection, pairs: Collection[tuple[int, int]]) -> None:
    """Keep an undo from reverting another program's edit of the (file id, tag id) `pairs`."""
    if pairs:
        keys = [f"[{file_id},{tag_id},{flag}]" for file_id, tag_id in pairs for flag in (0, 1)]
        connection.exec_driver_sql(
            "DELETE FROM undo_rows WHERE step_id IN (SELECT id FROM undo_steps) "
            "AND table_name = 'file_keywords' AND key IN (SELECT value FROM json_each(?))",
            (json.dumps(keys),),
        )


def get_stored_tag_ids(connection: Connection, file_id: int) -> StoredTagIds:
    stored = StoredTagIds(set(), set())
    for tag_id, in_sidecar in connection.exec_driver_sql(
        "SELECT tag_id, in_sidecar FROM file_keywords WHERE photo_id = ?", (file_id,)
    ):
        (stored.sidecar if in_sidecar else stored.embedded).add(tag_id)
    return stored


def get_rejected_tag_ids(connection: Connection, file_id: int) -> set[int]:
    """Return the tags that have a negative decision on the photo of `file_id`."""
    photo_id = select(func.coalesce(photos.c.primary_id, photos.c.id)).where(photos.c.id == file_id)
    conditions = decisions.c.photo_id == photo_id.scalar_subquery(), ~decisions.c.yes
    return set(connection.scalars(select(decisions.c.tag_id).where(*conditions)))


def _insert_outdated_keywords(connection: Connection, keywords: list[_OutdatedKeyword]) -> None:
    if keywords:
        connection.exec_driver_sql(
            "INSERT OR IGNORE INTO outdated_keywords (photo_id, in_sidecar, path, stand_in_id) "
            "SELECT ?1, ?2, ?3, CASE WHEN NOT EXISTS (SELECT 1 FROM file_keywords "
            "WHERE photo_id = ?1 AND in_sidecar = ?2 AND tag_id = ?4) THEN ?4 END",
            keywords,
        )
        rows = [
            (keyword.photo_id, keyword.tag_id, keyword.in_sidecar)
            for keyword in keywords
            if keyword.tag_id
        ]
        insert_rows(connection, file_keywords, _COLUMN_NAMES, rows, "IGNORE")


def refresh_outdated_keywords(connection: Connection, previous_tree: TagTree) -> None:
    """Re-resolve the outdated keywords whose successors differ from those in `previous_tree`."""
    resolver, outdated = TagNameResolver(connection), outdated_keywords.c
    changed_paths = [
        path
        for path in connection.scalars(select(outdated.path).distinct())
        if get_successor_ids(previous_tree, path.split("|"))
        != get_successor_ids(resolver.tree, path.split("|"))
    ]
    # Refresh all of a photo's outdated keywords together: two may share a replacement tag.
    affected_ids = select(outdated.photo_id).where(is_in(outdated.path, changed_paths))
    is_affected = outdated.photo_id.in_(affected_ids)
    rows = connection.execute(select(outdated_keywords).where(is_affected)).all()
    replacements = select(outdated.photo_id, outdated.stand_in_id, outdated.in_sidecar)
    key = tuple_(*(file_keywords.c[name] for name in _COLUMN_NAMES))
    connection.execute(delete(file_keywords).where(key.in_(replacements.where(is_affected))))
    connection.execute(delete(outdated_keywords).where(is_affected))
    keywords = [
        _OutdatedKeyword(photo_id, in_sidecar, path, resolver.resolve_file_keyword(path.split("|")))
        for photo_id, in_sidecar, path, _ in rows
    ]
    _insert_outdated_keywords(connection, keywords)


def restore_suggestions(
    connection: Connection,
    resolver: TagNameResolver,
    photo_id: int,
    scores_by_path: Mapping[tuple[str, ...], float],
) -> None:
    """Store the suggestions read from XMP, if the photo has none and no model has scored it."""
    if not scores_by_path:
        return
    has_suggestions = exists().where(suggestions.c.photo_id == photo_id)
    is_unscored = select(photos.c.stamp_id.is_(None) & ~has_suggestions)
    if not connection.scalar(is_unscored.where(photos.c.id == photo_id)):
        return
    rows = []
    for levels, score in scores_by_path.items():
        # Try a read-only lookup first: the resolver would mark a built-in tag as user-defined.
        tag_id = resolve_keyword(resolver.tree, levels) or resolver.resolve_file_keyword(levels)
        if tag_id is not None and tag_id is not DELETED:
            rows.append((photo_id, tag_id, score))
    insert_rows(connection, suggestions, ("photo_id", "tag_id", "score"), rows, "IGNORE")
