"""Rename, move, merge and delete tags, and record their former names."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, update

from app.catalog.database.bulk_sql import insert_rows
from app.catalog.photo_tables import TAG_ASSIGNMENT_TABLES
from app.catalog.schema import former_keys, former_names
from app.catalog.tags.repository import (
    delete_tags,
    get_used_tag_ids,
    invalidate_tree_cache,
    load_tree,
    update_tag,
)
from app.catalog.tags.tree import MAX_TAG_DEPTH, Tag, TagTree, casefold_path, normalize_synonyms
from engine.errors import TagwrightError
from engine.vocabulary import casefold_name


def move_tag(connection: Connection, tag: Tag, parent_id: int | None, name: str) -> None:
    """Give `tag` a new `name`, a new `parent_id`, or both."""
    tree = load_tree(connection)
    if parent_id is not None:
        subtree_ids = tree.get_subtree_ids(tag.id)
        if parent_id in subtree_ids:
            raise TagwrightError(
                f"'{tree.get_path(tag.id)}' cannot be moved under '{tree.get_path(parent_id)}', "
                "because a tag cannot be inside itself."
            )
        _validate_depth(tree, tag.id, len(tree.get_levels(parent_id)) + 1)
    if (sibling := tree.get_child(parent_id, name)) and sibling.id != tag.id:
        raise TagwrightError(
            f"There is already a tag '{tree.get_path(sibling.id)}'. "
            "Merge the two, or use another name."
        )
    updated = tag
    if name != tag.name:
        _record_former_leaf_name(connection, tree, tag, tag.id)
        synonyms = normalize_synonyms(name, tag.synonyms)
        updated = updated._replace(name=name, synonyms=synonyms, name_pinned=True)
    if parent_id != tag.parent_id:
        updated = updated._replace(parent_id=parent_id, parent_pinned=True)
    if updated != tag:
        _record_former_paths(connection, tree, tag.id)
        update_tag(connection, tag.id, **updated.diff_fields(tag))


def set_synonyms(connection: Connection, tag: Tag, synonyms: Iterable[str]) -> None:
    normalized = normalize_synonyms(tag.name, synonyms)
    if normalized != tag.synonyms:
        update_tag(connection, tag.id, synonyms=normalized, name_pinned=True)


def delete_subtrees(connection: Connection, tag_ids: Sequence[int]) -> None:
    """Delete `tag_ids` with their descendants, so that file keywords do not recreate them."""
    tree = load_tree(connection)
    ordered_ids = list(
        dict.fromkeys(tag_id for root_id in tag_ids for tag_id in tree.get_subtree_ids(root_id))
    )
    deleted_ids = set(ordered_ids)
    # An unused built-in tag was never written to a sidecar, so a file that has it is not stale.
    used_ids = get_used_tag_ids(connection, ordered_ids, TAG_ASSIGNMENT_TABLES)
    used_ids |= {tag_id for tag_id in ordered_ids if tree[tag_id].user_defined}
    former_paths: list[str] = []
    for tag_id in deleted_ids & used_ids.union(*map(tree.get_ancestor_ids, used_ids)):
        former_paths.append(casefold_path(tree.get_levels(tag_id)))
        # A flat keyword may refer to this tag by any of these names, unless another tag has it.
        for name in (tree[tag_id].name, *tree[tag_id].synonyms):
            candidates = tree.find_candidates([name], is_keyword=True)
            if candidates and all(candidate.id in deleted_ids for candidate in candidates):
                former_paths.append(casefold_name(name))
    insert_rows(connection, former_names, ("path",), [(path,) for path in former_paths], "REPLACE")
    key_rows = [(tree[tag_id].key,) for tag_id in ordered_ids]
    insert_rows(connection, former_keys, ("key",), key_rows, "REPLACE")
    delete_tags(connection, ordered_ids)


def merge_tags(connection: Connection, source_id: int, target_id: int) -> None:
    """Move the source's photos, children and names to the target. Same-named children merge too."""
    tree = load_tree(connection)
    if target_id in tree.get_subtree_ids(source_id):
        raise TagwrightError(
            f"'{tree.get_path(source_id)}' cannot be merged into '{tree.get_path(target_id)}', "
            "which is the same tag or is inside it."
        )
    _validate_depth(tree, source_id, len(tree.get_levels(target_id)))
    _record_former_paths(connection, tree, source_id)
    _record_former_leaf_name(connection, tree, tree[source_id], target_id)
    pairs = [(tree[source_id], tree[target_id])]
    for source, target in pairs:
        for child in tree.get_children(source.id):
            target_child = tree.get_child(target.id, child.name)
            if target_child and target_child.id != source_id:
                pairs.append((child, target_child))
            else:
                update_tag(connection, child.id, parent_id=target.id, parent_pinned=True)
    for source, target in reversed(pairs):
        merge_leaf_tag(connection, source, target)


