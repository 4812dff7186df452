"""Generate a large catalog without photo files.

Usage: `python -m benchmarks.support.catalogs HOME PHOTO_COUNT`.

Each photo has `tags_per_photo` suggestions above the default strictness, drawn by the vocabulary's
rarities, and as many again that are their parents or are below it. One photo in ten has a
decision, one in ten has a file keyword, and one in fifty has a negative decision. Every photo has
a camera and a lens, 60% have a position, 30% a rating and 20% a caption.
"""

import argparse
import hashlib
from pathlib import Path

import numpy as np
from sqlalchemy import Connection

from app.catalog import schema
from app.catalog.assignments.suggestions import replace_suggestions
from app.catalog.database.bulk_sql import insert_rows
from app.catalog.descriptive.effective import insert_new_metadata
from app.catalog.settings import read_value, write_value
from app.catalog.tags.name_resolver import TagNameResolver
from app.directories import AppDirectories
from app.usecases.library import open_library
from engine.records import DEFAULT_STRICTNESS, MIN_STRICTNESS
from engine.vocabulary import read_vocabulary

PHOTOS_PER_DIRECTORY = 200
BATCH_SIZE = 20_000
#: The fraction of photos that have a tag, indexed by its rarity.
RARITY_FREQUENCIES = (0.25, 0.05, 0.01, 0.003, 0.0005)
USER_TAGS = [f"Family|Relative {n}" for n in range(20)] + [f"Trips|Trip {n}" for n in range(30)]
#: Each directory's photos lie around one of these: Paris, Rome, Berlin, New York, Tokyo, Sydney.
CITY_POSITIONS = np.array(
    [(48.86, 2.35), (41.9, 12.5), (52.52, 13.4), (40.75, -74), (35.68, 139.7), (-33.87, 151)]
)
#: A mix of shapes, so that the rows of the timeline differ.
DIMENSIONS = ((4000, 3000), (6000, 4000), (3840, 2160), (3000, 4000))
CAPTION_WORDS = ("Birthday", "Picnic", "Première", "Sunday walk", "Grandma's garden", "First day")


def generate_library(home: Path, photo_count: int, tags_per_photo: int = 10) -> AppDirectories:
    """Create a library under `home`, or reuse an existing one of the same size."""
    directories = AppDirectories.from_home(home.absolute())
    with open_library(directories) as library, library.catalog.write() as connection:
        # Disable the automatic backup, which is not part of the benchmark.
        library.catalog.after_write = lambda: None
        if (size := read_value(connection, "generated")) is None:
            _populate_catalog(connection, directories.data / "photos", photo_count, tags_per_photo)
            write_value(connection, "generated", [photo_count, tags_per_photo])
        elif size != [photo_count, tags_per_photo]:
            raise ValueError(f"{home} holds a generated catalog of another size")
    return directories


