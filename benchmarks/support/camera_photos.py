"""Generates distinct 12 MP JPEGs with the decoding cost of real camera files."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

IMAGE_SIZE = 4000, 3000
TARGET_BYTES = 2_500_000


def generate_camera_photos(
    directory: Path, count: int, source_images: Sequence[Path] = ()
) -> list[Path]:
    """Upscale `source_images`, or random colors, and add sensor noise. Reuse existing files."""
    directory.mkdir(parents=True, exist_ok=True)
    paths = [directory / f"{index:05}.jpg" for index in range(count)]
    rng = np.random.default_rng(0)
    noise = rng.normal(0, 4, (IMAGE_SIZE[1] + 64, IMAGE_SIZE[0] + 64, 1)).astype(np.int16)
    quality = 0
    for index, path in enumerate(paths):
        if path.exists():
            continue
        rng = np.random.default_rng(index)
        if source_images:
            source = Image.open(source_images[index % len(source_images)]).convert("RGB")
        else:
            source = Image.fromarray(rng.integers(0, 256, (48, 64, 3), np.uint8))
        top, left = rng.integers(64, size=2)
        noise_crop = noise[top : top + IMAGE_SIZE[1], left : left + IMAGE_SIZE[0]]
        pixels = np.asarray(source.resize(IMAGE_SIZE, Image.Resampling.BILINEAR)) + noise_crop
        image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
        quality = quality or min(
            range(82, 97),
            key=lambda candidate: abs(_compute_jpeg_size(image, candidate) - TARGET_BYTES),
        )
        image.save(path, quality=quality)
    return paths


def _compute_jpeg_size(image: Image.Image, quality: int) -> int:
    encoded = BytesIO()
    image.save(encoded, "JPEG", quality=quality)
    return encoded.tell()
