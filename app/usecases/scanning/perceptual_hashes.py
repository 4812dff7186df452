"""Computes and stores perceptual hashes, which identify a file after it is edited in place."""

from collections.abc import Collection, Sequence
from contextlib import closing
from itertools import batched

from app.catalog.change_set import ChangeSet
from app.catalog.file_errors import record_file_error
from app.catalog.photos import repository
from app.files.decoder_tasks import read_perceptual_hash
from app.usecases.job import Job
from app.usecases.library import Library
from app.usecases.scanning.storage.persistence import get_photo_path
from engine.decoding.errors import TaskFailure
from engine.events import FileErrorNotice, Phase, Progress
from engine.system.process_pool import ProcessPool, get_usable_core_count

_BATCH_SIZE = 200
#: An edit waits for the hashes of at most this many photos: a few seconds of decoding.
MAX_HASHES_PER_EDIT = 200


def compute_perceptual_hashes(
    pool: ProcessPool, files: Sequence[tuple[str, str]], offset: int = 0, total: int = 0
) -> Job[dict[str, bytes | TaskFailure]]:
    """Hash `files`, which are (path, content hash) pairs. Return the results by content hash.

    Progress counts from `offset` to `total`, which defaults to `len(files)`.
    """
    hashes: dict[str, bytes | TaskFailure] = {}
    with closing(pool.map(read_perceptual_hash, files)) as results:
        pairs = zip(files, results, strict=True)
        for completed, ((_, content_hash), result) in enumerate(pairs, offset + 1):
            # One of two identical copies may be unreadable. Keep the successful result.
            if not isinstance(hashes.get(content_hash), bytes):
                hashes[content_hash] = result
            yield Progress(Phase.HASHING, "Hashing photos", completed, total or len(files))
    return hashes


def record_perceptual_hashes(
    library: Library, photo_ids: Collection[int] | None = None
) -> Job[None]:
    """Hash those of `photo_ids` (None: all) that have decisions but no perceptual hash.

    Tagging stores the hash as a by-product, so these are photos that were never decoded. If
    `photo_ids` has more than `MAX_HASHES_PER_EDIT` of them, they are left to the next scan.
    """
    with library.catalog.read() as connection:
        photos = repository.get_decided_photos_without_perceptual_hash(connection, photo_ids)
    if photo_ids is not None and len(photos) > MAX_HASHES_PER_EDIT:
        return
    with ProcessPool(get_usable_core_count()) as pool:
        for batch_index, batch in enumerate(batched(photos, _BATCH_SIZE, strict=False)):
            files = [(get_photo_path(photo), photo.content_hash) for photo in batch]
            offset = batch_index * _BATCH_SIZE
            results = yield from compute_perceptual_hashes(pool, files, offset, len(photos))
            hashes, notices = {}, []
            with library.catalog.write() as connection:
                for photo in batch:
                    result = results[photo.content_hash]
                    if isinstance(result, bytes):
                        hashes[photo.content_hash] = result
                    elif result.permanent:
                        path, message = get_photo_path(photo), result.error_message
                        record_file_error(connection, path, "decode", message, photo_id=photo.id)
                        notices.append(FileErrorNotice(path, message))
                repository.set_perceptual_hashes(connection, hashes)
            yield from notices
            if notices:
                yield ChangeSet(file_errors=True)
