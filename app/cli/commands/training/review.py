"""`tagwright review`."""

import re
from typing import Annotated

import typer

from app.cli.output import print_line, print_paths, print_table, print_warning
from app.usecases.browsing.queries import get_tag_tree
from app.usecases.editing.review_queue import (
    DEFAULT_TAG_LIMIT,
    MAX_PAGE_SIZE,
    PAGE_SIZE,
    ReviewItem,
    ReviewQueue,
    get_review_page,
    rank_review_tags,
    submit_review_page,
)
from app.usecases.library import Library, open_library

app = typer.Typer()

NO_CANDIDATES_MESSAGE = "No tag needs review. Tag some photos first, or name a tag to review."


@app.command("review")
def run_review(
    tag_name: Annotated[
        str | None,
        typer.Argument(metavar="TAG", help="The tag to review. By default, the most useful ones."),
    ] = None,
    count: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=MAX_PAGE_SIZE,
            help="Photos per page, or tags in the list.",
            show_default=f"{PAGE_SIZE} photos, {DEFAULT_TAG_LIMIT} tags",
        ),
    ] = None,
    interactive: Annotated[
        bool, typer.Option("--ask", help="Prompt for your decisions, page by page.")
    ] = False,
) -> None:
    """List the tags that are most useful to review, or the most useful photos for one tag.

    With --ask and no tag, each page is for the next most useful tag.
    """
    with open_library() as library:
        tag_id = None if tag_name is None else get_tag_tree(library).resolve_tag(tag_name).id
        page_size = count or PAGE_SIZE
        if interactive:
            _review_interactively(library, tag_id, page_size)
        elif tag_id is None:
            if candidates := rank_review_tags(library, count or DEFAULT_TAG_LIMIT):
                rows = [(candidate.name, candidate.reason) for candidate in candidates]
                print_table(("Tag", "Why"), rows)
            else:
                print_warning(NO_CANDIDATES_MESSAGE)
        elif page := get_review_page(library, tag_id, page_size):
            print_paths([item.path for item in page])
        else:
            print_warning(f"No tagged photo is left to review for '{tag_name}'.")


def _review_interactively(library: Library, requested_tag_id: int | None, page_size: int) -> None:
    """Prompt for pages of `requested_tag_id`, or of the review queue's tags if it is None."""
    queue = ReviewQueue(library)
    has_submitted = False
    while requested_tag_id not in queue.skipped_tag_ids:
        if requested_tag_id is None:
            tag_id, page = queue.get_next_page(page_size) or (0, [])
        else:
            tag_id, page = requested_tag_id, get_review_page(library, requested_tag_id, page_size)
        if not page:
            had_candidates = requested_tag_id or has_submitted or queue.skipped_tag_ids
            print_warning("Nothing is left to review." if had_candidates else NO_CANDIDATES_MESSAGE)
            break
        tokens = _prompt_for_page(get_tag_tree(library).get_short_name(tag_id), page)
        if tokens == ["q"]:
            break
        if tokens == ["s"]:
            queue.skipped_tag_ids.add(tag_id)
            continue
        positive_ids: list[int] = []
        negative_ids: list[int] = []
        for number, item in enumerate(page, start=1):
            is_positive = not item.likely if str(number) in tokens else item.likely
            (positive_ids if is_positive else negative_ids).append(item.photo_id)
        submit_review_page(library, tag_id, positive_ids, negative_ids)
        print_line(f"Saved {len(positive_ids)} yes and {len(negative_ids)} no.\n")
        has_submitted = True
    if has_submitted:
        print_warning("Run 'tagwright train' to learn from your decisions.")


def _prompt_for_page(tag_name: str, page: list[ReviewItem]) -> list[str]:
    """Return the typed row numbers, or one of "ok", "s" and "q". Prompt again on an empty line."""
    rows = [
        (number, "yes" if item.likely else "no", item.path)
        for number, item in enumerate(page, start=1)
    ]
    print_table(("No.", tag_name, "Photo"), rows)
    valid_numbers = {str(number) for number in range(1, len(page) + 1)}
    while True:
        print_warning("Type the numbers of the wrong rows, or 'ok'. 's' skips this tag; 'q' quits.")
        try:
            tokens = re.findall(r"[^\s,;]+", input().lower())
        except EOFError:
            return ["q"]
        if tokens in (["ok"], ["s"], ["q"]) or (tokens and set(tokens) <= valid_numbers):
            return tokens
