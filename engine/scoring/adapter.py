"""The stack of adapters that training adds to a frozen model, one for each training round.

Tags that no adapter covers bypass this module.
"""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.heads.adapter_head import AdapterHead
from engine.models.config import ModelConfig
from engine.models.tensor_io import read_tensors, translate_load_errors
from engine.scoring.format1_adapter import RETIRED_COLUMN, Format1Adapter
from engine.scoring.tag_adapter import UNSCORED_LOGIT as UNSCORED_LOGIT
from engine.scoring.tag_adapter import Adapter

type AnyAdapter = Adapter | Format1Adapter


def to_region_features(features: Tensor, is_convolutional: bool) -> Tensor:
    """Convert a CNN's feature map to SigLIP's layout: unit vectors, with the whole photo first."""
    if not is_convolutional:
        return features
    return functional.normalize(torch.cat([features.mean(1, keepdim=True), features], 1), dim=2)


def get_active_columns(adapter: AnyAdapter) -> list[int]:
    """Return the indices in `ModelConfig.tags` of the tags that `adapter` scores."""
    return adapter.columns[adapter.is_active].tolist()


class AdapterStack(nn.Module):
    """A model's adapters, oldest first. Each one refines the logits of those before it."""

    def __init__(self, adapters: Sequence[AnyAdapter], is_convolutional: bool) -> None:
        super().__init__()
        self.adapters = list(adapters)
        self.stored = nn.ModuleList(adapters)  # `stored` is the tensor key prefix.
        self.is_convolutional = is_convolutional

    def get_bounding_columns(self) -> set[int]:
        """Return the tags whose logits bound their descendants'. Format 1 had no such rule."""
        adapters = (adapter for adapter in self.adapters if isinstance(adapter, Adapter))
        return {column for adapter in adapters for column in get_active_columns(adapter)}

    def forward(self, features: Tensor, previous_logits: Tensor) -> Tensor:
        """Refine `previous_logits` [photos, tags], given `features` [photos, regions, width]."""
        features = to_region_features(features, self.is_convolutional)
        tag_count = previous_logits.shape[1]
        # Inactive tags are written to a spare column, which avoids a synchronization on a GPU.
        logits = functional.pad(previous_logits, (0, 1))
        for adapter in self.adapters:
            logits = logits.index_copy(
                1,
                torch.where(adapter.is_active, adapter.columns, tag_count),
                adapter(features, logits[:, adapter.columns]),
            )
        return logits[:, :tag_count]

    def compute_region_logits(self, features: Tensor, column: int) -> Tensor | None:
        """Return the logits [photos, regions] of the tag at `column`, up to an additive constant.

        Return None if no adapter localizes the tag.
        """
        features = to_region_features(features, self.is_convolutional)
        for adapter in reversed(self.adapters):
            if column in get_active_columns(adapter):
                index = adapter.columns.tolist().index(column)
                if (region_logits := adapter.compute_region_logits(features, index)) is not None:
                    # Skips the whole-photo region that `to_region_features` prepends.
                    return region_logits[:, 1 if self.is_convolutional else 0 :]
        return None


def load_adapters(path: Path, config: ModelConfig) -> AdapterStack:
    """Load the adapters at `path` for inference. Raise `TagwrightError` if they are invalid."""
    with translate_load_errors(path):
        state = read_tensors(path)
        adapters: list[AnyAdapter] = []
        with torch.device("meta"):
            while f"stored.{len(adapters)}.columns" in state:
                adapters.append(_build_adapter(state, f"stored.{len(adapters)}", config))
        stack = AdapterStack(adapters, config.backbone.family.is_convolutional)
        stack.load_state_dict(state, assign=True)
        for adapter in adapters:
            if adapter.columns.min() < RETIRED_COLUMN or adapter.columns.max() >= len(config.tags):
                raise ValueError("an adapter refers to a tag that the model does not list")
        try:
            return stack.requires_grad_(False).eval()
        except IndexError as error:
            raise ValueError("an adapter's graph refers to a node that it lacks") from error


def _build_adapter(state: dict[str, Tensor], prefix: str, config: ModelConfig) -> AnyAdapter:
    """Build an empty adapter of the format and shapes of the tensors under `prefix` in `state`."""
    is_format1 = f"{prefix}.probe.focus" in state
    settings = config.format1_adapter_head if is_format1 else config.adapter_head
    if settings is None:
        raise ValueError(f"model.json has no head settings for {prefix}")
    if is_format1:
        return Format1Adapter(settings, *state[f"{prefix}.labels"].shape)
    tag_count, width = state[f"{prefix}.head.focus"].shape
    node_count = len(state.get(f"{prefix}.head.graph.nodes", ()))
    return Adapter(AdapterHead(settings, tag_count, width, node_count))
