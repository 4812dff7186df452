"""A library's faces as arrays. Other modules refer to a face by its index in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.faces.boxes import COORDINATE_BITS, COORDINATE_SCALE, MIN_OVERLAP

type Integers = NDArray[np.int64]
type Floats = NDArray[np.float32]

NO_INDICES: Integers = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class FaceSet:
    """Faces in order of id, in which those of one photo are adjacent.

    `embeddings` is [faces, width], with unit rows.
    """

    ids: Integers
    photo_ids: Integers
    boxes: Integers
    is_clear: NDArray[np.bool_]
    embeddings: Floats

    @classmethod
    def from_columns(
        cls,
        ids: Sequence[int],
        photo_ids: Sequence[int],
        boxes: Sequence[int],
        is_clear: Sequence[int],
        embedding_bytes: bytes,
    ) -> Self:
        """`embedding_bytes` is the concatenation of the int8 embeddings."""
        codes = np.frombuffer(embedding_bytes, np.int8).reshape(len(ids), -1 if ids else 0)
        embeddings = codes.astype(np.float32)
        embeddings /= np.sqrt(np.einsum("ij,ij->i", embeddings, embeddings))[:, None]
        return cls(
            ids=np.array(ids, np.int64),
            photo_ids=np.array(photo_ids, np.int64),
            boxes=np.array(boxes, np.int64),
            is_clear=np.array(is_clear, bool),
            embeddings=embeddings,
        )

    def __len__(self) -> int:
        return len(self.ids)

    def get_indices(self, face_ids: ArrayLike) -> Integers:
        """Return the indices of `face_ids`, all of which must be in the set."""
        return self.ids.searchsorted(np.asarray(face_ids, np.int64))

    def contains(self, face_ids: Sequence[int]) -> bool:
        """Return whether all of `face_ids` are in the set."""
        return bool((self.ids.searchsorted(face_ids, "right") > self.get_indices(face_ids)).all())

    def get_photo_faces(self, photo_ids: ArrayLike) -> Integers:
        """Return the sorted indices of all faces in `photo_ids`."""
        _, indices = self.join_photos(np.unique(np.asarray(photo_ids, np.int64)))
        return np.sort(indices)

    def join_photos(self, photo_ids: Integers) -> tuple[Integers, Integers]:
        """Return each pair of an index into `photo_ids` and the index of a face in that photo."""
        order, sorted_ids = self._photo_index
        starts = sorted_ids.searchsorted(photo_ids)
        counts = sorted_ids.searchsorted(photo_ids, "right") - starts
        query_indices = np.repeat(np.arange(len(photo_ids)), counts)
        offsets = np.arange(len(query_indices)) - (counts.cumsum() - counts)[query_indices]
        return query_indices, order[starts[query_indices] + offsets]

    def locate_boxes(self, photo_ids: Integers, boxes: Integers) -> Integers:
        """Return the index of the face that each packed box overlaps most, or -1 if none does."""
        query_indices, indices = self.join_photos(photo_ids)
        overlaps = _compute_overlaps(boxes[query_indices], self.boxes[indices])
        best = find_group_maxima(query_indices, overlaps)
        best = best[overlaps[best] >= MIN_OVERLAP]
        located = np.full(len(boxes), -1)
        located[query_indices[best]] = indices[best]
        return located

    def snap_boxes(self, photo_ids: Sequence[int], boxes: Sequence[int]) -> list[int]:
        """Replace each packed box that overlaps a face with that face's box."""
        snapped = np.array(boxes, np.int64)
        indices = self.locate_boxes(np.array(photo_ids, np.int64), snapped)
        snapped[indices >= 0] = self.boxes[indices[indices >= 0]]
        return snapped.tolist()

    @cached_property
    def _photo_index(self) -> tuple[Integers, Integers]:
        order = self.photo_ids.argsort(kind="stable")
        return order, self.photo_ids[order]


def find_group_maxima(keys: Integers, values: NDArray) -> Integers:
    """Return, for each distinct key, the index of the first of its largest values."""
    order = np.lexsort((-values, keys))
    return order[np.diff(keys[order], prepend=-1) != 0]


def take_sample(indices: Integers, max_count: int) -> Integers:
    """Return up to `max_count` of `indices`, evenly spaced."""
    if len(indices) <= max_count:
        return indices
    return indices[np.linspace(0, len(indices) - 1, max_count).astype(np.int64)]


def _compute_overlaps(first: Integers, second: Integers) -> NDArray[np.float64]:
    """`Box.compute_overlap` for arrays of packed boxes."""
    shifts = np.arange(4)[:, None] * COORDINATE_BITS
    a, b = (packed >> shifts & COORDINATE_SCALE for packed in (first, second))
    shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod(axis=0)
    total = (a[2:] - a[:2]).prod(axis=0) + (b[2:] - b[:2]).prod(axis=0)
    return shared / np.maximum(total - shared, 1)
