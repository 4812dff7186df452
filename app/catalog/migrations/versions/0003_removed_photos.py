"""The decisions of removed photos, absorbed roots, drives inside roots and uncertain matches."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _define_owner_key(name: str, target: str, **options: Any) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, sa.ForeignKey(target, ondelete="CASCADE"), **options)


def _define_flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.text("0"))


def upgrade() -> None:
    op.create_table(
        "removed_photos",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("former_id", sa.Integer, nullable=False, index=True),
        sa.Column("content", sa.Text, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("max_photo_id", sa.Integer, nullable=False),
        _define_flag("inherited"),
        sa.Column("row_set", sa.Text, nullable=False),
    )
    op.create_table(
        "absorbed_roots",
        sa.Column("id", sa.Integer, primary_key=True),
        _define_owner_key("root_id", "roots.id", nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("volume", sa.Text),
        sa.Column("photo_ids", sa.JSON),
    )
    op.create_table(
        "mounts",
        _define_owner_key("root_id", "roots.id", primary_key=True),
        sa.Column("path", sa.Text, primary_key=True),
        sa.Column("volume", sa.Text),
        _define_flag("is_link"),
    )
    op.create_table(
        "uncertain_matches",
        _define_owner_key("photo_id", "photos.id", primary_key=True),
        _define_owner_key("source_id", "photos.id", nullable=False, index=True),
    )
