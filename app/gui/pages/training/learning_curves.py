"""A learning-curve plot that is updated during training."""

from collections.abc import Mapping
from typing import override

import pyqtgraph
from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QFrame, QSizePolicy

from app.gui.theme.palette import colors
from app.gui.widgets.controls import create_label, create_vbox


class LearningCurvePlot(QFrame):
    def __init__(self, title: str) -> None:
        super().__init__()
        self.values_by_epoch: Mapping[int, float] = {}
        self._plot = pyqtgraph.PlotWidget(self, enableMenu=False)
        self._plot.setAccessibleName(title)
        self._plot.setMouseEnabled(False, False)
        self._plot.hideButtons()
        # pyqtgraph creates this menu despite enableMenu=False, and without a parent it would leak.
        self._plot.getPlotItem().ctrlMenu.setParent(self, Qt.WindowType.Popup)
        self._plot.showGrid(y=True, alpha=0.25)
        self._plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._curve = self._plot.plot(antialias=True, symbol="o", symbolSize=5, symbolPen=None)
        self._empty_label = create_label(kind="muted", centered=True)
        self._empty_label.setSizePolicy(self._plot.sizePolicy())
        for axis in ("left", "bottom"):
            self._plot.getAxis(axis).setStyle(maxTickLevel=0)
        self._plot.getAxis("left").setWidth(46)
        self.setProperty("kind", "card")
        title_label = create_label(title, "section")
        body = create_vbox(self._plot, self._empty_label)
        self.setLayout(
            create_vbox(title_label, body, spacing=4, stretch=body, margins=(14, 10, 14, 8))
        )
        self._apply_theme_colors()

    def set_values(
        self, values_by_epoch: Mapping[int, float], epoch_count: int, empty_text: str
    ) -> None:
        """Plot `values_by_epoch` on an axis up to `epoch_count`. If empty, show `empty_text`."""
        self.values_by_epoch = values_by_epoch
        epochs, values = list(values_by_epoch), list(values_by_epoch.values())
        self._empty_label.setText(empty_text)
        self._empty_label.setVisible(not values)
        self._plot.setVisible(bool(values))
        self._curve.setData(epochs, values)
        self._plot.setXRange(epochs[0] if epochs else 0, max(epoch_count, 2), padding=0.03)
        self._plot.setAccessibleDescription(f"{values[-1]:.3g}" if values else "")

    @override
    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.StyleChange:
            self._apply_theme_colors()
        super().changeEvent(event)

    def _apply_theme_colors(self) -> None:
        self._plot.setBackground(colors.panel)
        self._curve.setPen(colors.accent, width=2)
        self._curve.setSymbolBrush(colors.accent)
        for axis in ("left", "bottom"):
            self._plot.getAxis(axis).setPen(colors.faint)
            self._plot.getAxis(axis).setTextPen(colors.muted)
