"""Every control of every page and dialog has a name that a screen reader can announce."""

import re

from PySide6.QtGui import QAccessible
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractScrollArea,
    QAbstractSlider,
    QAbstractSpinBox,
    QComboBox,
    QHeaderView,
    QLabel,
    QLineEdit,
    QMenu,
    QProgressBar,
    QScrollArea,
    QScrollBar,
    QWidget,
)

from app.gui.pages.page_stack import PageId
from app.usecases.editing.removal import remove_root

INPUT_TYPES = (QAbstractScrollArea, QAbstractSlider, QAbstractSpinBox, QComboBox, QLineEdit)
CONTROL_TYPES = (*INPUT_TYPES, QAbstractButton, QProgressBar)
#: Their children are internal. The only menu with child widgets is pyqtgraph's, which is disabled.
COMPOSITE_TYPES = (QComboBox, QAbstractSpinBox, QMenu)
#: Parts of other controls, and containers.
EXEMPT_TYPES = (QScrollBar, QHeaderView, QScrollArea)
DIALOG_ACTION_IDS = ("new_tag", "edit_tag", "merge_tag", "export", "write_xmp", "shortcuts")
JARGON_PATTERN = r"(?i)take back|look for changes|strictness|like:#|int8|^done:|^inside$|reviewed$"


def iter_ancestors(widget):
    while widget := widget.parentWidget():
        yield widget


def find_unnamed_controls(root):
    """Return descriptions of the unnamed controls under `root`, including the hidden ones."""
    descriptions = []
    for widget in root.findChildren(QWidget):
        ancestors = list(iter_ancestors(widget))
        is_part = any(isinstance(other, COMPOSITE_TYPES) for other in ancestors)
        if not isinstance(widget, CONTROL_TYPES) or isinstance(widget, EXEMPT_TYPES) or is_part:
            continue
        name = widget.accessibleName()
        if isinstance(widget, QAbstractButton):
            name = QAccessible.queryAccessibleInterface(widget).text(QAccessible.Text.Name)
            # A hidden button, as in an empty state, may receive its text when it is shown.
            if not widget.isVisible():
                continue
        if not re.search(r"\w", name):
            descriptions.append(" in ".join(type(other).__name__ for other in (widget, *ancestors)))
    return descriptions


def test_unnamed_control_is_detected(driver):
    driver.search_box.setAccessibleName("")
    assert any(text.startswith("SearchBox") for text in find_unnamed_controls(driver.window))


def test_every_control_is_named_and_uses_common_words(driver):
    def check_window():
        unnamed_controls.update(find_unnamed_controls(driver.window))
        widgets = driver.window.findChildren(QLabel) + driver.window.findChildren(QAbstractButton)
        texts.update(widget.text() for widget in widgets)

    unnamed_controls = set()
    texts = {spec.label.replace("&", "") for spec in driver.actions.specs.values()}
    driver.search_photos("dog")
    driver.click_tag("Dog")
    driver.select_photos("dog0")
    driver.add_tag("Rex")
    driver.sidebar.filter_edit.setText("dog")
    for action_id in ("info_panel", "view", "view"):
        driver.trigger_action(action_id)
        check_window()
    for action_id in DIALOG_ACTION_IDS:
        driver.trigger_action(action_id)
        check_window()
        driver.dialog.reject()
    for page_id in sorted(PageId, key=lambda page_id: page_id is PageId.WELCOME):
        if page_id is PageId.WELCOME:
            driver.pages.show_page(PageId.PHOTOS)
            driver.controller.submit_write(lambda library: remove_root(library, 1))
        else:
            driver.pages.show_page(page_id)
        driver.wait_until_idle()
        assert driver.pages.currentWidget() is driver.pages.loaded_pages[page_id]
        check_window()
    assert not unnamed_controls, "\n".join(sorted(unnamed_controls))
    assert [text for text in texts if re.search(JARGON_PATTERN, text)] == []
