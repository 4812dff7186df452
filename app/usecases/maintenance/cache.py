"""Enforce the size limit of the feature cache."""

from app.catalog.assignments.suggestions import get_unavailable_content_hashes
from app.catalog.assignments.training_queries import get_labeled_content_hashes
from app.catalog.settings import read_settings
from app.catalog.videos.scenes import get_frame_hashes
from app.usecases.library import Library
from engine.features.cache import evict_features


def trim_cache(library: Library) -> int:
    """Evict features until the cache fits the `cache_gb` setting, and return the bytes freed.

    Labeled photos are kept for training, and unavailable ones because they cannot be read again.
    """
    with library.catalog.read() as connection:
        limit_bytes = int(read_settings(connection).cache_gb * 1e9)
        unavailable_hashes = get_unavailable_content_hashes(connection)
        protected_hashes = unavailable_hashes | get_labeled_content_hashes(connection)
        protected_hashes |= {
            frame_hash
            for _, video_hash, frame_hash in get_frame_hashes(connection)
            if video_hash in protected_hashes
        }
    return evict_features(library.directories.features, limit_bytes, protected_hashes)
