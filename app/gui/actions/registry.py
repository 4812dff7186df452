"""Creates QActions and menus from action specifications, and updates their enabled state."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, QPoint, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QWidget

from app.gui.state.conditions import Condition
from app.gui.theme.icons import get_icon

#: Action ids, with None for a separator.
type MenuEntries = Sequence[str | None]


@dataclass(frozen=True, slots=True)
class ActionSpec:
    """One command of the menus, shortcuts and toolbar buttons."""

    id: str
    label: str
    #: Receives the `AppContext`, which this module cannot import without a cycle.
    callback: Callable[[Any], object]
    #: Key sequences separated by spaces, or a platform's standard key.
    shortcuts: str | QKeySequence.StandardKey = ""
    #: The action is enabled while all of these flags are set.
    enabled_when: Condition = Condition.NONE
    icon_name: str | None = None
    #: Makes the action checkable, and checked while all of these flags are set.
    checked_when: Condition | None = None
    #: Replaces `label` on a button.
    button_text: str = ""
    role: QAction.MenuRole = QAction.MenuRole.NoRole


class ActionRegistry(QObject):
    """The window's QActions, indexed by action id."""

    def __init__(self, specs: Iterable[ActionSpec], window: QWidget) -> None:
        super().__init__(window)
        self._conditions = Condition.NONE
        self.specs = {spec.id: spec for spec in specs}
        self._actions = {spec.id: self._create_action(spec) for spec in self.specs.values()}
        window.addActions(list(self._actions.values()))

    def __getitem__(self, action_id: str) -> QAction:
        return self._actions[action_id]

    def bind_context(self, context: object) -> None:
        """Connect each action to its callback, with `context` as the argument."""
        for spec in self.specs.values():
            self[spec.id].triggered.connect(partial(self._invoke_callback, spec, context))

    def set_conditions(self, conditions: Condition) -> None:
        """Update the enabled and checked state of every action."""
        self._conditions = conditions
        for spec in self.specs.values():
            self[spec.id].setEnabled(spec.enabled_when in conditions)
            if spec.checked_when is not None:
                self[spec.id].setChecked(spec.checked_when in conditions)

    def populate_menu(self, menu: QMenu, entries: MenuEntries) -> None:
        for action_id in entries:
            if action_id is None:
                menu.addSeparator()
            else:
                menu.addAction(self[action_id])

    def show_context_menu(self, entries: MenuEntries, widget: QWidget, position: QPoint) -> None:
        """Open a menu of `entries` at `position`, in the coordinates of `widget`."""
        menu = QMenu(widget)
        self.populate_menu(menu, entries)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.popup(widget.mapToGlobal(position))

    def _invoke_callback(self, spec: ActionSpec, context: object, _checked: bool = False) -> None:
        spec.callback(context)
        # Qt has toggled the check mark by itself, but only the conditions may determine it.
        self.set_conditions(self._conditions)

    def _create_action(self, spec: ActionSpec) -> QAction:
        action = QAction(spec.label, self, checkable=spec.checked_when is not None)
        action.setMenuRole(spec.role)
        if isinstance(spec.shortcuts, str):
            action.setShortcuts([QKeySequence(keys) for keys in spec.shortcuts.split()])
        else:
            action.setShortcuts(spec.shortcuts)
        if spec.icon_name:
            action.setIcon(get_icon(spec.icon_name))
            action.setIconVisibleInMenu(False)
        shortcut = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        action.setToolTip(f"{action.iconText()} ({shortcut})" if shortcut else action.iconText())
        action.setIconText(spec.button_text or action.iconText())
        action.setShortcutVisibleInContextMenu(True)
        return action
