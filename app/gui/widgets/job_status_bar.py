"""The status bar: the latest status message, and each job's progress, pause and cancel controls."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFrame, QProgressBar, QWidget

from app.gui.concurrency.job_runner import RunningJob
from app.gui.theme.icons import get_icon
from app.gui.widgets.controls import (
    ElidedLabel,
    create_hbox,
    create_icon_button,
    create_label,
    create_vbox,
)
from app.usecases.progress_estimator import format_progress

#: A job that finishes within this time is never shown, so that the status bar does not flicker.
SHOW_DELAY_MS = 300
PROGRESS_BAR_STEPS = 1000


def format_job_progress(job: RunningJob) -> str:
    """Return the progress text of `job`, or its title until it has reported progress."""
    if job.progress is None:
        return job.title
    return format_progress(job.progress, None if job.paused else job.estimate)


class JobProgressWidget(QWidget):
    """The progress and controls of `job`. Deletes itself when `job` finishes."""

    def __init__(self, job: RunningJob) -> None:
        super().__init__()
        self.job = job
        self.text_label = create_label(kind="muted")
        self.progress_bar = QProgressBar(textVisible=False)
        self.progress_bar.setFixedWidth(160)
        self.progress_bar.setAccessibleName(job.title)
        self.pause_button = create_icon_button(
            "pause", f"Pause: {job.title}", lambda: job.set_paused(not job.paused)
        )
        self.cancel_button = create_icon_button("x", f"Cancel: {job.title}", job.cancel)
        buttons = (self.pause_button, self.cancel_button)
        self.setLayout(
            create_hbox(None, self.text_label, 6, self.progress_bar, 4, *buttons, spacing=2)
        )
        job.state_changed.connect(self._update_widgets)
        job.finished.connect(self.deleteLater)
        self._update_widgets()
        self.hide()
        QTimer.singleShot(SHOW_DELAY_MS, self, self.show)

    def _update_widgets(self) -> None:
        job, progress = self.job, self.job.progress
        if job.cancelled:
            self.text_label.setText("Stopping…")
        else:
            self.text_label.setText(format_job_progress(job) + (" · paused" if job.paused else ""))
        if progress and progress.total:
            self.progress_bar.setMaximum(PROGRESS_BAR_STEPS)
            self.progress_bar.setValue(PROGRESS_BAR_STEPS * progress.completed // progress.total)
        else:
            # A maximum of 0 shows the busy animation, which a paused job must not have.
            self.progress_bar.setMaximum(PROGRESS_BAR_STEPS if job.paused else 0)
            self.progress_bar.setValue(0)
        self.pause_button.setIcon(get_icon("play" if job.paused else "pause"))
        self.pause_button.setToolTip(f"{'Resume' if job.paused else 'Pause'}: {job.title}")
        self.pause_button.setAccessibleName(self.pause_button.toolTip())
        self.setEnabled(not job.cancelled)


class JobStatusBar(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setProperty("kind", "footer")
        self.setMinimumHeight(34)
        self.status_label = ElidedLabel("muted")
        self.status_label.setAccessibleName("Status")
        self._job_layout = create_vbox(spacing=0)
        self.setLayout(
            create_hbox(
                self.status_label,
                self._job_layout,
                margins=(14, 1, 8, 1),
                stretch=self.status_label,
            )
        )

    def add_job(self, job: RunningJob) -> None:
        self._job_layout.addWidget(JobProgressWidget(job))
