"""The entry point of the trainer."""

import time
from collections.abc import Generator
from dataclasses import replace

import torch

from engine.errors import TagwrightError
from engine.inference.runtime import Engine
from engine.records import TagSpec
from trainer.artifacts.report import Comparison, build_report
from trainer.modes.quick import train_quick
from trainer.recipes import build_recipe
from trainer.records import TrainingEvent, TrainingJob
lazy from trainer.modes.full import train_full
lazy from trainer.modes.paper import train_paper


def train(engine: Engine, job: TrainingJob) -> Generator[TrainingEvent]:
    """Run `job`, yielding the report last. Closing the generator early leaves no model behind.

    This seeds torch's global generator, so runs are reproducible only if they do not overlap.
    """
    start_time = time.perf_counter()
    if job.output_directory.exists():
        raise TagwrightError(
            f"{job.output_directory} already exists. Choose another name for the model."
        )
    if not job.target_tags or not job.examples:
        raise TagwrightError(
            "There is nothing to learn from. Add or reject tags on some photos, and train again."
        )
    known_keys = {tag.key for tag in job.tags}
    missing_tags = (TagSpec(tag.key, ()) for tag in job.target_tags if tag.key not in known_keys)
    job = replace(job, tags=(*job.tags, *missing_tags), seed=job.seed % 2**32)
    model = engine.load_model(job.model_directory)
    recipe = build_recipe(job, model.config)
    torch.manual_seed(job.seed)
    comparison: Comparison | None = None
    # `full` and `paper` are imported lazily: torchvision and timm load slower than `quick` runs.
    if job.mode == "full":
        comparison = yield from train_full(engine, model, job, recipe)
    elif job.mode == "paper":
        comparison = yield from train_paper(engine, model, job, recipe)
    elif not job.estimate_only:
        comparison = yield from train_quick(engine, model, job, recipe)
    if comparison:
        yield build_report(job, comparison, time.perf_counter() - start_time)
