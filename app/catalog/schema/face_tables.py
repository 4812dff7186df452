"""The tables of analyzer versions and of faces. `engine.faces.boxes` defines the `box` integer."""

from sqlalchemy import Column, Float, Index, Integer, LargeBinary, Table, Text

from app.catalog.schema.columns import define_flag, define_owner_key, metadata

# The version of each analyzer that has processed a photo's current content.
analyses = Table(
    "analyses",
    metadata,
    define_owner_key("photo_id", "photos.id", primary_key=True),
    Column("analyzer", Text, primary_key=True),
    Column("version", Text, nullable=False),
    sqlite_with_rowid=False,
)

# Detected faces. `embedding` is int8. A face that `is_clear` may serve as a reference.
faces = Table(
    "faces",
    metadata,
    Column("id", Integer, primary_key=True),
    define_owner_key("photo_id", "photos.id", nullable=False, index=True),
    Column("box", Integer, nullable=False),
    define_flag("is_clear"),
    Column("embedding", LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)

# The user's name for the face at `box`. A null `tag_id` ignores the face. `appearance` is the
# photo's perceptual hash at the time, in hexadecimal: it locates the box after a rotation.
face_decisions = Table(
    "face_decisions",
    metadata,
    define_owner_key("photo_id", "photos.id", primary_key=True),
    Column("box", Integer, primary_key=True),
    define_owner_key("tag_id", "tags.id", index=True),
    Column("appearance", Text, nullable=False),
    Column("made_ms", Integer, nullable=False),
    sqlite_with_rowid=False,
)

# The people whom the face at `box` is not.
face_rejections = Table(
    "face_rejections",
    metadata,
    define_owner_key("photo_id", "photos.id", primary_key=True),
    Column("box", Integer, primary_key=True),
    define_owner_key("tag_id", "tags.id", primary_key=True, index=True),
    Column("appearance", Text, nullable=False),
    Column("made_ms", Integer, nullable=False),
    sqlite_with_rowid=False,
)

# The named regions in one file's XMP.
file_faces = Table(
    "file_faces",
    metadata,
    define_owner_key("photo_id", "photos.id", primary_key=True),
    define_owner_key("tag_id", "tags.id", primary_key=True, index=True),
    Column("box", Integer, nullable=False),
    sqlite_with_rowid=False,
)

# Derived from the tables above: who each face is, by `engine.faces.records.Source`. The tag ids
# have no foreign keys, because the rows of a deleted tag show which faces to match again.
face_labels = Table(
    "face_labels",
    metadata,
    define_owner_key("face_id", "faces.id", primary_key=True),
    Column("source", Integer, nullable=False),
    Column("tag_id", Integer, nullable=False),
    Column("confidence", Float, nullable=False),
    # The person with the second highest score, or 0.
    Column("runner_up_id", Integer, nullable=False, index=True),
    Index("face_labels_by_tag", "tag_id", "source", "confidence"),
    Index("face_labels_by_source", "source", "tag_id"),
)

# JSON values that describe `faces` and `face_labels`, and are backed up with them.
face_state = Table(
    "face_state",
    metadata,
    Column("key", Text, primary_key=True),
    Column("value", Text, nullable=False),
)
