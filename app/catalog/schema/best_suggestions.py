"""Each photo's highest-scoring suggestion, which triggers keep equal to `suggestions`.

A search over all tags reads this one row for most photos, instead of their dozens of suggestions.
The triggers cover every writer, including undo and cascades, so it is not in `photo_tables.py`.
"""

from sqlalchemy import DDL, Column, Float, Integer, Table, event

from app.catalog.schema.columns import metadata

best_suggestions = Table(
    "best_suggestions",
    metadata,
    Column("photo_id", Integer, primary_key=True),
    Column("tag_id", Integer, nullable=False),
    Column("score", Float, nullable=False),
)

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
#: The statement that creates each trigger, by name.
BEST_SUGGESTION_TRIGGERS = {
    f"best_suggestions_{verb}": (
        f"CREATE TRIGGER best_suggestions_{verb} AFTER {verb} ON suggestions {body} END"
    )
    for verb, body in _TRIGGERS.items()
}
for _statement in BEST_SUGGESTION_TRIGGERS.values():
    event.listen(metadata, "after_create", DDL(_statement))
