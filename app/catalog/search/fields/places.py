"""The `place:` field, and the queries on the places that the library's photos have."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, exists, func, select

from app.catalog.places.records import Place
from app.catalog.schema import photo_places, places
from app.catalog.search.fields.records import FieldValue, PhotoIds
from app.query.nodes import Filter, Node, Not
from app.query.words import fold_words, has_word_prefix


def parse_place(operator: str, text: str) -> Node | str:
    if text.casefold() == "none":
        return Not(Filter("place", None))
    if not fold_words(text):
        raise ValueError(f"'{text}' is not a place. Write place:Paris or place:France.")
    return text


def _has_key(key: str) -> ColumnElement[bool]:
    return func.instr(places.c.search_key, key) > 0


def _has_name(name: str) -> ColumnElement[bool]:
    return _has_key(f"|{fold_words(name)}|") | _has_key(f"|#{fold_words(name)}|")


def compile_place(connection: Connection, text: str | None) -> Iterator[PhotoIds]:
    """Match a name, names between commas, or the path `Country|Region|...`. None matches any."""
    query = select(photo_places.c.photo_id)
    if text is None:
        yield query.where(photo_places.c.place_id.is_not(None))
        return
    if "|" in text:
        path = "|".join(["", *map(fold_words, text.strip("|").split("|")), ""])
        condition = func.instr(places.c.search_key, path) == 1
    else:
        names = filter(fold_words, text.split(",")[: len(Place._fields)])
        condition = _has_name(text) | and_(*map(_has_name, names))
    yield query.where(photo_places.c.place_id.in_(select(places.c.id).where(condition)))


def find_place_name(connection: Connection, key: str) -> str | None:
    """Return the display name of a place that a photo has, whose `fold_words` key is `key`."""
    is_used = exists().where(photo_places.c.place_id == places.c.id)
    query = select(*places.c[Place._fields]).where(_has_key(f"|{key}|"), is_used)
    if (row := connection.execute(query.limit(1)).first()) is None:
        return None
    return next((name for name in Place._make(row).names if fold_words(name) == key), key.title())


def count_photos_by_place(connection: Connection, *conditions: Any) -> list[tuple[Place, int]]:
    """Return the places that meet `conditions` and have photos. A place may occur repeatedly."""
    photo_count = select(func.count()).where(photo_places.c.place_id == places.c.id)
    query = select(*places.c[Place._fields], photo_count.scalar_subquery()).where(*conditions)
    return [(Place._make(names), count) for *names, count in connection.execute(query) if count]


def complete_place(connection: Connection, prefix: str) -> list[FieldValue]:
    """Return the place names with a word that starts with `prefix`, most photos first."""
    key = fold_words(prefix)
    counts: Counter[str] = Counter()
    for place, count in count_photos_by_place(
        connection, _has_key(f"|{key}") | _has_key(f" {key}")
    ):
        for name in place.names:
            counts[name] += count
    return [
        FieldValue(name, count)
        for name, count in counts.most_common()
        if has_word_prefix(fold_words(name), key)
    ]
