"""The viewer's toolbar, whose icons are light in both themes."""

from collections.abc import Callable

from PySide6.QtCore import QSize
from PySide6.QtGui import QAction, QIcon
from PySide6.QtWidgets import QFrame, QToolButton, QWidget

from app.gui.actions.registry import ActionRegistry
from app.gui.theme.icons import get_icon
from app.gui.widgets.controls import create_hbox, create_icon_button, create_label

#: Sharp at up to 300%.
ICON_PIXMAP_SIZE = QSize(54, 54)


class ViewerToolbar(QFrame):
    def __init__(
        self,
        actions: ActionRegistry,
        on_close: Callable[[], object],
        on_step: Callable[[int], object],
    ) -> None:
        super().__init__()
        self.position_label = create_label(kind="muted")
        self.zoom_label = create_label(kind="muted")

        def create_buttons(*action_ids: str) -> list[QToolButton]:
            return [
                _create_action_button(actions[action_id], actions.specs[action_id].icon_name or "")
                for action_id in action_ids
            ]

        self._tool_layout = create_hbox(*create_buttons("heatmap", "compare"), spacing=2)
        layout = create_hbox(
            create_viewer_button("squares-four", "Back to the grid (Esc)", on_close),
            8,
            create_viewer_button("caret-left", "Previous photo (Left)", lambda: on_step(-1)),
            self.position_label,
            create_viewer_button("caret-right", "Next photo (Right)", lambda: on_step(1)),
            None,
            self._tool_layout,
            12,
            self.zoom_label,
            4,
            *create_buttons("zoom_out", "zoom_in", "zoom_fit", "full_screen"),
            spacing=2,
            margins=(10, 6, 10, 0),
        )
        self.setLayout(layout)

    def add_tool(self, widget: QWidget) -> None:
        self._tool_layout.addWidget(widget)


def create_viewer_button(icon_name: str, name: str, on_click: Callable[[], object]) -> QToolButton:
    """Create a button for the dark surround. `name` is its tooltip and its accessible name."""
    button = create_icon_button(icon_name, name, on_click)
    button.setIcon(QIcon(get_icon(icon_name, "on_button").pixmap(ICON_PIXMAP_SIZE)))
    return button


def _create_action_button(action: QAction, icon_name: str) -> QToolButton:
    """Mirror `action` by hand: as a default action it would restore the theme's icon."""

    def update_state() -> None:
        button.setEnabled(action.isEnabled())
        button.setChecked(action.isChecked())

    button = create_viewer_button(icon_name, action.toolTip(), action.trigger)
    button.setCheckable(action.isCheckable())
    button.clicked.connect(update_state)
    action.enabledChanged.connect(button.setEnabled)
    action.toggled.connect(button.setChecked)
    update_state()
    return button
