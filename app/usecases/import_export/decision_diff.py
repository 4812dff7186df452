"""Determines which decisions an import adds to those that the library already has."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from app.catalog.photos.file_queries import get_decisions, get_file_keywords
from app.catalog.tags.name_resolver import TagNameResolver
from app.catalog.tags.tree import casefold_path
from app.files.formats.records import PhotoRecord
from engine.errors import TagwrightError


class DecisionDiff(NamedTuple):
    """Keys are (photo id, tag id). `reversed_count` of the `new` decisions replace the opposite."""

    new: dict[tuple[int, int], bool]
    reversed_count: int
    review_answers: set[tuple[int, int]]


class _Label(NamedTuple):
    """`source` is as in `TagRecord`, or "rejected"."""

    photo_id: int
    record: PhotoRecord
    name: str
    source: str


def compute_decision_diff(
    connection: Connection,
    resolver: TagNameResolver,
    matched: Sequence[tuple[int, PhotoRecord]],
    has_full_tag_paths: bool,
) -> DecisionDiff:
    """Compare the `matched` (photo id, record) pairs with the catalog, creating tags as needed.

    Resolving a name may create or modify a tag, so a label that the photo already has is not
    resolved. Importing the library's own export therefore changes nothing.
    """
    photo_ids = {photo_id for photo_id, _ in matched}
    existing = get_decisions(connection, photo_ids)
    keywords = get_file_keywords(connection, photo_ids)

    def is_present(key: tuple[int, int], source: str) -> bool:
        if key in existing:
            # A keyword never overrides a decision.
            return source == "file" or existing[key] == (source != "rejected")
        return source in ("file", "confirmed") and key in keywords

    # An export omits no-export levels, so several tags may have one exported path.
    ids_by_path = defaultdict(list)
    if has_full_tag_paths:
        for tag_id, path in resolver.tree.get_exported_paths().items():
            ids_by_path[casefold_path(path.split("|"))].append(tag_id)
    labels = list(_iter_labels(matched))
    known_ids = {
        name: ids_by_path.get(casefold_path(name.split("|")), [])
        for name in dict.fromkeys(label.name for label in labels)
    }
    present_ids = [
        next((id_ for id_ in known_ids[name] if is_present((photo_id, id_), source)), None)
        for photo_id, _, name, source in labels
    ]
    pending_names = {
        label.name: known_ids[label.name]
        for label, tag_id in zip(labels, present_ids, strict=True)
        if tag_id is None
    }
    resolved_ids = _resolve_names(resolver, pending_names, has_full_tag_paths)

    stated: dict[tuple[int, int], bool] = {}
    new, review_answers = {}, set()
    for (photo_id, record, name, source), present_id in zip(labels, present_ids, strict=True):
        key, decision = (photo_id, present_id or resolved_ids[name]), source != "rejected"
        if name in record.from_review:
            review_answers.add(key)
        if not is_present(key, source):
            new[key] = decision
        elif source == "file":
            continue
        if stated.setdefault(key, decision) != decision:
            raise TagwrightError(
                f"Nothing was imported: '{name}' is both confirmed and rejected for "
                f"{record.path}, possibly under a synonym. Remove one of the two."
            )
    return DecisionDiff(new, len(new.keys() & existing.keys()), review_answers)


def _iter_labels(matched: Sequence[tuple[int, PhotoRecord]]) -> Iterator[_Label]:
    """Yield every label except the suggestions."""
    for photo_id, record in matched:
        for name, source, _ in record.tags:
            if source != "model":
                yield _Label(photo_id, record, name, source)
        for name in record.rejected:
            yield _Label(photo_id, record, name, "rejected")


def _resolve_names(
    resolver: TagNameResolver, known_ids: dict[str, list[int]], has_full_tag_paths: bool
) -> dict[str, int]:
    """Map each name to a tag id. `known_ids` has the tags that export under each name."""

    # The first name that matches a built-in tag claims it, so resolve the most specific first.
    def get_sort_key(name: str) -> tuple[bool, bool]:
        return resolver.tree.find_by_levels(name.split("|")) is None, "|" not in name

    tag_ids = {}
    for name in sorted(known_ids, key=get_sort_key):
        path = resolver.tree.get_path(known_ids[name][0]) if len(known_ids[name]) == 1 else name
        tag_ids[name] = resolver.resolve_imported_name(path, has_full_tag_paths)
    return tag_ids
