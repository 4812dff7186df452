"""Writes the directory of a trained model atomically."""

import hashlib
import shutil
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from torch import Tensor

from engine.models.config import (
    ADAPTERS_FILE,
    BACKBONE_FILE,
    HEAD_FILE,
    LABELS_FILE,
    MODEL_FILES,
    write_config,
)
from engine.models.model import Model
from engine.models.tensor_io import write_tensors
from engine.system.temporary_files import create_staging_directory
from trainer.artifacts.provenance import TrainingProvenance
from trainer.recipes import Recipe
from trainer.records import TrainingJob


def save_model(
    job: TrainingJob,
    recipe: Recipe,
    model: Model,
    provenance: TrainingProvenance,
    backbone_weights: Mapping[str, Tensor] | None = None,
) -> str:
    """Write `model` to `job.output_directory` and return its version.

    `backbone_weights` holds the tensors that differ from the published backbone. If it is None, the
    starting model's are copied. The config contains no paths and no per-photo data.
    """
    job.output_directory.parent.mkdir(parents=True, exist_ok=True)
    with create_staging_directory(job.output_directory.parent) as directory:
        spec = model.config.backbone
        write_tensors(directory / HEAD_FILE, model.head.state_dict())
        model.label_embeddings.write(directory / LABELS_FILE)
        if model.adapters:
            write_tensors(directory / ADAPTERS_FILE, model.adapters.state_dict())
        if backbone_weights:
            write_tensors(directory / BACKBONE_FILE, backbone_weights)
            spec = spec.model_copy(update={"tuned": _hash_files(directory, [BACKBONE_FILE])})
        elif spec.tuned:
            shutil.copyfile(model.directory / BACKBONE_FILE, directory / BACKBONE_FILE)
        training = {"mode": job.mode, "seed": job.seed, "mixup": recipe.mixup}
        updates = {
            "backbone": spec,
            "training": training,
            "version": "",
            "based_on": None,
            "created": None,
        }
        config = model.config.model_copy(update=updates)
        write_config(directory, config)
        version, created = _hash_files(directory, MODEL_FILES), datetime.now(UTC)
        updates = {"version": version, "created": created.isoformat(timespec="seconds")}
        write_config(directory, config.model_copy(update=updates))
        provenance.write(directory)
        directory.rename(job.output_directory)
    return version


def _hash_files(directory: Path, names: Sequence[str]) -> str:
    digest = hashlib.sha256()
    for name in names:
        if (directory / name).exists():
            with (directory / name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]
