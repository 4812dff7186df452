"""The tables of directories and photo files."""

from sqlalchemy import (
    JSON,
    Column,
    Computed,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
    text,
)

from app.catalog.schema.columns import FileName, define_flag, define_owner_key, metadata

# The directories that the user added. `path` is not unique: two volumes can share a mount point.
roots = Table(
    "roots",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("path", FileName, nullable=False),
    Column("volume", Text),
    define_flag("offline"),
    # The user added individual files, so scans ignore the rest of the directory.
    define_flag("picked"),
    sqlite_autoincrement=True,
)

# `path` is relative to the root, with "/" as the separator. It is "" for the root itself.
folders = Table(
    "folders",
    metadata,
    Column("id", Integer, primary_key=True),
    define_owner_key("root_id", "roots.id", nullable=False),
    Column("path", FileName, nullable=False),
    UniqueConstraint("root_id", "path"),
    sqlite_autoincrement=True,
)

# The roots that were merged into `root_id`, to be restored if it is removed. `path` is relative to
# it. `photo_ids` lists the files of a picked root, and is JSON null for a recursive one.
absorbed_roots = Table(
    "absorbed_roots",
    metadata,
    Column("id", Integer, primary_key=True),
    define_owner_key("root_id", "roots.id", nullable=False),
    Column("path", FileName, nullable=False),
    Column("volume", Text),
    Column("photo_ids", JSON),
)

# The links and mount points inside a root. A `path` of "" marks a root that was split off another
# one because its drive was unplugged.
mounts = Table(
    "mounts",
    metadata,
    define_owner_key("root_id", "roots.id", primary_key=True),
    Column("path", FileName, primary_key=True),
    Column("volume", Text),
    define_flag("is_link"),
)

# Scoring versions: the model that produced a photo's suggestions, and a digest of the scored tags.
stamps = Table(
    "stamps",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("model_version", Text, nullable=False),
    Column("tag_set", Text, nullable=False),
    UniqueConstraint("model_version", "tag_set"),
)

# One row per file. Ids are never reused, because the undo journal outlives deleted photos.
photos = Table(
    "photos",
    metadata,
    Column("id", Integer, primary_key=True),
    define_owner_key("folder_id", "folders.id", nullable=False),
    Column("name", FileName, nullable=False),
    Column("name_order", LargeBinary),
    define_flag("missing"),
    # Set on the RAW file of a RAW and JPEG pair. The referenced (primary) row represents both: it
    # is listed, and holds the decisions and suggestions. Each file keeps its own keywords.
    Column("primary_id", Integer, ForeignKey("photos.id", ondelete="SET NULL")),
    # The effective capture time, in local time: 2024-05-17T14:03:09, or only a day, month or year.
    Column("taken", Text),
    Column("size", Integer, nullable=False),
    Column("mtime_ns", Integer, nullable=False),
    # Detects an edit by a program that preserves both the size and the modification time.
    Column("ctime_ns", Integer, nullable=False, server_default=text("0")),
    # The start time of the scan that first found the file.
    Column("added_ms", Integer, nullable=False, server_default=text("0")),
    # The date used for sorting and searching.
    Column(
        "date",
        Text,
        Computed(
            "coalesce(taken, strftime('%Y-%m-%dT%H:%M:%S', mtime_ns / 1000000000, 'unixepoch'))",
            persisted=True,
        ),
    ),
    # The state of the file's sidecars when they were last read.
    Column("sidecars", Text),
    # As displayed, after orientation.
    Column("width", Integer),
    Column("height", Integer),
    # The content hash and the perceptual hash.
    Column("content", Text, nullable=False),
    Column("appearance", LargeBinary),
    # The scoring version. Null while tagging is pending.
    Column("stamp_id", Integer, ForeignKey("stamps.id")),
    # The capture time that identifies the file in moves and RAW pairs. No correction changes it.
    Column("original_time", Text),
    # The version of the metadata reader that last read the file.
    Column("reader_version", Integer, nullable=False, server_default=text("0")),
    Index("photos_present", "folder_id", "name", unique=True, sqlite_where=text("missing = 0")),
    Index("photos_by_folder", "folder_id", "missing", "primary_id"),
    Index("photos_by_content", "content"),
    Index("photos_by_date", "date"),
    Index("photos_by_name", "name_order"),
    Index("photos_missing", "missing", sqlite_where=text("missing = 1")),
    Index("photos_paired", "primary_id", sqlite_where=text("primary_id IS NOT NULL")),
    sqlite_autoincrement=True,
)

# A present photo that may be an edited version of the missing photo `source_id`.
uncertain_matches = Table(
    "uncertain_matches",
    metadata,
    define_owner_key("photo_id", "photos.id", primary_key=True),
    define_owner_key("source_id", "photos.id", nullable=False, index=True),
)

# The decisions of removed photos, one row per file. Both files of a pair have one `former_id`.
removed_photos = Table(
    "removed_photos",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("former_id", Integer, nullable=False, index=True),
    Column("content", Text, nullable=False),
    Column("path", FileName, nullable=False),
    # Photos up to this id existed at the removal, or have been examined since.
    Column("max_photo_id", Integer, nullable=False),
    # A photo at another path has received the decisions.
    define_flag("inherited"),
    # See `removal.row_sets`.
    Column("row_set", Text, nullable=False),
)

# File errors, by `kind` of operation. A change of `size` or `mtime_ns` triggers a retry.
problems = Table(
    "problems",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("path", FileName, nullable=False),
    Column("kind", Text, nullable=False),
    Column("cause", FileName, nullable=False),
    define_owner_key("root_id", "roots.id", index=True),
    define_owner_key("photo_id", "photos.id", index=True),
    Column("size", Integer),
    Column("mtime_ns", Integer),
    UniqueConstraint("path", "kind"),
)
