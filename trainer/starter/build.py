"""Builds one built-in model: its label embeddings, its head and its calibration."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from engine.decoding.header import compute_content_hash
from engine.errors import TagwrightError
from engine.events import run_job
from engine.features.pipeline import FeatureBatch
from engine.inference.runtime import Engine
from engine.models.config import (
    HEAD_FILE,
    BackboneSpec,
    GatnSettings,
    HeadSettings,
    ModelConfig,
    TpoqSettings,
    write_config,
)
from engine.models.label_embeddings import LabelEmbeddings
from engine.models.model import Model
from engine.models.registry import get_built_in_directory, get_built_in_labels_path
from engine.models.tensor_io import write_tensors
from engine.records import DecodeFailure, PhotoRef, TagSpec
from engine.scoring.base_classifier import BLANK_COUNT, BaseClassifier
from trainer.starter.calibration import cross_validate, fit_calibration, raise_threshold
from trainer.starter.dataset import StarterDataset
from trainer.starter.head_trainer import train_head

SIGLIP_224, SIGLIP_384 = "google/siglip2-base-patch16-224", "google/siglip2-base-patch16-384"
#: Keyed by the model name's suffix. 26 regions take 20 KB of cache per photo, and 65 take 50 KB.
BACKBONES = {
    "": BackboneSpec(kind="siglip", source=SIGLIP_224, size=224, windows=((5, 3),)),
    "fast": BackboneSpec(kind="siglip", source=SIGLIP_224, size=176, windows=((5, 3),)),
    "accurate": BackboneSpec(kind="siglip", source=SIGLIP_384, size=384, windows=((8, 3),)),
}
HEADS: dict[str, HeadSettings] = {
    "tpoq": TpoqSettings(width=128, attention_heads=4),
    "gatn": GatnSettings(attention_width=16, hidden_width=128),
}
#: The loss weight of human labels, which are complete and more reliable than model labels.
HUMAN_LABEL_WEIGHT = 3.0


def build_untrained_model(engine: Engine, name: str, tags: Sequence[TagSpec]) -> Model:
    """Build the model `name` with a new head. Only new prompts are embedded by the text tower."""
    kind, _, variant = name.partition("-")
    config = ModelConfig(version=name, backbone=BACKBONES[variant], head=HEADS[kind])
    labels_path = get_built_in_labels_path(config.backbone.source)
    label_embeddings = (
        LabelEmbeddings.read(labels_path)
        if labels_path.exists()
        else LabelEmbeddings.from_prompts(torch.empty(0, 0), [])
    )
    head = BaseClassifier(config.head, 768)
    model = Model(get_built_in_directory(name), config, label_embeddings, head, None)
    embeddings = torch.stack(list(run_job(engine.embed_tags(model, tags)).values()))
    label_embeddings = LabelEmbeddings.from_prompts(embeddings, [tag.prompts for tag in tags])
    return Model(model.directory, config, label_embeddings, head, None)


def extract_features(engine: Engine, model: Model, paths: Sequence[Path]) -> Tensor:
    rows: dict[int, Tensor] = {}
    photos = [PhotoRef(compute_content_hash(str(path)), str(path)) for path in paths]
    for event in engine.extract_features(model, photos):
        if isinstance(event, DecodeFailure):
            raise TagwrightError(f"{paths[event.index]}: {event.error_message}")
        if isinstance(event, FeatureBatch):
            rows |= zip(event.indices, event.features, strict=True)
    return torch.stack([rows[index] for index in range(len(paths))])


def extract_view_features(engine: Engine, model: Model, photos: StarterDataset) -> Tensor:
    """Return features [photos, views, regions, width]."""
    return torch.stack([extract_features(engine, model, paths) for paths in photos.views], dim=1)


def compute_tag_weights(photos: StarterDataset) -> Tensor:
    return torch.where(photos.human_labeled, HUMAN_LABEL_WEIGHT, 1.0)


def build_starter(
    engine: Engine, name: str, tags: Sequence[TagSpec], photos: StarterDataset, seed: int
) -> Tensor:
    """Write the model to `resources/`, and return its cross-validated logits [photos, tags].

    The calibration is fitted on those logits.
    """
    model = build_untrained_model(engine, name, tags)
    settings, reference = model.config.head, model.label_embeddings.embeddings
    views, weights = extract_view_features(engine, model, photos), compute_tag_weights(photos)
    held_out = cross_validate(settings, views, photos.targets, weights, tags, reference, seed)
    classifier = train_head(settings, views, photos.targets, weights, reference, seed)
    classifier.calibration = calibration = fit_calibration(held_out, seed)
    raise_threshold(calibration, held_out, photos.targets)
    classifier.blanks = views[-BLANK_COUNT:, 0, 0]

    labels_file = get_built_in_labels_path(model.config.backbone.source)
    for directory in (model.directory, labels_file.parent):
        directory.mkdir(parents=True, exist_ok=True)
    model.label_embeddings.write(labels_file)
    write_tensors(
        model.directory / HEAD_FILE,
        {key: tensor.half() for key, tensor in classifier.state_dict().items()},
    )
    digest = hashlib.sha256((model.directory / HEAD_FILE).read_bytes() + labels_file.read_bytes())
    version = f"{name}-{digest.hexdigest()[:12]}"
    write_config(model.directory, model.config.model_copy(update={"version": version}))
    return held_out.compute_logits(calibration)
