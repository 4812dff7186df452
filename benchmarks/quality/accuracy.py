"""Measures the built-in models on the test splits, without further training.

`sizes` is each model's accuracy, as `tagwright evaluate` reports it. `reliability` compares
confidence with precision, and writes docs/reliability.svg. `heads` measures a trained head's gain
over zero-shot. `int8` compares the quantized CPU path with float32.
"""

from contextlib import closing
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch

from benchmarks.support.reliability_plot import render_reliability_svg
from benchmarks.support.training_runs import BenchmarkContext, print_header, print_row, run_parts
from engine.heads.output import pool_regions
from engine.inference.devices import Device
from engine.inference.runtime import Engine
from engine.models.registry import BUILT_IN_MODELS, DEFAULT_MODEL, get_built_in_directory
from engine.records import DEFAULT_STRICTNESS
from engine.scoring.base_classifier import PreparedClassifier
from engine.vocabulary import get_scored_tags, read_vocabulary
from trainer.metrics import UNKNOWN, compute_mean_average_precision, compute_metrics
from trainer.starter.build import (
    build_untrained_model,
    compute_tag_weights,
    extract_features,
    extract_view_features,
)
from trainer.starter.dataset import load_starter_dataset
from trainer.starter.head_trainer import train_head

EVERYDAY_DATASETS = "coco", "voc"
BINS = 0.2, 0.35, 0.5, 0.65, 0.8, 0.95, 1.0001
#: A tag is common if the vocabulary expects it in over 2% of photos.
COMMON_RARITY = 1


def score_test_split(context: BenchmarkContext, model: str, name: str) -> np.ndarray:
    dataset = context.load_dataset(name, "test")
    keys = [column.spec.key for column in dataset.columns]
    return context.compute_scores(
        get_built_in_directory(model), context.get_tags(name), dataset.photos, keys
    )


def report_model_accuracy(context: BenchmarkContext) -> None:
    print_header("Model", "coco mAP / OF1 / OP", "voc mAP / OF1 / OP", "aerial mAP")
    for model in BUILT_IN_MODELS:
        cells = []
        for name in (*EVERYDAY_DATASETS, "aerial"):
            scores = score_test_split(context, model, name)
            metrics = compute_metrics(
                context.load_dataset(name, "test").labels, scores, scores >= DEFAULT_STRICTNESS
            )
            values = (
                (metrics.mAP, metrics.OF1, metrics.OP)
                if name in EVERYDAY_DATASETS
                else (metrics.mAP,)
            )
            cells.append(" / ".join(f"{100 * value:.1f}" for value in values))
        print_row(f"`{model}`", *cells)


def report_reliability(context: BenchmarkContext) -> None:
    """Print and plot calibration. Aerial's tags outside the vocabulary act as user-defined tags."""
    groups: dict[str, list[np.ndarray]] = {"Common tags": [], "Rare tags": [], "Just added": []}
    for name in (*EVERYDAY_DATASETS, "aerial"):
        dataset = context.load_dataset(name, "test")
        scores = score_test_split(context, DEFAULT_MODEL, name)
        for column, labels, score in zip(dataset.columns, dataset.labels.T, scores.T, strict=True):
            rarity, pairs = column.spec.rarity, np.stack([score, labels])[:, labels != UNKNOWN]
            if rarity is None:
                groups["Just added"].append(pairs)
            elif name in EVERYDAY_DATASETS:
                groups["Common tags" if rarity <= COMMON_RARITY else "Rare tags"].append(pairs)
    print_header("Tags", *(f"{low:g} to {high:.2g}" for low, high in pairwise(BINS)))
    curves = {}
    for title, parts in groups.items():
        score, is_correct = np.hstack(parts)
        bins = [np.digitize(score, BINS) == index for index in range(1, len(BINS))]
        print_row(
            title,
            *(
                f"{is_correct[mask].mean():.0%} of {mask.sum()}" if mask.any() else "-"
                for mask in bins
            ),
        )
        curves[title] = [
            (score[mask].mean(), is_correct[mask].mean()) for mask in bins if mask.any()
        ]
    Path("docs/reliability.svg").write_text(render_reliability_svg(curves), encoding="utf-8")


def report_head_gain(context: BenchmarkContext) -> None:
    """Train each head twice, each time without half of COCO's tags and their descendants."""
    entries = read_vocabulary()
    tags = get_scored_tags(entries)
    photos = load_starter_dataset(context.data_directory, entries, context.temporary_directory)
    dataset, keys = context.load_dataset("coco", "test"), [tag.key for tag in tags]
    columns = torch.tensor([keys.index(column.spec.key) for column in dataset.columns])
    print_header("coco mAP", "Zero-shot", "Head, tags seen", "Head, tags never seen")
    for name in ("gatn", "tpoq"):
        model = build_untrained_model(context.engine, name, tags)
        settings, reference = model.config.head, model.label_embeddings.embeddings
        views = extract_view_features(context.engine, model, photos)
        test_features = extract_features(
            context.engine, model, [Path(photo.path or "") for photo in dataset.photos]
        )
        relations = PreparedClassifier(model.head, tags, reference, reference).relations
        zero_shot_logits, seen, unseen = torch.zeros(3, len(test_features), len(columns))
        for half in (0, 1):
            held_out_mask = torch.arange(len(columns)) % 2 == half
            weights = compute_tag_weights(photos)
            weights[columns[held_out_mask]] = 0
            weights[
                relations.descendants[torch.isin(relations.ancestors, columns[held_out_mask])]
            ] = 0
            classifier = train_head(settings, views, photos.targets, weights, reference, 0)
            prepared = PreparedClassifier(classifier, tags, reference, reference)
            logits = prepared.compute_uncalibrated(test_features)[0].logits[:, columns]
            seen[:, ~held_out_mask] = logits[:, ~held_out_mask]
            unseen[:, held_out_mask] = logits[:, held_out_mask]
            zero_shot_logits = pool_regions(prepared.zero_shot(test_features))[:, columns]
        metrics = (
            compute_mean_average_precision(dataset.labels, scores.numpy())
            for scores in (zero_shot_logits, seen, unseen)
        )
        print_row(f"`{name}`", *(f"{100 * value:.1f}" for value in metrics))


def report_int8_accuracy(context: BenchmarkContext) -> None:
    print_header("Precision", *(f"{name} mAP" for name in EVERYDAY_DATASETS))
    for use_float32 in (False, True):
        cache_directory = context.temporary_directory / str(use_float32)
        with closing(Engine(context.engine.backbones_directory, cache_directory, "cpu")) as engine:
            if use_float32:
                engine.device = Device(torch.device("cpu"), torch.float32)
            precision_context = BenchmarkContext(
                context.data_directory, context.temporary_directory, engine, None, 1
            )
            model_directory = get_built_in_directory(DEFAULT_MODEL)
            metrics = (
                precision_context.evaluate_on_test(model_directory, name)["mAP"]
                for name in EVERYDAY_DATASETS
            )
            print_row(engine.device.get_report().precision, *(f"{value:.2f}" for value in metrics))


if __name__ == "__main__":
    parts = {
        "sizes": report_model_accuracy,
        "reliability": report_reliability,
        "heads": report_head_gain,
        "int8": report_int8_accuracy,
    }
    run_parts(__doc__, parts, default=["sizes", "reliability"])
