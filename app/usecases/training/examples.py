"""Build training examples from the catalog's decisions or from a label file."""

import random
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import Connection

from app.catalog.assignments import training_queries
from app.catalog.assignments.precedence import PhotoLabels, get_photo_labels
from app.catalog.faces.state import get_person_ids
from app.catalog.photos.queries import PhotoRow, get_photo_rows
from app.catalog.tags.tree import TagTree
from app.usecases.tagging.scoring_context import ScoringContext, make_photo_ref
from app.usecases.training.labeled_dataset import LabeledDataset
from app.usecases.training.video_examples import expand_video_examples
from engine.errors import TagwrightError
from engine.features.cache import FeatureCache
from engine.records import PhotoRef, TagSpec
from trainer.metrics import NEGATIVE, POSITIVE
from trainer.records import MIN_POSITIVES, UNLABELED_SAMPLE_SIZE, Example, TargetTag

MIN_UNLABELED_SAMPLE_SIZE = 300


@dataclass(frozen=True, slots=True)
class ExampleSet:
    """`specs` maps the key of each of `target_tags` to the spec that it is scored with."""

    target_tags: tuple[TargetTag, ...]
    specs: dict[str, TagSpec]
    examples: tuple[Example, ...]


class _TargetLabels(NamedTuple):
    """The IDs of the target tags that one photo is labeled for."""

    positives: set[int]
    negatives: set[int]


def build_examples_from_decisions(connection: Connection, context: ScoringContext) -> ExampleSet:
    """Build examples for the tags that the user labeled. Suggestions are never used as labels.

    A tag also gets its implied labels: its descendants' positives, its ancestors' negatives, and a
    negative for each reviewed photo that lacks it.
    """
    tree, labels_by_photo = context.tree, get_photo_labels(connection)
    excluded_ids = get_excluded_tag_ids(connection, tree)
    keys_by_id = {
        tag_id: [tree[tag_id].key]
        for tag_id in _get_trainable_tag_ids(connection, labels_by_photo)
        if tag_id in tree and tag_id not in excluded_ids
    }
    target_tags = [TargetTag(tree[tag_id].key, tree.get_path(tag_id)) for tag_id in keys_by_id]
    # A tag that was merged into a target still contributes to its score, so it is a target too.
    for key in context.specs:
        if (tag_id := tree.ids_by_key.get(key, 0)) in keys_by_id and key != tree[tag_id].key:
            keys_by_id[tag_id].append(key)
            name = f"{tree.get_path(tag_id)} (merged: {key.strip('|')})"
            target_tags.append(TargetTag(key, name))

    def get_target_keys(tag_ids: set[int]) -> tuple[str, ...]:
        target_ids = sorted(tag_ids & keys_by_id.keys())
        return tuple(key for tag_id in target_ids for key in keys_by_id[tag_id])

    target_labels = {}
    for photo_id, labels in labels_by_photo.items():
        positives = labels.positives & keys_by_id.keys()
        negatives = (labels.negatives | labels.implicit_negatives) & keys_by_id.keys()
        if positives or negatives:
            target_labels[photo_id] = _TargetLabels(positives, negatives)
    if not target_labels:
        raise TagwrightError(
            "There is nothing to learn from yet. Add or reject tags on some photos first, "
            "or train from a label file."
        )
    photo_ids = sorted(target_labels)
    hashes = training_queries.get_photo_hashes(connection, photo_ids)
    perceptual_hashes = dict(zip(hashes.photo_ids, hashes.perceptual_hashes, strict=True))
    review_tag_ids = training_queries.get_review_tag_ids_by_photo(connection)
    examples_by_id = {
        row.id: Example(
            photo=make_photo_ref(row),
            positives=get_target_keys(target_labels[row.id].positives),
            negatives=get_target_keys(target_labels[row.id].negatives),
            capture_time=_parse_capture_time(row),
            fully_labeled=row.reviewed,
            from_review=get_target_keys(review_tag_ids.get(row.id, set())),
            perceptual_hash=perceptual_hashes.get(row.id),
        )
        for row in get_photo_rows(connection, photo_ids)
    }
    examples = tuple(expand_video_examples(connection, context, examples_by_id))
    specs = {tag.key: context.specs.get(tag.key) or TagSpec(tag.key, ()) for tag in target_tags}
    return ExampleSet(tuple(target_tags), specs, examples)


