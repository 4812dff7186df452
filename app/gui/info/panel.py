"""Shows and edits the information on the selected photos."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePath
from typing import override

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFormLayout, QFrame, QLabel, QScrollArea

from app.catalog.change_set import ChangeSet
from app.descriptive import PhotoMetadata
from app.gui.browser_state import BrowserState
from app.gui.concurrency.coalescing_query import CoalescingQuery
from app.gui.concurrency.task_pool import format_error
from app.gui.info.field_edit import FieldEdit
from app.gui.info.mark_buttons import MarkButtons
from app.gui.library_controller import LibraryController
from app.gui.state.formatting import format_file_size
from app.gui.widgets.controls import (
    ElidedLabel,
    create_frame,
    create_label,
    create_vbox,
    escape_tooltip,
)
from app.usecases.browsing.photo_info import PhotoInfo, get_photo_info
from app.usecases.browsing.places import get_photo_places
from app.usecases.browsing.queries import get_photo_rows
from app.usecases.formatting import format_count
from app.usecases.library import Library
lazy from app.usecases.editing.metadata import edit_metadata

#: The label and the placeholder of each editable field.
FIELDS = {
    "taken": ("Date", "Add a date"),
    "place": ("Place", "Add a place"),
    "title": ("Title", "Add a title"),
    "caption": ("Caption", "Add a caption"),
}


@dataclass(frozen=True, slots=True)
class InfoContent:
    #: None unless exactly one photo is selected.
    info: PhotoInfo | None = None
    #: By key of `FIELDS`.
    texts: dict[str, str] = field(default_factory=dict)
    tooltips: dict[str, str] = field(default_factory=dict)


class InfoPanel(QScrollArea):
    """With several photos selected the fields are empty, and an edit applies to all of them."""

    #: The user finished typing, and keyboard focus should return to the photos.
    editing_finished = Signal()

    def __init__(self, controller: LibraryController, state: BrowserState) -> None:
        super().__init__(widgetResizable=True)
        self._controller, self._state = controller, state
        self._query = CoalescingQuery(controller.task_pool, self)
        self._camera_query = CoalescingQuery(controller.task_pool, self, "slow")
        self._selected_ids: Sequence[int] = ()
        #: The photos that the fields describe. This lags `_selected_ids` by one read.
        self._displayed_ids: Sequence[int] = ()
        self.title_label, self.mark_buttons = ElidedLabel("heading"), MarkButtons()
        self.error_label = create_label(kind="error", wrap=True)
        self.fields = {
            key: FieldEdit(label, is_multiline=key == "caption")
            for key, (label, _) in FIELDS.items()
        }
        self.camera_label = create_label(wrap=True)
        self.file_label = create_label(wrap=True)
        self.directory_label = ElidedLabel()
        self._form = QFormLayout(horizontalSpacing=4, verticalSpacing=1)
        self._build_layout()
        for key, field_edit in self.fields.items():
            field_edit.submitted.connect(partial(self._submit_edit, key))
            field_edit.editing_finished.connect(self.editing_finished)
            field_edit.editing_finished.connect(self.error_label.hide)
        self.mark_buttons.edit_requested.connect(self._submit_edit)
        state.selection_changed.connect(self._on_selection_changed)
        controller.library_changed.connect(self._on_library_changed)
        self._show_content((), InfoContent())

    @override
    def showEvent(self, event: QShowEvent) -> None:
        self._on_selection_changed()

    def _build_layout(self) -> None:
        values: dict[str, QLabel] = {
            "Camera": self.camera_label,
            "File": self.file_label,
            "Folder": self.directory_label,
        }
        for name, label in values.items():
            label.setAccessibleName(name)
            label.setContentsMargins(5, 3, 0, 3)
            label.setAlignment(Qt.AlignmentFlag.AlignTop)
        editors = {FIELDS[key][0]: field_edit for key, field_edit in self.fields.items()}
        for name, widget in (*editors.items(), *values.items()):
            name_label = create_label(name, "muted")
            name_label.setContentsMargins(0, 3, 0, 3)
            name_label.setAlignment(Qt.AlignmentFlag.AlignTop)
            self._form.addRow(name_label, widget)
        self._form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self._body = create_frame(
            "panel", create_vbox(self.mark_buttons, self.error_label, self._form, spacing=4)
        )
        self._hint_label = create_label("Select a photo to see its details.", "muted", wrap=True)
        items = self.title_label, self._body, self._hint_label, None
        self.setWidget(
            create_frame("panel", create_vbox(*items, spacing=4, margins=(12, 10, 8, 6)))
        )
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumWidth(260)
        self.setProperty("kind", "panel")
        self.setAccessibleName("Info")

    def _on_selection_changed(self) -> None:
        if not self.isVisible():
            return
        photo_ids = self._state.selection.get_selected_ids()
        if photo_ids != self._selected_ids:
            self._selected_ids = photo_ids
            self._query.submit(
                partial(read_info_content, self._controller.library, photo_ids),
                partial(self._show_content, photo_ids),
            )

    def _on_library_changed(self, changes: ChangeSet, urgent: bool) -> None:
        is_affected = len(self._selected_ids) == 1 and (
            changes.all_photos or changes.directories or self._selected_ids[0] in changes.photo_ids
        )
        if is_affected:
            self._query.refresh(urgent)

    def _show_content(self, photo_ids: Sequence[int], content: InfoContent) -> None:
        is_new_selection, info = photo_ids is not self._displayed_ids, content.info
        if is_new_selection:
            for field_edit in self.fields.values():
                field_edit.submit_change()
            self._displayed_ids = photo_ids
            self._camera_query.cancel()
        self.error_label.setVisible(self.error_label.isVisible() and not is_new_selection)
        self._body.setVisible(bool(photo_ids))
        self._hint_label.setVisible(not photo_ids)
        count_text = format_count(len(photo_ids), "photo")
        for key, field_edit in self.fields.items():
            field_edit.set_stored_text(content.texts.get(key, ""))
            field_edit.setPlaceholderText(FIELDS[key][1] if info else f"Set for {count_text}")
            field_edit.setToolTip(escape_tooltip(content.tooltips.get(key, "")))
        self.mark_buttons.show_metadata(info.metadata if info else PhotoMetadata())
        for label in (self.file_label, self.directory_label):
            self._form.setRowVisible(label, info is not None)
        if info is None:
            self.title_label.setText(count_text if photo_ids else "Info")
            self._form.setRowVisible(self.camera_label, False)
        else:
            self._show_file(info, is_new_selection)

    def _show_file(self, info: PhotoInfo, is_new_selection: bool) -> None:
        row, path = info.row, PurePath(info.row.path)
        self.title_label.setText(path.name)
        self.directory_label.setText(str(path.parent))
        pairs = [f"with {PurePath(path).name}" for path in row.paired_paths]
        self.file_label.setText("\n".join([format_file_size(row), *pairs]))
        if is_new_selection:
            self._show_camera(info)
            if info.camera_details:  # The exposure is only in the file, which is slower to read.
                controller = self._controller
                self._camera_query.submit(
                    partial(get_photo_info, controller.library, row.id, controller.previews),
                    self._show_camera,
                    on_error=format_error,
                )

    def _show_camera(self, info: PhotoInfo) -> None:
        self.camera_label.setText(" · ".join(text for _, text in info.camera_details))
        self._form.setRowVisible(self.camera_label, bool(info.camera_details))

    def _submit_edit(self, key: str, value: int | str) -> None:
        def show_error(error: Exception) -> None:
            if key in self.fields and photo_ids is self._displayed_ids and self.isVisible():
                self.fields[key].restore_draft(str(value))
                self.fields[key].setFocus()
                self.error_label.setText(format_error(error))
                self.error_label.show()
            else:
                self._controller.task_pool.report_error(error)

        photo_ids = self._displayed_ids
        self.error_label.hide()
        self._controller.submit_write(
            lambda library: edit_metadata(library, photo_ids, {key: value}),
            lambda _: self._query.refresh(urgent=True),
            show_error,
        )


def read_info_content(library: Library, photo_ids: Sequence[int]) -> InfoContent:
    """Read what the panel shows for `photo_ids`. Runs on a pool thread."""
    if len(photo_ids) != 1 or not get_photo_rows(library, photo_ids):
        return InfoContent()
    info = get_photo_info(library, photo_ids[0])
    texts = {
        "taken": (info.row.capture_time or "").replace("T", " "),
        "title": info.metadata.title or "",
        "caption": info.metadata.caption or "",
    }
    tooltips = {"taken": "A year, a month, a day or a time, such as 1968-07 or 2024-05-17 14:03"}
    if info.camera_time:
        tooltips["taken"] += f"\nThe camera recorded {info.camera_time.replace('T', ' ')}"
    if located := get_photo_places(library, photo_ids).get(photo_ids[0]):
        texts["place"] = located.place.label if located.place else ""
        if located.position:
            tooltips["place"] = "GPS: {:.5f}, {:.5f}".format(*located.position)
    return InfoContent(info, texts, tooltips)
