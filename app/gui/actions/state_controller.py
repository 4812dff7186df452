"""Updates enabled actions, the undo and redo labels and the navigation badges as state changes."""

from PySide6.QtCore import QObject

from app.catalog.undo.replay import UndoHistory
from app.gui.app_context import AppContext
from app.gui.browser_state import BrowserState
from app.gui.pages.navigation_bar import NavigationBar
from app.gui.pages.page_stack import PageId
from app.gui.state.conditions import Condition
from app.gui.widgets.controls import escape_mnemonics, escape_tooltip
from app.usecases.editing.history import get_undo_history
from app.usecases.library import Library
lazy from app.usecases.maintenance.file_errors import list_file_errors
lazy from app.usecases.training.train import count_decisions_since_training

MAX_UNDO_LABEL_LENGTH = 60


class ActionStateController(QObject):
    def __init__(self, context: AppContext, navigation_bar: NavigationBar) -> None:
        super().__init__(context.window)
        self._context, self._navigation_bar = context, navigation_bar
        self._history = UndoHistory(undo_label=None, redo_label=None)
        state = context.state
        for signal in (
            state.view_changed,
            state.selection_changed,
            state.tag_rows_changed,
            state.highlighted_tag_changed,
            state.viewer_toggled,
            state.display_options_changed,
            state.sidebar_changed,
            context.pages.currentChanged,
            context.sync_scheduler.state_changed,
        ):
            signal.connect(self._update_conditions)
        context.controller.watch_query(get_undo_history, self._set_undo_history, is_affected=bool)
        self._update_conditions()

    def watch_badge_counts(self) -> None:
        """Start updating the badges of the Problems and Retrain pages."""
        controller, tabs = self._context.controller, self._navigation_bar.tabs
        controller.watch_query(
            _count_file_errors,
            tabs[PageId.PROBLEMS].set_badge_count,
            lambda changes: changes.file_errors or changes.directories,
        )
        controller.watch_query(
            _count_new_decisions,
            tabs[PageId.RETRAIN].set_badge_count,
            lambda changes: changes.undo_label or changes.settings or changes.all_photos,
            low_priority=True,
        )

    def _update_conditions(self) -> None:
        context = self._context
        pages, directory_tree = context.pages, context.state.directory_tree
        has_roots = directory_tree is not None and bool(directory_tree.nodes)
        if directory_tree is not None:
            pages.set_welcome_visible(not has_roots and not context.sync_scheduler.is_adding_paths)
        conditions = Condition.from_page(pages.requested_page) | Condition.from_mapping(
            {
                Condition.HAS_LIBRARY: has_roots,
                Condition.CAN_UNDO: self._history.undo_label,
                Condition.CAN_REDO: self._history.redo_label,
            }
        )
        if pages.currentWidget() is pages.loaded_pages[PageId.PHOTOS]:
            conditions |= _get_browser_conditions(context.state)
        context.actions.set_conditions(conditions)

    def _set_undo_history(self, history: UndoHistory) -> None:
        self._history = history
        for action_id, step_label in (("undo", history.undo_label), ("redo", history.redo_label)):
            action, verb = self._context.actions[action_id], action_id.capitalize()
            suffix = f": {_truncate_label(step_label)}" if step_label else ""
            action.setText(f"&{verb}{escape_mnemonics(suffix)}")
            action.setToolTip(escape_tooltip(verb + suffix))
        self._update_conditions()


def _get_browser_conditions(state: BrowserState) -> Condition:
    tree = state.directory_tree
    directory_node = None if tree is None else tree.nodes.get(state.view.directory)
    return Condition.from_mapping(
        {
            Condition.BROWSING: True,
            Condition.HAS_RESULTS: state.selection.photo_ids,
            Condition.HAS_SELECTION: len(state.selection),
            Condition.HAS_QUERY: state.view.query or state.view.filter_query,
            Condition.CAN_GO_BACK: state.history.can_step(-1),
            Condition.CAN_GO_FORWARD: state.history.can_step(1),
            Condition.HAS_GROUPS: state.timeline.group_kind and state.timeline.sections,
            Condition.VIEWER_OPEN: state.viewer_open,
            Condition.ALL_REVIEWED: state.all_reviewed,
            Condition.HAS_TAG_ROWS: state.tag_rows,
            Condition.HAS_SUGGESTIONS: any(row.source == "model" for row in state.tag_rows),
            Condition.TAG_HIGHLIGHTED: state.highlighted_tag,
            Condition.SAVED_SEARCH_SELECTED: state.saved_search_name,
            Condition.DIRECTORY_SELECTED: directory_node,
            Condition.ROOT_SELECTED: directory_node and directory_node.parent_key is None,
            Condition.TAG_SELECTED: state.filter_tag,
            Condition.HEATMAP_VISIBLE: state.heatmap_visible,
            Condition.UNUSED_TAGS_VISIBLE: state.unused_tags_visible,
            Condition.SIDEBAR_VISIBLE: state.sidebar_visible,
            Condition.TAG_PANEL_VISIBLE: state.tag_panel_visible,
            Condition.INFO_PANEL_VISIBLE: state.options.info_panel,
            Condition.FILMSTRIP_VISIBLE: state.options.filmstrip,
            Condition.FILE_NAMES_VISIBLE: state.options.file_names,
            Condition.TAG_LINES_VISIBLE: state.options.tag_lines,
        }
    )


def _truncate_label(label: str) -> str:
    return label if len(label) <= MAX_UNDO_LABEL_LENGTH else f"{label[:MAX_UNDO_LABEL_LENGTH]}…"


# These wrappers run on a pool thread, so that the lazy imports load there.


def _count_file_errors(library: Library) -> int:
    return len(list_file_errors(library))


def _count_new_decisions(library: Library) -> int:
    return count_decisions_since_training(library)
