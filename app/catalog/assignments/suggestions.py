"""Find the photos whose suggestions are stale, and store a model's scores."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from sqlalchemy import (
    Connection,
    and_,
    delete,
    func,
    insert,
    select,
    update,
)

from app.catalog.analyses import (
    PhotoScope,
    StaleCondition,
    filter_unchanged_photos,
    is_in_scope,
    is_unavailable,
)
from app.catalog.database.bulk_sql import fetch_mapping, insert_rows, is_in
from app.catalog.faces.suggestions import merge_face_suggestions
from app.catalog.schema import (
    BEST_SUGGESTION_TRIGGERS,
    best_suggestions,
    photos,
    stamps,
    suggestions,
)
from app.catalog.schema.version_tables import build_version_triggers, build_version_update
from app.catalog.tags.repository import load_tree
from app.catalog.tags.tree import TagTree


class ScoringVersion(NamedTuple):
    """Identifies what produced a photo's suggestions: a model, and the set of scored tags."""

    model_version: str
    tag_set_digest: str


def _select_version_id(scoring_version: ScoringVersion) -> Any:
    query = select(stamps.c.id).where(
        stamps.c.model_version == scoring_version.model_version,
        stamps.c.tag_set == scoring_version.tag_set_digest,
    )
    return query.scalar_subquery()


def build_stale_condition(*scoring_versions: ScoringVersion) -> StaleCondition:
    """Select the photos that were scored with none of `scoring_versions`."""
    return and_(
        *(
            photos.c.stamp_id.is_distinct_from(func.coalesce(_select_version_id(version), -1))
            for version in set(scoring_versions)
        )
    )


def get_unavailable_content_hashes(connection: Connection) -> set[str]:
    """Return the content hashes of the missing and offline photos."""
    return set(connection.scalars(select(photos.c.content).where(is_unavailable())))


def get_up_to_date_photos(
    connection: Connection,
    scoring_version: ScoringVersion,
    scope: PhotoScope | None,
    after_id: int,
    limit: int,
) -> list[tuple[int, str]]:
    """Return (id, content_hash) of the next available photos scored with `scoring_version`."""
    query = select(photos.c.id, photos.c.content).where(
        photos.c.stamp_id == _select_version_id(scoring_version),
        photos.c.id > after_id,
        ~is_unavailable(),
        is_in_scope(scope),
    )
    return list(fetch_mapping(connection, query.order_by(photos.c.id).limit(limit)).items())


def mark_stale(connection: Connection, photo_ids: Collection[int]) -> None:
    """Schedule `photo_ids` for rescoring. They keep their current suggestions until then."""
    connection.execute(update(photos).values(stamp_id=None).where(is_in(photos.c.id, photo_ids)))


def get_suggestable_ids_by_key(tree: TagTree) -> dict[str, int]:
    """Return the tag id under which each key's scores are stored. Other keys are discarded."""
    return {key: tag_id for key, tag_id in tree.ids_by_key.items() if tree[tag_id].suggestable}


def replace_suggestions(
    connection: Connection, photo_ids: Collection[int], rows: Iterable[tuple[int, int, float]]
) -> None:
    """Replace the suggestions of `photo_ids` with `rows` of (photo_id, tag_id, score)."""
    # The triggers would triple the time. No other connection sees that they are absent, and a
    # rollback restores them.
    triggers = BEST_SUGGESTION_TRIGGERS | build_version_triggers(suggestions.name)
    for name in triggers:
        connection.exec_driver_sql(f"DROP TRIGGER {name}")
    for table in (suggestions, best_suggestions):
        connection.execute(delete(table).where(is_in(table.c.photo_id, photo_ids)))
    columns = ("photo_id", "tag_id", "score")
    insert_rows(connection, suggestions, columns, rows)
    photo, tag, score = suggestions.c[columns]
    # With max(), SQLite takes `tag` from the same row.
    best_rows = select(photo, tag, func.max(score)).where(is_in(photo, photo_ids)).group_by(photo)
    connection.execute(insert(best_suggestions).from_select(columns, best_rows))
    if photo_ids:
        connection.exec_driver_sql(build_version_update("?"), [(id_,) for id_ in photo_ids])
    for statement in triggers.values():
        connection.exec_driver_sql(statement)


def store_suggestions(
    connection: Connection,
    scoring_version: ScoringVersion,
    results: Mapping[int, tuple[str, Mapping[str, float]]],
) -> list[int]:
    """Replace suggestions with `results`: (content_hash, scores by tag key) by photo id.

    Return the stored photo ids. Photos that were deleted or modified since scoring are skipped.
    """
    tag_ids_by_key = get_suggestable_ids_by_key(load_tree(connection))
    content_hashes = {photo_id: content_hash for photo_id, (content_hash, _) in results.items()}
    stored_ids = filter_unchanged_photos(connection, content_hashes)
    rows: list[tuple[int, int, float]] = []
    for photo_id in stored_ids:
        _, scores_by_key = results[photo_id]
        best_scores: dict[int, float] = {}
        for key, score in scores_by_key.items():
            # The keys of merged tags share one id, and the higher score wins.
            if (tag_id := tag_ids_by_key.get(key)) and score > best_scores.get(tag_id, 0):
                best_scores[tag_id] = score
        rows += [(photo_id, tag_id, score) for tag_id, score in best_scores.items()]
    insert_rows(connection, stamps, ("model_version", "tag_set"), [scoring_version], "IGNORE")
    replace_suggestions(
        connection, stored_ids, merge_face_suggestions(connection, stored_ids, rows)
    )
    set_version = update(photos).values(stamp_id=_select_version_id(scoring_version))
    connection.execute(set_version.where(is_in(photos.c.id, stored_ids)))
    return stored_ids
