"""The papers' ablations on Corel-5k: `python -m benchmarks.quality.ablations [PART...]`.

Each variant trains the quick mode's final head on `train.csv`, and ranks `test.csv` with its
logits. Cross-validation and calibration are left out: they do not depend on the variant, and would
triple the time.
"""

import time
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self
from unittest.mock import patch

import torch

from benchmarks.support.training_runs import (
    BenchmarkContext,
    Results,
    format_mean_and_deviation,
    print_header,
    print_row,
    run_parts,
)
from engine.events import run_job
from engine.inference.devices import CPU
from engine.scoring.tag_adapter import clamp_previous_logits
from trainer.adapters import head_training
from trainer.adapters.cross_validation import train_head
from trainer.adapters.inputs import AdapterInputs, ChunkStore
from trainer.adapters.preparation import prepare_inputs
from trainer.adapters.rounds import TrainingRound
from trainer.artifacts.report import Comparison
from trainer.data.training_set import LabelArray, load_training_set
from trainer.metrics import compute_mean_average_precision
from trainer.modes.quick import score_base_model
from trainer.recipes import build_recipe
from trainer.records import MixupKind, RecipeOverrides, TrainingJob

DATASET = "corel5k"


@dataclass(frozen=True)
class Variant:
    """`zeroed` names constants of `head_training` that are set to 0."""

    name: str
    mixup_kind: MixupKind = "restricted"
    head_overrides: dict[str, str | int | float | bool] = field(default_factory=dict)
    zeroed: tuple[str, ...] = ()


DEFAULT, NO_MIXUP = Variant("default: restricted hard mixup"), Variant("no mixup", "none")
OTHER_MIXUPS = [Variant("hard mixup", "hard"), Variant("soft mixup", "soft")]
RATES = ("CLASSIFIER_LEARNING_RATE", "COEFFICIENT_LEARNING_RATE", "GRAPH_LEARNING_RATE")
#: By part: the head and its variants. The exhaustive model has 260 queries, and takes minutes.
PARTS = {
    "gatn": (
        "gatn",
        [
            DEFAULT,
            NO_MIXUP,
            *OTHER_MIXUPS,
            Variant("co-occurrence graph, not cosine", head_overrides={"graph": "co-occurrence"}),
            Variant("no graph attention", head_overrides={"subgraphs": 0}),
            Variant("no graph branch", zeroed=RATES[2:]),
            Variant("no gradient descent", zeroed=RATES),
        ],
    ),
    "tpoq": (
        "tpoq",
        [
            DEFAULT,
            NO_MIXUP,
            Variant("DETR queries, not primal", head_overrides={"queries_enter": "every"}),
            Variant("no set loss", zeroed=("SET_LOSS_WEIGHT",)),
            Variant("no transformer", zeroed=("TRANSFORMER_LEARNING_RATE",)),
        ],
    ),
    "tpoq-mixup": ("tpoq", OTHER_MIXUPS),
    "exhaustive": (
        "tpoq",
        [Variant("exhaustive, not aligned", head_overrides={"exhaustive": True})],
    ),
}


@dataclass(frozen=True)
class Experiment:
    """The training inputs, and the test photos' features, starting logits and labels."""

    context: BenchmarkContext
    job: TrainingJob
    inputs: AdapterInputs
    store: ChunkStore
    test_features: torch.Tensor
    test_logits: torch.Tensor
    test_labels: LabelArray

    @classmethod
    @torch.no_grad()
    def prepare(cls, context: BenchmarkContext, head: str) -> Self:
        engine, job = context.engine, context.make_job(head, DATASET, 0)
        model = engine.load_model(job.model_directory)
        data = run_job(load_training_set(engine, model, job))
        training_round = TrainingRound.from_job(model, job, data)
        before = run_job(training_round.score_baseline(engine))
        base = run_job(score_base_model(engine, training_round, before))
        comparison = Comparison.from_baseline(data, before.numpy())
        prepared = run_job(prepare_inputs(engine, training_round, base, comparison, CPU))
        assert prepared is not None
        inputs, columns = prepared
        keys = [training_round.keys[column] for column in columns]
        test = context.load_dataset(DATASET, "test")
        test_keys = [column.spec.key for column in test.columns]
        features = inputs.read_features(test.photos)
        logits = base.scorer(features)[:, [base.scorer.columns[key] for key in keys]]
        return cls(
            context=context,
            job=job,
            inputs=inputs,
            store=ChunkStore(inputs, context.temporary_directory),
            test_features=features,
            test_logits=clamp_previous_logits(logits),
            test_labels=test.labels[:, [test_keys.index(key) for key in keys]],
        )

    def run_variant(self, variant: Variant, seed: int) -> Results:
        overrides = RecipeOverrides(head=variant.head_overrides)
        job = replace(self.job, mixup=variant.mixup_kind, overrides=overrides)
        recipe = build_recipe(job, self.context.engine.load_model(job.model_directory).config)
        torch.manual_seed(seed)
        start_time = time.process_time()
        with ExitStack() as stack:
            for name in variant.zeroed:
                stack.enter_context(patch.object(head_training, name, 0.0))
            inputs = self.inputs
            head = run_job(train_head(inputs, self.store, inputs.fold_count, recipe, seed))
        seconds = time.process_time() - start_time
        with torch.no_grad():
            logits = head(head.encode_photos(self.test_features, self.test_logits)).logits
        mean_ap = 100 * compute_mean_average_precision(self.test_labels, logits)
        return {"mAP": mean_ap, "seconds": seconds}


def print_ablation_table(context: BenchmarkContext, part: str) -> None:
    head, variants = PARTS[part]
    experiment = Experiment.prepare(context, head)
    print_header("Head", "Variant", "mAP", "CPU seconds")
    for variant in variants:
        runs = context.run_per_seed(f"{head} {variant.name}", experiment.run_variant, variant)
        seconds = format_mean_and_deviation(runs, "seconds", 0)
        print_row(head, variant.name, format_mean_and_deviation(runs, "mAP"), seconds)


if __name__ == "__main__":
    parts = {name: partial(print_ablation_table, part=name) for name in PARTS}
    run_parts(__doc__, parts, default=["gatn", "tpoq"])
