"""The training loop on pixels, for `full` and `paper`.

It provides mixed precision, gradient accumulation, per-epoch validation and checkpointing.
"""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from math import ceil
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from engine.errors import TagwrightError
from engine.events import Notice, Phase, Progress
from engine.inference.devices import is_out_of_memory
from engine.inference.runtime import Engine
from trainer.data.image_batches import Augmentation, iter_image_batches
from trainer.data.training_set import Indices, LabelArray, TrainingSet
from trainer.finetuning.checkpoints import (
    Checkpoint,
    StateDict,
    get_optimizer_state,
    restore_optimizers,
)
from trainer.metrics import compute_mean_average_precision
from trainer.mixup import apply_mixup
from trainer.recipes import Recipe
from trainer.records import CurvePoint, TimeEstimate, TrainingEvent

#: A CPU raises no recoverable out-of-memory error, so its micro-batches are capped instead.
MAX_CPU_MICRO_BATCH_PIXELS = 16 * 224 * 224
MAX_GRADIENT_NORM = 10.0
TIMING_SAMPLE_SIZE = 8


class TrainableModel(Protocol):
    """The model that the loop trains. `network` contains every module that it runs."""

    network: nn.Module

    def compute_logits(self, pixels: Tensor) -> Tensor:
        """Return logits [photos, tags], with the target tags first."""

    def compute_loss(self, pixels: Tensor, targets: Tensor) -> Tensor: ...

    def set_training(self, training: bool) -> None: ...


@dataclass(frozen=True)
class LoopConfig:
    """`targets` and `evaluation_labels` are [photos, tags].

    `lr_schedule` maps an epoch to a learning rate multiplier. With `keep_best`, the result is the
    epoch with the best validation mAP, and otherwise the last one.
    """

    data: TrainingSet
    training_rows: Indices
    targets: Tensor
    evaluation_labels: LabelArray
    recipe: Recipe
    image_size: int
    augment: Augmentation
    optimizers: Sequence[Optimizer]
    lr_schedule: Callable[[int], float]
    seed: int
    keep_best: bool = True


