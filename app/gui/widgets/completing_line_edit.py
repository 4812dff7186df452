"""A line edit whose completions are read on a pool thread and listed in a popup."""

from dataclasses import dataclass
from functools import partial
from typing import override

from PySide6.QtCore import QEvent, QModelIndex, QPersistentModelIndex, QRect, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QPainter, QStandardItem, QStandardItemModel
from PySide6.QtWidgets import (
    QCompleter,
    QLineEdit,
    QListView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from app.gui.concurrency.coalescing_query import CoalescingQuery
from app.gui.library_controller import LibraryController
from app.gui.theme.icons import draw_glyph
from app.gui.theme.palette import colors

type ModelIndex = QModelIndex | QPersistentModelIndex

#: An empty line edit leaves these to the window, so that the tag just added can be undone.
WINDOW_SHORTCUTS = (QKeySequence.StandardKey.Undo, QKeySequence.StandardKey.Redo)
MAX_VISIBLE_ROWS = 14
TEXT_FLAGS = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine


@dataclass(frozen=True, slots=True, kw_only=True)
class CompletionRow:
    label: str
    #: The whole line after the completion is applied, and the cursor's index in it.
    text: str
    cursor: int
    detail: str = ""
    #: Displayed beside the first of consecutive rows that share it.
    group_title: str = ""
    icon_name: str = "tag"
    photo_count: int | None = None
    #: The completion is a field name, which needs a value before it can be submitted.
    is_partial: bool = False


def count_utf16_units(text: str) -> int:
    """Return the length of `text` as Qt measures it, where an emoji counts as two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


class CompletingLineEdit(QLineEdit):
    """Enter submits the selected completion, else the typed text. Tab inserts a completion."""

    submitted = Signal(str)

    def __init__(self, controller: LibraryController, name: str, placeholder: str) -> None:
        super().__init__(placeholderText=placeholder)
        self.setAccessibleName(name)
        self.library = controller.library
        self.completion_rows: list[CompletionRow] = []
        self._completion_query = CoalescingQuery(controller.task_pool, self)
        self._model = QStandardItemModel(self)
        self.popup = QListView(uniformItemSizes=True)
        self.popup.setProperty("kind", "popup")
        self.popup.setAccessibleName("Completions")
        self._completer = QCompleter(self._model, self, maxVisibleItems=MAX_VISIBLE_ROWS)
        self._completer.setCompletionMode(QCompleter.CompletionMode.UnfilteredPopupCompletion)
        self._completer.setWidget(self)
        self._completer.setPopup(self.popup)
        self.popup.setItemDelegate(_CompletionDelegate(self.completion_rows, self.popup))
        self.popup.clicked.connect(lambda index: self._submit_text(index.row()))
        self.textEdited.connect(self._request_completions)

    def read_completions(self, text: str, cursor: int) -> list[CompletionRow]:
        """Return the completions of `text` at the index `cursor`. Runs on a pool thread."""
        raise NotImplementedError

    @override
    def event(self, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent):
            return super().event(event)
        is_override = event.type() == QEvent.Type.ShortcutOverride
        if is_override and not self.text() and any(map(event.matches, WINDOW_SHORTCUTS)):
            return False
        if event.type() != QEvent.Type.KeyPress:
            return super().event(event)
        selected_indexes = self.popup.selectedIndexes() if self.popup.isVisible() else []
        selected_row = selected_indexes[0].row() if selected_indexes else None
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._submit_text(selected_row)
        elif event.key() == Qt.Key.Key_Tab and self.popup.isVisible():
            self._apply_completion(self.completion_rows[selected_row or 0])
        elif event.key() == Qt.Key.Key_Escape and self.popup.isVisible():
            self._cancel_completion()
        else:
            return super().event(event)
        event.accept()
        return True

    def _apply_completion(self, completion: CompletionRow) -> None:
        self.setText(completion.text)
        self.setCursorPosition(count_utf16_units(completion.text[: completion.cursor]))
        self._cancel_completion()
        if completion.is_partial:
            self._request_completions()

    def _submit_text(self, selected_row: int | None) -> None:
        if selected_row is not None:
            self._apply_completion(completion := self.completion_rows[selected_row])
            if completion.is_partial:
                return
        self._cancel_completion()
        self.submitted.emit(self.text().strip())

    def _request_completions(self) -> None:
        if not (text := self.text()).strip():
            self._cancel_completion()
            return
        head = text.encode("utf-16-le", "surrogatepass")[: 2 * self.cursorPosition()]
        cursor = len(head.decode("utf-16-le", "surrogatepass"))
        self._completion_query.submit(
            partial(self.read_completions, text, cursor), self._show_completions
        )

    def _show_completions(self, rows: list[CompletionRow]) -> None:
        self._model.clear()
        self.completion_rows[:] = rows
        for row in rows:
            # The delegate paints the row. This text is for screen readers.
            parts = filter(None, (row.label, row.group_title, row.detail))
            self._model.appendRow(QStandardItem(", ".join(parts)))
        if rows and (self.hasFocus() or self.popup.isVisible()):
            self._completer.complete()
            self.popup.setCurrentIndex(QModelIndex())
        else:
            self.popup.hide()

    def _cancel_completion(self) -> None:
        self._completion_query.cancel()
        self.popup.hide()


class _CompletionDelegate(QStyledItemDelegate):
    def __init__(self, rows: list[CompletionRow], view: QListView) -> None:
        super().__init__(view)
        self._rows = rows

    @override
    def sizeHint(self, option: QStyleOptionViewItem, index: ModelIndex) -> QSize:
        return QSize(120, option.fontMetrics.height() + 12)

    @override
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        def draw_text(text: str) -> None:
            """Draw `text` at the left of `rect`, and remove its width from `rect`."""
            text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, rect.width())
            painter.drawText(rect, TEXT_FLAGS, text)
            rect.setLeft(rect.left() + metrics.horizontalAdvance(text) + 10)

        row, metrics = self._rows[index.row()], option.fontMetrics
        rect = option.rect.adjusted(10, 0, -10, 0)
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, colors.selection)
        elif option.state & QStyle.StateFlag.State_MouseOver:
            painter.fillRect(option.rect, colors.hover)
        if row.group_title:
            if index.row() == 0 or self._rows[index.row() - 1].group_title != row.group_title:
                painter.setPen(colors.muted)
                painter.drawText(rect, TEXT_FLAGS, row.group_title)
                if index.row():
                    painter.setPen(colors.border)
                    painter.drawLine(option.rect.topLeft(), option.rect.topRight())
            title_width = max(metrics.horizontalAdvance(other.group_title) for other in self._rows)
            rect.setLeft(rect.left() + title_width + 16)
        icon_rect = QRect(rect.x(), rect.y(), 16, rect.height())
        draw_glyph(painter, icon_rect, row.icon_name, colors.muted)
        rect.setLeft(rect.left() + 24)
        if row.photo_count is not None:
            count_text = f"{row.photo_count:,}"
            painter.drawText(rect, TEXT_FLAGS | Qt.AlignmentFlag.AlignRight, count_text)
            rect.setRight(rect.right() - metrics.horizontalAdvance(count_text) - 10)
        painter.setPen(colors.text)
        draw_text(row.label)
        painter.setPen(colors.muted)
        draw_text(row.detail)
        painter.restore()
