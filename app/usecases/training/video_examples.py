"""Turns the labels of a video into labels of single frames, which is what a model learns from."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from app.catalog.videos.scenes import compute_tag_confidences, get_scenes
from app.usecases.tagging.scoring_context import ScoringContext
from engine.records import PhotoRef
from engine.video.records import FrameRef, ScoredScene
from trainer.records import Example

#: The positives whose mean embedding stands for a tag that the model does not see in a video.
_MAX_REFERENCE_COUNT = 200


def expand_video_examples(
    connection: Connection, context: ScoringContext, examples_by_id: Mapping[int, Example]
) -> Iterator[Example]:
    """Yield the examples of stills unchanged, and frames in place of each video.

    A tag on a video is true of some scene, and a rejected tag of none. Either label goes to the
    scene with the highest confidence: the likeliest positive, or the hardest negative. If the model
    sees the tag in no scene, the scene most like the tag's other positives takes the label. A
    video that has not been tagged has no scenes, and is omitted.
    """
    video_ids = [id_ for id_, example in examples_by_id.items() if example.photo.is_video]
    scenes_by_id = get_scenes(connection, video_ids)
    index = context.cache.open_embedding_index() if scenes_by_id else None

    @cache
    def read_references(key: str) -> dict[str, NDArray[np.float32]]:
        """Return embeddings of the positives of `key` by content hash, preferring stills."""
        assert index is not None
        photos = [item.photo for item in examples_by_id.values() if key in item.positives]
        photos = [photo for photo in photos if photo.content_hash in index]
        photos = [photo for photo in photos if not photo.is_video] or photos
        hashes = [photo.content_hash for photo in photos[:_MAX_REFERENCE_COUNT]]
        return dict(zip(hashes, index.read_embeddings(hashes), strict=True))

    for photo_id, example in examples_by_id.items():
        if not example.photo.is_video:
            yield example
        elif index is not None and (scenes := scenes_by_id.get(photo_id)):
            video_hash = example.photo.content_hash
            frames = [FrameRef(video_hash, scene.start_ms) for scene in scenes]
            embeddings = index.read_embeddings([frame.compute_hash() for frame in frames])
            confidences = [compute_tag_confidences(context.tree, scene) for scene in scenes]
            keys_by_frame = defaultdict(set)
            for key in (*example.positives, *example.negatives):
                tag_id = context.tree.ids_by_key[key]
                scores: np.ndarray = np.array([values.get(tag_id, 0) for values in confidences])
                if not scores.any():
                    others = [v for h, v in read_references(key).items() if h != video_hash]
                    scores = _score_without_model(scenes, embeddings, others)
                keys_by_frame[frames[scores.argmax()]].add(key)
            for frame, keys in keys_by_frame.items():
                yield Example(
                    photo=PhotoRef(frame.compute_hash(), example.photo.path, frame=frame),
                    positives=tuple(key for key in example.positives if key in keys),
                    negatives=tuple(key for key in example.negatives if key in keys),
                    group=video_hash,
                )


def _score_without_model(
    scenes: Sequence[ScoredScene],
    embeddings: NDArray[np.float32],
    references: Sequence[NDArray[np.float32]],
) -> NDArray[np.floating]:
    """Score `scenes` by the similarity of `embeddings` to `references`, or else by duration."""
    if not references or np.isnan(embeddings).any():
        return np.array([scene.end_ms - scene.start_ms for scene in scenes], float)
    return embeddings @ np.mean(references, axis=0)
