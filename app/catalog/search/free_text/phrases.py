"""Find everything in the library that one word or phrase can mean."""

import re
from collections import defaultdict
from contextlib import suppress
from datetime import date
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select

from app.catalog.search.fields import places, words
from app.catalog.tags.repository import load_tree
from app.catalog.tags.tree import InvalidTagNameError, Tag, TagTree, split_tag_path
from app.query.date_phrases import match_date_phrase
from app.query.nodes import format_field_term
from app.query.reading import TermKind
from app.query.words import fold_words, has_words

#: Pairs of endings that turn a plural into its singular, or the reverse.
_INFLECTIONS = (
    *(("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"), ("ves", "fe")),
    *(("children", "child"), ("men", "man"), ("", "s")),
)


class PhraseMatch(NamedTuple):
    kind: TermKind
    label: str
    #: A term of the strict language.
    query: str
    #: The match is something that the model can see, so it belongs in a description.
    is_visual: bool = False


def is_person(tree: TagTree, tag: Tag) -> bool:
    """Return whether `tag` names a person: it is not built in, and lies under People."""
    *ancestor_names, _ = tree.get_levels(tag.id)
    return not tag.built_in and "people" in map(str.casefold, ancestor_names)


@lru_cache(1)
def _index_tags(tree: TagTree) -> dict[str, list[Tag]]:
    """Return the tags by the `fold_words` key of their name."""
    index = defaultdict(list)
    for tag in tree:
        index[fold_words(tag.name)].append(tag)
    return dict(index)


class PhraseMatcher:
    def __init__(self, connection: Connection, today: date) -> None:
        self._connection, self._today = connection, today
        self._tree = load_tree(connection)

    def match_entities(self, phrase: str) -> list[PhraseMatch]:
        """Return the dates, tags and places that the whole of `phrase` names."""
        matches = [PhraseMatch("date", *match) for match in match_date_phrase(phrase, self._today)]
        if tags := self._find_tags(phrase):
            matches += sorted(map(self._match_tag, tags))
        if (key := fold_words(phrase)) and (name := places.find_place_name(self._connection, key)):
            matches.append(PhraseMatch("place", name, format_field_term("place", name)))
        return matches

    def match_words(self, phrase: str, has_tag: bool) -> list[PhraseMatch]:
        """Return the people, directories, files and captions whose names contain `phrase`.

        Unless `phrase` already `has_tag`, the user's other tags that contain it match too.
        """
        if not (key := fold_words(phrase)):
            return []
        matches = sorted(
            self._match_tag(tag)
            for name, tags in _index_tags(self._tree).items()
            if key in name and key != name and has_words(name, key)
            for tag in tags
            if not tag.built_in and (not has_tag or is_person(self._tree, tag))
        )
        if has_words(self._directory_words, key):
            matches.append(PhraseMatch("folder", phrase, format_field_term("infolder", phrase)))
        if self._has_rows(words.select_by_name_words(phrase)):
            matches.append(PhraseMatch("name", phrase, format_field_term("inname", phrase)))
        if self._has_rows(words.select_by_caption(phrase)):
            matches.append(PhraseMatch("caption", phrase, format_field_term("incaption", phrase)))
        return matches

    def _find_tags(self, phrase: str) -> list[Tag]:
        """Return the tags called `phrase`; failing that, those called its singular or plural."""
        casefolded = phrase.casefold()
        inflected_forms = [
            casefolded.removesuffix(ending) + replacement
            for ending, replacement in _INFLECTIONS
            if casefolded.endswith(ending) and len(casefolded) + len(replacement) > len(ending) + 2
        ]
        for name in (phrase, *inflected_forms):
            tags = []
            with suppress(InvalidTagNameError):
                tags = self._tree.find_candidates(split_tag_path(name))
            if not re.search("[|+#]", name) and (key := fold_words(name)):
                tags = [*tags, *_index_tags(self._tree).get(key, ())]
            if casefolded == "people":
                # Face names create a tag called People, which must not hide unnamed people.
                tags = [*tags, *self._tree.find_by_name("Person")]
            if tags:
                return list(dict.fromkeys(tags))
        return []

    def _match_tag(self, tag: Tag) -> PhraseMatch:
        query = format_field_term("tag", self._tree.get_short_name(tag.id))
        kind: TermKind = "person" if is_person(self._tree, tag) else "tag"
        return PhraseMatch(kind, tag.name, query, is_visual=tag.built_in)

    @cached_property
    def _directory_words(self) -> str:
        directories = words.get_directory_names(self._connection).values()
        return " / ".join(map(words.fold_directory_name, set().union(*directories)))

    def _has_rows(self, query: Select[Any]) -> bool:
        return self._connection.scalar(query.limit(1)) is not None
