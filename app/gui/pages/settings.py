"""The Settings page: device, model, confidence, cache, XMP and theme. Changes apply at once."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QLayout, QSlider, QWidget

from app.catalog.change_set import ChangeSet
from app.catalog.settings import Settings
from app.gui.actions.models import switch_to_model
from app.gui.app_context import AppContext
from app.gui.concurrency.coalescing_query import CoalescingQuery
from app.gui.concurrency.task_pool import format_error
from app.gui.pages.base_page import BasePage, create_card, create_page_header
from app.gui.widgets.controls import ComboBox, create_frame, create_hbox, create_label, create_vbox
from app.usecases.library import Library
from app.usecases.maintenance.cache import trim_cache
from app.usecases.maintenance.diagnostics import describe_device
from app.usecases.maintenance.settings import change_settings, get_settings
from app.usecases.models.management import ModelInfo, list_models
from app.usecases.xmp.options import XmpOptions
from app.usecases.xmp.sync import get_last_options, get_sync_options, set_sync_options
from engine.records import MIN_STRICTNESS, DeviceReport

DEVICE_OPTIONS = {
    "Automatic": "auto",
    "Processor": "cpu",
    "NVIDIA card (CUDA)": "cuda",
    "Apple (MPS)": "mps",
}
THEME_OPTIONS = {"As the system": "system", "Light": "light", "Dark": "dark"}
MAX_STRICTNESS_PERCENT = 95
FIELD_WIDTH, MAX_PAGE_WIDTH = 230, 820


class SettingsSnapshot(NamedTuple):
    settings: Settings
    models: list[ModelInfo]
    sync_options: XmpOptions | None


class SettingsPage(BasePage):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._controller = controller = context.controller
        #: The device setting for which a report was last requested.
        self._described_device: str | None = None
        self._device_query = CoalescingQuery(controller.task_pool, self, "slow")
        self._trim_query = CoalescingQuery(controller.task_pool, self, "slow")
        self.device_combo = ComboBox("Device", DEVICE_OPTIONS)
        self.model_combo = ComboBox("Model", {})
        self.theme_combo = ComboBox("Theme", THEME_OPTIONS)
        self.theme_combo.setCurrentIndex(self.theme_combo.findData(context.theme.choice))
        self.strictness_slider = QSlider(Qt.Orientation.Horizontal)
        self.strictness_slider.setTracking(False)
        self.strictness_slider.setRange(round(100 * MIN_STRICTNESS), MAX_STRICTNESS_PERCENT)
        self.only_own_tags_checkbox = QCheckBox("Hide the built-in tags")
        self.sync_checkbox = QCheckBox("Write after each change")
        self.cache_spin_box = QDoubleSpinBox(suffix=" GB", decimals=1)
        self.cache_spin_box.setKeyboardTracking(False)
        self.cache_spin_box.setRange(0.1, 10_000)
        self.device_label = create_label(kind="muted", wrap=True)
        self._strictness_label = create_label(kind="muted", wrap=True)
        self._sync_label = create_label(kind="muted", wrap=True)
        self._build_layout()
        self.device_combo.activated.connect(
            lambda: self._change_settings(device=self.device_combo.currentData())
        )
        self.model_combo.textActivated.connect(lambda name: switch_to_model(context, name))
        self.strictness_slider.sliderMoved.connect(self._update_strictness_label)
        self.strictness_slider.valueChanged.connect(
            lambda percent: self._change_settings(strictness=percent / 100)
        )
        self.only_own_tags_checkbox.clicked.connect(
            lambda checked: self._change_settings(only_own_tags=checked)
        )
        self.sync_checkbox.clicked.connect(
            lambda checked: controller.submit_write(partial(_set_xmp_sync, is_enabled=checked))
        )
        self.cache_spin_box.valueChanged.connect(self._resize_cache)
        self.theme_combo.activated.connect(
            lambda: context.theme.set_choice(self.theme_combo.currentData())
        )
        self._settings_query = controller.watch_query(
            _read_snapshot, self._show_snapshot, lambda changes: changes.settings
        )

    def _build_layout(self) -> None:
        model_help = "Changing it tags the library again. What you have taught is carried over."
        tags_help = "For a specialist's collection, where everyday tags are only noise."
        cache_help = "What the model saw in each photo, kept so that retraining takes seconds."
        data_directory = self._controller.library.directories.data
        body = create_vbox(
            create_page_header("Settings", "Changes take effect at once."),
            create_card(
                _create_row("Minimum confidence", self._strictness_label, self.strictness_slider),
                _create_row("Suggest only my own tags", tags_help, self.only_own_tags_checkbox),
                _create_row("Model", model_help, self.model_combo),
            ),
            create_card(
                _create_row("Device", self.device_label, self.device_combo),
                _create_row("Cache size", cache_help, self.cache_spin_box),
            ),
            create_card(_create_row("Keep sidecars in sync", self._sync_label, self.sync_checkbox)),
            create_card(_create_row("Theme", "Light or dark.", self.theme_combo)),
            create_label(f"The catalog and the models are in {data_directory}", "hint", wrap=True),
            None,
            spacing=12,
        )
        frame = create_frame("canvas", body)
        frame.setMaximumWidth(MAX_PAGE_WIDTH)
        layout = create_hbox(frame, stretch=frame)
        layout.addStretch(0)
        self.set_content(layout)
        self.setFocusProxy(self.strictness_slider)

    def _change_settings(self, **values: Any) -> None:
        def on_error(error: Exception) -> None:
            self._controller.task_pool.report_error(error)
            self._settings_query.refresh(urgent=True)

        self._controller.submit_write(partial(change_settings, **values), on_error=on_error)

    def _resize_cache(self, gigabytes: float) -> None:
        def start_trim(_: ChangeSet) -> None:
            self._trim_query.submit(partial(trim_cache, self._controller.library), lambda _: None)

        self._controller.submit_write(partial(change_settings, cache_gb=gigabytes), start_trim)

    def _show_snapshot(self, snapshot: SettingsSnapshot) -> None:
        settings, models = snapshot.settings, snapshot.models
        with QSignalBlocker(self.strictness_slider), QSignalBlocker(self.cache_spin_box):
            self.strictness_slider.setValue(round(100 * settings.strictness))
            self.cache_spin_box.setValue(settings.cache_gb)
        self._update_strictness_label(self.strictness_slider.value())
        self.only_own_tags_checkbox.setChecked(settings.only_own_tags)
        self.sync_checkbox.setChecked(snapshot.sync_options is not None)
        self._sync_label.setText(
            "It was turned on with --embed, so it changes JPEG, PNG, TIFF and DNG originals."
            if snapshot.sync_options and snapshot.sync_options.embed
            else "Uses the options of File > Write XMP, and never changes an original."
        )
        self.device_combo.setCurrentIndex(self.device_combo.findData(settings.device))
        self.model_combo.clear()
        self.model_combo.addItems(
            [model.name for model in models if model.active or not model.error_message]
        )
        self.model_combo.setCurrentText(next((model.name for model in models if model.active), ""))
        if settings.device != self._described_device:
            self._described_device = settings.device
            self.device_label.setText("Looking at the hardware…")
            self._device_query.submit(
                partial(describe_device, self._controller.library),
                self._show_device_report,
                lambda error: self.device_label.setText(format_error(error)),
            )

    def _show_device_report(self, report: DeviceReport) -> None:
        self.device_label.setText(f"Running on {report.name}.")

    def _update_strictness_label(self, percent: int) -> None:
        self._strictness_label.setText(
            f"Suggest tags that are at least {percent}% sure. Higher gives fewer, and fewer wrong."
        )


def _create_row(name: str, description: str | QWidget, field: QWidget) -> QLayout:
    if isinstance(description, str):
        description = create_label(description, "muted", wrap=True)
    labels = create_vbox(create_label(name, "strong"), description, spacing=0)
    field.setAccessibleName(name)
    field.setFixedWidth(FIELD_WIDTH)
    return create_hbox(labels, field, spacing=24, margins=(4, 3, 4, 3), stretch=labels)


def _set_xmp_sync(library: Library, is_enabled: bool) -> ChangeSet:
    options = replace(get_last_options(library), embed=False) if is_enabled else None
    return set_sync_options(library, options)


def _read_snapshot(library: Library) -> SettingsSnapshot:
    return SettingsSnapshot(get_settings(library), list_models(library), get_sync_options(library))
