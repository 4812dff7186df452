"""Text, similar-photo and near-duplicate search over the cached image embeddings."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.catalog.assignments import training_queries
from app.catalog.database.bulk_sql import fetch_integers
from app.catalog.file_errors import select_undecodable_ids
from app.catalog.search.content_hashes import get_content_hashes, sample_content_hashes
from app.catalog.videos.repository import get_video_ids
from app.catalog.videos.scenes import get_frame_hashes
from app.usecases.browsing.queries import get_photo_row
from app.usecases.formatting import format_count
from app.usecases.job import Job
from app.usecases.library import Library
from app.usecases.models.store import open_model
from app.usecases.tagging.scoring_context import open_feature_cache
from app.worker.protocol import EmbedText
from engine.backbones.download import find_backbone
from engine.errors import TagwrightError
from engine.events import Notice, run_job
from engine.similarity.embedding_index import EmbeddingIndex
from engine.similarity.near_duplicates import find_near_duplicate_groups
from engine.similarity.retrieval import rank_image_matches, rank_text_matches

MAX_TEXT_LENGTH = 2000
#: How many photos estimate the mean embedding of the library.
_MEAN_SAMPLE_COUNT = 1000

# The cache key and the result of the last `find_near_duplicates`.
_duplicate_cache: tuple[object, list[list[int]]] = (None, [])


class Ranking(NamedTuple):
    #: Every photo that has an embedding, closest first.
    photo_ids: NDArray[np.int64]
    #: How many of the first `photo_ids` are close enough to be results.
    match_count: int


def preload_text_tower(library: Library) -> bool:
    """Take the seconds of loading out of the next `search_by_text`. Return whether it is loaded.

    Nothing is downloaded, and an error is left for that search to report.
    """
    with suppress(TagwrightError):
        model = open_model(library)
        spec, index = (
            model.config.backbone,
            open_feature_cache(library, model).open_embedding_index(),
        )
        if (
            spec.family.has_text_tower
            and len(index)
            and find_backbone(library.directories.backbones, spec)
        ):
            # One embedding also pages in the memory-mapped weights.
            run_job(library.worker.request_reply(EmbedText(model.directory, "a photo")))
            return True
    return False


def search_by_text(library: Library, text: str) -> Job[Ranking]:
    if not 0 < len(text.strip()) <= MAX_TEXT_LENGTH:
        raise TagwrightError(f"Describe the photos in 1 to {MAX_TEXT_LENGTH:,} characters.")
    model = open_model(library)
    index, query = open_feature_cache(library, model).open_embedding_index(), None
    if len(index):
        # The tokenizer rejects lone surrogates.
        valid_text = text.encode(errors="replace").decode()
        query = yield from library.worker.request_reply(EmbedText(model.directory, valid_text))
    matrix = None if query is None else query[:, None]
    photo_ids, cosines = yield from _project_embeddings(library, index, matrix, include_scenes=True)
    indices, match_count = rank_text_matches(cosines[:, 0])
    return Ranking(photo_ids[indices], match_count)


def search_by_photo(library: Library, photo_id: int) -> Job[Ranking]:
    """Rank the photos by their similarity to `photo_id`, which comes first."""

    def read_embeddings(indices: NDArray[np.intp]) -> NDArray[np.float32]:
        with library.catalog.read() as connection:
            content_hashes = get_content_hashes(connection, photo_ids[indices].tolist())
        return index.read_embeddings(content_hashes)

    row = get_photo_row(library, photo_id)
    index = open_feature_cache(library, open_model(library)).open_embedding_index()
    if row.content_hash not in index:
        raise TagwrightError(f"The model has not seen {row.path} yet. Tag the library first.")
    query = index.read_embeddings([row.content_hash])[0]
    with library.catalog.read() as connection:
        sample = [row.content_hash, *sample_content_hashes(connection, _MEAN_SAMPLE_COUNT)]
    mean = np.nanmean(index.read_embeddings(list(dict.fromkeys(sample))), axis=0)
    matrix = np.stack([query, mean], axis=1)
    photo_ids, projections = yield from _project_embeddings(library, index, matrix)
    indices, match_count = rank_image_matches(query, mean, projections, read_embeddings)
    ranked_ids = photo_ids[indices]
    is_other = ranked_ids != photo_id
    other_match_count = int(np.count_nonzero(is_other[:match_count]))
    return Ranking(np.concatenate([[photo_id], ranked_ids[is_other]]), 1 + other_match_count)


def find_near_duplicates(library: Library) -> Job[list[list[int]]]:
    """Return groups of photo ids. The result is cached until the library's photos change."""
    global _duplicate_cache
    index = open_feature_cache(library, open_model(library)).open_embedding_index()
    with library.catalog.read() as connection:
        fingerprint = training_queries.compute_photo_hashes_fingerprint(connection)
        cache_key = (index, len(index), fingerprint)
        cached_key, groups = _duplicate_cache
        if cached_key == cache_key:
            return groups
        photo_ids, content_hashes, perceptual_hashes = training_queries.get_photo_hashes(connection)
        video_ids = get_video_ids(connection)
    unindexed_ids = [
        photo_id
        for photo_id, content_hash in zip(photo_ids, content_hashes, strict=True)
        if content_hash not in index
    ]
    yield from _report_unindexed_photos(library, unindexed_ids)
    # Videos with the same poster frame can differ elsewhere, so only their content hashes match.
    still_rows, videos_by_hash = [], defaultdict(list)
    for row, photo_id in enumerate(photo_ids):
        if photo_id in video_ids:
            videos_by_hash[content_hashes[row]].append(photo_id)
        else:
            still_rows.append(row)
    still_groups = find_near_duplicate_groups(
        [content_hashes[row] for row in still_rows],
        [perceptual_hashes[row] for row in still_rows],
        index,
    )
    groups = [[photo_ids[still_rows[position]] for position in group] for group in still_groups]
    groups += [group for group in videos_by_hash.values() if len(group) > 1]
    _duplicate_cache = cache_key, groups
    return groups


