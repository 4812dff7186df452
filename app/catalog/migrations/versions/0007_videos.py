"""Videos, their scenes, and the identifiers of Live Photos. The next scan fills them in."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table("videos", _define_photo_id(), sa.Column("duration", sa.Float, nullable=False))
    op.create_table(
        "live_photo_identifiers",
        _define_photo_id(),
        sa.Column("identifier", sa.Text, nullable=False, index=True),
    )
    op.create_table(
        "video_scenes",
        _define_photo_id(),
        sa.Column("start_ms", sa.Integer, primary_key=True),
        sa.Column("end_ms", sa.Integer, nullable=False),
        sa.Column("frame_hash", sa.Text, nullable=False),
        sa.Column("confidences", sa.JSON, nullable=False),
    )


def _define_photo_id() -> sa.Column[int]:
    foreign_key = sa.ForeignKey("photos.id", ondelete="CASCADE")
    return sa.Column("photo_id", sa.Integer, foreign_key, primary_key=True)
