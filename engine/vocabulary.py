"""Parses vocabulary files. The header of the built-in file documents the format."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from engine.errors import TagwrightError
from engine.records import TagSpec
from resources import RESOURCES

BUILT_IN_VOCABULARY = RESOURCES / "vocabulary.txt"
RARITIES = range(5)
TAG_KINDS: tuple[Literal["object", "scene", "style"], ...] = ("object", "scene", "style")


@dataclass(frozen=True, slots=True)
class VocabularyEntry:
    """One line of a vocabulary file. A heading only groups other tags and is never scored."""

    path: tuple[str, ...]
    synonyms: tuple[str, ...]
    is_heading: bool
    spec: TagSpec
    #: Names besides its ancestors' under which a keyword with this name is this tag.
    other_parents: tuple[str, ...] = ()


def casefold_name(name: str) -> str:
    """Return a comparison key for `name` that ignores case, Unicode normalization and spacing."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def read_vocabulary(path: Path = BUILT_IN_VOCABULARY) -> list[VocabularyEntry]:
    """Return the entries of the file at `path`, parents first. A key is the case-folded name."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise TagwrightError(f"Cannot read the vocabulary {path} as UTF-8: {error}") from error
    entries: dict[str, VocabularyEntry] = {}
    ancestors: list[tuple[int, VocabularyEntry]] = []
    for line_number, line in enumerate(lines, start=1):
        text = line.strip()
        if not text or text.startswith("#"):
            continue
        indent = len(line.expandtabs(2)) - len(line.expandtabs(2).lstrip())
        while ancestors and ancestors[-1][0] >= indent:
            ancestors.pop()
        try:
            entry = _parse_entry(text, ancestors[-1][1] if ancestors else None)
            if entry.spec.key in entries:
                raise ValueError(f"'{entry.path[-1]}' occurs twice")
        except ValueError as error:
            raise TagwrightError(f"{path}, line {line_number}: {error}.") from error
        entries[entry.spec.key] = entry
        ancestors.append((indent, entry))
    return list(entries.values())


def get_scored_tags(entries: Iterable[VocabularyEntry]) -> tuple[TagSpec, ...]:
    """Return the specs of the `entries` that are not headings."""
    return tuple(entry.spec for entry in entries if not entry.is_heading)


def _parse_entry(text: str, parent_entry: VocabularyEntry | None) -> VocabularyEntry:
    """Parse one line, inheriting from `parent_entry`. Raise ValueError if `text` is invalid."""
    name, *fields = (part.strip() for part in text.split(";"))
    if not name or "|" in name:
        raise ValueError("a line must start with a name that contains no '|'")
    spec = TagSpec(casefold_name(name), (name.lower(),))
    if parent_entry:
        parent = parent_entry.spec.parent if parent_entry.is_heading else parent_entry.spec.key
        spec = replace(spec, parent=parent, kind=parent_entry.spec.kind)
    is_heading = False
    synonyms: tuple[str, ...] = ()
    other_parents: tuple[str, ...] = ()
    for field in filter(None, fields):
        keyword, _, value_text = field.partition(":")
        keyword = keyword.strip().lower()
        values = tuple(filter(None, (value.strip() for value in value_text.split(","))))
        if keyword == "heading":
            is_heading = True
        elif keyword == "one-of":
            spec = replace(spec, one_of=True)
        elif keyword in TAG_KINDS:
            spec = replace(spec, kind=TAG_KINDS[TAG_KINDS.index(keyword)])
        elif keyword.isdecimal() and int(keyword) in RARITIES:
            spec = replace(spec, rarity=int(keyword))
        elif keyword == "also":
            synonyms = values
        elif keyword == "under":
            other_parents = values
        elif keyword == "unless" and values:
            spec = replace(spec, unless=casefold_name(values[0]))
        elif keyword == "prompt" and values:
            spec = replace(spec, prompts=values)
        else:
            raise ValueError(
                f"'{field}' is none of 0 to 4, heading, one-of, object, scene, style, "
                "'also: ...', 'under: ...', 'unless: ...' and 'prompt: ...'"
            )
    parent_path = parent_entry.path if parent_entry else ()
    return VocabularyEntry(
        path=(*parent_path, name),
        synonyms=synonyms,
        is_heading=is_heading,
        spec=spec,
        other_parents=other_parents,
    )
