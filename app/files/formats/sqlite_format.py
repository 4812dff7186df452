"""A standalone SQLite database. docs/formats.md documents the schema."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from app.files.formats.details import DETAIL_NAMES, PLACE_NAMES, flatten_details, parse_details
from app.files.formats.records import (
    BatchWriter,
    ImportedRecords,
    PhotoRecord,
    TagRecord,
    make_absolute,
    normalize_capture_time,
)
from engine.errors import TagwrightError

APPLICATION_ID = int.from_bytes(b"TwEx")
#: Version 1 has only the first five columns of `photos`, no `review_answers` and no `tag_times`.
VERSION = 2
HEADER_BYTES = 100

_DETAIL_COLUMNS = (*DETAIL_NAMES, *PLACE_NAMES)
_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
CREATE TABLE photos (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL,
    width INTEGER,
    height INTEGER,
    taken TEXT,
    original_taken TEXT,
    rating INTEGER,
    flag TEXT,
    color_label TEXT,
    title TEXT,
    caption TEXT,
    date TEXT,
    edited TEXT,
    latitude REAL,
    longitude REAL,
    location TEXT,
    city TEXT,
    region TEXT,
    country TEXT,
    media_type TEXT NOT NULL,
    duration REAL
);
CREATE TABLE tags (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    leaf TEXT NOT NULL,
    parent_id INTEGER REFERENCES tags
);
CREATE TABLE photo_tags (
    photo_id INTEGER NOT NULL REFERENCES photos,
    tag_id INTEGER NOT NULL REFERENCES tags,
    source TEXT NOT NULL CHECK (source = 'user' OR source = 'file' OR source = 'model'),
    score REAL,
    PRIMARY KEY (photo_id, tag_id)
) WITHOUT ROWID;
CREATE TABLE rejections (
    photo_id INTEGER NOT NULL REFERENCES photos,
    tag_id INTEGER NOT NULL REFERENCES tags,
    PRIMARY KEY (photo_id, tag_id)
) WITHOUT ROWID;
CREATE TABLE review_answers (
    photo_id INTEGER NOT NULL REFERENCES photos,
    tag_id INTEGER NOT NULL REFERENCES tags,
    PRIMARY KEY (photo_id, tag_id)
) WITHOUT ROWID;
CREATE TABLE tag_times (
    photo_id INTEGER NOT NULL REFERENCES photos,
    tag_id INTEGER NOT NULL REFERENCES tags,
    start_seconds REAL NOT NULL,
    end_seconds REAL NOT NULL,
    PRIMARY KEY (photo_id, tag_id, start_seconds)
) WITHOUT ROWID;
"""


class _TagIds(dict[str, int]):
    """Assigns an id to a tag path on first lookup, after assigning ids to its ancestors."""

    def __missing__(self, tag_path: str) -> int:
        if parent := tag_path.rpartition("|")[0]:
            self[parent]
        self[tag_path] = len(self) + 1
        return self[tag_path]


@contextmanager
def open_writer(path: Path) -> Iterator[BatchWriter]:
    """Yield a batch writer for the empty file at `path`. Raise `OSError` if a write fails."""
    tag_ids, photo_ids = _TagIds(), count(1)

    def write_batch(photos: Sequence[PhotoRecord]) -> None:
        photos_with_ids = list(zip(photos, photo_ids, strict=False))
        connection.executemany(
            "INSERT INTO photos (id, path, width, height, taken, original_taken, media_type, "
            "duration) VALUES (?, CAST(? AS TEXT), ?, ?, ?, ?, ?, ?)",
            (
                (
                    photo_id,
                    _encode_path(photo.path),
                    photo.width,
                    photo.height,
                    photo.taken,
                    photo.original_taken,
                    photo.media_type,
                    photo.duration,
                )
                for photo, photo_id in photos_with_ids
            ),
        )
        connection.executemany(
            f"UPDATE photos SET {' = ?, '.join(_DETAIL_COLUMNS)} = ? WHERE id = ?",
            (
                (*flatten_details(photo.details, _DETAIL_COLUMNS), photo_id)
                for photo, photo_id in photos_with_ids
                if photo.details
            ),
        )
        connection.executemany(
            "INSERT INTO photo_tags VALUES (?, ?, ?, ?)",
            (
                (photo_id, tag_ids[name], source, score)
                for photo, photo_id in photos_with_ids
                for name, source, score in photo.tags
            ),
        )
        connection.executemany(
            "INSERT INTO tag_times VALUES (?, ?, ?, ?)",
            (
                (photo_id, tag_ids[name], *time_range)
                for photo, photo_id in photos_with_ids
                for name, time_ranges in photo.tag_times.items()
                for time_range in time_ranges
            ),
        )
        for table, field in (("rejections", "rejected"), ("review_answers", "from_review")):
            connection.executemany(
                f"INSERT INTO {table} VALUES (?, ?)",
                (
                    (photo_id, tag_ids[name])
                    for photo, photo_id in photos_with_ids
                    for name in getattr(photo, field)
                ),
            )

    try:
        # A job may be resumed or cancelled on a different thread from the one that started it.
        with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
            # `path` is a temporary file that is deleted on failure, so it needs no journal.
            connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")
            connection.executescript(_SCHEMA)
            yield write_batch
            for name, tag_id in tag_ids.items():
                parent, _, leaf = name.rpartition("|")
                connection.execute(
                    "INSERT INTO tags VALUES (?, ?, ?, ?)",
                    (tag_id, name, leaf, tag_ids.get(parent)),
                )
            connection.execute("CREATE INDEX photo_tags_by_tag ON photo_tags (tag_id)")
            connection.commit()
    except sqlite3.OperationalError as error:
        raise OSError(None, str(error)) from error


