"""SigLIP 2's vision tower, with attention pooling over the whole image and over windows."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.backbones.siglip_encoder import (
    HEAD_WIDTH,
    NORM_EPSILON,
    EncoderBlock,
    open_published_weights,
)

PATCH_SIZE = 16
#: The pooling query concentrates on a few patches that summarize the whole image. Scaling down its
#: logits within a window makes the window represent its own content, which gains about half a point
#: of mAP.
WINDOW_LOGIT_SCALE = 0.4


def build_region_masks(grid_side: int, windows: Sequence[tuple[int, int]]) -> Tensor:
    """Return each region's patch mask, [regions, grid_side ** 2]. Region 0 is the whole image.

    `windows` is as in `BackboneSpec`.
    """
    masks = [torch.ones(1, grid_side * grid_side, dtype=torch.bool, device="cpu")]
    cells = torch.arange(grid_side, device="cpu")
    for count, side in windows:
        starts = (
            torch.linspace(0, max(grid_side - side, 0), count, device="cpu").round().unsqueeze(1)
        )
        band = (cells >= starts) & (cells < starts + side)
        masks.append((band[:, None, :, None] & band[None, :, None, :]).reshape(count * count, -1))
    return torch.cat(masks)


class RegionPool(nn.Module):
    """SigLIP's attention pooling, with its single query masked to each region.

    The attribute names are tensor keys: `attend` gives the attention logits, `mix` is the output
    projection, and `expand` and `contract` are the MLP's layers.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attend = nn.Linear(width, width // HEAD_WIDTH, bias=False)
        self.value = nn.Linear(width, width)
        self.mix = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width, NORM_EPSILON)
        self.expand = nn.Linear(width, 4 * width)
        self.contract = nn.Linear(4 * width, width)

    def forward(self, tokens: Tensor, masks: Tensor) -> Tensor:
        """Pool `tokens` [photos, patches, C] with `masks` [regions, patches] to [photos, regions,
        C].
        """
        attention = self.attend(tokens).transpose(1, 2).unsqueeze(2)
        logit_scales = attention.new_full((len(masks), 1), WINDOW_LOGIT_SCALE)
        logit_scales[0] = 1
        attention = torch.where(masks, attention * logit_scales, -torch.inf).softmax(dim=3)
        values = self.value(tokens).unflatten(2, (-1, HEAD_WIDTH)).transpose(1, 2)
        pooled = self.mix((attention @ values).transpose(1, 2).flatten(2))
        hidden = functional.gelu(self.expand(self.norm(pooled)), approximate="tanh")
        return pooled + self.contract(hidden)


class SiglipVisionTower(nn.Module):
    """Maps pixels [photos, 3, size, size] in [0, 1] to unit vectors [photos, regions, width]."""

    masks: Tensor

    def __init__(
        self, size: int, windows: Sequence[tuple[int, int]], width: int = 768, depth: int = 12
    ) -> None:
        super().__init__()
        self.width = width
        self.patches = nn.Linear(3 * PATCH_SIZE * PATCH_SIZE, width)
        self.positions = nn.Parameter(torch.zeros((size // PATCH_SIZE) ** 2, width))
        self.blocks = nn.ModuleList(EncoderBlock(width) for _ in range(depth))
        self.norm = nn.LayerNorm(width, NORM_EPSILON)
        self.pool = RegionPool(width)
        self.register_buffer(
            "masks", build_region_masks(size // PATCH_SIZE, windows), persistent=False
        )

    def forward(self, pixels: Tensor) -> Tensor:
        centered = (pixels * 2 - 1).to(self.positions.dtype)
        patches = functional.pixel_unshuffle(centered, PATCH_SIZE).flatten(2).transpose(1, 2)
        tokens = self.patches(patches) + self.positions
        for block in self.blocks:
            tokens = block(tokens)
        return functional.normalize(self.pool(self.norm(tokens), self.masks).float(), dim=2)


def load_siglip(path: Path, size: int, windows: Sequence[tuple[int, int]]) -> SiglipVisionTower:
    """Load the checkpoint at `path`, with its position embeddings interpolated for `size`."""
    with open_published_weights(path, "vision_model") as weights:
        state = weights.read_blocks()
        state |= weights.read_layer("patches", "embeddings.patch_embedding")
        state |= weights.read_layer("norm", "post_layernorm")
        state |= weights.read_layer("pool.mix", "head.attention.out_proj")
        state |= weights.read_layer("pool.norm", "head.layernorm")
        state |= weights.read_layer("pool.expand", "head.mlp.fc1")
        state |= weights.read_layer("pool.contract", "head.mlp.fc2")
        state["patches.weight"] = state["patches.weight"].flatten(1)
        state["positions"] = _resize_positions(
            weights["embeddings.position_embedding.weight"], size
        )
        input_weight = weights["head.attention.in_proj_weight"]
        query_weight, key_weight, state["pool.value.weight"] = input_weight.chunk(3)
        query_bias, _, state["pool.value.bias"] = weights["head.attention.in_proj_bias"].chunk(3)
        # The query is a constant, so it folds into the keys' weights. Their bias cancels out.
        query = (query_weight @ weights["head.probe"].flatten() + query_bias) * HEAD_WIDTH**-0.5
        folded = query.unsqueeze(1) * key_weight
        state["pool.attend.weight"] = folded.unflatten(0, (-1, HEAD_WIDTH)).sum(dim=1)
        with torch.device("meta"):
            tower = SiglipVisionTower(size, windows, len(query), weights.depth)
    tower.load_state_dict(state, assign=True)
    return tower


def _resize_positions(positions: Tensor, size: int) -> Tensor:
    side = round(len(positions) ** 0.5)
    grid = positions.T.reshape(1, -1, side, side)
    # Antialiasing would blur adjacent positions, which costs nearly three points of mAP.
    grid = functional.interpolate(grid, size // PATCH_SIZE, mode="bicubic")
    return grid.flatten(2)[0].T.contiguous()
