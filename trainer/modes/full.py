"""The full mode: trains the quick mode's adapter, then tunes it and the last blocks on pixels.

The tuned backbone affects every tag, so the result is accepted or rejected as a whole.
"""

from collections.abc import Generator
from contextlib import closing
from copy import deepcopy
from dataclasses import replace
from math import cos, pi

import numpy as np
import torch
from numpy.typing import NDArray

from engine.backbones.download import fetch_backbone
from engine.backbones.factory import load_backbone
from engine.backbones.siglip_vision import PATCH_SIZE, SiglipVisionTower
from engine.errors import TagwrightError
from engine.inference.runtime import Engine
from engine.models.config import BACKBONE_FILE
from engine.models.model import Model
from engine.models.tensor_io import read_tensors
from trainer.adapters.preparation import BaseScores
from trainer.adapters.rounds import TrainingRound, build_scorer
from trainer.artifacts.model_writer import save_model
from trainer.artifacts.report import Comparison
from trainer.artifacts.verdicts import REJECTED, compute_quality
from trainer.data.image_batches import build_crop_augmentation
from trainer.data.training_set import (
    Indices,
    labels_to_targets,
    load_training_set,
    score_photos,
    split_validation,
)
from trainer.finetuning.checkpoints import Checkpoint
from trainer.finetuning.loop import LoopConfig, TrainingLoop
from trainer.finetuning.network import FinetuningModel
from trainer.metrics import NEGATIVE, POSITIVE, UNKNOWN
from trainer.modes.quick import describe_tags, fit_adapter
from trainer.recipes import QUICK_BATCH_SIZE, QUICK_EPOCHS, Recipe
from trainer.records import CurvePoint, Quality, TrainingEvent, TrainingJob

VALIDATION_FOLD_COUNT = 5
#: A GPU with less free memory uses gradient checkpointing.
LOW_MEMORY_BYTES = 8 << 30
#: Untrained tags have no labels. The starting model's logits beyond this magnitude serve as
#: pseudo-labels, which the tuned model must reproduce at this F1.
CONFIDENT_LOGIT, MIN_AGREEMENT_F1 = 1.0, 90.0
#: The number of unlabeled photos that anchor the tags with partial labels.
MAX_ANCHOR_PHOTOS = 200


def train_full(
    engine: Engine, model: Model, job: TrainingJob, recipe: Recipe
) -> Generator[TrainingEvent, None, Comparison | None]:
    resized = _resize_backbone(model, recipe.image_size)
    spec, device = resized.config.backbone, engine.device.torch_device
    data = yield from load_training_set(engine, resized, job)
    data = split_validation(data, VALIDATION_FOLD_COUNT, job.seed)
    training_round = TrainingRound.from_job(model, job, data)
    before = yield from training_round.score_baseline(engine)
    comparison = Comparison.from_baseline(data, before.numpy())
    base_model = _resize_backbone(
        training_round.get_base_model(training_round.from_scratch), recipe.image_size
    )
    scorer = yield from build_scorer(engine, base_model, job.tags)
    logits = yield from score_photos(engine, base_model, scorer, data, training_round.keys)
    quick_recipe = replace(recipe, epochs=QUICK_EPOCHS, batch_size=QUICK_BATCH_SIZE)
    base = BaseScores(base_model, scorer, logits)
    trained = yield from _drop_curve_points(
        fit_adapter(engine, training_round, base, comparison, quick_recipe)
    )
    if trained is None:
        return comparison
    adapter, supervision = trained.adapter, trained.inputs.supervision
    is_training = ~data.validation_mask
    is_labeled = (data.labels[:, trained.columns] != UNKNOWN).any(axis=1)
    anchor_count = 0 if supervision.is_complete.all() else MAX_ANCHOR_PHOTOS
    anchor_rows = np.flatnonzero(is_training & ~is_labeled)[:anchor_count]

    # A tag outside this adapter keeps its previous adapter, and is checked like any other tag.
    keys = [training_round.keys[column] for column in trained.columns]
    base_model = _resize_backbone(
        training_round.get_base_model(training_round.from_scratch & set(keys)), recipe.image_size
    )
    scorer = yield from build_scorer(engine, _copy_to_device(base_model, device), job.tags)
    published_directory = yield from fetch_backbone(engine.backbones_directory, spec)
    backbone = load_backbone(spec, published_directory, model.directory)
    assert isinstance(backbone, SiglipVisionTower)
    low_memory = device.type == "cuda" and torch.cuda.mem_get_info(device)[0] < LOW_MEMORY_BYTES
    columns = [scorer.columns[key] for key in keys]
    trainable = FinetuningModel(
        backbone.to(device),
        recipe.tuned_blocks,
        adapter.to(device),
        supervision.select(slice(None), device),
        scorer,
        columns,
        low_memory,
    )
    loop_config = LoopConfig(
        data=data,
        training_rows=np.r_[np.flatnonzero(is_training & is_labeled), anchor_rows],
        targets=labels_to_targets(data.labels[:, trained.columns]),
        evaluation_labels=data.labels[:, trained.columns],
        recipe=recipe,
        image_size=spec.size,
        augment=build_crop_augmentation(spec.size, min_area=0.8, contrast=0.2),
        optimizers=[trainable.build_optimizer()],
        lr_schedule=lambda epoch: (1 + cos(pi * epoch / recipe.epochs)) / 2,
        seed=job.seed,
        keep_best=False,
    )
    checkpoint = Checkpoint(job, data, recipe, model.config.version)
    loop = TrainingLoop(engine, trainable, loop_config, checkpoint)
    yield loop.estimate_time()
    if job.estimate_only:
        return None
    adapter_logits, base_logits = (yield from loop.run()).tensor_split([len(keys)], dim=1)
    trainable.network.cpu()

    # Training photos keep the quick stage's held-out logits: the tuned network has seen them.
    validation_rows: Indices = np.flatnonzero(data.validation_mask)
    comparison.after[np.ix_(validation_rows, trained.columns)] = adapter_logits.numpy()
    other_keys = [key for key in scorer.keys if key not in keys]
    old_scorer = yield from engine.build_scorer(model, job.tags)
    old_logits = yield from score_photos(
        engine, model, old_scorer, data, other_keys, validation_rows
    )
    new_logits = base_logits[:, [scorer.columns[key] for key in other_keys]]
    accepted, comparison.remark = _select_candidate(
        compute_quality(comparison.evaluation_labels, comparison.before),
        compute_quality(comparison.evaluation_labels, comparison.after),
        compute_agreement(old_logits.numpy(), new_logits.numpy()),
    )
    if accepted and adapter.is_active.any():
        describe_tags(trained, comparison)
        extended = _resize_backbone(
            training_round.append_adapter(adapter, recipe.head, trained.columns),
            recipe.image_size,
        )
        previously_tuned = (
            set(read_tensors(model.directory / BACKBONE_FILE)) if spec.tuned else set()
        )
        provenance = training_round.build_provenance(
            comparison.after, trained.columns[adapter.is_active.numpy()]
        )
        comparison.version = save_model(
            job, recipe, extended, provenance, trainable.get_tuned_weights(previously_tuned)
        )
    else:
        for column in trained.columns:
            comparison.verdicts[column] = REJECTED
    checkpoint.discard()
    return comparison


