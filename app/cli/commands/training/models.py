"""`tagwright models`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import ModelOption
from app.cli.output import print_line, print_paths, print_table, print_warning
from app.cli.progress import run_with_progress
from app.cli.training_output import print_training_report
from app.usecases.job import JobEvent
from app.usecases.library import open_library
from app.usecases.maintenance.settings import change_settings
from app.usecases.models import backbones, exporter, management
from app.usecases.models.management import ModelInfo
from app.usecases.tagging.tag_photos import tag_photos
from app.usecases.training.train import switch_model
from trainer.records import TrainingReport

app = typer.Typer(help="List, select, export, import and delete models.", no_args_is_help=True)

NameArgument = Annotated[str, typer.Argument(help="A model from 'models list'.")]


@app.command("list")
def list_models() -> None:
    """List the models. An asterisk marks the library's model."""
    with open_library() as library:
        models = management.list_models(library)
    rows = []
    for model in models:
        if model.error_message:
            print_warning(model.error_message)
        marker = "*" if model.active else ""
        image_size = f"{model.image_size} px" if model.image_size else ""
        date = "" if model.built_in else (model.created or "").partition("T")[0]
        rows.append((marker, model.name, model.head, image_size, date, _format_origin(model)))
    print_table(("", "Name", "Head", "Size", "Created", "Origin"), rows)


def _format_origin(model: ModelInfo) -> str:
    if model.error_message:
        return "damaged"
    if model.is_copy:
        return f"a copy of {model.based_on}: training improved nothing"
    if model.built_in:
        return "built in"
    return f"{len(model.trained_tags)} trained, from {model.based_on} ({model.mode or 'quick'})"


@app.command("use")
def use_model(
    name: NameArgument,
    untrained: Annotated[
        bool, typer.Option("--untrained", help="Do not train a built-in model on your corrections.")
    ] = False,
    only_own_tags: Annotated[
        bool | None,
        typer.Option("--only-own-tags/--all-tags", help="Suggest only your own tags, or all."),
    ] = None,
) -> None:
    """Select the library's model, and retag. A new head or size is trained on your corrections."""

    def handle_event(event: JobEvent) -> None:
        if isinstance(event, TrainingReport):
            print_training_report(event)

    with open_library() as library:
        job = switch_model(library, name, retrain=not untrained)
        active_name = run_with_progress(job, handle_event)
        if only_own_tags is not None:
            change_settings(library, only_own_tags=only_own_tags)
    print_line(f"The library's model is now {active_name}.")


@app.command("rollback")
def roll_back_model() -> None:
    """Return to the library's previous model, and retag."""
    with open_library() as library:
        print_line(f"The library's model is now {management.roll_back_model(library)}.")
        run_with_progress(tag_photos(library, scan=False))


@app.command("export")
def export_model(
    name: NameArgument,
    output_path: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="The file to write, or a folder for NAME.tagwright-model."
        ),
    ] = Path(),
    force: Annotated[
        bool,
        typer.Option("--force", help="Replace an existing file, and include no-export tags."),
    ] = False,
) -> None:
    """Write a model to one file.

    It holds the trained tags' names and descriptions, and weights derived from the training photos,
    which can recognize their subjects. It holds no image and no photo's path.
    """
    with open_library() as library:
        print_paths([str(exporter.export_model(library, name, output_path, force))])


@app.command("import")
def import_model(
    archive_path: Annotated[
        Path, typer.Argument(metavar="FILE", help="A file from 'models export'.")
    ],
    name: Annotated[
        str | None, typer.Option(help="The name to install it under.", show_default="the file's")
    ] = None,
) -> None:
    """Install an exported model. Select it with 'models use'."""
    with open_library() as library:
        print_line(f"Imported as {management.import_model(library, archive_path, name)}.")


@app.command("delete")
def delete_model(name: NameArgument) -> None:
    """Delete a trained or imported model. Your corrections are kept."""
    with open_library() as library:
        management.delete_model(library, name)
    print_line(f"Deleted {name}.")


@app.command("fetch")
def fetch_backbone(
    model_name: ModelOption = None,
    source_directory: Annotated[
        Path | None,
        typer.Option("--from", metavar="FOLDER", help="Copy it from this folder, with no network."),
    ] = None,
) -> None:
    """Download a model's backbone now, and print its folder."""
    with open_library() as library:
        if source_directory:
            job = backbones.install_backbone(library, source_directory, model_name)
        else:
            job = backbones.fetch_backbone(library, model_name)
        print_line(str(run_with_progress(job)))