def _project_embeddings(
    library: Library,
    index: EmbeddingIndex,
    matrix: NDArray[np.float32] | None,
    include_scenes: bool = False,
) -> Job[tuple[NDArray[np.int64], NDArray[np.float32]]]:
    """Return all photo ids and their embeddings times `matrix` [width, k], or else NaN.

    With `include_scenes`, a video has the maximum over its poster frame and its scenes.
    """
    id_buffer, scene_id_buffer = array("q"), array("q")

    def iter_content_hashes() -> Iterator[str]:
        with library.catalog.read() as connection:
            for page_ids, page_hashes in training_queries.iter_content_hash_pages(connection):
                id_buffer.extend(page_ids)
                yield from page_hashes
            for photo_id, _, frame_hash in get_frame_hashes(connection) if include_scenes else ():
                scene_id_buffer.append(photo_id)
                yield frame_hash

    if matrix is None:
        products = np.full((sum(1 for _ in iter_content_hashes()), 1), np.nan, np.float32)
    else:
        products = index.project(matrix, iter_content_hashes())
    photo_ids = np.array(id_buffer, np.int64)
    products, scene_products = np.split(products, [len(photo_ids)])
    if scene_id_buffer:
        order = np.argsort(photo_ids)
        rows = order[np.searchsorted(photo_ids, scene_id_buffer, sorter=order)]
        np.fmax.at(products, rows, scene_products)
    yield from _report_unindexed_photos(library, photo_ids[np.isnan(products[:, 0])].tolist())
    return photo_ids, products


def _report_unindexed_photos(library: Library, photo_ids: list[int]) -> Job[None]:
    """Yield a notice that counts `photo_ids`, except undecodable ones: tagging cannot add those."""
    with library.catalog.read() as connection:
        undecodable_ids = fetch_integers(connection, select_undecodable_ids())
    if count := len(set(photo_ids).difference(undecodable_ids)):
        yield Notice(
            f"This search leaves out {format_count(count, 'photo')} that the model has not seen."
        )
