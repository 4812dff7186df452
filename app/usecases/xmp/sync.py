"""Finds the photos whose XMP is out of date and, if the user has asked, keeps it in sync."""

from dataclasses import asdict, replace

from app.catalog.assignments.keyword_snapshots import select_unwritten_photos
from app.catalog.change_set import ChangeSet
from app.catalog.database.bulk_sql import fetch_integers
from app.catalog.settings import read_value, write_value
from app.usecases.job import Job
from app.usecases.library import Library
from app.usecases.xmp.options import XmpOptions
from app.usecases.xmp.summary import XmpSummary
lazy from app.catalog.photos.file_queries import get_file_rows
lazy from app.usecases.xmp.writer import write_xmp

_SYNC_OPTIONS_KEY = "xmp_sync_options"
_LAST_OPTIONS_KEY = "xmp_last_options"


def get_unwritten_photo_ids(library: Library) -> list[int]:
    """Return the photos that match `is:unwritten`. Opens no file, so it is as of the last scan."""
    with library.catalog.read() as connection:
        queries = select_unwritten_photos(connection)
        return sorted(
            {photo_id for query in queries for photo_id in fetch_integers(connection, query)}
        )


def sync_xmp(library: Library) -> Job[XmpSummary | None]:
    """Write the available photos that are out of date. Return None if sync is off or none is."""
    if (options := get_sync_options(library)) is None:
        return None
    photo_ids = get_unwritten_photo_ids(library)
    with library.catalog.read() as connection:
        files = get_file_rows(connection, photo_ids)
    if not (available_ids := {file.photo_id for file in files if file.available}):
        return None
    return (yield from write_xmp(library, sorted(available_ids), options))


def get_sync_options(library: Library) -> XmpOptions | None:
    """Return the options that `sync_xmp` writes with, or None if sync is off, as by default."""
    return _read_options(library, _SYNC_OPTIONS_KEY)


def set_sync_options(library: Library, options: XmpOptions | None) -> ChangeSet:
    """Turn sync on with `options`, or off if None."""
    _write_options(library, _SYNC_OPTIONS_KEY, options)
    return ChangeSet(settings=True)


def get_last_options(library: Library) -> XmpOptions:
    """Return the options that a dialog starts with. They do not affect `sync_xmp`."""
    return _read_options(library, _LAST_OPTIONS_KEY) or XmpOptions()


def set_last_options(library: Library, options: XmpOptions) -> None:
    _write_options(library, _LAST_OPTIONS_KEY, options)


def _read_options(library: Library, key: str) -> XmpOptions | None:
    with library.catalog.read() as connection:
        values = read_value(connection, key)
    return None if values is None else XmpOptions(**values)


def _write_options(library: Library, key: str, options: XmpOptions | None) -> None:
    if options:
        options.parse_suggestion_root()
    with library.catalog.write() as connection:
        write_value(connection, key, options and asdict(replace(options, dry_run=False)))
