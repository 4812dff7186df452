import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.catalog.search.fields.registry import FIELDS, parse_search
from app.query.nodes import (
    And,
    ConfidenceRange,
    FieldTerm,
    Not,
    Or,
    QueryError,
    TagName,
    WordSequence,
    quote_term,
)
from app.query.values import Interval


def make_words(*names):
    return WordSequence(tuple(map(TagName, names)))


A, B, C = make_words("a"), make_words("b"), make_words("c")


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        (" ", And(())),
        ("a b", make_words("a", "b")),
        ("a AND b", And((A, B))),
        ("a or b and not c", Or((A, And((B, Not(C)))))),
        ("(a OR b)c", And((Or((A, B)), C))),
        ("a -b c", And((A, Not(B), C))),
        ("NOT(a)", Not(A)),
        ("orca android note t-shirt", make_words("orca", "android", "note", "t-shirt")),
        ("12:30 or-else", make_words("12:30", "or-else")),
        ('"a ""b"" or" “c d”', And((TagName('a "b" or'), TagName("c d")))),
        ("Tag:is:x", FieldTerm("tag", "", "is:x")),
        ("rejected:not", FieldTerm("rejected", "", "not")),
        ('folder:"C:\\My photos\\"', FieldTerm("folder", "", "C:\\My photos\\")),
        ("text: snow", FieldTerm("text", "", "snow")),
        ("İs:x", FieldTerm("is", "", "x")),
        ("date :>= 2020", FieldTerm("date", ">=", "2020")),
    ],
)
def test_query_parses_to_expected_tree(text, tree):
    assert parse_search(text) == tree


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Tag:is:x", TagName("is:x")),
        ("rejected:not", TagName("not", "rejected")),
        ("IS:Duplicates", "duplicate"),
        ("date:2024/5", Interval("2024-05", "2024-05~")),
        ("date:2019..2024-05-17", Interval("2019", "2024-05-17~")),
        ("date:..2020", Interval(None, "2020~")),
        ("date > 2020", Interval("2020~", None)),
        ("date:>=2020", Interval("2020", None)),
        ("before:2020", Interval(None, "2020")),
        ("confidence:80%", ConfidenceRange(0.8, None)),
        ("confidence<0,6", ConfidenceRange(None, 0.6)),
    ],
)
def test_field_parses_to_expected_value(text, expected):
    term = parse_search(text)
    assert FIELDS[term.name].parse(term.operator, term.text) == expected


@pytest.mark.parametrize(
    ("text", "expected_text", "start", "expected_message"),
    [
        ("dog AND", "AND", 4, "must follow 'AND'"),
        ("OR dog", "OR", 0, "must come before"),
        ("dog AND OR cat", "OR", 8, "must come before"),
        ("a (b (c) d", "(", 2, "never closed"),
        ('(a "b"', "(", 0, "never closed"),
        ("dog) cat", ")", 3, "never opened"),
        ("dog ()", ")", 5, "must come before"),
        ('dog "hot cat', '"hot cat', 4, "quote"),
        ("dog folder:", "folder:", 4, "must follow"),
        ('text:""', 'text:""', 0, "must follow"),
    ],
)
def test_syntax_error_reports_span_and_message(text, expected_text, start, expected_message):
    with pytest.raises(QueryError) as error_info:
        parse_search(text)
    error = error_info.value
    assert (text[error.start : error.end], error.start) == (expected_text, start)
    assert expected_message in error.message
    assert str(error).endswith(f"\n  {text}\n  {' ' * start}{'^' * len(expected_text)}")


@pytest.mark.parametrize(
    "text", ["a " * 20_000, "NOT " * 2000 + "a", "(a or " * 999 + "a" + ")" * 999]
)
def test_oversized_queries_are_rejected(text):
    with pytest.raises(QueryError, match="at most"):
        parse_search(text)


TEXT = st.text(min_size=1).filter(str.strip)
TREES = st.recursive(
    st.builds(TagName, TEXT)
    | st.builds(FieldTerm, st.sampled_from(list(FIELDS)), st.just(""), TEXT),
    lambda operands: (
        st.builds(Not, operands)
        | st.builds(And, st.lists(operands, min_size=2, max_size=3).map(tuple))
        | st.builds(Or, st.lists(operands, min_size=2, max_size=3).map(tuple))
    ),
    max_leaves=8,
)


def format_query(node):
    match node:
        case TagName(name):
            return quote_term(name)
        case FieldTerm(name, _, text):
            return f"{name}:{quote_term(text)}"
        case Not(operand):
            return f"NOT {format_query(operand)}"
    separator = " " if isinstance(node, And) else " OR "
    return f"({separator.join(map(format_query, node.operands))})"


@given(TREES)
def test_format_and_parse_round_trip(tree):
    assert parse_search(format_query(tree)) == tree


FRAGMENTS = ["(", ")", '"', "“", "”", " ", "-", "or", "AND", "not", "a", "date", "confidence", "is"]
FRAGMENTS += [":", "<", ">=", "..", "2024", "0.5", "%", "\n", "\x1c", "é", "İs:", "ſaved:"]


@given(st.lists(st.text() | st.lists(st.sampled_from(FRAGMENTS)).map("".join), min_size=10))
def test_any_text_parses_or_raises_error_with_valid_span(texts):
    for text in texts:
        try:
            parse_search(text)
        except QueryError as error:
            assert 0 <= error.start < error.end <= len(text)
