"""Separate the user's tags from the built-in tags that release 0.1.0 moved or renamed for them."""

from sqlalchemy import Connection, update

from app.catalog.schema import suggestions
from app.catalog.tags.concepts import are_parents_compatible
from app.catalog.tags.name_resolver import generate_tag_key
from app.catalog.tags.repository import load_tree, update_tag
from app.catalog.tags.tree import Tag, TagTree
from app.catalog.tags.vocabulary_sync import sync_vocabulary
from engine.vocabulary import VocabularyEntry, casefold_name


def separate_user_tags(connection: Connection, entries: list[VocabularyEntry]) -> dict[str, Tag]:
    """Split each conflated tag in two. Return the user's tags by their former, built-in key.

    The row keeps its id, path, decisions, keywords and undo history, and becomes user-defined. The
    built-in tag is created again from `entries`, and takes the suggestions.
    """
    sync_vocabulary(connection, entries)
    tree = load_tree(connection)
    concepts = tree.concepts
    former_paths: dict[int | None, list[str]] = {}
    for path, tag_id in tree.former_names.items():
        former_paths.setdefault(tag_id, []).append(path)
    conflated_tags = [
        tag
        for tag in tree
        if tag.built_in
        and tag.key in concepts
        and (
            _has_adopted_synonym(tree, tag)
            or _has_adopted_parent(tree, tag, former_paths.get(tag.id, []))
        )
    ]
    for tag in conflated_tags:
        concept_names = {tag.key, *concepts[tag.key].synonyms}
        update_tag(
            connection,
            tag.id,
            key=generate_tag_key(tree, tree.get_levels(tag.id)),
            synonyms=[name for name in tag.synonyms if casefold_name(name) not in concept_names],
            built_in=False,
            user_defined=True,
            name_pinned=True,
            parent_pinned=True,
            suggestable=tag.suggestable and tag.prompt is not None,
        )
    sync_vocabulary(connection, entries)
    repaired_tree = load_tree(connection)
    for tag in conflated_tags:
        built_in_id = repaired_tree.ids_by_key[tag.key]
        options = {"threshold": tag.threshold, "never_suggest": tag.never_suggest}
        update_tag(connection, built_in_id, **options)
        # A description replaces the vocabulary's prompts, so its scores belong to the user's tag.
        if tag.prompt is None:
            statement = update(suggestions).where(suggestions.c.tag_id == tag.id)
            connection.execute(statement, {"tag_id": built_in_id})
    return {tag.key: repaired_tree[tag.id] for tag in conflated_tags}


def _has_adopted_synonym(tree: TagTree, tag: Tag) -> bool:
    """Return whether a keyword renamed `tag`. Unlike `tags rename`, it kept the old name too."""
    return (
        tree.is_built_in_synonym(tag, tag.name)
        and tag.key in map(casefold_name, tag.synonyms)
        and tree.former_names.get(tag.key) != tag.id
    )


def _has_adopted_parent(tree: TagTree, tag: Tag, paths: list[str]) -> bool:
    """Return whether a keyword moved `tag` to an incompatible parent. `paths` are its former ones.

    Unlike a keyword, moving the tag or an ancestor records the compatible path that it had before.
    """
    if not tag.parent_pinned or tree.is_compatible_parent(tag.key, tag.parent_id):
        return False
    own_names = {tag.key, casefold_name(tag.name)}
    for *parent_names, name in (path.split("|") for path in paths):
        if name in own_names and are_parents_compatible(tree.concepts, tag.key, parent_names):
            return False
    return True
