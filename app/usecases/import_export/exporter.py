"""Exports the tags of the library, or of selected photos, for other programs."""

import filecmp
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import batched
from pathlib import Path

from sqlalchemy import Connection

from app.catalog.assignments.precedence import PhotoTags, get_photo_tags
from app.catalog.assignments.review_answers import get_review_answers
from app.catalog.photos.file_queries import (
    FileRow,
    get_file_rows,
    get_photo_directories,
    get_photo_ids_in_path_order,
)
from app.catalog.photos.queries import get_directory_ids_under
from app.catalog.tags.repository import load_tree
from app.catalog.videos.repository import has_video_files
from app.catalog.videos.scenes import TimeRange, compute_tag_times, get_scenes
from app.descriptive import pad_time
from app.files.formats import coco_format, csv_format, jsonl_format, sqlite_format
from app.files.formats.caption_format import CaptionExport
from app.files.formats.details import DETAIL_NAMES, PLACE_NAMES, Details
from app.files.formats.output_validation import (
    create_empty_export_error,
    is_photo_export,
    validate_output_path,
)
from app.files.formats.records import BatchWriter, PhotoRecord, TagRecord
from app.files.formats.registry import EXPORT_FORMATS, resolve_format
from app.usecases.formatting import format_count
from app.usecases.import_export.details import get_details
from app.usecases.job import Job
from app.usecases.library import Library
from engine.errors import TagwrightError
from engine.events import Notice, Phase, Progress
from engine.system.atomic_write import replace_atomically
from engine.system.temporary_files import remove_stale_temporary_files

_WRITERS = {
    "jsonl": jsonl_format.open_writer,
    "sqlite": sqlite_format.open_writer,
    "coco": coco_format.open_writer,
}
# Large enough to amortize the per-query overhead, and small enough to cancel promptly.
_BATCH_SIZE = 2000


@dataclass(frozen=True, slots=True)
class ExportSummary:
    """`file_count` includes both files of a RAW+JPEG pair.

    `skipped_captions` are the paths of the user's caption files, which were not overwritten.
    """

    output_path: Path
    file_count: int
    skipped_captions: tuple[str, ...] = ()

    def format_summary(self) -> str:
        text = f"Exported {format_count(self.file_count, 'photo')} to {self.output_path}."
        if self.skipped_captions:
            skipped = format_count(len(self.skipped_captions), "existing caption file")
            text += f" Left {skipped} unchanged."
        return text


def export_tags(
    library: Library,
    output_path: Path,
    photo_ids: Sequence[int] | None = None,
    *,
    format_key: str | None = None,
    include_places: bool = False,
    force: bool = False,
) -> Job[ExportSummary]:
    """Export `photo_ids`, or all photos if None. `output_path` changes only if the job succeeds.

    `format_key` defaults to the format that matches the extension of `output_path`. Positions and
    place names are exported only if `include_places`. Without `force`, raise `ForceRequiredError`
    instead of replacing a read-only or foreign file, or an earlier export with an empty one.
    """
    file_format = resolve_format(EXPORT_FORMATS, output_path, format_key)
    if include_places and file_format.is_directory:
        raise TagwrightError(f"The format '{file_format.key}' holds only tags, and no places.")
    output_path = Path(os.path.abspath(output_path))  # noqa: PTH100 (this also removes "..")
    with library.catalog.read() as connection:
        if photo_ids is None:
            unique_ids = get_photo_ids_in_path_order(connection)
        else:
            unique_ids = list(dict.fromkeys(photo_ids))
        is_csv = file_format.key == "csv"
        csv_columns = _get_csv_columns(connection, unique_ids, include_places) if is_csv else ()
        captions = CaptionExport(
            output_path,
            get_photo_directories(connection, unique_ids) if file_format.is_directory else [],
            contains_photos=bool(get_directory_ids_under(connection, output_path)),
        )
    try:
        is_earlier_export = None if file_format.is_directory else is_photo_export
        validate_output_path(output_path, library.directories, is_earlier_export, force=force)
        keep_existing = not unique_ids and not force
        if keep_existing and file_format.is_directory and captions.removes_earlier_captions():
            raise create_empty_export_error(output_path)
        remove_stale_temporary_files(output_path if output_path.is_dir() else output_path.parent)
        with (
            captions.open_writer()
            if file_format.is_directory
            else _open_file_writer(output_path, file_format.key, csv_columns, keep_existing)
        ) as write_batch:
            file_count = yield from _write_records(library, unique_ids, write_batch, include_places)
    except OSError as error:
        raise TagwrightError(
            f"Cannot export to {output_path} ({error.strerror}). Check that the folder is writable "
            "and that the disk is not full. Any earlier export at that path is unchanged."
        ) from error
    return ExportSummary(output_path, file_count, tuple(captions.skipped_paths))


