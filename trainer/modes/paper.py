"""The paper mode: trains a CNN and a standalone head by the recipe of the head's paper.

Where a paper is silent, its authors' code is followed. T-POQ's queries each make one prediction.
GATN has lower learning rates for the backbone and the attention, weight decay, clipped gradients,
unnormalized GloVe vectors, and a random crop and flip. Its learning rate decays tenfold at 40% and
60% of the epochs, which for 50 epochs are its authors' 20 and 30. The epoch with the best
validation mAP is kept, as in T-POQ's ablations.
"""

from collections.abc import Generator, Sequence
from contextlib import nullcontext
from math import isqrt
from typing import override

import numpy as np
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import SGD, Adam, Optimizer

from engine.backbones.download import fetch_backbone
from engine.backbones.factory import Backbone, load_backbone
from engine.errors import TagwrightError
from engine.events import Notice, StatusEvent
from engine.heads.factory import Head, build_head
from engine.heads.gatn import Gatn, compute_co_occurrence_relations
from engine.heads.output import HeadOutput
from engine.inference.runtime import Engine
from engine.models.config import BackboneSpec, ModelConfig, TrainedTag
from engine.models.label_embeddings import LabelEmbeddings
from engine.models.model import Model
from engine.models.registry import DEFAULT_MODEL, get_built_in_directory
from engine.records import TagSpec, format_error
from trainer.adapters.rounds import TrainingRound
from trainer.artifacts.model_writer import save_model
from trainer.artifacts.provenance import TrainingProvenance
from trainer.artifacts.report import Comparison
from trainer.artifacts.verdicts import compute_quality, describe_trained_tag
from trainer.data.glove import read_glove_embeddings
from trainer.data.image_batches import build_affine_augmentation, build_crop_augmentation
from trainer.data.training_set import labels_to_targets, load_training_set, split_validation
from trainer.finetuning.checkpoints import Checkpoint
from trainer.finetuning.loop import LoopConfig, TrainingLoop
from trainer.losses import compute_head_loss
from trainer.metrics import NEGATIVE, POSITIVE
from trainer.recipes import Recipe
from trainer.records import TrainingEvent, TrainingJob

#: T-POQ validates on a quarter of the training photos.
VALIDATION_FOLD_COUNT = 4
MOMENTUM = 0.9
GATN_LEARNING_RATE = 0.03
GATN_BACKBONE_LR_FACTOR = 0.1
GATN_ATTENTION_LR_FACTOR = 0.001
#: The paper's "0.1 weight decay" is the decay of the learning rate.
GATN_WEIGHT_DECAY = 1e-4
GATN_LR_MILESTONES = 0.4, 0.6
#: About the length of a 300-dimensional GloVe vector, for which the learning rates were chosen.
TEXT_EMBEDDING_NORM = 6.0


class PaperNetwork(nn.Module):
    label_embeddings: Tensor

    def __init__(self, backbone: nn.Module, head: Head, label_embeddings: Tensor) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head
        self.register_buffer("label_embeddings", label_embeddings)

    @override
    def forward(self, pixels: Tensor) -> HeadOutput:
        features = self.backbone(pixels).float()
        # GATN has no normalization, so its sums over thousands of features need full precision.
        full_precision = self.head.settings.kind == "gatn"
        with torch.autocast(pixels.device.type, enabled=False) if full_precision else nullcontext():
            return self.head(features, self.head.label_branch(self.label_embeddings))


class PaperModel:
    def __init__(self, network: PaperNetwork) -> None:
        self.network: nn.Module = network
        self._head = network.head
        frozen = network.head.settings.kind == "tpoq"
        norms = (
            module for module in network.backbone.modules() if isinstance(module, nn.BatchNorm2d)
        )
        self._frozen_norms = nn.ModuleList(norms if frozen else ()).requires_grad_(False)

    def set_training(self, training: bool) -> None:
        self.network.train(training)
        self._frozen_norms.eval()

    def compute_logits(self, pixels: Tensor) -> Tensor:
        return self.network(pixels).logits

    def compute_loss(self, pixels: Tensor, targets: Tensor) -> Tensor:
        return compute_head_loss(self._head, self.network(pixels), targets)


