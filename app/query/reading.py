"""How a plain-word search was read: its terms, and the equivalent strict query."""

from dataclasses import dataclass
from typing import Literal

from app.query.nodes import QueryError, Span

#: "meaning" is searched with the model. "filter" is any other field, or a compound expression.
type TermKind = Literal[
    "person", "tag", "place", "date", "folder", "name", "caption", "meaning", "filter"
]
_KIND_LABELS = {"name": "file name", "meaning": "by meaning"}


@dataclass(frozen=True, slots=True)
class QueryTerm:
    """One word, phrase or expression of the text. A photo must match every term."""

    #: Every way in which the words match, the most specific first. Any one suffices.
    kinds: tuple[TermKind, ...]
    #: The display name of what was matched, such as "Child" for `kids`.
    label: str
    #: The offsets of the words in the text, in Python characters.
    span: Span
    #: The term in the strict language.
    query: str
    is_negated: bool = False
    #: The term is a built-in tag, which the model can see.
    is_visual: bool = False

    @property
    def kind(self) -> TermKind:
        return self.kinds[0]

    @property
    def description(self) -> str:
        """Such as "Italy (place or folder)"."""
        kinds = " or ".join(_KIND_LABELS.get(kind, kind) for kind in self.kinds)
        label = f"not {self.label}" if self.is_negated else self.label
        return label if self.kind == "filter" else f"{label} ({kinds})"


@dataclass(frozen=True, slots=True)
class QueryReading:
    text: str
    terms: tuple[QueryTerm, ...]
    #: The results have a relevance order, because a term is searched with the model.
    is_ranked: bool = False

    @property
    def query(self) -> str:
        """The strict query with the same meaning, which a saved search stores."""
        return " ".join(dict.fromkeys(term.query for term in self.terms))

    @property
    def description(self) -> str:
        return ", ".join(term.description for term in self.terms)

    def remove_term(self, term: QueryTerm) -> str:
        """Return `text` without `term`, and without the filler words that lead up to it."""
        index = self.terms.index(term)
        if len(self.terms) == 1:
            return ""
        if index == 0:
            return self.text[self.terms[1].span[0] :].strip()
        return (self.text[: self.terms[index - 1].span[1]] + self.text[term.span[1] :]).strip()

    def locate_error(self, error: QueryError) -> QueryError:
        """Convert `error`, whose span is in `query`, to an error whose span is in `text`."""
        offset = 0
        for query in dict.fromkeys(term.query for term in self.terms):
            if error.start < offset + len(query):
                start, end = next(term.span for term in self.terms if term.query == query)
                # A field's text is copied as typed, so it can be found again within its term.
                invalid_text = self.query[error.start : error.end]
                if invalid_text and (index := self.text.rfind(invalid_text, start, end)) >= 0:
                    start, end = index, index + len(invalid_text)
                return QueryError(error.message, (start, end), self.text)
            offset += len(query) + 1
        return error
