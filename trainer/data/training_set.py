"""Converts a job's examples to label and feature arrays."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from engine.errors import TagwrightError
from engine.events import FileErrorNotice, Notice, Phase, Progress, StatusEvent
from engine.features.pipeline import FeatureBatch
from engine.heads.adapter_head import pool_views
from engine.inference.runtime import Engine
from engine.models.model import Model
from engine.records import DecodeFailure, PhotoRef
from engine.scoring.adapter import UNSCORED_LOGIT, to_region_features
from engine.scoring.scorer import Scorer
from engine.similarity.near_duplicates import compute_layouts, label_near_duplicates
from trainer.data.splits import select_validation_mask
from trainer.metrics import NEGATIVE, POSITIVE, UNKNOWN
from trainer.records import UNLABELED_SAMPLE_SIZE, Example, TrainingJob

type Indices = NDArray[np.intp]
type LabelArray = NDArray[np.int8]


@dataclass(frozen=True)
class TrainingSet:
    """One row per readable photo, including the unlabeled sample, and one column per target tag.

    `validation_mask` marks the validation photos. `views` are the starting model's, as `pool_views`
    returns them. `photo_weights` is the number of the job's photos that each row represents.
    """

    photos: list[PhotoRef]
    labels: LabelArray
    #: [photos, tags]. See `Example` for the meaning of this and `fully_labeled`.
    from_review: NDArray[np.bool_]
    fully_labeled: NDArray[np.bool_]
    validation_mask: NDArray[np.bool_]
    groups: Indices
    views: Tensor
    photo_weights: NDArray[np.float32]

    @property
    def labeled_mask(self) -> NDArray[np.bool_]:
        return np.asarray((self.labels != UNKNOWN).any(axis=1))


def labels_to_targets(labels: LabelArray) -> Tensor:
    """Convert `labels` to the float targets of mixup and the losses, where unknown is NaN."""
    return torch.from_numpy(np.where(labels == UNKNOWN, np.nan, labels).astype(np.float32))


def load_training_set(
    engine: Engine, model: Model, job: TrainingJob, weights: Mapping[str, float] | None = None
) -> Generator[StatusEvent, None, TrainingSet]:
    """Read and validate `job`'s photos. `weights` has their `photo_weights`, by content hash."""
    data = yield from read_examples(engine, model, job)
    if data is None or not data.labeled_mask[~data.validation_mask].any():
        raise TagwrightError(
            "There is nothing to learn from: no readable photo has a label for any tag. "
            "Add or reject tags on some photos, and train again."
        )
    if job.validation and not data.labeled_mask[data.validation_mask].any():
        raise TagwrightError("No readable validation photo has a label for any tag in training.")
    training_groups = data.groups[~data.validation_mask & data.labeled_mask]
    if leaked_count := int(np.isin(data.groups[data.validation_mask], training_groups).sum()):
        yield Notice(
            f"{leaked_count:,} validation photos share a group with training photos, "
            "or are duplicates of them, so the metrics will be optimistic."
        )
    if weights:
        data.photo_weights[:] = [weights.get(photo.content_hash, 1) for photo in data.photos]
    return data


def read_examples(
    engine: Engine, model: Model, job: TrainingJob
) -> Generator[StatusEvent, None, TrainingSet | None]:
    """Load or extract the features of `job`'s photos. Report and skip unreadable photos.

    Return None if no photo is readable.
    """
    examples, labels, validation_mask = _merge_examples(job)
    if job.mode != "quick":
        # These modes need pixels, so cached features cannot replace a missing file.
        paths = [example.photo.path for example in examples]
        on_disk = np.array([bool(path and Path(path).is_file()) for path in paths])
        if missing_count := int((labels[~on_disk] != UNKNOWN).any(axis=1).sum()):
            yield Notice(f"Skipped {missing_count:,} labeled photos that are offline or missing.")
        examples = list(compress(examples, on_disk))
        labels, validation_mask = labels[on_disk], validation_mask[on_disk]
    readable, parts = yield from _extract_features(engine, model, examples)
    if not readable.any():
        return None
    examples = list(compress(examples, readable))
    readable_rows: Indices = np.flatnonzero(readable)
    views, layouts = (part if readable.all() else part[readable_rows] for part in parts)
    photos = [example.photo for example in examples]
    return TrainingSet(
        photos=photos,
        labels=labels[readable],
        from_review=_build_review_mask(job, photos),
        fully_labeled=np.array([example.fully_labeled for example in examples]),
        validation_mask=validation_mask[readable],
        groups=group_examples(examples, views[:, 0].numpy(), layouts.numpy()),
        views=views,
        photo_weights=np.ones(len(photos), np.float32),
    )


def group_examples(examples: Sequence[Example], embeddings: NDArray, layouts: NDArray) -> Indices:
    """Return a group label per example, shared by near-duplicates, bursts and named groups."""
    content_hashes = [example.photo.content_hash for example in examples]
    group_names = [example.group for example in examples]
    # Only photos with a perceptual hash are matched by it. The unlabeled sample has none, and would
    # match on embeddings alone, which chains the examples of one subject into one group.
    if rows := [
        row for row, each in enumerate(examples) if each.perceptual_hash and not each.group
    ]:
        hashed_groups = label_near_duplicates(
            [content_hashes[row] for row in rows],
            embeddings[rows],
            perceptual_hashes=[examples[row].perceptual_hash for row in rows],
        )
        for row, group in zip(rows, hashed_groups, strict=True):
            group_names[row] = f"\0{group}"  # No named group has a NUL character.
    return label_near_duplicates(
        content_hashes,
        embeddings,
        layouts=layouts,
        capture_times=[example.capture_time for example in examples],
        group_names=group_names,
    )


