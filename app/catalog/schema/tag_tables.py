"""The tables of tags and their assignments to photos."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    text,
)

from app.catalog.schema.columns import define_flag, define_owner_key, metadata

# `tags.tree.Tag` documents the columns. Write through `tags.repository`, which invalidates caches.
tags = Table(
    "tags",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("key", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("parent_id", Integer, ForeignKey("tags.id"), index=True),
    Column("synonyms", JSON, nullable=False, server_default="[]"),
    Column("prompt", Text),
    Column("threshold", Float),
    define_flag("built_in"),
    define_flag("own"),
    define_flag("named"),
    define_flag("placed"),
    define_flag("suggestable"),
    define_flag("never_suggest"),
    define_flag("exported", default=True),
    sqlite_autoincrement=True,
)

# Closure table: each tag paired with itself and each ancestor. Derived from `tags.parent_id`.
ancestry = Table(
    "ancestry",
    metadata,
    Column("tag_id", Integer, primary_key=True),
    Column("ancestor_id", Integer, primary_key=True),
    sqlite_with_rowid=False,
)

# Former tag paths, casefolded, each with its successor tag (null if the tag was deleted).
# Files still contain these paths, and must not recreate the old tags.
former_names = Table(
    "former_names",
    metadata,
    Column("path", Text, primary_key=True),
    Column("tag_id", Integer, ForeignKey("tags.id", ondelete="SET NULL"), index=True),
    sqlite_with_rowid=False,
)

# The same for keys, which vocabulary files and models still contain.
former_keys = Table(
    "former_keys",
    metadata,
    Column("key", Text, primary_key=True),
    Column("tag_id", Integer, ForeignKey("tags.id", ondelete="SET NULL"), index=True),
    sqlite_with_rowid=False,
)

# The three assignment sources: clustered by photo for views, and indexed by tag for searches.
decisions = Table(
    "decisions",
    metadata,
    define_owner_key("photo_id", "photos.id", primary_key=True),
    define_owner_key("tag_id", "tags.id", primary_key=True),
    Column("yes", Boolean, nullable=False),
    Column("made_ms", Integer, nullable=False, server_default=text("0")),
    # The review queue selected this photo, so the label is free of the user's selection bias.
    define_flag("asked"),
    Index("decisions_by_tag", "tag_id", "yes", "photo_id"),
    sqlite_with_rowid=False,
)

file_keywords = Table(
    "file_keywords",
    metadata,
    define_owner_key("photo_id", "photos.id", primary_key=True),
    define_owner_key("tag_id", "tags.id", primary_key=True),
    Column("in_sidecar", Boolean, primary_key=True),
    Index("file_keywords_by_tag", "tag_id", "photo_id"),
    sqlite_with_rowid=False,
)

# Keywords that were resolved through `former_names`, to be resolved again after an undo.
# `stand_in_id` is the replacement tag that the photo has only because of such a keyword.
outdated_keywords = Table(
    "outdated_keywords",
    metadata,
    define_owner_key("photo_id", "photos.id", primary_key=True),
    Column("in_sidecar", Boolean, primary_key=True),
    Column("path", Text, primary_key=True),
    Column("stand_in_id", Integer),
    sqlite_with_rowid=False,
)

# The base of each file's keyword merge. `snapshot` is JSON, or null until the first scan after an
# upgrade. The other columns describe the XMP on disk: see `assignments.keyword_snapshots`.
keyword_snapshots = Table(
    "keyword_snapshots",
    metadata,
    define_owner_key("photo_id", "photos.id", primary_key=True),
    Column("tag_digest", Integer),
    Column("suggested_ids", Text),
    Column("metadata_digest", Text),
    Column("snapshot", Text),
)

suggestions = Table(
    "suggestions",
    metadata,
    define_owner_key("photo_id", "photos.id", primary_key=True),
    define_owner_key("tag_id", "tags.id", primary_key=True),
    Column("score", Float, nullable=False),
    # Ordered by photo and not by score, so that a batch of photos dirties one page per tag.
    Index("suggestions_by_tag", "tag_id", "photo_id", "score"),
    sqlite_with_rowid=False,
)

# Snapshots of the ids of the user-defined tags, each a sorted JSON array.
tag_sets = Table(
    "tag_sets",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("tag_ids", Text, nullable=False, unique=True),
)

reviews = Table(
    "reviews",
    metadata,
    define_owner_key("photo_id", "photos.id", primary_key=True),
    Column("tag_set_id", Integer, ForeignKey("tag_sets.id"), nullable=False),
    Column("made_ms", Integer, nullable=False),
)
