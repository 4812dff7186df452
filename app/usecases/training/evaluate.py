"""Evaluate a model against a label file. The library is only read."""

import csv
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from app.catalog.assignments.precedence import get_effective_thresholds
from app.catalog.database.location import check_not_catalog
from app.catalog.settings import read_settings
from app.usecases.job import Job
from app.usecases.library import Library
from app.usecases.tagging.scoring_context import ScoringContext, build_scoring_context
from app.usecases.training.labeled_dataset import LabeledDataset, load_labeled_dataset
from engine.errors import TagwrightError
from engine.events import FileErrorNotice, Notice, Phase, Progress
from engine.records import DecodeFailure, DeviceName, FailedTags, TaggingResult
from engine.system.atomic_write import replace_atomically
from trainer.artifacts.provenance import read_training_hashes
from trainer.data.csv_escaping import escape_formula
from trainer.metrics import (
    NEGATIVE,
    POSITIVE,
    Metrics,
    compute_average_precisions,
    compute_f1_scores,
    compute_metrics,
)

SCORES_HEADER = ("path", "tag", "score", "assigned")


@dataclass(frozen=True, slots=True)
class TagScore:
    """`ap` is NaN if `positive_count` is 0."""

    name: str
    positive_count: int
    ap: float
    f1: float


@dataclass(frozen=True, slots=True)
class Evaluation:
    """Metrics are from 0 to 1. `training_overlap_count` of the photos were in the training set."""

    model_name: str
    photo_count: int
    training_overlap_count: int
    metrics: Metrics
    tags: tuple[TagScore, ...]


def evaluate_model(
    library: Library,
    labels_path: Path,
    *,
    model_name: str | None = None,
    device: DeviceName | None = None,
    scores_path: Path | None = None,
) -> Job[Evaluation]:
    """Score the photos in `labels_path`, and write every score to `scores_path` if it is given."""
    check_not_catalog(labels_path, library.catalog.path)
    if scores_path:
        check_not_catalog(scores_path, library.catalog.path)
        _validate_scores_path(scores_path)
    context = build_scoring_context(library, model_name)
    dataset = yield from load_labeled_dataset(context, labels_path, voc_split="test")
    if not (dataset.labels == POSITIVE).any():
        raise TagwrightError(f"No photo in {labels_path} has a tag, so there is nothing to score.")
    scores, assigned = yield from _score_dataset(library, context, dataset, device)
    indices = np.flatnonzero(~np.isnan(scores[:, 0]))
    if not len(indices):
        raise TagwrightError(f"None of the photos in {labels_path} could be decoded.")
    labels, scores, assigned = dataset.labels[indices], scores[indices], assigned[indices]
    tag_names = [column.source_name for column in dataset.columns]
    if scores_path:
        photo_paths = [dataset.rows[index].raw_path for index in indices]
        _write_scores(scores_path, photo_paths, tag_names, scores, assigned)
    training_hashes = read_training_hashes(context.model.directory)
    overlap_count = sum(dataset.photos[index].content_hash in training_hashes for index in indices)
    if overlap_count:
        yield Notice(
            f"The model was trained on {overlap_count:,} of these {len(indices):,} photos, "
            "so it will score lower on new ones."
        )
    tag_scores = map(
        TagScore,
        tag_names,
        (labels == POSITIVE).sum(0).tolist(),
        compute_average_precisions(labels, scores).tolist(),
        compute_f1_scores(labels, assigned).tolist(),
        strict=True,
    )
    return Evaluation(
        model_name=context.model.name,
        photo_count=len(indices),
        training_overlap_count=overlap_count,
        metrics=compute_metrics(labels, scores, assigned),
        tags=tuple(tag_scores),
    )


