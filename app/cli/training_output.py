"""Format the events and results of training, for `train` and `models use`."""

from app.cli.output import print_line, print_table
from app.usecases.formatting import format_count
from app.usecases.progress_estimator import format_duration
from app.usecases.training.train import TrainingOutcome
from trainer.records import OUTCOME_LABELS, CurvePoint, Quality, TimeEstimate, TrainingReport

MAX_LISTED_PHOTOS = 8
MAX_LISTED_UNTRAINED_TAGS = 5
INSUFFICIENT_DATA_NOTE = "too little data to tell"


def format_time_estimate(estimate: TimeEstimate, photo_count: int) -> str:
    """Describe the duration of training, and of retagging a library of `photo_count` photos."""
    epochs = format_count(estimate.epochs, "epoch")
    text = f"Training takes about {format_duration(estimate.seconds)} for {epochs}"
    if estimate.resumed_epochs:
        text += f", resuming after epoch {estimate.resumed_epochs}"
    text += ". To use the result, the library's features must be computed again"
    if photo_count:
        text += f", in about {format_duration(photo_count * estimate.seconds_per_photo)}"
    return f"{text}."


def format_curve_point(point: CurvePoint) -> str:
    text = f"Epoch {point.epoch} of {point.epochs}: loss {point.loss:.4f}"
    return text if point.mean_ap is None else f"{text}, held-out mAP {point.mean_ap:.1f}"


def print_training_report(report: TrainingReport) -> None:
    tags = sorted(report.tags, key=lambda tag: list(OUTCOME_LABELS).index(tag.outcome))
    # File keywords can produce hundreds of tags with one example. The summary counts those.
    if sum(tag.outcome == "too-few" for tag in tags) > MAX_LISTED_UNTRAINED_TAGS:
        tags = [tag for tag in tags if tag.outcome != "too-few"]
    rows: list[tuple[object, ...]] = []
    for tag in tags:
        result = f"{OUTCOME_LABELS[tag.outcome]}. {tag.message}"
        ap_change, f1_change = _format_quality_change(tag.before, tag.after)
        rows.append(
            (tag.name, tag.positive_count, tag.negative_count, ap_change, f1_change, result)
        )
    if report.before or report.after:
        ap_change, f1_change = _format_quality_change(report.before, report.after)
        note = INSUFFICIENT_DATA_NOTE if report.insufficient_data else ""
        rows.append(("Overall (mAP, OF1)", "", "", ap_change, f1_change, note))
    if rows:
        print_table(("Tag", "Yes", "No", "AP", "F1", "Result"), rows)
        print_line()
    print_line(report.summary)


def _format_quality_change(before: Quality | None, after: Quality | None) -> tuple[str, str]:
    """Return the AP cell and the F1 cell, each as `before -> after`."""
    if not (before or after):
        return "-", "-"
    return (
        " -> ".join(f"{quality.ap:.1f}" if quality else "-" for quality in (before, after)),
        " -> ".join(f"{quality.f1:.1f}" if quality else "-" for quality in (before, after)),
    )


def print_training_outcome(outcome: TrainingOutcome, is_active: bool) -> None:
    """Print the changed photos and the next step. `is_active` means the new model was activated."""
    if outcome.changed_photos:
        print_line("\nSome photos whose tags changed:")
        for photo in outcome.changed_photos[:MAX_LISTED_PHOTOS]:
            changes = [f"+{name}" for name in photo.added_tags]
            changes += [f"-{name}" for name in photo.removed_tags]
            print_line(f"  {photo.path}  {' '.join(changes)}")
        print_line()
    if not (name := outcome.model_name):
        print_line(
            f"No new model was saved. The library's model is still {outcome.previous_model_name}."
        )
    elif is_active:
        print_line(f"The library's model is now {name}. To revert: tagwright models rollback")
    else:
        result = f"Saved as {name}"
        if outcome.report and not outcome.report.saved:
            result = f"Nothing improved, so {name} is a copy of the starting model"
        quoted_name = f'"{name}"' if " " in name else name
        print_line(f"{result}. To use it: tagwright models use {quoted_name}")
