"""Combines a new training round with earlier ones, so that nothing learned is lost.

A tag whose earlier examples are supplied again, as a catalog's decisions are, is retrained from
scratch: the new adapter replaces its last one. For any other tag, the new adapter is stacked.
"""

from collections.abc import Collection, Generator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from engine.events import Progress
from engine.inference.runtime import Engine
from engine.models.config import FORMAT_VERSION, HeadSettings, TrainedTag
from engine.models.model import Model
from engine.records import TagSpec
from engine.scoring.adapter import UNSCORED_LOGIT, AdapterStack, get_active_columns
from engine.scoring.scorer import Scorer
from engine.scoring.tag_adapter import Adapter
from trainer.artifacts.provenance import TrainingProvenance
from trainer.data.training_set import Indices, TrainingSet, score_photos
from trainer.metrics import POSITIVE, UNKNOWN
from trainer.records import Example, TrainingJob

#: A tag is retrained from scratch if this fraction of its last adapter's examples recur.
FROM_SCRATCH_OVERLAP = 0.5
#: The provenance keeps this many held-out logits per tag: positives, then the highest negatives.
MAX_STORED_LOGITS = 1000


@dataclass(frozen=True)
class TrainingRound:
    """`model` is the starting model, and `from_scratch` the keys whose last adapter is replaced."""

    job: TrainingJob
    data: TrainingSet
    model: Model
    provenance: TrainingProvenance
    from_scratch: frozenset[str]

    @classmethod
    def from_job(cls, model: Model, job: TrainingJob, data: TrainingSet) -> Self:
        provenance = TrainingProvenance.read(model.directory)
        content_hashes = np.array([photo.content_hash for photo in data.photos])
        # A suppressed tag has nothing to build on.
        from_scratch = _get_suppressed_keys(model) & {tag.key for tag in job.target_tags}
        for tag, tag_labels in zip(job.target_tags, data.labels.T, strict=True):
            old = provenance.held_out_logits.get(tag.key)
            repeated = old.keys() & content_hashes[tag_labels != UNKNOWN].tolist() if old else ()
            if old and len(repeated) >= FROM_SCRATCH_OVERLAP * len(old):
                from_scratch.add(tag.key)
        return cls(job, data, model, provenance, frozenset(from_scratch))

    @cached_property
    def keys(self) -> list[str]:
        return [tag.key for tag in self.job.target_tags]

    def score_baseline(self, engine: Engine) -> Generator[Progress, None, Tensor]:
        """Return the starting model's logits [photos, keys], held out for its training photos."""
        scored = {tag.key for tag in self.job.tags if tag.prompts}
        if scored.union(tag.key for tag in self.model.config.tags).isdisjoint(self.keys):
            return torch.full((len(self.data.photos), len(self.keys)), UNSCORED_LOGIT)
        scorer = yield from engine.build_scorer(self.model, self.job.tags)
        logits = (yield from score_photos(engine, self.model, scorer, self.data, self.keys)).numpy()
        rows = {photo.content_hash: row for row, photo in enumerate(self.data.photos)}
        for column, key in enumerate(self.keys):
            for content_hash, logit in self.provenance.held_out_logits.get(key, {}).items():
                if content_hash in rows:
                    logits[rows[content_hash], column] = logit
        return torch.from_numpy(logits)

    def get_base_model(self, from_scratch: Collection[str]) -> Model:
        """Return the starting model without the last adapter of each key in `from_scratch`."""
        model = self.model
        if model.adapters is None:
            return model
        adapters = deepcopy(model.adapters.adapters)
        prompts = {tag.key: tag.prompts for tag in self.job.tags}
        tags = list(model.config.tags)
        active_columns = {adapter: set(get_active_columns(adapter)) for adapter in adapters}
        for column, tag in enumerate(tags):
            tag_adapters = [adapter for adapter in adapters if column in active_columns[adapter]]
            if tag_adapters and tag.key in from_scratch:
                tag_adapters[-1].retire_column(column)
                if len(tag_adapters) == 1:
                    tags[column] = tag.model_copy(update={"prompts": prompts[tag.key]})
        adapters = [adapter for adapter in adapters if adapter.is_active.any()]
        return replace(
            model,
            config=model.config.model_copy(update={"tags": tuple(tags)}),
            adapters=AdapterStack(adapters, model.adapters.is_convolutional),
        )

    def get_adapted_keys(self) -> set[str]:
        """Return the keys that still have an adapter beneath the new one."""
        base = self.get_base_model(self.from_scratch)
        adapters = base.adapters.adapters if base.adapters else []
        columns = {column for adapter in adapters for column in get_active_columns(adapter)}
        return {base.config.tags[column].key for column in columns}

    def append_adapter(self, adapter: Adapter, settings: HeadSettings, columns: Indices) -> Model:
        """Return the model plus `adapter`, which scores the target tags at `columns`."""
        keys = [self.keys[column] for column in columns]
        active = [self.job.target_tags[column] for column in columns[adapter.is_active.numpy()]]
        base = self.get_base_model(self.from_scratch & {tag.key for tag in active})
        prompts = {tag.key: tag.prompts for tag in base.get_tags_to_score(self.job.tags)}
        tags = {tag.key: tag for tag in base.config.tags}
        tags |= {
            tag.key: TrainedTag(key=tag.key, name=tag.name, prompts=prompts[tag.key])
            for tag in active
        }
        index_by_key = {key: index for index, key in enumerate(tags)}
        # A tag that was never active may be missing from `tags`, so it must not affect the others.
        adapter.columns = torch.tensor([index_by_key.get(key, 0) for key in keys])
        adapter.exclusions[~adapter.is_active] = 0
        adapters = [*(base.adapters.adapters if base.adapters else []), adapter]
        has_format1_adapters = not all(isinstance(each, Adapter) for each in adapters)
        changes = {
            "format": FORMAT_VERSION,
            "tags": tuple(tags.values()),
            "taught": settings,
            "format1_taught": base.config.format1_adapter_head if has_format1_adapters else None,
        }
        return replace(
            base,
            config=base.config.model_copy(update=changes),
            adapters=AdapterStack(adapters, base.config.backbone.family.is_convolutional),
        )

    def build_provenance(
        self, held_out: NDArray, columns: Indices, streamed_examples: Sequence[Example] = ()
    ) -> TrainingProvenance:
        """Return the new provenance, from the trained `columns` of `held_out` [photos, keys]."""
        content_hashes = np.array([photo.content_hash for photo in self.data.photos])
        scores = dict(self.provenance.held_out_logits)
        for column in columns:
            labels, logits = self.data.labels[:, column], held_out[:, column]
            rows = np.flatnonzero((labels != UNKNOWN) & ~self.data.validation_mask)
            rows = rows[np.lexsort((-logits[rows], labels[rows] != POSITIVE))[:MAX_STORED_LOGITS]]
            pairs = zip(content_hashes[rows].tolist(), logits[rows].tolist(), strict=True)
            scores[self.job.target_tags[column].key] = dict(pairs)
        trained = content_hashes[self.data.labeled_mask & ~self.data.validation_mask].tolist()
        trained += [example.photo.content_hash for example in streamed_examples]
        return TrainingProvenance(self.provenance.content_hashes.union(trained), scores)


def _get_suppressed_keys(model: Model) -> set[str]:
    return {
        model.config.tags[column].key
        for adapter in (model.adapters.adapters if model.adapters else ())
        if isinstance(adapter, Adapter)
        for column in adapter.columns[adapter.is_active & adapter.is_suppressed].tolist()
    }


def build_scorer(
    engine: Engine, model: Model, tags: Sequence[TagSpec]
) -> Generator[Progress, None, Scorer]:
    """Build a scorer for an unsaved model, which the engine's cache would take for its parent."""
    scored = model.get_tags_to_score(tags)
    embeddings = (yield from engine.embed_tags(model, scored)) if model.config.warm else {}
    return Scorer(model, scored, embeddings)
