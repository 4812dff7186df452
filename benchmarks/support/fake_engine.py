"""A worker entry point whose decoders and model take no time.

What remains is the overhead for each new photo: the feature cache, the messages, the thumbnail and
the catalog.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO
from unittest.mock import patch

import numpy as np

from app.worker import server
from engine.features.cache import FeatureCache, QuantizedFeatures
from engine.inference import operations
from engine.inference.runtime import Engine
from engine.models.config import read_config
from engine.records import PhotoRef, TaggingResult, TagSpec

BATCH_SIZE, SUGGESTION_COUNT, THUMBNAIL_BYTES = 128, 20, 18_000


def tag_photos(
    engine: Engine,
    model_directory: Path,
    tags: Sequence[TagSpec],
    photos: Sequence[PhotoRef],
    reported_keys: Sequence[str] = (),
) -> Iterator[list[TaggingResult]]:
    cache = FeatureCache(engine.cache_directory, read_config(model_directory).backbone)
    rng = np.random.default_rng(0)
    features = QuantizedFeatures(
        rng.integers(-127, 127, (26, 768), np.int8), np.ones(26, np.float32)
    )
    for start in range(0, len(photos), BATCH_SIZE):
        batch = photos[start : start + BATCH_SIZE]
        cache.write([photo.content_hash for photo in batch], [features] * len(batch))
        tag_columns = rng.integers(len(tags), size=(len(batch), SUGGESTION_COUNT)).tolist()
        thumbnails = os.urandom(THUMBNAIL_BYTES + len(batch))
        yield [
            TaggingResult(
                start + n,
                {tags[column].key: 0.6 for column in columns},
                thumbnail=thumbnails[n : n + THUMBNAIL_BYTES],
                perceptual_hash=thumbnails[n : n + 147],
            )
            for n, columns in enumerate(tag_columns)
        ]


def main(requests: BinaryIO, replies: BinaryIO, *arguments: str) -> None:
    with patch.object(operations, "tag_photos", tag_photos):
        server.main(requests, replies, *arguments)
