"""`tagwright find`."""

import sys
from itertools import batched
from typing import Annotated, Literal

import typer

from app.cli.output import print_line, print_paths, print_warning
from app.cli.progress import run_with_progress
from app.usecases.browsing.queries import count_offline_photos, get_photo_paths
from app.usecases.browsing.search import ResultCutoff, read_query, search_photos
from app.usecases.job import JobEvent
from app.usecases.library import open_library

#: Paths per query and per write.
BATCH_SIZE = 10_000

app = typer.Typer()


def _suggest_all_option(event: JobEvent) -> None:
    if isinstance(event, ResultCutoff):
        print_warning("Add --all to list them too, closest first.")


@app.command("find")
def run_find(
    query_words: Annotated[
        list[str],
        typer.Argument(metavar="QUERY", help="A search, such as: dog beach NOT cat date:2024"),
    ],
    free_text: Annotated[
        bool,
        typer.Option("--free-text", help="Read plain words as the window does: Italy July 2019."),
    ] = False,
    all_ranked: Annotated[
        bool, typer.Option("--all", help="Keep the weaker matches of text: and like: too.")
    ] = False,
    sort: Annotated[
        Literal["date", "name", "confidence", "rating"] | None,
        typer.Option(help="The sort key. By default, newest first, or most similar first."),
    ] = None,
    reverse: Annotated[bool, typer.Option("--reverse", help="Reverse the order.")] = False,
    limit: Annotated[int | None, typer.Option(min=0, help="Print at most this many.")] = None,
    count_only: Annotated[bool, typer.Option("--count", help="Print only the number.")] = False,
    null_terminated: Annotated[
        bool, typer.Option("--null", "-0", help="End each path with NUL, for xargs -0.")
    ] = False,
) -> None:
    """Print the absolute paths of the matching photos, one per line.

    Bare and quoted words are tags. Combine them with AND, OR, NOT and brackets, and filter with
    folder:, name:, date:, place:, rating>=4, flag:, label:, caption:, camera:, lens:, is:untagged,
    is:confirmed, is:suggested and confidence>0.8. To search by meaning, use text:"red bicycle in
    the snow", like:PATH or is:duplicate. In a shell, put single quotes around a search that
    contains quotes or brackets.
    """
    text = " ".join(query_words)
    descending = (sort == "name") if reverse else None
    with open_library() as library:
        reading = read_query(library, text) if free_text else None
        if reading and reading.terms:
            print_warning(f"Read as: {reading.description}")
        job = search_photos(
            library,
            reading or text,
            sort=sort,
            descending=descending,
            include_missing=False,
            all_ranked=all_ranked,
        )
        photo_ids = run_with_progress(job, _suggest_all_option)[:limit]
        if count_only:
            print_line(str(len(photo_ids)))
            return
        terminator = "\0" if null_terminated else "\n"
        for batch in batched(photo_ids, BATCH_SIZE, strict=False):
            print_paths(get_photo_paths(library, batch), terminator)
        sys.stdout.flush()
        if offline_count := count_offline_photos(library, photo_ids):
            print_warning(f"{offline_count:,} of these are on a drive that is not plugged in.")
