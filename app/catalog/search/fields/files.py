"""Search fields on a photo's file: its directory, name and date."""

import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase, translate
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, LargeBinary, Select, cast, func, literal, select

from app.catalog.database.bulk_sql import is_in
from app.catalog.photos.queries import get_directory_ids_under, get_directory_paths
from app.catalog.schema import FileName, photos
from app.catalog.search.fields.records import FieldValue, PhotoIds
from app.query.nodes import InDirectories
from app.query.values import Interval
from engine.vocabulary import casefold_name


def select_photos(*conditions: Any) -> Select[Any]:
    return select(photos.c.id).where(*conditions)


def select_in_directories(directory_ids: Iterable[int]) -> Select[Any]:
    return select_photos(is_in(photos.c.folder_id, directory_ids))


def bind_directory(connection: Connection, value: str) -> InDirectories:
    """Bind `value`: a path, or one or more consecutive components anywhere in a path."""

    def normalize_path(path: str) -> str:
        return "/" + casefold_name(path).replace("\\", "/").strip("/") + "/"

    if (
        value.startswith(("~", "./", "../", ".\\", "..\\"))
        or value in (".", "..")
        or Path(value).root
    ):
        expanded_path = os.path.expanduser(value)  # noqa: PTH111
        directory_ids = get_directory_ids_under(connection, expanded_path)
    else:
        pattern = f"*{_escape_brackets(normalize_path(value))}*"
        directory_ids = [
            directory_id
            for directory_id, path in get_directory_paths(connection).items()
            if fnmatchcase(normalize_path(path), pattern)
        ]
    if not directory_ids:
        raise ValueError(f"The library has no folder '{value}'.")
    return InDirectories(tuple(directory_ids))


def compile_file_name(connection: Connection, value: str) -> Iterator[PhotoIds]:
    """Match a glob or substring. SQLite filters ASCII names only; Python casefolds the rest."""
    casefolded = casefold_name(value)
    pattern = _escape_brackets(casefolded if set("*?") & set(value) else f"*{casefolded}*")
    name, primary_id = photos.c.name, func.coalesce(photos.c.primary_id, photos.c.id)
    is_ascii = func.length(name) == func.length(cast(name, LargeBinary))
    is_ascii &= func.typeof(name) == "text"
    matches_glob = func.lower(name).op("GLOB")(literal(pattern, FileName))
    regex = re.compile(translate(pattern))
    rows = connection.execute(select(primary_id, name).where(~is_ascii | matches_glob))
    yield [photo_id for photo_id, file_name in rows if regex.match(casefold_name(file_name))]


def _escape_brackets(pattern: str) -> str:
    """Leave only `*` and `?` special in a glob `pattern`: brackets are common in file names."""
    return pattern.replace("[", "[[]")


def complete_date(connection: Connection, prefix: str) -> Iterator[FieldValue]:
    """Yield the years that start with `prefix` and have photos; for a whole year, its months."""
    if not re.fullmatch("[0-9]{0,4}(-[0-9]?)?", prefix):
        return
    length, previous = 7 if len(prefix) >= 4 else 4, prefix
    if len(prefix) == 4 and connection.scalar(_select_next_date(prefix, prefix)):
        yield FieldValue(prefix)
        previous += "-"
    while date := connection.scalar(_select_next_date(previous, prefix)):
        yield FieldValue(date[:length])
        previous = date[:length] + "~"


def _select_next_date(minimum: str, prefix: str) -> Select[Any]:
    date = photos.c.date
    return select(func.min(date)).where(date >= minimum, date < prefix + "~")


def compile_month(connection: Connection, month: int) -> Iterator[PhotoIds]:
    yield select_photos(photos.c.date.op("GLOB", is_comparison=True)(f"????-{month:02}*"))


def compile_date(connection: Connection, dates: Interval[str]) -> Iterator[PhotoIds]:
    yield select_photos(photos.c.date >= (dates.start or ""), photos.c.date < (dates.end or "~"))
