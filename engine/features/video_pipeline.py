"""Yields the features of videos' scenes from the cache, or decodes, extracts and caches them."""

from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import batched

from engine.decoding.decoder import DecodedPhoto
from engine.decoding.errors import TaskFailure
from engine.events import Notice, Progress
from engine.features.cache import FeatureCache, QuantizedFeatures, get_video_keys
from engine.features.extractor import FeatureExtractor
from engine.features.pipeline import OFFLINE_MESSAGE
from engine.records import DecodeFailure, PhotoRef
from engine.system.process_pool import ProcessPool
from engine.video.records import Scene
from engine.video.sampling import decode_video


@dataclass(frozen=True, slots=True)
class VideoFeatures:
    """The features of each of `scenes`, for the video at `index` in the request.

    `poster` is set only if the video was decoded.
    """

    index: int
    scenes: list[Scene]
    quantized: list[QuantizedFeatures]
    poster: DecodedPhoto | None = None


type VideoEvent = VideoFeatures | DecodeFailure | Progress | Notice


def extract_video_features(
    videos: Mapping[int, PhotoRef],
    cache: FeatureCache,
    size: int,
    pool: ProcessPool,
    get_extractor: Callable[[], Generator[Progress, None, FeatureExtractor]],
) -> Generator[VideoEvent]:
    """Yield each of `videos`, which are keyed by index, once. Cached ones come first."""
    missing = {}
    for index, video in videos.items():
        if cached := _read_cached_video(index, video.content_hash, cache):
            yield cached
        elif video.path is None:
            yield DecodeFailure(index, OFFLINE_MESSAGE, permanent=False)
        else:
            missing[index] = video
    if not missing:
        return
    extractor = yield from get_extractor()
    calls = ((video.path, size, video.content_hash) for video in missing.values())
    # A result has up to 96 frames, so each decoder works at most one video ahead.
    with closing(pool.map(decode_video, calls, pool.worker_count)) as results:
        for (index, video), result in zip(missing.items(), results, strict=True):
            if isinstance(result, TaskFailure):
                yield DecodeFailure(index, result.error_message, result.permanent)
                continue
            assert result.poster.pixels is not None
            pixels = [result.poster.pixels, *result.pixels]
            batches = batched(pixels, extractor.batch_size, strict=False)
            futures = [extractor.submit(batch) for batch in batches]
            features = [item for future in futures for item in future.result()]
            cache.write(get_video_keys(video.content_hash, result.scenes), features)
            cache.write_scenes(video.content_hash, result.scenes)
            while extractor.warnings:
                yield Notice(extractor.warnings.pop(0))
            yield VideoFeatures(index, result.scenes, features[1:], result.poster)


def _read_cached_video(index: int, content_hash: str, cache: FeatureCache) -> VideoFeatures | None:
    if not (scenes := cache.read_scenes(content_hash)):
        return None
    keys = get_video_keys(content_hash, scenes)
    features = [entry for key in keys if (entry := cache.read(key))]
    if len(features) < len(keys):
        return None
    embedding_index = cache.open_embedding_index()
    if not all(key in embedding_index for key in keys):
        cache.write_embeddings(keys, features)
    return VideoFeatures(index, scenes, features[1:])
