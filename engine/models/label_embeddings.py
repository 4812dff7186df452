"""A model's `labels.safetensors`: precomputed embeddings, so tagging needs no text tower."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from engine.models.tensor_io import read_tensors, translate_load_errors, write_tensors


def compute_prompt_id(prompts: Sequence[str]) -> int:
    """Return the stored id of `prompts`: a case-insensitive hash, as a signed 64-bit integer."""
    digest = hashlib.sha256("\n".join(prompts).lower().encode(errors="replace")).digest()
    return int.from_bytes(digest[:8], "little", signed=True)


@dataclass(frozen=True, slots=True)
class LabelEmbeddings:
    """`embeddings` [tags, d], and the prompt id of each row, `ids` [tags].

    For a residual head these are the fixed reference vocabulary that each tag is compared with. For
    a standalone head they are its own tags' embeddings, in order.
    """

    embeddings: Tensor
    ids: Tensor

    @classmethod
    def from_prompts(cls, embeddings: Tensor, prompts: Sequence[Sequence[str]]) -> Self:
        return cls(
            embeddings, torch.tensor([compute_prompt_id(tag_prompts) for tag_prompts in prompts])
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        with translate_load_errors(path):
            tensors = read_tensors(path)
            labels = cls(tensors["embeddings"], tensors["ids"])
            if labels.embeddings.ndim != 2 or labels.ids.shape != labels.embeddings.shape[:1]:
                raise ValueError("'embeddings' and 'ids' have different lengths")
        return labels

    def write(self, path: Path) -> None:
        write_tensors(path, {"embeddings": self.embeddings.half(), "ids": self.ids})

    def index_by_id(self) -> dict[int, Tensor]:
        return dict(zip(self.ids.tolist(), self.embeddings, strict=True))
