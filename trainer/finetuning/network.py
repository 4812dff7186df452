"""The network that the full mode trains: the last backbone blocks and a new adapter."""

from collections.abc import Sequence
from copy import deepcopy
from typing import override

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import AdamW, Optimizer
from torch.utils.checkpoint import checkpoint

from engine.backbones.siglip_vision import SiglipVisionTower
from engine.scoring.scorer import Scorer
from engine.scoring.tag_adapter import Adapter, clamp_previous_logits
from trainer.adapters.head_training import (
    ADAM_EPSILON,
    build_parameter_groups,
    compute_adapter_loss,
)
from trainer.adapters.supervision import Supervision

#: The head is already trained, so it only follows the backbone, at this fraction of its rates.
HEAD_RATE_SCALE = 0.1
BACKBONE_LEARNING_RATE = 2e-5
#: The weight of the feature drift penalty, which preserves the scores of untrained tags.
FEATURE_DRIFT_WEIGHT = 2.0


class TunedBlocks(nn.Module):
    """The trainable blocks. In training, a frozen copy's output is appended along the batch axis.

    `gradient_checkpointing` recomputes activations in the backward pass, which saves memory and
    takes a third longer.
    """

    def __init__(self, blocks: Sequence[nn.Module], gradient_checkpointing: bool) -> None:
        super().__init__()
        self.tuned = nn.Sequential(*blocks).requires_grad_()
        self.original = deepcopy(self.tuned).requires_grad_(False)
        self._gradient_checkpointing = gradient_checkpointing

    @override
    def forward(self, tokens: Tensor) -> Tensor:
        if not self.training:
            return self.tuned(tokens)
        original = self.original(tokens)
        for block in self.tuned:
            tokens = (
                checkpoint(block, tokens, use_reentrant=False)
                if self._gradient_checkpointing
                else block(tokens)
            )
        return torch.cat([tokens, original])


class FinetuningModel:
    """`scorer` provides the adapter's base logits, and `columns` are the adapter's tags in it.

    `backbone` is modified in place. All arguments must be on one device.
    """

    def __init__(
        self,
        backbone: SiglipVisionTower,
        block_count: int,
        adapter: Adapter,
        supervision: Supervision,
        scorer: Scorer,
        columns: list[int],
        gradient_checkpointing: bool,
    ) -> None:
        self._backbone, self._adapter = backbone, adapter.requires_grad_()
        self._supervision = supervision
        self._scorer, self._columns = scorer, columns
        self._weights = dict(backbone.requires_grad_(False).named_parameters())
        all_blocks = list(backbone.blocks)
        self._tuned_blocks = TunedBlocks(all_blocks[-block_count:], gradient_checkpointing)
        backbone.blocks = nn.ModuleList([*all_blocks[:-block_count], self._tuned_blocks])
        self.network: nn.Module = nn.ModuleDict({"backbone": backbone, "adapter": adapter})

    def build_optimizer(self) -> Optimizer:
        blocks = {"params": self._tuned_blocks.tuned.parameters(), "lr": BACKBONE_LEARNING_RATE}
        head_groups = build_parameter_groups(self._adapter.head, HEAD_RATE_SCALE)
        return AdamW(
            [blocks, *(group | {"eps": ADAM_EPSILON} for group in head_groups)], weight_decay=0
        )

    def get_tuned_weights(self, extra_names: set[str]) -> dict[str, Tensor]:
        """Return the trainable backbone weights, and those in `extra_names`."""
        return {
            name: weight
            for name, weight in self._weights.items()
            if weight.requires_grad or name in extra_names
        }

    def set_training(self, training: bool) -> None:
        self.network.train(training)

    def compute_logits(self, pixels: Tensor) -> Tensor:
        """Return the adapter's logits, followed by the base logits of all the scorer's tags."""
        features = self._backbone(pixels).float()
        with _disable_autocast(features):
            base_logits = self._scorer(features)
            logits = self._adapter(features, base_logits[:, self._columns])
        return torch.cat([logits, base_logits], dim=1)

    def compute_loss(self, pixels: Tensor, targets: Tensor) -> Tensor:
        features, original = self._backbone(pixels).float().chunk(2)
        drift = 1 - functional.cosine_similarity(features, original.detach(), dim=2)
        with _disable_autocast(features):
            head, base_logits = self._adapter.head, self._scorer(features)[:, self._columns]
            base_logits = clamp_previous_logits(base_logits)
            output = head(head.encode_photos(features, base_logits))
            anchored = self._supervision.add_anchors(targets, base_logits.detach())
            head_loss = compute_adapter_loss(head, output, targets, *anchored) / len(self._columns)
        return head_loss + FEATURE_DRIFT_WEIGHT * drift.mean()


def _disable_autocast(features: Tensor) -> torch.autocast:
    """Zero-shot logits scale cosines by 60, which amplifies half-precision rounding errors."""
    return torch.autocast(features.device.type, enabled=False)
