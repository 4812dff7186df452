"""The decisions of removed photos, kept by content hash until the photos are added again."""

from collections import defaultdict
from collections.abc import Collection
from itertools import takewhile
from typing import Any

from sqlalchemy import Connection, delete, exists, select, update

from app.catalog.assignments.decisions import extend_undo_steps
from app.catalog.database.bulk_sql import insert_rows, is_in
from app.catalog.descriptive.effective import refresh_metadata
from app.catalog.photo_tables import DECISION_TABLES
from app.catalog.photos.file_queries import get_file_rows
from app.catalog.photos.queries import get_directory_paths, join_path
from app.catalog.photos.repository import get_max_photo_id
from app.catalog.removal.row_sets import Row, RowSet, decode_row_set, encode_row_set, restore_rows
from app.catalog.schema import decisions, encode_file_name, file_keywords, photos, removed_photos
from app.catalog.tags.repository import load_tree
from app.catalog.tags.tree import TagTree

_ARCHIVED_TABLES = (*DECISION_TABLES, file_keywords)
_HAS_MATCH = exists().where(
    photos.c.content == removed_photos.c.content,
    photos.c.id > removed_photos.c.max_photo_id,
    ~photos.c.missing,
)


def archive_decisions(
    connection: Connection, row_set: RowSet, inherited_ids: Collection[int]
) -> None:
    """Archive the decisions in `row_set`, whose photos are about to be deleted.

    `inherited_ids` are the photos whose decisions another photo has received already.
    """
    tree = load_tree(connection)
    negatives = {
        (row["photo_id"], row["tag_id"]) for row in row_set[decisions.name] if not row["yes"]
    }

    def is_withheld(keyword: Row) -> bool:
        """Return whether writing XMP deletes `keyword`, so that a scan could not read it again."""
        tag_id = keyword["tag_id"]
        return not tree[tag_id].exported or (keyword["photo_id"], tag_id) in negatives

    row_sets: dict[int, RowSet] = defaultdict(lambda: defaultdict(list))
    for table in _ARCHIVED_TABLES:
        for row in row_set[table.name]:
            if table is file_keywords and not is_withheld(row):
                continue
            # The key identifies the tag's successor if the tag is merged in the meantime.
            tag_key = {"tag_key": tree[row["tag_id"]].key} if "tag_id" in row else {}
            row_sets[row["photo_id"]][table.name].append(row | tag_key)
    max_photo_id = get_max_photo_id(connection)
    entries = (
        (
            file.photo_id,
            file.content_hash,
            encode_file_name(file.path),
            max_photo_id,
            file.photo_id in inherited_ids,
            encode_row_set(row_sets[file.photo_id]),
        )
        for file in get_file_rows(connection, row_sets)
    )
    columns = "former_id", "content", "path", "max_photo_id", "inherited", "row_set"
    insert_rows(connection, removed_photos, columns, entries)


def delete_archived_decisions(connection: Connection, former_ids: Collection[int]) -> None:
    connection.execute(delete(removed_photos).where(is_in(removed_photos.c.former_id, former_ids)))


def has_archived_matches(connection: Connection) -> bool:
    """Return whether `restore_archived_decisions` has anything to do."""
    return connection.scalar(select(removed_photos.c.id).where(_HAS_MATCH).limit(1)) is not None


def restore_archived_decisions(connection: Connection) -> set[int]:
    """Give archived decisions to the photos added since their removal, and return those photos.

    A file at its former path always receives them. Another file with the content hash does only
    if no photo has inherited them yet, since that photo's decisions are more recent.
    """
    matches = _find_matches(connection)
    if not matches:
        return set()
    tree = load_tree(connection)
    target_ids: dict[int, int] = {}
    restored_ids: set[int] = set()
    completed_ids: set[int] = set()
    row_set: RowSet = defaultdict(list)
    # Matches at the former path come first, and then the most recent removals.
    for entry, ids_by_path in sorted(
        matches, key=lambda match: (match[0].path not in match[1], -match[0].id)
    ):
        target_id = ids_by_path.get(entry.path)
        if target_id:
            completed_ids.add(entry.former_id)
        if entry.former_id in target_ids:
            continue  # The other file of a RAW and JPEG pair has matched.
        if entry.inherited and (not target_id or target_id in restored_ids):
            continue
        target_id = target_id or _choose_target(entry.path, ids_by_path, restored_ids)
        target_ids[entry.former_id] = target_id
        restored_ids.add(target_id)
        for name, rows in _retarget_rows(decode_row_set(entry.row_set), target_id, tree).items():
            row_set[name] += rows
        extend_undo_steps(connection, entry.former_id, target_id)
    for table in _ARCHIVED_TABLES:
        restore_rows(connection, table, row_set[table.name])
    delete_archived_decisions(connection, completed_ids)
    mark_examined = update(removed_photos).values(
        inherited=True, max_photo_id=get_max_photo_id(connection)
    )
    former_ids = {entry.former_id for entry, _ in matches}
    connection.execute(mark_examined.where(is_in(removed_photos.c.former_id, former_ids)))
    refresh_metadata(connection, restored_ids)
    return restored_ids


def _find_matches(connection: Connection) -> list[tuple[Any, dict[str, int]]]:
    """Return archive entries, each with the newer files of its hash: primary photo ids by path."""
    if not (entries := connection.execute(select(removed_photos).where(_HAS_MATCH)).all()):
        return []
    query = select(*photos.c["id", "primary_id", "content", "folder_id", "name"]).where(
        is_in(photos.c.content, {entry.content for entry in entries}), ~photos.c.missing
    )
    directory_paths = get_directory_paths(connection)
    files_by_hash = defaultdict(list)
    for file in connection.execute(query):
        files_by_hash[file.content].append(file)
    return [
        (
            entry,
            {
                join_path(directory_paths[file.folder_id], file.name): file.primary_id or file.id
                for file in files_by_hash[entry.content]
                if file.id > entry.max_photo_id
            },
        )
        for entry in entries
    ]


def _choose_target(former_path: str, ids_by_path: dict[str, int], used_ids: set[int]) -> int:
    """Prefer a photo that is not in `used_ids`, then the longest common suffix of the paths."""

    def rank_path(path: str) -> tuple[bool, int]:
        pairs = zip(reversed(path), reversed(former_path), strict=False)
        suffix = list(takewhile(lambda pair: pair[0] == pair[1], pairs))
        return ids_by_path[path] not in used_ids, len(suffix)

    return ids_by_path[max(ids_by_path, key=rank_path)]


def _retarget_rows(row_set: RowSet, photo_id: int, tree: TagTree) -> RowSet:
    """Point the rows of `row_set` at `photo_id`, and at the successors of merged tags."""
    for rows in row_set.values():
        for row in rows:
            row["photo_id"] = photo_id
            if "tag_id" in row and row["tag_id"] not in tree:
                row["tag_id"] = tree.ids_by_key.get(row["tag_key"], row["tag_id"])
        # Of two merged tags' rows the first is stored, and a positive overrides a negative.
        rows.sort(key=lambda row: not row.get("yes"))
    return row_set