def _get_csv_columns(
    connection: Connection, photo_ids: list[int], include_places: bool
) -> tuple[str, ...]:
    """Return the optional columns that `photo_ids` need. An export of tags alone has none."""
    batches = list(batched(photo_ids, _BATCH_SIZE, strict=False))
    columns: tuple[str, ...] = ()
    if any(get_details(connection, batch) for batch in batches):
        columns += DETAIL_NAMES
    if include_places:
        columns += PLACE_NAMES
    if any(get_review_answers(connection, batch) for batch in batches):
        columns += (csv_format.REVIEW_COLUMN,)
    if has_video_files(connection, photo_ids):
        columns += csv_format.MEDIA_COLUMNS
    return columns


@contextmanager
def _open_file_writer(
    output_path: Path, format_key: str, csv_columns: tuple[str, ...], keep_existing: bool
) -> Iterator[BatchWriter]:
    """With `keep_existing`, raise if the result differs from a non-empty file at `output_path`."""
    open_writer = _WRITERS.get(format_key) or partial(
        csv_format.open_writer, detail_names=csv_columns
    )
    with replace_atomically(output_path) as temporary_path:
        with open_writer(temporary_path) as write_batch:
            yield write_batch
        if (
            keep_existing
            and output_path.exists()
            and output_path.stat().st_size
            and not filecmp.cmp(output_path, temporary_path, shallow=False)
        ):
            raise create_empty_export_error(output_path)


def _write_records(
    library: Library, photo_ids: list[int], write_batch: BatchWriter, include_places: bool
) -> Job[int]:
    """Write one record per file of `photo_ids`, and return the record count."""
    # A missing or offline photo may have the same path as an available one. Exporting both would
    # merge their tags on import, so unavailable photos are written last and skipped on a conflict.
    path_hashes: set[int] = set()
    unavailable_records: list[PhotoRecord] = []
    tree, tag_paths = None, {}
    for batch_index, batch in enumerate(batched(photo_ids, _BATCH_SIZE, strict=False)):
        yield Progress(Phase.EXPORTING, "Exporting", batch_index * _BATCH_SIZE, len(photo_ids))
        with library.catalog.read() as connection:
            if (current_tree := load_tree(connection)) is not tree:
                tree, tag_paths = current_tree, current_tree.get_exported_paths()
            files = get_file_rows(connection, batch)
            tags_by_photo = get_photo_tags(connection, batch)
            details_by_photo = get_details(connection, batch, include_places)
            review_answers = get_review_answers(connection, batch)
            scenes_by_photo = get_scenes(connection, batch)
        records: list[PhotoRecord] = []
        for file in files:
            details = details_by_photo.get(file.photo_id, {})
            record = _build_record(file, tags_by_photo[file.photo_id], tag_paths, details)
            if tag_ids := review_answers.get(file.photo_id):
                names = {tag_paths[tag_id] for tag_id in tag_ids if tag_id in tag_paths}
                record = record._replace(from_review=sorted(names))
            if scenes := scenes_by_photo.get(file.photo_id):
                times = compute_tag_times(tree, scenes)
                record = record._replace(tag_times=_format_tag_times(record, times, tag_paths))
            (records if file.available else unavailable_records).append(record)
        path_hashes.update(hash(record.path) for record in records)
        write_batch(records)
    for unavailable_batch in batched(unavailable_records, _BATCH_SIZE, strict=False):
        yield Progress(Phase.EXPORTING, "Exporting", len(photo_ids), len(photo_ids))
        records = []
        for record in unavailable_batch:
            if hash(record.path) in path_hashes:
                yield Notice(
                    f"Skipped the unavailable photo {record.path}: another photo has its path."
                )
            else:
                path_hashes.add(hash(record.path))
                records.append(record)
        write_batch(records)
    return len(path_hashes)


def _build_record(
    file: FileRow, photo_tags: PhotoTags, tag_paths: dict[int, str], details: Details
) -> PhotoRecord:
    # Keyed by path, because two tags can have the same one without their non-exported ancestors.
    assigned: dict[str, TagRecord] = {}
    for tag_id, source, score in photo_tags.tags:
        if (tag_path := tag_paths.get(tag_id)) and tag_path not in assigned:
            # Several times faster than round(score, 4).
            assigned[tag_path] = (tag_path, source, score and round(score * 10_000) / 10_000)
    rejected = {tag_paths[tag_id] for tag_id in photo_tags.rejected if tag_id in tag_paths}
    return PhotoRecord(
        path=file.path,
        width=file.width,
        height=file.height,
        taken=file.capture_time and pad_time(file.capture_time),
        tags=list(assigned.values()),
        rejected=sorted(rejected - assigned.keys()),
        original_taken=file.original_time,
        details=details,
        media_type="photo" if file.duration is None else "video",
        duration=file.duration,
    )


def _format_tag_times(
    record: PhotoRecord, times: dict[int, list[TimeRange]], tag_paths: dict[int, str]
) -> dict[str, list[tuple[float, float]]]:
    """Return `times` in seconds by tag path, for the tags of `record`."""
    ranges_by_path = {tag_paths[id_]: ranges for id_, ranges in times.items() if id_ in tag_paths}
    return {
        name: [(start_ms / 1000, end_ms / 1000) for start_ms, end_ms in ranges_by_path[name]]
        for name, _, _ in record.tags
        if name in ranges_by_path
    }
