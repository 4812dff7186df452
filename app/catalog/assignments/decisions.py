"""Write the user's decisions (positive, negative or none, per photo and tag) and reviewed marks."""

import json
import time
from collections import defaultdict
from collections.abc import Collection, Iterable

from sqlalchemy import Connection, delete, func, select

from app.catalog.database.bulk_sql import insert_rows, is_in
from app.catalog.descriptive.effective import refresh_metadata
from app.catalog.faces.state import get_person_ids
from app.catalog.photo_tables import DECISION_TABLES, TAG_DECISION_TABLES
from app.catalog.schema import UNDO_ROW_IS_DECISION, UNDO_ROW_PHOTO_ID, reviews, tag_sets
from app.catalog.tags.repository import load_tree


def get_time_ms() -> int:
    """Return the current Unix time in milliseconds."""
    return time.time_ns() // 1_000_000


def set_decisions(
    connection: Connection,
    rows: Iterable[tuple[int, int, bool | None]],
    *,
    from_review: bool = False,
) -> None:
    """Store `rows` of (photo_id, tag_id, decision). A decision of None deletes the stored one.

    Idempotent, and skips photos that are not in the catalog. `from_review` marks new decisions
    as made on a review page; a later correction of the decision keeps that mark.
    """
    # Each pair is packed into one integer, since one statement per row is dominated by overhead.
    packed_by_decision: dict[bool | None, list[int]] = defaultdict(list)
    for photo_id, tag_id, decision in rows:
        packed_by_decision[decision].append(photo_id << 32 | tag_id)
    unpacked = "SELECT value >> 32 AS photo, value & 0xFFFFFFFF AS tag FROM json_each(?1)"
    for decision, packed_pairs in packed_by_decision.items():
        if decision is None:
            connection.exec_driver_sql(
                f"DELETE FROM decisions WHERE (photo_id, tag_id) IN ({unpacked})",
                (json.dumps(packed_pairs),),
            )
        else:
            connection.exec_driver_sql(
                "INSERT INTO decisions (photo_id, tag_id, yes, made_ms, asked) "
                f"SELECT photo, tag, ?2, ?3, ?4 FROM ({unpacked}) "
                "WHERE photo IN (SELECT id FROM photos) "
                "ON CONFLICT (photo_id, tag_id) DO UPDATE SET yes = ?2, made_ms = ?3 "
                "WHERE yes != ?2",
                (json.dumps(packed_pairs), decision, get_time_ms(), from_review),
            )


def set_reviewed(connection: Connection, photo_ids: Collection[int], reviewed: bool) -> None:
    """Set or clear the reviewed mark of `photo_ids`.

    A mark stores the current set of user-defined tags. Those that the photo lacks become implicit
    negatives.
    """
    if not reviewed:
        connection.execute(delete(reviews).where(is_in(reviews.c.photo_id, photo_ids)))
        return
    tag_ids_json = json.dumps(sorted(tag.id for tag in load_tree(connection) if tag.user_defined))
    insert_rows(connection, tag_sets, ("tag_ids",), [(tag_ids_json,)], "IGNORE")
    tag_set_id = connection.scalar(select(tag_sets.c.id).where(tag_sets.c.tag_ids == tag_ids_json))
    connection.exec_driver_sql(
        "INSERT INTO reviews (photo_id, tag_set_id, made_ms) SELECT id, ?, ? FROM photos "
        "WHERE id IN (SELECT value FROM json_each(?)) ON CONFLICT (photo_id) DO UPDATE "
        "SET tag_set_id = excluded.tag_set_id, made_ms = excluded.made_ms "
        "WHERE tag_set_id != excluded.tag_set_id",
        (tag_set_id, get_time_ms(), json.dumps(list(photo_ids))),
    )


def copy_decisions(connection: Connection, source_id: int, target_id: int) -> None:
    """Copy one photo's decisions and reviewed mark to another. On a conflict the later one wins.

    The undo steps that recorded them are extended to the target photo.
    """
    for table in DECISION_TABLES:
        names = table.columns.keys()
        key_names = table.primary_key.columns.keys()
        values = ("?2" if name == "photo_id" else name for name in names)
        updates = (f"{name} = excluded.{name}" for name in names if name not in key_names)
        connection.exec_driver_sql(
            f"INSERT INTO {table.name} ({', '.join(names)}) "
            f"SELECT {', '.join(values)} FROM {table.name} WHERE photo_id = ?1 "
            f"ON CONFLICT ({', '.join(key_names)}) DO UPDATE SET {', '.join(updates)} "
            "WHERE excluded.made_ms > made_ms",
            (source_id, target_id),
        )
    extend_undo_steps(connection, source_id, target_id)
    has_field_decision = "SELECT 1 FROM metadata_decisions WHERE photo_id = ?"
    if connection.exec_driver_sql(has_field_decision, (source_id,)).first():
        refresh_metadata(connection, [target_id])


def extend_undo_steps(connection: Connection, source_id: int, target_id: int) -> None:
    """Make each undo step that changed the source photo's decisions change the target's too."""
    connection.exec_driver_sql(
        "INSERT INTO undo_rows (step_id, table_name, key, old) SELECT step_id, table_name, "
        "json_replace(key, '$[0]', ?2) AS new_key, json_replace(old, '$[0]', ?2) FROM undo_rows "
        f"WHERE {UNDO_ROW_PHOTO_ID} = ?1 AND {UNDO_ROW_IS_DECISION} "
        # Without this filter, a pair's entries would double each time it is unpaired and paired.
        "AND (step_id, table_name, new_key) NOT IN (SELECT step_id, table_name, key "
        f"FROM undo_rows WHERE {UNDO_ROW_PHOTO_ID} = ?2 AND {UNDO_ROW_IS_DECISION}) ORDER BY id",
        (source_id, target_id),
    )


def purge_decisions(connection: Connection, photo_id: int) -> None:
    """Delete the photo's decisions, reviewed mark and their journal entries. Cannot be undone."""
    for table in DECISION_TABLES:
        connection.execute(delete(table).where(table.c.photo_id == photo_id))
    connection.exec_driver_sql(
        f"DELETE FROM undo_rows WHERE {UNDO_ROW_PHOTO_ID} = ? AND {UNDO_ROW_IS_DECISION}",
        (photo_id,),
    )


def count_decisions_since(connection: Connection, time_ms: int) -> int:
    """Count the decisions and reviewed marks made after `time_ms`, except those on people."""
    count, person_ids = 0, get_person_ids(connection)
    for table in TAG_DECISION_TABLES:
        query = select(func.count()).where(table.c.made_ms > time_ms)
        if person_ids and "tag_id" in table.c:
            query = query.where(~is_in(table.c.tag_id, person_ids))
        count += connection.execute(query).scalar_one()
    return count
