"""Time semantic searches and review on a generated catalog, with the text tower loaded.

The photos' embeddings and perceptual hashes are random, in clusters. One photo in ten is a
near-duplicate.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Sized
from pathlib import Path
from statistics import median

import numpy as np

from app.catalog.assignments import training_queries
from app.usecases.browsing import semantic_search
from app.usecases.editing.review_queue import get_review_page, rank_review_tags
from app.usecases.library import Library, open_library
from app.usecases.tagging.scoring_context import build_scoring_context
from benchmarks.support.catalogs import generate_library
from engine.events import run_job
from engine.features.cache import QuantizedFeatures

WIDTH, CLUSTER_COUNT, BATCH_SIZE = 768, 500, 10_000


def add_embeddings_and_hashes(library: Library) -> None:
    cache, rng = build_scoring_context(library).cache, np.random.default_rng(0)
    centers = rng.normal(0, 20, (CLUSTER_COUNT, WIDTH)) + rng.normal(0, 20, WIDTH)
    with library.catalog.write() as connection:
        ids, content_hashes = training_queries.get_content_hashes(connection)
        for start in range(0, len(ids), BATCH_SIZE):
            batch = content_hashes[start : start + BATCH_SIZE]
            codes = rng.normal(centers[rng.integers(CLUSTER_COUNT, size=len(batch))], 17)
            gray_levels = rng.normal(128, 30, (len(batch), 147))
            for values, noise in ((codes, 12), (gray_levels, 10)):
                values[1::10] = rng.normal(values[: len(batch) - 1 : 10], noise)
            rows = codes.clip(-127, 127).astype(np.int8)
            cache.write_embeddings(
                batch, [QuantizedFeatures(row[None], np.ones(1, np.float32)) for row in rows]
            )
            perceptual_hashes = map(bytes, gray_levels.clip(0, 255).astype(np.uint8))
            connection.exec_driver_sql(
                "UPDATE photos SET appearance = ? WHERE id = ?",
                list(zip(perceptual_hashes, ids[start : start + BATCH_SIZE], strict=True)),
            )


def time_action(title: str, action: Callable[[], Sized]) -> None:
    wall_times, cpu_times = [], []
    for _ in range(6):
        wall, cpu = time.perf_counter(), time.process_time()
        result_count = len(action())
        wall_times.append(1000 * (time.perf_counter() - wall))
        cpu_times.append(1000 * (time.process_time() - cpu))
    print(
        f"{title:<22} first {wall_times[0]:6,.0f} ms, then {median(wall_times[1:]):5,.0f} ms  "
        f"(the app's CPU: {cpu_times[0]:,.0f} and {median(cpu_times[1:]):,.0f} ms; "
        f"{result_count:,} found)",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=100_000)
    parser.add_argument("--home", type=Path, help="keep the generated library here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch_directory:
        directories = generate_library(arguments.home or Path(scratch_directory), arguments.photos)
        with open_library(directories) as library:
            library.catalog.after_write = lambda: None
            if not directories.features.exists():
                add_embeddings_and_hashes(library)
            time_action(
                "More like this", lambda: run_job(semantic_search.search_by_photo(library, 1))
            )
            time_action(
                "Text",
                lambda: run_job(semantic_search.search_by_text(library, "red bicycle in the snow")),
            )
            time_action(
                "Near-duplicates", lambda: run_job(semantic_search.find_near_duplicates(library))
            )
            time_action("Tags worth reviewing", lambda: rank_review_tags(library))
            time_action("A page of review", lambda: get_review_page(library, "Relative 1"))


if __name__ == "__main__":
    main()
