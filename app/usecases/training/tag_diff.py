"""Sample the photos whose tags changed after retraining."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np
from numpy.typing import NDArray

from app.catalog.assignments.counts import group_by_tag
from app.catalog.assignments.precedence import select_assignments_by_source
from app.catalog.photos.queries import get_photo_rows
from app.catalog.tags.repository import load_tree
from app.usecases.library import Library

SAMPLE_SIZE = 24


@dataclass(frozen=True, slots=True)
class ChangedPhoto:
    photo_id: int
    path: str
    added_tags: tuple[str, ...]
    removed_tags: tuple[str, ...]


class AssignmentSnapshot:
    """The photos that have each of `tag_keys` at construction time."""

    def __init__(self, library: Library, tag_keys: Iterable[str]) -> None:
        self._library = library
        self._tag_keys = list(tag_keys)
        self._initial_ids_by_tag = self._read_photo_ids_by_tag()

    def _read_photo_ids_by_tag(self) -> dict[int, NDArray[np.int64]]:
        with self._library.catalog.read() as connection:
            ids_by_key = load_tree(connection).ids_by_key
            tag_ids = [ids_by_key[key] for key in self._tag_keys if key in ids_by_key]
            assignments = select_assignments_by_source(connection, tag_ids=tag_ids)
            return group_by_tag(connection, assignments)

    def sample_changed_photos(self) -> tuple[ChangedPhoto, ...]:
        """Compare the snapshot with the catalog, and return up to `SAMPLE_SIZE` changed photos.

        Each tag's additions and removals are sampled round-robin, so that no tag dominates.
        """
        no_ids = np.zeros(0, np.int64)
        current_ids_by_tag = self._read_photo_ids_by_tag()
        # Keyed by (tag_id, is_added).
        changed_ids = {}
        for tag_id in sorted(current_ids_by_tag.keys() | self._initial_ids_by_tag.keys()):
            old_ids = self._initial_ids_by_tag.get(tag_id, no_ids)
            new_ids = current_ids_by_tag.get(tag_id, no_ids)
            changed_ids[tag_id, True] = np.setdiff1d(new_ids, old_ids)
            changed_ids[tag_id, False] = np.setdiff1d(old_ids, new_ids)
        rounds = zip_longest(*(ids[:SAMPLE_SIZE].tolist() for ids in changed_ids.values()))
        sample_ids = list(dict.fromkeys(filter(None, chain.from_iterable(rounds))))[:SAMPLE_SIZE]
        with self._library.catalog.read() as connection:
            tree, rows = load_tree(connection), get_photo_rows(connection, sample_ids)
        tag_names: dict[tuple[int, bool], tuple[str, ...]] = defaultdict(tuple)
        for (tag_id, is_added), photo_ids in changed_ids.items():
            if tag_id in tree:
                for photo_id in np.intersect1d(photo_ids, sample_ids).tolist():
                    tag_names[photo_id, is_added] += (tree.get_short_name(tag_id),)
        return tuple(
            ChangedPhoto(row.id, row.path, tag_names[row.id, True], tag_names[row.id, False])
            for row in rows
        )
