"""The syntax of a typed list of tags: commas separate names, and quotes keep a name whole."""

import re
from collections.abc import Iterator

from engine.errors import TagwrightError

#: Includes the fullwidth, ideographic and Arabic commas that input methods produce.
_COMMAS = ",，、،"
_QUOTES = '"“”„'
#: One level of a tag path and its delimiter. Quotes count only if they enclose the whole level.
_LEVEL_PATTERN = re.compile(
    rf'(?:\s*[{_QUOTES}](?P<quoted>(?:[^{_QUOTES}]|""|“[^{_QUOTES}]*”)*)[{_QUOTES}]\s*'
    rf"|\s*[{_QUOTES}](?P<unclosed>[^{_QUOTES}]*)\Z"
    rf"|(?P<plain>[^|{_COMMAS}]*))(?P<delimiter>[|{_COMMAS}]|\Z)"
)


def split_tag_names(text: str) -> list[str]:
    """Return the distinct non-empty names in `text`. Raise if a quote is not closed."""
    names = []
    for _, name, is_unclosed in _iter_names(text):
        if is_unclosed:
            raise TagwrightError(f"The quote before '{name}' is not closed.")
        if name:
            names.append(name)
    return list(dict.fromkeys(names))


def find_last_name(text: str) -> tuple[int, str]:
    """Return the start index and the unquoted text of the last name, which may be incomplete."""
    *_, (start, name, _) = _iter_names(text)
    return start, name


def quote_tag_name(name: str) -> str:
    """Return the text for which `split_tag_names` returns `[name]`."""
    if re.search(rf"[{_COMMAS}]|(?:^|\|)[{_QUOTES}]", name):
        return '"' + name.replace('"', '""') + '"'
    return name


def _iter_names(text: str) -> Iterator[tuple[int, str, bool]]:
    """Yield (start index, name, whether its quote is unclosed) for each name, at least once."""
    start, levels = 0, []
    for match in _LEVEL_PATTERN.finditer(text):
        quoted_level = (match["quoted"] or "").replace('""', '"')
        levels.append((quoted_level or match["unclosed"] or match["plain"] or "").strip())
        if match["delimiter"] != "|":
            yield start, "|".join(levels), match["unclosed"] is not None
            start, levels = match.end(), []
        if not match["delimiter"]:
            return
