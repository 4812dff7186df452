"""The window on a large generated catalog: launch time, searches, stalls, bulk edits and memory.

    xvfb-run -s "-screen 0 1920x1080x24" python -m benchmarks.speed.window [--photos 1000000]

It launches the real `tagwright open` several times, and `window_script` drives it in-process.
Without a display it renders offscreen. The catalog's photos have no files: the first ones have
thumbnails, and all have synthetic embeddings. Background tagging uses real photos from
`--data`.
"""

import argparse
import io
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import batched, cycle
from pathlib import Path

import numpy as np
from PIL import Image
from sqlalchemy import update

from app.catalog.schema import stamps
from app.directories import AppDirectories
from app.files.thumbnail_cache import ThumbnailCache
from app.usecases.browsing.queries import get_photo_rows
from app.usecases.browsing.search import find_photo_ids
from app.usecases.library import Library, open_library
from app.usecases.maintenance.backups import create_backup
from app.usecases.maintenance.settings import change_settings
from app.usecases.models.store import open_model
from app.usecases.tagging.scoring_context import build_scoring_context
from benchmarks.support.catalogs import generate_library
from engine.features.cache import FeatureCache, QuantizedFeatures
from engine.models.registry import DEFAULT_MODEL

LAUNCH_COUNT = 3
THUMBNAIL_COUNT = 4000
DISTINCT_THUMBNAIL_COUNT = 40
EMBEDDING_WIDTH = 768
EMBEDDING_CLUSTER_COUNT = 500
EMBEDDING_BATCH_SIZE = 10_000


def prepare_library(home: Path, photo_count: int, image_paths: list[Path]) -> None:
    """Generate a catalog, embeddings and thumbnails in `home`, reusing any that exist there."""
    directories = generate_library(home, photo_count)
    with open_library(directories) as library:
        change_settings(library, model=DEFAULT_MODEL)
        _mark_photos_up_to_date(library)
    if directories.thumbnails.exists():
        return
    with open_library(directories) as library:
        content_hashes = [
            row.content_hash
            for photo_ids in batched(find_photo_ids(library), EMBEDDING_BATCH_SIZE, strict=False)
            for row in get_photo_rows(library, photo_ids)
        ]
        feature_cache = FeatureCache(directories.features, open_model(library).config.backbone)
    _write_synthetic_embeddings(feature_cache, content_hashes)
    jpegs = [_encode_thumbnail(path) for path in image_paths[:DISTINCT_THUMBNAIL_COUNT]]
    thumbnail_cache = ThumbnailCache(directories.thumbnails)
    for content_hash, jpeg in zip(content_hashes[:THUMBNAIL_COUNT], cycle(jpegs)):
        thumbnail_cache.put(content_hash, jpeg)


def _write_synthetic_embeddings(cache: FeatureCache, content_hashes: list[str]) -> None:
    """Write clustered int8 embeddings, so that a similarity search has neighbors to return."""
    rng = np.random.default_rng(0)
    centroids = rng.normal(0, 30, (EMBEDDING_CLUSTER_COUNT, EMBEDDING_WIDTH))
    unit_scale = np.ones(1, np.float32)
    for batch in batched(content_hashes, EMBEDDING_BATCH_SIZE, strict=False):
        cluster_indices = rng.integers(EMBEDDING_CLUSTER_COUNT, size=len(batch))
        codes = rng.normal(centroids[cluster_indices], 20).clip(-127, 127).astype(np.int8)
        cache.write_embeddings(
            list(batch), [QuantizedFeatures(code[None], unit_scale) for code in codes]
        )


def _mark_photos_up_to_date(library: Library) -> None:
    """Attribute the suggestions to the active model, so that the window does not retag them."""
    model_version, tag_set_digest = build_scoring_context(library).scoring_version
    with library.catalog.write() as connection:
        connection.execute(
            update(stamps).values(model_version=model_version, tag_set=tag_set_digest)
        )


def _encode_thumbnail(image_path: Path) -> bytes:
    with Image.open(image_path) as image, io.BytesIO() as buffer:
        image.convert("RGB").resize((320, 240)).save(buffer, "JPEG")
        return buffer.getvalue()


def run_window_script(home: Path, *arguments: object) -> dict[str, float]:
    """Run `window_script` with `arguments` on the library in `home`. Return its measurements."""
    environment = os.environ | {"TAGWRIGHT_HOME": str(home)}
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & environment.keys():
        environment["QT_QPA_PLATFORM"] = "offscreen"
    command = [sys.executable, "-m", "benchmarks.support.window_script", time.time(), *arguments]
    process = subprocess.run(
        list(map(str, command)), env=environment, stdout=subprocess.PIPE, check=True
    )
    return json.loads(process.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--photos", type=int, default=100_000)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--keep", type=Path, help="generate the catalog here, or use the one there")
    parser.add_argument("--no-model", action="store_true", help="skip text search and tagging")
    arguments = parser.parse_args()
    photo_directory = (arguments.data / "coco" / "train").resolve()
    image_paths = sorted(photo_directory.glob("*.jpg"))
    if not image_paths:
        parser.error(f"{photo_directory} contains no JPEG files. Set --data.")
    with tempfile.TemporaryDirectory() as temporary_directory:
        home = Path(temporary_directory, "home")
        prepare_library(arguments.keep or home, arguments.photos, image_paths)
        if arguments.keep:
            shutil.copytree(arguments.keep, home)
        with open_library(AppDirectories.from_home(home)) as library:
            create_backup(library)  # Otherwise the first window would create one as it closes.
        launch_times = [run_window_script(home)["launch, ms"] for _ in range(LAUNCH_COUNT)]
        measurements = run_window_script(home, "" if arguments.no_model else photo_directory)
    measurements["launch, ms"] = statistics.median(launch_times)
    print(f"{arguments.photos:,} photos, {os.cpu_count()} cores")
    for name, value in measurements.items():
        print(f"{name:<58}{value:>8,.0f}")


if __name__ == "__main__":
    main()
