"""The usual way to embed photos on a GPU: a half-precision ViT-B/32 behind a DataLoader."""

import time
from collections.abc import Sequence
from typing import override

import timm
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import v2

from engine.inference.devices import get_core_count

IMAGE_SIZE = 224
BATCH_SIZE = 16


class PhotoDataset(Dataset):
    """CLIP's preprocessing. With `draft`, libjpeg decodes at a reduced size."""

    def __init__(self, paths: Sequence[str], draft: bool) -> None:
        self._paths, self._draft = paths, draft
        resize = v2.Resize(IMAGE_SIZE, v2.InterpolationMode.BICUBIC)
        self._transform = v2.Compose([resize, v2.CenterCrop(IMAGE_SIZE), v2.PILToTensor()])

    def __len__(self) -> int:
        return len(self._paths)

    @override
    def __getitem__(self, index: int) -> torch.Tensor:
        with Image.open(self._paths[index]) as image:
            if self._draft:
                image.draft(None, (IMAGE_SIZE, IMAGE_SIZE))
            return self._transform(image)


@torch.inference_mode()
def measure_data_loader_rate(paths: Sequence[str], device: torch.device, draft: bool) -> float:
    """Return the photos a second after the first quarter of `paths`, with a worker on each core."""
    dtype = torch.float32 if device.type == "cpu" else torch.float16
    model = timm.create_model("vit_base_patch32_clip_224").to(device, dtype).eval()
    loader = DataLoader(
        PhotoDataset(paths, draft),
        BATCH_SIZE,
        num_workers=get_core_count(),
        pin_memory=device.type == "cuda",
    )
    completed_count = warm_up_count = 0
    for batch in loader:
        model(batch.to(device, non_blocking=True).to(dtype) / 255).cpu()
        completed_count += len(batch)
        if warm_up_count <= len(paths) // 4:
            warm_up_count, start_time = completed_count, time.perf_counter()
    return (completed_count - warm_up_count) / (time.perf_counter() - start_time)
