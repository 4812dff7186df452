"""Compares each GPU path with the CPU. A check returns its measurement, or raises."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from engine.backbones.download import get_backbone_directory
from engine.backbones.factory import Backbone, load_backbone
from engine.decoding.decoder import decode_photo
from engine.decoding.header import compute_content_hash
from engine.events import Notice
from engine.features.extractor import FeatureExtractor, dequantize_features
from engine.inference.operations import tag_photos
from engine.inference.runtime import Engine
from engine.models.config import read_config
from engine.models.registry import DEFAULT_MODEL, get_built_in_directory
from engine.nvjpeg.batch_decoder import decode_jpegs
from engine.records import PhotoRef, TagSpec
from engine.vocabulary import get_scored_tags, read_vocabulary
from trainer.records import CurvePoint, Example, Mode, RecipeOverrides, TargetTag, TrainingJob
from trainer.train import train

MODEL = get_built_in_directory(DEFAULT_MODEL)
SPEC = read_config(MODEL).backbone
CNN = "resnet18.a1_in1k"
MIN_COSINE = 0.98
#: Half precision and dropout differ between devices, so first losses agree only roughly.
MAX_LOSS_RATIO = 1.5
MAX_PIXEL_DIFFERENCE = 2.0
MODES: dict[Mode, RecipeOverrides] = {
    "quick": RecipeOverrides(),
    "full": RecipeOverrides(epochs=1),
    "paper": RecipeOverrides(backbone=CNN, image_size=64, epochs=1, batch_size=8),
}


def make_photo_refs(paths: Sequence[Path]) -> list[PhotoRef]:
    return [PhotoRef(compute_content_hash(str(path)), str(path)) for path in paths]


def collect_events(events: Iterable[object]) -> list[object]:
    """Collect `events`, and raise if a notice reports a fallback from the GPU to the CPU."""
    collected = list(events)
    for event in collected:
        if isinstance(event, Notice) and "GPU" in event.text:
            raise RuntimeError(event.text)
    return collected


def require(passed: bool, measurement: str) -> str:
    if not passed:
        raise RuntimeError(measurement)
    return measurement


def load_default_backbone(engine: Engine) -> Backbone:
    return load_backbone(SPEC, get_backbone_directory(engine.backbones_directory, SPEC))


def check_backbone(engine: Engine, photos: Sequence[PhotoRef]) -> str:
    pixels = [decode_photo(photo.path, SPEC.size).pixels for photo in photos]
    with torch.no_grad():
        batch = torch.from_numpy(np.stack(pixels)).permute(0, 3, 1, 2) / 255
        expected = load_default_backbone(engine)(batch)
    extractor = FeatureExtractor(lambda: load_default_backbone(engine), SPEC.size, engine.device)
    actual = dequantize_features(extractor.submit(pixels).result())
    collect_events(map(Notice, extractor.warnings))
    cosine = float((actual * expected).sum(dim=2).min())
    return require(cosine >= MIN_COSINE, f"minimum cosine with float32 {cosine:.4f}")


def check_scorer(engine: Engine, model_directory: Path, photos: Sequence[PhotoRef]) -> str:
    """The scorer compares itself with the CPU, and a disagreement is a notice."""
    collect_events(tag_photos(engine, model_directory, get_scored_tags(read_vocabulary()), photos))
    return f"scored on {engine.scoring_device}"


def check_nvjpeg(engine: Engine, photos: Sequence[PhotoRef]) -> str:
    results = decode_jpegs(photos, SPEC.size, engine.scoring_device)
    require(all(results), "a plain JPEG was left to the CPU")
    difference = max(
        np.abs(result.pixels.astype(int) - decode_photo(photo.path, SPEC.size).pixels).mean()
        for photo, result in zip(photos, results, strict=True)
    )
    return require(difference <= MAX_PIXEL_DIFFERENCE, f"pixels differ by {difference:.2f} of 255")


def make_training_job(head: str, temporary_directory: Path) -> TrainingJob:
    rng, examples = np.random.default_rng(0), []
    for index in range(32):
        tint = np.eye(3)[index % 2] * 150
        pixels = (rng.integers(0, 100, (8, 8, 3)) + tint).astype(np.uint8)
        Image.fromarray(pixels).resize((256, 256)).save(
            path := temporary_directory / f"{index}.png"
        )
        positive_key, negative_key = ("red", "green") if index % 2 == 0 else ("green", "red")
        examples.append(Example(make_photo_refs([path])[0], (positive_key,), (negative_key,)))
    target_tags = tuple(TargetTag(key, key) for key in ("red", "green"))
    tags = tuple(TagSpec(tag.key, (tag.key,)) for tag in target_tags)
    return TrainingJob(
        get_built_in_directory(head), temporary_directory, tags, target_tags, tuple(examples)
    )


def check_training(engine: Engine, cpu: Engine, head: str, mode: Mode, directory: Path) -> str:
    """Train on both devices, and score with the model that `engine` trained."""
    job, losses = replace(make_training_job(head, directory), mode=mode, overrides=MODES[mode]), []
    for name, current_engine in (("cpu", cpu), ("gpu", engine)):
        job = replace(job, output_directory=directory / f"{head}-{mode}-{name}")
        events = collect_events(train(current_engine, job))
        losses.append(next(event.loss for event in events if isinstance(event, CurvePoint)))
    if job.output_directory.exists():
        check_scorer(engine, job.output_directory, [example.photo for example in job.examples])
    return require(
        bool(np.isfinite(losses).all()) and max(losses) <= MAX_LOSS_RATIO * min(losses) + 0.01,
        f"first loss {losses[1]:.3f}, on the CPU {losses[0]:.3f}",
    )