def train_paper(
    engine: Engine, model: Model, job: TrainingJob, recipe: Recipe
) -> Generator[TrainingEvent, None, Comparison | None]:
    spec = _resolve_timm_backbone(recipe)
    data = yield from load_training_set(engine, model, job)
    data = split_validation(data, VALIDATION_FOLD_COUNT, job.seed)
    training_labels = data.labels[~data.validation_mask]
    columns = np.flatnonzero(
        (training_labels == POSITIVE).any(axis=0) & (training_labels == NEGATIVE).any(axis=0)
    )
    if not len(columns):
        raise TagwrightError(
            "The papers' recipes need photos with and without each tag. Use the quick mode, "
            "which learns from positive examples alone."
        )
    specs = {tag.key: tag for tag in job.tags}
    target_tags = [job.target_tags[column] for column in columns]
    tags = tuple(
        TrainedTag(key=tag.key, name=tag.name, prompts=specs[tag.key].prompts)
        for tag in target_tags
    )
    label_embeddings = yield from _load_label_embeddings(engine, model, job, tags)
    label_embeddings = label_embeddings.half().float()  # As stored.

    backbone = load_backbone(spec, (yield from fetch_backbone(engine.backbones_directory, spec)))
    _check_feature_map(backbone, spec)
    head = build_head(
        recipe.head, backbone.width, label_embeddings.shape[1], len(tags), residual=False
    )
    if isinstance(head, Gatn) and head.co_occurrence is not None:
        positives = torch.from_numpy(training_labels[:, columns] == POSITIVE).float()
        head.co_occurrence.copy_(compute_co_occurrence_relations(positives))
    network = PaperNetwork(backbone, head, label_embeddings).to(engine.device.torch_device)
    trainable, labels = PaperModel(network), data.labels[:, columns]
    is_gatn = recipe.head.kind == "gatn"
    augment = (
        build_crop_augmentation(spec.size, min_area=0.45)
        if is_gatn
        else build_affine_augmentation()
    )
    milestones = [fraction * recipe.epochs for fraction in GATN_LR_MILESTONES] if is_gatn else []
    loop_config = LoopConfig(
        data=data,
        training_rows=np.flatnonzero(data.labeled_mask & ~data.validation_mask),
        targets=labels_to_targets(labels),
        evaluation_labels=labels,
        recipe=recipe,
        image_size=spec.size,
        augment=augment,
        optimizers=build_optimizers(network),
        lr_schedule=lambda epoch: 0.1 ** sum(epoch >= milestone for milestone in milestones),
        seed=job.seed,
    )
    checkpoint = Checkpoint(job, data, recipe, label_embeddings.sum().item())
    loop = TrainingLoop(engine, trainable, loop_config, checkpoint)
    yield loop.estimate_time()
    if job.estimate_only:
        return None
    validation_logits = yield from loop.run()

    training_round = TrainingRound.from_job(model, job, data)
    before = yield from training_round.score_baseline(engine)
    comparison = Comparison.from_baseline(data, before.numpy())
    rows = np.flatnonzero(data.validation_mask)
    comparison.after[np.ix_(rows, columns)] = validation_logits.numpy()
    for column in columns.tolist():
        comparison.verdicts[column] = describe_trained_tag(*comparison.get_tag_scores(column))
    quality_before = compute_quality(comparison.evaluation_labels, comparison.before)
    quality_after = compute_quality(comparison.evaluation_labels, comparison.after)
    comparison.remark = "A model trained as in the papers knows only these tags."
    if quality_before and quality_after and quality_after.ap < quality_before.ap:
        comparison.remark += " This one is worse at them than the model it is compared with."
    network.cpu()
    config = ModelConfig(version="", backbone=spec, head=recipe.head, warm=False, tags=tags)
    stored_embeddings = LabelEmbeddings.from_prompts(
        label_embeddings, [tag.prompts for tag in tags]
    )
    provenance = TrainingProvenance(
        frozenset(data.photos[row].content_hash for row in loop_config.training_rows)
    )
    trained = Model(job.output_directory, config, stored_embeddings, head, None)
    comparison.version = save_model(job, recipe, trained, provenance, backbone.state_dict())
    checkpoint.discard()
    return comparison


