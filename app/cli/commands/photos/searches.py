"""`tagwright searches`."""

from typing import Annotated

import typer

from app.cli.output import print_line, print_table
from app.query.nodes import quote_term
from app.usecases.browsing import search
from app.usecases.library import open_library

app = typer.Typer(
    help="Saved searches. Run one with: tagwright find saved:NAME", no_args_is_help=True
)


@app.command("list")
def list_searches() -> None:
    """List the saved searches."""
    with open_library() as library:
        rows = [(saved.name, saved.query) for saved in search.list_saved_searches(library)]
    print_table(("Name", "Search"), rows)


@app.command("save")
def save_search(
    name: str,
    query_words: Annotated[list[str], typer.Argument(metavar="QUERY", help="The search.")],
    free_text: Annotated[
        bool, typer.Option("--free-text", help="Read plain words, and save that reading.")
    ] = False,
) -> None:
    """Save a search, replacing any with the same name."""
    with open_library() as library:
        search.save_search(library, name, " ".join(query_words), free_text)
    print_line(f"Saved. Search for saved:{quote_term(name)}")


@app.command("delete")
def delete_search(name: str) -> None:
    """Delete a saved search."""
    with open_library() as library:
        search.delete_saved_search(library, name)
    print_line(f"Deleted the saved search '{name}'.")
