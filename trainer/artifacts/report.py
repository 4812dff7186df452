"""Compares a trained model with its starting model on held-out photos, and builds the report."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from trainer.artifacts.verdicts import MIN_RELIABLE_LABELS, TOO_FEW, Verdict, compute_quality
from trainer.data.training_set import LabelArray, TrainingSet
from trainer.metrics import NEGATIVE, POSITIVE, UNKNOWN
from trainer.records import OUTCOME_LABELS, Example, TagResult, TrainingJob, TrainingReport

#: With fewer held-out photos, the means over tags are unstable.
MIN_RELIABLE_PHOTOS = 30
MAX_LISTED_TAGS = 8


@dataclass
class Comparison:
    """Held-out logits `before` and `after` training, with labels, each [photos, target tags].

    `version` is that of the saved model, if any. `remark` is appended to the report's summary.
    `streamed_examples` were trained on, but are not in `data`.
    """

    data: TrainingSet
    evaluation_labels: LabelArray
    before: NDArray
    after: NDArray
    verdicts: list[Verdict]
    version: str | None = None
    remark: str = ""
    streamed_examples: Sequence[Example] = ()

    @classmethod
    def from_baseline(cls, data: TrainingSet, before: NDArray) -> Self:
        """Create the initial comparison, in which each tag has the verdict `TOO_FEW`."""
        evaluation_labels = data.labels.copy()
        if data.validation_mask.any():
            evaluation_labels[~data.validation_mask] = UNKNOWN
        verdicts = [TOO_FEW] * before.shape[1]
        return cls(data, evaluation_labels, before, before.copy(), verdicts)

    def get_tag_scores(self, column: int) -> tuple[LabelArray, NDArray, NDArray]:
        """Return the evaluation labels of the tag at `column`, and its logits before and after."""
        return self.evaluation_labels[:, column], self.before[:, column], self.after[:, column]


def build_report(job: TrainingJob, comparison: Comparison, seconds: float) -> TrainingReport:
    data, version = comparison.data, comparison.version
    streamed = comparison.streamed_examples
    positive_counts = Counter(key for example in streamed for key in example.positives)
    negative_counts = Counter(key for example in streamed for key in example.negatives)
    tags = tuple(
        _build_tag_result(job, comparison, column, positive_counts, negative_counts)
        for column in range(len(job.target_tags))
    )
    before = compute_quality(comparison.evaluation_labels, comparison.before)
    after = compute_quality(comparison.evaluation_labels, comparison.after)
    measured = (comparison.evaluation_labels != UNKNOWN).any(axis=1) & data.labeled_mask
    group_count = len(set(data.groups[measured]))
    insufficient_data = group_count < MIN_RELIABLE_PHOTOS or all(tag.uncertain for tag in tags)
    photo_count = int((data.labeled_mask & ~data.validation_mask).sum()) + len(streamed)
    outcome_counts = Counter(tag.outcome for tag in tags)
    adjusted = (
        f", and adjusted {outcome_counts['adjusted']:,}" if outcome_counts["adjusted"] else ""
    )
    sentences = [
        f"Learned {outcome_counts['learned']:,} of {_format_count(len(tags), 'tag')} "
        f"from {_format_count(photo_count, 'photo')}{adjusted}."
        if version
        else "No new model was saved.",
        comparison.remark,
    ]
    headline = " ".join(filter(None, sentences))
    if before and after and (version or before != after):
        sentences.append(
            f"On held-out photos, mAP went from {before.ap:.1f} to {after.ap:.1f}, "
            f"and F1 from {before.f1:.1f} to {after.f1:.1f}."
        )
    if insufficient_data:
        sentences.append("There is too little data to tell how well it works.")
    for outcome in ("unreliable", "worse", "too-few"):
        if names := [tag.name.rpartition("|")[2] for tag in tags if tag.outcome == outcome]:
            unlisted_count = len(names) - MAX_LISTED_TAGS
            overflow = f" and {unlisted_count:,} more" if unlisted_count > 0 else ""
            listed_names = ", ".join(names[:MAX_LISTED_TAGS])
            sentences.append(f"{OUTCOME_LABELS[outcome]}: {listed_names}{overflow}.")
    summary = " ".join(filter(None, sentences))
    return TrainingReport(
        mode=job.mode,
        saved=bool(version),
        summary=summary,
        headline=headline,
        photo_count=photo_count,
        seconds=seconds,
        tags=tags,
        before=before,
        after=after,
        insufficient_data=insufficient_data,
        version=version,
    )


def _build_tag_result(
    job: TrainingJob,
    comparison: Comparison,
    column: int,
    streamed_positive_counts: Counter[str],
    streamed_negative_counts: Counter[str],
) -> TagResult:
    data, key = comparison.data, job.target_tags[column].key
    training_labels = data.labels[~data.validation_mask, column]
    labels = comparison.evaluation_labels[:, column]
    min_group_count = min(
        len(np.unique(data.groups[labels == label])) for label in (POSITIVE, NEGATIVE)
    )
    verdict = comparison.verdicts[column]
    return TagResult(
        key=key,
        name=job.target_tags[column].name,
        positive_count=int((training_labels == POSITIVE).sum()) + streamed_positive_counts[key],
        negative_count=int((training_labels == NEGATIVE).sum()) + streamed_negative_counts[key],
        outcome=verdict.outcome,
        message=verdict.message,
        before=compute_quality(labels, comparison.before[:, column]),
        after=compute_quality(labels, comparison.after[:, column]),
        uncertain=min_group_count < MIN_RELIABLE_LABELS,
    )


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
