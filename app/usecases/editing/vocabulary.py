"""Tag management. Each change is one undo step. A tag parameter is an id or a name."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from app.catalog.assignments.bulk_edits import delete_tag_suggestions
from app.catalog.change_set import ChangeSet
from app.catalog.tags import mutations
from app.catalog.tags.name_resolver import TagNameResolver
from app.catalog.tags.repository import load_tree, update_tag
from app.catalog.tags.tree import (
    Tag,
    normalize_name,
    parse_single_name,
)
from app.usecases.formatting import format_tag_list
from app.usecases.library import Library, get_vocabulary_path
from app.usecases.maintenance.settings import validate_confidence
from engine.errors import TagwrightError
from engine.vocabulary import VocabularyEntry, read_vocabulary

MAX_DESCRIPTION_LENGTH = 2000


def get_vocabulary_entries(library: Library) -> list[VocabularyEntry]:
    return read_vocabulary(get_vocabulary_path(library.directories))


def add_tag(
    library: Library,
    name: str,
    *,
    parent: int | str | None = None,
    description: str | None = None,
    synonyms: Sequence[str] = (),
) -> tuple[int, ChangeSet]:
    """Create a tag, or enable suggestions for an existing one. Return its id and the changes.

    The zero-shot prompt is `description`, or else the existing prompt or the tag's name.
    """
    with library.edit("") as step:
        connection = step.connection
        resolver = TagNameResolver(connection)
        if parent is not None:
            parent_id = _get_or_create_tag(resolver, parent)
            name = f"{resolver.tree.get_path(parent_id)}|{name}"
        tag_id = resolver.resolve_typed_name(name)
        tag = resolver.tree[tag_id]
        default_prompt = None if tag.built_in and tag.suggestable else tag.name
        prompt = _parse_description(description) or tag.prompt or default_prompt
        update_tag(connection, tag_id, prompt=prompt, suggestable=True, never_suggest=False)
        mutations.set_synonyms(connection, tag, (*tag.synonyms, *synonyms))
        step.label = f"Add the tag {tag.name}"
    messages: tuple[str, ...] = ()
    if tag_id not in resolver.created_ids:
        messages = (f"That is the existing tag '{resolver.tree.get_path(tag_id)}'.",)
    return tag_id, replace(step.changes, messages=messages)


def rename_tag(library: Library, tag: int | str, name: str) -> ChangeSet:
    """Rename `tag`, keeping what models have learned. If `name` is a path, also move the tag."""
    with library.edit("") as step:
        old_tag = load_tree(step.connection).resolve_tag(tag)
        parent_path, separator, leaf_name = name.rpartition("|")
        parent = parent_path if separator else old_tag.parent_id
        new_tag = _set_parent_and_name(step.connection, old_tag, parent, leaf_name)
        step.label = f"Rename {old_tag.name} to {new_tag.name}"
    return step.changes


def move_tag(library: Library, tag: int | str, parent: int | str | None) -> ChangeSet:
    """Move `tag` under `parent`, or to the top level if `parent` is None."""
    with library.edit("") as step:
        tree = load_tree(step.connection)
        moved_tag = tree.resolve_tag(tag)
        parent_tag = None if parent is None else tree.resolve_tag(parent)
        parent_id = parent_tag.id if parent_tag else None
        mutations.move_tag(step.connection, moved_tag, parent_id, moved_tag.name)
        destination = parent_tag.name if parent_tag else "the top level"
        step.label = f"Move {moved_tag.name} to {destination}"
    return step.changes


def merge_tags(library: Library, sources: Sequence[int | str], target: int | str) -> ChangeSet:
    """Move the photos and children of `sources` to `target`. Their names become its synonyms."""
    with library.edit("") as step:
        tree = load_tree(step.connection)
        source_tags = [tree.resolve_tag(source) for source in sources]
        target_tag = tree.resolve_tag(target)
        for tag in sorted(set(source_tags), key=lambda tag: -len(tree.get_ancestor_ids(tag.id))):
            if tag.id in load_tree(step.connection):
                mutations.merge_tags(step.connection, tag.id, target_tag.id)
        source_names = format_tag_list([tag.name for tag in source_tags])
        step.label = f"Merge {source_names} into {target_tag.name}"
    return step.changes


def delete_tags(library: Library, tags: Sequence[int | str]) -> ChangeSet:
    """Delete `tags` and their descendants. File keywords do not recreate them."""
    with library.edit("") as step:
        tree = load_tree(step.connection)
        deleted_tags = [tree.resolve_tag(tag) for tag in tags]
        mutations.delete_subtrees(step.connection, [tag.id for tag in deleted_tags])
        step.label = f"Delete {format_tag_list([tag.name for tag in deleted_tags])}"
        deleted_count = len(tree) - len(load_tree(step.connection))
        if descendant_count := deleted_count - len(set(deleted_tags)):
            step.label += f" and {descendant_count:,} more inside"
    return step.changes


def change_tag(library: Library, tag: int | str, **options: Any) -> ChangeSet:
    """Apply `options` to `tag`. A `description` or `threshold` of None restores the default.

    The options are `name`, `parent`, `synonyms`, `description`, `threshold`, `never_suggest`,
    `exported` and `suggestable`.
    """
    with library.edit("") as step:
        connection = step.connection
        old_tag = load_tree(connection).resolve_tag(tag)
        if {"name", "parent"} & options.keys():
            name = options.pop("name", old_tag.name)
            parent = options.pop("parent", old_tag.parent_id)
            old_tag = _set_parent_and_name(connection, old_tag, parent, name)
        if "synonyms" in options:
            mutations.set_synonyms(connection, old_tag, options.pop("synonyms"))
        if options.get("threshold") is not None:
            validate_confidence("threshold", options["threshold"])
        if "description" in options:
            default_prompt = old_tag.name if old_tag.prompt and not old_tag.built_in else None
            options["prompt"] = _parse_description(options.pop("description")) or default_prompt
            if options["prompt"] and options["prompt"] != old_tag.prompt:
                options.setdefault("suggestable", True)
        new_tag = old_tag._replace(**options)
        if new_tag.suggestable and not old_tag.suggestable:
            new_tag = new_tag._replace(prompt=new_tag.prompt or new_tag.name)
        elif old_tag.suggestable and not new_tag.suggestable:
            delete_tag_suggestions(connection, old_tag.id)
        if new_tag != old_tag:
            update_tag(connection, old_tag.id, **new_tag.diff_fields(old_tag))
        step.label = f"Change the tag {old_tag.name}"
    return step.changes


def _parse_description(description: str | None) -> str | None:
    """Return `description` as a normalized prompt, or None if it is blank."""
    if len(description or "") > MAX_DESCRIPTION_LENGTH:
        raise TagwrightError(f"A description can be at most {MAX_DESCRIPTION_LENGTH:,} characters.")
    return normalize_name(description or "") or None


def _set_parent_and_name(
    connection: Connection, tag: Tag, parent: int | str | None, name: str
) -> Tag:
    """Move and rename `tag`, creating `parent` if necessary. Return the updated tag."""
    parent_id = None if parent is None else _get_or_create_tag(TagNameResolver(connection), parent)
    current_tag = load_tree(connection)[tag.id]
    mutations.move_tag(connection, current_tag, parent_id, parse_single_name(name))
    return load_tree(connection)[tag.id]


def _get_or_create_tag(resolver: TagNameResolver, tag: int | str) -> int:
    if isinstance(tag, int):
        return resolver.tree.resolve_tag(tag).id
    existing_tag = resolver.tree.find_tag(tag)
    return existing_tag.id if existing_tag else resolver.resolve_typed_name(tag)
