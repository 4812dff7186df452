"""The sidebar's tree, with drag and drop to reparent a tag or to assign it to photos."""

from typing import override

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QDragMoveEvent, QDropEvent
from PySide6.QtWidgets import QAbstractItemView

from app.gui.sidebar.nodes import Section, get_tag_id
from app.gui.state.tree_data import TreeNode
from app.gui.widgets.lazy_tree import LazyTree

#: Identifies a drag of the photos that are selected in this window.
SELECTION_MIME_TYPE = "application/x-tagwright-selection"
TAG_SECTIONS = (Section.OWN_TAGS, Section.BUILT_IN_TAGS)


class SidebarTree(LazyTree):
    #: Carries the tag's id, and its new parent's id or None.
    tag_moved = Signal(object, object)
    #: Carries the id of the tag on which the selected photos were dropped.
    photos_dropped = Signal(int)

    def __init__(self) -> None:
        super().__init__("Searches, folders, places and tags")
        self.setDragDropMode(QAbstractItemView.DragDropMode.DragDrop)
        self.setAutoExpandDelay(700)

    @override
    def is_draggable(self, node: TreeNode) -> bool:
        return get_tag_id(node.key) is not None

    @override
    def mimeTypes(self) -> list[str]:
        return [*super().mimeTypes(), SELECTION_MIME_TYPE]

    @override
    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        super().dragMoveEvent(event)
        event.setAccepted(self._get_drop_target(event) is not None)

    @override
    def dropEvent(self, event: QDropEvent) -> None:
        """Emit a signal without moving any item. The tree updates after the catalog write."""
        target, dragged = self._get_drop_target(event), self.current_node
        if target and event.source() is not self:
            self.photos_dropped.emit(get_tag_id(target.key))
        elif target and dragged and (tag_id := get_tag_id(dragged.key)) is not None:
            drops_as_sibling = self.dropIndicatorPosition() in (
                self.DropIndicatorPosition.AboveItem,
                self.DropIndicatorPosition.BelowItem,
            )
            parent_key = target.parent_key if drops_as_sibling else target.key
            if (parent_id := get_tag_id(parent_key)) not in (
                tag_id,
                get_tag_id(dragged.parent_key),
            ):
                self.expanded_keys.add(parent_key)
                self.tag_moved.emit(tag_id, parent_id)
        event.setDropAction(Qt.DropAction.IgnoreAction)
        self.stopAutoScroll()
        self.setState(self.State.NoState)
        self.viewport().update()

    def _get_drop_target(self, event: QDropEvent) -> TreeNode | None:
        """Return the tag under the pointer, or for a dragged tag also a tag section's heading."""
        if (node := self.get_node_at(event.position().toPoint())) is None:
            return None
        is_tag = get_tag_id(node.key) is not None
        if event.source() is self:
            return node if is_tag or node.key in TAG_SECTIONS else None
        has_photos = event.source() and event.mimeData().hasFormat(SELECTION_MIME_TYPE)
        return node if is_tag and has_photos else None
