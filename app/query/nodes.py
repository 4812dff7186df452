"""The syntax tree of a query, and its errors. docs/search.md describes the language."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

lazy from rich.cells import cell_len

from engine.errors import TagwrightError

#: The start and end offsets of a node in the query text.
type Span = tuple[int, int]
type AssignmentState = Literal["confirmed", "suggested", "rejected"]

#: How many characters of the query an error shows before and after the start of its span.
_CONTEXT_BEFORE = 40
_CONTEXT_AFTER = 60


class QueryError(TagwrightError):
    """An error in the query text from offset `start` to `end`, described by `message`."""

    def __init__(self, message: str, span: Span = (0, 0), query: str = "") -> None:
        """With `query`, the error's text includes an excerpt that underlines `span`."""
        self.message = message
        self.start, self.end = span
        excerpt_start = max(0, self.start - _CONTEXT_BEFORE)
        excerpt = re.sub(r"\s", " ", query[excerpt_start : self.start + _CONTEXT_AFTER])
        underline = "^" * max(1, min(self.end - self.start, _CONTEXT_AFTER))
        indent = " " * _measure_display_width(excerpt[: self.start - excerpt_start])
        super().__init__(f"{message}\n  {excerpt}\n  {indent}{underline}" if query else message)

    def with_query(self, query: str) -> QueryError:
        """Return a copy of this error that shows an excerpt of `query`."""
        return QueryError(self.message, (self.start, self.end), query)


def _measure_display_width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def quote_term(text: str) -> str:
    """Quote `text` for use as one query term, or as the value of a field."""
    return '"' + text.replace('"', '""') + '"'


def format_field_term(name: str, value: str) -> str:
    """Return the term `name:value`, with `value` quoted only if it needs to be."""
    return f"{name}:{value if re.fullmatch(r'[\w.*-]+', value) else quote_term(value)}"


@dataclass(frozen=True)
class Node:
    span: Span = field(default=(0, 0), compare=False, kw_only=True)


@dataclass(frozen=True)
class And(Node):
    """A conjunction. With no operands it matches every photo."""

    operands: tuple[Node, ...]


@dataclass(frozen=True)
class Or(Node):
    operands: tuple[Node, ...]


@dataclass(frozen=True)
class Not(Node):
    operand: Node


@dataclass(frozen=True)
class TagName(Node):
    name: str
    assignment_state: AssignmentState | None = None


@dataclass(frozen=True)
class WordSequence(Node):
    """Adjacent unquoted words. Only the binder can distinguish `hot dog` from `dog beach`."""

    words: tuple[TagName, ...]


@dataclass(frozen=True)
class ConfidenceRange(Node):
    """The half-open interval [`low`, `high`). None is unbounded."""

    low: float | None
    high: float | None


@dataclass(frozen=True)
class FieldTerm(Node):
    """`name:text` or a comparison, as typed. The binder parses `text` with the named field."""

    name: str
    operator: str
    text: str
    value_span: Span = field(default=(0, 0), compare=False, kw_only=True)


@dataclass(frozen=True)
class Filter(Node):
    """A bound `FieldTerm`: the field's name, and its parsed, hashable value."""

    kind: str
    value: Any


@dataclass(frozen=True)
class HasTag(Node):
    """Matches photos with `tag_id` or a descendant (None: any tag), scored in [`low`, `high`)."""

    tag_id: int | None
    assignment_state: AssignmentState | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class InDirectories(Node):
    directory_ids: tuple[int, ...]


def get_leaves(node: Node, include_negated: bool = True) -> list[Node]:
    """Return the terms under `node`. `include_negated=False` omits those under a Not."""
    if isinstance(node, And | Or):
        return [leaf for operand in node.operands for leaf in get_leaves(operand, include_negated)]
    if isinstance(node, Not):
        return get_leaves(node.operand) if include_negated else []
    return [node]