def _encode_path(path: str) -> bytes:
    return path.encode(errors="surrogateescape")


def is_export(header: bytes) -> bool:
    """Return whether `header`, a file's first `HEADER_BYTES`, identifies a SQLite export."""
    return header.startswith(b"SQLite format 3\0") and header[68:72] == APPLICATION_ID.to_bytes(4)


def read_records(path: Path) -> ImportedRecords:
    """Read the export at `path`. Raise `TagwrightError` if it is foreign, newer or corrupt."""
    with path.open("rb") as stream:
        if not is_export(stream.read(HEADER_BYTES)):
            raise TagwrightError(
                f"{path} is not a SQLite export from Tagwright. If it is a catalog or a backup, "
                "use `tagwright restore`."
            )
    path_uri = path.absolute().as_uri()
    try:
        with closing(sqlite3.connect(f"{path_uri}?mode=ro", uri=True)) as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise TagwrightError(f"{path} is from a newer Tagwright. Upgrade to import it.")
            connection.text_factory = lambda data: data.decode(errors="surrogateescape")
            photos = _read_photos(connection, version, path.absolute().parent)
            return ImportedRecords(photos, has_full_tag_paths=True)
    except (sqlite3.Error, ValueError) as error:
        raise TagwrightError(f"{path} is damaged ({error}). Export it again.") from error


def _read_tag_names(connection: sqlite3.Connection, table: str) -> dict[int, list[str]]:
    """Return the tag paths that `table` lists, by photo id."""
    names: dict[int, list[str]] = {}
    for photo_id, name in connection.execute(
        f"SELECT photo_id, name FROM {table} JOIN tags ON id = tag_id"
    ):
        names.setdefault(photo_id, []).append(name)
    return names


def _read_photos(
    connection: sqlite3.Connection, version: int, base_directory: Path
) -> list[PhotoRecord]:
    tags: dict[int, list[TagRecord]] = {}
    for photo_id, name, source, score in connection.execute(
        "SELECT photo_id, name, source, score FROM photo_tags JOIN tags ON id = tag_id"
    ):
        tags.setdefault(photo_id, []).append((name, source, score))
    rejected = _read_tag_names(connection, "rejections")
    from_review = _read_tag_names(connection, "review_answers") if version > 1 else {}
    later_columns = ", ".join(DETAIL_NAMES)
    later_columns = (
        f"CAST(original_taken AS TEXT), {later_columns}" if version > 1 else "CAST(taken AS TEXT)"
    )
    return [
        PhotoRecord(
            path=make_absolute(path, base_directory),
            width=width,
            height=height,
            taken=normalize_capture_time(taken),
            tags=tags.get(photo_id, ()),
            rejected=rejected.get(photo_id, ()),
            from_review=from_review.get(photo_id, ()),
            original_taken=normalize_capture_time(original_taken),
            details=parse_details(dict(zip(DETAIL_NAMES, details, strict=False))),
        )
        for photo_id, path, width, height, taken, original_taken, *details in connection.execute(
            "SELECT id, CAST(path AS TEXT), width, height, CAST(taken AS TEXT), "
            f"{later_columns} FROM photos ORDER BY id"
        )
    ]
