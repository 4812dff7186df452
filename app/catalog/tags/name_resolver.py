"""Resolve typed names, imported names and file keywords to tags, creating missing ones.

A path is a built-in tag only if it has that tag's name, and no parent or only compatible ones.
"""

import enum
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from sqlalchemy import Connection, delete

from app.catalog.schema import former_names
from app.catalog.tags.repository import insert_tag, load_tree, update_tag
from app.catalog.tags.tree import (
    InvalidTagNameError,
    Tag,
    TagTree,
    casefold_path,
    normalize_synonyms,
    parse_single_name,
    split_tag_path,
)
from engine.vocabulary import casefold_name


class Tombstone(enum.Enum):
    DELETED = enum.auto()


#: The result of resolving a keyword whose tag the user deleted.
DELETED: Literal[Tombstone.DELETED] = Tombstone.DELETED
type NameOrigin = Literal["typing", "import", "keyword"]


def generate_tag_key(tree: TagTree, levels: Sequence[str]) -> str:
    """Return an unused key for a new tag at `levels`. Unlike vocabulary keys, it contains `|`."""
    key = base_key = "|" + casefold_path(levels)
    suffix = 1
    # A deleted tag's key is never reused: a model may have been trained on its old meaning.
    while key in tree.ids_by_key or key in tree.former_keys:
        suffix += 1
        key = f"{base_key}||{suffix}"
    return key


def normalize_keyword(levels: Sequence[str]) -> tuple[str, ...]:
    """Return a file keyword's `levels` as valid tag names, or () if the keyword is invalid."""
    try:
        names = "|".join(levels).split("|")
        return split_tag_path("|".join(name for name in names if name.strip()))
    except InvalidTagNameError:
        return ()


def resolve_keyword(
    tree: TagTree, levels: Sequence[str]
) -> int | Literal[Tombstone.DELETED] | None:
    """Return the id of the tag for a file keyword, `DELETED`, or None if it needs a new tag."""
    if not (levels := normalize_keyword(levels)):
        return None
    if exact_match := tree.find_by_levels(levels):
        return exact_match.id
    if (path := casefold_path(levels)) in tree.former_names:
        successor_id = tree.former_names[path]
        return DELETED if successor_id is None else successor_id
    candidates = tree.find_candidates(levels, is_keyword=True) if len(levels) == 1 else []
    if len(candidates) > 1:
        # A flat keyword keeps meaning the built-in tag after the user creates `People|Rose`.
        candidates = [tag for tag in candidates if tag.built_in]
    return candidates[0].id if len(candidates) == 1 else None


def get_successor_ids(tree: TagTree, levels: Sequence[str]) -> list[int | None]:
    """Return the successor of each prefix of `levels` that is a former path; None if deleted."""
    if not tree.former_names:
        return []
    prefixes = (casefold_path(levels[: depth + 1]) for depth in range(len(levels)))
    return [tree.former_names[prefix] for prefix in prefixes if prefix in tree.former_names]


