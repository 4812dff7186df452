"""The catalog's tables. A change here requires a migration in `migrations/versions/`.

A table that references `photos.id` must also be listed in `photo_tables.py`.
"""

from app.catalog.schema.best_suggestions import BEST_SUGGESTION_TRIGGERS, best_suggestions
from app.catalog.schema.columns import FileName, compute_name_sort_key, encode_file_name, metadata
from app.catalog.schema.descriptive_tables import (
    caption_words,
    file_metadata,
    metadata_decisions,
    photo_metadata,
    photo_places,
    places,
)
from app.catalog.schema.face_tables import (
    analyses,
    face_decisions,
    face_labels,
    face_rejections,
    face_state,
    faces,
    file_faces,
)
from app.catalog.schema.file_tables import (
    absorbed_roots,
    folders,
    mounts,
    photos,
    problems,
    removed_photos,
    roots,
    stamps,
    uncertain_matches,
)
from app.catalog.schema.state_tables import (
    UNDO_ROW_IS_DECISION,
    UNDO_ROW_PHOTO_ID,
    saved_searches,
    settings,
    undo_rows,
    undo_steps,
)
from app.catalog.schema.tag_tables import (
    ancestry,
    decisions,
    file_keywords,
    former_keys,
    former_names,
    keyword_snapshots,
    outdated_keywords,
    reviews,
    suggestions,
    tag_sets,
    tags,
)
from app.catalog.schema.version_tables import BLOCK_SHIFT, block_versions
from app.catalog.schema.video_tables import live_photo_identifiers, video_scenes, videos

__all__ = [
    "BEST_SUGGESTION_TRIGGERS",
    "BLOCK_SHIFT",
    "REVISION",
    "UNDO_ROW_IS_DECISION",
    "UNDO_ROW_PHOTO_ID",
    "FileName",
    "absorbed_roots",
    "analyses",
    "ancestry",
    "best_suggestions",
    "block_versions",
    "caption_words",
    "compute_name_sort_key",
    "decisions",
    "encode_file_name",
    "face_decisions",
    "face_labels",
    "face_rejections",
    "face_state",
    "faces",
    "file_faces",
    "file_keywords",
    "file_metadata",
    "folders",
    "former_keys",
    "former_names",
    "keyword_snapshots",
    "live_photo_identifiers",
    "metadata",
    "metadata_decisions",
    "mounts",
    "outdated_keywords",
    "photo_metadata",
    "photo_places",
    "photos",
    "places",
    "problems",
    "removed_photos",
    "reviews",
    "roots",
    "saved_searches",
    "settings",
    "stamps",
    "suggestions",
    "tag_sets",
    "tags",
    "uncertain_matches",
    "undo_rows",
    "undo_steps",
    "video_scenes",
    "videos",
]

#: The latest migration. A catalog at this revision opens without importing Alembic.
REVISION = "0008"