def _extract_features(
    engine: Engine, model: Model, examples: Sequence[Example]
) -> Generator[StatusEvent, None, tuple[NDArray[np.bool_], list[Tensor]]]:
    """Return the mask of readable photos, and their views and layouts."""
    is_convolutional = model.config.backbone.family.is_convolutional
    readable, completed = np.zeros(len(examples), bool), 0
    buffers: list[Tensor] = []
    with closing(engine.extract_features(model, [example.photo for example in examples])) as events:
        for event in events:
            if isinstance(event, FeatureBatch):
                regions = to_region_features(event.features, is_convolutional)
                parts = pool_views(regions), torch.from_numpy(compute_layouts(regions.numpy()))
                buffers = buffers or [
                    part.new_empty(len(examples), *part.shape[1:]) for part in parts
                ]
                for buffer, part in zip(buffers, parts, strict=True):
                    buffer[event.indices] = part
                readable[event.indices] = True
                completed += len(event.indices)
                yield Progress(
                    Phase.EXTRACTING_FEATURES, "Extracting features", completed, len(examples)
                )
            elif isinstance(event, DecodeFailure):
                completed += 1
                example = examples[event.index]
                if not (example.positives or example.negatives):
                    continue
                if example.photo.path:
                    yield FileErrorNotice(example.photo.path, event.error_message)
                else:
                    yield Notice(f"Skipped a photo: {event.error_message}.")
            else:
                yield event
    return readable, buffers


def split_validation(data: TrainingSet, fold_count: int, seed: int) -> TrainingSet:
    """Hold out one of `fold_count` folds: of unlabeled photos only, if the job has validation."""
    validation_mask = select_validation_mask(
        data.groups, np.c_[data.labels == POSITIVE, data.labeled_mask], fold_count, seed
    )
    if data.validation_mask.any():
        validation_mask = data.validation_mask | (validation_mask & ~data.labeled_mask)
    validation_labels = data.labels[validation_mask]
    if (
        not (validation_labels == POSITIVE).any()
        or not (data.labels[~validation_mask] == POSITIVE).any()
    ):
        raise TagwrightError(
            "There are too few different photos with a tag to hold some out for validation. "
            "Tag more photos, or use the quick mode, which needs fewer."
        )
    return replace(data, validation_mask=validation_mask)


def score_photos(
    engine: Engine,
    model: Model,
    scorer: Scorer,
    data: TrainingSet,
    keys: Sequence[str],
    rows: Indices | None = None,
) -> Generator[Progress, None, Tensor]:
    """Return logits [photos, keys]. `model` may have another backbone than that of `data`."""
    photos = data.photos if rows is None else [data.photos[row] for row in rows]
    columns = [scorer.columns[key] for key in keys]
    logits, completed = torch.full((len(photos), len(keys)), UNSCORED_LOGIT), 0
    with closing(engine.extract_features(model, photos)) as events:
        for event in events:
            if isinstance(event, FeatureBatch):
                logits[event.indices] = scorer(event.features)[:, columns]
                completed += len(event.indices)
                yield Progress(
                    Phase.SCORING, "Scoring with the current model", completed, len(photos)
                )
            elif isinstance(event, Progress):
                yield event
    return logits


def _build_review_mask(job: TrainingJob, photos: Sequence[PhotoRef]) -> NDArray[np.bool_]:
    rows = {photo.content_hash: row for row, photo in enumerate(photos)}
    from_review = np.zeros((len(photos), len(job.target_tags)), bool)
    for example in job.examples:
        if example.from_review and example.photo.content_hash in rows:
            from_review[rows[example.photo.content_hash]] |= [
                tag.key in example.from_review for tag in job.target_tags
            ]
    return from_review


def _merge_examples(job: TrainingJob) -> tuple[Sequence[Example], LabelArray, NDArray[np.bool_]]:
    """Deduplicate by content hash, and return the examples, their labels and the validation mask.

    Conflicting labels of copies become unknown. A photo in both splits is used only for validation.
    """
    columns = {tag.key: column for column, tag in enumerate(job.target_tags)}
    validation_hashes = {example.photo.content_hash for example in job.validation}
    training = [
        example for example in job.examples if example.photo.content_hash not in validation_hashes
    ]
    labeled = [*training, *job.validation]
    examples_by_hash: dict[str, Example] = {}
    for example in [*labeled, *map(Example, job.unlabeled_sample[:UNLABELED_SAMPLE_SIZE])]:
        first = examples_by_hash.setdefault(example.photo.content_hash, example)
        if first.photo.path is None and example.photo.path:
            examples_by_hash[example.photo.content_hash] = example
    rows = {content_hash: row for row, content_hash in enumerate(examples_by_hash)}
    positives, negatives = np.zeros((2, len(rows), len(columns)), bool)
    for example in labeled:
        row = rows[example.photo.content_hash]
        for mask, keys in ((positives, example.positives), (negatives, example.negatives)):
            mask[row, [columns[key] for key in keys if key in columns]] = True
    labels = np.select(
        [positives & ~negatives, negatives & ~positives], [POSITIVE, NEGATIVE], UNKNOWN
    ).astype(np.int8)
    validation_mask = np.array([content_hash in validation_hashes for content_hash in rows], bool)
    return list(examples_by_hash.values()), labels, validation_mask
