"""The Details section of the Retrain page: training options, learning curves and metrics."""

from PySide6.QtWidgets import QWidget

from app.gui.pages.base_page import TextTable, create_card
from app.gui.pages.training.learning_curves import LearningCurvePlot
from app.gui.pages.training.result_view import get_leaf_name, sort_results
from app.gui.state.formatting import HEAD_LABELS
from app.gui.widgets.controls import (
    ComboBox,
    create_frame,
    create_hbox,
    create_label,
    create_vbox,
)
from app.usecases.training.train import TrainingOptions
from trainer.records import OUTCOME_LABELS, CurvePoint, Quality, TagResult, TrainingReport

HEAD_OPTIONS = {"Current": None} | {label: head for head, label in HEAD_LABELS.items()}
MODE_OPTIONS = {
    "Quick: the head alone, in seconds": "quick",
    "Full: the backbone too": "full",
    "Paper: the published recipe": "paper",
}
MIXUP_OPTIONS = {"Restricted hard": None, "Hard": "hard", "Soft": "soft", "None": "none"}
HEAD_HELP = (
    "T-POQ looks for each tag in separate parts of a photo. "
    "GATN uses which tags are related, and is the default."
)
HEADERS = ("Tag", "Yes / no", "AP", "F1", "Result")
AP_COLUMN, F1_COLUMN = 2, 3
PLOT_HEIGHT, TABLE_HEIGHT = 170, 220


class TrainingDetailsView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._curve_points: list[CurvePoint] = []
        self.head_combo = ComboBox("Head", HEAD_OPTIONS)
        self.mode_combo = ComboBox("Mode", MODE_OPTIONS)
        self.mixup_combo = ComboBox("Mixup", MIXUP_OPTIONS)
        self.loss_plot = LearningCurvePlot("Loss, by epoch")
        self.validation_plot = LearningCurvePlot("Validation mAP, by epoch")
        self.summary_label = create_label(wrap=True)
        self.summary_label.setMargin(8)
        self.table = TextTable("Metrics by tag", HEADERS, stretch_columns=[0])
        self.table.setMinimumHeight(TABLE_HEIGHT)
        header_item = self.table.headerItem()
        header_item.setToolTip(AP_COLUMN, "How well it ranks held-out photos, from 0 to 100")
        header_item.setToolTip(F1_COLUMN, "How well it tags held-out photos, from 0 to 100")
        options = [
            create_hbox(create_label(combo.accessibleName(), "muted"), combo, 12)
            for combo in (self.head_combo, self.mode_combo, self.mixup_combo)
        ]
        options_card = create_card(
            create_hbox(*options, None), create_label(HEAD_HELP, "muted", wrap=True), margins=14
        )
        self._plot_frame = create_frame(
            "canvas", create_hbox(self.loss_plot, self.validation_plot, spacing=12)
        )
        self._plot_frame.setFixedHeight(PLOT_HEIGHT)
        self._metrics_card = create_card(self.summary_label, self.table, margins=6)
        self.setLayout(create_vbox(options_card, self._plot_frame, self._metrics_card, spacing=12))
        self.clear_results()

    @property
    def options(self) -> TrainingOptions:
        return TrainingOptions(
            head=self.head_combo.currentData(),
            mode=self.mode_combo.currentData(),
            mixup=self.mixup_combo.currentData(),
        )

    def clear_results(self) -> None:
        self._curve_points = []
        self._plot_frame.hide()
        self._metrics_card.hide()

    def add_curve_point(self, point: CurvePoint) -> None:
        earlier_points = [other for other in self._curve_points if other.epoch < point.epoch]
        self._curve_points = [*earlier_points, point]
        self._update_plots(point.epochs)

    def show_report(self, report: TrainingReport) -> None:
        if self._curve_points:
            # Early stopping may have ended training before the planned epoch count.
            self._update_plots(self._curve_points[-1].epoch)
        rows = [_format_row(result) for result in sort_results(report)]
        if len(rows) > 1 and report.after:
            ap_text, f1_text = _format_metrics(report.before, report.after)
            rows.insert(0, ("All measured tags", "", ap_text, f1_text, ""))
        self.summary_label.setText(report.summary)
        self.table.set_rows(rows)
        self._metrics_card.show()

    def _update_plots(self, epoch_count: int) -> None:
        points = self._curve_points
        losses = {point.epoch: point.loss for point in points}
        mean_aps = {point.epoch: point.mean_ap for point in points if point.mean_ap is not None}
        self.loss_plot.set_values(losses, epoch_count, "")
        self.validation_plot.set_values(mean_aps, epoch_count, "Too few examples to measure it on")
        self._plot_frame.show()


def _format_row(result: TagResult) -> tuple[str, ...]:
    outcome_text = OUTCOME_LABELS[result.outcome]
    if result.uncertain and result.outcome == "learned":
        outcome_text += " (little data)"
    count_text = f"{result.positive_count:,} / {result.negative_count:,}"
    ap_text, f1_text = _format_metrics(result.before, result.after)
    return get_leaf_name(result.name), count_text, ap_text, f1_text, outcome_text


def _format_metrics(before: Quality | None, after: Quality | None) -> tuple[str, str]:
    """Return the AP and F1 cells, each as "before → after" with a dash for an unmeasured value."""
    if after is None:
        return "–", "–"
    if before is None:
        return f"– → {after.ap:.0f}", f"– → {after.f1:.0f}"
    return f"{before.ap:.0f} → {after.ap:.0f}", f"{before.f1:.0f} → {after.f1:.0f}"
