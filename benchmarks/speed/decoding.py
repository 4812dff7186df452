"""Times the decoding of real JPEG, HEIC and RAW files: `python -m benchmarks.speed.decoding`.

Each figure is the minimum CPU time of several runs, in milliseconds. "Header" is the cost of a
scan, "tagging" produces the model input and the thumbnail, and "full" decodes the whole image.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from engine.decoding.decoder import decode_photo, open_upright
from engine.decoding.header import read_header

FILES = {
    "JPEG, 3.4 MB": "Panasonic Lumix DMC-LX7.jpg",
    "JPEG, 1.8 MB": "Canon Powershot S90.jpg",
    "JPEG, progressive": "japanese-shop.jpg",
    "HEIC, iPhone": "arrow.heic",
    "HEIC, Samsung": "200MP.heic",
    "RAW with a preview": "test.dng",
    "RAW without one": "Blackmagic.dng",
}


def measure_cpu_milliseconds(function: Callable[[], object], run_count: int) -> float:
    durations = []
    for _ in range(run_count):
        start_time = time.process_time()
        function()
        durations.append(time.process_time() - start_time)
    return 1000 * min(durations)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    directory = parser.parse_args().data / "real-files"
    print(f"{'':20} {'MP':>5} {'header':>8} {'tagging':>8} {'full':>8}")
    for label, name in FILES.items():
        path = str(directory / name)
        header = read_header(path)
        megapixels = header.width * header.height / 1e6
        durations = (
            measure_cpu_milliseconds(partial(read_header, path), 10),
            measure_cpu_milliseconds(partial(decode_photo, path, 224), 10),
            measure_cpu_milliseconds(partial(open_upright, path), 3 if megapixels < 100 else 1),
        )
        print(
            f"{label:20} {megapixels:5.1f}",
            *(f"{duration:8.1f}" for duration in durations),
            flush=True,
        )


if __name__ == "__main__":
    main()
