"""Runs an export, and asks before it is repeated with `force`."""

from collections.abc import Callable

from app.gui.app_context import AppContext
from app.gui.concurrency.job_runner import JobKind
from app.gui.widgets.dialogs import ask_confirmation
from app.usecases.job import Job
from app.usecases.library import Library
from engine.events import Phase, Progress
lazy from app.files.formats.output_validation import ForceRequiredError


def start_export_job(
    context: AppContext, export: Callable[[Library, bool], Job[str]], force: bool = False
) -> None:
    """Run `export(library, force)`, and show the message that it returns."""

    def run_export(library: Library) -> Job[str | ForceRequiredError]:
        try:
            return (yield from export(library, force))
        except ForceRequiredError as error:
            return error

    def show_result(result: str | ForceRequiredError) -> None:
        if isinstance(result, str):
            context.controller.notification_posted.emit(result)
        else:
            ask_confirmation(
                context.window,
                "Export anyway?",
                result.reason,
                "Export",
                lambda: start_export_job(context, export, force=True),
            )

    context.controller.start_job(JobKind.EXPORTING, run_export).succeeded.connect(show_result)


def start_export(context: AppContext, export: Callable[[Library, bool], str]) -> None:
    """As `start_export_job`, for an `export` that reports no progress."""

    def run_export(library: Library, force: bool) -> Job[str]:
        yield Progress(Phase.EXPORTING, "Exporting")
        return export(library, force)

    start_export_job(context, run_export)
