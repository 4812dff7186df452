"""The scenes of a video, and the times at which each tag appears in it."""

from typing import NamedTuple

from app.catalog.assignments.precedence import get_photo_tags
from app.catalog.tags.repository import load_tree
from app.catalog.videos.scenes import TimeRange, compute_tag_times, get_scenes
from app.usecases.library import Library


class SceneSummary(NamedTuple):
    start_ms: int
    #: The names of the video's tags that appear in this scene.
    tag_names: list[str]


class VideoScenes(NamedTuple):
    scenes: list[SceneSummary]
    #: By tag id. It includes the tags that are only possible suggestions.
    tag_times: dict[int, list[TimeRange]]


def get_video_scenes(library: Library, photo_id: int) -> VideoScenes:
    """Return the scenes of `photo_id`. A still, or a video that is not tagged yet, has none."""
    with library.catalog.read() as connection:
        tree = load_tree(connection)
        scenes = get_scenes(connection, [photo_id]).get(photo_id, [])
        tags = get_photo_tags(connection, [photo_id])[photo_id].tags
    tag_times = compute_tag_times(tree, scenes)
    summaries = [
        SceneSummary(
            scene.start_ms,
            [
                tree[tag.tag_id].name
                for tag in tags
                if any(item.contains(scene.start_ms) for item in tag_times.get(tag.tag_id, ()))
            ],
        )
        for scene in scenes
    ]
    return VideoScenes(summaries, tag_times)


def format_duration(seconds: float) -> str:
    """Return `seconds`, rounded down, as in "0:07" or "1:02:03"."""
    minutes, whole_seconds = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{whole_seconds:02}" if hours else f"{minutes}:{whole_seconds:02}"
