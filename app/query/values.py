"""Parse the values of search fields. Invalid text raises `ValueError` with a user message."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

from app.query.nodes import ConfidenceRange

MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
#: Month numbers by lower-case name and abbreviation.
MONTHS = {"sept": 9} | {
    name.lower()[:length]: number
    for number, name in enumerate(MONTH_NAMES, start=1)
    for length in (3, None)
}


@dataclass(frozen=True, slots=True)
class Interval[T]:
    """The half-open interval [`start`, `end`). None is unbounded."""

    start: T | None
    end: T | None


def parse_dates(operator: str, text: str) -> Interval[str]:
    """Return bounds that compare as text with ISO dates."""
    return parse_interval(operator, text, _parse_date_bounds)


def parse_month(operator: str, text: str) -> int:
    if re.fullmatch("0?[1-9]|1[0-2]", text):
        return int(text)
    if text.casefold() not in MONTHS:
        raise ValueError(f"'{text}' is not a month. Write July, Jul or 7.")
    return MONTHS[text.casefold()]


def parse_confidences(operator: str, text: str) -> ConfidenceRange:
    if not operator and ".." not in text:
        operator = ">="
    interval = parse_interval(operator, text, _parse_confidence_bounds)
    return ConfidenceRange(interval.start, interval.end)


def parse_interval[T: (str, float, int)](
    operator: str, value: str, parse_bounds: Callable[[str], tuple[T, T]]
) -> Interval[T]:
    """Return the half-open interval for a comparison, a single `value` or `low..high`.

    `parse_bounds` returns the half-open interval that a single value covers.
    """
    if operator:
        lower, upper = parse_bounds(value)
        ranges = {">": (upper, None), ">=": (lower, None), "<": (None, lower), "<=": (None, upper)}
        return Interval(*ranges[operator])
    if ".." not in value or value == "..":
        return Interval(*parse_bounds(value))
    low_text, _, high_text = value.partition("..")
    start = parse_bounds(low_text)[0] if low_text else None
    end = parse_bounds(high_text)[1] if high_text else None
    if start is not None and end is not None and start >= end:
        raise ValueError("This range is backwards. Put the lower bound first.")
    return Interval(start, end)


def _parse_date_bounds(value: str) -> tuple[str, str]:
    """Return the bounds of a year, month or day. "~" sorts after any character of an ISO date."""
    try:
        if not re.fullmatch(r"[0-9]{4}([-/.:][0-9]{1,2}){0,2}", value):
            raise ValueError
        components = [int(component) for component in re.split(r"\D", value)]
        year, month, day, *_ = *components, 1, 1
        prefix = "-".join(date(year, month, day).isoformat().split("-")[: len(components)])
    except ValueError:
        raise ValueError(
            f"'{value}' is not a date. Write 2024, 2024-05 or 2024-05-17, or 2019..2024-05."
        ) from None
    return prefix, prefix + "~"


def _parse_confidence_bounds(value: str) -> tuple[float, float]:
    try:
        confidence = float(value.removesuffix("%").replace(",", ".")) / (100 if "%" in value else 1)
    except ValueError:
        confidence = math.nan
    if not 0 <= confidence <= 1:
        raise ValueError(f"'{value}' is not a confidence. Write 0.8 or 80%.")
    return confidence, math.nextafter(confidence, 2)
