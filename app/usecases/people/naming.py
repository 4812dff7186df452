"""The user's decisions on faces. Each public function is one transaction and one undo step."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from app.catalog.change_set import ChangeSet
from app.catalog.faces.records import FaceRef
from app.catalog.faces.state import get_person_ids
from app.catalog.settings import read_settings
from app.catalog.tags.name_resolver import TagNameResolver
from app.catalog.tags.repository import load_tree
from app.catalog.tags.tree import Tag, TagTree, split_tag_path
from app.usecases.editing.vocabulary import merge_tags
from app.usecases.formatting import format_count
from app.usecases.library import Library
from engine.errors import TagwrightError
from engine.faces.records import PEOPLE_ROOT
lazy from app.catalog.faces.decisions import FaceEditor
lazy from app.catalog.faces.labeling import load_match_state


def name_faces(library: Library, refs: Sequence[FaceRef], person: int | str) -> ChangeSet:
    """Name `refs` and tag their photos. `person` is a tag id, or a name that may be new.

    A new name without a path goes under People. A box where no face was detected is kept as drawn.
    """
    with library.edit("") as step:
        editor = _create_editor(step.connection, refs)
        if not editor.refs:
            return ChangeSet()
        resolver = TagNameResolver(step.connection)
        tag = _resolve_person(resolver, person)
        named_count = editor.name_faces(tag.id)
        step.label = f"Name {format_count(named_count, 'face')} '{tag.name}'"
    messages = []
    if tag.id in resolver.created_ids:
        messages.append(f"Created the new tag '{resolver.tree.get_path(tag.id)}'.")
    if skipped_count := len(editor.refs) - named_count:
        messages.append(
            f"Skipped {format_count(skipped_count, 'face')}, since a person is in a photo once."
        )
    with library.catalog.read() as connection:
        model = load_match_state(connection).people.get(tag.id)
    if not (model and model.reference_ids):
        messages.append(
            f"To find '{tag.name}' in other photos, name a face that is larger, sharper or turned "
            "less."
        )
    return replace(step.changes, messages=tuple(messages))


def reject_faces(library: Library, refs: Sequence[FaceRef], tag_id: int) -> ChangeSet:
    """Record that `refs` are not the person `tag_id`. A face that had this name loses it."""
    with library.edit("") as step:
        editor, tree = _create_editor(step.connection, refs), load_tree(step.connection)
        tag = tree.resolve_tag(tag_id)
        if tag.id not in get_person_ids(step.connection):
            raise TagwrightError(f"No face has the name '{tree.get_path(tag.id)}'.")
        editor.reject_faces(tag.id)
        step.label = f"Reject '{tag.name}' for {format_count(len(editor.refs), 'face')}"
    return step.changes


def ignore_faces(library: Library, refs: Sequence[FaceRef]) -> ChangeSet:
    """Keep `refs` out of matches and groups. A face that had a name loses it."""
    with library.edit(f"Ignore {format_count(len(refs), 'face')}") as step:
        _create_editor(step.connection, refs).ignore_faces()
    return step.changes


def clear_faces(library: Library, refs: Sequence[FaceRef]) -> ChangeSet:
    """Delete the names, rejections and ignore marks that the user gave to `refs`."""
    with library.edit(f"Clear {format_count(len(refs), 'face')}") as step:
        _create_editor(step.connection, refs).clear_faces()
    return step.changes


def merge_people(library: Library, source_id: int, target_name: str) -> ChangeSet:
    """Give all faces and photos of the person `source_id` to the existing person `target_name`."""
    return merge_tags(library, [source_id], get_person_id(library, target_name))


def get_person_id(library: Library, name: str) -> int:
    """Return the id of the existing tag that `name_faces` would use for `name`."""
    with library.catalog.read() as connection:
        tree = load_tree(connection)
    return (_find_person(tree, name) or tree.resolve_tag(name)).id


def check_faces_enabled(connection: Connection) -> None:
    if not read_settings(connection).faces:
        raise TagwrightError(
            "Face recognition is off. Run 'tagwright settings --faces', and then 'tagwright tag'."
        )


def _create_editor(connection: Connection, refs: Sequence[FaceRef]) -> FaceEditor:
    check_faces_enabled(connection)
    return FaceEditor(connection, refs)


def _find_person(tree: TagTree, person: int | str) -> Tag | None:
    """Return the tag with the id or name `person`. A name never means a built-in tag."""
    if isinstance(person, int):
        return tree.resolve_tag(person)
    levels = split_tag_path(person)
    tags = [tag for tag in tree.find_candidates(levels) if not tag.built_in]
    if len(tags) > 1:
        # `find_tag` raises the error for an ambiguous name.
        return tree.find_by_levels((PEOPLE_ROOT, *levels)) or tree.find_tag(person)
    return tags[0] if tags else tree.find_by_levels((PEOPLE_ROOT, *levels))


def _resolve_person(resolver: TagNameResolver, person: int | str) -> Tag:
    if not (tag := _find_person(resolver.tree, person)):
        path = str(person) if "|" in str(person) else f"{PEOPLE_ROOT}|{person}"
        tag_id = resolver.resolve_typed_name(path)
        tag = resolver.tree[tag_id]
    if tag.built_in:
        raise TagwrightError(
            f"'{resolver.tree.get_path(tag.id)}' is a built-in tag, not a person. "
            f"Use a name such as '{PEOPLE_ROOT}|{tag.name}'."
        )
    return tag
