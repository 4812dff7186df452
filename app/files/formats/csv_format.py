"""CSV with the columns `path,tags,confirmed,rejected`. The label file reader parses it."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from app.files.formats.details import DETAIL_NAMES, flatten_details, parse_details
from app.files.formats.records import (
    BatchWriter,
    ImportedRecords,
    PhotoRecord,
    TagRecord,
    is_windows_path,
)
from engine.errors import TagwrightError
from trainer.data.csv_escaping import escape_formula, join_tags

# It imports NumPy, which an export does not need.
lazy from trainer.data.label_file import read_label_file

HEADER = "path,tags,confirmed,rejected"
REVIEW_COLUMN = "from_review"
MEDIA_COLUMNS = ("media_type", "duration")


@contextmanager
def open_writer(path: Path, detail_names: tuple[str, ...] = ()) -> Iterator[BatchWriter]:
    """Yield a batch writer. `detail_names` are the columns that follow those of `HEADER`."""
    # Excel needs the byte order mark. A non-UTF-8 file name is written as its on-disk bytes.
    with path.open("w", encoding="utf-8-sig", errors="surrogateescape", newline="") as stream:
        stream.write(",".join((HEADER, *detail_names)) + "\n")
        # Without quotes, a spreadsheet that also splits at ";" would read a formula in "Dog;=1+1".
        writer = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_ALL)
        yield lambda photos: writer.writerows(_format_row(photo, detail_names) for photo in photos)


def _format_row(photo: PhotoRecord, detail_names: tuple[str, ...]) -> list[object]:
    names = [name for name, _, _ in photo.tags]
    confirmed = [name for name, source, _ in photo.tags if source != "model"]
    cells = (photo.path, join_tags(names), join_tags(confirmed), join_tags(photo.rejected))
    values = {**photo.details, **photo.get_media_fields()} if detail_names else {}
    if photo.from_review:
        values = {**values, REVIEW_COLUMN: join_tags(photo.from_review)}
    details = flatten_details(values, detail_names) if detail_names else []
    # A negative coordinate is a number, and not a formula.
    return [escape_formula(cell) if isinstance(cell, str) else cell for cell in (*cells, *details)]


def read_records(path: Path) -> ImportedRecords:
    """Parse the CSV export or label file at `path`."""
    label_file = read_label_file(path, DETAIL_NAMES)
    photos, source = [], "user" if label_file.fully_labeled else "confirmed"
    for row in label_file.rows:
        tags: list[TagRecord] = [(name, source, None) for name in row.positives]
        tags += [(name, "model", None) for name in row.suggested]
        photo_path = row.raw_path if is_windows_path(row.raw_path) else str(row.path)
        try:
            # Other programs' label files use these column names with other meanings.
            details = parse_details(row.extra_cells) if "edited" in row.extra_cells else {}
        except ValueError as error:
            raise TagwrightError(f"{path}, line {row.line_number}: {error}.") from error
        photos.append(
            PhotoRecord(
                photo_path,
                tags=tags,
                rejected=row.negatives,
                details=details,
                from_review=row.from_review,
            )
        )
    return ImportedRecords(photos, has_full_tag_paths=not label_file.fully_labeled)
