"""Request the separation of user tags from built-in tags, and version the assignments by block."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.execute("INSERT OR REPLACE INTO settings (key, value) VALUES ('name_repair_due', 'true')")
    # Without its checksum, the vocabulary is synchronized again, which starts the repair.
    op.execute("DELETE FROM settings WHERE key = 'vocabulary'")

    op.create_table(
        "block_versions",
        sa.Column("block", sa.Integer, primary_key=True),
        sa.Column("version", sa.Integer, nullable=False),
    )
    op.execute("INSERT INTO block_versions SELECT id >> 11, random() FROM photos GROUP BY 1")
    primary_id = "coalesce((SELECT primary_id FROM photos WHERE id = {0}.photo_id), {0}.photo_id)"
    for table in ("decisions", "file_keywords", "suggestions"):
        template = primary_id if table == "file_keywords" else "{0}.photo_id"
        old_id, new_id = template.format("OLD"), template.format("NEW")
        _create_trigger(table, "INSERT", new_id)
        _create_trigger(table, "DELETE", old_id)
        _create_trigger(table, "UPDATE", old_id, new_id)
    old_id, new_id = "coalesce(OLD.primary_id, OLD.id)", "coalesce(NEW.primary_id, NEW.id)"
    _create_trigger("photos", "DELETE", old_id)
    _create_trigger("photos", "UPDATE OF primary_id", old_id, new_id)


def _create_trigger(table: str, action: str, *photo_ids: str) -> None:
    body = "".join(
        f"INSERT INTO block_versions VALUES ({photo_id} >> 11, random()) "
        "ON CONFLICT DO UPDATE SET version = excluded.version; "
        for photo_id in photo_ids
    )
    name = f"version_{table}_{action.split()[0].lower()}"
    op.execute(f"CREATE TRIGGER {name} AFTER {action} ON {table} BEGIN {body}END")
