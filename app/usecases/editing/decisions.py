"""The user's decisions on photos. Each public function is one transaction and one undo step.

A decision is True (positive), False (negative) or None (cleared). A tag is an id or a name.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched
from typing import Literal

from sqlalchemy import Connection

from app.catalog.assignments.bulk_edits import count_assigned_photos, delete_photo_suggestions
from app.catalog.assignments.decisions import set_decisions, set_reviewed
from app.catalog.assignments.precedence import PhotoTags, Source, get_photo_tags
from app.catalog.change_set import ChangeSet
from app.catalog.tags.name_resolver import TagNameResolver
from app.catalog.tags.repository import load_tree
from app.usecases.editing.metadata import FieldEdits, apply_field_edits
from app.usecases.formatting import format_count, format_tag_list
from app.usecases.library import Library
from engine.errors import TagwrightError

type TagRefs = Sequence[int | str]
type DecisionsByTag = dict[int, bool | None]
type TagState = Literal["person", "model", "rejected"]

#: The number of photos whose tags are in memory at once.
BATCH_SIZE = 5000
_UNDO_LABEL_WORDS = {True: ("Add", "to"), False: ("Reject", "on"), None: ("Clear", "on")}


def edit_tags(
    library: Library,
    photo_ids: Sequence[int],
    add: TagRefs = (),
    reject: TagRefs = (),
    clear: TagRefs = (),
    *,
    confirm: bool = False,
    reviewed: bool | None = None,
    delete_suggestions: bool = False,
    fields: FieldEdits | None = None,
) -> ChangeSet:
    """Record positives for `add` and negatives for `reject`, and delete the decisions of `clear`.

    Then apply `confirm`, `reviewed` and `delete_suggestions`, which act as `confirm_tags`,
    `mark_reviewed` and `clear_suggestions`, and `fields` as `edit_metadata` does.
    """
    sorted_ids = sorted(photo_ids)
    with library.edit("") as step:
        connection = step.connection
        resolver = TagNameResolver(connection)
        decisions: DecisionsByTag = {}
        for decision, tags in ((True, add), (False, reject), (None, clear)):
            for tag in tags:
                tag_id = _resolve_tag_id(resolver, tag, decision)
                if decisions.setdefault(tag_id, decision) != decision:
                    raise TagwrightError(
                        f"'{resolver.tree.get_short_name(tag_id)}' is given twice, with different "
                        "decisions. Add it, reject it or clear it."
                    )
        rows = (
            (photo_id, tag_id, decision)
            for photo_id in sorted_ids
            for tag_id, decision in decisions.items()
        )
        set_decisions(connection, rows)
        if confirm or reviewed:
            _confirm_suggestions(connection, sorted_ids, None)
        if reviewed is not None:
            set_reviewed(connection, sorted_ids, reviewed)
        if delete_suggestions:
            delete_photo_suggestions(connection, sorted_ids)
        if fields:
            apply_field_edits(connection, sorted_ids, fields)
        is_compound = confirm or delete_suggestions or reviewed is not None or fields
        step.label = _format_undo_label(
            connection, {} if is_compound else decisions, len(sorted_ids)
        )
        messages = [
            f"Created the new tag '{resolver.tree.get_path(tag_id)}'."
            for tag_id in resolver.created_ids
        ]
        messages += _explain_remaining_tags(connection, sorted_ids, decisions)
    return replace(step.changes, messages=tuple(messages))


def change_decision(
    library: Library,
    photo_ids: Sequence[int],
    tag_id: int,
    current_state: TagState,
    decision: bool | None,
) -> ChangeSet:
    """Record `decision` on those of `photo_ids` where `tag_id` is in `current_state`.

    A descendant counts as the tag itself, except in the state "rejected".
    """
    with library.edit("") as step:
        connection = step.connection
        tree = load_tree(connection)
        subtree_ids = set(tree.get_subtree_ids(tree.resolve_tag(tag_id).id))
        matching_ids = [
            photo_id
            for photo_id, photo_tags in _iter_photo_tags(connection, photo_ids)
            if _is_in_state(photo_tags, tag_id, subtree_ids, current_state)
        ]
        set_decisions(connection, ((photo_id, tag_id, decision) for photo_id in matching_ids))
        step.label = _format_undo_label(connection, {tag_id: decision}, len(matching_ids))
        messages = tuple(_explain_remaining_tags(connection, matching_ids, {tag_id: decision}))
    return replace(step.changes, messages=messages)


def confirm_tags(
    library: Library, photo_ids: Sequence[int], tag_ids: Sequence[int] | None = None
) -> ChangeSet:
    """Record positives for the visible suggestions of `tag_ids`, or of all tags if None."""
    label = f"Confirm the suggestions of {format_count(len(photo_ids), 'photo')}"
    with library.edit(label) as step:
        _confirm_suggestions(step.connection, photo_ids, tag_ids)
    return step.changes


def mark_reviewed(library: Library, photo_ids: Sequence[int], reviewed: bool = True) -> ChangeSet:
    """Set the reviewed flag. Setting it also confirms the visible suggestions.

    Training treats the user's other tags as negatives on a reviewed photo.
    """
    state = "fully tagged" if reviewed else "not fully tagged"
    with library.edit(f"Mark {format_count(len(photo_ids), 'photo')} as {state}") as step:
        if reviewed:
            _confirm_suggestions(step.connection, photo_ids, None)
        set_reviewed(step.connection, photo_ids, reviewed)
    return step.changes


def clear_suggestions(library: Library, photo_ids: Sequence[int] | None = None) -> ChangeSet:
    """Delete the suggestions of `photo_ids` (None: all photos) until they are tagged again."""
    scope = "all photos" if photo_ids is None else format_count(len(photo_ids), "photo")
    with library.edit(f"Clear the suggestions of {scope}") as step:
        delete_photo_suggestions(step.connection, photo_ids)
    return step.changes


def _resolve_tag_id(resolver: TagNameResolver, tag: int | str, decision: bool | None) -> int:
    """Resolve `tag`. Only a positive makes a built-in tag user-defined; None creates no tag."""
    if isinstance(tag, int) or decision is None or (not decision and resolver.tree.find_tag(tag)):
        return resolver.tree.resolve_tag(tag).id
    return resolver.resolve_typed_name(tag)


def _is_in_state(
    photo_tags: PhotoTags, tag_id: int, subtree_ids: set[int], state: TagState
) -> bool:
    if state == "rejected":
        return tag_id in photo_tags.rejected
    sources = {tag.source for tag in photo_tags.tags if tag.tag_id in subtree_ids}
    return sources == {"model"} if state == "model" else bool(sources - {"model"})


def _format_undo_label(connection: Connection, decisions: DecisionsByTag, photo_count: int) -> str:
    photos_text = format_count(photo_count, "photo")
    if len(distinct_decisions := set(decisions.values())) != 1:
        return f"Edit the tags of {photos_text}"
    verb, preposition = _UNDO_LABEL_WORDS[distinct_decisions.pop()]
    tree = load_tree(connection)
    names = [tree[tag_id].name for tag_id in decisions]
    return f"{verb} {format_tag_list(names)} {preposition} {photos_text}"


def _explain_remaining_tags(
    connection: Connection, photo_ids: Sequence[int], decisions: DecisionsByTag
) -> Iterator[str]:
    """Yield a message for each rejected or cleared tag that still matches some of `photo_ids`."""
    tree = load_tree(connection)
    source: Source
    for tag_id, decision in decisions.items():
        if decision:
            continue
        if decision is None:
            source, reason = "file", "it is a keyword in the file. Reject it instead"
            tag_ids = [tag_id]
        else:
            source, reason = "user", "you added a tag inside it"
            tag_ids = [other for other in tree.get_subtree_ids(tag_id) if other != tag_id]
        if tag_ids and (count := count_assigned_photos(connection, photo_ids, tag_ids, source)):
            name = tree.get_short_name(tag_id)
            yield f"'{name}' stays on {format_count(count, 'photo')}, since {reason}."


def _confirm_suggestions(
    connection: Connection, photo_ids: Sequence[int], tag_ids: Sequence[int] | None
) -> None:
    rows = [
        (photo_id, tag.tag_id, True)
        for photo_id, photo_tags in _iter_photo_tags(connection, photo_ids)
        for tag in photo_tags.tags
        if tag.source == "model" and (tag_ids is None or tag.tag_id in tag_ids)
    ]
    set_decisions(connection, rows)


def _iter_photo_tags(
    connection: Connection, photo_ids: Sequence[int]
) -> Iterator[tuple[int, PhotoTags]]:
    for batch in batched(sorted(photo_ids), BATCH_SIZE, strict=False):
        yield from get_photo_tags(connection, batch).items()
