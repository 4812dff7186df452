"""The dialogs that add, edit and merge tags. Each stays open until its write succeeds."""

from collections.abc import Callable
from typing import override

from PySide6.QtWidgets import QLineEdit, QSpinBox, QWidget
from shiboken6 import isValid

from app.catalog.change_set import ChangeSet
from app.catalog.tags.tree import Tag, TagTree
from app.gui.concurrency.task_pool import format_error
from app.gui.library_controller import LibraryController
from app.gui.tags.tag_line_edit import TagLineEdit
from app.gui.widgets.controls import create_checkbox, create_hbox
from app.gui.widgets.dialogs import FormDialog
from app.usecases.editing.vocabulary import add_tag, change_tag, merge_tags
from app.usecases.library import Library
from engine.records import DEFAULT_STRICTNESS, MIN_STRICTNESS

PARENT_PLACEHOLDER = "None"
DESCRIPTION_PLACEHOLDER = "Optional: what it looks like, in any language"
SYNONYMS_PLACEHOLDER = "Other names, with ; between them"


class WriteDialog(FormDialog):
    """A form that submits one catalog write, and closes on success or shows the error."""

    def __init__(
        self,
        parent: QWidget,
        controller: LibraryController,
        title: str,
        text: str,
        accept_label: str,
    ) -> None:
        super().__init__(parent, title, text, accept_label)
        self._controller = controller

    def build_write(self) -> Callable[[Library], ChangeSet]:
        """Return the write for the fields' values. It runs on a pool thread: no widget access."""
        raise NotImplementedError

    @override
    def submit(self) -> None:
        # The user may close the dialog, which deletes it, before either callback runs.
        def on_result(_: ChangeSet) -> None:
            if isValid(self):
                self.accept()

        def on_error(error: Exception) -> None:
            if isValid(self):
                self.show_error(format_error(error))
            else:
                self._controller.task_pool.report_error(error)

        if self.accept_button.isEnabled():
            self.accept_button.setEnabled(False)
            self._controller.submit_write(self.build_write(), on_result, on_error)

    def add_text_field(self, name: str, text: str = "", placeholder: str = "") -> QLineEdit:
        field = QLineEdit(text, placeholderText=placeholder)
        self.add_field(name, field)
        return field

    def add_tag_field(self, name: str, text: str, placeholder: str) -> TagLineEdit:
        field = TagLineEdit(self._controller, name, placeholder)
        field.setText(text)
        field.submitted.connect(self.submit)
        self.add_field(name, field)
        return field


class NewTagDialog(WriteDialog):
    def __init__(self, parent: QWidget, controller: LibraryController, parent_path: str) -> None:
        text = "It starts finding photos at once, from its name or its description."
        super().__init__(parent, controller, "New tag", text, "Add")
        self.name_edit = self.add_text_field("Name")
        self.parent_edit = self.add_tag_field("Parent", parent_path, PARENT_PLACEHOLDER)
        self.description_edit = self.add_text_field("Description", "", DESCRIPTION_PLACEHOLDER)
        self.synonyms_edit = self.add_text_field("Synonyms", "", SYNONYMS_PLACEHOLDER)

    @override
    def build_write(self) -> Callable[[Library], ChangeSet]:
        name, parent_path = self.name_edit.text(), self.parent_edit.text().strip() or None
        description, synonyms = self.description_edit.text(), self.synonyms_edit.text().split(";")

        def write(library: Library) -> ChangeSet:
            _, changes = add_tag(
                library, name, parent=parent_path, description=description, synonyms=synonyms
            )
            return changes

        return write


class EditTagDialog(WriteDialog):
    def __init__(
        self, parent: QWidget, controller: LibraryController, tree: TagTree, tag: Tag
    ) -> None:
        super().__init__(parent, controller, "Edit tag", "", "Save")
        self._tag = tag
        parent_path = "" if tag.parent_id is None else tree.get_path(tag.parent_id)
        self.name_edit = self.add_text_field("Name", tag.name)
        self.parent_edit = self.add_tag_field("Parent", parent_path, PARENT_PLACEHOLDER)
        self.description_edit = self.add_text_field(
            "Description", tag.prompt or "", DESCRIPTION_PLACEHOLDER
        )
        self.synonyms_edit = self.add_text_field(
            "Synonyms", "; ".join(tag.synonyms), SYNONYMS_PLACEHOLDER
        )
        self.threshold_checkbox = create_checkbox(
            "Its own minimum confidence", tag.threshold is not None
        )
        self.threshold_spin_box = QSpinBox(suffix="%", singleStep=5)
        self.threshold_spin_box.setEnabled(tag.threshold is not None)
        self.threshold_spin_box.setRange(round(100 * MIN_STRICTNESS), 100)
        self.threshold_spin_box.setValue(round(100 * (tag.threshold or DEFAULT_STRICTNESS)))
        self.threshold_spin_box.setAccessibleName("Minimum confidence")
        self.threshold_checkbox.toggled.connect(self.threshold_spin_box.setEnabled)
        self.suggestable_checkbox = create_checkbox(
            "Find it by its name or description", tag.suggestable
        )
        self.never_suggest_checkbox = create_checkbox("Never suggest this", tag.never_suggest)
        self.no_export_checkbox = create_checkbox("Leave out of exports and XMP", not tag.exported)
        form = self.form_layout
        form.addRow("", create_hbox(self.threshold_checkbox, self.threshold_spin_box, None))
        form.addRow("", self.suggestable_checkbox)
        form.addRow("", self.never_suggest_checkbox)
        form.addRow("", self.no_export_checkbox)
        form.setRowVisible(self.suggestable_checkbox, not tag.suggestable)
        self._initial_values = self._get_values()
        self.name_edit.selectAll()

    @override
    def build_write(self) -> Callable[[Library], ChangeSet]:
        changed_values = {
            name: value
            for name, value in self._get_values().items()
            if value != self._initial_values[name]
        }
        return lambda library: change_tag(library, self._tag.id, **changed_values)

    def _get_values(self) -> dict[str, object]:
        """Return the fields' values as keyword arguments of `change_tag`."""
        has_threshold = self.threshold_checkbox.isChecked()
        return {
            "name": self.name_edit.text(),
            "parent": self.parent_edit.text().strip() or None,
            "description": self.description_edit.text(),
            "synonyms": self.synonyms_edit.text().split(";"),
            "threshold": self.threshold_spin_box.value() / 100 if has_threshold else None,
            "suggestable": self.suggestable_checkbox.isChecked(),
            "never_suggest": self.never_suggest_checkbox.isChecked(),
            "exported": not self.no_export_checkbox.isChecked(),
        }


class MergeTagDialog(WriteDialog):
    def __init__(self, parent: QWidget, controller: LibraryController, tag: Tag) -> None:
        text = "The other tag takes its photos and its child tags, and its name as a synonym."
        super().__init__(parent, controller, f"Merge {tag.name}", text, "Merge")
        self._tag = tag
        self.target_edit = self.add_tag_field("Into", "", "Another tag")

    @override
    def build_write(self) -> Callable[[Library], ChangeSet]:
        target_name = self.target_edit.text()
        return lambda library: merge_tags(library, [self._tag.id], target_name)
