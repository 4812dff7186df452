"""Locate a tag within a photo."""

import numpy as np
from numpy.typing import NDArray

from app.catalog.assignments.training_queries import get_suggestion_scores
from app.catalog.settings import read_settings
from app.usecases.browsing.queries import get_photo_row
from app.usecases.library import Library
from app.usecases.tagging.scoring_context import build_scoring_context, make_photo_ref
from app.worker.protocol import LocateTag
from engine.errors import TagwrightError
from engine.events import run_job
from engine.records import PhotoRef
from engine.video.records import FrameRef


def locate_tag(
    library: Library, photo_id: int, tag_id: int, time_ms: int | None = None
) -> NDArray[np.float32]:
    """Return a square heatmap with values from 0 to 1, to stretch over the upright photo.

    For a video, it is that of the frame at `time_ms`, or by default of the poster frame.
    """
    context = build_scoring_context(library)
    photo = make_photo_ref(get_photo_row(library, photo_id))
    if time_ms is not None:
        frame = FrameRef(photo.content_hash, time_ms)
        photo = PhotoRef(frame.compute_hash(), photo.path, frame=frame)
    tag = context.tree.resolve_tag(tag_id)
    with library.catalog.read() as connection:
        device = read_settings(connection).device
        scores = get_suggestion_scores(connection, photo_id)
    if not (keys := context.get_subtree_keys(tag_id)):
        raise TagwrightError(f"The model does not know '{tag.name}' yet. Retrain to add it.")
    # A parent tag that has no score of its own uses its highest-scoring descendant.
    key = max(keys, key=lambda key: (key == tag.key, scores.get(context.tree.ids_by_key[key], 0)))
    request = LocateTag(context.model.directory, device, tuple(context.specs.values()), photo, key)
    return run_job(library.worker.request_reply(request))
