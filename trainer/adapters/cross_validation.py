"""Trains one adapter: a head for each fold, the final head, and the calibration and gates."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from math import ceil
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from engine.events import Phase, Progress, StatusEvent
from engine.heads.adapter_head import AdapterHead, HeadInputs
from engine.inference.devices import check_agreement
from engine.scoring.tag_adapter import Adapter
from trainer.adapters.calibration import HeldOutScores, calibrate_adapter, find_unlabeled_matches
from trainer.adapters.head_training import HeadTrainer
from trainer.adapters.initialization import initialize_head
from trainer.adapters.inputs import AdapterInputs, Chunk, ChunkStore
from trainer.metrics import UNKNOWN, compute_mean_average_precision
from trainer.recipes import Recipe
from trainer.records import CurvePoint

#: A small job uses smaller batches than the recipe's, to take this many steps in an epoch.
MIN_STEPS_PER_EPOCH = 4
#: Beyond the training photos' cosines, an adapter fades out over this range.
DOMAIN_FADE_COSINE = 0.06
AGREEMENT_SAMPLE_SIZE, AGREEMENT_TOLERANCE = 8, 0.05


@dataclass(frozen=True)
class AdapterResult:
    """`report_logits` [photos, tags] are the sample's held-out logits, before suppression.

    Each fold's come from a head and a calibration that were fitted without it.
    """

    adapter: Adapter
    scores: HeldOutScores
    report_logits: Tensor


def train_adapter(
    inputs: AdapterInputs,
    remainder: Iterable[StatusEvent | Chunk],
    recipe: Recipe,
    seed: int,
    temporary_directory: Path,
) -> Generator[StatusEvent | CurvePoint, None, AdapterResult]:
    """Train an adapter on `inputs.device`, and return it on the CPU.

    `remainder` yields the photos outside the sample, which are stored in `temporary_directory`.
    """
    sample, supervision = inputs.sample, inputs.supervision
    store = ChunkStore(inputs, temporary_directory)
    for item in remainder:
        if isinstance(item, Chunk):
            store.add_chunk(item)
        else:
            yield item
    head_logits = torch.zeros_like(sample.previous_logits)
    for fold in range(inputs.fold_count):
        head = yield from train_head(inputs, store, fold, recipe, seed)
        head_logits[sample.folds == fold] = _predict_fold(head, store, fold, recipe)
    scores = HeldOutScores(
        previous_logits=sample.previous_logits,
        head_logits=head_logits,
        targets=sample.targets,
        from_review=inputs.from_review,
        photo_weights=inputs.photo_weights,
        views=functional.normalize(sample.views - store.centers, dim=2),
    )
    # As anchors, the photos that a new tag should find would be memorized as negatives.
    is_held_out = find_unlabeled_matches(scores, supervision)
    store.folds[0] = sample.folds.masked_fill(is_held_out, inputs.fold_count)
    head = yield from train_head(inputs, store, inputs.fold_count, recipe, seed)
    adapter = Adapter(_move_to_cpu(head, store, inputs.fold_count))

    report_logits = calibrate_adapter(adapter, scores, supervision, sample.folds)
    adapter.is_known = supervision.is_known.clone()
    _, weights = supervision.add_anchors(sample.targets, sample.previous_logits)
    adapter.domain_centroids, adapter.domain_cosines = _fit_domain(sample.views[:, 0], weights > 0)
    return AdapterResult(adapter.requires_grad_(False), scores, report_logits)


def train_head(
    inputs: AdapterInputs, store: ChunkStore, head_index: int, recipe: Recipe, seed: int
) -> Generator[Progress | CurvePoint, None, AdapterHead]:
    """Train a head on the photos outside fold `head_index`. The first yields the learning curve."""
    rng, device = np.random.default_rng([seed, head_index]), inputs.device
    supervision = inputs.supervision.select(slice(None), device)
    chunk_rows = [(folds != head_index).nonzero()[:, 0] for folds in store.folds]
    [(sample_inputs, targets)] = store.iter_batches(0, head_index, chunk_rows[:1], None)
    head = initialize_head(
        recipe.head, sample_inputs, targets, supervision, inputs.vocabulary, store.focus[head_index]
    )
    head.centers.copy_(store.centers)
    batch_size = min(recipe.batch_size, ceil(len(chunk_rows[0]) / MIN_STEPS_PER_EPOCH))
    step_counts = [ceil(len(rows) / batch_size) for rows in chunk_rows]
    trainer = HeadTrainer(head, supervision, recipe.mixup, recipe.epochs * sum(step_counts))

    def iter_epoch_batches() -> Iterator[tuple[HeadInputs, Tensor]]:
        # The sample comes last, because it has the examples of every rare tag.
        for index in [*rng.permutation(np.flatnonzero(step_counts[1:]) + 1).tolist(), 0]:
            order = torch.from_numpy(rng.permutation(len(chunk_rows[index])))
            rows = chunk_rows[index][order]
            batches = rows.tensor_split(step_counts[index])
            yield from store.iter_batches(index, head_index, batches, head)

    total_epochs = recipe.epochs * (inputs.fold_count + 1)
    for epoch in range(recipe.epochs):
        losses: list[Tensor] = []
        completed = head_index * recipe.epochs + epoch
        for loss in trainer.train_epoch(iter_epoch_batches(), epoch, rng):
            if len(losses) % 16 == 0:
                yield Progress(Phase.TRAINING, "Training", completed, total_epochs, "steps")
            losses.append(loss)
        if head_index == 0:
            labels = inputs.sample.targets[inputs.sample.folds == 0].nan_to_num(UNKNOWN)
            has_negatives = (labels == 0).any(dim=0)
            mean_ap = 100 * compute_mean_average_precision(
                labels[:, has_negatives], _predict_fold(head, store, 0, recipe)[:, has_negatives]
            )
            mean_loss = float(torch.stack(losses).mean()) / labels.shape[1]
            yield CurvePoint(
                epoch + 1, recipe.epochs, mean_loss, None if np.isnan(mean_ap) else mean_ap
            )
    return head


@torch.no_grad()
def _predict_fold(head: AdapterHead, store: ChunkStore, fold: int, recipe: Recipe) -> Tensor:
    rows = (store.folds[0] == fold).nonzero()[:, 0]
    batches = store.iter_batches(0, fold, rows.split(recipe.batch_size), head)
    return torch.cat([head(batch).logits for batch, _ in batches]).cpu()


@torch.no_grad()
def _move_to_cpu(head: AdapterHead, store: ChunkStore, head_index: int) -> AdapterHead:
    """Raise RuntimeError if `head`'s device gives other logits than the CPU."""
    rows = torch.arange(len(store.folds[0]))[:AGREEMENT_SAMPLE_SIZE]
    [(batch, _)] = store.iter_batches(0, head_index, [rows], head)
    actual = head(batch).logits.cpu()
    expected = head.cpu().eval()(HeadInputs(*(tensor.cpu() for tensor in batch))).logits
    check_agreement(actual, expected, AGREEMENT_TOLERANCE)
    return head


def _fit_domain(embeddings: Tensor, is_used: Tensor) -> tuple[Tensor, Tensor]:
    """Return the centroids and cosine ranges of the photos that `is_used` [photos, tags] marks."""
    sums = is_used.T.float() @ embeddings
    # Each photo's cosine with the centroid of the others.
    products = embeddings @ sums.T - 1
    cosines = products / (sums.square().sum(dim=1) - 2 * products - 1).clamp(min=1e-6).sqrt()
    # The next photo is more likely to lie beyond the range of few photos than of many.
    margins = 0.01 + 0.5 / is_used.sum(dim=0)
    full_cosines = cosines.masked_fill(~is_used, 1).amin(dim=0) - margins
    cosine_range = torch.stack([full_cosines - DOMAIN_FADE_COSINE, full_cosines])
    return functional.normalize(sums, dim=1), cosine_range
