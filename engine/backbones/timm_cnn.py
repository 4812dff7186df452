"""The papers' backbones, from timm: CNNs, and Swin transformers, which also give a feature map."""

from pathlib import Path

import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from engine.errors import TagwrightError


class CnnBackbone(nn.Module):
    """Maps pixels [photos, 3, size, size] in [0, 1] to a feature map [photos, H * W, width]."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str) -> None:
        """Build the timm model `name`, such as `resnet18.a1_in1k`, with random weights."""
        super().__init__()
        if not timm.is_model(name):
            raise TagwrightError(f"timm has no model named '{name}'. Try timm/resnet50.a1_in1k.")
        self.network = timm.create_model(name, num_classes=0, global_pool="")
        self.width = int(self.network.num_features)  # type: ignore[arg-type]
        self._is_channels_last = getattr(self.network, "output_fmt", None) == "NHWC"
        # VGG and MobileNetV3 have hidden layers after the feature map, for pooled features only.
        self._has_hidden_head = getattr(self.network, "head_hidden_size", self.width) != self.width
        if self._has_hidden_head and hasattr(self.network, "pre_logits"):
            self.network.pre_logits = nn.Identity()  # Nine tenths of VGG's parameters.
        data_config = timm.data.resolve_model_data_config(self.network)
        for buffer_name, values in (("mean", data_config["mean"]), ("std", data_config["std"])):
            self.register_buffer(buffer_name, torch.tensor(values).view(3, 1, 1), persistent=False)

    def set_input_size(self, size: int) -> None:
        """Rescale a Swin's windows and position biases to `size`. A CNN takes any size."""
        if self._is_channels_last and hasattr(self.network, "set_input_size"):
            self.network.set_input_size(img_size=(size, size))  # type: ignore[operator]

    def forward(self, pixels: Tensor) -> Tensor:
        normalized = (pixels.to(self.mean.dtype) - self.mean) / self.std
        if self._has_hidden_head:
            feature_map = self.network.forward_features(normalized)  # type: ignore[operator]
        else:
            feature_map = self.network(normalized)
        if self._is_channels_last:
            return feature_map.flatten(1, 2)
        return feature_map.flatten(2).transpose(1, 2)


def load_cnn(path: Path, name: str, size: int) -> CnnBackbone:
    """Build the timm model `name` with the weights at `path`, for images of side `size`."""
    backbone = CnnBackbone(name)
    # The checkpoint also contains the ImageNet classifier, which is ignored.
    missing_keys, _ = backbone.network.load_state_dict(load_file(path), strict=False)
    if missing_keys:
        raise TagwrightError(
            f"{path} lacks {missing_keys[0]}. Delete it to have it downloaded again."
        )
    backbone.set_input_size(size)
    return backbone
