"""Time searches, views and edits on generated catalogs: `python -m benchmarks.speed.scale`.

Add `--photos 10000 100000 1000000` for a million, which takes some minutes and 1.5 GB of disk.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sqlalchemy import select

from app.catalog.assignments.suggestions import ScoringVersion, store_suggestions
from app.catalog.database.bulk_sql import is_in
from app.catalog.schema import suggestions
from app.cli.output import print_table
from app.usecases.browsing import queries
from app.usecases.browsing.completions import get_search_completions
from app.usecases.browsing.places import get_place_tree
from app.usecases.browsing.search import find_photo_ids, read_query
from app.usecases.editing import decisions, history, vocabulary
from app.usecases.library import Library, open_library
from app.usecases.maintenance.backups import check_catalog_integrity
from benchmarks.support.catalogs import generate_library

#: Dog is on 7% of the generated photos, and Person on 66%.
QUERIES = (
    *("", "Dog", "Animals", "Person", "(dog OR cat) NOT beach", "dog confidence>0.8"),
    *("Family date:2010..2014", "name:0042", "is:untagged", "is:suggested"),
    *("rating:5", "rating>=4", "flag:pick", "label:red", "caption:birthday", "camera:iphone"),
    *("lens:50mm", "place:Paris", "place:France", "month:July"),
)
PLAIN_WORD_QUERIES = (
    "2019",
    "Italy",
    "IMG_1163",
    "July 2019",
    "kids at the beach",
    "birthday Rome",
)
BULK_PHOTO_COUNT = 10_000

type Timer = Callable[[str, Callable[[], object]], None]


def measure_actions(home: Path, photo_count: int, round_count: int) -> dict[str, float]:
    """Return each action's median time in seconds."""
    times: dict[str, list[float]] = defaultdict(list)

    def time_action(name: str, action: Callable[[], object]) -> None:
        start = time.perf_counter()
        action()
        times[name].append(time.perf_counter() - start)

    directories = generate_library(home, photo_count)
    command = [sys.executable, "-m", "app.cli.main", "find"]
    environment = os.environ | {"TAGWRIGHT_HOME": str(directories.data)}
    find = partial(subprocess.run, stdout=subprocess.DEVNULL, env=environment, check=True)
    for _ in range(round_count):
        for query in ("Dog", "dog beach", "Person"):
            time_action(f"`find {query}`, start-up included", partial(find, [*command, query]))
        with open_library(directories) as library:
            library.catalog.after_write = lambda: None
            _time_reads(library, time_action)
            _time_writes(library, time_action)
    return {name: statistics.median(values) for name, values in times.items()}


def _time_reads(library: Library, time_action: Timer) -> None:
    for query in QUERIES:
        time_action(f"search {query or '(everything)'}", partial(find_photo_ids, library, query))
    time_action(
        "search Dog by confidence", lambda: find_photo_ids(library, "Dog", sort="confidence")
    )
    for text in PLAIN_WORD_QUERIES:
        time_action(
            f"plain words {text}",
            lambda text=text: find_photo_ids(library, read_query(library, text)),
        )
    time_action("complete 'pa'", lambda: get_search_completions(library, "pa"))
    time_action("place tree", lambda: get_place_tree(library))
    time_action("everything by rating", lambda: find_photo_ids(library, sort="rating"))
    time_action("everything by name", lambda: find_photo_ids(library, sort="name"))
    time_action("everything by confidence", lambda: find_photo_ids(library, sort="confidence"))
    all_ids = find_photo_ids(library)
    ids = all_ids[:BULK_PHOTO_COUNT]
    time_action("folder tree", lambda: queries.get_directory_tree(library))
    time_action("rows of 200 photos", lambda: queries.get_photo_rows(library, ids[:200]))
    time_action("tags of 1 photo", lambda: queries.get_selection_tags(library, ids[:1]))
    time_action(
        f"tags of {BULK_PHOTO_COUNT:,} photos", lambda: queries.get_selection_tags(library, ids)
    )
    for path in library.directories.cache.glob("tag-*.npz"):
        path.unlink()
    for state in ("no cache", "cached", "after an edit"):
        if state == "after an edit":
            decisions.edit_tags(library, ids[:1], ["Holiday 1"])
        time_action(f"tag counts, {state}", lambda: queries.get_tag_counts(library))
        time_action(
            f"tags of every photo, {state}", lambda: queries.get_selection_tags(library, all_ids)
        )
    history.undo_edit(library)
    time_action("`doctor`'s catalog check", lambda: check_catalog_integrity(library))


def _time_writes(library: Library, time_action: Timer) -> None:
    ids = find_photo_ids(library)[:BULK_PHOTO_COUNT]
    edits: dict[str, Callable[[], object]] = {
        "add a tag to 1 photo": lambda: decisions.edit_tags(library, ids[:1], ["Holiday 1"]),
        f"add a tag to {BULK_PHOTO_COUNT:,}": lambda: decisions.edit_tags(
            library, ids, ["Holiday 1"]
        ),
        f"mark {BULK_PHOTO_COUNT:,} reviewed": lambda: decisions.mark_reviewed(library, ids),
        "rename Dog": lambda: vocabulary.rename_tag(library, "Dog", "Hund"),
        "delete Dog": lambda: vocabulary.delete_tags(library, ["Dog"]),
    }
    for name, edit in edits.items():
        time_action(name, edit)
        time_action(f"{name}: undo", lambda: history.undo_edit(library))
    time_action(
        f"store {BULK_PHOTO_COUNT:,} photos' suggestions", _prepare_retagging(library, sorted(ids))
    )


def _prepare_retagging(library: Library, ids: list[int]) -> Callable[[], None]:
    """Return a function that stores the suggestions of `ids` again, in batches as `tag` does."""
    tree = queries.get_tag_tree(library)
    scores: dict[int, dict[str, float]] = defaultdict(dict)
    with library.catalog.read() as connection:
        for photo_id, tag_id, score in connection.execute(
            select(suggestions).where(is_in(suggestions.c.photo_id, ids))
        ):
            scores[photo_id][tree[tag_id].key] = score
    results = [
        (row.id, (row.content_hash, scores[row.id])) for row in queries.get_photo_rows(library, ids)
    ]

    def store_batches() -> None:
        for start in range(0, len(results), 1000):
            with library.catalog.write() as connection:
                store_suggestions(
                    connection, ScoringVersion("none", ""), dict(results[start : start + 1000])
                )

    return store_batches


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--keep", type=Path, help="a directory that keeps the catalogs between runs"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch_directory:
        directory = arguments.keep or Path(scratch_directory)
        columns = [
            measure_actions(directory / str(n), n, arguments.rounds) for n in arguments.photos
        ]
    print_table(
        ["Milliseconds", *(f"{n:,} photos" for n in arguments.photos)],
        [[name, *(f"{1000 * times[name]:,.0f}" for times in columns)] for name in columns[0]],
    )


if __name__ == "__main__":
    main()
