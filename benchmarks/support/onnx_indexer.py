# /// script
# requires-python = "==3.14.*"
# dependencies = [
#     "numpy>=2.6,<3",
#     "onnx>=1.24,<2",
#     "onnxruntime>=1.32,<2",
#     "onnxscript>=0.7.2,<1",
#     "pillow>=13.1,<14",
#     "timm>=1.1,<2",
#     "torch>=2.16,<3",
# ]
# ///
"""rclip's recipe: full decoding in threads, ViT-B/32 at 256 px, float32 ONNX Runtime, batches of 8.

Prints the steady rate in photos a second, excluding model loading. The weights are random.
onnxruntime has no Python 3.15 build, so this script is standalone: run it with `uv run --script`.
"""

import argparse
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image

BATCH_SIZE, IMAGE_SIZE = 8, 256
INPUT_SHAPE = BATCH_SIZE, 3, IMAGE_SIZE, IMAGE_SIZE


def load_pixels(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        resized = image.convert("RGB").resize((IMAGE_SIZE, IMAGE_SIZE), Image.Resampling.BICUBIC)
    return (np.asarray(resized, np.float32) / 127.5 - 1).transpose(2, 0, 1)


def export_graph(graph_path: Path) -> None:
    import timm
    import torch

    model = timm.create_model("vit_base_patch32_clip_224", img_size=IMAGE_SIZE, num_classes=512)
    inputs = (torch.zeros(INPUT_SHAPE),)
    torch.onnx.export(model.eval(), inputs, graph_path, input_names=["x"], verbose=False)


def measure_rate(graph_path: Path, photos: Sequence[Path], thread_count: int) -> float:
    """Time the complete batches of `photos`, decoded in `thread_count` threads."""
    session = onnxruntime.InferenceSession(graph_path)
    session.run(None, {"x": np.zeros(INPUT_SHAPE, np.float32)})
    photo_count = len(photos) // BATCH_SIZE * BATCH_SIZE
    start_time = time.perf_counter()
    with ThreadPoolExecutor(thread_count) as executor:
        decoded = executor.map(load_pixels, photos[:photo_count])
        for batch in batched(decoded, BATCH_SIZE, strict=True):
            session.run(None, {"x": np.stack(batch)})
    return photo_count / (time.perf_counter() - start_time)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graph", type=Path, required=True, help="exported if it does not exist")
    parser.add_argument("--threads", type=int, required=True, help="the decoding thread count")
    parser.add_argument("photos", type=Path, nargs="+")
    options = parser.parse_args()
    if len(options.photos) < BATCH_SIZE:
        parser.error(f"expected at least {BATCH_SIZE} photos, got {len(options.photos)}")
    if not options.graph.exists():
        export_graph(options.graph)
    print(measure_rate(options.graph, options.photos, options.threads))


if __name__ == "__main__":
    main()
