"""Lightroom's keyword list: one keyword per line, indented by one tab per level.

A line in {braces} is a synonym of the keyword above it. A keyword in [brackets] is not exported.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from engine.errors import TagwrightError

#: The largest published lists, of species and place names, are a few megabytes.
MAX_FILE_BYTES = 20_000_000


@dataclass(slots=True)
class KeywordEntry:
    levels: tuple[str, ...]
    synonyms: list[str] = field(default_factory=list)
    exported: bool = True
    line_number: int = 0


class _Ancestor(NamedTuple):
    indent: int
    entry: KeywordEntry


def read_keyword_list(path: Path) -> list[KeywordEntry]:
    """Parse the file at `path`, and return its entries with parents before their children."""
    lines = _read_lines(path)
    entries: list[KeywordEntry] = []
    ancestors: list[_Ancestor] = []
    # Editors convert tabs to spaces. In a file that uses tabs, a single space is a typo.
    min_indent_width = 2 if any(line.startswith("\t") for line in lines) else 1
    for line_number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        text = line.strip(" \t")
        # A spreadsheet quotes a cell that contains a comma or a quotation mark.
        if len(text) > 2 and text[0] == text[-1] == '"' and ("," in text or '""' in text):
            text = text[1:-1].replace('""', '"')
        leading_whitespace = line.removesuffix(line.lstrip())
        indent = len(leading_whitespace.expandtabs(8)) // min_indent_width
        while ancestors and ancestors[-1].indent >= indent:
            ancestors.pop()
        parent = ancestors[-1].entry if ancestors else None
        delimiters = text[0] + text[-1]
        if delimiters == "{}":
            if not entries:
                raise TagwrightError(
                    f"{path}, line {line_number}: a synonym must follow its keyword."
                )
            (parent or entries[-1]).synonyms.append(text[1:-1])
            continue
        if "\t" in text:
            raise TagwrightError(
                f"{path}, line {line_number}: expected one keyword per line, indented by tabs."
            )
        exported = delimiters != "[]"
        name = text if exported else text[1:-1]
        levels = (*parent.levels, name) if parent else (name,)
        entry = KeywordEntry(levels, exported=exported, line_number=line_number)
        entries.append(entry)
        ancestors.append(_Ancestor(indent, entry))
    return entries


def _read_lines(path: Path) -> list[str]:
    encoding_message = f"{path} is not UTF-8 text. Save it as UTF-8."
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise TagwrightError(
                f"{path} exceeds the limit of {MAX_FILE_BYTES // 10**6} MB for a keyword list."
            )
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise TagwrightError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise TagwrightError(encoding_message) from error
    if "\0" in text:
        raise TagwrightError(encoding_message)
    return text.split("\n")


def encode_keyword_list(entries: Iterable[KeywordEntry]) -> bytes:
    """Return the file content for `entries`, which must be in depth-first order."""
    lines = []
    for entry in entries:
        indent, name = "\t" * (len(entry.levels) - 1), entry.levels[-1]
        if not entry.exported:
            name = f"[{name}]"
        elif name[0] + name[-1] in ("[]", "{}", '""'):
            # The format has no escapes. A no-break space keeps the delimiters part of the name.
            name += "\N{NO-BREAK SPACE}"
        lines.append(indent + name)
        lines += (f"{indent}\t{{{synonym}}}" for synonym in entry.synonyms)
    return "".join(f"{line}\n" for line in lines).encode()
