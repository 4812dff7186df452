"""Analyzer versions, detected faces, and the names of faces."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def _define_owner_key(name: str, target: str, **options: Any) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, sa.ForeignKey(target, ondelete="CASCADE"), **options)


def upgrade() -> None:
    op.create_table(
        "analyses",
        _define_owner_key("photo_id", "photos.id", primary_key=True),
        sa.Column("analyzer", sa.Text, primary_key=True),
        sa.Column("version", sa.Text, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "faces",
        sa.Column("id", sa.Integer, primary_key=True),
        _define_owner_key("photo_id", "photos.id", nullable=False, index=True),
        sa.Column("box", sa.Integer, nullable=False),
        sa.Column("is_clear", sa.Boolean, nullable=False, server_default=sa.text("0")),
        sa.Column("embedding", sa.LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    for name, is_tag_in_key in (("face_decisions", False), ("face_rejections", True)):
        op.create_table(
            name,
            _define_owner_key("photo_id", "photos.id", primary_key=True),
            sa.Column("box", sa.Integer, primary_key=True),
            _define_owner_key("tag_id", "tags.id", primary_key=is_tag_in_key, index=True),
            sa.Column("appearance", sa.Text, nullable=False),
            sa.Column("made_ms", sa.Integer, nullable=False),
            sqlite_with_rowid=False,
        )
    op.create_table(
        "file_faces",
        _define_owner_key("photo_id", "photos.id", primary_key=True),
        _define_owner_key("tag_id", "tags.id", primary_key=True, index=True),
        sa.Column("box", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "face_labels",
        _define_owner_key("face_id", "faces.id", primary_key=True),
        sa.Column("source", sa.Integer, nullable=False),
        sa.Column("tag_id", sa.Integer, nullable=False),
        sa.Column("confidence", sa.Float, nullable=False),
        sa.Column("runner_up_id", sa.Integer, nullable=False, index=True),
    )
    op.create_index("face_labels_by_tag", "face_labels", ["tag_id", "source", "confidence"])
    op.create_index("face_labels_by_source", "face_labels", ["source", "tag_id"])
    op.create_table(
        "face_state",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
    )
    op.drop_index("undo_rows_by_photo")
    op.create_index(
        "undo_rows_by_photo",
        "undo_rows",
        [sa.text('CAST(substr("key", 2) AS INTEGER)')],
        sqlite_where=sa.text(
            "table_name IN ('decisions', 'reviews', 'metadata_decisions', 'face_decisions', "
            "'face_rejections')"
        ),
    )
