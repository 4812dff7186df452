"""The quick mode: trains one adapter on cached features."""

import tempfile
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from engine.events import Notice
from engine.inference.devices import CPU, format_fallback
from engine.inference.runtime import Engine
from engine.models.model import Model
from engine.records import MIN_STRICTNESS, format_error
from engine.scoring.tag_adapter import Adapter
from trainer.adapters.cross_validation import train_adapter
from trainer.adapters.inputs import AdapterInputs, iter_features
from trainer.adapters.preparation import BaseScores, iter_remainder_chunks, prepare_inputs
from trainer.adapters.rounds import TrainingRound, build_scorer
from trainer.artifacts import verdicts
from trainer.artifacts.model_writer import save_model
from trainer.artifacts.report import Comparison
from trainer.data.sampling import sample_examples
from trainer.data.training_set import Indices, load_training_set, score_photos
from trainer.recipes import Recipe
from trainer.records import Example, TrainingEvent, TrainingJob


@dataclass(frozen=True)
class TrainedAdapter:
    """`adapter` scores the target tags at `columns`, and was trained on `inputs`."""

    adapter: Adapter
    columns: Indices
    inputs: AdapterInputs


def train_quick(
    engine: Engine, model: Model, job: TrainingJob, recipe: Recipe
) -> Generator[TrainingEvent, None, Comparison]:
    sample = sample_examples(job)
    data = yield from load_training_set(engine, model, sample.job, sample.weights)
    training_round = TrainingRound.from_job(model, sample.job, data)
    before = yield from training_round.score_baseline(engine)
    comparison = Comparison.from_baseline(data, before.numpy())
    comparison.streamed_examples = [example for part in sample.parts for example in part]
    base = yield from score_base_model(engine, training_round, before)
    trained = yield from fit_adapter(engine, training_round, base, comparison, recipe, sample.parts)
    if trained is None:
        return comparison
    if job.validation:
        _validate_adapter(trained, base, comparison)
    describe_tags(trained, comparison)
    for index, column in enumerate(trained.columns if job.validation else ()):
        if verdicts.is_clearly_worse(*comparison.get_tag_scores(column)):
            trained.adapter.is_active[index], comparison.verdicts[column] = False, verdicts.WORSE
    if len(active_columns := trained.columns[trained.adapter.is_active.numpy()]):
        trained_model = training_round.append_adapter(trained.adapter, recipe.head, trained.columns)
        provenance = training_round.build_provenance(
            comparison.after, active_columns, comparison.streamed_examples
        )
        comparison.version = save_model(job, recipe, trained_model, provenance)
    return comparison


def score_base_model(
    engine: Engine, training_round: TrainingRound, before: torch.Tensor
) -> Generator[TrainingEvent, None, BaseScores]:
    """Score the model beneath the new adapter. `before` holds the starting model's logits."""
    model, tags = (
        training_round.get_base_model(training_round.from_scratch),
        training_round.job.tags,
    )
    if model.adapters is None and training_round.model.adapters is None:
        return BaseScores(model, (yield from engine.build_scorer(model, tags)), before)
    scorer = yield from build_scorer(engine, model, tags)
    logits = yield from score_photos(
        engine, model, scorer, training_round.data, training_round.keys
    )
    return BaseScores(model, scorer, logits)


def fit_adapter(
    engine: Engine,
    training_round: TrainingRound,
    base: BaseScores,
    comparison: Comparison,
    recipe: Recipe,
    parts: Sequence[Sequence[Example]] = (),
) -> Generator[TrainingEvent, None, TrainedAdapter | None]:
    """Train on the engine's device, or on the CPU if that fails. Return None if no tag can be.

    The cross-validated logits are stored in `comparison`. `parts` are the unsampled examples.
    """
    device = engine.device.torch_device
    while True:
        prepared = yield from prepare_inputs(engine, training_round, base, comparison, device)
        if prepared is None:
            return None
        inputs, columns = prepared
        remainder = iter_remainder_chunks(
            engine, training_round, base, inputs.sample, columns, parts
        )
        try:
            # The system's temporary directory may be in memory.
            with tempfile.TemporaryDirectory(dir=engine.cache_directory) as directory:
                result = yield from train_adapter(
                    inputs, remainder, recipe, training_round.job.seed, Path(directory)
                )
            break
        except RuntimeError as error:
            if device.type == "cpu":
                raise
            yield Notice(format_fallback("Training", format_error(error)))
            device = CPU
    training_rows = np.flatnonzero(~training_round.data.validation_mask)
    comparison.after[np.ix_(training_rows, columns)] = result.report_logits.numpy()
    # A new tag that has no suggestions to suppress is left out of the model.
    is_silent = comparison.before[:, columns].max(axis=0) < np.log(MIN_STRICTNESS)
    is_silent &= [training_round.keys[each] not in training_round.from_scratch for each in columns]
    adapter = result.adapter
    adapter.is_active = ~(
        adapter.is_suppressed & inputs.supervision.is_new & torch.tensor(is_silent)
    )
    return TrainedAdapter(adapter, columns, inputs)


def describe_tags(trained: TrainedAdapter, comparison: Comparison) -> None:
    """Set the verdict of each trained tag from the figures in `comparison`."""
    is_training = ~comparison.data.validation_mask
    for column, is_suppressed in zip(trained.columns, trained.adapter.is_suppressed, strict=True):
        comparison.verdicts[column] = (
            verdicts.describe_unreliable_tag(
                comparison.data.labels[is_training, column], comparison.after[is_training, column]
            )
            if is_suppressed
            else verdicts.describe_trained_tag(*comparison.get_tag_scores(column))
        )


def _validate_adapter(trained: TrainedAdapter, base: BaseScores, comparison: Comparison) -> None:
    """Store the adapter's logits for the validation photos in `comparison`."""
    rows = np.flatnonzero(comparison.data.validation_mask)
    photos, start = [comparison.data.photos[row] for row in rows], 0
    for features in iter_features(trained.inputs, photos):
        cells = np.ix_(rows[start : start + len(features)], trained.columns)
        base_logits = base.logits[tuple(map(torch.from_numpy, cells))]
        comparison.after[cells] = trained.adapter(features.cpu(), base_logits).numpy()
        start += len(features)
