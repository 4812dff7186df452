"""Read dates as people write them, such as `July 2019`, `4 July 2019`, `1990s` or `last year`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from app.query.values import MONTH_NAMES, MONTHS

YEAR_PATTERN = "(?:18|19|20)[0-9]{2}"
_YEAR = f"(?P<year>{YEAR_PATTERN})"
_MONTH = "(?P<month>[0-9]{1,2})"
_MONTH_NAME = rf"(?P<month>{'|'.join(MONTHS)})\.?"
_DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th|\.)?"
#: 01/02/2024 matches two of these, and then means either day.
_DATE_PATTERNS = (
    rf"{_YEAR}(?:[-/.]{_MONTH}(?:[-/.]{_DAY})?)?",
    rf"(?:{_DAY} (?:of )?)?{_MONTH_NAME},? (?:of )?{_YEAR}",
    rf"{_MONTH_NAME} {_DAY},? {_YEAR}",
    rf"{_YEAR} {_MONTH_NAME}",
    rf"(?:{_DAY}[-/.])?{_MONTH}[-/.]{_YEAR}",
    rf"{_MONTH}/{_DAY}/{_YEAR}",
)
_RANGE_PATTERN = rf"(?:from )?(.*{YEAR_PATTERN})(?: ?[-–] ?|\.\.| to )(.*{YEAR_PATTERN})"
_OPERATORS = {"before": "<", "after": ">", "since": ">=", "until": "<="}


class DateMatch(NamedTuple):
    label: str
    #: A term of the strict language.
    query: str


def match_date_phrase(phrase: str, today: date) -> list[DateMatch]:
    """Return each date or range that the whole of `phrase` can mean."""
    phrase = phrase.casefold()
    if phrase in MONTHS:
        name = MONTH_NAMES[MONTHS[phrase] - 1]
        return [DateMatch(name, f"month:{name}")]
    if decade := re.fullmatch("((?:18|19|20)[0-9])0['’]?s", phrase):
        return [DateMatch(f"{decade[1]}0s", f"date:{decade[1]}0..{decade[1]}9")]
    if bounds := re.fullmatch(_RANGE_PATTERN, phrase):
        return [
            DateMatch(f"{_format_date(start)} to {_format_date(end)}", f"date:{start}..{end}")
            for start in _iter_dates(bounds[1], today)
            for end in _iter_dates(bounds[2], today)
            if start < end + "~"
        ]
    first_word, _, remainder = phrase.partition(" ")
    if operator := _OPERATORS.get(first_word):
        return [
            DateMatch(f"{first_word} {_format_date(value)}", f"date{operator}{value}")
            for value in _iter_dates(remainder, today)
        ]
    values = dict.fromkeys(_iter_dates(phrase, today))
    return [DateMatch(_format_date(value), f"date:{value}") for value in values]


def _iter_dates(phrase: str, today: date) -> Iterator[str]:
    """Yield each year, month or day that `phrase` can mean, as the prefix of an ISO date."""
    relative_dates = {
        "today": today.isoformat(),
        "yesterday": (today - timedelta(days=1)).isoformat(),
        "this month": today.isoformat()[:7],
        "last month": (today - timedelta(days=today.day)).isoformat()[:7],
        "this year": str(today.year),
        "last year": str(today.year - 1),
    }
    if phrase in relative_dates:
        yield relative_dates[phrase]
    for pattern in _DATE_PATTERNS:
        if match := re.fullmatch(pattern, phrase):
            month, day = match["month"], match.groupdict().get("day")
            with suppress(ValueError):
                value = date(
                    int(match["year"]), MONTHS.get(month) or int(month or 1), int(day or 1)
                )
                yield value.isoformat()[: 10 if day else 7 if month else 4]


def _format_date(value: str) -> str:
    """Format the ISO prefix `value`, such as 2019-07, as "July 2019"."""
    year, month, day = [*value.split("-"), "", ""][:3]
    return f"{day.lstrip('0')} {MONTH_NAMES[int(month) - 1] if month else ''} {year}".strip()
