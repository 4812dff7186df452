"""Simulated review: do 100 labels selected by the queue train better than 100 random ones?

The library is aerial/train, whose ground truth simulates the user. A label is a positive or a
negative for one photo and one tag. Each model is trained on those labels alone, and evaluated on
aerial/test.
"""

import argparse
import random
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import override

from app.directories import AppDirectories
from app.usecases.browsing.queries import get_photo_ids_at, get_tag_tree
from app.usecases.editing.history import get_undo_history, undo_edit
from app.usecases.editing.review_queue import PAGE_SIZE, ReviewQueue, submit_review_page
from app.usecases.editing.vocabulary import add_tag
from app.usecases.library import Library, open_library
from app.usecases.models.management import use_model
from app.usecases.tagging.tag_photos import tag_photos
from app.usecases.training.evaluate import evaluate_model
from app.usecases.training.train import TrainingOptions, train_from_decisions
from engine.events import run_job
from engine.models.registry import DEFAULT_MODEL
from trainer.data.dataset_readers import read_dataset
from trainer.metrics import POSITIVE

LABEL_BUDGET = 100


@dataclass(frozen=True)
class SharedCacheDirectories(AppDirectories):
    """The directories of a new library that reuses an existing feature cache."""

    features_directory: Path

    @property
    @override
    def features(self) -> Path:
        return self.features_directory


@dataclass(frozen=True)
class SimulatedUser:
    """Labels photos from the ground truth `labels`, keyed by (photo_id, tag_id)."""

    library: Library
    labels: dict[tuple[int, int], bool]
    page_size: int

    def submit_labels(self, tag_id: int, photo_ids: list[int]) -> None:
        positives = [photo_id for photo_id in photo_ids if self.labels[photo_id, tag_id]]
        submit_review_page(
            self.library,
            tag_id,
            positives,
            [photo_id for photo_id in photo_ids if photo_id not in positives],
        )

    def label_from_queue(self, seed: int) -> None:
        """Label the pages that the queue proposes, skipping tags without ground truth."""
        skipped_tag_ids = {tag.id for tag in get_tag_tree(self.library)} - {
            tag_id for _, tag_id in self.labels
        }
        queue = ReviewQueue(self.library, skipped_tag_ids)
        for labeled_count in range(0, LABEL_BUDGET, self.page_size):
            proposed = queue.get_next_page(min(self.page_size, LABEL_BUDGET - labeled_count))
            assert proposed, "The review queue is empty."
            tag_id, items = proposed
            self.submit_labels(tag_id, [item.photo_id for item in items])

    def label_at_random(self, seed: int) -> None:
        for photo_id, tag_id in random.Random(seed).sample(sorted(self.labels), LABEL_BUDGET):
            self.submit_labels(tag_id, [photo_id])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--features", type=Path, help="the feature cache (default: the library's)")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--page", type=int, default=PAGE_SIZE, help="labels per review page")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--labels", type=Path, help="the library, if not aerial/train.csv")
    parser.add_argument("--score-on", type=Path, help="the test, if not aerial/test.csv")
    arguments = parser.parse_args()
    label_file = read_dataset(arguments.labels or arguments.data / "aerial/train.csv")
    test_file = arguments.score_on or arguments.data / "aerial/test.csv"
    with tempfile.TemporaryDirectory() as temporary_directory:
        home = Path(temporary_directory)
        features = (arguments.features or AppDirectories.from_environment().features).absolute()
        with open_library(
            SharedCacheDirectories(home, home / "cache", home / "logs", features)
        ) as library:
            use_model(library, arguments.model)
            tag_ids = [add_tag(library, name)[0] for name in label_file.tags]
            paths = [row.path for row in label_file.rows]
            run_job(tag_photos(library, paths))
            labels = {
                (get_photo_ids_at(library, [path])[0], tag_id): label == POSITIVE
                for path, row_labels in zip(paths, label_file.to_matrix().tolist(), strict=True)
                for tag_id, label in zip(tag_ids, row_labels, strict=True)
            }
            _compare_strategies(
                SimulatedUser(library, labels, arguments.page),
                test_file,
                arguments.model,
                arguments.seeds,
            )


def _compare_strategies(user: SimulatedUser, test_file: Path, model: str, seeds: int) -> None:
    library, initial_undo_label = user.library, get_undo_history(user.library).undo_label
    untrained = run_job(evaluate_model(library, test_file)).metrics
    print(f"{'no labels':<18} mAP {100 * untrained.mAP:.1f}  OF1 {100 * untrained.OF1:.1f}")
    for name, strategy in (
        ("random", user.label_at_random),
        (f"queue, pages of {user.page_size}", user.label_from_queue),
    ):
        results = []
        for seed in range(seeds):
            strategy(seed)
            run_job(train_from_decisions(library, TrainingOptions(seed=seed)))
            results.append(run_job(evaluate_model(library, test_file)).metrics)
            while get_undo_history(library).undo_label != initial_undo_label:
                undo_edit(library)
            use_model(library, model)
            run_job(tag_photos(library, scan=False))
        summaries = (
            f"{metric_name} {mean(values):.1f} ({min(values):.1f} to {max(values):.1f})"
            for metric_name in ("mAP", "OF1")
            for values in [[100 * getattr(metrics, metric_name) for metrics in results]]
        )
        print(f"{name:<18} {'  '.join(summaries)}", flush=True)


if __name__ == "__main__":
    main()
