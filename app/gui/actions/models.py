"""Actions that change the active model. Several pages share them."""

from app.catalog.change_set import ChangeSet
from app.gui.app_context import AppContext
from app.gui.concurrency.job_runner import JobKind
from app.usecases.library import Library
lazy from app.usecases.models import management
lazy from app.usecases.training.train import switch_model

#: The jobs that activate another model when they finish. Only one may run at a time.
MODEL_CHANGING_JOB_KINDS = (JobKind.TRAINING, JobKind.SWITCHING_MODEL)


def warn_if_model_changing(context: AppContext) -> bool:
    """Return whether a job that changes the active model is running. If so, notify the user."""
    controller = context.controller
    for job in controller.job_runner.running_jobs:
        if job.kind in MODEL_CHANGING_JOB_KINDS:
            controller.notification_posted.emit(
                f"{job.title} is in progress. Let it finish, or cancel it first."
            )
            return True
    return False


def start_training(context: AppContext) -> None:
    context.pages.start_training()


def switch_to_model(context: AppContext, model_name: str) -> None:
    def refresh_pages() -> None:
        """Make the pages show the active model, whether or not the switch succeeded."""
        context.controller.publish_changes(ChangeSet(settings=True))

    if warn_if_model_changing(context):
        refresh_pages()
        return
    job = context.controller.start_job(
        JobKind.SWITCHING_MODEL, lambda library: switch_model(library, model_name)
    )
    job.finished.connect(refresh_pages)


def roll_back_model(context: AppContext) -> None:
    def roll_back_and_report(library: Library) -> ChangeSet:
        management.roll_back_model(library)
        return ChangeSet(settings=True, messages=("Rolled back to the previous model.",))

    context.controller.submit_write(roll_back_and_report)
