"""A SigLIP checkpoint with random weights, in the published layout."""

import math
from pathlib import Path

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models
from torch import Tensor

from engine.backbones.families import TOKENIZER_FILE, WEIGHTS_FILE
from engine.backbones.siglip_vision import PATCH_SIZE

VOCABULARY_SIZE, TEXT_LENGTH = 128, 64


def create_random_siglip(width: int, depth: int, size: int) -> dict[str, Tensor]:
    """Sample weights from torch's global generator. The text tower has one block."""
    tensors = {}

    def add_layer(name: str, outputs: int, *inputs: int) -> None:
        weight = torch.randn(outputs, *inputs) / math.prod(inputs) ** 0.5
        tensors[f"{name}.weight"] = weight if inputs else 1 + weight / 10
        tensors[f"{name}.bias"] = torch.randn(outputs) / 50

    def add_feed_forward(name: str) -> None:
        add_layer(f"{name}.mlp.fc1", 4 * width, width)
        add_layer(f"{name}.mlp.fc2", width, 4 * width)

    towers = ("vision_model", (size // PATCH_SIZE) ** 2, depth), ("text_model", TEXT_LENGTH, 1)
    for tower, length, blocks in towers:
        tensors[f"{tower}.embeddings.position_embedding.weight"] = torch.randn(length, width) / 20
        for block in (f"{tower}.encoder.layers.{index}" for index in range(blocks)):
            for part in ("q", "k", "v", "out"):
                add_layer(f"{block}.self_attn.{part}_proj", width, width)
            add_layer(f"{block}.layer_norm1", width)
            add_layer(f"{block}.layer_norm2", width)
            add_feed_forward(block)
    head = "vision_model.head"
    add_layer("vision_model.embeddings.patch_embedding", width, 3, PATCH_SIZE, PATCH_SIZE)
    add_layer("vision_model.post_layernorm", width)
    add_layer(f"{head}.attention.out_proj", width, width)
    add_layer(f"{head}.layernorm", width)
    add_feed_forward(head)
    tensors[f"{head}.probe"] = torch.randn(1, 1, width)
    tensors[f"{head}.attention.in_proj_weight"] = torch.randn(3 * width, width) / width**0.5
    tensors[f"{head}.attention.in_proj_bias"] = torch.randn(3 * width) / 50
    tensors["text_model.embeddings.token_embedding.weight"] = torch.randn(VOCABULARY_SIZE, width)
    add_layer("text_model.final_layer_norm", width)
    add_layer("text_model.head", width, width)
    return tensors


def write_siglip(output_directory: Path, tensors: dict[str, Tensor]) -> None:
    output_directory.mkdir(parents=True)
    save_file(tensors, output_directory / WEIGHTS_FILE)
    character_model = models.BPE(
        {chr(code): code for code in range(VOCABULARY_SIZE)}, [], unk_token="?"
    )
    Tokenizer(character_model).save(str(output_directory / TOKENIZER_FILE))
