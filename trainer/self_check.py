"""Runs the image tower, the text tower or one training step on synthetic input, for `doctor`."""

from collections.abc import Generator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from engine.backbones.siglip_vision import PATCH_SIZE, build_region_masks
from engine.errors import TagwrightError
from engine.events import Notice, StatusEvent
from engine.features.extractor import dequantize_features
from engine.heads.adapter_head import AdapterHead
from engine.inference.runtime import Engine
from engine.models.model import Model
from engine.models.registry import DEFAULT_MODEL, get_built_in_directory
from engine.records import Component
from trainer.recipes import ADAPTER_HEADS

# Lazy, so that an import error in SciPy is attributed to the training step.
lazy from trainer.adapters.head_training import compute_adapter_loss
lazy from trainer.adapters.initialization import solve_ridge

SAMPLE_PROMPTS = (("dog",), ("sailing boat",))


def check_component(
    engine: Engine, model_directory: Path, component: Component
) -> Generator[StatusEvent]:
    """Run `component`, bypassing every cache. Raise if it fails."""
    model = engine.load_model(model_directory)
    match component:
        case "image tower":
            size = model.config.backbone.size
            extractor = yield from engine.load_extractor(model)
            images = [np.full((size, size, 3), color, np.uint8) for color in ((200, 0, 0), 255)]
            _validate_outputs(dequantize_features(extractor.submit(images).result()))
            yield from map(Notice, extractor.warnings)
        case "text tower":
            tower = yield from engine.load_text_tower(model.config.backbone)
            _validate_outputs(tower.embed_tags(SAMPLE_PROMPTS))
        case "training step":
            # A model with a CNN backbone has no windows to take the feature shape from.
            residual_model = model if model.config.warm else _load_default_model()
            _run_training_step(residual_model, engine.device.torch_device)


def _load_default_model() -> Model:
    return Model.load(get_built_in_directory(DEFAULT_MODEL))


def _validate_outputs(outputs: Tensor) -> None:
    """Raise unless `outputs`, one row for each of two different inputs, is finite and distinct."""
    if not outputs.isfinite().all():
        raise TagwrightError("The output is not finite.")
    if torch.equal(outputs[0], outputs[1]):
        raise TagwrightError("Two different inputs gave the same output.")


@torch.enable_grad()
def _run_training_step(model: Model, device: torch.device) -> None:
    """Run one optimizer step on a new head of `model`'s architecture. `model` is not modified."""
    backbone, label_embeddings = model.config.backbone, model.label_embeddings.embeddings[:2]
    tag_count, width = label_embeddings.shape
    region_count = len(build_region_masks(backbone.size // PATCH_SIZE, backbone.windows))
    settings = ADAPTER_HEADS[model.config.head.kind]
    head = AdapterHead(settings, tag_count, width, node_count=tag_count)
    if head.graph:
        head.graph.set_nodes(label_embeddings, label_embeddings @ label_embeddings.T)
    parameters = list(head.to(device).parameters())
    features = functional.normalize(torch.randn(tag_count, region_count, width), dim=2).to(device)
    targets = torch.eye(tag_count, device=device)
    inputs, weights = head.encode_photos(features, targets), torch.ones_like(targets)
    classifiers = solve_ridge(inputs.views.flatten(1), targets, weights)
    head.classifiers.detach().copy_(classifiers.view_as(head.classifiers) / 10)
    initial_values = [parameter.detach().clone() for parameter in parameters]
    loss = compute_adapter_loss(head, head(inputs), targets, targets, weights)
    loss.backward()
    torch.optim.AdamW(parameters, weight_decay=0, fused=True).step()
    if not all(tensor.isfinite().all() for tensor in (loss, *parameters)):
        raise TagwrightError("The loss or the updated weights are not finite.")
    if all(map(torch.equal, parameters, initial_values, strict=True)):
        raise TagwrightError("The optimizer step changed no weight.")
