"""A model directory loaded into memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from engine.heads.factory import Head, build_head
from engine.models.config import (
    ADAPTERS_FILE,
    HEAD_FILE,
    LABELS_FILE,
    ModelConfig,
    read_config,
)
from engine.models.label_embeddings import LabelEmbeddings
from engine.models.registry import get_built_in_labels_path
from engine.models.tensor_io import read_tensors, translate_load_errors
from engine.records import TagSpec
from engine.scoring.adapter import AdapterStack, load_adapters
from engine.scoring.base_classifier import BaseClassifier


@dataclass(frozen=True)
class Model:
    """`head` is a `BaseClassifier` if `config.warm`, and otherwise a standalone head."""

    directory: Path
    config: ModelConfig
    label_embeddings: LabelEmbeddings
    head: BaseClassifier | Head
    adapters: AdapterStack | None

    @classmethod
    def load(cls, directory: Path) -> Model:
        """Load `directory` on the CPU in float32. The backbone is loaded separately, on demand."""
        config = read_config(directory)
        label_embeddings = LabelEmbeddings.read(_find_labels_path(directory, config))
        tag_count, label_width = label_embeddings.embeddings.shape
        with translate_load_errors(directory / HEAD_FILE):
            state = read_tensors(directory / HEAD_FILE)
            head: BaseClassifier | Head
            # On the meta device nothing is allocated until the file's own tensors are assigned.
            with torch.device("meta"):
                if config.warm:
                    head = BaseClassifier(config.head, label_width)
                else:
                    if config.head.kind == "gatn":
                        feature_width = len(state["second.weight"])
                    else:
                        feature_width = state["projection.weight"].shape[1]
                    head = build_head(
                        config.head, feature_width, label_width, tag_count, residual=False
                    )
            head.load_state_dict(state, assign=True)
        adapters = load_adapters(directory / ADAPTERS_FILE, config) if config.taught else None
        return cls(directory, config, label_embeddings, head.eval().requires_grad_(False), adapters)

    def get_tags_to_score(self, tags: Sequence[TagSpec]) -> list[TagSpec]:
        """Return `tags`, then the other trained tags. Trained tags use their stored prompts."""
        tags_by_key = {tag.key: tag for tag in tags}
        for trained_tag in self.config.tags:
            tags_by_key[trained_tag.key] = replace(
                tags_by_key.get(trained_tag.key, TagSpec(trained_tag.key, ())),
                prompts=trained_tag.prompts,
            )
        return list(tags_by_key.values())


def _find_labels_path(directory: Path, config: ModelConfig) -> Path:
    """Return the model's own label embeddings file, or else the shared built-in one."""
    path = directory / LABELS_FILE
    return path if path.exists() else get_built_in_labels_path(config.backbone.source)
