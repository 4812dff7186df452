"""JSON Lines, with one photo per line."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from app.files.formats.details import parse_details
from app.files.formats.records import (
    BatchWriter,
    ImportedRecords,
    PhotoRecord,
    TagRecord,
    make_absolute,
    normalize_capture_time,
)
from engine.errors import TagwrightError

_TAG_SOURCES = ("user", "file", "model")
encode_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


def create_json_file(path: Path) -> TextIO:
    """Open `path` for writing. Non-UTF-8 bytes in file names become `\\udcXX` JSON escapes."""
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


@contextmanager
def open_writer(path: Path) -> Iterator[BatchWriter]:
    with create_json_file(path) as stream:
        yield lambda photos: stream.writelines(map(_format_line, photos))


def _format_line(photo: PhotoRecord) -> str:
    tags = [{"name": name, "source": source, "score": score} for name, source, score in photo.tags]
    row: dict[str, Any] = photo._asdict() | {"tags": tags}
    del row["duration"], row["tag_times"]
    row |= photo.get_media_fields()
    row |= row.pop("details")
    if photo.original_taken == photo.taken:
        del row["original_taken"]
    if not photo.from_review:
        del row["from_review"]
    return encode_json(row) + "\n"


def read_records(path: Path) -> ImportedRecords:
    """Parse the file at `path`. Raise `TagwrightError` with the number of an invalid line."""
    photos = []
    base_directory = path.absolute().parent
    with path.open("rb") as stream:
        # `splitlines` also splits at a bare carriage return.
        lines = chain.from_iterable(map(bytes.splitlines, stream))
        for line_number, line in enumerate(lines, start=1):
            try:
                if text := line.decode("utf-8-sig").strip():
                    photos.append(_parse_photo(json.loads(text), base_directory))
            except (ValueError, RecursionError) as error:
                raise TagwrightError(
                    f"{path}, line {line_number}: {getattr(error, 'msg', error)}. Each line must "
                    "be a UTF-8 JSON object for one photo, as in an export."
                ) from error
    return ImportedRecords(photos, has_full_tag_paths=True)


def _parse_photo(row: Any, base_directory: Path) -> PhotoRecord:
    if not isinstance(row, dict) or not isinstance(path := row.get("path"), str) or not path:
        raise ValueError('"path" is missing')
    if b"\0" in os.fsencode(path):
        raise ValueError('"path" contains a NUL character')
    details = parse_details(row)
    if "tags" not in row and "rejected" not in row and not details:
        raise ValueError('neither "tags" nor "rejected" is present')
    return PhotoRecord(
        path=make_absolute(path, base_directory),
        width=_get_field(row, "width", int),
        height=_get_field(row, "height", int),
        taken=normalize_capture_time(_get_field(row, "taken", str)),
        tags=[_parse_tag(tag) for tag in _get_field(row, "tags", list) or []],
        rejected=_get_tag_names(row, "rejected"),
        original_taken=normalize_capture_time(
            _get_field(row, "original_taken" if "original_taken" in row else "taken", str)
        ),
        details=details,
        from_review=_get_tag_names(row, "from_review"),
    )


def _get_tag_names(row: dict[str, Any], key: str) -> list[str]:
    names = _get_field(row, key, list) or []
    if not all(isinstance(name, str) for name in names):
        raise ValueError(f'"{key}" must be a list of tag names')
    return names


def _get_field[T](row: dict[str, Any], name: str, expected_type: type[T]) -> T | None:
    value = row.get(name)
    # pandas writes an integer column with missing values as floats.
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is None or isinstance(value, expected_type):
        return value
    raise ValueError(f'"{name}" has the invalid value {json.dumps(value)[:40]}')


def _parse_tag(tag: Any) -> TagRecord:
    # Without "source", a suggestion is indistinguishable from a confirmed tag.
    if not isinstance(tag, dict) or tag.get("source") not in _TAG_SOURCES:
        raise ValueError('each tag needs a "source" of "user", "file" or "model"')
    if not isinstance(tag.get("name"), str):
        raise ValueError('each tag needs a "name"')
    return tag["name"], tag["source"], tag.get("score")
