"""Read and write tag rows, keeping `ancestry` and the cached tag tree consistent with them."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import Connection, Table, delete, exists, insert, or_, select, update

from app.catalog.database.bulk_sql import fetch_mapping, is_in
from app.catalog.schema import ancestry, former_keys, former_names, tags
from app.catalog.settings import read_value, write_value
from app.catalog.tags.concepts import CONCEPTS_KEY, Concept
from app.catalog.tags.tree import Tag, TagTree

_REVISION_KEY = "tags_revision"
#: The fields of `Tag` whose columns have a different name.
_COLUMN_BY_FIELD = {"user_defined": "own", "name_pinned": "named", "parent_pinned": "placed"}

_cached_tree: tuple[str, TagTree] | None = None


def convert_to_columns(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Rekey `fields` from `Tag` field names to the column names that SQL and the journal use."""
    return {_COLUMN_BY_FIELD.get(name, name): value for name, value in fields.items()}


def load_tree(connection: Connection) -> TagTree:
    """Return the tag tree that `connection` sees. A cache hit costs one small query."""
    global _cached_tree
    revision = read_value(connection, _REVISION_KEY)
    cached_revision, cached_tree = _cached_tree or (None, None)
    if cached_tree is not None and cached_revision == revision:
        return cached_tree
    tree = TagTree(
        read_tags(connection),
        fetch_mapping(connection, select(former_names)),
        fetch_mapping(connection, select(former_keys)),
        {key: Concept(*row) for key, row in read_value(connection, CONCEPTS_KEY, {}).items()},
    )
    if revision:
        _cached_tree = revision, tree
    return tree


def read_tags(connection: Connection) -> list[Tag]:
    """Read all tags, bypassing the cache."""
    columns = (tags.c[_COLUMN_BY_FIELD.get(name, name)] for name in Tag._fields)
    stored_tags = map(Tag._make, connection.execute(select(*columns)))
    # The JSON column decodes to a list.
    return [tag._replace(synonyms=tuple(tag.synonyms)) for tag in stored_tags]


def get_used_tag_ids(
    connection: Connection, tag_ids: Iterable[int], tables: Iterable[Table]
) -> set[int]:
    """Return those of `tag_ids` that have a row in one of `tables`."""
    is_used = or_(*(exists().where(table.c.tag_id == tags.c.id) for table in tables))
    return set(connection.scalars(select(tags.c.id).where(is_in(tags.c.id, tag_ids), is_used)))


def invalidate_tree_cache(connection: Connection) -> None:
    """Store a new random revision. A counter would repeat after a rollback or a restore."""
    write_value(connection, _REVISION_KEY, os.urandom(12).hex())


def insert_tag(connection: Connection, **fields: Any) -> Tag:
    """Insert a tag with the given `Tag` `fields`, and return it."""
    tag_id = connection.execute(insert(tags), convert_to_columns(fields)).lastrowid
    connection.exec_driver_sql(
        "INSERT INTO ancestry SELECT ?1, ?1 "
        "UNION ALL SELECT ?1, ancestor_id FROM ancestry WHERE tag_id = ?2",
        (tag_id, fields.get("parent_id")),
    )
    invalidate_tree_cache(connection)
    fields["id"] = tag_id
    return Tag(**fields)


def update_tag(connection: Connection, tag_id: int, **fields: Any) -> None:
    """Set the given `Tag` `fields`. A new `parent_id` must not be in the tag's own subtree."""
    connection.execute(update(tags).where(tags.c.id == tag_id), convert_to_columns(fields))
    if "parent_id" in fields:
        subtree_query = select(ancestry.c.tag_id).where(ancestry.c.ancestor_id == tag_id)
        rebuild_ancestry(connection, connection.scalars(subtree_query).all())
    invalidate_tree_cache(connection)


def delete_tags(connection: Connection, tag_ids: list[int]) -> None:
    """Delete `tag_ids` and their assignments. `tag_ids` must include all their descendants."""
    connection.execute(delete(tags).where(is_in(tags.c.id, tag_ids)))
    connection.execute(delete(ancestry).where(is_in(ancestry.c.tag_id, tag_ids)))
    invalidate_tree_cache(connection)


def rebuild_ancestry(connection: Connection, tag_ids: Iterable[int] | None = None) -> None:
    """Recompute the `ancestry` rows of `tag_ids`, or of all tags, from `parent_id`."""
    if tag_ids is None:
        connection.execute(delete(ancestry))
        tag_ids = connection.scalars(select(tags.c.id)).all()
    tag_ids = list(tag_ids)
    connection.execute(delete(ancestry).where(is_in(ancestry.c.tag_id, tag_ids)))
    connection.exec_driver_sql(
        "INSERT INTO ancestry WITH RECURSIVE chain(tag_id, ancestor_id) AS ("
        " SELECT value, value FROM json_each(?)"
        " UNION SELECT tag_id, parent_id FROM chain JOIN tags ON id = ancestor_id"
        " WHERE parent_id IS NOT NULL) SELECT * FROM chain",
        (json.dumps(tag_ids),),
    )
    invalidate_tree_cache(connection)
