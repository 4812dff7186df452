"""Descriptive metadata. Every photo gets reader version 0, so the next scan reads it again."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("photos", sa.Column("original_time", sa.Text))
    op.add_column(
        "photos",
        sa.Column("reader_version", sa.Integer, nullable=False, server_default=sa.text("0")),
    )
    op.execute("UPDATE photos SET original_time = taken WHERE taken IS NOT NULL")
    op.create_table(
        "file_metadata",
        _define_photo_id(),
        sa.Column("base", sa.Text, nullable=False),
        sa.Column("merged", sa.Text, nullable=False),
    )
    op.create_table(
        "metadata_decisions",
        _define_photo_id(),
        sa.Column("field", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
        sa.Column("made_ms", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    text_columns = ("flag", "label", "title", "caption", "camera", "lens")
    location_columns = ("sublocation", "city", "region", "country", "country_code")
    op.create_table(
        "photo_metadata",
        _define_photo_id(),
        sa.Column("rating", sa.Integer),
        *(sa.Column(name, sa.Text) for name in text_columns),
        sa.Column("latitude", sa.Float),
        sa.Column("longitude", sa.Float),
        *(sa.Column(name, sa.Text) for name in location_columns),
    )
    for name in ("rating", "flag", "label", "camera", "lens"):
        op.create_index(
            f"photo_metadata_by_{name}",
            "photo_metadata",
            [name],
            sqlite_where=sa.text(f"{name} IS NOT NULL"),
        )
    op.drop_index("undo_rows_by_photo")
    op.create_index(
        "undo_rows_by_photo",
        "undo_rows",
        [sa.text('CAST(substr("key", 2) AS INTEGER)')],
        sqlite_where=sa.text("table_name IN ('decisions', 'reviews', 'metadata_decisions')"),
    )


def _define_photo_id() -> sa.Column[int]:
    foreign_key = sa.ForeignKey("photos.id", ondelete="CASCADE")
    return sa.Column("photo_id", sa.Integer, foreign_key, primary_key=True)