def _score_dataset(
    library: Library, context: ScoringContext, dataset: LabeledDataset, device: DeviceName | None
) -> Job[tuple[NDArray[np.float64], NDArray[np.bool_]]]:
    """Return scores and assignments, both [photos, columns]. An undecodable photo scores NaN.

    As in a search, a photo has a tag if it has any of the tag's descendants.
    """
    with library.catalog.read() as connection:
        settings = read_settings(connection)
        thresholds_by_id = get_effective_thresholds(connection, apply_exclusions=False)
    specs = context.specs | {column.spec.key: column.spec for column in dataset.columns}
    subtree_keys = _get_subtree_keys(context, dataset)
    keys = sorted(set().union(*subtree_keys))
    subtree_indices = [[keys.index(key) for key in subtree] for subtree in subtree_keys]
    tag_ids = [context.tree.ids_by_key.get(key, 0) for key in keys]
    thresholds = np.array([thresholds_by_id.get(tag_id, settings.strictness) for tag_id in tag_ids])
    if not context.model.config.warm and (
        untrained_names := _get_untrained_names(context, dataset)
    ):
        yield Notice(
            "This model scores only the tags that it was trained on, and not "
            f"{', '.join(untrained_names)}."
        )

    scores = np.full((len(dataset.photos), len(dataset.columns)), np.nan)
    assigned = np.zeros(scores.shape, bool)
    request = replace(context, specs=specs).build_request(
        device or settings.device, dataset.photos, report_keys=keys
    )
    completed_count = 0
    yield Progress(Phase.SCORING, "Scoring", completed_count, len(scores))
    with closing(library.worker.send_request(request)) as replies:
        for reply in replies:
            if isinstance(reply, FailedTags):
                continue  # None of them is evaluated, or the request would have failed.
            if not isinstance(reply, list):
                yield reply
                continue
            for result in reply:
                if isinstance(result, DecodeFailure):
                    path = str(dataset.photos[result.index].path)
                    yield FileErrorNotice(path, result.error_message)
            if results := [result for result in reply if isinstance(result, TaggingResult)]:
                rows = [result.index for result in results]
                confidences = np.array([result.reported_confidences for result in results])
                is_suggested = thresholds <= np.array(
                    [[result.suggestions.get(key, -1) for key in keys] for result in results]
                )
                for column, key_indices in enumerate(subtree_indices):
                    scores[rows, column] = confidences[:, key_indices].max(1)
                    assigned[rows, column] = is_suggested[:, key_indices].any(1)
            completed_count += len(reply)
            yield Progress(Phase.SCORING, "Scoring", completed_count, len(scores))
    return scores, assigned


def _get_subtree_keys(context: ScoringContext, dataset: LabeledDataset) -> list[set[str]]:
    """Return the keys that count towards each column: its own and its descendants'.

    A file that has a photo with Tree but not Plants does not nest those two tags, so Tree's subtree
    does not count towards Plants.
    """
    subtrees = [
        {column.spec.key, *(context.get_subtree_keys(column.tag_id) if column.tag_id else ())}
        for column in dataset.columns
    ]
    positives, negatives = (np.equal(dataset.labels.T, label) for label in (POSITIVE, NEGATIVE))
    return [
        subtree.difference(
            *(
                other
                for other, other_positives in zip(subtrees, positives, strict=True)
                if other < subtree and (other_positives & column_negatives).any()
            )
        )
        for subtree, column_negatives in zip(subtrees, negatives, strict=True)
    ]


def _get_untrained_names(context: ScoringContext, dataset: LabeledDataset) -> list[str]:
    trained_keys = {tag.key for tag in context.model.config.tags}
    return [column.source_name for column in dataset.columns if column.spec.key not in trained_keys]


def _validate_scores_path(path: Path) -> None:
    """Raise unless `path` is new, empty or an earlier scores file. It may be a photo or labels."""
    if not path.absolute().parent.is_dir() or path.is_dir():
        raise TagwrightError(
            f"Cannot write the scores to {path}. Name a file in a folder that exists."
        )
    if path.is_file():
        with path.open("rb") as file:
            first_line = file.readline(100).strip()
        if first_line not in (b"", ",".join(SCORES_HEADER).encode()):
            raise TagwrightError(f"{path} exists and is not a scores file. Choose another name.")


def _write_scores(
    output_path: Path,
    photo_paths: list[str],
    tag_names: list[str],
    scores: NDArray[np.float64],
    assigned: NDArray[np.bool_],
) -> None:
    tag_cells = [escape_formula(name) for name in tag_names]
    with (
        replace_atomically(output_path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(SCORES_HEADER)
        for path, photo_scores, photo_assigned in zip(photo_paths, scores, assigned, strict=True):
            path_cell = escape_formula(path)
            entries = zip(tag_cells, photo_scores.tolist(), photo_assigned.tolist(), strict=True)
            # Nine digits distinguish float32 values, so the file reproduces the metrics' ranking.
            writer.writerows(
                (path_cell, tag_cell, f"{score:.9g}", int(is_assigned))
                for tag_cell, score, is_assigned in entries
            )
