"""The vertical bar of buttons that switches between pages."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QToolButton

from app.gui.actions.registry import ActionRegistry
from app.gui.widgets.controls import create_label, create_vbox

#: Action ids, from top to bottom. None is a stretch.
TAB_ACTION_IDS = ("photos", "people", "review", "retrain", "models", None, "problems", "settings")


class NavigationButton(QToolButton):
    def __init__(self, action: QAction) -> None:
        super().__init__()
        self.setDefaultAction(action)
        self.setAccessibleName(action.iconText())
        self.setProperty("kind", "tab")
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setFixedWidth(self.fontMetrics().horizontalAdvance("Problems") + 8)
        self.badge = create_label(kind="badge", centered=True)
        self.badge.setParent(self)
        self.badge.hide()

    def set_badge_count(self, count: int) -> None:
        """Show `count` in the badge, or hide the badge if `count` is 0."""
        self.badge.setText("99+" if count > 99 else str(count))
        self.badge.adjustSize()
        self.badge.move(min(self.width() // 2 + 6, self.width() - self.badge.width()), 1)
        self.badge.setVisible(count > 0)
        self.setAccessibleDescription(str(count or ""))


class NavigationBar(QFrame):
    def __init__(self, actions: ActionRegistry) -> None:
        super().__init__()
        self.tabs = {
            action_id: NavigationButton(actions[action_id])
            for action_id in TAB_ACTION_IDS
            if action_id
        }
        items = (self.tabs[action_id] if action_id else None for action_id in TAB_ACTION_IDS)
        self.setLayout(create_vbox(*items, spacing=4, margins=(5, 8, 5, 8)))
        self.setProperty("kind", "sidebar")
