"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ZERO: dict[str, Any] = {"server_default": sa.text("0"), "nullable": False}
DATE = "coalesce(taken, strftime('%Y-%m-%dT%H:%M:%S', mtime_ns / 1000000000, 'unixepoch'))"


def upgrade() -> None:
    op.create_table(
        "ancestry",
        sa.Column("tag_id", sa.Integer, nullable=False),
        sa.Column("ancestor_id", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("tag_id", "ancestor_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "roots",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("volume", sa.Text),
        sa.Column("offline", sa.Boolean, **ZERO),
        sa.Column("picked", sa.Boolean, **ZERO),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "saved_searches",
        sa.Column("folded_name", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("query", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("folded_name"),
    )
    op.create_table(
        "settings",
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("value", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "stamps",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("model_version", sa.Text, nullable=False),
        sa.Column("tag_set", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("model_version", "tag_set"),
    )
    op.create_table(
        "tag_sets",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("tag_ids", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("tag_ids"),
    )
    op.create_table(
        "tags",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("parent_id", sa.Integer),
        sa.Column("synonyms", sa.JSON, server_default="[]", nullable=False),
        sa.Column("prompt", sa.Text),
        sa.Column("threshold", sa.Float),
        sa.Column("built_in", sa.Boolean, **ZERO),
        sa.Column("own", sa.Boolean, **ZERO),
        sa.Column("named", sa.Boolean, **ZERO),
        sa.Column("placed", sa.Boolean, **ZERO),
        sa.Column("suggestable", sa.Boolean, **ZERO),
        sa.Column("never_suggest", sa.Boolean, **ZERO),
        sa.Column("exported", sa.Boolean, server_default=sa.text("1"), nullable=False),
        sa.ForeignKeyConstraint(
            ["parent_id"],
            ["tags.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_tags_parent_id", "tags", ["parent_id"])
    op.create_table(
        "undo_rows",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("step_id", sa.Integer, nullable=False),
        sa.Column("table_name", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("old", sa.Text),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("undo_rows_by_step", "undo_rows", ["step_id", "table_name"])
    op.create_table(
        "undo_steps",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("undone", sa.Boolean, **ZERO),
        sa.Column("rows", sa.Integer, **ZERO),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "folders",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("root_id", sa.Integer, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["root_id"], ["roots.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("root_id", "path"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "former_keys",
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("tag_id", sa.Integer),
        sa.ForeignKeyConstraint(["tag_id"], ["tags.id"], ondelete="SET NULL"),
        sa.PrimaryKeyConstraint("key"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_former_keys_tag_id", "former_keys", ["tag_id"])
    op.create_table(
        "former_names",
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("tag_id", sa.Integer),
        sa.ForeignKeyConstraint(["tag_id"], ["tags.id"], ondelete="SET NULL"),
        sa.PrimaryKeyConstraint("path"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_former_names_tag_id", "former_names", ["tag_id"])
    op.create_table(
        "photos",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("folder_id", sa.Integer, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("name_order", sa.LargeBinary),
        sa.Column("missing", sa.Boolean, **ZERO),
        sa.Column("primary_id", sa.Integer),
        sa.Column("taken", sa.Text),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("mtime_ns", sa.Integer, nullable=False),
        sa.Column("ctime_ns", sa.Integer, **ZERO),
        sa.Column("added_ms", sa.Integer, **ZERO),
        sa.Column("date", sa.Text, sa.Computed(DATE, persisted=True)),
        sa.Column("sidecars", sa.Text),
        sa.Column("width", sa.Integer),
        sa.Column("height", sa.Integer),
        sa.Column("content", sa.Text, nullable=False),
        sa.Column("appearance", sa.LargeBinary),
        sa.Column("stamp_id", sa.Integer),
        sa.ForeignKeyConstraint(["folder_id"], ["folders.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["primary_id"], ["photos.id"], ondelete="SET NULL"),
        sa.ForeignKeyConstraint(
            ["stamp_id"],
            ["stamps.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("photos_by_content", "photos", ["content"])
    op.create_index("photos_by_date", "photos", ["date"])
    op.create_index("photos_by_folder", "photos", ["folder_id", "missing", "primary_id"])
    op.create_index("photos_missing", "photos", ["missing"], sqlite_where=sa.text("missing = 1"))
    op.create_index(
        "photos_paired", "photos", ["primary_id"], sqlite_where=sa.text("primary_id IS NOT NULL")
    )
    op.create_index(
        "photos_present",
        "photos",
        ["folder_id", "name"],
        unique=True,
        sqlite_where=sa.text("missing = 0"),
    )
    op.create_table(
        "decisions",
        sa.Column("photo_id", sa.Integer, nullable=False),
        sa.Column("tag_id", sa.Integer, nullable=False),
        sa.Column("yes", sa.Boolean, nullable=False),
        sa.Column("made_ms", sa.Integer, **ZERO),
        sa.Column("asked", sa.Boolean, **ZERO),
        sa.ForeignKeyConstraint(["photo_id"], ["photos.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["tag_id"], ["tags.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("photo_id", "tag_id"),
        sqlite_with_rowid=False,
    )
    op.create_index("decisions_by_tag", "decisions", ["tag_id", "yes", "photo_id"])
    op.create_table(
        "file_keywords",
        sa.Column("photo_id", sa.Integer, nullable=False),
        sa.Column("tag_id", sa.Integer, nullable=False),
        sa.Column("in_sidecar", sa.Boolean, nullable=False),
        sa.ForeignKeyConstraint(["photo_id"], ["photos.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["tag_id"], ["tags.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("photo_id", "tag_id", "in_sidecar"),
        sqlite_with_rowid=False,
    )
    op.create_index("file_keywords_by_tag", "file_keywords", ["tag_id", "photo_id"])
    op.create_table(
        "problems",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("cause", sa.Text, nullable=False),
        sa.Column("root_id", sa.Integer),
        sa.Column("photo_id", sa.Integer),
        sa.Column("size", sa.Integer),
        sa.Column("mtime_ns", sa.Integer),
        sa.ForeignKeyConstraint(["photo_id"], ["photos.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["root_id"], ["roots.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("path", "kind"),
    )
    op.create_index("ix_problems_photo_id", "problems", ["photo_id"])
    op.create_index("ix_problems_root_id", "problems", ["root_id"])
    op.create_table(
        "reviews",
        sa.Column("photo_id", sa.Integer, nullable=False),
        sa.Column("tag_set_id", sa.Integer, nullable=False),
        sa.Column("made_ms", sa.Integer, nullable=False),
        sa.ForeignKeyConstraint(["photo_id"], ["photos.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["tag_set_id"],
            ["tag_sets.id"],
        ),
        sa.PrimaryKeyConstraint("photo_id"),
    )
    op.create_table(
        "suggestions",
        sa.Column("photo_id", sa.Integer, nullable=False),
        sa.Column("tag_id", sa.Integer, nullable=False),
        sa.Column("score", sa.Float, nullable=False),
        sa.ForeignKeyConstraint(["photo_id"], ["photos.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["tag_id"], ["tags.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("photo_id", "tag_id"),
        sqlite_with_rowid=False,
    )
    op.create_index("suggestions_by_tag", "suggestions", ["tag_id", "photo_id", "score"])
    op.create_index("photos_by_name", "photos", ["name_order"])
    op.create_table(
        "outdated_keywords",
        sa.Column("photo_id", sa.Integer, nullable=False),
        sa.Column("in_sidecar", sa.Boolean, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("stand_in_id", sa.Integer),
        sa.ForeignKeyConstraint(["photo_id"], ["photos.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("photo_id", "in_sidecar", "path"),
        sqlite_with_rowid=False,
    )
    op.create_index(
        "undo_rows_by_photo",
        "undo_rows",
        [sa.text('CAST(substr("key", 2) AS INTEGER)')],
        sqlite_where=sa.text("table_name IN ('decisions', 'reviews')"),
    )
