"""The papers' recipes on Corel-5k, with and without mixup: `python -m benchmarks.quality.paper`.

`small`, the default, is sized for a CPU. `published` uses the papers' own sizes, and needs a GPU.
"""

import time
from dataclasses import asdict, replace
from functools import partial

import numpy as np
import psutil

from benchmarks.support.training_runs import (
    BenchmarkContext,
    Results,
    print_header,
    print_row,
    run_parts,
)
from engine.records import DEFAULT_STRICTNESS
from trainer.metrics import compute_metrics
from trainer.records import MixupKind, RecipeOverrides

DATASET = "corel5k"
METRIC_NAMES = ("mAP", "CF1", "OF1")
MIXUP_KINDS: tuple[MixupKind, ...] = ("none", "restricted")
_SMALL = RecipeOverrides(backbone="resnet18.a1_in1k", image_size=56, epochs=2)
OVERRIDES = {
    "small": {
        "gatn": replace(_SMALL, head={"attention_width": 16}),
        "tpoq": replace(_SMALL, image_size=48, batch_size=16, head={"width": 256, "queries": 10}),
    },
    "published": {"gatn": RecipeOverrides(), "tpoq": RecipeOverrides()},
}


def evaluate_scores(context: BenchmarkContext, scores: np.ndarray) -> Results:
    labels = context.load_dataset(DATASET, "test").labels
    metrics = asdict(compute_metrics(labels, scores, scores >= DEFAULT_STRICTNESS))
    return {name: 100 * metrics[name] for name in METRIC_NAMES}


def get_cpu_seconds() -> float:
    """Return the CPU time of this process and of its decoders."""
    children = psutil.Process().children()
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in children)


def run_recipe(context: BenchmarkContext, size: str, head: str, mixup: MixupKind) -> Results:
    start_seconds = get_cpu_seconds()
    overrides = OVERRIDES[size][head]
    model, _ = context.train(
        context.make_job(head, DATASET, 0, mode="paper", mixup=mixup, overrides=overrides)
    )
    test_set = context.load_dataset(DATASET, "test")
    keys = [column.spec.key for column in test_set.columns]
    scores = context.compute_scores(model, context.get_tags(DATASET), test_set.photos, keys)
    return evaluate_scores(context, scores) | {"seconds": get_cpu_seconds() - start_seconds}


def report_recipes(context: BenchmarkContext, size: str) -> None:
    print_header("Head", "Mixup", *METRIC_NAMES, "CPU seconds")
    constant_scores = np.zeros(context.load_dataset(DATASET, "test").labels.shape)
    print_row("chance", "", f"{evaluate_scores(context, constant_scores)['mAP']:.1f}", "", "", "")
    for head in OVERRIDES[size]:
        for mixup in MIXUP_KINDS:
            run = context.run_cached(
                f"{size} {head} {mixup}", run_recipe, context, size, head, mixup
            )
            metrics = (f"{run[name]:.1f}" for name in METRIC_NAMES)
            print_row(head, mixup, *metrics, f"{run['seconds']:.0f}")


if __name__ == "__main__":
    parts = {size: partial(report_recipes, size=size) for size in OVERRIDES}
    run_parts(__doc__, parts, default=["small"])
