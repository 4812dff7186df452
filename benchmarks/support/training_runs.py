"""Shared code of the training benchmarks: datasets, training, scoring and cached results.

They train on `train.csv` with default settings, and read `test.csv` only to report.
"""

import argparse
import json
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from app.directories import AppDirectories
from app.usecases.library import open_library
from app.usecases.tagging.scoring_context import ScoringContext, build_scoring_context
from app.usecases.training.examples import build_examples_from_labels
from app.usecases.training.labeled_dataset import LabeledDataset, load_labeled_dataset
from engine.events import run_job
from engine.inference.operations import tag_photos
from engine.inference.runtime import Engine
from engine.models.registry import get_built_in_directory
from engine.records import DEFAULT_STRICTNESS, PhotoRef, TagSpec
from trainer.metrics import compute_metrics
from trainer.records import TrainingJob, TrainingReport
from trainer.train import train

type Results = dict[str, float]


@dataclass
class BenchmarkContext:
    data_directory: Path
    temporary_directory: Path
    engine: Engine
    results_file: Path | None
    seed_count: int

    def __post_init__(self) -> None:
        self._counter = count()
        self._datasets: dict[tuple[str, str], LabeledDataset] = {}
        self._cached_results: dict[str, Results] = {}
        if self.results_file and self.results_file.exists():
            self._cached_results = json.loads(self.results_file.read_text(encoding="utf-8"))

    @cached_property
    def _scoring_context(self) -> ScoringContext:
        with open_library(AppDirectories.from_home(self.temporary_directory / "home")) as library:
            return build_scoring_context(library)

    def load_dataset(self, name: str, split: str) -> LabeledDataset:
        if (name, split) not in self._datasets:
            file = self.data_directory / name / f"{split}.csv"
            self._datasets[name, split] = run_job(
                load_labeled_dataset(self._scoring_context, file, split)
            )
        return self._datasets[name, split]

    def get_tags(self, name: str) -> tuple[TagSpec, ...]:
        """Return the whole vocabulary, plus the tags of dataset `name` that it lacks."""
        dataset_specs = {
            column.spec.key: column.spec for column in self.load_dataset(name, "train").columns
        }
        return tuple((self._scoring_context.specs | dataset_specs).values())

    def make_job(self, head: str, name: str, seed: int, **overrides: Any) -> TrainingJob:
        """Build the job that `tagwright train --labels train.csv --model HEAD` would send."""
        example_set = build_examples_from_labels(self.load_dataset(name, "train"))
        output = self.temporary_directory / f"model-{next(self._counter)}"
        job = TrainingJob(
            model_directory=get_built_in_directory(head),
            output_directory=output,
            tags=self.get_tags(name),
            target_tags=example_set.target_tags,
            examples=example_set.examples,
            seed=seed,
        )
        return replace(job, **overrides)

    def train(self, job: TrainingJob) -> tuple[Path, TrainingReport]:
        """Return the directory of the model that would be active afterwards, and the report."""
        *_, report = train(self.engine, job)
        assert isinstance(report, TrainingReport)
        return job.output_directory if report.saved else job.model_directory, report

    def compute_scores(
        self, model: Path, tags: Sequence[TagSpec], photos: Sequence[PhotoRef], keys: Sequence[str]
    ) -> np.ndarray:
        scores = np.zeros((len(photos), len(keys)))
        for event in tag_photos(self.engine, model, tags, photos, keys):
            for result in event if isinstance(event, list) else ():
                scores[result.index] = result.reported_confidences  # type: ignore[union-attr]
        return scores

    def evaluate_on_test(self, model: Path, name: str) -> Results:
        dataset = self.load_dataset(name, "test")
        keys = [column.spec.key for column in dataset.columns]
        scores = self.compute_scores(model, self.get_tags(name), dataset.photos, keys)
        metrics = compute_metrics(dataset.labels, scores, scores >= DEFAULT_STRICTNESS)
        return {"mAP": 100 * metrics.mAP, "CF1": 100 * metrics.CF1, "OF1": 100 * metrics.OF1}

    def run_cached(self, name: str, run: Callable[..., Results], *arguments: Any) -> Results:
        """Return `run(*arguments)`, or its result in `results_file` from an earlier run."""
        if name not in self._cached_results:
            self._cached_results[name] = run(*arguments)
            if self.results_file:
                self.results_file.write_text(
                    json.dumps(self._cached_results, indent=1), encoding="utf-8"
                )
        return self._cached_results[name]

    def run_per_seed(
        self, name: str, run: Callable[..., Results], *arguments: Any
    ) -> list[Results]:
        """Return `run(*arguments, seed)` for each seed."""
        return [
            self.run_cached(f"{name} {seed}", run, *arguments, seed)
            for seed in range(self.seed_count)
        ]


def format_mean_and_deviation(runs: Sequence[Results], metric_name: str, digits: int = 1) -> str:
    """Format the mean and sample standard deviation of `metric_name` over `runs`."""
    values = [run[metric_name] for run in runs]
    deviation = f" ± {np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else ""
    return f"{np.mean(values):.{digits}f}{deviation}"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: object) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


@contextmanager
def open_context(options: argparse.Namespace) -> Iterator[BenchmarkContext]:
    directories = AppDirectories.from_environment()
    engine = Engine(directories.backbones, options.features or directories.features)
    with tempfile.TemporaryDirectory() as temporary_directory, closing(engine):
        yield BenchmarkContext(
            options.data, Path(temporary_directory), engine, options.results, options.seeds
        )


def run_parts(
    description: str | None,
    parts: Mapping[str, Callable[[BenchmarkContext], None]],
    default: Sequence[str],
) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--features", type=Path, help="the feature cache (default: the library's)")
    parser.add_argument("--results", type=Path, help="cache each run's results in this file")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"no part is named {', '.join(unknown)}")
    with open_context(options) as context:
        for name in options.parts or default:
            parts[name](context)
