"""Completions for the search box, grouped by kind."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Connection

from app.catalog.search.fields.registry import FIELDS, STATES
from app.catalog.search.free_text.phrases import is_person
from app.catalog.tags.repository import load_tree
from app.query.nodes import format_field_term
from app.query.words import fold_words, has_word_prefix
from app.usecases.browsing.queries import get_tag_completions
from app.usecases.library import Library

#: A name is completed from up to this many typed words: `new yo`.
MAX_PREFIX_WORDS = 3
MIN_PREFIX_LENGTH = 2
_MAX_PREFIX_LENGTH = 200
_MAX_TAG_CANDIDATES = 200
_TAG_FIELDS = ("tag", "confirmed", "suggested", "rejected")
#: The kind, the title and the field of each group that a plain word is completed from.
_FIELD_GROUPS = (
    ("place", "Places", "place"),
    ("date", "Dates", "date"),
    ("folder", "Folders", "folder"),
    ("camera", "Cameras", "camera"),
    ("lens", "Lenses", "lens"),
    ("saved", "Saved searches", "saved"),
)


@dataclass(frozen=True, slots=True)
class Completion:
    label: str
    #: Secondary text: a tag's path, or what a filter does. May be "".
    detail: str
    #: None where counting would be slow.
    photo_count: int | None
    #: The whole line after the completion is accepted, and the cursor's offset in it.
    text: str
    cursor: int


@dataclass(frozen=True, slots=True)
class CompletionGroup:
    #: "person", "tag", "filter", a kind in `_FIELD_GROUPS`, or the field that is being typed.
    kind: str
    title: str
    completions: list[Completion]


class _Candidate(NamedTuple):
    label: str
    term: str
    detail: str = ""
    photo_count: int | None = None


type _Source = Callable[[str], Iterable[_Candidate]]


def get_search_completions(
    library: Library, text: str, cursor: int | None = None, group_size: int = 5
) -> list[CompletionGroup]:
    """Return the non-empty groups that complete the words before `cursor`, by default the end.

    After `field:` there is one group, of that field's values, with four times the `group_size`.
    """
    cursor = len(text) if cursor is None else cursor
    head, tail = text[:cursor], re.sub(r"^[^\s()]*", "", text[cursor:])

    def build_group(
        kind: str, title: str, source: _Source, prefixes: dict[int, str], size: int
    ) -> CompletionGroup:
        """Complete the first of `prefixes`, by the offset of their term, that has candidates."""
        completions = []
        for start, prefix in prefixes.items():
            for candidate in islice(source(prefix), size):
                line = head[:start] + candidate.term + ("" if candidate.term[-1] == ":" else " ")
                completions.append(
                    Completion(
                        candidate.label,
                        candidate.detail,
                        candidate.photo_count,
                        line + tail.lstrip(),
                        len(line),
                    )
                )
            if completions:
                break
        return CompletionGroup(kind, title, completions)

    field_pattern = rf'(?i)(?<![^\s(-])({"|".join(FIELDS)}):(?:"([^"]*)|([^\s()"]*))\Z'
    with library.catalog.read() as connection:
        term = re.search(field_pattern, head)
        if (
            term
            and (name := term[1].lower()) in FIELDS
            and head.count('"', 0, term.start()) % 2 == 0
        ):
            if name in _TAG_FIELDS:
                source: _Source = partial(_complete_tag, library, connection, name, None)
            else:
                source = partial(_complete_field, connection, name)
            prefixes = {term.start(): (term[2] or term[3] or "")[:_MAX_PREFIX_LENGTH]}
            groups = [build_group(name, FIELDS[name].help, source, prefixes, 4 * group_size)]
        else:
            sources: list[tuple[str, str, _Source]] = [
                ("person", "People", partial(_complete_tag, library, connection, "tag", True)),
                ("tag", "Tags", partial(_complete_tag, library, connection, "tag", False)),
                *(
                    (kind, title, partial(_complete_field, connection, name))
                    for kind, title, name in _FIELD_GROUPS
                ),
                ("filter", "Filters", _complete_filter),
            ]
            prefixes = _find_word_prefixes(head)
            groups = [build_group(*entry, prefixes, group_size) for entry in sources]
    return [group for group in groups if group.completions]


def _find_word_prefixes(head: str) -> dict[int, str]:
    """Return the phrases that end `head` by their offset, longest first."""
    if head.count('"') % 2:
        prefixes = {head.rindex('"'): head.rpartition('"')[2]}
    else:
        prefixes = {}
        end = len(head)
        for word in reversed(list(re.finditer(r"[^\s()]+", head))[-MAX_PREFIX_WORDS:]):
            is_adjacent = head[word.end() : end] == (" " if prefixes else "")
            if not is_adjacent or re.search('[":<>]|^(AND|OR|NOT)$', word[0]):
                break
            end = word.start() + word[0].startswith("-")
            prefixes = {end: head[end:]} | prefixes
    return {
        start: prefix
        for start, prefix in prefixes.items()
        if len(prefix) <= _MAX_PREFIX_LENGTH and len(fold_words(prefix)) >= MIN_PREFIX_LENGTH
    }


def _complete_tag(
    library: Library, connection: Connection, field_name: str, people: bool | None, prefix: str
) -> Iterable[_Candidate]:
    """Yield the tags that are people, that are not, or with `people=None` both."""
    tree = load_tree(connection)
    for tag in get_tag_completions(library, prefix, _MAX_TAG_CANDIDATES):
        if tag.tag_id in tree and people in (None, is_person(tree, tree[tag.tag_id])):
            yield _Candidate(
                tree[tag.tag_id].name, format_field_term(field_name, tag.text), tag.path
            )


def _complete_field(connection: Connection, name: str, prefix: str) -> Iterable[_Candidate]:
    complete = FIELDS[name].complete
    for value in complete(connection, prefix) if complete else ():
        if has_word_prefix(fold_words(value.text), fold_words(prefix)):
            detail = STATES[value.text].help if name == "is" else ""
            term = format_field_term(name, value.text)
            yield _Candidate(value.text, term, detail, value.photo_count)


def _complete_filter(prefix: str) -> Iterable[_Candidate]:
    for name, field in FIELDS.items():
        if name.startswith(prefix.lower()):
            yield _Candidate(f"{name}:", f"{name}:", field.help)
    for name, state in STATES.items():
        if name.startswith(prefix.lower()):
            yield _Candidate(f"is:{name}", f"is:{name}", state.help)
