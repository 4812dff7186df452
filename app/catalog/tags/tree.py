"""The in-memory tag tree: hierarchy, name normalization and name lookup."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple
lazy from difflib import get_close_matches

from app.catalog.tags.concepts import Concepts, get_compatible_parent_names
from engine.errors import TagwrightError
from engine.vocabulary import casefold_name

MAX_NAME_LENGTH = 500
MAX_TAG_DEPTH = 64


class InvalidTagNameError(TagwrightError):
    """A name or path is empty, too long or malformed."""


class UnknownTagError(TagwrightError):
    """No tag has the requested name or id."""


class AmbiguousTagError(TagwrightError):
    """Several tags match the requested name."""


class Tag(NamedTuple):
    id: int
    #: The immutable identifier by which models refer to the tag.
    key: str
    name: str
    parent_id: int | None = None
    synonyms: tuple[str, ...] = ()
    #: The user's description, which replaces the vocabulary's prompts for scoring.
    prompt: str | None = None
    threshold: float | None = None
    #: Defined by the vocabulary file.
    built_in: bool = False
    #: The user created, assigned or imported the tag, or has it as a file keyword.
    user_defined: bool = False
    #: The user set the name, so vocabulary updates no longer change it.
    name_pinned: bool = False
    #: The user or a file set the parent, so vocabulary updates no longer change it.
    parent_pinned: bool = False
    #: The model scores this tag.
    suggestable: bool = False
    never_suggest: bool = False
    exported: bool = True

    def diff_fields(self, other: Tag) -> dict[str, Any]:
        """Return this tag's values, by field name, for the fields that differ in `other`."""
        return {
            name: value for name, value in self._asdict().items() if getattr(other, name) != value
        }


def normalize_name(name: str) -> str:
    """Return the stored form of `name`: NFC, single spaces, and only characters valid in XML."""
    valid_characters = (
        character
        for character in " ".join(name.split())
        if unicodedata.category(character) not in ("Cc", "Cs") and character not in "\ufffe\uffff"
    )
    return unicodedata.normalize("NFC", " ".join("".join(valid_characters).split()))


def split_tag_path(path: str) -> tuple[str, ...]:
    """Split a `path` such as `Animals|Dog` into normalized levels, or raise if it is invalid."""
    if len(path) > MAX_NAME_LENGTH * MAX_TAG_DEPTH or path.count("|") >= MAX_TAG_DEPTH:
        raise InvalidTagNameError(
            f"The tag '{path[:40]}...' is too long, or over {MAX_TAG_DEPTH} levels deep."
        )
    levels = tuple(normalize_name(level) for level in path.split("|"))
    if not all(levels):
        raise InvalidTagNameError(
            f"'{path}' contains an empty name. Write levels as in 'Animals|Dog'."
        )
    if max(map(len, levels)) > MAX_NAME_LENGTH:
        raise InvalidTagNameError(
            f"The name '{path[:40]}...' is over {MAX_NAME_LENGTH} characters long."
        )
    return levels


def parse_single_name(name: str) -> str:
    """Normalize `name`, or raise if it is invalid or has more than one level."""
    first_level, *other_levels = split_tag_path(name)
    if other_levels:
        raise InvalidTagNameError(
            f"'{name}' contains '|', which separates levels and is not allowed in a name."
        )
    return first_level


def normalize_synonyms(name: str, synonyms: Iterable[str]) -> tuple[str, ...]:
    """Normalize `synonyms`, and drop blanks, duplicates and `name` itself."""
    unique: dict[str, str] = {}
    for synonym in map(parse_single_name, filter(str.strip, synonyms)):
        unique.setdefault(casefold_name(synonym), synonym)
    unique.pop(casefold_name(name), None)
    return tuple(unique.values())


def casefold_path(levels: Iterable[str]) -> str:
    return "|".join(map(casefold_name, levels))


