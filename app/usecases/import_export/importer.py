"""Imports tag decisions from an export, a label file or directory names."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from app.catalog.assignments.decisions import set_decisions
from app.catalog.assignments.review_answers import mark_review_answers
from app.catalog.change_set import ChangeSet
from app.catalog.database.location import check_not_catalog
from app.catalog.photos.file_queries import get_file_rows
from app.catalog.tags.name_resolver import TagNameResolver
from app.catalog.tags.tree import AmbiguousTagError, InvalidTagNameError
from app.files.formats import csv_format, jsonl_format, sqlite_format
from app.files.formats.records import ImportedRecords, PhotoRecord
from app.files.formats.registry import IMPORT_FORMATS, resolve_format
from app.usecases.browsing.queries import get_photo_ids_at
from app.usecases.formatting import format_count
from app.usecases.import_export.decision_diff import compute_decision_diff
from app.usecases.import_export.details import import_details
from app.usecases.import_export.photo_matching import match_photos
from app.usecases.job import Job
from app.usecases.library import Library
from app.usecases.scanning.scanner import scan_library
from engine.errors import TagwrightError
from engine.events import Phase, Progress
from trainer.data.label_file import MAX_FILE_BYTES

_READERS = {
    "csv": csv_format.read_records,
    "jsonl": jsonl_format.read_records,
    "sqlite": sqlite_format.read_records,
}
_MAX_LISTED_ITEMS = 10


@dataclass(frozen=True, slots=True)
class ImportSummary:
    """`positive_count` and `negative_count` count new decisions only.

    `reversed_count` of them replaced the opposite decision. `unmatched` has (path, reason) pairs,
    and `moves` has (old directory, new directory) pairs.
    """

    changes: ChangeSet
    matched_count: int
    positive_count: int
    negative_count: int
    reversed_count: int
    suggestion_count: int
    #: New decisions on ratings, flags, labels, titles, captions and dates.
    detail_count: int
    new_tags: tuple[str, ...]
    unmatched: tuple[tuple[str, str], ...]
    moves: tuple[tuple[str, str], ...]

    def format_summary(self) -> str:
        total = format_count(self.matched_count + len(self.unmatched), "photo")
        lines = [f"Matched {self.matched_count:,} of {total}."]
        lines += _truncate_list(f"Found {old} at {new}." for old, new in self.moves)
        if self.positive_count or self.negative_count:
            positives = format_count(self.positive_count, "confirmed tag")
            lines.append(
                f"Imported {positives} and {format_count(self.negative_count, 'rejection')}."
            )
        elif not self.changes:
            lines.append("The library already had every decision.")
        if self.detail_count:
            values = format_count(self.detail_count, "value")
            lines.append(f"Imported {values} of ratings, flags, labels, titles, captions or dates.")
        if self.reversed_count:
            lines.append(f"Reversed {format_count(self.reversed_count, 'earlier decision')}.")
        if self.new_tags:
            # With commas, a cell "Dog, Cat" that was imported as one tag would look like two.
            lines.append(f"New tags: {'; '.join(_truncate_list(self.new_tags))}")
        if self.suggestion_count:
            suggestions = format_count(self.suggestion_count, "suggestion")
            lines.append(f"Skipped {suggestions} (not confirmed).")
        return "\n".join(lines)


def import_tags(
    library: Library, input_path: Path, *, format_key: str | None = None, root: Path | None = None
) -> Job[ImportSummary]:
    """Import the decisions in `input_path` atomically, as one undo step.

    `root` is the directory that now contains the photos, if they are not in the library yet.
    """
    imported = yield from _read_input(library, input_path, format_key)
    records = imported.photos
    matches = yield from match_photos(library, imported, root)
    unmatched = tuple(
        (records[index].path, reason) for index, reason in sorted(matches.unmatched.items())
    )
    if not matches.photo_ids:
        first_path, first_reason = unmatched[0]
        raise TagwrightError(
            f"Nothing was imported: no photo in {input_path} was found. The first is "
            f"{first_path}: {first_reason}. Add the folder that now contains the photos to the "
            "library, or specify it with --root."
        )
    yield Progress(Phase.IMPORTING, "Importing")
    matched = [(photo_id, records[index]) for index, photo_id in sorted(matches.photo_ids.items())]
    with library.edit(f"Import {input_path.absolute().name}") as step:
        resolver = TagNameResolver(step.connection)
        try:
            decisions, reversed_count, review_answers = compute_decision_diff(
                step.connection, resolver, matched, imported.has_full_tag_paths
            )
        except (AmbiguousTagError, InvalidTagNameError) as error:
            raise TagwrightError(f"Nothing was imported from {input_path}. {error}") from error
        set_decisions(
            step.connection,
            ((photo_id, tag_id, decision) for (photo_id, tag_id), decision in decisions.items()),
        )
        mark_review_answers(step.connection, review_answers)
        detail_count = import_details(step.connection, matched)
    yield step.changes | ChangeSet(directories=detail_count > 0)
    positive_count = sum(decisions.values())
    return ImportSummary(
        changes=step.changes,
        matched_count=len(matched),
        positive_count=positive_count,
        negative_count=len(decisions) - positive_count,
        reversed_count=reversed_count,
        suggestion_count=sum(
            source == "model" for _, record in matched for _, source, _ in record.tags
        ),
        detail_count=detail_count,
        new_tags=tuple(resolver.tree.get_path(tag_id) for tag_id in resolver.created_ids),
        unmatched=unmatched,
        moves=tuple(matches.moves),
    )


def _read_input(library: Library, input_path: Path, format_key: str | None) -> Job[ImportedRecords]:
    """Validate and parse `input_path`. The result has at least one record."""
    if not input_path.exists():
        raise TagwrightError(f"{input_path} does not exist.")
    check_not_catalog(input_path, library.catalog.path)
    default_key = "folders" if input_path.is_dir() else None
    file_format = resolve_format(IMPORT_FORMATS, input_path, format_key or default_key)
    if file_format.is_directory != input_path.is_dir():
        expected = "a folder" if file_format.is_directory else "a file"
        raise TagwrightError(
            f"The format '{file_format.key}' requires {expected}, but {input_path} is not one."
        )
    if input_path.stat().st_size > MAX_FILE_BYTES:
        raise TagwrightError(
            f"{input_path} exceeds the limit of {MAX_FILE_BYTES >> 30} GB. Export it in parts."
        )
    yield Progress(Phase.READING, "Reading")
    try:
        if file_format.is_directory:
            imported = yield from _read_directory_tags(library, input_path)
        else:
            imported = _READERS[file_format.key](input_path)
    except OSError as error:
        raise TagwrightError(f"Cannot read {input_path} ({error.strerror}).") from error
    if imported.photos:
        return imported
    if file_format.is_directory:
        raise TagwrightError(
            f"{input_path} has no photos in subfolders. Specify the folder above the tag folders."
        )
    raise TagwrightError(f"{input_path} lists no photos.")


def _read_directory_tags(library: Library, directory: Path) -> Job[ImportedRecords]:
    """Scan `directory`, and tag each photo with its parent's path relative to `directory`."""
    scan_summary = yield from scan_library(library, [directory])
    root = Path(scan_summary.paths[0])
    photo_ids = get_photo_ids_at(library, [root])
    with library.catalog.read() as connection:
        files = get_file_rows(connection, photo_ids)
    records = [
        PhotoRecord(file.path, tags=[("|".join(levels), "user", None)])
        for file in files
        if file.available and (levels := Path(file.path).parent.relative_to(root).parts)
    ]
    return ImportedRecords(records, has_full_tag_paths=False)


def _truncate_list(items: Iterable[str]) -> list[str]:
    """Return the first `_MAX_LISTED_ITEMS` of `items`, followed by a count of any others."""
    all_items = list(items)
    if (omitted_count := len(all_items) - _MAX_LISTED_ITEMS) > 0:
        return [*all_items[:_MAX_LISTED_ITEMS], f"and {omitted_count:,} more"]
    return all_items
