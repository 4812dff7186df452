"""Modal dialogs. Each function returns immediately and calls back, so event loops never nest."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QDir, Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QPlainTextEdit,
    QToolButton,
    QWidget,
)

from app.gui.theme.icons import get_icon
from app.gui.widgets.controls import create_label, create_vbox

type PathCallback = Callable[[Path], object]

#: Longer reports are truncated: they are slow to lay out and too long to read.
MAX_REPORT_LINES = 1000
#: Icon names by object name, for Qt's non-native file dialog, whose black arrows are invisible in
#: the dark theme. A native dialog has no such buttons.
FILE_DIALOG_ICONS = {
    "backButton": "arrow-left",
    "forwardButton": "arrow-right",
    "toParentButton": "arrow-up",
    "newFolderButton": "folder-plus",
    "listModeButton": "squares-four",
    "detailModeButton": "list",
}


class FormDialog(QDialog):
    """A dialog with a heading, a description, labeled fields, and accept and cancel buttons."""

    def __init__(self, parent: QWidget, title: str, text: str, accept_label: str) -> None:
        super().__init__(parent.window())
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(title)
        self.setMinimumWidth(480)
        self.form_layout = QFormLayout(horizontalSpacing=14, verticalSpacing=10)
        self.form_layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.description_label = create_label(text, "muted", wrap=True)
        self.error_label = create_label(kind="error", wrap=True)
        self.button_box = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.cancel_button = self.button_box.button(QDialogButtonBox.StandardButton.Cancel)
        self.accept_button = self.button_box.addButton(
            accept_label, QDialogButtonBox.ButtonRole.AcceptRole
        )
        self.accept_button.setProperty("kind", "primary")
        self.button_box.accepted.connect(self.submit)
        self.button_box.rejected.connect(self.reject)
        self.setLayout(
            create_vbox(
                create_label(title, "heading", wrap=True),
                self.description_label,
                self.form_layout,
                self.error_label,
                self.button_box,
                spacing=14,
                margins=20,
                stretch=self.form_layout,
            )
        )
        # If this is set before the button is parented to the dialog, Enter triggers Cancel.
        self.accept_button.setDefault(True)
        self.accept_button.setFocus()
        self.description_label.setVisible(bool(text))
        self.error_label.hide()

    def add_field(self, name: str, field: QWidget) -> None:
        """Append `field` with the label `name`. The first field receives keyboard focus."""
        field.setAccessibleName(field.accessibleName() or name)
        self.form_layout.addRow(create_label(name, "field"), field)
        if self.form_layout.rowCount() == 1:
            field.setFocus()

    def submit(self) -> None:
        """Handle the accept button. A subclass may override this to defer `accept`."""
        self.accept()

    def show_error(self, error_message: str) -> None:
        """Show `error_message` and enable the accept button, keeping the fields' contents."""
        self.error_label.setText(error_message)
        self.error_label.show()
        self.accept_button.setEnabled(True)


class ReportDialog(FormDialog):
    """A read-only dialog with a single Close button."""

    def __init__(self, parent: QWidget, title: str, text: str, body: QWidget | None = None) -> None:
        super().__init__(parent, title, text, "Close")
        self.cancel_button.hide()
        if body:
            self.form_layout.addRow(body)
            body.setFocus()
            self.resize(740, 480)


def ask_confirmation(
    parent: QWidget, title: str, text: str, accept_label: str, on_accept: Callable[[], object]
) -> FormDialog:
    """Ask before a destructive operation. Cancel has keyboard focus."""
    dialog = FormDialog(parent, title, text, accept_label)
    dialog.accepted.connect(on_accept)
    dialog.cancel_button.setFocus()
    dialog.open()
    return dialog


def ask_name(
    parent: QWidget,
    title: str,
    accept_label: str,
    initial_name: str,
    on_accept: Callable[[str], object],
) -> None:
    """Ask for a name, and pass it to `on_accept` without surrounding whitespace."""
    dialog = FormDialog(parent, title, "", accept_label)
    name_edit = QLineEdit(initial_name)
    name_edit.selectAll()
    name_edit.textChanged.connect(lambda text: dialog.accept_button.setEnabled(bool(text.strip())))
    dialog.add_field("Name", name_edit)
    dialog.accepted.connect(lambda: on_accept(name_edit.text().strip()))
    dialog.open()


def create_line_list(lines: Sequence[str]) -> QPlainTextEdit:
    """Create a read-only list of the first `MAX_REPORT_LINES` of `lines`."""
    visible_lines = list(lines[:MAX_REPORT_LINES])
    if len(lines) > MAX_REPORT_LINES:
        visible_lines.append(f"… and {len(lines) - MAX_REPORT_LINES:,} more")
    details = QPlainTextEdit(readOnly=True, lineWrapMode=QPlainTextEdit.LineWrapMode.NoWrap)
    details.setPlainText("\n".join(visible_lines))
    details.setAccessibleName("Details")
    return details


def show_report(parent: QWidget, title: str, summary: str, lines: Sequence[str] = ()) -> None:
    """Show `summary` above `lines`."""
    ReportDialog(parent, title, summary, create_line_list(lines) if lines else None).open()


def choose_directory(parent: QWidget, title: str, on_selected: PathCallback) -> None:
    dialog = _create_file_dialog(parent, title, on_selected)
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    dialog.open()


def choose_open_file(
    parent: QWidget, title: str, name_filter: str, on_selected: PathCallback, initial_path: str = ""
) -> None:
    """Ask for an existing file. "All files" is offered after `name_filter`, which may be empty."""
    dialog = _create_file_dialog(parent, title, on_selected)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    dialog.setNameFilter(f"{name_filter};;All files (*)" if name_filter else "All files (*)")
    dialog.selectFile(initial_path)
    dialog.open()


def choose_save_file(
    parent: QWidget, title: str, default_name: str, on_selected: PathCallback
) -> None:
    """Ask for an output file. A name typed without a suffix gets that of `default_name`."""
    dialog = _create_file_dialog(parent, title, on_selected)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(Path(default_name).suffix)
    dialog.selectFile(default_name)
    dialog.open()


def _create_file_dialog(parent: QWidget, title: str, on_selected: PathCallback) -> QFileDialog:
    dialog = QFileDialog(parent.window(), title)
    if Path(dialog.directory().path()) == Path.cwd():  # Qt has no last-visited directory yet.
        dialog.setDirectory(QDir.home())
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    for object_name, icon_name in FILE_DIALOG_ICONS.items():
        if button := dialog.findChild(QToolButton, object_name):
            button.setIcon(get_icon(icon_name))
    dialog.fileSelected.connect(lambda path: on_selected(Path(path)))
    return dialog