class TagNameResolver:
    """Resolves names to tag ids and creates missing tags. Valid for one write transaction."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.tree = load_tree(connection)
        self.changed = False
        self.created_ids: list[int] = []
        self._import_cache: dict[tuple[str, bool], int] = {}
        self._keyword_cache: dict[tuple[str, ...], int | None] = {}

    def resolve_typed_name(self, name: str) -> int:
        """Resolve a `name` that the user typed. A matching tag is never renamed or moved."""
        tag = self.tree.find_tag(name)
        if tag is None:
            tag = self._create_path(split_tag_path(name), "typing")
        return self._update_tag(tag, user_defined=True).id

    def resolve_imported_name(self, name: str, full_path: bool = False) -> int:
        """Resolve a `name` from an import. With `full_path`, one level means a top-level tag."""
        if (name, full_path) not in self._import_cache:
            self._import_cache[name, full_path] = self._import_tag(name, full_path).id
        return self._import_cache[name, full_path]

    def _import_tag(self, name: str, full_path: bool) -> Tag:
        levels = split_tag_path(name)
        if len(levels) == 1 and full_path:
            tag = self.tree.find_by_levels(levels) or self._find_movable_tag(levels[0], None)
        else:
            tag = None if full_path else self.tree.find_tag(name)
        if tag:
            return self._update_tag(tag, user_defined=True)
        return self._create_path(levels, "import")

    def import_keyword_list_entry(
        self, levels: Sequence[str], synonyms: Iterable[str], exported: bool
    ) -> None:
        """Create or update the tag at `levels`, which is an exact path even at the top level."""
        levels = [parse_single_name(level) for level in levels]
        tag = self.tree.find_by_levels(levels) or self._create_path(
            levels, "import", pin_top_level=True
        )
        synonyms = normalize_synonyms(tag.name, (*tag.synonyms, *synonyms))
        self._update_tag(
            tag,
            synonyms=synonyms,
            name_pinned=tag.name_pinned or synonyms != tag.synonyms,
            exported=tag.exported and exported,
        )

    def resolve_file_keyword(self, levels: Sequence[str]) -> int | None:
        """Resolve a keyword of a photo or sidecar. Return None if it is invalid or was deleted."""
        if (cache_key := tuple(levels)) not in self._keyword_cache:
            self._keyword_cache[cache_key] = self._import_keyword(normalize_keyword(levels))
        return self._keyword_cache[cache_key]

    def _import_keyword(self, levels: tuple[str, ...]) -> int | None:
        tag_id = resolve_keyword(self.tree, levels)
        if tag_id is DELETED or not levels:
            return None
        if tag_id is None:
            # A new keyword under a renamed or deleted parent must not recreate that parent.
            for depth in range(len(levels) - 1, 0, -1):
                if self.tree.find_by_levels(levels[:depth]):
                    break
                if (prefix := casefold_path(levels[:depth])) in self.tree.former_names:
                    successor_id = self.tree.former_names[prefix]
                    parent_levels = self.tree.get_levels(successor_id) if successor_id else ()
                    return self._import_keyword((*parent_levels, *levels[depth:]))
        elif not self.tree.find_by_levels(levels):
            return self._update_tag(self.tree[tag_id], user_defined=True).id
        return self._create_path(levels, "keyword").id

    def _create_path(
        self, levels: Sequence[str], origin: NameOrigin, pin_top_level: bool = False
    ) -> Tag:
        """Return the tag at `levels`, reusing matching built-in tags and creating the others."""
        pins_parent = pin_top_level or len(levels) > 1
        parent: Tag | None = None
        for depth, name in enumerate(levels):
            parent_id = parent.id if parent else None
            tag = self.tree.get_child(parent_id, name)
            if tag is None and origin == "typing" and depth < len(levels) - 1:
                matches = self.tree.find_candidates(levels[: depth + 1])
                if len(matches) == 1 and casefold_name(matches[0].name) == casefold_name(name):
                    tag = matches[0]
            if tag is None and pins_parent and (movable := self._find_movable_tag(name, parent_id)):
                tag = self._update_tag(movable, parent_id=parent_id, parent_pinned=True)
            if tag is None:
                tag = self._create_tag(name, parent_id, undelete=origin != "keyword")
            elif origin != "typing":
                parent_pinned = tag.parent_pinned or pins_parent
                tag = self._update_tag(tag, user_defined=True, parent_pinned=parent_pinned)
            parent = tag
        assert parent
        return parent

    def _find_movable_tag(self, name: str, parent_id: int | None) -> Tag | None:
        """Return the unpinned built-in tag called `name`, if `parent_id` is compatible with it."""
        path_ids = [parent_id, *self.tree.get_ancestor_ids(parent_id)] if parent_id else []
        for tag in self.tree.find_by_name(name):
            is_movable = tag.built_in and not tag.parent_pinned and tag.id not in path_ids
            if is_movable and self.tree.is_compatible_parent(tag.key, parent_id):
                return tag
        return None

    def _create_tag(self, name: str, parent_id: int | None, undelete: bool) -> Tag:
        """Insert a tag. With `undelete` (a user's request), clear the record of its deletion."""
        self._copy_tree_on_write()
        levels = (*(self.tree.get_levels(parent_id) if parent_id else ()), name)
        split_tag_path("|".join(levels))  # Validates the total depth and length.
        key, casefolded_name = generate_tag_key(self.tree, levels), casefold_name(name)
        fields = {"user_defined": True, "name_pinned": True, "parent_pinned": True}
        # Recreating a deleted built-in tag restores the built-in tag.
        is_deleted_built_in = (
            casefolded_name in self.tree.former_keys
            and casefolded_name not in self.tree.ids_by_key
            and self.tree.is_compatible_parent(casefolded_name, parent_id)
        )
        if undelete and is_deleted_built_in:
            key = casefolded_name
            fields |= {"built_in": True, "suggestable": True}
        tag = insert_tag(self._connection, key=key, name=name, parent_id=parent_id, **fields)
        for path in {casefold_path(levels), casefolded_name} & self.tree.former_names.keys():
            if undelete and self.tree.former_names[path] is None:
                self._connection.execute(delete(former_names).where(former_names.c.path == path))
                del self.tree.former_names[path]
        self.tree.put_tag(tag)
        self.created_ids.append(tag.id)
        return tag

    def _update_tag(self, tag: Tag, **fields: Any) -> Tag:
        """Write those of `fields` that differ from `tag`, and return the updated tag."""
        changed = {name: value for name, value in fields.items() if getattr(tag, name) != value}
        if changed:
            self._copy_tree_on_write()
            update_tag(self._connection, tag.id, **changed)
            tag = tag._replace(**changed)
            self.tree.put_tag(tag)
        return tag

    def _copy_tree_on_write(self) -> None:
        """Replace the shared tree with a private copy before the first modification."""
        if not self.changed:
            self.tree, self.changed = self.tree.copy(), True
