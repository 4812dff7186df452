"""Time matching and grouping in a large generated library, or tagging with faces on and off."""

import argparse
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
lazy import resource

import numpy as np
import psutil

from app.catalog.faces import repository
from app.catalog.faces.decisions import FaceEditor
from app.catalog.faces.records import FaceRef
from app.catalog.photos.queries import get_photo_rows
from app.catalog.tags.name_resolver import TagNameResolver
from app.usecases.library import Library, open_library
from app.usecases.maintenance.settings import change_settings
from app.usecases.people import listing
from app.usecases.people.face_data import refresh_people
from app.usecases.people.naming import name_faces, reject_faces
from benchmarks.support.camera_photos import generate_camera_photos
from benchmarks.support.catalogs import generate_library
from engine.faces.boxes import Box
from engine.faces.records import DetectedFace
from engine.models.registry import DEFAULT_MODEL
lazy from benchmarks.speed.tagging import SHORT_RUN_PHOTO_COUNT, run_tag_command

FACES_PER_PHOTO = 2
BOXES = [Box(0.1 + 0.4 * index, 0.2, 0.4 + 0.4 * index, 0.6).pack() for index in range(2)]
#: The faces of recurring people follow Zipf's law, and the others are strangers.
PERSON_COUNT, STRANGER_FRACTION = 2000, 0.3
#: Two faces of one person then have a similarity of 0.6, as with SFace.
NOISE = 0.8
NAMED_PERSON_COUNT, NAMED_PER_PERSON = 100, 20


@contextmanager
def report_time(label: str) -> Iterator[None]:
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    yield
    seconds, cpu_seconds = time.perf_counter() - start_time, time.process_time() - start_cpu_time
    print(f"{label:56}{seconds:7.2f} s ({cpu_seconds:.2f} s of CPU)", flush=True)


def generate_faces(library: Library, photo_count: int) -> np.ndarray:
    """Store the faces, and return their identities [photos, faces]. A stranger's is -1."""
    rng = np.random.default_rng(0)
    weights = 1 / np.arange(1, PERSON_COUNT + 1)
    identities = rng.choice(PERSON_COUNT, (photo_count, FACES_PER_PHOTO), p=weights / weights.sum())
    identities[rng.random(identities.shape) < STRANGER_FRACTION] = -1
    identities[identities[:, 0] == identities[:, 1], 1] = -1
    directions = rng.normal(size=(PERSON_COUNT, 128))

    def create_face(identity: int, box: int) -> DetectedFace:
        direction = directions[identity] if identity >= 0 else rng.normal(size=128)
        codes = (20 * (direction + NOISE * rng.normal(size=128))).clip(-127, 127).astype(np.int8)
        return DetectedFace(box, True, codes.tobytes())

    with library.catalog.write() as connection:
        repository.reset_faces(connection, "generated")
        results = {
            row.id: (
                row.content_hash,
                list(map(create_face, identities[row.id - 1], BOXES, strict=True)),
            )
            for row in get_photo_rows(connection, range(1, photo_count + 1))
        }
        repository.store_faces(connection, "generated", results)
    return identities


def measure_scale(face_count: int, home: Path) -> None:
    photo_count = face_count // FACES_PER_PHOTO
    with open_library(generate_library(home, photo_count, tags_per_photo=2)) as library:
        library.catalog.after_write = lambda: None  # Backups are not part of the benchmark.
        change_settings(library, faces=True)
        identities = generate_faces(library, photo_count)

        def get_refs(identity: int, count: int) -> list[FaceRef]:
            indices = np.argwhere(identities == identity)[:count].tolist()
            return [FaceRef(photo_index + 1, BOXES[index]) for photo_index, index in indices]

        with report_time(f"Loading {face_count:,} faces"), library.catalog.read() as connection:
            repository.load_all_faces(connection)
        refresh_people(library)
        with report_time("Grouping them"):
            groups = listing.get_unnamed_groups(library)
        members = [
            [identities[face.photo_id - 1, BOXES.index(face.box)] for face in group]
            for group in groups
            if len(group) > 1
        ]
        pure_count = sum(
            max((Counter(group) - Counter({-1: len(group)})).values(), default=1)
            for group in members
        )
        print(
            f"{len(members):,} groups for {PERSON_COUNT:,} people, "
            f"{pure_count / sum(map(len, members)):.1%} pure; "
            f"peak memory {get_peak_bytes() / 1e9:.2f} GB"
        )
        with library.catalog.write() as connection:
            resolver = TagNameResolver(connection)
            for identity in range(2, NAMED_PERSON_COUNT + 2):
                tag_id = resolver.resolve_typed_name(f"People|Person {identity}")
                FaceEditor(connection, get_refs(identity, NAMED_PER_PERSON)).name_faces(tag_id)
        with report_time(f"Matching {NAMED_PERSON_COUNT} people from scratch"):
            refresh_people(library)
        for identity in (NAMED_PERSON_COUNT + 2, 1, 0):
            refs, count = get_refs(identity, 2), (identities == identity).sum()
            with report_time(
                f"A new name with {count:,} faces, beside {NAMED_PERSON_COUNT} people"
            ):
                name_faces(library, refs, f"Person {identity}")
            person = next(
                item for item in listing.list_people(library) if item.name == f"Person {identity}"
            )
            print(f"{person.suggested_count:,} suggested, {person.uncertain_count:,} uncertain")
        with report_time("Listing the people"):
            people = listing.list_people(library)
        with report_time("Rejecting a face of the commonest person"):
            reject_faces(library, get_refs(0, 3)[2:], people[0].tag_id)


def get_peak_bytes() -> int:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def measure_tagging(data: Path, photo_count: int, run_count: int, scratch_directory: Path) -> None:
    """A third of the photos are the group photos, which have several faces each."""
    groups, scenery = sorted(data.glob("faces/groups/*")), sorted(data.glob("corel5k/train/*"))
    source_images = [
        groups[index // 3 % len(groups)] if index % 3 == 0 else scenery[index % len(scenery)]
        for index in range(photo_count)
    ]
    photos = generate_camera_photos(scratch_directory / "photos", photo_count, source_images)
    options = {
        "off": [],
        "on": ["--faces", "--face-models", str((data / "faces/models").absolute())],
    }
    rates: dict[str, list[float]] = {name: [] for name in options}
    for _ in range(run_count):
        for name, settings in options.items():
            short_run, long_run = (
                run_tag_command(batch, DEFAULT_MODEL, scratch_directory, settings)
                for batch in (photos[:SHORT_RUN_PHOTO_COUNT], photos)
            )
            rates[name].append(
                (photo_count - SHORT_RUN_PHOTO_COUNT) / (long_run.seconds - short_run.seconds)
            )
    off, on = (median(rates[name]) for name in options)
    print(f"Faces off: {off:.1f} photos a second. On: {on:.1f}, or {on / off:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["scale", "tagging"])
    parser.add_argument("--faces", type=int, default=200_000)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--scratch", type=Path, default=Path("build/faces"))
    parser.add_argument("--photos", type=int, default=180)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    arguments.scratch.mkdir(parents=True, exist_ok=True)
    if arguments.part == "tagging":
        measure_tagging(
            arguments.data, arguments.photos, arguments.runs, arguments.scratch.absolute()
        )
        return
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as home:
        measure_scale(arguments.faces, Path(home))


if __name__ == "__main__":
    main()
