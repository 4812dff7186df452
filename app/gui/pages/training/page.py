"""The Retrain page: starts training, shows its results, and rolls it back."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QToolButton

from app.gui.actions.models import roll_back_model, warn_if_model_changing
from app.gui.app_context import AppContext
from app.gui.concurrency.job_runner import JobKind, JobOutcome, RunningJob
from app.gui.pages.base_page import BasePage, create_card, create_page_header
from app.gui.pages.training.details_view import TrainingDetailsView
from app.gui.pages.training.result_view import TrainingResultView
from app.gui.theme.icons import get_icon
from app.gui.widgets.controls import (
    create_button,
    create_hbox,
    create_label,
    create_vbox,
)
from app.gui.widgets.empty_state import EmptyState
from app.gui.widgets.job_status_bar import format_job_progress
from app.usecases.formatting import format_count
from app.usecases.job import JobEvent
from app.usecases.library import Library
from app.usecases.models.store import open_model
from app.usecases.progress_estimator import format_duration
from app.usecases.tagging.tag_photos import count_stale_photos
from app.usecases.training.train import (
    count_decisions_since_training,
    train_from_decisions,
)
from trainer.records import CurvePoint, TimeEstimate, TrainingReport

SCROLL_DELAY_MS = 50
STOPPED_TEXT = "Tagging was stopped. Rescan (F5) finishes it"
SUBTITLE = "Teaches the model your corrections. A tag that would get worse is left as it was."
HELP_TEXT = (
    "Confirm and reject suggestions, or give a tag of your own to about ten photos. "
    "The Review page picks the photos that teach the most."
)


class TrainingPage(BasePage):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context, self._controller = context, context.controller
        self.job: RunningJob | None = None
        #: The model was saved, and the job stopped before it had retagged the library.
        self._is_retagging_incomplete = False
        self._report: TrainingReport | None = None
        self._active_model_version = ""
        self.decision_count_label = create_label(kind="strong")
        self.status_label = create_label(wrap=True)
        self.start_button = create_button("Retrain", self.start_training, "primary")
        self.cancel_button = create_button("Cancel", self._cancel_training)
        self.roll_back_button = create_button("Roll back", self._roll_back_model)
        self.details_button = QToolButton()
        self.details_view = TrainingDetailsView()
        self.result_view, self.empty_state = TrainingResultView(self._controller), EmptyState()
        self._build_layout()
        self._update_widgets()
        self._controller.job_runner.job_started.connect(self._on_job_started)
        self._controller.watch_query(
            count_decisions_since_training,
            self._show_decision_count,
            lambda changes: changes.undo_label or changes.settings or changes.all_photos,
        )
        self._controller.watch_query(
            _read_model_version, self._set_model_version, lambda changes: changes.settings
        )

    def start_training(self) -> None:
        if warn_if_model_changing(self._context):
            return
        options = self.details_view.options
        self.setFocus()  # Disabling the focused button would move focus to the navigation bar.
        self._report, self._is_retagging_incomplete = None, False
        self.details_view.clear_results()
        self.job = job = self._controller.start_job(
            JobKind.TRAINING, lambda library: train_from_decisions(library, options)
        )
        job.state_changed.connect(lambda: self._show_progress(job))
        job.event_received.connect(self._on_job_event)
        job.succeeded.connect(
            lambda outcome: self.result_view.show_changed_photos(outcome.changed_photos)
        )
        job.failed.connect(self._set_status)
        job.finished.connect(self._on_job_finished)
        self._set_status("")
        self._update_widgets()
        self._show_progress(job)

    def _cancel_training(self) -> None:
        if self.job:
            self.job.cancel()

    def _build_layout(self) -> None:
        self.details_view.hide()
        self.details_button.setText("Details")
        self.details_button.setIcon(get_icon("caret-right"))
        self.details_button.setCheckable(True)
        self.details_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.details_button.toggled.connect(self._set_details_visible)
        button_row = create_hbox(
            self.decision_count_label,
            None,
            self.roll_back_button,
            self.cancel_button,
            self.start_button,
        )
        layout = create_vbox(
            create_page_header("Retrain", SUBTITLE),
            create_card(button_row, self.status_label, margins=14),
            self.result_view,
            self.empty_state,
            create_hbox(self.details_button, None),
            self.details_view,
            spacing=12,
        )
        for widget in (self.result_view, self.empty_state):
            layout.setStretchFactor(widget, 1)
        self.set_content(layout)
        self.setTabOrder(self, self.start_button)
        self.status_label.hide()

    def _update_widgets(self) -> None:
        is_running, report = self.job is not None, self._report
        self.start_button.setEnabled(not is_running)
        self.cancel_button.setVisible(is_running and not report)
        # While another model is active, Roll back would revert something other than this run.
        self.roll_back_button.setVisible(
            report is not None and report.version == self._active_model_version
        )
        self.result_view.setVisible(bool(report))
        self.empty_state.setVisible(not report)
        if not is_running:
            self.empty_state.set_message(
                "graduation-cap", "The model learns from what you tell it", HELP_TEXT
            )

    def _set_model_version(self, version: str) -> None:
        self._active_model_version = version
        self._update_widgets()

    def _show_decision_count(self, count: int) -> None:
        count_text = format_count(count, "correction") if count else "No corrections"
        self.decision_count_label.setText(f"{count_text} since the last training")

    def _show_progress(self, job: RunningJob) -> None:
        text = "You can go on browsing and correcting meanwhile."
        self.empty_state.set_message("hourglass", format_job_progress(job), text)

    def _on_job_event(self, event: JobEvent) -> None:
        match event:
            case CurvePoint():
                self.details_view.add_curve_point(event)
            case TrainingReport():
                self._show_report(event)
            case TimeEstimate():
                self._set_status(
                    f"Training takes about {format_duration(event.seconds)}. "
                    "Afterwards every photo is read again, which takes about "
                    f"{format_duration(1000 * event.seconds_per_photo)} a thousand."
                )

    def _show_report(self, report: TrainingReport) -> None:
        """Show `report`, which arrives after the new model is activated and before retagging."""
        self._report = report
        self._set_status(report.headline)
        self.result_view.show_report(report)
        self.details_view.show_report(report)
        if self.job:
            self.job.mark_resumable()
        self._update_widgets()
        if not self.isVisible():
            self._controller.notification_posted.emit(report.headline)

    def _on_job_finished(self, outcome: JobOutcome) -> None:
        self.job = None
        self._update_widgets()
        if outcome is JobOutcome.CANCELLED and not self._report:
            self._set_status("Training was cancelled.")
        elif outcome is not JobOutcome.SUCCEEDED:
            self._is_retagging_incomplete = self._report is not None
            self.result_view.set_retagging_status(STOPPED_TEXT)

    def _on_job_started(self, job: RunningJob) -> None:
        """Replace the notice of an interrupted retagging, which `job` may complete."""
        if job.kind is JobKind.TAGGING and self._is_retagging_incomplete:
            self.result_view.set_retagging_status("Tagging the library again…")
            job.finished.connect(self._on_retagging_finished)

    def _on_retagging_finished(self, outcome: JobOutcome) -> None:
        def show_status(stale_count: int) -> None:
            if self._is_retagging_incomplete:
                is_complete = outcome is JobOutcome.SUCCEEDED and not stale_count
                self._is_retagging_incomplete = not is_complete
                text = "The library is tagged with the new model" if is_complete else STOPPED_TEXT
                self.result_view.set_retagging_status(text)
                if is_complete and self._report:
                    self._set_status(self._report.headline)

        self._controller.submit_read(count_stale_photos, show_status, "slow")

    def _set_details_visible(self, is_visible: bool) -> None:
        self.details_button.setIcon(get_icon("caret-down" if is_visible else "caret-right"))
        self.details_view.setVisible(is_visible)
        # The scroll range grows only when the layout has been updated.
        scroll_bar = self.verticalScrollBar()
        QTimer.singleShot(SCROLL_DELAY_MS, self, lambda: scroll_bar.setValue(scroll_bar.maximum()))

    def _roll_back_model(self) -> None:
        self._report, self._is_retagging_incomplete = None, False
        self.details_view.clear_results()
        self._set_status("")
        self._update_widgets()
        roll_back_model(self._context)

    def _set_status(self, text: str) -> None:
        self.status_label.setText(text)
        self.status_label.setVisible(bool(text))


def _read_model_version(library: Library) -> str:
    return open_model(library).config.version
