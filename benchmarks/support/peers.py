"""Two other programs' recipes, with random weights, which run as fast as trained ones.

Each returns its steady rate in photos a second. Loading the model is not counted, and neither
stores anything.
"""

import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from uv import find_uv_bin

from engine.inference.devices import get_core_count

INDEXER_SCRIPT = Path(__file__).with_name("onnx_indexer.py")


def measure_indexer_rate(photos: Sequence[Path], scratch_directory: Path) -> float:
    """Run rclip's recipe, `INDEXER_SCRIPT`, in the environment that its header declares."""
    options = [f"--graph={scratch_directory / 'vit-b-32.onnx'}", f"--threads={get_core_count()}"]
    output = subprocess.check_output(
        [find_uv_bin(), "run", "--script", INDEXER_SCRIPT, *options, *photos], text=True
    )
    return float(output.splitlines()[-1])


@torch.inference_mode()
def measure_big_tagger_rate(photos: Sequence[Path]) -> float:
    """Run STAG's recipe: full decoding, Swin-L at 384 px, float32, one photo at a time."""
    model = timm.create_model("swin_large_patch4_window12_384").eval()
    model(torch.zeros(1, 3, 384, 384))
    start_time = time.perf_counter()
    for path in photos:
        with Image.open(path) as image:
            resized = image.convert("RGB").resize((384, 384), Image.Resampling.BICUBIC)
        pixels = np.asarray(resized, np.float32) / 127.5 - 1
        model(torch.from_numpy(pixels).permute(2, 0, 1)[None])
    return len(photos) / (time.perf_counter() - start_time)