class TrainingLoop:
    """Trains `model` as `config` specifies, resuming from `checkpoint` if it exists."""

    def __init__(
        self, engine: Engine, model: TrainableModel, config: LoopConfig, checkpoint: Checkpoint
    ) -> None:
        self._engine, self._model, self._config = engine, model, config
        self._checkpoint = checkpoint
        self._validation_rows = np.flatnonzero(config.data.validation_mask)
        device = engine.device
        self._device_type = device.torch_device.type
        mixed_precision = self._device_type != "mps" and device.dtype != torch.float32
        self._autocast = lambda: torch.autocast(
            self._device_type, device.dtype, enabled=mixed_precision
        )
        self._scaler = torch.amp.GradScaler(
            enabled=mixed_precision and device.dtype == torch.float16
        )
        self._micro_batch_size = config.recipe.batch_size
        if self._device_type == "cpu":
            self._micro_batch_size = max(
                2, min(self._micro_batch_size, MAX_CPU_MICRO_BATCH_PIXELS // config.image_size**2)
            )
        self._base_learning_rates = [
            group["lr"] for optimizer in config.optimizers for group in optimizer.param_groups
        ]
        self._curve: list[list[float]] = []
        self._best_state: StateDict = {}
        if stored := checkpoint.read():
            model.network.load_state_dict(stored["network"], strict=False)
            restore_optimizers(config.optimizers, stored["optimizers"])
            self._curve, self._best_state = stored["progress"]["curve"].tolist(), stored["best"]

    def estimate_time(self) -> TimeEstimate:
        """Extrapolate the remaining time from a small batch, run twice to exclude warm-up."""
        config, state = self._config, self._copy_state()
        sample_size = TIMING_SAMPLE_SIZE if self._device_type == "cpu" else config.recipe.batch_size
        rows = config.training_rows[:sample_size]
        for _ in range(2):
            start_time = time.perf_counter()
            [(_, pixels)] = iter_image_batches(self._engine, config.data, [rows], config.image_size)
            self._model.set_training(True)
            self._accumulate_gradients(
                self._augment_batch(pixels), config.targets[rows].to(pixels.device)
            )
            midpoint_time = time.perf_counter()
            self._predict_logits(pixels)
            training_seconds = midpoint_time - start_time
            inference_seconds = time.perf_counter() - midpoint_time
        self._model.network.load_state_dict(state, strict=False)
        epoch_seconds = (
            training_seconds * len(config.training_rows)
            + inference_seconds * len(self._validation_rows)
        ) / len(rows)
        completed, epochs = len(self._curve), config.recipe.epochs
        return TimeEstimate(
            seconds=epoch_seconds * (epochs - completed),
            epochs=epochs,
            seconds_per_photo=inference_seconds / len(rows),
            resumed_epochs=completed,
        )

    def run(self) -> Generator[TrainingEvent, None, Tensor]:
        """Train, restore the kept epoch's weights, and return their validation logits."""
        config = self._config
        if self._curve:
            yield Notice(f"Resuming after epoch {len(self._curve)} of an interrupted run.")
        yield from map(self._get_curve_point, range(len(self._curve)))
        for epoch in range(len(self._curve), config.recipe.epochs):
            loss = yield from self._train_epoch(epoch)
            logits = yield from self._run_validation()
            labels = config.evaluation_labels[self._validation_rows]
            mean_ap = np.float32(
                compute_mean_average_precision(labels, logits[:, : labels.shape[1]])
            )
            state = self._copy_state()
            if not config.keep_best or not any(
                mean_ap < earlier_ap for _, earlier_ap in self._curve
            ):
                self._best_state = {name: tensor.clone() for name, tensor in state.items()}
            self._curve.append([loss, float(np.nan_to_num(mean_ap))])
            self._checkpoint.write(
                {
                    "network": state,
                    "best": self._best_state,
                    "optimizers": get_optimizer_state(config.optimizers),
                    "progress": {"curve": torch.tensor(self._curve)},
                }
            )
            yield self._get_curve_point(epoch)
        self._model.network.load_state_dict(self._best_state, strict=False)
        return (yield from self._run_validation())

    def _get_curve_point(self, epoch: int) -> CurvePoint:
        loss, mean_ap = self._curve[epoch]
        return CurvePoint(epoch + 1, self._config.recipe.epochs, loss, 100 * mean_ap)

    def _copy_state(self) -> StateDict:
        """Return a CPU copy of the trainable parameters and the buffers."""
        network = self._model.network
        frozen = {
            name
            for name, parameter in network.named_parameters(remove_duplicate=False)
            if not parameter.requires_grad
        }
        state = network.state_dict()
        return {name: state[name].to("cpu", copy=True) for name in state.keys() - frozen}

    def _train_epoch(self, epoch: int) -> Generator[Progress, None, float]:
        config = self._config
        # Per-epoch seeds make a resumed run identical to an uninterrupted one.
        rng = np.random.default_rng([config.seed, epoch])
        torch.manual_seed(rng.integers(2**63))
        groups = (group for optimizer in config.optimizers for group in optimizer.param_groups)
        for group, learning_rate in zip(groups, self._base_learning_rates, strict=True):
            group["lr"] = learning_rate * config.lr_schedule(epoch)
        photo_count = len(config.training_rows)
        batches = np.array_split(
            rng.permutation(config.training_rows), ceil(photo_count / config.recipe.batch_size)
        )
        losses, completed = [], epoch * photo_count
        self._model.set_training(True)
        loader = iter_image_batches(self._engine, config.data, batches, config.image_size)
        with closing(loader):
            for rows, pixels in loader:
                yield Progress(
                    Phase.TRAINING, "Training", completed, photo_count * config.recipe.epochs
                )
                targets = config.targets[rows].to(pixels.device)
                (pixels,), targets = apply_mixup(
                    config.recipe.mixup, [self._augment_batch(pixels)], targets, epoch, rng
                )
                losses.append(self._accumulate_gradients(pixels, targets))
                self._step_optimizers()
                completed += len(rows)
        finite = [loss for loss in losses if np.isfinite(loss)]
        if len(finite) <= len(losses) // 2:
            raise TagwrightError("Training diverged. Try another seed, or a larger batch.")
        return float(np.mean(finite))

    def _augment_batch(self, pixels: Tensor) -> Tensor:
        return torch.stack([self._config.augment(photo) for photo in pixels])

    def _accumulate_gradients(self, pixels: Tensor, targets: Tensor) -> float:
        """Accumulate the gradients of an already mixed batch, and return its loss.

        On an out-of-memory error, halve the micro-batch size and retry.
        """
        while True:
            self._model.network.zero_grad()
            total_loss, micro_batch_count = 0.0, ceil(len(pixels) / self._micro_batch_size)
            try:
                for micro_pixels, micro_targets in zip(
                    pixels.tensor_split(micro_batch_count),
                    targets.tensor_split(micro_batch_count),
                    strict=True,
                ):
                    with self._autocast():
                        loss = self._model.compute_loss(micro_pixels, micro_targets)
                        loss = loss * len(micro_pixels) / len(pixels)
                    self._scaler.scale(loss).backward()
                    total_loss += loss.item()
                return total_loss
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if self._micro_batch_size == 1:
                    raise TagwrightError(
                        "Out of GPU memory at a batch size of 1. Use a smaller size, or the CPU."
                    ) from error
                self._micro_batch_size //= 2

    def _step_optimizers(self) -> None:
        for optimizer in self._config.optimizers:
            self._scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(self._model.network.parameters(), MAX_GRADIENT_NORM)
        for optimizer in self._config.optimizers:
            self._scaler.step(optimizer)
        self._scaler.update()

    def _run_validation(self) -> Generator[Progress, None, Tensor]:
        config = self._config
        parts: list[Tensor] = []
        batches = np.array_split(
            self._validation_rows, ceil(len(self._validation_rows) / self._micro_batch_size)
        )
        loader = iter_image_batches(self._engine, config.data, batches, config.image_size)
        with closing(loader):
            for _, pixels in loader:
                yield Progress(
                    Phase.VALIDATING, "Validating", sum(map(len, parts)), len(self._validation_rows)
                )
                parts.append(self._predict_logits(pixels))
        return torch.cat(parts)

    @torch.no_grad()
    def _predict_logits(self, pixels: Tensor) -> Tensor:
        self._model.set_training(False)
        with self._autocast():
            parts = [
                self._model.compute_logits(part) for part in pixels.split(self._micro_batch_size)
            ]
        return torch.cat(parts).float().cpu()
