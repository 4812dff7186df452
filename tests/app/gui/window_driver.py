"""Drives the main window with mouse and keyboard events, and reads what it displays."""

from pathlib import Path

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QCheckBox, QDialog, QFileDialog, QLineEdit, QWidget
from shiboken6 import delete

from app.gui.concurrency.coalescing_query import CoalescingQuery
from app.gui.main_window import MainWindow
from app.gui.tags.tag_list import compute_button_rects
from app.usecases.browsing.queries import get_photo_paths
from app.usecases.library import open_library

NO_MODIFIER, CONTROL = Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.ControlModifier
TIMEOUT_MS = 120_000


def get_column_texts(table, column):
    return [table.topLevelItem(row).text(column) for row in range(table.topLevelItemCount())]


class WindowDriver:
    """Every method that sends input returns only when the window is idle."""

    def __init__(self, qtbot):
        self.qtbot, self.window = qtbot, None

    def open_window(self):
        self.library = open_library()
        self.window = MainWindow(self.library)
        self.context = self.window.context
        self.controller, self.state = self.context.controller, self.context.state
        self.actions, self.pages = self.context.actions, self.context.pages
        page = self.window.photos_page
        self.search_box, self.sidebar = page.search_box, page.sidebar
        self.tag_panel, self.tag_tree = page.tag_panel, page.sidebar.tree
        self.filter_bar = page.filter_bar
        self.info_panel, stack = page.info_panel, page.content_stack
        self.grid, self.viewer = stack.grid, stack.viewer
        self.toolbar, self.empty_state = stack.toolbar, stack.empty_state
        self.window.resize(1280, 720)
        with self.qtbot.waitActive(self.window):
            self.window.show()
        # Otherwise the start-up scan would run at an arbitrary point of the test.
        self.wait_until(lambda: self.context.sync_scheduler.is_watching)
        self.wait_until_idle()

    def close_window(self):
        if self.window:
            self.window.force_close()
            self.window.shut_down()
            delete(self.window)
            self.library.close()
            self.window = None

    def wait_until(self, predicate):
        self.qtbot.waitUntil(lambda: bool(predicate()), timeout=TIMEOUT_MS)

    def wait_until_idle(self):
        def is_idle():
            QApplication.processEvents()
            active_jobs = [job for job in self.controller.job_runner.running_jobs if not job.paused]
            queries = [query for query in self.window.findChildren(CoalescingQuery) if query.busy]
            for query in queries:
                query.flush()
            retag_pending = self.context.sync_scheduler.retag_timer.isActive()
            pending_tasks = self.controller.task_pool.pending_tasks
            return not (pending_tasks or active_jobs or queries or retag_pending)

        self.wait_until(is_idle)

    # Keyboard and mouse

    def press_keys(self, *shortcuts):
        for shortcut in shortcuts:
            combination = QKeySequence(shortcut)[0]
            widget = self._get_focus_widget()
            QTest.keyClick(widget, combination.key(), combination.keyboardModifiers())
            self.wait_until_idle()

    def type_text(self, text, field=None):
        field = field or self._get_focus_widget()
        if isinstance(field, QLineEdit) and not text.isascii():
            field.insert(text)
        else:
            QTest.keyClicks(field, text)
        self.wait_until_idle()

    def click_widget(self, widget, position=None, modifiers=NO_MODIFIER):
        assert widget.isVisible() and widget.isEnabled()
        position = position or widget.rect().center()
        QTest.mouseClick(widget, Qt.MouseButton.LeftButton, modifiers, position)
        self.wait_until_idle()

    def trigger_action(self, action_id):
        assert self.actions[action_id].isEnabled(), f"action {action_id!r} is disabled"
        self.actions[action_id].trigger()
        self.wait_until_idle()

    def select_option(self, combo_box, text):
        index = combo_box.findText(text)
        assert index >= 0
        combo_box.setCurrentIndex(index)
        combo_box.activated.emit(index)
        combo_box.textActivated.emit(text)
        self.wait_until_idle()

    def _get_focus_widget(self):
        return QApplication.activePopupWidget() or (self.dialog or self.window).focusWidget()

    # Dialogs

    @property
    def dialog(self):
        """The most recently opened dialog that is visible, or None."""
        dialogs = [dialog for dialog in self.window.findChildren(QDialog) if dialog.isVisible()]
        return dialogs[-1] if dialogs else None

    def fill_fields(self, **texts):
        for name, text in texts.items():
            self.find_field(name).setText(text)

    def find_field(self, name):
        """Return the dialog's widget whose lowercase accessible name or checkbox text is `name`."""

        def get_name(widget):
            return widget.text() if isinstance(widget, QCheckBox) else widget.accessibleName()

        widgets = self.dialog.findChildren(QWidget)
        return next(widget for widget in widgets if get_name(widget).lower() == name)

    def submit_dialog(self):
        self.click_widget(self.dialog.accept_button)
        self._reactivate_window()

    def choose_path(self, path):
        assert isinstance(self.dialog, QFileDialog)
        self.dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        self.dialog.accept()
        self.wait_until_idle()
        self._reactivate_window()

    def _reactivate_window(self):
        """Activate the window after a dialog closes, since there is no window manager."""
        if not self.dialog and self.window.isVisible():
            self.window.activateWindow()
            self.wait_until(self.window.isActiveWindow)

    # Photos, identified by their file name stems

    def get_stems(self, photo_ids):
        return [Path(path).stem for path in get_photo_paths(self.library, photo_ids)]

    @property
    def listed_stems(self):
        return self.get_stems(self.state.selection.photo_ids)

    @property
    def selected_stems(self):
        return self.get_stems(self.state.selection.get_selected_ids())

    def search_photos(self, query):
        self.press_keys("Ctrl+F")
        assert self.search_box.hasFocus()
        self.search_box.setText(query)
        self.press_keys("Return")
        return self.listed_stems

    @property
    def chip_texts(self):
        chips = self.filter_bar.chips
        return [chip.accessibleName().removeprefix("Remove filter: ") for chip in chips]

    def remove_chip(self, text):
        self.click_widget(self.filter_bar.chips[self.chip_texts.index(text)])

    def set_sort_order(self, label):
        self.select_option(self.toolbar.sort_combo, label)

    def click_photo(self, stem, modifiers=NO_MODIFIER):
        row = self.listed_stems.index(stem)
        self.grid.scroll_to_row(row)
        self.click_widget(self.grid.viewport(), self.grid.get_cell_rect(row).center(), modifiers)

    def select_photos(self, *stems):
        for index, stem in enumerate(stems):
            self.click_photo(stem, CONTROL if index else NO_MODIFIER)

    def click_node(self, tree, name):
        item = tree.get_item(self.find_node(tree, name).key)
        tree.scrollToItem(item)
        rect = tree.visualItemRect(item)
        self.click_widget(tree.viewport(), QPoint(rect.x() + 24, rect.center().y()))

    def find_node(self, tree, name):
        return next((node for node in tree.tree_data.nodes.values() if node.name == name), None)

    # Tags

    def click_tag(self, name):
        self.click_node(self.tag_tree, name)

    def find_tag(self, name):
        return self.find_node(self.tag_tree, name)

    @property
    def tag_rows(self):
        """The rows that the tag panel displays, without the headings."""
        return [row for row in self.tag_panel.tag_list.rows if not isinstance(row, str)]

    def get_tag_names(self, source):
        return [row.name for row in self.tag_rows if row.source == source]

    def add_tag(self, name):
        self.press_keys("T")
        self.type_text(name)
        self.press_keys("Return", "Esc")

    def click_decision(self, name, source, decision):
        tag_list = self.tag_panel.tag_list
        row = next(row for row in self.tag_rows if row.name == name and row.source == source)
        row_rect = tag_list.visualItemRect(tag_list.item(tag_list.rows.index(row)))
        button_rect = compute_button_rects(row, row_rect)[decision]
        self.click_widget(tag_list.viewport(), button_rect.center())

    # Messages and pages

    @property
    def banner_text(self):
        return self.window.banner.text_label.text() if self.window.banner.isVisible() else ""

    @property
    def status_text(self):
        return self.window.job_status_bar.status_label.text()

    def open_page(self, action_id):
        self.click_widget(self.window.navigation_bar.tabs[action_id])
        return self.pages.currentWidget()
