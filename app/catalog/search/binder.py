"""Bind the names in a parsed query to the catalog's tags, directories and saved searches."""

from dataclasses import replace

from sqlalchemy import Connection

from app.catalog.search.fields.registry import FIELDS, STATES, parse_search
from app.catalog.search.saved_searches import get_saved_query
from app.catalog.tags.name_resolver import resolve_keyword
from app.catalog.tags.repository import load_tree
from app.catalog.tags.tree import (
    AmbiguousTagError,
    InvalidTagNameError,
    UnknownTagError,
    split_tag_path,
)
from app.query.nodes import (
    And,
    ConfidenceRange,
    FieldTerm,
    Filter,
    HasTag,
    Node,
    Not,
    Or,
    QueryError,
    TagName,
    WordSequence,
    get_leaves,
    quote_term,
)
from engine.vocabulary import casefold_name

#: A tag name with more words than this must be quoted inside a longer query.
MAX_PHRASE_WORDS = 8
#: Saved searches can refer to each other, so a bound query can be much larger than its text.
MAX_TERM_COUNT = 1000
MAX_SAVED_SEARCH_DEPTH = 5


def bind_query(connection: Connection, text: str) -> Node:
    """Parse and bind `text`, or raise `QueryError`.

    The result contains only And, Or, Not, HasTag, InDirectories and Filter.
    """
    return _Binder(connection).bind_text(text)


class _Binder:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._tree = load_tree(connection)
        self._saved_search_stack: list[str] = []
        self._term_count = 0

    def bind_text(self, text: str) -> Node:
        if not text.strip():
            return And(())
        # A query that is one tag name needs no quotes, even `Black and white` or `Paris (Texas)`.
        is_tag_name = self._is_tag_name(text) and not {"AND", "OR", "NOT"} & set(text.split())
        name_node = TagName(text, span=(0, len(text)))
        try:
            # The most common query is one plain name, which does not need the parser's import.
            if is_tag_name and not set(text) & set('"“:<>'):
                return self._bind_node(name_node)
            return self._parse_and_bind(text, name_node, is_tag_name)
        except QueryError as error:
            raise error.with_query(text) from None

    def _parse_and_bind(self, text: str, name_node: TagName, is_tag_name: bool) -> Node:
        """Bind `text`, falling back to `name_node` where the whole text is a tag's name."""
        try:
            node = parse_search(text)
            is_compound = isinstance(node, And | Or | Not | WordSequence)
            return self._bind_node(name_node if is_tag_name and is_compound else node)
        except QueryError:
            if not self._is_tag_name(text):
                raise
            return self._bind_node(name_node)

    def _is_tag_name(self, text: str) -> bool:
        try:
            return bool(self._tree.find_candidates(split_tag_path(text)))
        except InvalidTagNameError:
            return False

    def _bind_node(self, node: Node) -> Node:
        self._term_count += not isinstance(node, FieldTerm)  # The node that replaces it counts.
        if self._term_count > MAX_TERM_COUNT:
            raise QueryError(f"A search can have at most {MAX_TERM_COUNT:,} terms.", node.span)
        match node:
            case And(operands):
                terms = []
                for operand in operands:
                    if isinstance(operand, WordSequence):
                        terms += self._bind_words(operand)
                    else:
                        terms.append(self._bind_node(operand))
                return _apply_qualifiers(terms)
            case WordSequence():
                return _apply_qualifiers(self._bind_words(node))
            case Or(operands):
                return Or(tuple(map(self._bind_node, operands)))
            case Not(operand):
                return Not(self._bind_node(operand))
            case TagName(_, assignment_state):
                return HasTag(self._resolve_tag_id(node), assignment_state)
            case ConfidenceRange(low, high):
                return HasTag(None, low=low, high=high)
            case Filter("is", "confirmed" | "suggested" as assignment_state):
                return HasTag(None, assignment_state)
            case Filter("is", "untagged"):
                return Not(HasTag(None))
            case FieldTerm():
                return self._bind_field(node)
            case Filter("saved"):
                return self._bind_saved_search(node)
        return node

    def _bind_field(self, term: FieldTerm) -> Node:
        field, tag_name = FIELDS[term.name], f"{term.name}{term.operator or ':'}{term.text}"
        if not field.is_reserved and self._is_tag_name(tag_name):
            return self._bind_node(TagName(tag_name, span=term.span))
        error_span = term.value_span
        try:
            value = field.parse(term.operator, term.text)
            error_span = term.span
            value = field.bind(self._connection, value) if field.bind else value
        except ValueError as error:
            raise QueryError(str(error), error_span) from None
        node = value if isinstance(value, Node) else Filter(field.name, value)
        return self._bind_node(replace(node, span=term.span))

    def _bind_words(self, sequence: WordSequence) -> list[Node]:
        """Split `sequence` into tag names by greedy longest match, and bind each."""
        terms, words = [], sequence.words
        while words:
            for word_count in range(min(len(words), MAX_PHRASE_WORDS), 0, -1):
                if self._is_tag_name(name := " ".join(word.name for word in words[:word_count])):
                    break
            (start, _), (_, end) = words[0].span, words[word_count - 1].span
            if name.casefold() in STATES and not self._is_tag_name(name):
                terms.append(self._bind_node(Filter("is", name.casefold(), span=(start, end))))
            else:
                terms.append(self._bind_node(TagName(name, span=(start, end))))
            words = words[word_count:]
        return terms

    def _resolve_tag_id(self, node: TagName) -> int:
        try:
            return self._tree.resolve_tag(node.name).id
        except UnknownTagError as error:
            # A saved search follows its tags when they are renamed, moved or merged.
            if self._saved_search_stack:
                successor_id = resolve_keyword(self._tree, [node.name])
                if isinstance(successor_id, int):
                    return successor_id
            if ":" in node.name:
                hint = f"The fields before a colon are {', '.join(FIELDS)}."
            else:
                hint = f"To search by meaning, write text:{quote_term(node.name)}."
            raise QueryError(f"{error} {hint}", node.span) from None
        except (AmbiguousTagError, InvalidTagNameError) as error:
            raise QueryError(str(error), node.span) from None

    def _bind_saved_search(self, node: Filter) -> Node:
        if (text := get_saved_query(self._connection, node.value)) is None:
            raise QueryError(f"There is no saved search '{node.value}'.", node.span)
        if casefold_name(node.value) in self._saved_search_stack:
            raise QueryError(f"The saved search '{node.value}' refers to itself.", node.span)
        if len(self._saved_search_stack) >= MAX_SAVED_SEARCH_DEPTH:
            message = f"Saved searches nest at most {MAX_SAVED_SEARCH_DEPTH} deep."
            raise QueryError(message, node.span)
        self._saved_search_stack.append(casefold_name(node.value))
        try:
            # The Or wrapper stops a saved `is:confirmed` from qualifying the adjacent tags.
            return Or((self.bind_text(text),))
        except QueryError as error:
            message = f"In the saved search '{node.value}': {error.message}"
            raise QueryError(message, node.span) from None
        finally:
            self._saved_search_stack.pop()