def _populate_catalog(
    connection: Connection, root: Path, photo_count: int, tags_per_photo: int
) -> None:
    rng = np.random.default_rng(0)
    resolver = TagNameResolver(connection)
    user_tag_ids = np.array([resolver.resolve_typed_name(name) for name in USER_TAGS])
    specs = [entry.spec for entry in read_vocabulary() if not entry.is_heading]
    ids = resolver.tree.ids_by_key
    tag_ids = np.array([ids[spec.key] for spec in specs])
    parents = np.array([ids[spec.parent or spec.key] for spec in specs])
    weights = np.array([RARITY_FREQUENCIES[spec.rarity or 0] for spec in specs])

    # Building an index at the end is several times faster than maintaining it.
    indexes = [*schema.suggestions.indexes, *schema.photos.indexes]
    for index in indexes:
        index.drop(connection)
    insert_rows(connection, schema.roots, ("id", "path"), [(1, str(root))])
    insert_rows(connection, schema.stamps, ("id", "model_version", "tag_set"), [(1, "none", "")])
    directory_count = -(-photo_count // PHOTOS_PER_DIRECTORY)
    directory_rows = [
        (n + 1, 1, f"{2005 + n * 20 // directory_count}/Event {n}") for n in range(directory_count)
    ]
    insert_rows(connection, schema.folders, ("id", "root_id", "path"), directory_rows)
    for start in range(1, photo_count + 1, BATCH_SIZE):
        photo_ids = np.arange(start, min(start + BATCH_SIZE, photo_count + 1))
        _insert_photos(connection, photo_ids, photo_count, rng)
        _insert_metadata(connection, photo_ids)
        shape = (len(photo_ids), tags_per_photo)
        assigned, unassigned = rng.choice(len(specs), (2, *shape), p=weights / weights.sum())
        high_scores = rng.uniform(DEFAULT_STRICTNESS, 1, shape)
        low_scores = rng.uniform(MIN_STRICTNESS, DEFAULT_STRICTNESS, shape)
        tags = np.hstack([tag_ids[assigned], parents[assigned], tag_ids[unassigned]]).ravel()
        scores = np.hstack([high_scores, high_scores, low_scores]).ravel()
        row_photo_ids = photo_ids.repeat(3 * tags_per_photo)
        _, unique_indices = np.unique(row_photo_ids << 20 | tags, return_index=True)
        rows = zip(
            row_photo_ids[unique_indices].tolist(),
            tags[unique_indices].tolist(),
            scores[unique_indices].tolist(),
            strict=True,
        )
        replace_suggestions(connection, photo_ids.tolist(), rows)
        user_tags = rng.choice(user_tag_ids, len(photo_ids))
        for table, flag, value, first_row, step, row_tag_ids in (
            (schema.decisions, "yes", True, 0, 10, user_tags),
            (schema.decisions, "yes", False, 1, 50, tag_ids[assigned[:, 0]]),
            (schema.file_keywords, "in_sidecar", False, 2, 10, user_tags),
        ):
            pairs = np.column_stack([photo_ids, row_tag_ids])[first_row::step].tolist()
            insert_rows(
                connection, table, ("photo_id", "tag_id", flag), [(*p, value) for p in pairs]
            )
    for index in indexes:
        index.create(connection)


def _insert_photos(
    connection: Connection, photo_ids: np.ndarray, photo_count: int, rng: np.random.Generator
) -> None:
    # Twenty years, roughly but not exactly in the order of the ids.
    seconds = photo_ids * (20 * 365 * 86400 // photo_count) + rng.integers(
        0, 90 * 86400, len(photo_ids)
    )
    dates = (np.datetime64("2005-01-01T00:00:00") + seconds).astype(str).tolist()
    names = [(name := f"IMG_{n:04}.JPG", schema.compute_name_sort_key(name)) for n in range(10000)]
    rows = [
        (
            *(i, (i - 1) // PHOTOS_PER_DIRECTORY + 1, *names[i % len(names)], capture_time),
            *(hashlib.md5(b"%d" % i).hexdigest(), 2_500_000, 10**18),
            *(*DIMENSIONS[i * i % 11 % len(DIMENSIONS)], bytes(32), 1),
        )
        for i, capture_time in zip(photo_ids.tolist(), dates, strict=True)
    ]
    columns = "id folder_id name name_order taken content size mtime_ns width height"
    columns += " appearance stamp_id"
    insert_rows(connection, schema.photos, columns.split(), rows)


def _insert_metadata(connection: Connection, photo_ids: np.ndarray) -> None:
    rng = np.random.default_rng(photo_ids[0])
    cities = CITY_POSITIONS[photo_ids // PHOTOS_PER_DIRECTORY % len(CITY_POSITIONS)]
    positions = (cities + rng.normal(0, 0.3, cities.shape)).tolist()
    merged_by_id = {}
    for i, position, draw in zip(
        photo_ids.tolist(), positions, rng.random((len(photo_ids), 5)).tolist(), strict=True
    ):
        values = {
            "camera": f"{('Apple iPhone', 'Canon EOS', 'NIKON Z')[i % 3]} {i % 7}",
            "lens": f"{(24, 35, 50, 85)[i % 4]}mm f/{i % 5 + 1}.8",
            "position": draw[0] < 0.6 and position,
            "rating": draw[1] < 0.3 and i % 5 + 1,
            "caption": draw[2] < 0.2 and f"{CAPTION_WORDS[i % 6]} with everyone, picture {i}",
            "flag": draw[3] < 0.1 and "pick",
            "label": draw[4] < 0.05 and "red",
        }
        merged_by_id[i] = {field: [value, 1] for field, value in values.items()}
    insert_new_metadata(connection, merged_by_id)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("photos", type=int)
    arguments = parser.parse_args()
    print(f"TAGWRIGHT_HOME={generate_library(arguments.home, arguments.photos).data}")
