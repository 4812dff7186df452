"""Synchronize the catalog's built-in tags with the vocabulary file."""

import json

from sqlalchemy import Connection, select

from app.catalog.database.bulk_sql import fetch_mapping, insert_rows
from app.catalog.schema import decisions, file_keywords, former_keys, tags
from app.catalog.settings import write_value
from app.catalog.tags.concepts import CONCEPTS_KEY, build_concepts
from app.catalog.tags.repository import (
    delete_tags,
    get_used_tag_ids,
    invalidate_tree_cache,
    load_tree,
    rebuild_ancestry,
    update_tag,
)
from app.catalog.tags.tree import TagTree, normalize_name
from app.catalog.tags.tree_repair import repair_tag_tree
from engine.vocabulary import VocabularyEntry, casefold_name


def sync_vocabulary(connection: Connection, entries: list[VocabularyEntry]) -> None:
    """Add, update and remove built-in tags to match `entries`. Pinned names and parents stay."""
    write_value(connection, CONCEPTS_KEY, build_concepts(entries))
    invalidate_tree_cache(connection)
    tree = load_tree(connection)
    _insert_new_tags(connection, tree, entries)
    ids_by_key = fetch_mapping(connection, select(former_keys))
    ids_by_key |= fetch_mapping(connection, select(tags.c.key, tags.c.id))
    parent_updates = []
    for entry in entries:
        tag_id = ids_by_key.get(entry.spec.key)
        existing = tree[tag_id] if tag_id is not None and tag_id in tree else None
        if tag_id is None or (existing and existing.key != entry.spec.key):
            continue
        if existing:
            is_requested = existing.user_defined and existing.suggestable
            updated = existing._replace(
                built_in=True, suggestable=is_requested or not entry.is_heading
            )
            if not existing.name_pinned:
                name = normalize_name(entry.path[-1])
                updated = updated._replace(name=name, synonyms=entry.synonyms)
            if updated != existing:
                update_tag(connection, tag_id, **updated.diff_fields(existing))
        if not (existing and existing.parent_pinned):
            ancestor_keys = map(casefold_name, reversed(entry.path[:-1]))
            parent_id = next(filter(None, map(ids_by_key.get, ancestor_keys)), None)
            parent_updates.append((parent_id, tag_id))
    if parent_updates:
        connection.exec_driver_sql("UPDATE tags SET parent_id = ? WHERE id = ?", parent_updates)
    repair_tag_tree(connection)
    _remove_obsolete_tags(connection, {entry.spec.key for entry in entries})
    rebuild_ancestry(connection)


def _insert_new_tags(connection: Connection, tree: TagTree, entries: list[VocabularyEntry]) -> None:
    rows = []
    for entry in entries:
        key, name = entry.spec.key, normalize_name(entry.path[-1])
        if key in tree.ids_by_key or key in tree.former_keys:
            continue
        matches = [
            tag for tag in tree.find_by_name(name) if tree.is_compatible_parent(key, tag.parent_id)
        ]
        if len(matches) == 1:
            # The user's tag predates the entry, so alias the key to it instead of duplicating it.
            insert_rows(connection, former_keys, ("key", "tag_id"), [(key, matches[0].id)])
            if not entry.is_heading:
                update_tag(connection, matches[0].id, suggestable=True)
        else:
            rows.append((key, name, json.dumps(entry.synonyms), True, not entry.is_heading))
    insert_rows(connection, tags, ("key", "name", "synonyms", "built_in", "suggestable"), rows)


def _remove_obsolete_tags(connection: Connection, current_keys: set[str]) -> None:
    """Delete built-in tags that are not in `current_keys`. Those in use become user-defined."""
    tree = load_tree(connection)
    obsolete_ids = {tag.id for tag in tree if tag.built_in and tag.key not in current_keys}
    if not obsolete_ids:
        return
    used_ids = get_used_tag_ids(connection, obsolete_ids, (decisions, file_keywords))
    used_ids |= {
        tag.id
        for tag in tree
        if tag.id not in obsolete_ids or tag.user_defined or tag.name_pinned or tag.parent_pinned
    }
    retained_ids = used_ids.union(*map(tree.get_ancestor_ids, used_ids))
    delete_tags(connection, list(obsolete_ids - retained_ids))
    for tag_id in obsolete_ids & retained_ids:
        tag = tree[tag_id]
        prompt = tag.prompt or (tag.key if tag.suggestable else None)
        update_tag(connection, tag_id, built_in=False, user_defined=True, prompt=prompt)
