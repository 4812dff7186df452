"""Time tagging without the backbone, on a generated catalog.

First the app's side alone, with fake decoders and a fake model. Then retagging from
cached features with each real head and the whole vocabulary, catalog writes included. The cached
features are those of real photos, repeated, so that photos get as many suggestions as real ones.
"""

import argparse
import tempfile
import time
from itertools import cycle
from pathlib import Path
from unittest.mock import patch

import psutil

from app.catalog.assignments import training_queries
from app.directories import AppDirectories
from app.usecases.library import Library, open_library
from app.usecases.models.management import use_model
from app.usecases.tagging.scoring_context import build_scoring_context
from app.usecases.tagging.tag_photos import tag_photos
from app.worker import client
from benchmarks.support.catalogs import generate_library
from engine.decoding.header import compute_content_hash
from engine.events import run_job
from engine.records import PhotoRef

REAL_PHOTO_COUNT = 64
HEADS = "gatn", "tpoq"


def time_tagging(library: Library, title: str) -> None:
    """Print the tagging rate under `title`, excluding the worker's start-up."""
    run_job(library.worker.send_request(build_scoring_context(library).build_request("auto", ())))
    processes = psutil.Process(), psutil.Process(library.worker.pid)
    cpu_seconds_before = [sum(process.cpu_times()[:2]) for process in processes]
    start_time = time.perf_counter()
    photo_count = run_job(tag_photos(library, scan=False)).tagged_count
    seconds = time.perf_counter() - start_time
    app, worker = (
        1000 * (sum(process.cpu_times()[:2]) - before) / photo_count
        for process, before in zip(processes, cpu_seconds_before, strict=True)
    )
    print(
        f"{title:<16} {photo_count / seconds:7,.0f} photos a second  "
        f"(CPU ms a photo: app {app:.2f}, worker {worker:.2f}; "
        f"the app holds {processes[0].memory_info().rss / 1e6:,.0f} MB)",
        flush=True,
    )


def fill_cache(library: Library, image_paths: list[Path]) -> None:
    context = build_scoring_context(library)
    photos = [PhotoRef(compute_content_hash(str(path)), str(path)) for path in image_paths]
    run_job(library.worker.send_request(context.build_request("auto", photos)))
    real_features = cycle(
        filter(None, [context.cache.read(photo.content_hash) for photo in photos])
    )
    with library.catalog.read() as connection:
        _, content_hashes = training_queries.get_content_hashes(connection)
    for start in range(0, len(content_hashes), 1000):
        batch = content_hashes[start : start + 1000]
        context.cache.write(batch, [next(real_features) for _ in batch])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--photos", type=int, default=10_000)
    parser.add_argument("--heads", nargs="*", default=HEADS, help="none: the app's side alone")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch_directory:
        directories: AppDirectories = generate_library(Path(scratch_directory), arguments.photos)
        entry_point = "benchmarks.support.fake_engine:main"
        with patch.object(client, "ENTRY_POINT", entry_point), open_library(directories) as library:
            use_model(library, "gatn-fast")
            time_tagging(library, "The app's side")
        with open_library(directories) as library:
            for head in arguments.heads:
                use_model(library, head)
                if head == arguments.heads[0]:
                    fill_cache(
                        library, sorted(arguments.data.glob("coco/train/*"))[:REAL_PHOTO_COUNT]
                    )
                time_tagging(library, f"Retag with {head}")


if __name__ == "__main__":
    main()
