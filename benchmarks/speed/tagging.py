"""Time the real `tagwright tag` on 12 MP JPEGs, beside two other programs' recipes.

Each run starts from an empty library. The steady rate comes from the difference between a long
run and a short one, so it counts everything that is done for a photo and leaves out start-up.
"""

import argparse
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

import psutil

from app.directories import AppDirectories
from benchmarks.support.camera_photos import generate_camera_photos
from benchmarks.support.peers import measure_big_tagger_rate, measure_indexer_rate
from engine.inference.devices import select_device
from engine.models.registry import DEFAULT_MODEL

SHORT_RUN_PHOTO_COUNT, INDEXER_PHOTO_COUNT, BIG_TAGGER_PHOTO_COUNT = 16, 64, 3
#: Polling takes CPU time from the measured processes, so it slows down after the first tags.
POLL_SECONDS, MEMORY_POLL_SECONDS = 0.1, 1.0


@dataclass(frozen=True)
class RunResult:
    seconds: float
    first_tags_seconds: float
    peak_bytes: int


def count_tagged_photos(catalog: Path) -> int:
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"{catalog.as_uri()}?mode=ro", uri=True)) as db,
    ):
        return db.execute("SELECT count(stamp_id) FROM photos").fetchone()[0]
    return 0


def run_tag_command(
    photos: Sequence[Path], model: str, scratch_directory: Path, settings: Sequence[str] = ()
) -> RunResult:
    """Tag `photos` in a new library, after giving it the options `settings`.

    Memory is summed over the command and its child processes.
    """
    with tempfile.TemporaryDirectory(dir=scratch_directory) as name:
        directory, directories = Path(name, "photos"), AppDirectories.from_home(Path(name, "home"))
        directory.mkdir()
        for photo in photos:
            (directory / photo.name).hardlink_to(photo)
        directories.data.mkdir()
        if (downloaded := AppDirectories.from_environment().backbones).exists():
            directories.backbones.symlink_to(downloaded)
        program = [sys.executable, "-m", "app.cli.main"]
        command = [*program, "tag", str(directory), "--model", model]
        environment = os.environ | {"TAGWRIGHT_HOME": str(directories.data)}
        if settings:
            subprocess.run(
                [*program, "settings", *settings],
                env=environment,
                check=True,
                stdout=subprocess.DEVNULL,
            )
        start_time, first_tags_seconds, peak_bytes = time.perf_counter(), 0.0, 0
        process = psutil.Popen(
            command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                processes = [process, *process.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(child.memory_info().rss for child in processes))
            if not first_tags_seconds and count_tagged_photos(directories.catalog):
                first_tags_seconds = time.perf_counter() - start_time
            with suppress(psutil.TimeoutExpired):
                process.wait(MEMORY_POLL_SECONDS if first_tags_seconds else POLL_SECONDS)
        seconds = time.perf_counter() - start_time
        if count_tagged_photos(directories.catalog) != len(photos):
            raise SystemExit(f"Not every photo was tagged. Try: {' '.join(command)}")
        return RunResult(seconds, first_tags_seconds or seconds, peak_bytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument(
        "--scratch", dest="scratch_directory", type=Path, default=Path("build/tagging")
    )
    parser.add_argument("--models", nargs="+", default=[DEFAULT_MODEL, f"{DEFAULT_MODEL}-fast"])
    parser.add_argument("--photos", type=int, default=256)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    scratch_directory = options.scratch_directory.absolute()
    source_images = sorted(options.data.glob("coco/train/*"))
    photos = generate_camera_photos(scratch_directory / "photos", options.photos, source_images)
    device = select_device("auto").get_report()
    megabytes = mean(photo.stat().st_size for photo in photos) / 1e6
    print(f"{len(photos)} photos of {megabytes:.1f} MB on {device.name}, in {device.precision}")

    indexer_rates, big_tagger_rates = [], []
    runs: dict[str, list[tuple[RunResult, RunResult]]] = {model: [] for model in options.models}
    for _ in range(options.runs):
        indexer_rates.append(measure_indexer_rate(photos[:INDEXER_PHOTO_COUNT], scratch_directory))
        big_tagger_rates.append(measure_big_tagger_rate(photos[:BIG_TAGGER_PHOTO_COUNT]))
        for model, pairs in runs.items():
            pairs.append(
                (
                    run_tag_command(photos[:SHORT_RUN_PHOTO_COUNT], model, scratch_directory),
                    run_tag_command(photos, model, scratch_directory),
                )
            )
    print(f"{'indexer':16}{median(indexer_rates):7.2f} photos a second")
    print(f"{'big tagger':16}{median(big_tagger_rates):7.2f} photos a second")
    for model, pairs in runs.items():
        rate = median(
            (len(photos) - SHORT_RUN_PHOTO_COUNT) / (b.seconds - a.seconds) for a, b in pairs
        )
        print(
            f"{model:16}{rate:7.2f} photos a second: {rate / median(indexer_rates):.2f} x indexer, "
            f"{rate / median(big_tagger_rates):.0f} x big tagger; "
            f"first tags after {median(run.first_tags_seconds for _, run in pairs):.1f} s; "
            f"peak memory {max(run.peak_bytes for _, run in pairs) / 1e9:.2f} GB"
        )


if __name__ == "__main__":
    main()
