"""Split plain-word text into terms. Fields, operators, brackets and quotes work as usual."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date

from sqlalchemy import Connection

from app.catalog.search.binder import MAX_PHRASE_WORDS
from app.catalog.search.fields.registry import FIELDS, STATES, parse_search
from app.catalog.search.free_text.phrases import PhraseMatch, PhraseMatcher
from app.query.nodes import (
    And,
    FieldTerm,
    Node,
    Not,
    Or,
    QueryError,
    Span,
    TagName,
    WordSequence,
    format_field_term,
)
from app.query.reading import QueryReading, QueryTerm, TermKind

#: Each word costs a scan of the file names.
MAX_WORD_COUNT = 100
#: These match only as part of a longer name or of a description.
_FILLER_WORDS = frozenset(
    "a all an and are at by during for from in is me my near of on or our show some taken the "  # noqa: SIM905
    "to with image images photo photos pic pics picture pictures above across along around behind "
    "below beside between into next over through under".split()
)
_KIND_BY_FIELD: dict[str, TermKind] = {
    "tag": "tag",
    "place": "place",
    "date": "date",
    "month": "date",
    "folder": "folder",
    "infolder": "folder",
    "name": "name",
    "inname": "name",
    "caption": "caption",
    "incaption": "caption",
    "text": "meaning",
}
_QUALIFIER_PATTERN = r"(?i)\b(confidence\s*[:<>]|(confirmed|suggested)\b(?!:))"
#: The number in `2 cats` is part of a description, and not of a file name.
_COUNTED_NOUN_PATTERN = r"(?i)[2-9] ([a-z]{3,}s|people|children|men|women)"
_PUNCTUATION_PATTERN = r"""^[\s"“”'‘(,;¿¡]+|(['’]s)?[\s"“”'’),;.!?]*$"""


def read_free_text(connection: Connection, text: str, today: date) -> QueryReading:
    """Return the reading of `text`. Raise `QueryError` only for a mistake in its strict syntax."""
    if not text.strip():
        return QueryReading(text, ())
    reader = _Reader(PhraseMatcher(connection, today), text)
    return QueryReading(text, tuple(reader.read_text()), reader.is_ranked)


class _Reader:
    def __init__(self, matcher: PhraseMatcher, text: str) -> None:
        self._matcher, self._text = matcher, text
        # `dog is:confirmed` is about the tag, and not about a directory called Dog.
        self._has_qualifier = re.search(_QUALIFIER_PATTERN, text) is not None
        self._word_count = 0
        self.is_ranked = False

    def read_text(self) -> list[QueryTerm]:
        text = self._text
        words = [match.span() for match in re.finditer(r"\S+", text)]
        has_operator = re.search(r"(?<![^\s()])(AND|OR|NOT)(?![^\s()])", text)
        has_field = re.search(rf"(?i)(?<![^\s(-])({'|'.join(FIELDS)})[:<>]", text)
        # A name needs no quotes if it is the whole text, even `Paris (Texas)` or `Rock or roll`.
        is_one_name = len(words) <= MAX_PHRASE_WORDS and not (has_operator or has_field)
        if is_one_name and not re.search(r"(?<!\S)-\S", text):
            span = words[0][0], words[-1][1]
            if term := self._read_phrase(span, is_one_word=False):
                return [term]
        try:
            node = parse_search(text)
        except QueryError:
            if has_operator or has_field:
                raise
            return self._read_words(words)
        return self._read_conjunction(node)

    def _read_conjunction(self, node: Node) -> list[QueryTerm]:
        is_bracketed = self._text[node.span[0]] == "(" and self._is_group(node)
        operands = node.operands if isinstance(node, And) and not is_bracketed else (node,)
        return list(self._read_operands(operands))

    def _is_group(self, node: Node) -> bool:
        """Return whether the span of `node` includes brackets around the whole of it."""
        if isinstance(node, And | Or | WordSequence):
            first = node.words[0] if isinstance(node, WordSequence) else node.operands[0]
            return node.span[0] < first.span[0]
        return self._text[node.span[0]] == "("

    def _read_operands(self, operands: Sequence[Node]) -> Iterator[QueryTerm]:
        words: list[Span] = []
        for operand in operands:
            if isinstance(operand, WordSequence) and not self._is_group(operand):
                # A lower-case "and" may be part of a name, as in `black and white dog`.
                gap_start = words[-1][1] if words else operand.span[0]
                if word := re.search("and", self._text[gap_start : operand.span[0]]):
                    words.append((gap_start + word.start(), gap_start + word.end()))
                elif words:
                    yield from self._read_words(words)
                    words = []
                words += [word.span for word in operand.words]
            else:
                yield from self._read_words(words)
                words = []
                yield self._read_expression(operand)
        yield from self._read_words(words)

    def _read_expression(self, node: Node) -> QueryTerm:
        """Read `node` as a single term."""
        source = self._text[slice(*node.span)]
        match node:
            case FieldTerm(name, operator, value):
                is_grouped = name == "is" and value.casefold().startswith(("duplicate", "burst"))
                self.is_ranked |= is_grouped or name in ("text", "like")
                kind = "filter" if operator else _KIND_BY_FIELD.get(name, "filter")
                label = source if kind == "filter" else value.strip("|").rpartition("|")[2]
                label = "Similar photos" if name == "like" else label
                return QueryTerm((kind,), label, node.span, source)
            case TagName(name):
                term = self._read_phrase(node.span, is_one_word=True, phrase=name)
                return term or self._describe(node.span, name, name)
            case Not(operand):
                was_ranked, term = self.is_ranked, self._read_expression(operand)
                self.is_ranked = was_ranked
                return _negate_term(term, node.span)
            case Or(operands):
                query = " OR ".join(self._read_expression(operand).query for operand in operands)
                return QueryTerm(("filter",), source, node.span, f"({query})")
            case And(operands):
                terms = list(self._read_operands(operands))
            case _:
                terms = self._read_words([word.span for word in _get_words(node)])
        if len(terms) == 1 and not self._has_qualifier:
            return replace(terms[0], span=node.span)
        query = QueryReading("", tuple(terms)).query
        return QueryTerm(("filter",), source, node.span, f"({query})")

    def _read_words(self, words: list[Span]) -> list[QueryTerm]:
        """Read adjacent `words` by greedy longest match. What is left over is a description."""
        self._word_count += len(words)
        if self._word_count > MAX_WORD_COUNT:
            raise QueryError(f"A search can have at most {MAX_WORD_COUNT} plain words.")
        terms: list[QueryTerm] = []
        leftovers: list[Span] = []
        description: list[Span] = []
        index, follows_leftover = 0, False
        while index < len(words):
            is_negated = self._get_phrase(words[index]).casefold() == "without"
            term, word_count = self._read_longest_phrase(words[index + is_negated :])
            if term:
                span = words[index][0], term.span[1]
                terms.append(_negate_term(term, span) if is_negated else term)
                word_count += is_negated
                follows_leftover = False
                if term.is_visual and not is_negated:
                    description.append(span)
            else:
                span, word_count = words[index], 1
                description.append(span)
                if not self._is_filler(span):
                    leftovers.append((leftovers.pop()[0], span[1]) if follows_leftover else span)
                    follows_leftover = True
            index += word_count
        if words and not terms and not leftovers:
            span = words[0][0], words[-1][1]
            phrase = self._text[slice(*span)]
            return [] if self._is_removable(span) else [self._describe(span, phrase, phrase)]
        # The model needs the context: "red bicycle in the snow" finds what "red" alone does not.
        while description and self._is_filler(description[-1]):
            description.pop()
        while description and self._is_filler(description[0]):
            del description[0]
        full_text = " ".join(map(self._get_phrase, description))
        terms += [self._describe(span, self._get_phrase(span), full_text) for span in leftovers]
        return sorted(terms, key=lambda term: term.span)

    def _is_removable(self, span: Span) -> bool:
        """Return whether the query is still valid and not empty without the words at `span`."""
        before, after = self._text[: span[0]], self._text[span[1] :]
        is_operand = re.search(r"(?i)(\(|-|\b(or|not))\s*$", before) or re.match(
            r"(?i)\s*or\b", after
        )
        return bool((before + after).strip()) and not is_operand

    def _read_longest_phrase(self, words: list[Span]) -> tuple[QueryTerm | None, int]:
        """Return the term that the most leading `words` form, and their count."""
        if re.fullmatch(_COUNTED_NOUN_PATTERN, " ".join(map(self._get_phrase, words[:2]))):
            return None, 0
        for count in range(min(len(words), MAX_PHRASE_WORDS), 0, -1):
            span = words[0][0], words[count - 1][1]
            if not all(map(self._is_filler, words[:count])) and (
                term := self._read_phrase(span, is_one_word=count == 1)
            ):
                return term, count
        return None, 0

    def _read_phrase(self, span: Span, is_one_word: bool, phrase: str = "") -> QueryTerm | None:
        """Return the term for `phrase`, by default the text at `span`, or None if nothing matches.

        Several words must name a date, tag or place. Otherwise a directory called "Beach 2019"
        would hide the other beach photos of that year.
        """
        source = phrase or self._text[slice(*span)]
        phrase = (
            source
            if (matches := self._matcher.match_entities(source))
            else phrase or self._get_phrase(span)
        )
        if phrase != source:
            matches = self._matcher.match_entities(phrase)
        tags = [match for match in matches if match.kind in ("tag", "person")]
        if tags and self._has_qualifier:
            return _combine_matches(tags, span)
        if not tags and (state := phrase.casefold().removesuffix("s")) in STATES:
            self.is_ranked |= state in ("duplicate", "burst")
            return QueryTerm(("filter",), phrase, span, f"is:{state}")
        if matches or is_one_word:
            matches += self._matcher.match_words(phrase, has_tag=bool(tags))
        if not matches and is_one_word and re.search(r"[*_]|[0-9]{3}|\w\.\w{3}", phrase):
            # This is part of a file name, which would mean nothing to the model.
            matches = [PhraseMatch("name", phrase, format_field_term("name", phrase))]
        return _combine_matches(matches, span) if matches else None

    def _describe(self, span: Span, label: str, description: str) -> QueryTerm:
        self.is_ranked = True
        return QueryTerm(("meaning",), label, span, format_field_term("text", description))

    def _get_phrase(self, span: Span) -> str:
        """Return the text at `span` without the punctuation or possessive around it."""
        return re.sub(_PUNCTUATION_PATTERN, "", self._text[slice(*span)])

    def _is_filler(self, span: Span) -> bool:
        phrase = self._get_phrase(span).casefold()
        return phrase in _FILLER_WORDS or (phrase.isascii() and not any(map(str.isalnum, phrase)))


def _get_words(node: Node) -> tuple[TagName, ...]:
    assert isinstance(node, WordSequence)
    return node.words


def _combine_matches(matches: list[PhraseMatch], span: Span) -> QueryTerm:
    kinds = tuple(dict.fromkeys(match.kind for match in matches))
    labels = list(dict.fromkeys(match.label for match in matches if match.kind == kinds[0]))
    label = " or ".join(labels[:2]) + (f" or {len(labels) - 2} more" if labels[2:] else "")
    queries = dict.fromkeys(match.query for match in matches)
    query = " OR ".join(queries)
    query = f"({query})" if len(queries) > 1 else query
    return QueryTerm(kinds, label, span, query, is_visual=matches[0].is_visual)


def _negate_term(term: QueryTerm, span: Span) -> QueryTerm:
    return replace(term, span=span, query=f"NOT {term.query}", is_negated=not term.is_negated)
