"""Actions of the Help menu."""

from collections.abc import Iterable
lazy from importlib.metadata import version

from PySide6.QtGui import QKeySequence

from app.gui.app_context import AppContext
from app.gui.desktop_services import open_in_default_program
from app.gui.pages.base_page import TextTable
from app.gui.widgets.dialogs import ReportDialog

SEARCH_EXAMPLES = (
    ("kids in Italy July 2019", "Plain words: people, tags, places, dates, folders or a scene"),
    ("dog beach", "Both tags. A parent such as Animals matches its children"),
    ('(dog OR cat) NOT "living room"', "AND, OR, NOT, parentheses and quotes"),
    ('text:"red bicycle in the snow"', "Photos that match a description in any words"),
    ("confirmed:dog", "Only your own tags. Also suggested: and rejected:"),
    ("dog confidence:<70%", "Suggestions with low confidence"),
    ("date:2019..2024-05", "Photos taken in that period. Also after: and before:"),
    ("folder:Holidays name:IMG_12", "Photos in that folder, with that text in the file name"),
    ("is:untagged", "Also duplicate, burst, unwritten, missing and offline"),
    ('saved:"Best of 2024"', "A saved search, as part of another"),
)
#: Keys that widgets handle directly, and that therefore have no action.
WIDGET_SHORTCUTS = (
    ("Enter", "Open the photo, or in Review accept the page"),
    ("Space", "Select or deselect the photo, or in Review toggle its answer"),
    ("Y, N, ?, V", "In Review: yes, no, not sure, enlarge"),
    ("Esc", "Back to the grid"),
    ("Up, Down", "In the viewer, highlight another tag"),
)


def show_search_help(context: AppContext) -> None:
    _show_table_dialog(context, "Searching", ("Type", "To find"), SEARCH_EXAMPLES)


def show_shortcuts(context: AppContext) -> None:
    native_format = QKeySequence.SequenceFormat.NativeText
    action_rows = [
        (shortcut, spec.label.replace("&", "").rstrip("…"))
        for spec in context.actions.specs.values()
        if (shortcut := context.actions[spec.id].shortcut().toString(native_format))
    ]
    rows = [*WIDGET_SHORTCUTS, *action_rows]
    _show_table_dialog(context, "Keyboard shortcuts", ("Key", "Action"), rows)


def show_log(context: AppContext) -> None:
    open_in_default_program(context.controller, str(context.controller.library.directories.logs))


def show_about_dialog(context: AppContext) -> None:
    text = (
        "Tags your photos on your own computer, and learns your own tags.\n\n"
        "MIT licence. Built with Qt for Python (LGPL), Phosphor icons (MIT) and Google's SigLIP2 "
        "image model (Apache-2.0)."
    )
    ReportDialog(context.window, f"Tagwright {version('tagwright')}", text).open()


def _show_table_dialog(
    context: AppContext, title: str, headers: tuple[str, str], rows: Iterable[tuple[str, str]]
) -> None:
    table = TextTable(title, headers, stretch_columns=[1])
    table.set_rows(rows)
    ReportDialog(context.window, title, "", table).open()
