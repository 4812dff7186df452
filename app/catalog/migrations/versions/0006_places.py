"""Places and caption words, which the next scan fills in, and each photo's best suggestion."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_RECOMPUTE = """
DELETE FROM best_suggestions WHERE photo_id IN ({0});
INSERT INTO best_suggestions SELECT photo_id, tag_id, max(score) FROM suggestions
WHERE photo_id IN ({0}) GROUP BY photo_id;"""
_TRIGGERS = {
    "INSERT": """BEGIN
INSERT INTO best_suggestions VALUES (NEW.photo_id, NEW.tag_id, NEW.score)
ON CONFLICT DO UPDATE SET tag_id = NEW.tag_id, score = NEW.score WHERE score < NEW.score;""",
    "DELETE": "WHEN OLD.tag_id = "
    "(SELECT tag_id FROM best_suggestions WHERE photo_id = OLD.photo_id)"
    f" BEGIN {_RECOMPUTE.format('OLD.photo_id')}",
    "UPDATE": f"BEGIN {_RECOMPUTE.format('OLD.photo_id, NEW.photo_id')}",
}


def upgrade() -> None:
    place_columns = ("location", "city", "region", "country", "country_code", "search_key")
    op.create_table(
        "places",
        sa.Column("id", sa.Integer, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in place_columns),
        sa.UniqueConstraint("search_key", *place_columns[:-1]),
    )
    op.create_table(
        "photo_places",
        _define_photo_id(),
        sa.Column("place_id", sa.Integer, sa.ForeignKey("places.id")),
        sa.Column("source", sa.Text, nullable=False),
    )
    op.create_index("photo_places_by_place", "photo_places", ["place_id"])
    op.create_table(
        "caption_words", _define_photo_id(), sa.Column("words", sa.Text, nullable=False)
    )
    op.create_table(
        "best_suggestions",
        sa.Column("photo_id", sa.Integer, primary_key=True),
        sa.Column("tag_id", sa.Integer, nullable=False),
        sa.Column("score", sa.Float, nullable=False),
    )
    op.execute(
        "INSERT INTO best_suggestions "
        "SELECT photo_id, tag_id, max(score) FROM suggestions GROUP BY photo_id"
    )
    for event, body in _TRIGGERS.items():
        op.execute(
            f"CREATE TRIGGER best_suggestions_{event} AFTER {event} ON suggestions {body} END"
        )


def _define_photo_id() -> sa.Column[int]:
    foreign_key = sa.ForeignKey("photos.id", ondelete="CASCADE")
    return sa.Column("photo_id", sa.Integer, foreign_key, primary_key=True)
