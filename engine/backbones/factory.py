"""The torch side of the backbone interface: loading, and mapping regions to image positions."""

from pathlib import Path
from typing import Protocol

from torch import Tensor

from engine.backbones.families import SIGLIP, TIMM, WEIGHTS_FILE, BackboneFamily
from engine.backbones.siglip_vision import (
    PATCH_SIZE,
    SiglipVisionTower,
    build_region_masks,
    load_siglip,
)
from engine.models.config import BACKBONE_FILE, BackboneSpec
from engine.models.tensor_io import read_tensors, translate_load_errors

# timm takes seconds to import, and only models trained in the paper mode need it.
lazy from engine.backbones.timm_cnn import CnnBackbone, load_cnn

type Backbone = SiglipVisionTower | CnnBackbone


class _Implementation(Protocol):
    """The operations that differ between backbone families."""

    def load(self, spec: BackboneSpec, weights_path: Path) -> Backbone:
        """Build the network from the published weights at `weights_path`."""

    def map_to_cells(self, spec: BackboneSpec, region_values: Tensor) -> Tensor:
        """Map `region_values` [regions] to a square grid over the image, [cells] row by row."""


class _SiglipImplementation:
    def load(self, spec: BackboneSpec, weights_path: Path) -> Backbone:
        return load_siglip(weights_path, spec.size, spec.windows)

    def map_to_cells(self, spec: BackboneSpec, region_values: Tensor) -> Tensor:
        """Give each patch the mean value of the windows that cover it."""
        window_masks = build_region_masks(spec.size // PATCH_SIZE, spec.windows)[1:].float()
        return region_values[1:] @ window_masks / window_masks.sum(dim=0).clamp(min=1)


class _TimmImplementation:
    def load(self, spec: BackboneSpec, weights_path: Path) -> Backbone:
        return load_cnn(weights_path, spec.source.partition("/")[2], spec.size)

    def map_to_cells(self, spec: BackboneSpec, region_values: Tensor) -> Tensor:
        """Return `region_values`: a CNN's regions are the cells of its feature map."""
        return region_values


_IMPLEMENTATIONS: dict[BackboneFamily, _Implementation] = {
    SIGLIP: _SiglipImplementation(),
    TIMM: _TimmImplementation(),
}


def load_backbone(
    spec: BackboneSpec, published_directory: Path, model_directory: Path | None = None
) -> Backbone:
    """Load a float32 backbone on the CPU from the directory that `fetch_backbone` returned.

    If `spec.tuned` is set, the fine-tuned weights in `model_directory` replace the published ones.
    """
    backbone = _IMPLEMENTATIONS[spec.family].load(spec, published_directory / WEIGHTS_FILE)
    if spec.tuned and model_directory:
        tuned_path = model_directory / BACKBONE_FILE
        with translate_load_errors(tuned_path):
            backbone.load_state_dict(backbone.state_dict() | read_tensors(tuned_path), assign=True)
    return backbone.eval()


def project_to_grid(spec: BackboneSpec, region_values: Tensor) -> Tensor:
    """Map `region_values` [regions] to a grid [side, side] that covers the image."""
    cells = _IMPLEMENTATIONS[spec.family].map_to_cells(spec, region_values)
    return cells.reshape(round(len(cells) ** 0.5), -1)