def merge_leaf_tag(connection: Connection, source: Tag, target: Tag) -> None:
    """Replace `source`, which must have no children, with `target`."""
    # The merged tag is the union of the two, so a positive for one overrides a negative for the
    # other. That includes a file keyword, which the negative would otherwise remove from its XMP.
    for negative_tag_id, keyword_tag_id in ((source.id, target.id), (target.id, source.id)):
        connection.exec_driver_sql(
            "DELETE FROM decisions WHERE tag_id = ?1 AND NOT yes AND photo_id IN ("
            "SELECT coalesce(primary_id, id) FROM file_keywords JOIN photos ON id = photo_id "
            "WHERE tag_id = ?2 EXCEPT SELECT photo_id FROM decisions WHERE tag_id = ?2)",
            (negative_tag_id, keyword_tag_id),
        )
    for statement in (
        "INSERT INTO decisions SELECT photo_id, ?2, yes, made_ms, asked FROM decisions "
        "WHERE tag_id = ?1 "
        "ON CONFLICT (photo_id, tag_id) DO UPDATE SET yes = 1 WHERE excluded.yes > yes",
        "INSERT OR IGNORE INTO file_keywords SELECT photo_id, ?2, in_sidecar FROM file_keywords "
        "WHERE tag_id = ?1",
        "UPDATE face_decisions SET tag_id = ?2 WHERE tag_id = ?1",
        "UPDATE OR IGNORE face_rejections SET tag_id = ?2 WHERE tag_id = ?1",
        "UPDATE OR IGNORE file_faces SET tag_id = ?2 WHERE tag_id = ?1",
        "INSERT INTO suggestions SELECT photo_id, ?2, score FROM suggestions WHERE tag_id = ?1 "
        "ON CONFLICT (photo_id, tag_id) DO UPDATE SET score = excluded.score "
        "WHERE excluded.score > score",
    ):
        connection.exec_driver_sql(statement, (source.id, target.id))
    for table in (former_names, former_keys):
        connection.execute(update(table).where(table.c.tag_id == source.id), {"tag_id": target.id})
    insert_rows(connection, former_keys, ("key", "tag_id"), [(source.key, target.id)], "REPLACE")
    delete_tags(connection, [source.id])
    update_tag(
        connection,
        target.id,
        synonyms=normalize_synonyms(target.name, (*target.synonyms, source.name, *source.synonyms)),
        name_pinned=True,
        user_defined=source.user_defined or target.user_defined,
        suggestable=source.suggestable or target.suggestable,
        prompt=target.prompt or (None if target.built_in else source.prompt),
    )


def _validate_depth(tree: TagTree, root_id: int, root_depth: int) -> None:
    """Raise if the subtree of `root_id` would be too deep with its root at level `root_depth`."""
    deepest_id = tree.get_subtree_ids(root_id)[-1]
    height = len(tree.get_levels(deepest_id)) - len(tree.get_levels(root_id))
    if root_depth + height > MAX_TAG_DEPTH:
        raise TagwrightError(f"Tags cannot be more than {MAX_TAG_DEPTH} levels deep.")


def _record_former_paths(connection: Connection, tree: TagTree, root_id: int) -> None:
    rows = [
        (casefold_path(tree.get_levels(tag_id)), tag_id) for tag_id in tree.get_subtree_ids(root_id)
    ]
    insert_rows(connection, former_names, ("path", "tag_id"), rows, "REPLACE")
    invalidate_tree_cache(connection)


def _record_former_leaf_name(
    connection: Connection, tree: TagTree, tag: Tag, successor_id: int
) -> None:
    """Record the name of `tag` if it is unambiguous: files also store tags as flat keywords."""
    if tree.find_candidates([tag.name]) == [tag]:
        row = (casefold_name(tag.name), successor_id)
        insert_rows(connection, former_names, ("path", "tag_id"), [row], "REPLACE")
