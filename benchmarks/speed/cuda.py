"""Checks each GPU path against the CPU, and times each stage of tagging.

It needs only `engine` and `trainer`, and no network: the backbones have random weights.
"""

import argparse
import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from itertools import batched, cycle, islice, product
from pathlib import Path

import torch
from safetensors.torch import save_file

from benchmarks.support import gpu_checks
from benchmarks.support.camera_photos import generate_camera_photos
from benchmarks.support.data_loader_baseline import measure_data_loader_rate
from benchmarks.support.gpu_checks import CNN, MODEL, SPEC, collect_events
from benchmarks.support.random_weights import create_random_siglip, write_siglip
from engine.backbones.download import get_backbone_directory
from engine.backbones.families import WEIGHTS_FILE
from engine.backbones.timm_cnn import CnnBackbone
from engine.decoding.decoder import decode_photo
from engine.events import run_job
from engine.features.pipeline import Decoders, decode_photos
from engine.inference.operations import tag_photos
from engine.inference.runtime import Engine
from engine.models.registry import get_built_in_directory
from engine.records import PhotoRef
from engine.vocabulary import get_scored_tags, read_vocabulary

HEADS = ("gatn", "tpoq")
PARTS = ("inference", "speed", "training")
PREFETCH_COUNT = 256


def run_check(name: str, check: Callable[[], str]) -> bool:
    """Print the outcome of `check`. A failure does not stop the other checks."""
    try:
        print(f"ok     {name}: {check()}", flush=True)
    except Exception as error:
        traceback.print_exc(limit=-4)
        print(f"FAILED {name}: {error}", flush=True)
        return False
    return True


def time_stages(engine: Engine, photos: Sequence[PhotoRef]) -> str:
    def print_rate(name: str, rate: float) -> float:
        print(f"{name:42}{rate:9.1f} photos a second", flush=True)
        return rate

    def measure_rate(name: str, work: Callable[[Sequence[PhotoRef]], object]) -> float:
        """Warm up on the first quarter of the photos, and time the rest."""
        work(photos[: len(photos) // 4])
        gpu_count = nvjpeg.decoded_count if nvjpeg else 0
        start_time = time.perf_counter()
        work(timed := photos[len(photos) // 4 :])
        rate = len(timed) / (time.perf_counter() - start_time)
        if nvjpeg and (gpu_count := nvjpeg.decoded_count - gpu_count):
            name += f" ({gpu_count / len(timed):.0%} by nvJPEG)"
        return print_rate(name, rate)

    tags, nvjpeg = get_scored_tags(read_vocabulary()), engine.nvjpeg
    extractor = run_job(engine.load_extractor(engine.load_model(MODEL)))
    pixels = decode_photo(photos[0].path, SPEC.size).pixels

    def run_decoding(batch: Sequence[PhotoRef]) -> None:
        decoders = Decoders(engine.decoder_pool, engine.nvjpeg)
        collect_events(decode_photos(dict(enumerate(batch)), SPEC.size, decoders, PREFETCH_COUNT))

    def run_backbone(batch: Sequence[PhotoRef]) -> None:
        batches = batched([pixels] * len(batch), extractor.batch_size, strict=False)
        for future in [extractor.submit(images) for images in batches]:
            future.result()

    def run_tagging(batch: Sequence[PhotoRef]) -> None:
        collect_events(tag_photos(engine, MODEL, tags, batch))

    measure_rate("backbone", run_backbone)
    for index, engine.nvjpeg in enumerate([None, nvjpeg] if nvjpeg else [None]):
        if engine.nvjpeg:
            run_decoding(photos)  # Long enough for its processes to start.
        engine.cache_directory = engine.cache_directory.with_name(f"cache-{index}")
        measure_rate("decoding", run_decoding)
        tagging_rate = measure_rate("all stages", run_tagging)
    measure_rate("scoring from the cache", run_tagging)
    paths, device = [photo.path for photo in photos], engine.device.torch_device
    baseline_rate = print_rate("ViT-B/32", measure_data_loader_rate(paths, device, draft=False))
    print_rate("ViT-B/32, draft decoding", measure_data_loader_rate(paths, device, draft=True))
    return f"{tagging_rate / baseline_rate:.2f} times ViT-B/32 behind a DataLoader"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--device", choices=["cuda", "mps", "cpu"], default="cuda")
    parser.add_argument("--memory-gb", type=float, help="cap CUDA's memory, as a small GPU would")
    parser.add_argument("--photos", type=int, default=4000, help="to time; 2.5 MB each on disk")
    options = parser.parse_args()
    if unknown := set(parts := options.parts or PARTS) - set(PARTS):
        parser.error(f"no part is named {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        backbones = directory / "backbones"
        engine = Engine(backbones, directory / "cache", options.device)
        cpu = Engine(backbones, directory / "cpu-cache", "cpu")
        if options.memory_gb:
            total = torch.cuda.get_device_properties(0).total_memory
            torch.cuda.set_per_process_memory_fraction(min(1, options.memory_gb * 2**30 / total))
        print(engine.device.get_report())
        torch.manual_seed(0)
        write_siglip(
            get_backbone_directory(backbones, SPEC), create_random_siglip(768, 12, SPEC.size)
        )
        (cnn := backbones / f"timm--{CNN}").mkdir()
        save_file(CnnBackbone(CNN).network.state_dict(), cnn / WEIGHTS_FILE)
        paths = generate_camera_photos(directory / "photos", 4)
        samples = gpu_checks.make_photo_refs(paths)
        checks: dict[str, Callable[[], str]] = {}
        if "inference" in parts:
            checks["backbone"] = partial(gpu_checks.check_backbone, engine, samples)
            for head in HEADS:
                model = get_built_in_directory(head)
                checks[f"{head} scorer"] = partial(gpu_checks.check_scorer, engine, model, samples)
            checks["JPEG decoding"] = partial(gpu_checks.check_nvjpeg, engine, samples)
        if "speed" in parts:
            photos = gpu_checks.make_photo_refs(write_distinct_copies(paths, options.photos))
            checks["speed"] = partial(time_stages, engine, photos)
        for head, mode in product(HEADS, gpu_checks.MODES if "training" in parts else ()):
            checks[f"{head} {mode}"] = partial(
                gpu_checks.check_training, engine, cpu, head, mode, directory
            )
        with closing(engine), closing(cpu):
            results = [run_check(name, check) for name, check in checks.items()]
    raise SystemExit(0 if all(results) else 1)


def write_distinct_copies(photos: Sequence[Path], count: int) -> list[Path]:
    """Write copies that differ in a quantization table entry, since encoding 12 MP is slow."""
    copies = []
    for index, photo in enumerate(islice(cycle(photos), count)):
        data = bytearray(photo.read_bytes())
        table = data.index(b"\xff\xdb") + 5
        data[table + 62 : table + 64] = (1 + index // 250, 1 + index % 250)
        copies.append(photo.with_name(f"copy-{index}.jpg"))
        copies[-1].write_bytes(data)
    return copies


if __name__ == "__main__":
    main()
