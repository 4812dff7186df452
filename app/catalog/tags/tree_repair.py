"""Restore the tag tree's invariants after conflicting changes.

An undo or a vocabulary update can move a tag to a path that a file keyword has since occupied.
"""

from sqlalchemy import Connection, update

from app.catalog.schema import tags
from app.catalog.tags.mutations import merge_leaf_tag
from app.catalog.tags.repository import read_tags, rebuild_ancestry
from app.catalog.tags.tree import Tag
from engine.vocabulary import casefold_name


def repair_tag_tree(connection: Connection) -> None:
    """Move orphans and cycles to the top level, and merge same-named siblings into the oldest."""
    parent_ids = {tag.id: tag.parent_id for tag in read_tags(connection)}
    for start_id in parent_ids:
        tag_id, visited_ids = start_id, {start_id}
        while (parent_id := parent_ids[tag_id]) is not None:
            if parent_id in visited_ids or parent_id not in parent_ids:
                parent_ids[tag_id] = None
                connection.execute(update(tags).where(tags.c.id == tag_id), {"parent_id": None})
                break
            visited_ids.add(parent_id)
            tag_id = parent_id
    while duplicates := _find_duplicate_siblings(read_tags(connection)):
        older, newer = duplicates
        connection.execute(
            update(tags).where(tags.c.parent_id == newer.id).values(parent_id=older.id)
        )
        merge_leaf_tag(connection, newer, older)
    rebuild_ancestry(connection)


def _find_duplicate_siblings(all_tags: list[Tag]) -> tuple[Tag, Tag] | None:
    """Return the first (older, newer) pair of tags with the same parent and name, or None."""
    oldest_tags: dict[tuple[int | None, str], Tag] = {}
    for tag in sorted(all_tags):
        oldest = oldest_tags.setdefault((tag.parent_id, casefold_name(tag.name)), tag)
        if oldest is not tag:
            return oldest, tag
    return None
