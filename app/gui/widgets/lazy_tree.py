"""A view of `TreeData` that creates items only for expanded branches, so updates stay cheap."""

from collections.abc import Hashable, Iterable
from typing import override

from PySide6.QtCore import (
    QEvent,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    QPoint,
    QSignalBlocker,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QFont, QIcon, QKeyEvent
from PySide6.QtWidgets import QApplication, QHeaderView, QTreeWidget, QTreeWidgetItem

from app.gui.state.tree_data import TreeData, TreeNode
from app.gui.theme.icons import get_icon
from app.gui.theme.palette import colors
from app.gui.widgets.controls import escape_tooltip
from resources import RESOURCES

NAME_COLUMN, COUNT_COLUMN = 0, 1
_IndicatorPolicy = QTreeWidgetItem.ChildIndicatorPolicy


class LazyTreeItem(QTreeWidgetItem):
    node: TreeNode | None = None

    def set_node(self, node: TreeNode) -> None:
        self.node = node
        self.setText(NAME_COLUMN, node.name)
        self.setText(COUNT_COLUMN, f"{node.count:,}" if node.count else "")
        self.setToolTip(NAME_COLUMN, escape_tooltip(node.tooltip))
        self.setIcon(NAME_COLUMN, get_icon(node.icon_name) if node.icon_name else QIcon())
        self.setTextAlignment(
            COUNT_COLUMN, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        )
        if node.is_heading:
            font = self.font(NAME_COLUMN)
            font.setWeight(QFont.Weight.DemiBold)
            self.setFont(NAME_COLUMN, font)
            self.setText(COUNT_COLUMN, "+" if node.add_label else "")
            self.setToolTip(COUNT_COLUMN, node.add_label)
            font.setPointSizeF(font.pointSizeF() * 1.3)
            font.setWeight(QFont.Weight.Normal)
            self.setFont(COUNT_COLUMN, font)
        self.apply_theme_colors()

    def update_caret(self) -> None:
        if self.node and self.node.is_heading:
            file_name = "down.svg" if self.isExpanded() else "right.svg"
            self.setIcon(NAME_COLUMN, QIcon(str(RESOURCES / "icons" / file_name)))

    def apply_theme_colors(self) -> None:
        dimmed = self.node is not None and (self.node.dimmed or self.node.is_heading)
        self.setForeground(NAME_COLUMN, colors.muted if dimmed else colors.text)
        self.setForeground(COUNT_COLUMN, colors.muted)


class LazyTree(QTreeWidget):
    """Only `select_keys` changes the selection. The arrow keys only move the focus."""

    #: Carries the key of the node that the user clicked, or pressed Enter or Space on.
    key_activated = Signal(object)
    #: Carries the key of the heading whose plus button was clicked.
    add_requested = Signal(object)

    def __init__(self, name: str) -> None:
        super().__init__()
        self.tree_data = TreeData()
        self.expanded_keys: set[Hashable] = set()
        self._items: dict[Hashable, LazyTreeItem] = {}
        self._selected_keys: tuple[Hashable, ...] = ()
        self.setAccessibleName(name)
        self.setColumnCount(2)
        self.setHeaderHidden(True)
        self.setUniformRowHeights(True)
        self.setRootIsDecorated(False)
        self.setExpandsOnDoubleClick(False)
        self.setAllColumnsShowFocus(True)
        self.setProperty("kind", "navigation")
        self.setIndentation(14)
        self.setIconSize(QSize(16, 16))
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(NAME_COLUMN, QHeaderView.ResizeMode.Stretch)
        self.itemExpanded.connect(self._on_item_expanded)
        self.itemCollapsed.connect(self._on_item_collapsed)
        self.itemPressed.connect(self._on_item_pressed)

    @property
    def selected_keys(self) -> list[Hashable]:
        return [key for key in self._selected_keys if key in self.tree_data.nodes]

    @property
    def current_node(self) -> TreeNode | None:
        item = self.currentItem()
        return item.node if isinstance(item, LazyTreeItem) else None

    def get_node_at(self, position: QPoint) -> TreeNode | None:
        item = self.itemAt(position)
        return item.node if isinstance(item, LazyTreeItem) else None

    def is_draggable(self, node: TreeNode) -> bool:
        return False

    def get_item(self, key: Hashable) -> LazyTreeItem:
        """Return the item for `key`, expanding its ancestors so that it exists."""
        for ancestor_key in self.tree_data.get_ancestor_keys(key):
            self._items[ancestor_key].setExpanded(True)
        return self._items[key]

    def reveal_key(self, key: Hashable) -> None:
        """Scroll to the node `key`, if there is one, without changing the selection."""
        if key in self.tree_data.nodes:
            self.scrollToItem(self.get_item(key))

    def set_tree_data(self, tree_data: TreeData) -> None:
        """Update only the items that differ, preserving the selection and the scroll position."""
        current_node, self.tree_data = self.current_node, tree_data
        self._items, scroll_position = {}, self.verticalScrollBar().value()
        with QSignalBlocker(self):
            self._sync_children(self.invisibleRootItem(), None)
        self.executeDelayedItemsLayout()
        self.verticalScrollBar().setValue(scroll_position)
        if current_node and self.current_node is None and current_node.key in self._items:
            self.setAutoScroll(False)
            self.setCurrentItem(self._items[current_node.key])
            self.setAutoScroll(True)
        self.select_keys(self._selected_keys)
        counts = (
            node.count or 0
            for root in tree_data.get_children(None)
            for node in (root, *tree_data.get_children(root.key))
        )
        max_count = max(counts, default=0)
        count_width = self.fontMetrics().horizontalAdvance(f"{max_count:,}")
        self.setColumnWidth(COUNT_COLUMN, count_width + 18)

    def select_keys(self, keys: Iterable[Hashable]) -> None:
        """Select the nodes among `keys`, now or when they appear."""
        self._selected_keys = tuple(keys)
        items = [self._items[key] for key in self._selected_keys if key in self._items]
        if set(map(id, self.selectedItems())) != set(map(id, items)):
            self.clearSelection()
            for item in items:
                item.setSelected(True)

    @override
    def selectionCommand(
        self, index: QModelIndex | QPersistentModelIndex, event: QEvent | None = None
    ) -> QItemSelectionModel.SelectionFlag:
        return QItemSelectionModel.SelectionFlag.NoUpdate

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        item = self.currentItem()
        is_activation = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space)
        if is_activation and isinstance(item, LazyTreeItem):
            self._activate_item(item, NAME_COLUMN)
        else:
            super().keyPressEvent(event)

    @override
    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.StyleChange:
            for item in self._items.values():
                item.apply_theme_colors()
        super().changeEvent(event)

    def _sync_children(self, parent: QTreeWidgetItem, parent_key: Hashable | None) -> None:
        """Make the children of `parent` match `tree_data`, recursing into expanded branches."""
        nodes = self.tree_data.get_children(parent_key)
        children = [parent.child(index) for index in range(parent.childCount())]
        items = {
            item.node.key: item for item in children if isinstance(item, LazyTreeItem) and item.node
        }
        if list(items) != [node.key for node in nodes]:
            parent.takeChildren()
            items = {node.key: items.get(node.key) or LazyTreeItem() for node in nodes}
            parent.addChildren(list(items.values()))
        for node in nodes:
            item = self._items[node.key] = items[node.key]
            if item.node != node:
                item.set_node(node)
                if not self.is_draggable(node):
                    item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsDragEnabled)
            has_children = bool(self.tree_data.get_children(node.key))
            item.setChildIndicatorPolicy(
                _IndicatorPolicy.ShowIndicator
                if has_children
                else _IndicatorPolicy.DontShowIndicatorWhenChildless
            )
            if has_children and node.key in self.expanded_keys:
                self._sync_children(item, node.key)
                item.setExpanded(True)
            elif item.childCount():
                item.setExpanded(False)
                item.takeChildren()
            item.update_caret()

    def _on_item_expanded(self, item: LazyTreeItem) -> None:
        assert item.node
        self.expanded_keys.add(item.node.key)
        with QSignalBlocker(self):
            self._sync_children(item, item.node.key)
        item.update_caret()
        self.select_keys(self._selected_keys)

    def _on_item_collapsed(self, item: LazyTreeItem) -> None:
        assert item.node
        self.expanded_keys.discard(item.node.key)
        item.update_caret()

    def _on_item_pressed(self, item: LazyTreeItem, column: int) -> None:
        if not QApplication.mouseButtons() & Qt.MouseButton.RightButton:
            self._activate_item(item, column)

    def _activate_item(self, item: LazyTreeItem, column: int) -> None:
        assert item.node
        if not item.node.is_heading:
            self.key_activated.emit(item.node.key)
        elif item.node.add_label and column == COUNT_COLUMN:
            self.add_requested.emit(item.node.key)
        else:
            item.setExpanded(not item.isExpanded())
