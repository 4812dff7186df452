"""The engine's operations: tagging photos, computing a tag's heatmap, and embedding text."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from engine.backbones.factory import project_to_grid
from engine.errors import TagwrightError
from engine.events import Notice, Progress
from engine.features.pipeline import CACHED_BATCH_SIZE, FeatureBatch, FeatureEvent
from engine.features.video_pipeline import VideoFeatures
from engine.inference.runtime import Engine
from engine.models.config import read_config
from engine.records import (
    DecodeFailure,
    FailedTags,
    PhotoRef,
    TaggingResult,
    TagSpec,
)


def tag_photos(
    engine: Engine,
    model_directory: Path,
    tags: Sequence[TagSpec],
    photos: Sequence[PhotoRef],
    reported_keys: Sequence[str] = (),
) -> Generator[Progress | Notice | FailedTags | list[TaggingResult] | list[DecodeFailure]]:
    """Score `photos` against `tags`, and yield the results in batches.

    `FailedTags` precedes all results. If a tag in `reported_keys` cannot be embedded,
    `TagwrightError` is raised instead. Videos follow the stills, one to a batch.
    """
    model = engine.load_model(model_directory)
    scorer = yield from engine.build_scorer(model, tags, required_keys=reported_keys)
    if scorer.failures:
        yield FailedTags(scorer.failures)
    batch_scorer = engine.get_batch_scorer(scorer)
    pending: deque[Future[list[TaggingResult]]] = deque()

    def collect_oldest_batch() -> Iterator[Notice | list[TaggingResult]]:
        results = pending.popleft().result()
        while batch_scorer.warnings:
            yield Notice(batch_scorer.warnings.pop(0))
        yield results

    still_indices = [index for index, photo in enumerate(photos) if not photo.is_video]
    videos = {index: photo for index, photo in enumerate(photos) if photo.is_video}
    with closing(engine.extract_features(model, [photos[i] for i in still_indices])) as events:
        for event in events:
            max_pending = 0
            if videos:
                event = _map_indices(event, still_indices)
            if isinstance(event, FeatureBatch):
                pending.append(
                    engine.head_executor.submit(batch_scorer.score_batch, event, reported_keys)
                )
                # Full batches arrive quickly and are scored in parallel. Smaller ones are yielded
                # without delay.
                max_pending = (
                    engine.head_thread_count if len(event.indices) >= CACHED_BATCH_SIZE else 0
                )
            else:
                yield [event] if isinstance(event, DecodeFailure) else event
            while len(pending) > max_pending:
                yield from collect_oldest_batch()
    while pending:
        yield from collect_oldest_batch()

    def score_video(video: VideoFeatures) -> list[TaggingResult]:
        return [batch_scorer.score_video(video, reported_keys)]

    with closing(engine.extract_video_features(model, videos)) as video_events:
        for video_event in video_events:
            if isinstance(video_event, VideoFeatures):
                pending.append(engine.head_executor.submit(score_video, video_event))
                yield from collect_oldest_batch()
            else:
                yield [video_event] if isinstance(video_event, DecodeFailure) else video_event


def _map_indices(event: FeatureEvent, indices: Sequence[int]) -> FeatureEvent:
    """Replace each index in `event` with the item of `indices` at that position."""
    if isinstance(event, DecodeFailure):
        return replace(event, index=indices[event.index])
    if isinstance(event, FeatureBatch):
        decoded = {indices[index]: photo for index, photo in event.decoded.items()}
        return FeatureBatch([indices[index] for index in event.indices], event.quantized, decoded)
    return event


def locate_tag(
    engine: Engine, model_directory: Path, tags: Sequence[TagSpec], photo: PhotoRef, key: str
) -> Generator[Progress | Notice | NDArray[np.float32]]:
    """Yield the heatmap [side, side] of tag `key` in `photo`, normalized to a maximum of 1."""
    model = engine.load_model(model_directory)
    scorer = yield from engine.build_scorer(model, tags, required_keys=[key])
    for event in engine.extract_features(model, [photo]):
        if isinstance(event, DecodeFailure):
            raise TagwrightError(f"Cannot read the photo: {event.error_message}.")
        if not isinstance(event, FeatureBatch):
            yield event
            continue
        with torch.no_grad():
            region_logits = scorer.compute_region_logits(event.features, key)
        if region_logits is None:
            raise TagwrightError("This model cannot show a heatmap for that tag.")
        # Halving the logits keeps the whole of a large subject visible beside its peak.
        region_weights = ((region_logits[0] - region_logits.max()) / 2).exp()
        heatmap = project_to_grid(model.config.backbone, region_weights)
        yield (heatmap / heatmap.max()).numpy()


def embed_text(
    engine: Engine, model_directory: Path, text: str
) -> Generator[Progress | NDArray[np.float32]]:
    """Yield the unit embedding [width] of `text`, from the text tower of the model's backbone."""
    tower = yield from engine.load_text_tower(read_config(model_directory).backbone)
    yield tower.embed_texts([text])[0].numpy()
