"""Measures how pooling over scenes affects precision, on clips simulated from labeled photos.

A clip has as many frames as a video of its duration is sampled at. A real video stays on a few
subjects, so each next shot is a photo that adds the fewest new objects. A clip's true tags are
those of all its shots. `select` compares penalty weights on the training splits, and `test`
reports the shipped weight against the maximum on the test splits.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from benchmarks.support.training_runs import BenchmarkContext, print_header, print_row, run_parts
from engine.models.registry import DEFAULT_MODEL, get_built_in_directory
from engine.records import DEFAULT_STRICTNESS
from engine.scoring.scene_pooling import PENALTY_WEIGHT, pool_scene_confidences
from engine.video.sampling import compute_sample_count
from trainer.metrics import POSITIVE, UNKNOWN

CLIP_COUNT = 200
#: (title, seconds, shots). A shot's frames are identical, and become one scene.
CLIP_TYPES = (
    ("10 s, 3 shots", 10, 3),
    ("10 min, 20 shots", 600, 20),
    ("10 min, a shot a sample", 600, None),
)


def iter_clips(labels: np.ndarray, shot_count: int) -> Iterator[list[int]]:
    """Yield the photo indices of each clip. `labels` is [photos, tags]."""
    rng, is_present = np.random.default_rng(0), (labels == POSITIVE).astype(np.float32)
    for _ in range(CLIP_COUNT):
        # The first three shots are unrelated, so that clips differ in their subjects.
        indices = rng.choice(len(labels), 3, replace=False).tolist()
        while len(indices) < shot_count:
            costs = is_present @ (1 - is_present[indices].max(axis=0)) + rng.random(len(labels))
            costs[indices] = np.inf
            indices.append(int(costs.argmin()))
        yield indices


def format_metrics(
    scores: np.ndarray, labels: np.ndarray, clips: Sequence[list[int]], weight: float | None
) -> str:
    """Format precision, recall and F1. A `weight` of None uses the first frame alone."""
    true_count = false_count = expected_count = 0
    for indices in clips:
        confidences = torch.from_numpy(scores[indices[:1] if weight is None else indices])
        is_tagged = pool_scene_confidences(confidences, weight or 0).numpy() >= DEFAULT_STRICTNESS
        is_expected = (labels[indices] == POSITIVE).any(axis=0)
        is_absent = ~is_expected & (labels[indices] != UNKNOWN).all(axis=0)
        true_count += int((is_tagged & is_expected).sum())
        false_count += int((is_tagged & is_absent).sum())
        expected_count += int(is_expected.sum())
    precision, recall = true_count / (true_count + false_count), true_count / expected_count
    f1 = 2 * precision * recall / (precision + recall)
    return " / ".join(f"{100 * value:.0f}" for value in (precision, recall, f1))


def report_pooling(context: BenchmarkContext, split: str, rules: dict[str, float | None]) -> None:
    print_header(f"Precision / recall / F1, {split}", *rules)
    for name in ("coco", "voc"):
        dataset = context.load_dataset(name, split)
        keys = [column.spec.key for column in dataset.columns]
        scores = context.compute_scores(
            get_built_in_directory(DEFAULT_MODEL), context.get_tags(name), dataset.photos, keys
        )
        photos = [[index] for index in range(len(scores))]
        cells = [format_metrics(scores, dataset.labels, photos, 0)] * len(rules)
        print_row(f"{name}, one photo", *cells)
        for title, seconds, shot_count in CLIP_TYPES:
            shot_count = shot_count or compute_sample_count(1000 * seconds)
            clips = list(iter_clips(dataset.labels, shot_count))
            cells = [format_metrics(scores, dataset.labels, clips, rule) for rule in rules.values()]
            print_row(f"{name}, {title}", *cells)


def select_weight(context: BenchmarkContext) -> None:
    weights = 0, 0.25, 0.5, 0.75, 1, 1.25, 1.5
    report_pooling(context, "train", {f"{weight:g}": weight for weight in weights})


def report_test_splits(context: BenchmarkContext) -> None:
    report_pooling(context, "test", {"Pooled": PENALTY_WEIGHT, "Maximum": 0, "One frame": None})


if __name__ == "__main__":
    run_parts(__doc__, {"select": select_weight, "test": report_test_splits}, default=["test"])
