"""Measures the trainer on the shared photo sets: `python -m benchmarks.quality.training [PART...]`.

With no part named, it times quick training. The other parts take minutes each.
"""

import time

import numpy as np

from benchmarks.support.training_runs import (
    BenchmarkContext,
    Results,
    format_mean_and_deviation,
    print_header,
    print_row,
    run_parts,
)
from engine.events import run_job
from engine.models.registry import get_built_in_directory
from engine.records import DEFAULT_STRICTNESS, PhotoRef, TagSpec
from trainer.metrics import POSITIVE, compute_metrics
from trainer.records import Example, RecipeOverrides, TargetTag

HEADS = ("gatn", "tpoq")
DATASETS = ("aerial", "coco", "voc")
SAMPLE_SIZES = (10, 30, 100)
#: The everyday photos around a new tag's examples, and the size of a library with unrelated tags.
EVERYDAY_PHOTO_COUNT = 370
EXAMPLES_PER_BREED, UNRELATED_EXAMPLE_COUNT, UNRELATED_TAG_COUNT = 5, 7, 20
#: Reduced for a CPU.
FULL_OVERRIDES = RecipeOverrides(epochs=2)


def evaluate_untrained(context: BenchmarkContext, head: str, name: str) -> Results:
    return context.run_cached(
        f"untrained {head} {name}", context.evaluate_on_test, get_built_in_directory(head), name
    )


def run_quick(
    context: BenchmarkContext, head: str, name: str, photo_count: int | None, seed: int
) -> Results:
    """Train on all photos, or a random `photo_count`. For aerial, also test on coco."""
    job = context.make_job(head, name, seed)
    if photo_count:
        indices = np.random.default_rng(seed).permutation(len(job.examples))[:photo_count]
        job = context.make_job(
            head, name, seed, examples=tuple(job.examples[index] for index in indices)
        )
    model, _ = context.train(job)
    results = context.evaluate_on_test(model, name)
    if name == "aerial" and not photo_count:
        results["coco"] = (
            context.evaluate_on_test(model, "coco")["mAP"]
            - evaluate_untrained(context, head, "coco")["mAP"]
        )
    return results


def report_accuracy(context: BenchmarkContext) -> None:
    print_header(
        "Set", "Head", "Untrained mAP", "OF1", "Trained mAP", "OF1", "Change in coco's mAP"
    )
    for name in DATASETS:
        for head in HEADS:
            runs = context.run_per_seed(
                f"quick {head} {name}", run_quick, context, head, name, None
            )
            coco_delta = format_mean_and_deviation(runs, "coco", 2) if name == "aerial" else ""
            before = [evaluate_untrained(context, head, name)]
            results = (
                format_mean_and_deviation(each, metric_name)
                for each in (before, runs)
                for metric_name in ("mAP", "OF1")
            )
            print_row(name, head, *results, coco_delta)


def report_few_shot(context: BenchmarkContext) -> None:
    print_header(
        "Set", "Head", *(f"Change in mAP, {size} photos (worst seed)" for size in SAMPLE_SIZES)
    )
    for name in DATASETS:
        for head in HEADS:
            before, cells = evaluate_untrained(context, head, name)["mAP"], []
            for size in SAMPLE_SIZES:
                runs = context.run_per_seed(
                    f"few {size} {head} {name}", run_quick, context, head, name, size
                )
                deltas = [run["mAP"] - before for run in runs]
                cells.append(f"{np.mean(deltas):+.1f} ({min(deltas):+.1f})")
            print_row(name, head, *cells)


def get_everyday_photos(context: BenchmarkContext) -> list[PhotoRef]:
    """Return coco's training photos that show neither a dog nor a cat."""
    dataset = context.load_dataset("coco", "train")
    is_pet = [column.source_name in ("dog", "cat") for column in dataset.columns]
    rows = np.flatnonzero(~(dataset.labels[:, is_pet] == POSITIVE).any(axis=1))
    return [dataset.photos[row] for row in rows[:EVERYDAY_PHOTO_COUNT]]


