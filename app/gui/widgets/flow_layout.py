"""A layout that places its items from left to right and wraps them into rows."""

from typing import override

from PySide6.QtCore import QPoint, QRect, QSize
from PySide6.QtWidgets import QLayout, QLayoutItem


class FlowLayout(QLayout):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[QLayoutItem] = []

    @override
    def addItem(self, item: QLayoutItem) -> None:
        self._items.append(item)

    @override
    def count(self) -> int:
        return len(self._items)

    @override
    def itemAt(self, index: int) -> QLayoutItem | None:
        return self._items[index] if 0 <= index < len(self._items) else None

    @override
    def takeAt(self, index: int) -> QLayoutItem | None:
        return self._items.pop(index) if 0 <= index < len(self._items) else None

    @override
    def hasHeightForWidth(self) -> bool:
        return True

    @override
    def heightForWidth(self, width: int) -> int:
        rects = self._compute_item_rects(QRect(0, 0, width, 0))
        bottom = max((rect.bottom() + 1 for rect in rects), default=0)
        return bottom + self.contentsMargins().bottom()

    @override
    def sizeHint(self) -> QSize:
        return QSize(0, 0)

    @override
    def setGeometry(self, rect: QRect) -> None:
        super().setGeometry(rect)
        for item, item_rect in zip(self._items, self._compute_item_rects(rect), strict=True):
            item.setGeometry(item_rect)

    def _compute_item_rects(self, rect: QRect) -> list[QRect]:
        bounds, rects = rect.marginsRemoved(self.contentsMargins()), []
        x, y, row_height = bounds.x(), bounds.y(), 0
        for item in self._items:
            size = item.sizeHint()
            if x > bounds.x() and x + size.width() > bounds.right() + 1:
                x, y, row_height = bounds.x(), y + row_height + self.spacing(), 0
            rects.append(QRect(QPoint(x, y), size))
            x, row_height = x + size.width() + self.spacing(), max(row_height, size.height())
        return rects
