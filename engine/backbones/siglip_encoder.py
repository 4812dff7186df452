"""The encoder block of both SigLIP towers, and the reader of their published checkpoint."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn import functional

from engine.errors import TagwrightError

HEAD_WIDTH = 64
NORM_EPSILON = 1e-6
#: The checkpoint's name for each submodule of `EncoderBlock`.
PUBLISHED_NAMES = {
    "norm1": "layer_norm1",
    "mix": "self_attn.out_proj",
    "norm2": "layer_norm2",
    "expand": "mlp.fc1",
    "contract": "mlp.fc2",
}


class EncoderBlock(nn.Module):
    """A pre-norm transformer block. Input and output are [batch, tokens, width].

    The attribute names are tensor keys of `backbone.safetensors`: `mix` is the attention's output
    projection, and `expand` and `contract` are the MLP's layers.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width, NORM_EPSILON)
        self.qkv: nn.Module = nn.Linear(width, 3 * width)
        self.attention: Callable[..., Tensor] = functional.scaled_dot_product_attention
        self.mix: nn.Module = nn.Linear(width, width)
        self.norm2 = nn.LayerNorm(width, NORM_EPSILON)
        self.expand: nn.Module = nn.Linear(width, 4 * width)
        self.activation: nn.Module = nn.GELU(approximate="tanh")
        self.contract: nn.Module = nn.Linear(4 * width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        projected = self.qkv(self.norm1(tokens)).unflatten(2, (3, -1, HEAD_WIDTH))
        attended = self.attention(*projected.permute(2, 0, 3, 1, 4))
        tokens = tokens + self.mix(attended.transpose(1, 2).flatten(2))
        return tokens + self.contract(self.activation(self.expand(self.norm2(tokens))))


class PublishedWeights:
    """The tensors of one `tower` in a SigLIP checkpoint, memory-mapped from `file`."""

    def __init__(self, file: safe_open, tower: str) -> None:
        self._file = file
        self._tower = tower

    def __getitem__(self, name: str) -> Tensor:
        return self._file.get_tensor(f"{self._tower}.{name}")

    def read_layer(self, module_name: str, published_name: str) -> dict[str, Tensor]:
        """Return the weight and bias of the layer `published_name`, keyed under `module_name`."""
        return {
            f"{module_name}.{part}": self[f"{published_name}.{part}"] for part in ("weight", "bias")
        }

    @property
    def depth(self) -> int:
        names = self._file.keys()
        return sum(
            name.startswith(self._tower) and name.endswith("layer_norm1.bias") for name in names
        )

    def read_blocks(self) -> dict[str, Tensor]:
        """Return the state dict of a `blocks` list, with the Q, K and V projections fused."""
        state: dict[str, Tensor] = {}
        for index in range(self.depth):
            module_name, published_name = f"blocks.{index}", f"encoder.layers.{index}"
            for name, published_suffix in PUBLISHED_NAMES.items():
                state |= self.read_layer(
                    f"{module_name}.{name}", f"{published_name}.{published_suffix}"
                )
            for part in ("weight", "bias"):
                projections = [
                    self[f"{published_name}.self_attn.{role}_proj.{part}"] for role in "qkv"
                ]
                state[f"{module_name}.qkv.{part}"] = torch.cat(projections)
        return state


@contextmanager
def open_published_weights(path: Path, tower: str) -> Iterator[PublishedWeights]:
    """Open the checkpoint at `path`. Raise `TagwrightError` if it is corrupt."""
    try:
        with safe_open(path, framework="pt") as checkpoint:
            yield PublishedWeights(checkpoint, tower)
    except SafetensorError as error:
        raise TagwrightError(
            f"The backbone {path} is damaged ({error}). Delete it to have it downloaded again."
        ) from error
