"""Builds the inputs of adapter training from a job's photos and the starting model."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from engine.errors import TagwrightError
from engine.events import Progress, StatusEvent
from engine.features.pipeline import FeatureBatch
from engine.inference.runtime import Engine
from engine.models.model import Model
from engine.records import DecodeFailure, PhotoRef
from engine.scoring.adapter import to_region_features
from engine.scoring.scorer import Scorer
from engine.scoring.tag_adapter import clamp_previous_logits
from engine.similarity.near_duplicates import MIN_EMBEDDING_COSINE
from trainer.adapters.initialization import Vocabulary
from trainer.adapters.inputs import AdapterInputs, Chunk
from trainer.adapters.rounds import TrainingRound
from trainer.adapters.supervision import Supervision
from trainer.artifacts import verdicts
from trainer.artifacts.report import Comparison
from trainer.data.splits import assign_folds
from trainer.data.training_set import Indices, labels_to_targets, read_examples, score_photos
from trainer.metrics import POSITIVE, UNKNOWN
from trainer.records import MIN_POSITIVES, Example

#: A job with at most this many photos times tags can afford more folds, which few examples need.
MAX_SMALL_JOB_LABELS = 20_000
SMALL_JOB_FOLD_COUNT, FOLD_COUNT = 5, 3
#: A label agrees with the model if its logit is this far on the right side of the threshold.
AGREEMENT_LOGIT = 1.0


@dataclass(frozen=True)
class BaseScores:
    """The `model` beneath the new adapter, its `scorer`, and its `logits` [photos, target tags]."""

    model: Model
    scorer: Scorer
    logits: Tensor


def prepare_inputs(
    engine: Engine,
    training_round: TrainingRound,
    base: BaseScores,
    comparison: Comparison,
    device: torch.device,
) -> Generator[Progress, None, tuple[AdapterInputs, Indices] | None]:
    """Return the inputs and the indices of the target tags that can be trained, if any can.

    The other tags get their verdict in `comparison`.
    """
    job, data = training_round.job, training_round.data
    rows: Indices = np.flatnonzero(~data.validation_mask)
    labels, groups, logits = data.labels[rows], data.groups[rows], base.logits[rows]
    logits = clamp_previous_logits(logits)
    specs = {tag.key: tag for tag in base.model.get_tags_to_score(job.tags)}
    established_keys = training_round.get_adapted_keys()
    if base.model.config.warm:
        established_keys |= {key for key, spec in specs.items() if spec.rarity is not None}
    else:
        head_tags = base.model.config.tags[: len(base.model.label_embeddings.ids)]
        established_keys |= {tag.key for tag in head_tags}
    from_review = torch.from_numpy(data.from_review[rows])
    supervision = Supervision.from_labels(
        torch.from_numpy(labels),
        logits,
        from_review,
        torch.from_numpy(data.fully_labeled[rows]),
        torch.tensor([key in established_keys for key in training_round.keys]),
    )
    group_count, trained_columns = len(set(groups)), []
    for column, (key, is_corrected) in enumerate(
        zip(training_round.keys, supervision.is_corrected.tolist(), strict=True)
    ):
        positives, is_labeled = labels[:, column] == POSITIVE, labels[:, column] != UNKNOWN
        margins = (logits[:, column].numpy() * np.where(positives, 1, -1))[is_labeled]
        if positives.all():
            comparison.verdicts[column] = verdicts.NO_NEGATIVES
        elif is_corrected and is_labeled.any() and group_count > 1:
            if margins.min() < AGREEMENT_LOGIT or key in training_round.from_scratch:
                trained_columns.append(column)
            else:
                comparison.verdicts[column] = verdicts.ALREADY_RIGHT
        elif len(set(groups[positives])) >= MIN_POSITIVES:
            trained_columns.append(column)
    if not trained_columns:
        return None

    columns: Indices = np.array(trained_columns, np.intp)
    labels = labels[:, columns]
    is_small = labels.size <= MAX_SMALL_JOB_LABELS
    fold_count = min(SMALL_JOB_FOLD_COUNT if is_small else FOLD_COUNT, group_count)
    strata = np.c_[labels == POSITIVE, (labels != UNKNOWN).any(axis=1)]
    sample = Chunk(
        photos=[data.photos[row] for row in rows],
        views=data.views[rows],
        previous_logits=logits[:, columns],
        targets=labels_to_targets(labels),
        folds=torch.from_numpy(
            assign_folds(groups, strata, fold_count, np.random.default_rng(job.seed))
        ),
    )
    trained = torch.zeros(len(columns), data.views.shape[2])
    reference = trained[:0]
    if base.model.config.warm:
        tags = [specs[training_round.keys[column]] for column in columns]
        embeddings = yield from engine.embed_tags(base.model, tags)
        center = base.model.label_embeddings.embeddings.mean(dim=0)
        trained = torch.stack([embeddings.get(tag.key, center) - center for tag in tags])
        reference = base.model.label_embeddings.embeddings - center
    inputs = AdapterInputs(
        sample=sample,
        fold_count=fold_count,
        from_review=from_review[:, columns],
        photo_weights=torch.from_numpy(data.photo_weights[rows]).unsqueeze(1),
        supervision=supervision.select(torch.from_numpy(columns)),
        vocabulary=Vocabulary(
            *(functional.normalize(each, dim=1) for each in (trained, reference))
        ),
        read_features=partial(_read_features, engine, base.model, device),
        device=device,
    )
    return inputs, columns


def iter_remainder_chunks(
    engine: Engine,
    training_round: TrainingRound,
    base: BaseScores,
    sample: Chunk,
    columns: Indices,
    parts: Sequence[Sequence[Example]],
) -> Iterator[StatusEvent | Chunk]:
    """Yield a chunk for each of `parts`, whose labels are for the target tags at `columns`.

    A photo that may be a near-duplicate of one in `sample`, or is in its named group, is held out
    with it. The others are in no fold.
    """
    job, keys = training_round.job, [training_round.keys[column] for column in columns]
    folds = dict(zip(sample.photos, sample.folds.tolist(), strict=True))
    group_folds = {
        example.group: folds[example.photo]
        for example in job.examples
        if example.group and example.photo in folds
    }
    for examples in parts:
        part_job = replace(job, examples=tuple(examples), validation=(), unlabeled_sample=())
        if (data := (yield from read_examples(engine, base.model, part_job))) is None:
            continue
        cosines, nearest = (data.views[:, 0] @ sample.views[:, 0].T).max(dim=1)
        part_folds = torch.where(cosines >= MIN_EMBEDDING_COSINE, sample.folds[nearest], -1)
        group_names = {example.photo: example.group for example in examples}
        for row, photo in enumerate(data.photos):
            if (name := group_names[photo]) in group_folds:
                part_folds[row] = group_folds[name]
        logits = yield from score_photos(engine, base.model, base.scorer, data, keys)
        targets = labels_to_targets(data.labels[:, columns])
        yield Chunk(data.photos, data.views, clamp_previous_logits(logits), targets, part_folds)


def _read_features(
    engine: Engine, model: Model, device: torch.device, photos: Sequence[PhotoRef]
) -> Tensor:
    """Read cached features again, so that memory holds only one batch of regions."""
    indices, batches = [], []
    for event in engine.extract_features(model, photos):
        if isinstance(event, DecodeFailure):
            raise TagwrightError(
                f"A photo became unreadable during training: {event.error_message}. Train again."
            )
        if isinstance(event, FeatureBatch):
            indices += event.indices
            batches.append(event.features)
    features = torch.cat(batches).to(device)
    if indices != sorted(indices):
        features = features[torch.tensor(indices).argsort()]
    return to_region_features(features, model.config.backbone.family.is_convolutional)
