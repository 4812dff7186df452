"""`tagwright evaluate`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import DeviceOption, ModelOption
from app.cli.output import print_line, print_table, print_warning
from app.cli.progress import run_with_progress
from app.usecases.library import open_library
from app.usecases.training.evaluate import TagScore, evaluate_model

app = typer.Typer()


@app.command("evaluate")
def run_evaluate(
    labels_path: Annotated[
        Path,
        typer.Option("--labels", metavar="FILE", help="A label file, COCO JSON or a VOC folder."),
    ],
    model_name: ModelOption = None,
    scores_path: Annotated[
        Path | None,
        typer.Option("--scores", metavar="OUT.csv", help="Write each photo's score for each tag."),
    ] = None,
    per_tag: Annotated[
        bool, typer.Option("--per-tag", help="Also print each tag's AP and F1.")
    ] = False,
    device: DeviceOption = None,
) -> None:
    """Score a model against a label file, from 0 to 100. The library is not changed."""
    with open_library() as library:
        job = evaluate_model(
            library, labels_path, model_name=model_name, device=device, scores_path=scores_path
        )
        evaluation = run_with_progress(job)
    print_warning(
        f"Scored {evaluation.model_name} on {evaluation.photo_count:,} photos "
        f"and {len(evaluation.tags):,} tags."
    )
    for name, value in asdict(evaluation.metrics).items():
        print_line(f"{name:<3} {100 * value:6.2f}")
    if per_tag:
        print_line()
        print_table(("Tag", "Photos", "AP", "F1"), map(_format_tag_row, evaluation.tags))


def _format_tag_row(tag: TagScore) -> tuple[object, ...]:
    if not tag.positive_count:
        return tag.name, 0, "-", "-"
    return tag.name, tag.positive_count, f"{100 * tag.ap:.1f}", f"{100 * tag.f1:.1f}"