def _drop_curve_points[Result](
    job: Generator[TrainingEvent, None, Result],
) -> Generator[TrainingEvent, None, Result]:
    """Run `job` without its learning curve, which would be confused with that of the tuning."""
    with closing(job):
        while True:
            try:
                event = next(job)
            except StopIteration as stop:
                return stop.value
            if not isinstance(event, CurvePoint):
                yield event


def compute_agreement(old_logits: NDArray, new_logits: NDArray) -> float | None:
    """Return the F1, from 0 to 100, of `new_logits` against the confident `old_logits`."""
    labels = np.select(
        [old_logits > CONFIDENT_LOGIT, old_logits < -CONFIDENT_LOGIT], [POSITIVE, NEGATIVE], UNKNOWN
    ).astype(np.int8)
    agreement = compute_quality(labels.ravel(), new_logits.ravel())
    return agreement.f1 if agreement else None


def _select_candidate(
    before: Quality | None, after: Quality | None, agreement: float | None
) -> tuple[bool, str]:
    """Return whether the tuned model is accepted, and a remark for the report."""
    if before and after and (after.ap < before.ap or after.ap + after.f1 < before.ap + before.f1):
        return False, "The tuned model scored worse on the trained tags. Try the quick mode."
    if agreement is None:
        return True, "The photos show no other tags to check the new backbone on."
    message = f"The other tags agree with the starting model at F1 {agreement:.0f}"
    if agreement < MIN_AGREEMENT_F1:
        remedy = "Try fewer epochs or blocks, or a size nearer the model's own."
        return False, f"{message}, below the required {MIN_AGREEMENT_F1:.0f}. {remedy}"
    return True, f"{message}."


def _resize_backbone(model: Model, size: int | None) -> Model:
    """Return `model` with input size `size`, and windows scaled to cover the same image area."""
    spec = model.config.backbone
    if not spec.family.is_resizable:
        raise TagwrightError(
            "The full mode starts from a built-in model, or one trained from it. "
            "For a CNN, use the paper mode."
        )
    if size in (None, spec.size):
        return model
    if size is None or size % PATCH_SIZE:
        raise TagwrightError(f"The size must be a multiple of {PATCH_SIZE}, such as 288 or 384.")
    windows = tuple((count, max(1, round(side * size / spec.size))) for count, side in spec.windows)
    updates = {"backbone": spec.model_copy(update={"size": size, "windows": windows})}
    return replace(model, config=model.config.model_copy(update=updates))


def _copy_to_device(model: Model, device: torch.device) -> Model:
    """Return a copy on `device`, because the engine shares `model` with other requests."""
    return replace(
        model,
        head=deepcopy(model.head).to(device),
        adapters=deepcopy(model.adapters).to(device) if model.adapters else None,
        label_embeddings=replace(
            model.label_embeddings, embeddings=model.label_embeddings.embeddings.to(device)
        ),
    )
