"""The tables whose rows belong to a photo, grouped by how edits and scans treat them.

Moves, merges, RAW pairing and undo iterate over these groups. Add every new table that references
`photos.id` here; a test compares `PHOTO_TABLES` with the schema. Each journaled table has
`photo_id` as its first column, which is where the undo journal reads it.
"""

from app.catalog import schema

#: The user's decisions on tags, from which models learn.
TAG_DECISION_TABLES = (schema.decisions, schema.reviews)
#: Entered by the user. Copied when photos are merged, paired or unpaired; the row with the later
#: `made_ms` wins. They outlive a removal, and pass to the copy of a deleted file.
#: `schema.UNDO_ROW_IS_DECISION` names the same tables.
DECISION_TABLES = (
    *TAG_DECISION_TABLES,
    schema.metadata_decisions,
    schema.face_decisions,
    schema.face_rejections,
)
#: Mirrors of one file's metadata. Each file of a RAW and JPEG pair keeps its own rows.
FILE_METADATA_TABLES = (schema.file_keywords, schema.outdated_keywords, schema.file_faces)
#: Computed by a model. Deleted from a RAW file when it is paired.
MODEL_OUTPUT_TABLES = (schema.suggestions,)
#: Computed from the pixels, and deleted when they change or a RAW file is paired. They are not in
#: `PHOTO_TABLES`, so that a removed photo's face embeddings do not remain in the undo journal.
ANALYSIS_TABLES = (schema.analyses, schema.faces)

#: Recorded by the undo journal, and restored in this order.
JOURNALED_PHOTO_TABLES = (*DECISION_TABLES, *FILE_METADATA_TABLES, *MODEL_OUTPUT_TABLES)
#: One file's merge state, and the values derived from it. No edit that undo reverts changes the
#: former, and `refresh_metadata` recomputes the latter.
DESCRIPTIVE_TABLES = (
    schema.file_metadata,
    schema.photo_metadata,
    schema.photo_places,
    schema.caption_words,
)
#: Read from a video or a Live Photo's still, or computed from a video.
VIDEO_TABLES = (schema.videos, schema.live_photo_identifiers, schema.video_scenes)
#: What the Problems page lists.
REPORT_TABLES = (schema.problems, schema.uncertain_matches)
#: Undoing a removal restores the rows of all these tables, in this order.
PHOTO_TABLES = (
    *JOURNALED_PHOTO_TABLES,
    schema.keyword_snapshots,
    *DESCRIPTIVE_TABLES,
    *VIDEO_TABLES,
    *REPORT_TABLES,
)

#: A row in one of these makes a photo labeled: its features are kept, and so is its missing row.
LABEL_TABLES = (*DECISION_TABLES, schema.file_keywords)
#: The tables that assign a tag to a photo.
TAG_ASSIGNMENT_TABLES = tuple(table for table in PHOTO_TABLES if "tag_id" in table.c)
