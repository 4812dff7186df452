"""Writes scan results. Each write rereads the catalog, because scans may run concurrently."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

from sqlalchemy import Connection

from app.catalog import file_errors
from app.catalog.assignments.decisions import copy_decisions
from app.catalog.change_set import ChangeSet
from app.catalog.descriptive.file_values import record_written_values
from app.catalog.photos import raw_pairs, repository
from app.catalog.photos.directories import get_or_create_directory
from app.catalog.photos.repository import PhotoFile, StoredPhoto
from app.catalog.tags.name_resolver import TagNameResolver
from app.catalog.videos.repository import MediaDetails, store_media_details
from app.catalog.videos.scenes import delete_scenes
from app.files.keywords.reading import KeywordReading
from app.files.metadata.records import READER_VERSION, FileMetadata
from app.files.walker import join_path
from app.usecases.people.region_sync import RegionMerger
from app.usecases.scanning.diff import ChangedFile
from app.usecases.scanning.storage.keyword_sync import KeywordMerger
from app.usecases.scanning.storage.value_sync import ValueMerger, create_file_state


@dataclass(slots=True, eq=False)
class ScannedFile:
    """A new or modified file, its metadata, and the result of matching it to a stored photo."""

    change: ChangedFile
    metadata: FileMetadata
    #: The matching photo, or None for a new photo.
    photo_id: int | None = None
    perceptual_hash: bytes | None = None
    #: An offline photo with the same content hash, whose decisions are copied to this file.
    copy_source_id: int | None = None
    #: Whether its sidecars belong to a different photo that previously had its path.
    has_orphaned_sidecars: bool = False


def get_photo_path(photo: StoredPhoto) -> str:
    return join_path(photo.root_path, photo.directory, photo.name)


def store_scanned_files(
    connection: Connection, files: Sequence[ScannedFile], scan_start_ms: int, counts: Counter[str]
) -> ChangeSet:
    """Insert or update the photo of each of `files`. Mark a photo that it overwrites as missing.

    New photos get `scan_start_ms` as their time of addition. `counts`, keyed by the field names of
    `ScanSummary`, is updated in place.
    """
    if not files:
        return ChangeSet()
    resolver = TagNameResolver(connection)
    get_directory_id = cache(partial(get_or_create_directory, connection))
    matched_ids = [file.photo_id for file in files if file.photo_id]
    old_photos = {photo.id: photo for photo in repository.get_photos_by_id(connection, matched_ids)}
    ids_with_errors = file_errors.get_photo_ids_with_errors(connection, matched_ids)
    keyword_merger = KeywordMerger(connection, resolver, matched_ids, scan_start_ms)
    value_merger = ValueMerger(connection)
    region_merger = RegionMerger(connection, matched_ids)
    changed_ids, stem_keys, perceptual_hashes = set(), set(), {}
    copied_ids, media_details = [], {}
    listing_changed, errors_changed = False, bool(ids_with_errors)
    for file in files:
        change, metadata = file.change, file.metadata
        if (directory_id := get_directory_id(change.root.id, change.directory)) is None:
            continue
        old = old_photos.get(file.photo_id or 0)
        if current := repository.find_present_photo(connection, directory_id, change.name):
            current_id, current_hash = current
            if not old and current_hash == metadata.content_hash:
                continue  # A concurrent scan has stored this file.
            if not old or old.id != current_id:
                repository.mark_missing(connection, [current_id])
                changed_ids.add(current_id)
        new = _build_photo_file(directory_id, file)
        if old:
            photo_id = old.id
            repository.update_photo(connection, photo_id, new)
            if metadata.duration and old.content_hash != new.content_hash:
                delete_scenes(connection, [photo_id])
            if written_values := keyword_merger.pop_completed_values(photo_id, metadata.values):
                record_written_values(connection, {photo_id: written_values})
            value_merger.add_reread_file(photo_id, metadata.values, file.has_orphaned_sidecars)
            is_moved = old.missing or old.offline or get_photo_path(old) != change.path
            is_edited = (
                old.size != new.size
                or old.mtime_ns != new.mtime_ns
                or old.content_hash != new.content_hash
            )
            if is_moved:
                counts["moved_count"] += 1
            elif is_edited or old.sidecar_state != new.sidecar_state:
                counts["changed_count"] += 1
            listing_changed |= is_moved
            if photo_id in ids_with_errors:
                file_errors.delete_photo_errors(connection, [photo_id], "keywords")
                if is_moved or is_edited:
                    file_errors.delete_photo_errors(connection, [photo_id], "decode")
        else:
            state = create_file_state(metadata.values, file.has_orphaned_sidecars)
            photo_id = repository.insert_photo(connection, new, scan_start_ms, state.capture_time)
            value_merger.add_new_file(photo_id, state)
            counts["added_count"] += 1
            listing_changed = True
        media_details[photo_id] = MediaDetails(
            photo_id, metadata.duration, metadata.live_photo_identifier
        )
        if file.copy_source_id:
            copied_ids.append((file.copy_source_id, photo_id))
        if file.perceptual_hash:
            perceptual_hashes[metadata.content_hash] = file.perceptual_hash
        region_merger.add_file(photo_id, metadata)
        keyword_merger.merge_file(photo_id, _build_keyword_reading(file, old))
        errors_changed |= _store_file_errors(connection, photo_id, file)
        changed_ids.add(photo_id)
        if change.may_be_paired:
            stem_keys.add((directory_id, raw_pairs.get_stem(change.name)))
    store_media_details(connection, media_details.values(), old_photos.keys() & media_details)
    keyword_merger.flush()
    region_merger.flush()
    listing_changed |= value_merger.flush()
    for source_id, photo_id in copied_ids:
        copy_decisions(connection, source_id, photo_id)
    repository.set_perceptual_hashes(connection, perceptual_hashes)
    pair_changed_ids = raw_pairs.update_pairs(connection, changed_ids, stem_keys)
    # The keywords of a RAW file are displayed on its JPEG.
    primary_ids = raw_pairs.get_primary_ids(connection, changed_ids)
    return ChangeSet(
        photo_ids=frozenset(changed_ids | pair_changed_ids | primary_ids),
        vocabulary=resolver.changed,
        directories=listing_changed or bool(pair_changed_ids),
        file_errors=errors_changed,
    )


def _build_photo_file(directory_id: int, file: ScannedFile) -> PhotoFile:
    stat, metadata = file.change.stat, file.metadata
    return PhotoFile(
        directory_id=directory_id,
        name=file.change.name,
        size=stat.size,
        mtime_ns=stat.mtime_ns,
        ctime_ns=stat.ctime_ns,
        sidecar_state=stat.sidecar_state,
        content_hash=metadata.content_hash,
        capture_time=metadata.capture_time,
        width=metadata.width,
        height=metadata.height,
        reader_version=READER_VERSION,
    )


def _build_keyword_reading(file: ScannedFile, old: StoredPhoto | None) -> KeywordReading:
    """`old` is the previous row of `file`, if any."""
    stat = file.change.stat
    if old is None:
        return KeywordReading(file.metadata.keywords, file.has_orphaned_sidecars)
    # The state of a Takeout file follows a "+".
    old_states, new_states = (
        (state or "").partition("+")[0].split() for state in (old.sidecar_state, stat.sidecar_state)
    )
    return KeywordReading(
        file.metadata.keywords,
        file.has_orphaned_sidecars,
        is_file_changed=(old.size, old.mtime_ns) != (stat.size, stat.mtime_ns),
        are_sidecars_changed=old_states != new_states,
        is_sidecar_deleted=len(new_states) < max(len(old_states), 1),
    )


def _store_file_errors(connection: Connection, photo_id: int, file: ScannedFile) -> bool:
    """Record the metadata warnings and the decode error of `file`. Return whether it had any."""
    change, metadata = file.change, file.metadata
    for name, message in metadata.warnings:
        path = join_path(change.root.path, change.directory, name)
        file_errors.record_file_error(connection, path, "keywords", message, photo_id=photo_id)
    if metadata.decode_error:
        file_errors.record_file_error(
            connection, change.path, "decode", metadata.decode_error, photo_id=photo_id
        )
    return bool(metadata.warnings or metadata.decode_error)
