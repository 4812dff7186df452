"""Parse query text into a syntax tree."""

import re
from dataclasses import replace
from functools import cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken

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
)

MAX_QUERY_LENGTH = 20_000
MAX_QUERY_DEPTH = 50

_GRAMMAR = r"""
?disjunction: conjunction (_OR conjunction)*
?conjunction: term (AND? term)*
?term: NOT term -> negation
     | OPEN disjunction CLOSE -> group
     | FIELD (VALUE | QUOTED) -> field
     | QUOTED -> quoted
     | WORD

_OR.2: /or(?![^\s()"“”])/i
AND.2: /and(?![^\s()"“”])/i
NOT.2: /not(?![^\s()"“”])|-(?=\S)/i
FIELD.3: /(COMPARABLE_NAMES)\s*:?\s*[<>]=?|(FIELD_NAMES):/i
QUOTED: /"([^"]|"")*"(?!")|“[^”]*”/
WORD: /(?!(and|or)(?![^\s()"“”]))[^\s()"“”]+/i
VALUE: /[^\s()"“”]+/
OPEN: "("
CLOSE: ")"
%ignore /\s+/
"""


def parse_query(text: str, field_names: tuple[str, ...], comparable_names: tuple[str, ...]) -> Node:
    """Return the syntax tree of `text`, or raise a `QueryError` that locates the error.

    `field_names` may precede a colon, and `comparable_names` also `<`, `<=`, `>` or `>=`.
    """
    if len(text) > MAX_QUERY_LENGTH:
        raise QueryError(f"A search can be at most {MAX_QUERY_LENGTH:,} characters long.")
    if not text.strip():
        return And(())
    try:
        node = _convert_to_node(_get_parser(field_names, comparable_names).parse(text))
        _check_depth(node, 0)
    except QueryError as error:
        raise error.with_query(text) from None
    except UnexpectedCharacters as error:
        start = error.pos_in_stream or 0
        raise QueryError("This quote is unmatched.", (start, len(text)), text) from None
    except UnexpectedToken as error:
        raise _translate_token_error(error, text).with_query(text) from None
    return node


@cache
def _get_parser(field_names: tuple[str, ...], comparable_names: tuple[str, ...]) -> Lark:
    grammar = _GRAMMAR.replace("FIELD_NAMES", "|".join(field_names))
    grammar = grammar.replace("COMPARABLE_NAMES", "|".join(comparable_names))
    return Lark(grammar, start="disjunction", parser="lalr", transformer=_TreeBuilder())


def _translate_token_error(error: UnexpectedToken, text: str) -> QueryError:
    open_brackets: list[Token] = []
    for item in error.state.value_stack:
        if isinstance(item, Token) and item.type in ("OPEN", "CLOSE"):
            open_brackets = [*open_brackets, item] if item.type == "OPEN" else open_brackets[:-1]
    token = error.token
    if token.type == "$END":
        if open_brackets and token.strip() == "" and "CLOSE" in error.accepts:
            return QueryError("This bracket is never closed.", _get_span(open_brackets[-1]))
        last_token = text[token.start_pos or 0 :].strip()
        return QueryError(f"A tag or a value must follow '{last_token}'.", _get_span(token))
    if token.type == "CLOSE" and not open_brackets:
        return QueryError("This bracket was never opened.", _get_span(token))
    message = f"A tag or a value must come before '{token}'."
    if token.type not in ("OPEN", "CLOSE"):
        message += " To use the word as a name, put it in quotes."
    return QueryError(message, _get_span(token))


def _check_depth(node: Node, depth: int) -> None:
    if depth > MAX_QUERY_DEPTH:
        raise QueryError(f"A search can be at most {MAX_QUERY_DEPTH} levels deep.", node.span)
    if isinstance(node, Not):
        _check_depth(node.operand, depth + 1)
    elif isinstance(node, And | Or):
        for operand in node.operands:
            _check_depth(operand, depth + 1)


def _get_span(*items: Any) -> Span:
    """Return the span from the first to the last of `items`, which are tokens or nodes."""
    spans: list[Any] = [
        (item.start_pos, item.end_pos) if isinstance(item, Token) else item.span for item in items
    ]
    (start, _), (_, end) = spans[0], spans[-1]
    return start, end


def _convert_to_node(item: Any) -> Node:
    if isinstance(item, Token):
        return WordSequence((TagName(str(item), span=_get_span(item)),), span=_get_span(item))
    return item


def _unquote_token(token: Token) -> str:
    if token.type != "QUOTED":
        return str(token)
    return token[1:-1].replace('""', '"') if token.startswith('"') else token[1:-1]


class _TreeBuilder(Transformer[Token, Any]):
    """Builds nodes. Lark calls the method that is named after each grammar rule."""

    def disjunction(self, items: list[Any]) -> Node:
        return Or(tuple(map(_convert_to_node, items)), span=_get_span(*items))

    def conjunction(self, items: list[Any]) -> Node:
        operands: list[Node] = []
        follows_word = False
        for item in items:
            is_word = isinstance(item, Token) and item.type == "WORD"
            if is_word and follows_word:
                sequence, word = operands[-1], TagName(str(item), span=_get_span(item))
                assert isinstance(sequence, WordSequence)
                operands[-1] = WordSequence((*sequence.words, word), span=_get_span(sequence, word))
            elif is_word or not isinstance(item, Token):
                operands.append(_convert_to_node(item))
            follows_word = is_word
        return operands[0] if len(operands) == 1 else And(tuple(operands), span=_get_span(*items))

    def negation(self, items: list[Any]) -> Node:
        _, operand = items
        return Not(_convert_to_node(operand), span=_get_span(*items))

    def group(self, items: list[Any]) -> Node:
        _, expression, _ = items
        return replace(_convert_to_node(expression), span=_get_span(*items))

    def quoted(self, items: list[Token]) -> Node:
        (token,) = items
        return TagName(_unquote_token(token), span=_get_span(token))

    def field(self, items: list[Token]) -> Node:
        field_token, value_token = items
        # `re.IGNORECASE` matches "İ" and "ı" with "i", and `casefold` does not.
        name = re.split(r"\W", re.sub("[İı]", "i", field_token).casefold())[0]
        operator = re.sub(r"[^<>=]", "", field_token)
        value, span = _unquote_token(value_token), _get_span(*items)
        if not value.strip():
            raise QueryError(f"A value must follow '{field_token}'.", span)
        return FieldTerm(name, operator, value, value_span=_get_span(value_token), span=span)
