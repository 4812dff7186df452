"""`tagwright edit`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.output import print_changes, print_line, print_warning
from app.cli.progress import run_with_progress
from app.descriptive import parse_field_value
from app.usecases.browsing.search import search_photos
from app.usecases.editing.decisions import edit_tags
from app.usecases.editing.metadata import FieldEdits, edit_metadata, get_place_label
from app.usecases.editing.stale_files import get_current_photo_ids
from app.usecases.library import open_library
from app.usecases.scanning.perceptual_hashes import record_perceptual_hashes
from engine.errors import TagwrightError

app = typer.Typer()


def _make_tag_option(flag: str, help_text: str) -> typer.models.OptionInfo:
    return typer.Option(flag, metavar="TAG", help=f"{help_text} May be repeated.")


def _parse_field_options(values: dict[str, str | None], reset_names: list[str]) -> FieldEdits:
    """Validate the `values` of the options by name, and `reset_names`, which name options too."""
    reset_names = [name.strip().lower() for name in reset_names]
    for name in reset_names:
        if name not in values:
            raise typer.BadParameter(f"--reset is '{name}', expected one of {', '.join(values)}.")
        if values[name] is not None:
            raise typer.BadParameter(f"Specify either --{name} or --reset {name}.")
    edits: dict[str, str | None] = {}
    for name, value in values.items():
        field = "taken" if name == "date" else name
        if value is not None:
            try:
                edits[field] = value if field == "place" else parse_field_value(field, value)
            except TagwrightError as error:
                raise typer.BadParameter(str(error)) from error
        elif name in reset_names:
            edits[field] = None
    return edits


@app.command("edit")
def run_edit(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PHOTOS", help="Photos, or folders of them.", show_default=False),
    ] = None,
    added_tags: Annotated[list[str] | None, _make_tag_option("--add", "Add this tag.")] = None,
    rejected_tags: Annotated[
        list[str] | None, _make_tag_option("--reject", "Mark this tag as wrong.")
    ] = None,
    cleared_tags: Annotated[
        list[str] | None, _make_tag_option("--clear", "Clear your decision on this tag.")
    ] = None,
    query: Annotated[str | None, typer.Option(help="Edit the photos that match a search.")] = None,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Confirm all current suggestions on the photos.")
    ] = False,
    reviewed: Annotated[
        bool | None,
        typer.Option(
            "--reviewed/--not-reviewed",
            help="Confirm the suggestions, and tell training that your other tags are absent.",
        ),
    ] = None,
    clear_suggestions: Annotated[
        bool,
        typer.Option("--clear-suggestions", help="Delete the suggestions until the next 'tag'."),
    ] = False,
    rating: Annotated[
        str | None, typer.Option(metavar="0-5", help="Set the stars. 0 removes them.")
    ] = None,
    flag: Annotated[str | None, typer.Option(help="Set the flag: pick, reject or none.")] = None,
    label: Annotated[
        str | None,
        typer.Option(help="Set the colour label: red, yellow, green, blue, purple or none."),
    ] = None,
    title: Annotated[str | None, typer.Option(help='Set the title. "" removes it.')] = None,
    caption: Annotated[str | None, typer.Option(help='Set the caption. "" removes it.')] = None,
    date: Annotated[
        str | None,
        typer.Option(help="Set the capture time: 1968, 1968-07, 1968-07-21 or 1968-07-21T14:03."),
    ] = None,
    place: Annotated[
        str | None, typer.Option(help="Set the place, such as 'Lyon, France', or none.")
    ] = None,
    reset_fields: Annotated[
        list[str] | None,
        typer.Option(
            "--reset",
            metavar="FIELD",
            help="Restore the file's rating, flag, label, title, caption, date or place.",
        ),
    ] = None,
) -> None:
    """Correct the tags, ratings, captions and dates of photos. An unknown name creates a tag."""
    if not paths and query is None:
        raise typer.BadParameter("Specify the photos, or --query.")
    fields = _parse_field_options(
        {
            "rating": rating,
            "flag": flag,
            "label": label,
            "title": title,
            "caption": caption,
            "date": date,
            "place": place,
        },
        reset_fields or [],
    )
    has_tag_edit = reviewed is not None or any(
        (added_tags, rejected_tags, cleared_tags, confirm, clear_suggestions)
    )
    if not has_tag_edit and not fields:
        raise typer.BadParameter("Specify a change, such as --add, --reject or --rating.")
    with open_library() as library:
        photo_ids = run_with_progress(get_current_photo_ids(library, paths)) if paths else None
        if query is not None:
            matches = run_with_progress(search_photos(library, query, include_missing=False))
            photo_ids = matches if photo_ids is None else sorted(set(photo_ids) & set(matches))
        if not photo_ids:
            print_warning("No photos match, so nothing was changed.")
            return
        if not has_tag_edit:
            changes = edit_metadata(library, photo_ids, fields)
        else:
            changes = edit_tags(
                library,
                photo_ids,
                add=added_tags or (),
                reject=rejected_tags or (),
                clear=cleared_tags or (),
                confirm=confirm,
                reviewed=reviewed,
                delete_suggestions=clear_suggestions,
                fields=fields,
            )
        print_changes(changes)
        if place is not None:
            print_line(f"Place: {get_place_label(place)}")
        run_with_progress(record_perceptual_hashes(library, photo_ids))
