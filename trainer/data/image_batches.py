"""Decodes, prefetches and augments image batches for the modes that train a backbone."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing

import numpy as np
import torch
from torch import Tensor
from torchvision.transforms import v2

from engine.decoding.decoder import decode_photo
from engine.decoding.errors import TaskFailure
from engine.errors import TagwrightError
from engine.inference.runtime import Engine
from trainer.data.training_set import Indices, TrainingSet

type Augmentation = Callable[[Tensor], Tensor]

_INTERPOLATION = v2.InterpolationMode.BILINEAR


def build_affine_augmentation() -> Augmentation:
    """Build T-POQ's augmentation. The paper does not specify the ranges."""
    affine = v2.RandomAffine(
        10, translate=(0.1, 0.1), scale=(0.9, 1.1), interpolation=_INTERPOLATION
    )
    return v2.Compose([affine, v2.RandomHorizontalFlip(), v2.ColorJitter(contrast=0.3)])


def build_crop_augmentation(
    image_size: int, min_area: float, contrast: float | None = None
) -> Augmentation:
    crop = v2.RandomResizedCrop(image_size, scale=(min_area, 1))
    return v2.Compose([crop, v2.RandomHorizontalFlip(), v2.ColorJitter(contrast=contrast)])


def iter_image_batches(
    engine: Engine, data: TrainingSet, batches: Sequence[Indices], image_size: int
) -> Generator[tuple[Indices, Tensor]]:
    """Yield each of `batches` with its pixels [photos, 3, size, size] in 0..1, on the device."""
    device = engine.device.torch_device
    photos = (data.photos[row] for batch in batches for row in batch)
    arguments = (
        (photo.path, image_size, False, None, (), photo.frame.time_ms if photo.frame else None)
        for photo in photos
    )
    prefetch_count = 2 * max(map(len, batches))
    with closing(engine.decoder_pool.map(decode_photo, arguments, prefetch_count)) as results:
        for batch in batches:
            images = []
            for row, result in zip(batch, results, strict=False):
                if isinstance(result, TaskFailure):
                    raise TagwrightError(
                        f"Cannot read {data.photos[row].path}: {result.error_message}. "
                        "Restore the file and train again to resume from the last epoch."
                    )
                images.append(np.asarray(result.pixels))
            host_batch = torch.from_numpy(np.stack(images))
            if device.type == "cuda":
                host_batch = host_batch.pin_memory()
            pixels = host_batch.to(device, non_blocking=host_batch.is_pinned())
            yield batch, pixels.permute(0, 3, 1, 2) / 255