def get_excluded_tag_ids(connection: Connection, tree: TagTree) -> set[int]:
    """Return the IDs of the tags that are never trained, whatever their labels."""
    person_ids = {tag_id for tag_id in get_person_ids(connection) if tag_id in tree}
    # A parent such as People would be trained on the positives that its people imply.
    parent_ids = {
        parent_id
        for tag_id in person_ids
        for parent_id in tree.get_ancestor_ids(tag_id)
        if not tree[parent_id].built_in
    }
    return person_ids | parent_ids | tree.never_suggested_ids


def _get_trainable_tag_ids(
    connection: Connection, labels_by_photo: dict[int, PhotoLabels]
) -> list[int]:
    """Omit file keywords with under `MIN_POSITIVES` photos: hundreds would clutter the report."""
    positive_counts = Counter(
        tag_id for labels in labels_by_photo.values() for tag_id in labels.positives
    )
    decided_ids = set(training_queries.get_decided_tag_ids(connection))
    return [
        tag_id
        for tag_id in training_queries.get_labeled_tag_ids(connection)
        if tag_id in decided_ids or positive_counts[tag_id] >= MIN_POSITIVES
    ]


def build_examples_from_labels(dataset: LabeledDataset) -> ExampleSet:
    """Build one example per photo. If two columns resolve to one tag, a positive in either wins."""
    keys = [column.spec.key for column in dataset.columns]
    keys_by_name = {column.source_name: column.spec.key for column in dataset.columns}
    examples = []
    for row, photo, labels in zip(dataset.rows, dataset.photos, dataset.labels, strict=True):
        keyed_labels = list(zip(keys, labels.tolist(), strict=True))
        positives = dict.fromkeys(key for key, label in keyed_labels if label == POSITIVE)
        negatives = dict.fromkeys(
            key for key, label in keyed_labels if label == NEGATIVE and key not in positives
        )
        examples.append(
            Example(
                photo=photo,
                positives=tuple(positives),
                negatives=tuple(negatives),
                group=row.group,
                fully_labeled=dataset.complete,
                from_review=tuple(keys_by_name[name] for name in row.from_review),
            )
        )
    labeled_keys = {key for example in examples for key in example.positives + example.negatives}
    columns = {
        column.spec.key: column for column in dataset.columns if column.spec.key in labeled_keys
    }
    if not columns:
        raise TagwrightError("The label file has only suggestions: no confirmed or rejected tags.")
    return ExampleSet(
        target_tags=tuple(TargetTag(key, column.name) for key, column in columns.items()),
        specs={key: column.spec for key, column in columns.items()},
        examples=tuple(examples),
    )


def sample_unlabeled_photos(
    connection: Connection, cache: FeatureCache, examples: Iterable[Example], seed: int
) -> tuple[PhotoRef, ...]:
    """Sample photos outside `examples`, as the contrast set for tags that have no negatives.

    Cached photos need no feature extraction, so uncached ones are added only to reach
    `MIN_UNLABELED_SAMPLE_SIZE`.
    """
    labeled_hashes = {example.photo.content_hash for example in examples}
    photo_ids, content_hashes = training_queries.get_content_hashes(connection)
    ids_by_hash = {
        content_hash: photo_id
        for photo_id, content_hash in zip(photo_ids, content_hashes, strict=True)
        if content_hash not in labeled_hashes
    }
    cached_ids: list[int] = []
    uncached_ids: list[int] = []
    for content_hash in random.Random(seed).sample(sorted(ids_by_hash), len(ids_by_hash)):
        destination = cached_ids if cache.contains(content_hash) else uncached_ids
        destination.append(ids_by_hash[content_hash])
        if len(cached_ids) == UNLABELED_SAMPLE_SIZE:
            break
    sample_ids = cached_ids + uncached_ids[: max(0, MIN_UNLABELED_SAMPLE_SIZE - len(cached_ids))]
    return tuple(map(make_photo_ref, get_photo_rows(connection, sample_ids)))


def _parse_capture_time(row: PhotoRow) -> float | None:
    """Return seconds on the camera's clock. Burst detection does not depend on its time zone."""
    try:
        return datetime.fromisoformat(row.capture_time or "").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None