def build_optimizers(network: PaperNetwork) -> list[Optimizer]:
    if isinstance(head := network.head, Gatn):
        groups = [
            {"params": list(module.parameters()), "lr": GATN_LEARNING_RATE * factor}
            for module, factor in (
                (network.backbone, GATN_BACKBONE_LR_FACTOR),
                (head.subgraphs, GATN_ATTENTION_LR_FACTOR),
                (head.first, 1),
                (head.second, 1),
            )
        ]
        return [SGD(groups, momentum=MOMENTUM, weight_decay=GATN_WEIGHT_DECAY)]
    return [
        SGD(network.backbone.parameters(), 1e-3, MOMENTUM),
        Adam(network.head.parameters(), 1e-4),
    ]


@torch.no_grad()
def _check_feature_map(backbone: Backbone, spec: BackboneSpec) -> None:
    """Raise `TagwrightError` unless `backbone` gives a square feature map at `spec.size`."""
    try:
        _, cell_count, width = backbone(torch.zeros(1, 3, spec.size, spec.size)).shape
        if width != backbone.width or isqrt(cell_count) ** 2 != cell_count:
            raise ValueError(f"it gives {cell_count} features of width {width}")
    except (AssertionError, IndexError, RuntimeError, ValueError) as error:
        raise TagwrightError(
            f"{spec.source} gives no feature map at size {spec.size} ({format_error(error)}). "
            "Choose another size or backbone."
        ) from error


def _resolve_timm_backbone(recipe: Recipe) -> BackboneSpec:
    name = recipe.backbone.removeprefix("timm/")
    try:
        pretrained_config = timm.models.get_pretrained_cfg(name)
    except RuntimeError:  # timm has the architecture, but no such weights for it.
        pretrained_config = None
    if not (
        pretrained_config
        and pretrained_config.hf_hub_id
        and pretrained_config.pool_size
        and recipe.image_size
    ):
        raise TagwrightError(
            f"timm has no pretrained CNN or Swin named '{name}'. "
            "Try resnet18, resnet50 or resnet101."
        )
    source = f"timm/{pretrained_config.architecture}.{pretrained_config.tag}"
    return BackboneSpec(kind="timm", source=source, size=recipe.image_size)


def _load_label_embeddings(
    engine: Engine, model: Model, job: TrainingJob, tags: Sequence[TrainedTag]
) -> Generator[StatusEvent, None, Tensor]:
    """Return GATN's Z [tags, width], or a placeholder for T-POQ, which uses none."""
    if model.config.head.kind == "tpoq":
        return torch.zeros(len(tags), 1)
    names = [tag.name.rpartition("|")[2] for tag in tags]
    if job.overrides.glove_file:
        return torch.from_numpy(read_glove_embeddings(job.overrides.glove_file, names))
    yield Notice("No GloVe file was specified, so the label embeddings are the text tower's.")
    if not model.config.warm:
        model = Model.load(get_built_in_directory(DEFAULT_MODEL))
    specs = [
        TagSpec(tag.key, tag.prompts or (name,)) for tag, name in zip(tags, names, strict=True)
    ]
    embeddings = yield from engine.embed_tags(model, specs)
    # Without centering, every pair would exceed the graph's similarity threshold.
    center = model.label_embeddings.embeddings.mean(0)
    centered = torch.stack([embeddings[tag.key] for tag in tags]) - center
    return TEXT_EMBEDDING_NORM * functional.normalize(centered, dim=1)