def suggest_new_tags(
    context: BenchmarkContext,
    head: str,
    seed: int,
    positives: list[list[PhotoRef]],
    library: list[PhotoRef],
    photos: list[PhotoRef],
) -> np.ndarray:
    """Train a nameless tag on each list of `positives`. Return its suggestions [photos, tags]."""
    keys = [f"new-{index}" for index in range(len(positives))]
    # A tag without prompts depends on no other, so scoring the whole vocabulary would only be slow.
    tags = (context.get_tags("coco")[0], *(TagSpec(key, ()) for key in keys))
    job = context.make_job(
        head,
        "coco",
        seed,
        tags=tags,
        target_tags=tuple(TargetTag(key, key) for key in keys),
        examples=tuple(
            Example(photo, (key,))
            for key, tag_photos in zip(keys, positives, strict=True)
            for photo in tag_photos
        ),
        unlabeled_sample=tuple(library),
    )
    return context.compute_scores(context.train(job)[0], tags, photos, keys) >= DEFAULT_STRICTNESS


def run_new_tags(context: BenchmarkContext, head: str, seed: int) -> Results:
    """Train the breeds from a few positives each, and then tags that are on unrelated photos."""
    train, test = (context.load_dataset("pets", split) for split in ("train", "test"))
    rng, everyday = np.random.default_rng(seed), get_everyday_photos(context)
    positives = [
        [train.photos[row] for row in rng.permutation(np.flatnonzero(labels == POSITIVE))]
        for labels in train.labels.T
    ]
    examples = [photos[:EXAMPLES_PER_BREED] for photos in positives]
    assigned = suggest_new_tags(context, head, seed, examples, everyday, test.photos)
    test_names = [column.source_name for column in test.columns]
    labels = test.labels[:, [test_names.index(column.source_name) for column in train.columns]]
    metrics = compute_metrics(labels, assigned, assigned)

    library = [*everyday, *train.photos]
    is_example = rng.permuted(
        np.tile(np.arange(len(library)) < UNRELATED_EXAMPLE_COUNT, (UNRELATED_TAG_COUNT, 1)), axis=1
    )
    unrelated = [[library[row] for row in np.flatnonzero(mask)] for mask in is_example]
    assigned = suggest_new_tags(context, head, seed, unrelated, library, library)
    wrong_count = int((assigned & ~is_example.T).sum())
    return {"precision": metrics.OP, "recall": metrics.OR, "wrong": wrong_count}


def report_new_tags(context: BenchmarkContext) -> None:
    print_header("Head", "Breeds: precision", "Recall", "Suggestions of unrelated tags")
    for head in HEADS:
        runs = context.run_per_seed(f"new-tags {head}", run_new_tags, context, head)
        cells = (format_mean_and_deviation(runs, name, 2) for name in ("precision", "recall"))
        print_row(head, *cells, sum(run["wrong"] for run in runs))


def report_speed(context: BenchmarkContext) -> None:
    """Time quick training. The result is never cached, because it depends on the machine's load."""
    print_header("Head", "Seconds for 500 coco photos, features cached", "CPU seconds")
    for head in HEADS:
        examples = context.make_job(head, "coco", 0).examples[:500]
        model = context.engine.load_model(get_built_in_directory(head))
        run_job(context.engine.extract_features(model, [example.photo for example in examples]))
        start_time, start_cpu_time = time.perf_counter(), time.process_time()
        context.train(context.make_job(head, "coco", 0, examples=examples))
        print_row(
            head,
            f"{time.perf_counter() - start_time:.1f}",
            f"{time.process_time() - start_cpu_time:.1f}",
        )


def run_full(context: BenchmarkContext, head: str) -> Results:
    start_time = time.process_time()
    job = context.make_job(head, "aerial", 0, mode="full", overrides=FULL_OVERRIDES)
    model, report = context.train(job)
    seconds = time.process_time() - start_time
    return context.evaluate_on_test(model, "aerial") | {"saved": report.saved, "seconds": seconds}


def report_full(context: BenchmarkContext) -> None:
    print_header("Head", "Saved", "aerial mAP", "OF1", "CPU seconds to train")
    for head in HEADS:
        run = context.run_cached(f"full {head}", run_full, context, head)
        cells = (f"{run['mAP']:.1f}", f"{run['OF1']:.1f}", f"{run['seconds']:.0f}")
        print_row(head, "yes" if run["saved"] else "no", *cells)


if __name__ == "__main__":
    parts = {
        "speed": report_speed,
        "accuracy": report_accuracy,
        "few": report_few_shot,
        "new-tags": report_new_tags,
        "full": report_full,
    }
    run_parts(__doc__, parts, default=["speed"])
