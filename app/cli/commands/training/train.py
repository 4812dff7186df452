"""`tagwright train`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from app.cli.options import DeviceOption
from app.cli.output import print_line, print_warning
from app.cli.progress import run_with_progress
from app.cli.training_output import (
    format_curve_point,
    format_time_estimate,
    print_training_outcome,
    print_training_report,
)
from app.usecases.browsing.queries import count_photos
from app.usecases.job import JobEvent
from app.usecases.library import open_library
from app.usecases.training.train import TrainingOptions, train_from_decisions, train_from_labels
from trainer.records import (
    CurvePoint,
    MixupKind,
    Mode,
    RecipeOverrides,
    TimeEstimate,
    TrainingReport,
)

app = typer.Typer()


def _make_finetuning_option(flag: str, help_text: str, **options: Any) -> Any:
    return typer.Option(flag, help=help_text, rich_help_panel="Full and paper modes", **options)


def _make_ablation_option(flag: str, help_text: str) -> Any:
    return typer.Option(flag, help=help_text, rich_help_panel="The papers' ablations")


@app.command("train")
def run_train(
    labels_path: Annotated[
        Path | None,
        typer.Option(
            "--labels", metavar="FILE", help="Train on a label file, COCO JSON or a VOC folder."
        ),
    ] = None,
    base_model: Annotated[
        str | None,
        typer.Option(
            "--model", metavar="M", help="The model to start from.", show_default="the library's"
        ),
    ] = None,
    mode: Annotated[
        Mode,
        typer.Option(help="quick: the head only. full: the backbone too. paper: as published."),
    ] = "quick",
    name: Annotated[str | None, typer.Option(metavar="N", help="The new model's name.")] = None,
    head: Annotated[
        Literal["tpoq", "gatn"] | None,
        typer.Option(help="Start from the built-in model with this head, at the same size."),
    ] = None,
    mixup: Annotated[
        MixupKind | None, typer.Option(help="The mixup variant.", show_default="restricted")
    ] = None,
    validation_path: Annotated[
        Path | None, typer.Option("--val", metavar="FILE", help="Validate on this label file.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The random seed.")] = 0,
    only_own_tags: Annotated[
        bool, typer.Option("--only-own-tags", help="From now on, suggest only your own tags.")
    ] = False,
    device: DeviceOption = None,
    image_size: Annotated[
        int | None, _make_finetuning_option("--size", "The image size in pixels.", min=32, max=1024)
    ] = None,
    epochs: Annotated[
        int | None, _make_finetuning_option("--epochs", "The number of epochs.", min=1)
    ] = None,
    batch_size: Annotated[
        int | None, _make_finetuning_option("--batch", "The batch size.", min=1)
    ] = None,
    tuned_blocks: Annotated[
        int | None,
        _make_finetuning_option("--blocks", "full: how many final blocks to train.", min=1),
    ] = None,
    backbone: Annotated[
        str | None, _make_finetuning_option("--backbone", "paper: a timm model, such as resnet50.")
    ] = None,
    glove_path: Annotated[
        Path | None,
        _make_finetuning_option("--glove", "paper: GloVe vectors for GATN.", metavar="FILE"),
    ] = None,
    resume: Annotated[
        bool,
        _make_finetuning_option(
            "--resume/--no-resume", "Save checkpoints, and resume from this run's last one."
        ),
    ] = True,
    estimate_only: Annotated[
        bool, _make_finetuning_option("--estimate", "Only print the estimated duration.")
    ] = False,
    exhaustive: Annotated[
        bool, _make_ablation_option("--exhaustive", "T-POQ: one query per tag.")
    ] = False,
    queries: Annotated[
        Literal["primal", "detr"] | None,
        _make_ablation_option("--queries", "T-POQ: detr adds the queries at every layer."),
    ] = None,
    graph: Annotated[
        Literal["cosine", "co-occurrence"] | None, _make_ablation_option("--graph", "GATN's graph.")
    ] = None,
    attention: Annotated[
        bool, _make_ablation_option("--attention/--no-attention", "GATN's graph attention layer.")
    ] = True,
) -> None:
    """Train from your corrections, and retag the library with the result.

    With --labels, train from that file and only save the result.
    """
    if estimate_only and mode == "quick":
        raise typer.BadParameter("--estimate requires --mode full or --mode paper.")
    if only_own_tags and labels_path:
        raise typer.BadParameter(
            "--labels does not change the library. Afterwards, run "
            "'models use NAME --only-own-tags'."
        )
    # Each ablation applies to one head, and so selects it.
    needs_tpoq = head == "tpoq" or exhaustive or queries
    needs_gatn = head == "gatn" or graph or not attention
    if needs_tpoq and needs_gatn:
        raise typer.BadParameter(
            "--exhaustive and --queries are for --head tpoq; --graph and --no-attention for gatn."
        )
    head_settings = {
        "exhaustive": exhaustive or None,
        "queries_enter": queries and {"primal": "first", "detr": "every"}[queries],
        "graph": graph,
        "subgraphs": None if attention else 0,
    }
    options = TrainingOptions(
        base_model=base_model,
        head="tpoq" if needs_tpoq else "gatn" if needs_gatn else None,
        mode=mode,
        mixup=mixup,
        seed=seed,
        name=name,
        device=device,
        validation_path=validation_path,
        overrides=RecipeOverrides(
            backbone=backbone,
            image_size=image_size,
            epochs=epochs,
            batch_size=batch_size,
            tuned_blocks=tuned_blocks,
            glove_file=glove_path.absolute() if glove_path else None,
            head={field: value for field, value in head_settings.items() if value is not None},
        ),
        resume=resume,
        estimate_only=estimate_only,
        only_own_tags=only_own_tags,
    )
    with open_library() as library:
        photo_count = count_photos(library)

        def handle_event(event: JobEvent) -> None:
            match event:
                case TimeEstimate():
                    print_text = print_line if estimate_only else print_warning
                    print_text(format_time_estimate(event, photo_count))
                case CurvePoint() if mode != "quick":
                    print_warning(format_curve_point(event))
                case TrainingReport():
                    print_training_report(event)

        if labels_path:
            job = train_from_labels(library, labels_path, options)
        else:
            job = train_from_decisions(library, options)
        outcome = run_with_progress(job, handle_event)
    if outcome.report:
        print_training_outcome(outcome, is_active=not labels_path)