class TagTree:
    """A snapshot of all tags that threads may share. Call `put_tag` only on a private `copy()`."""

    def __init__(
        self,
        tags: Iterable[Tag],
        former_names: dict[str, int | None],
        former_keys: dict[str, int | None],
        concepts: Concepts,
    ) -> None:
        """`former_names` and `former_keys` map to a successor's id, or to None after a deletion."""
        self.former_names = former_names
        self.former_keys = former_keys
        self.concepts = concepts
        #: Includes the keys of tags that were merged into others.
        self.ids_by_key = {key: tag_id for key, tag_id in former_keys.items() if tag_id is not None}
        self._tags: dict[int, Tag] = {}
        self._child_ids: dict[int | None, dict[str, int]] = {}
        self._ids_by_name: dict[str, list[int]] = {}
        self._ids_by_synonym: dict[str, list[int]] = {}
        for tag in tags:
            self.put_tag(tag)

    def copy(self) -> TagTree:
        return TagTree(self, dict(self.former_names), dict(self.former_keys), self.concepts)

    def put_tag(self, tag: Tag) -> None:
        """Insert `tag`, or replace the tag that has its id."""
        if previous := self._tags.get(tag.id):
            self._child_ids[previous.parent_id].pop(casefold_name(previous.name), None)
            self._ids_by_name[casefold_name(previous.name)].remove(previous.id)
            for synonym in previous.synonyms:
                self._ids_by_synonym[casefold_name(synonym)].remove(previous.id)
        casefolded_name = casefold_name(tag.name)
        self._tags[tag.id] = tag
        self.ids_by_key[tag.key] = tag.id
        self._child_ids.setdefault(tag.parent_id, {})[casefolded_name] = tag.id
        self._ids_by_name.setdefault(casefolded_name, []).append(tag.id)
        for synonym in tag.synonyms:
            self._ids_by_synonym.setdefault(casefold_name(synonym), []).append(tag.id)
        # Invalidate the cached properties.
        self.__dict__.pop("ancestor_sets", None)
        self.__dict__.pop("never_suggested_ids", None)

    def __getitem__(self, tag_id: int) -> Tag:
        return self._tags[tag_id]

    def __contains__(self, tag_id: object) -> bool:
        return tag_id in self._tags

    def __iter__(self) -> Iterator[Tag]:
        return iter(self._tags.values())

    def __len__(self) -> int:
        return len(self._tags)

    def get_children(self, parent_id: int | None) -> list[Tag]:
        """Return the children of `parent_id` sorted by name; for None, the top-level tags."""
        return [self[tag_id] for _, tag_id in sorted(self._child_ids.get(parent_id, {}).items())]

    def get_child(self, parent_id: int | None, name: str) -> Tag | None:
        child_id = self._child_ids.get(parent_id, {}).get(casefold_name(name))
        return None if child_id is None else self[child_id]

    def get_ancestor_ids(self, tag_id: int) -> list[int]:
        """Return the ancestors of `tag_id`, nearest first."""
        ancestor_ids = []
        while (parent_id := self._tags[tag_id].parent_id) is not None:
            ancestor_ids.append(parent_id)
            tag_id = parent_id
        return ancestor_ids

    @cached_property
    def ancestor_sets(self) -> dict[int, frozenset[int]]:
        """The ancestor ids of every tag, precomputed for loops over many photos."""
        return {tag_id: frozenset(self.get_ancestor_ids(tag_id)) for tag_id in self._tags}

    def get_subtree_ids(self, tag_id: int) -> list[int]:
        """Return `tag_id` and its descendants in breadth-first order."""
        subtree_ids = [tag_id]
        for parent_id in subtree_ids:
            subtree_ids.extend(self._child_ids.get(parent_id, {}).values())
        return subtree_ids

    @cached_property
    def never_suggested_ids(self) -> frozenset[int]:
        """The tags marked `never_suggest`, and their descendants."""
        return frozenset(
            tag_id for tag in self if tag.never_suggest for tag_id in self.get_subtree_ids(tag.id)
        )

    def get_levels(self, tag_id: int) -> tuple[str, ...]:
        """Return the names from the top level down to `tag_id`."""
        path_ids = (*reversed(self.get_ancestor_ids(tag_id)), tag_id)
        return tuple(self[path_id].name for path_id in path_ids)

    def get_path(self, tag_id: int) -> str:
        return "|".join(self.get_levels(tag_id))

    def get_exported_paths(self) -> dict[int, str]:
        """Map tag ids to paths. A no-export tag is omitted, as an entry and as a path level."""
        return {
            tag.id: "|".join(
                self[tag_id].name
                for tag_id in (*reversed(self.get_ancestor_ids(tag.id)), tag.id)
                if self[tag_id].exported
            )
            for tag in self
            if tag.exported
        }

    def get_short_name(self, tag_id: int) -> str:
        """Return the tag's name if it is unique, and otherwise its full path."""
        name = self[tag_id].name
        return name if len(self._ids_by_name[casefold_name(name)]) == 1 else self.get_path(tag_id)

    def find_by_levels(self, levels: Sequence[str]) -> Tag | None:
        """Return the tag whose full path is `levels`, ignoring case."""
        tag = None
        for level in levels:
            if (tag := self.get_child(tag.id if tag else None, level)) is None:
                break
        return tag

    def find_by_name(self, name: str) -> list[Tag]:
        return [self[tag_id] for tag_id in self._ids_by_name.get(casefold_name(name), ())]

    def find_candidates(self, levels: Sequence[str], *, is_keyword: bool = False) -> list[Tag]:
        """Return the tags that match `levels`: by full path, else by leaf name, else by synonym.

        A path may skip levels: `Animals|Dog` matches `Animals|Mammal|Dog`. A user-defined tag hides
        an unused built-in one. The vocabulary's synonyms match only a single level, and never if
        `is_keyword`.
        """
        if exact_match := self.find_by_levels(levels):
            return [exact_match]
        *ancestor_names, leaf_name = map(casefold_name, levels)
        synonym_ids = self._ids_by_synonym.get(leaf_name, [])
        if is_keyword or ancestor_names:
            synonym_ids = [
                tag_id
                for tag_id in synonym_ids
                if not self.is_built_in_synonym(self[tag_id], leaf_name)
            ]
        for tag_ids in (self._ids_by_name.get(leaf_name, ()), synonym_ids):
            if candidates := [
                self[tag_id]
                for tag_id in tag_ids
                if self.has_ancestor_names(tag_id, ancestor_names)
            ]:
                return [
                    tag for tag in candidates if tag.user_defined or not tag.built_in
                ] or candidates
        return []

    def is_built_in_synonym(self, tag: Tag, name: str) -> bool:
        """Return whether `name` is a synonym that the vocabulary, not the user, gave to `tag`."""
        concept = self.concepts.get(tag.key)
        return concept is not None and casefold_name(name) in concept.synonyms

    def is_compatible_parent(self, key: str, parent_id: int | None) -> bool:
        """Return whether a tag under `parent_id` can be the built-in tag `key`.

        Every level must contain the concept: otherwise `Trips|Food|Sushi` would put all suggested
        sushi into `Trips`.
        """
        names = get_compatible_parent_names(self.concepts, key)
        path_ids = [] if parent_id is None else [parent_id, *self.get_ancestor_ids(parent_id)]
        return all(
            self[tag_id].key in names or casefold_name(self[tag_id].name) in names
            for tag_id in path_ids
        )

    def has_ancestor_names(self, tag_id: int, casefolded_names: list[str]) -> bool:
        """Return whether `casefolded_names` is a subsequence of the tag's ancestors' names."""
        if not casefolded_names:
            return True
        remaining_names = map(casefold_name, self.get_levels(tag_id)[:-1])
        return all(name in remaining_names for name in casefolded_names)

    def find_tag(self, name: str) -> Tag | None:
        """Return the tag that matches `name`, or None. Raise `AmbiguousTagError` for several."""
        candidates = self.find_candidates(split_tag_path(name))
        if len(candidates) > 1:
            paths = ", ".join(sorted(f"'{self.get_path(tag.id)}'" for tag in candidates))
            raise AmbiguousTagError(f"'{name}' could be any of {paths}. Give the full path.")
        return candidates[0] if candidates else None

    def resolve_tag(self, id_or_name: int | str) -> Tag:
        """Return the tag with `id_or_name`, or raise `UnknownTagError` with similar names."""
        if isinstance(id_or_name, int):
            if id_or_name not in self:
                raise UnknownTagError("That tag no longer exists.")
            return self[id_or_name]
        if tag := self.find_tag(id_or_name):
            return tag
        similar_names = [f"'{name}'" for name in self._find_similar_names(id_or_name)]
        hint = f" Did you mean {' or '.join(similar_names)}?" if similar_names else ""
        raise UnknownTagError(f"There is no tag '{id_or_name}'.{hint}")

    def _find_similar_names(self, path: str) -> list[str]:
        index = {
            name: ids for name, ids in (self._ids_by_synonym | self._ids_by_name).items() if ids
        }
        leaf_name = casefold_name(split_tag_path(path)[-1])
        matches = get_close_matches(leaf_name, index, cutoff=0.75)
        # A transposition puts a short name below the cutoff, so accept one anagram as well.
        matches += [name for name in index if sorted(name) == sorted(leaf_name)][:1]
        return list(dict.fromkeys(self.get_short_name(index[name][0]) for name in matches))