def _apply_qualifiers(terms: list[Node]) -> Node:
    """Conjoin `terms`. In `Dog is:confirmed` and `Dog confidence>0.8`, the second qualifies Dog."""
    qualifiers = [term for term in terms if isinstance(term, HasTag) and term.tag_id is None]
    operands = [term for term in terms if term not in qualifiers]
    if qualifiers and not any(map(_has_named_tag, operands)):
        operands.append(qualifiers.pop())
        for qualifier in qualifiers:
            operands[-1] = _apply_qualifier(operands[-1], qualifier)
    else:
        for qualifier in qualifiers:
            operands = [_apply_qualifier(operand, qualifier) for operand in operands]
    return operands[0] if len(operands) == 1 else And(tuple(operands))


def _has_named_tag(node: Node) -> bool:
    leaves = get_leaves(node, include_negated=False)
    return any(isinstance(leaf, HasTag) and leaf.tag_id for leaf in leaves)


def _apply_qualifier(node: Node, qualifier: HasTag) -> Node:
    """Restrict the non-negated tag terms under `node` to the state and range of `qualifier`."""
    if isinstance(node, And | Or):
        operands = tuple(_apply_qualifier(operand, qualifier) for operand in node.operands)
        return replace(node, operands=operands)
    if not isinstance(node, HasTag) or node.assignment_state == "rejected":
        return node
    state, qualifier_state = node.assignment_state, qualifier.assignment_state
    if state and qualifier_state and state != qualifier_state:
        return And((node, replace(node, assignment_state=qualifier_state)))
    low = max((bound for bound in (node.low, qualifier.low) if bound is not None), default=None)
    high = min((bound for bound in (node.high, qualifier.high) if bound is not None), default=None)
    return HasTag(node.tag_id, state or qualifier_state, low, high)
