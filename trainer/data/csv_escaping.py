"""Escapes text and tag lists in CSV cells. Imports only the standard library."""

import re
from collections.abc import Iterable

# Leading apostrophes match too, so that a name such as "'=x" round-trips.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_SEMICOLON = re.compile(r"(\\*);")


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def join_tags(names: Iterable[str]) -> str:
    r"""Join `names` with `;`, escaping a semicolon inside a name as `\;`.

    A backslash is an ordinary character, and is doubled only where a semicolon follows it.
    """
    escaped = [_SEMICOLON.sub(r"\1\1\\;", name) if ";" in name else name for name in names]
    terminated = [name + "\\" * (len(name) - len(name.rstrip("\\"))) for name in escaped[:-1]]
    return ";".join(terminated + escaped[-1:])


def split_tags(cell: str) -> list[str]:
    """Invert `join_tags`, stripping whitespace and dropping empty names."""
    first, *remainder = _SEMICOLON.split(cell)
    names = [first]
    for backslashes, text in zip(remainder[::2], remainder[1::2], strict=True):
        names[-1] += "\\" * (len(backslashes) // 2)
        if len(backslashes) % 2:
            names[-1] += ";" + text
        else:
            names.append(text)
    return [name.strip() for name in names if name.strip()]
