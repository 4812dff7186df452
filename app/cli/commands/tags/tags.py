"""`tagwright tags`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.options import ForceOption
from app.cli.output import print_changes, print_line, print_table
from app.cli.progress import run_with_progress
from app.usecases.browsing.queries import get_tag_counts, get_tag_tree
from app.usecases.editing import vocabulary
from app.usecases.import_export import keyword_lists
from app.usecases.library import Library, open_library
from engine.vocabulary import casefold_name
lazy from app.usecases.tagging.tag_photos import tag_photos

app = typer.Typer(
    help="The vocabulary. Refer to a tag by its path (Animals|Dog), its name or a synonym.",
    no_args_is_help=True,
)

DescriptionOption = Annotated[
    str | None, typer.Option("--description", "--prompt", help="What the model should look for.")
]
UserDefinedOption = Annotated[
    bool, typer.Option("--own", help="Only tags that you created or used.")
]


@app.command("list")
def list_tags(
    root_tag: Annotated[
        str | None, typer.Argument(metavar="UNDER", help="List only this tag and its children.")
    ] = None,
    user_defined_only: UserDefinedOption = False,
    show_counts: Annotated[
        bool, typer.Option("--counts", help="Only tags that photos have, with their photo counts.")
    ] = False,
) -> None:
    """Print the tags' full paths, one per line."""
    with open_library() as library:
        tree = get_tag_tree(library)
        photo_counts = get_tag_counts(library) if show_counts else {}
    if root_tag is None:
        tag_ids = [tag.id for tag in tree]
    else:
        tag_ids = list(tree.get_subtree_ids(tree.resolve_tag(root_tag).id))
    if user_defined_only:
        tag_ids = [tag_id for tag_id in tag_ids if tree[tag_id].user_defined]
    if show_counts:
        tag_ids = [tag_id for tag_id in tag_ids if tag_id in photo_counts]
    tag_ids.sort(key=lambda tag_id: [casefold_name(level) for level in tree.get_levels(tag_id)])
    if show_counts:
        rows = [(photo_counts[tag_id], tree.get_path(tag_id)) for tag_id in tag_ids]
        print_table(("Photos", "Tag"), rows)
    elif tag_ids:
        print_line("\n".join(map(tree.get_path, tag_ids)))


@app.command("show")
def show_tag(tag_name: Annotated[str, typer.Argument(metavar="TAG")]) -> None:
    """Print a tag's synonyms and options."""
    with open_library() as library:
        tree = get_tag_tree(library)
    tag = tree.resolve_tag(tag_name)
    if tag.id in tree.never_suggested_ids:
        suggestion_state = "never"
    else:
        suggestion_state = "yes" if tag.suggestable else "not yet"
    rows = [
        ("Synonyms", ", ".join(tag.synonyms)),
        ("Description", tag.prompt or ""),
        ("Suggested", suggestion_state),
        ("Threshold", tag.threshold or "the strictness"),
        ("Exported", "yes" if tag.exported else "no"),
    ]
    print_table(("Tag", tree.get_path(tag.id)), rows)


@app.command("add")
def add_tags(
    names: Annotated[list[str], typer.Argument(help="Names or paths, such as 'Boats|Kayak'.")],
    parent: Annotated[str | None, typer.Option(help="The parent tag.")] = None,
    description: DescriptionOption = None,
    synonyms: Annotated[
        list[str] | None, typer.Option("--synonym", help="May be repeated.")
    ] = None,
    retag: Annotated[bool, typer.Option(help="Score the already tagged photos for it.")] = True,
) -> None:
    """Add a tag. The model suggests it from its name or description, with no training."""
    if len(names) > 1 and (description or synonyms):
        raise typer.BadParameter(
            "--description and --synonym apply to one tag. Put quotes around a name with spaces."
        )
    with open_library() as library:
        for name in names:
            _, changes = vocabulary.add_tag(
                library, name, parent=parent, description=description, synonyms=synonyms or ()
            )
            print_changes(changes)
        if retag:
            _retag_cached_photos(library)


def _retag_cached_photos(library: Library) -> None:
    run_with_progress(tag_photos(library, scan=False, cached_only=True))


@app.command("rename")
def rename_tag(
    tag: str,
    new_name: Annotated[str, typer.Argument(metavar="NAME", help="A name, or a full path.")],
) -> None:
    """Rename a tag. It keeps its photos and its training."""
    with open_library() as library:
        print_changes(vocabulary.rename_tag(library, tag, new_name))


@app.command("move")
def move_tag(
    tag: str,
    parent: Annotated[str | None, typer.Argument(help="By default, the top level.")] = None,
) -> None:
    """Move a tag under another."""
    with open_library() as library:
        print_changes(vocabulary.move_tag(library, tag, parent))


@app.command("merge")
def merge_tags(sources: list[str], target: str) -> None:
    """Merge tags into the last one named, which gets their photos, children and names."""
    with open_library() as library:
        print_changes(vocabulary.merge_tags(library, sources, target))


@app.command("delete")
def delete_tags(tags: list[str]) -> None:
    """Delete tags and their children, and remove them from every photo."""
    with open_library() as library:
        print_changes(vocabulary.delete_tags(library, tags))


@app.command("set")
def set_tag_options(
    tag: str,
    synonyms: Annotated[
        list[str] | None,
        typer.Option("--synonym", help="Replaces the synonyms. Repeat it, or give '' for none."),
    ] = None,
    description: DescriptionOption = None,
    threshold: Annotated[
        float | None, typer.Option(help="The minimum confidence for this tag.")
    ] = None,
    reset_threshold: Annotated[
        bool, typer.Option("--no-threshold", help="Use the library's strictness again.")
    ] = False,
    suggest: Annotated[
        bool | None, typer.Option("--suggest/--never-suggest", help="Also applies to its children.")
    ] = None,
    exported: Annotated[
        bool | None, typer.Option("--export/--no-export", help="Whether exports include it.")
    ] = None,
) -> None:
    """Change a tag's synonyms and options."""
    options: dict[str, Any] = {
        "synonyms": synonyms,
        "description": description,
        "threshold": threshold,
        "never_suggest": None if suggest is None else not suggest,
        "exported": exported,
    }
    updates = {name: value for name, value in options.items() if value is not None}
    if reset_threshold:
        updates["threshold"] = None
    if not updates:
        raise typer.BadParameter("Specify a change, such as --synonym or --threshold.")
    with open_library() as library:
        print_changes(vocabulary.change_tag(library, tag, **updates))
        if description is not None:
            _retag_cached_photos(library)


@app.command("import")
def import_keyword_list(input_path: Annotated[Path, typer.Argument(metavar="FILE")]) -> None:
    """Add the tags of a Lightroom keyword list."""
    with open_library() as library:
        print_changes(keyword_lists.import_keywords(library, input_path))


@app.command("export")
def export_keyword_list(
    output_path: Annotated[Path, typer.Argument(metavar="FILE")],
    user_defined_only: UserDefinedOption = False,
    force: ForceOption = False,
) -> None:
    """Write the tags as a Lightroom keyword list."""
    with open_library() as library:
        keyword_count = keyword_lists.export_keywords(
            library, output_path, user_defined_only, force
        )
    print_line(f"Wrote {keyword_count:,} keywords to {output_path}")
