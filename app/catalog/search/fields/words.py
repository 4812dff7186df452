"""Search fields that match words in captions, directory names and file names."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path

from sqlalchemy import Connection, Select, Text, cast, delete, func, literal, select

from app.catalog.database.bulk_sql import insert_rows, is_in
from app.catalog.schema import caption_words, compute_name_sort_key, folders, photos, roots
from app.catalog.search.fields.files import select_in_directories, select_photos
from app.catalog.search.fields.records import FieldValue, PhotoIds
from app.descriptive import PhotoMetadata
from app.query.date_phrases import YEAR_PATTERN
from app.query.words import fold_words, has_word_prefix, has_words

#: The GLOB class of the characters that end a word: all but Latin, Greek, Cyrillic, Hebrew and
#: Arabic letters. Scripts without spaces therefore match anywhere.
_NON_LETTER = "[^a-z\u00df-\u06ff]"


def parse_words(operator: str, text: str) -> str:
    if not fold_words(text):
        raise ValueError(f"'{text}' contains no letter or digit to search for.")
    return text


def store_caption_words(connection: Connection, rows: Mapping[int, PhotoMetadata]) -> None:
    """Replace the searchable words of the photos in `rows` with their titles and captions."""
    connection.execute(delete(caption_words).where(is_in(caption_words.c.photo_id, rows)))
    words = (
        (photo_id, f" {fold_words(row.title or '')} / {fold_words(row.caption or '')} ")
        for photo_id, row in rows.items()
        if row.title or row.caption
    )
    insert_rows(connection, caption_words, ("photo_id", "words"), words)


def select_by_caption(text: str, whole_words: bool = True) -> Select[int]:
    key = f" {fold_words(text)} " if whole_words else fold_words(text)
    return select(caption_words.c.photo_id).where(func.instr(caption_words.c.words, key) > 0)


def select_by_name_words(text: str) -> Select[int]:
    """Match whole words and numbers in file names, by scanning the index of their sort keys."""
    parts = re.split(r"[\s_.,'’-]", text.encode(errors="replace").decode().strip())
    keys = [compute_name_sort_key(part).decode() for part in parts]
    pattern = _NON_LETTER.join(re.sub(r"[][*?]", r"[\g<0>]", key) for key in keys)
    # A sort key prefixes each number with its length, which delimits the number by itself.
    start = "" if pattern.startswith("0") else _NON_LETTER
    end = "" if pattern[-1:].isdigit() else _NON_LETTER
    padded_name = literal("/") + cast(photos.c.name_order, Text) + "/"
    query = select_photos(
        func.instr(photos.c.name_order, max(keys, key=len).encode()) > 0,
        padded_name.op("GLOB", is_comparison=True)(f"*{start}{pattern}{end}*"),
    )
    if re.fullmatch(YEAR_PATTERN, text):
        # A camera's counter, as in IMG_2019.JPG or DSC02019.JPG, is not the year.
        for prefix_length in (3, 4):
            counter_pattern = f"/{'[a-z_]' * prefix_length}{pattern}\1*"
            query = query.where(~padded_name.op("GLOB", is_comparison=True)(counter_pattern))
    return query


def get_directory_names(connection: Connection) -> dict[int, list[str]]:
    """Return, by directory id, the names from its root's own name down to it."""
    root_rows = connection.execute(select(roots.c.id, roots.c.path))
    root_names = {root_id: Path(path).name for root_id, path in root_rows}
    rows = connection.execute(select(folders.c.id, folders.c.root_id, folders.c.path))
    return {
        directory_id: [root_names[root_id], *filter(None, path.split("/"))]
        for directory_id, root_id, path in rows.all()
    }


#: Every search folds the same directory names.
fold_directory_name = lru_cache(50_000)(fold_words)


def compile_directory_words(connection: Connection, text: str) -> Iterator[PhotoIds]:
    key = fold_words(text)
    yield select_in_directories(
        directory_id
        for directory_id, names in get_directory_names(connection).items()
        if has_words(" / ".join(map(fold_directory_name, names)), key)
    )


def complete_directory(connection: Connection, prefix: str) -> list[FieldValue]:
    """Return the directory names with a word that starts with `prefix`, shortest first."""
    key = fold_words(prefix)
    names = {name for names in get_directory_names(connection).values() for name in names}
    matches = [name for name in names if name and has_word_prefix(fold_directory_name(name), key)]
    return list(map(FieldValue, sorted(matches, key=lambda name: (len(name), name))))
