"""Yields photos' features from the cache, or decodes, extracts and caches them."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from itertools import batched, tee
from typing import NamedTuple

from torch import Tensor

from engine.decoding.decoder import DecodedPhoto, decode_photo
from engine.decoding.errors import TaskFailure
from engine.events import Notice, Progress
from engine.features.cache import FeatureCache, QuantizedFeatures
from engine.features.extractor import FeatureExtractor, dequantize_features
from engine.nvjpeg.scheduler import DecodeResult, NvjpegScheduler
from engine.records import DecodeFailure, PhotoRef
from engine.system.process_pool import ProcessPool

#: The batch size for cached features, at which the head's scores fit in the CPU cache.
CACHED_BATCH_SIZE = 32
#: On a GPU, a batch's cost is mostly that of launching its kernels.
GPU_CACHED_BATCH_SIZE = 256
OFFLINE_MESSAGE = "it is offline, and its features are not cached"


@dataclass(frozen=True)
class FeatureBatch:
    """The features of the photos at `indices` in the request, `quantized` as in the cache.

    `decoded` has an entry, by index, for each photo that was not cached.
    """

    indices: list[int]
    quantized: list[QuantizedFeatures]
    decoded: dict[int, DecodedPhoto] = field(default_factory=dict)

    @cached_property
    def features(self) -> Tensor:
        """Float32 [photos, regions, width], on the CPU."""
        return dequantize_features(self.quantized)


class Decoders(NamedTuple):
    cpu_pool: ProcessPool
    nvjpeg: NvjpegScheduler | None


type FeatureEvent = FeatureBatch | DecodeFailure | Progress | Notice


class _PendingBatch(NamedTuple):
    decoded: dict[int, DecodedPhoto]
    future: Future[list[QuantizedFeatures]]


def extract_features(
    photos: Sequence[PhotoRef],
    cache: FeatureCache,
    size: int,
    decoders: Decoders,
    get_extractor: Callable[[], Generator[Progress, None, FeatureExtractor]],
    cached_batch_size: int,
) -> Generator[FeatureEvent]:
    """Yield each of `photos` exactly once, in a `FeatureBatch` or as a `DecodeFailure`.

    Cached photos come first. `get_extractor` is called only on a cache miss.
    """
    missing_indices: list[int] = []
    yield from _read_cached_features(
        photos, range(len(photos)), cache, missing_indices, cached_batch_size
    )
    # Only the first copy of each content hash is computed. The others are read from the cache.
    while missing_indices:
        first_index_by_hash: dict[str, int] = {}
        deferred_indices = []
        for index in missing_indices:
            if (
                photos[index].path is None
                or first_index_by_hash.setdefault(photos[index].content_hash, index) != index
            ):
                deferred_indices.append(index)
        if not first_index_by_hash:
            yield from (
                DecodeFailure(index, OFFLINE_MESSAGE, permanent=False) for index in deferred_indices
            )
            return
        extractor = yield from get_extractor()
        unique_indices = list(first_index_by_hash.values())
        yield from _compute_features(photos, unique_indices, cache, size, decoders, extractor)
        missing_indices = []
        yield from _read_cached_features(
            photos, deferred_indices, cache, missing_indices, cached_batch_size
        )


def _read_cached_features(
    photos: Sequence[PhotoRef],
    indices: Sequence[int],
    cache: FeatureCache,
    missing_indices: list[int],
    batch_size: int,
) -> Iterator[FeatureBatch]:
    """Yield the cached photos among `indices`, and append the others to `missing_indices`."""
    embedding_index = cache.open_embedding_index()
    for batch_indices in batched(indices, batch_size, strict=False):
        cached: dict[int, QuantizedFeatures] = {}
        for index in batch_indices:
            if features := cache.read(photos[index].content_hash):
                cached[index] = features
            else:
                missing_indices.append(index)
        if unindexed := {
            photos[i].content_hash: entry
            for i, entry in cached.items()
            if photos[i].content_hash not in embedding_index
        }:
            cache.write_embeddings(list(unindexed), list(unindexed.values()))
        if cached:
            yield FeatureBatch(list(cached), list(cached.values()))


def decode_photos(
    photos: Mapping[int, PhotoRef], size: int, decoders: Decoders, prefetch_count: int
) -> Generator[DecodeResult | Notice]:
    """Yield each index of `photos` with its result. Without nvJPEG, they are in order."""

    def decode_on_cpu(indices: Iterable[int]) -> Generator[DecodeResult]:
        submitted, completed = tee(indices)
        calls = (_build_decode_arguments(photos[index], size) for index in submitted)
        with closing(decoders.cpu_pool.map(decode_photo, calls, prefetch_count)) as results:
            for result in results:
                yield next(completed), result

    if decoders.nvjpeg:
        return decoders.nvjpeg.decode_photos(photos, size, decode_on_cpu)
    return decode_on_cpu(photos)


def _build_decode_arguments(photo: PhotoRef, size: int) -> tuple[object, ...]:
    file_hash, time_ms = photo.frame or (photo.content_hash, None)
    return photo.path, size, True, file_hash, photo.tasks, time_ms


def _compute_features(
    photos: Sequence[PhotoRef],
    indices: list[int],
    cache: FeatureCache,
    size: int,
    decoders: Decoders,
    extractor: FeatureExtractor,
) -> Iterator[FeatureEvent]:
    """Extract and cache features. Decoding, the backbone and the caller run as a pipeline."""
    pending: deque[_PendingBatch] = deque()

    def collect_oldest_batch() -> Iterator[FeatureEvent]:
        decoded, future = pending.popleft()
        features = future.result()
        cache.write([photos[index].content_hash for index in decoded], features)
        while extractor.warnings:
            yield Notice(extractor.warnings.pop(0))
        yield FeatureBatch(list(decoded), features, decoded)

    prefetch_count = max(
        extractor.batch_size * extractor.thread_count, 2 * decoders.cpu_pool.worker_count
    )
    requested = {index: photos[index] for index in indices}
    batch: dict[int, DecodedPhoto] = {}
    remaining_count = len(indices)
    try:
        with closing(decode_photos(requested, size, decoders, prefetch_count)) as events:
            for event in events:
                if isinstance(event, Notice):
                    yield event
                    continue
                index, result = event
                remaining_count -= 1
                if isinstance(result, TaskFailure):
                    yield DecodeFailure(index, result.error_message, result.permanent)
                else:
                    batch[index] = result
                if batch and (len(batch) >= extractor.batch_size or not remaining_count):
                    pixels = [photo.pixels for photo in batch.values() if photo.pixels is not None]
                    pending.append(_PendingBatch(batch, extractor.submit(pixels)))
                    batch = {}
                while pending and (
                    pending[0].future.done() or len(pending) > 2 * extractor.thread_count
                ):
                    yield from collect_oldest_batch()
        while pending:
            yield from collect_oldest_batch()
    finally:
        for _, future in pending:
            future.cancel()
