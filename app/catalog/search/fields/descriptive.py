"""Search fields on ratings, flags, labels, cameras and lenses."""

import re
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Select, func, select

from app.catalog.database.bulk_sql import is_in
from app.catalog.schema import photo_metadata
from app.catalog.search.fields.records import FieldValue, PhotoIds
from app.descriptive import FLAGS, MAX_RATING, fold_text, normalize_label
from app.query.nodes import Filter, Node, Not
from app.query.values import Interval, parse_interval
from app.query.words import fold_words


def _select_photos(*conditions: Any) -> Select[Any]:
    return select(photo_metadata.c.photo_id).where(*conditions)


def parse_rating(operator: str, text: str) -> Node:
    """An unrated photo has 0 stars and no row, so a range from 0 is the negation of the rest."""
    stars = parse_interval(operator, text, _parse_rating_bounds)
    end = MAX_RATING + 1 if stars.end is None else stars.end
    if stars.start or not end:
        return Filter("rating", Interval(stars.start or 0, end))
    return Not(Filter("rating", Interval(end, MAX_RATING + 1)))


def _parse_rating_bounds(text: str) -> tuple[int, int]:
    if not re.fullmatch(f"[0-{MAX_RATING}]|none", text.casefold()):
        raise ValueError(f"'{text}' is not a rating. Write a number from 0 to {MAX_RATING}.")
    rating = int(text) if text.isdigit() else 0
    return rating, rating + 1


def compile_rating(connection: Connection, stars: Interval[int]) -> Iterator[PhotoIds]:
    rating = photo_metadata.c.rating
    yield _select_photos(rating >= stars.start, rating < stars.end)


def parse_flag(operator: str, text: str) -> Node | str:
    if (flag := text.casefold().removesuffix("ed")) == "none":
        return Not(Filter("flag", None))
    if flag not in FLAGS:
        raise ValueError(f"'flag:' must be followed by {', '.join(FLAGS)} or none.")
    return flag


def parse_label(operator: str, text: str) -> Node | str:
    return normalize_label(text.strip()) or Not(Filter("label", None))


def _get_distinct_values(connection: Connection, column_name: str) -> list[str]:
    """Return the values of an indexed column, with one index seek each instead of a full scan."""
    next_value = f"SELECT min({column_name}) FROM photo_metadata WHERE {column_name} > "
    query = (
        f"WITH RECURSIVE seen(value) AS (SELECT '' UNION ALL SELECT ({next_value} value) "
        "FROM seen WHERE value IS NOT NULL) SELECT value FROM seen WHERE value > ''"
    )
    return list(connection.exec_driver_sql(query).scalars())


def compile_exact_value(
    column_name: str, connection: Connection, text: str | None
) -> Iterator[PhotoIds]:
    """Match the value `text`, ignoring case and accents. None matches any value."""
    values = [
        value
        for value in _get_distinct_values(connection, column_name)
        if text is None or fold_text(value) == fold_text(text)
    ]
    yield _select_photos(is_in(photo_metadata.c[column_name], values))


def _find_values(connection: Connection, column_name: str, text: str) -> list[str]:
    """Return the values that contain `text` from the start of a word, ignoring punctuation.

    So `xt3` finds "X-T3", and `50mm` finds "EF50mm" but not "150mm". A number must be complete.
    """
    characters = fold_words(text).replace(" ", "")
    number_end = r"(?!\d)" if characters[-1:].isdigit() else ""
    pattern = re.compile("(?<![^ ])" + " ?".join(map(re.escape, characters)) + number_end)
    values = _get_distinct_values(connection, column_name)
    return [value for value in values if pattern.search(fold_words(value))]


def compile_partial_value(
    column_name: str, connection: Connection, text: str
) -> Iterator[PhotoIds]:
    values = _find_values(connection, column_name, text)
    yield _select_photos(is_in(photo_metadata.c[column_name], values))


def complete_value(column_name: str, connection: Connection, prefix: str) -> list[FieldValue]:
    """Return the values of the column that match `prefix`, most photos first."""
    column, values = photo_metadata.c[column_name], _find_values(connection, column_name, prefix)
    query = select(column, func.count()).where(is_in(column, values)).group_by(column)
    return list(map(FieldValue._make, connection.execute(query.order_by(func.count().desc()))))
