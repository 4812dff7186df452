"""Pass the decisions of a deleted or removed photo to an identical copy that remains."""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection, func, select

from app.catalog.assignments.decisions import extend_undo_steps
from app.catalog.database.bulk_sql import is_in
from app.catalog.descriptive.effective import refresh_metadata
from app.catalog.photo_tables import DECISION_TABLES
from app.catalog.removal.row_sets import read_photo_rows, restore_rows
from app.catalog.schema import folders, photos, roots


def get_decided_ids(connection: Connection, photo_ids: Collection[int]) -> set[int]:
    """Return those of `photo_ids` that have a decision of any kind."""
    return {
        photo_id
        for table in DECISION_TABLES
        for photo_id in connection.scalars(
            select(table.c.photo_id).where(is_in(table.c.photo_id, photo_ids)).distinct()
        )
    }


def find_remaining_copies(connection: Connection, photo_ids: Collection[int]) -> dict[int, int]:
    """Map each of `photo_ids` that has decisions to a present copy that is not in `photo_ids`.

    Prefer a copy with the same name, then one that is online, then the newest.
    """
    if not (decided_ids := get_decided_ids(connection, photo_ids)):
        return {}
    primary_id = func.coalesce(photos.c.primary_id, photos.c.id)
    query = select(primary_id, photos.c.content, photos.c.name)
    is_source = is_in(photos.c.id, decided_ids) | is_in(photos.c.primary_id, decided_ids)
    sources = connection.execute(query.where(is_source)).all()
    copies = connection.execute(
        query.select_from(photos.join(folders).join(roots))
        .where(is_in(photos.c.content, {source.content for source in sources}), ~photos.c.missing)
        .order_by(roots.c.offline.desc(), photos.c.id)
    )
    excluded_ids, copy_ids = set(photo_ids), dict[object, int]()
    for copy_id, content_hash, name in copies:
        if copy_id not in excluded_ids:
            copy_ids[content_hash] = copy_ids[content_hash, name] = copy_id
    return {
        source_id: copy_ids.get((content_hash, name), copy_ids[content_hash])
        for source_id, content_hash, name in sources
        if content_hash in copy_ids
    }


def inherit_decisions(
    connection: Connection, target_ids: Mapping[int, int], *, extend_journal: bool
) -> None:
    """Copy the decisions of each key of `target_ids` to its value, whose own decisions prevail.

    With `extend_journal`, undoing the edit that made a decision also undoes it on the target.
    """
    if extend_journal:
        # An undo must not delete a decision that was made on the target itself.
        decided_ids = get_decided_ids(connection, list(target_ids.values()))
        for source_id, target_id in target_ids.items():
            if target_id not in decided_ids:
                extend_undo_steps(connection, source_id, target_id)
    row_set = read_photo_rows(connection, DECISION_TABLES, target_ids)
    for table in DECISION_TABLES:
        # Of several sources of one target, the first row is stored: the latest decision.
        rows = sorted(row_set[table.name], key=lambda row: -row["made_ms"])
        restore_rows(
            connection, table, [row | {"photo_id": target_ids[row["photo_id"]]} for row in rows]
        )
    refresh_metadata(connection, set(target_ids.values()))
