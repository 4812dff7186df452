"""Store and query the scenes of videos, and derive the times at which a tag appears."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from app.catalog.database.bulk_sql import insert_rows, is_in
from app.catalog.schema import photos, video_scenes
from app.catalog.tags.tree import TagTree
from engine.records import DEFAULT_STRICTNESS
from engine.video.records import FrameRef, ScoredScene

#: A tag that no scene is sure of appears in the scenes with this share of its best confidence.
_MIN_RELATIVE_CONFIDENCE = 0.75


class TimeRange(NamedTuple):
    start_ms: int
    end_ms: int

    def contains(self, time_ms: int) -> bool:
        return self.start_ms <= time_ms < self.end_ms


def replace_scenes(
    connection: Connection, scenes_by_id: Mapping[int, tuple[str, Sequence[ScoredScene]]]
) -> None:
    """Store `scenes_by_id`, which has (content hash, scenes) by photo id."""
    if not scenes_by_id:
        return
    delete_scenes(connection, scenes_by_id.keys())
    rows = (
        (
            photo_id,
            scene.start_ms,
            scene.end_ms,
            FrameRef(content_hash, scene.start_ms).compute_hash(),
            json.dumps({key: round(value, 4) for key, value in scene.confidences.items()}),
        )
        for photo_id, (content_hash, scenes) in scenes_by_id.items()
        for scene in scenes
    )
    insert_rows(connection, video_scenes, video_scenes.c.keys(), rows)


def delete_scenes(connection: Connection, photo_ids: Collection[int]) -> None:
    connection.execute(delete(video_scenes).where(is_in(video_scenes.c.photo_id, photo_ids)))


def get_scenes(connection: Connection, photo_ids: Collection[int]) -> dict[int, list[ScoredScene]]:
    """Return the scenes, in order, of each tagged video among `photo_ids`."""
    scene = video_scenes.c
    query = select(scene.photo_id, scene.start_ms, scene.end_ms, scene.confidences)
    query = query.where(is_in(scene.photo_id, photo_ids)).order_by(scene.photo_id, scene.start_ms)
    scenes_by_id = defaultdict(list)
    for photo_id, *values in connection.execute(query):
        scenes_by_id[photo_id].append(ScoredScene._make(values))
    return dict(scenes_by_id)


def get_frame_hashes(connection: Connection) -> list[tuple[int, str, str]]:
    """Return (photo id, the video's content hash, frame hash) for every scene."""
    query = select(photos.c.id, photos.c.content, video_scenes.c.frame_hash)
    query = query.join_from(video_scenes, photos).where(photos.c.primary_id.is_(None))
    return [(row.id, row.content, row.frame_hash) for row in connection.execute(query)]


def compute_tag_confidences(tree: TagTree, scene: ScoredScene) -> dict[int, float]:
    """Return the scene's confidences by tag id. A tag has the best of its subtree."""
    confidences: dict[int, float] = {}
    for key, confidence in scene.confidences.items():
        if tag_id := tree.ids_by_key.get(key):
            for lineage_id in (tag_id, *tree.get_ancestor_ids(tag_id)):
                confidences[lineage_id] = max(confidence, confidences.get(lineage_id, 0))
    return confidences


def compute_tag_times(tree: TagTree, scenes: Sequence[ScoredScene]) -> dict[int, list[TimeRange]]:
    """Return, by tag id, the ranges in which the tag appears. Adjacent scenes are joined."""
    scene_confidences = [compute_tag_confidences(tree, scene) for scene in scenes]
    times: dict[int, list[TimeRange]] = {}
    for tag_id in set().union(*scene_confidences):
        values = [confidences.get(tag_id, 0) for confidences in scene_confidences]
        threshold = min(DEFAULT_STRICTNESS, _MIN_RELATIVE_CONFIDENCE * max(values))
        ranges = times[tag_id] = []
        for scene, value in zip(scenes, values, strict=True):
            if value >= threshold:
                is_adjacent = ranges and ranges[-1].end_ms == scene.start_ms
                start_ms = ranges.pop().start_ms if is_adjacent else scene.start_ms
                ranges.append(TimeRange(start_ms, scene.end_ms))
    return times
