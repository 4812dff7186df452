"""Turns batches of features into each photo's top suggestions, on a CUDA GPU or the CPU."""

import threading
from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

import torch
from torch import Tensor

from engine.features.extractor import dequantize_features
from engine.features.pipeline import FeatureBatch
from engine.features.video_pipeline import VideoFeatures
from engine.inference.devices import CPU, check_agreement, format_fallback
from engine.records import MAX_SUGGESTIONS, MIN_STRICTNESS, TaggingResult, format_error
from engine.scoring.scene_pooling import pool_scene_confidences
from engine.scoring.scorer import Scorer
from engine.video.records import ScoredScene

#: The allowed relative error of confidences. Both devices score in float32.
CONFIDENCE_TOLERANCE = 2e-3


class TopConfidences(NamedTuple):
    """`values` and `columns` are [photos, suggestions], and `reported` is [photos, keys]."""

    values: Tensor
    columns: Tensor
    reported: Tensor


def select_top_confidences(logits: Tensor, reported_columns: list[int]) -> TopConfidences:
    """Reduce `logits` [photos, tags] on their own device."""
    confidences = logits.sigmoid()
    values, columns = confidences.topk(min(MAX_SUGGESTIONS, confidences.shape[1]))
    return TopConfidences(values, columns, confidences[:, reported_columns])


class BatchScorer:
    """Runs a copy of the CPU's `scorer` on `device`. Thread-safe.

    A GPU receives the int8 features as they are cached, and returns only `TopConfidences`. If it
    fails, or disagrees with the CPU on its first batch, the CPU takes over and a message is added
    to `warnings`.
    """

    def __init__(self, scorer: Scorer, device: torch.device) -> None:
        self.scorer = scorer
        self.device = device
        self.warnings: list[str] = []
        self._verified_scorer: Scorer | None = None
        self._lock = threading.Lock()

    @torch.inference_mode()
    def score_batch(self, batch: FeatureBatch, reported_keys: Sequence[str]) -> list[TaggingResult]:
        top = self._compute_top(batch, [self.scorer.columns[key] for key in reported_keys])
        results = []
        for index, suggestions, reported in zip(
            batch.indices, self._build_suggestions(top), top.reported.tolist(), strict=True
        ):
            decoded = batch.decoded.get(index)
            results.append(
                TaggingResult(
                    index=index,
                    suggestions=suggestions,
                    reported_confidences=tuple(reported),
                    thumbnail=decoded.thumbnail if decoded else None,
                    perceptual_hash=decoded.perceptual_hash if decoded else None,
                    analyses=decoded.analyses if decoded else {},
                )
            )
        return results

    @torch.inference_mode()
    def score_video(self, video: VideoFeatures, reported_keys: Sequence[str]) -> TaggingResult:
        batch = FeatureBatch(list(range(len(video.scenes))), video.quantized)
        top = self._compute_top(batch, list(range(len(self.scorer.keys))))
        pooled = pool_scene_confidences(top.reported).tolist()
        scene_suggestions = self._build_suggestions(top)
        columns = self.scorer.columns
        return TaggingResult(
            index=video.index,
            suggestions={
                key: pooled[columns[key]]
                for suggestions in scene_suggestions
                for key in suggestions
                if pooled[columns[key]] >= MIN_STRICTNESS
            },
            reported_confidences=tuple(pooled[columns[key]] for key in reported_keys),
            thumbnail=video.poster.thumbnail if video.poster else None,
            perceptual_hash=video.poster.perceptual_hash if video.poster else None,
            scenes=tuple(
                ScoredScene(scene.start_ms, scene.end_ms, suggestions)
                for scene, suggestions in zip(video.scenes, scene_suggestions, strict=True)
            ),
        )

    def _build_suggestions(self, top: TopConfidences) -> list[dict[str, float]]:
        """Return, for each photo, the confidences that reach `MIN_STRICTNESS`, by key."""
        keys, counts = self.scorer.keys, (top.values >= MIN_STRICTNESS).sum(dim=1).tolist()
        return [
            {keys[columns[rank]]: confidences[rank] for rank in range(count)}
            for count, confidences, columns in zip(
                counts, top.values.tolist(), top.columns.tolist(), strict=True
            )
        ]

    def _compute_top(self, batch: FeatureBatch, reported_columns: list[int]) -> TopConfidences:
        if (device := self.device) != CPU:
            try:
                with self._lock:
                    scorer = self._verified_scorer or self._load_on_device(batch, device)
                return _run_on_device(scorer, batch, reported_columns, device)
            except (RuntimeError, AssertionError) as error:  # torch asserts when it lacks CUDA.
                with self._lock:
                    if self.device != CPU:
                        self.warnings.append(format_fallback("Scoring", format_error(error)))
                    self.device, self._verified_scorer = CPU, None
        return select_top_confidences(self.scorer(batch.features), reported_columns)

    def _load_on_device(self, batch: FeatureBatch, device: torch.device) -> Scorer:
        """Copy the scorer to `device`. Raise if its result for `batch` is not the CPU's."""
        scorer = deepcopy(self.scorer).to(device)
        all_columns = list(range(len(scorer.keys)))
        actual = _run_on_device(scorer, batch, all_columns, device)
        expected = select_top_confidences(self.scorer(batch.features), all_columns)
        check_agreement(actual.reported, expected.reported, CONFIDENCE_TOLERANCE)
        # Tied tags may come in any order, so the columns are compared through their confidences.
        for values in (actual.values, expected.reported.gather(1, actual.columns)):
            check_agreement(values, expected.values, CONFIDENCE_TOLERANCE)
        self._verified_scorer = scorer
        return scorer


def _run_on_device(
    scorer: Scorer, batch: FeatureBatch, reported_columns: list[int], device: torch.device
) -> TopConfidences:
    logits = scorer(dequantize_features(batch.quantized, device))
    top = TopConfidences(*map(Tensor.cpu, select_top_confidences(logits, reported_columns)))
    if top.values.isnan().any():
        raise RuntimeError("the confidences are not finite")
    return top
