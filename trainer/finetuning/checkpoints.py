"""Saves the training state after each epoch, so that an interrupted job can resume."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor
from torch.optim import Optimizer

from engine.errors import TagwrightError
from engine.models.tensor_io import read_tensors, write_tensors
from engine.system.atomic_write import replace_atomically
from trainer.data.training_set import TrainingSet
from trainer.records import TrainingJob

#: Checkpoints are large, so those older than this are deleted.
MAX_AGE_SECONDS = 30 * 24 * 3600

type StateDict = dict[str, Tensor]


class Checkpoint:
    """One safetensors file, named by a hash of every input that determines the result."""

    def __init__(self, job: TrainingJob, data: TrainingSet, *settings: object) -> None:
        content_hashes = [photo.content_hash for photo in data.photos]
        digest = hashlib.sha256(
            repr((job.mode, job.seed, job.target_tags, content_hashes, settings)).encode()
        )
        digest.update(data.labels.tobytes() + data.validation_mask.tobytes())
        name = f"{digest.hexdigest()[:16]}.safetensors"
        self._file: Path | None = (
            job.checkpoint_directory / name if job.checkpoint_directory else None
        )

    def read(self) -> dict[str, StateDict]:
        """Return the saved sections, or an empty dict if the file is missing or corrupt."""
        sections: dict[str, StateDict] = {}
        if self._file:
            with suppress(TagwrightError):
                for name, tensor in read_tensors(self._file).items():
                    section, _, key = name.partition("/")
                    sections.setdefault(section, {})[key] = tensor
        return sections

    def write(self, sections: Mapping[str, StateDict]) -> None:
        if not self._file:
            return
        self._file.parent.mkdir(parents=True, exist_ok=True)
        tensors = {
            f"{section}/{name}": tensor
            for section in sections
            for name, tensor in sections[section].items()
        }
        with replace_atomically(self._file, durable=False) as temporary_file:
            write_tensors(temporary_file, tensors)

    def discard(self) -> None:
        """Delete this checkpoint, and any other that is older than `MAX_AGE_SECONDS`."""
        if not self._file:
            return
        for file in self._file.parent.glob("*"):
            with suppress(OSError):
                if file == self._file or file.stat().st_mtime < time.time() - MAX_AGE_SECONDS:
                    file.unlink()


def get_optimizer_state(optimizers: Sequence[Optimizer]) -> StateDict:
    return {
        f"{optimizer_index}.{parameter}.{name}": torch.as_tensor(value)
        for optimizer_index, optimizer in enumerate(optimizers)
        for parameter, values in optimizer.state_dict()["state"].items()
        for name, value in values.items()
    }


def restore_optimizers(optimizers: Sequence[Optimizer], state: StateDict) -> None:
    stored: list[dict[int, StateDict]] = [{} for _ in optimizers]
    for path, value in state.items():
        optimizer_index, parameter, name = path.split(".")
        stored[int(optimizer_index)].setdefault(int(parameter), {})[name] = value
    for optimizer, values in zip(optimizers, stored, strict=True):
        optimizer.load_state_dict(optimizer.state_dict() | {"state": values})
