"""Keyword snapshots, the base of the three-way merge."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "keyword_snapshots",
        sa.Column(
            "photo_id", sa.Integer, sa.ForeignKey("photos.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("tag_digest", sa.Integer),
        sa.Column("suggested_ids", sa.Text),
        sa.Column("metadata_digest", sa.Text),
        sa.Column("snapshot", sa.Text),
    )
    # A null snapshot makes the next scan derive one from the file and its stored keywords.
    op.execute("INSERT INTO keyword_snapshots (photo_id) SELECT id FROM photos")
