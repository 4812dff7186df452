"""The left column of the Review page: the tags worth reviewing, and the user's examples."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import override

from PySide6.QtCore import QRect, QSize, Qt, Signal
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QFrame, QListWidget, QListWidgetItem

from app.gui.concurrency.coalescing_query import CoalescingQuery
from app.gui.grid.cell_painter import GAP, draw_thumbnail
from app.gui.grid.photo_grid import PhotoGrid
from app.gui.library_controller import LibraryController
from app.gui.state.grid_geometry import GridGeometry
from app.gui.state.selection import Selection
from app.gui.tags.tag_line_edit import TagLineEdit
from app.gui.widgets.controls import ElidedLabel, create_frame, create_label, create_vbox
from app.usecases.browsing.queries import get_tag_tree
from app.usecases.editing.review_queue import ReviewCandidate, rank_review_tags

SIDEBAR_WIDTH = 260
EXAMPLE_CELL_WIDTH = 120


class ExampleGrid(PhotoGrid):
    """Thumbnails without captions. The grid is as tall as its content."""

    def __init__(self, controller: LibraryController) -> None:
        super().__init__("Your examples", controller, Selection(), EXAMPLE_CELL_WIDTH)
        self.setProperty("kind", "panel")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def set_photo_ids(self, photo_ids: Sequence[int]) -> None:
        self.selection.reset(photo_ids)
        self.update_layout()
        self.setFixedHeight(self.grid_geometry.height)

    @override
    def compute_geometry(self) -> GridGeometry:
        return replace(super().compute_geometry(), width=SIDEBAR_WIDTH - 1, caption_height=0)

    @property
    @override
    def thumbnail_size(self) -> QSize:
        geometry = self.grid_geometry
        return QSize(geometry.cell_width - 2 * GAP, geometry.cell_height - 2 * GAP)

    @override
    def paint_row(self, painter: QPainter, rect: QRect, row: int, focused: bool) -> None:
        bounds = rect.adjusted(GAP, GAP, -GAP, -GAP)
        draw_thumbnail(painter, bounds, self.get_cell(row), Qt.AlignmentFlag.AlignCenter)


class ReviewSidebar(QFrame):
    #: Carries the id of the tag that the user typed or clicked.
    tag_chosen = Signal(int)

    def __init__(self, controller: LibraryController) -> None:
        super().__init__()
        self._controller = controller
        self._candidates: list[ReviewCandidate] = []
        self._current_tag_id: int | None = None
        self._ranking_query = CoalescingQuery(controller.task_pool, self, "slow")
        self.tag_edit = TagLineEdit(controller, "Tag to review", "Review any tag")
        self.candidate_list = QListWidget()
        self.candidate_list.setProperty("kind", "item_widgets")
        self.candidate_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.candidate_list.setAccessibleName("Tags worth reviewing")
        self.example_grid, self.example_label = ExampleGrid(controller), ElidedLabel("section")
        label_row = create_vbox(self.example_label, margins=(12, 10, 12, 0))
        self._example_frame = create_frame(
            "footer", create_vbox(label_row, self.example_grid, spacing=0)
        )
        self._example_frame.hide()
        header = create_vbox(
            self.tag_edit, 6, create_label("Worth reviewing", "section"), margins=(12, 12, 12, 0)
        )
        items = header, self.candidate_list, self._example_frame
        self.setLayout(
            create_vbox(*items, spacing=4, margins=(0, 0, 1, 0), stretch=self.candidate_list)
        )
        self.setProperty("kind", "sidebar")
        self.setFixedWidth(SIDEBAR_WIDTH)
        self.tag_edit.submitted.connect(self._on_tag_name_submitted)
        self.candidate_list.itemClicked.connect(self._on_candidate_activated)
        self.candidate_list.itemActivated.connect(self._on_candidate_activated)

    def load_candidates(self) -> None:
        read_candidates = partial(rank_review_tags, self._controller.library)
        self._ranking_query.submit(read_candidates, self._show_candidates)

    def set_current_tag(self, tag_id: int | None, name: str, example_ids: Sequence[int]) -> None:
        self._current_tag_id = tag_id
        self._highlight_current_candidate()
        self.example_label.setText(
            f"Your examples of {name}" if example_ids else f"You have no examples of {name} yet"
        )
        self.example_grid.set_photo_ids(example_ids)
        self._example_frame.setVisible(tag_id is not None)

    def _show_candidates(self, candidates: list[ReviewCandidate]) -> None:
        self._candidates = candidates
        self.candidate_list.clear()
        for candidate in candidates:
            name_label, reason_label = ElidedLabel("strong"), ElidedLabel("hint")
            name_label.setText(candidate.name)
            reason_label.setText(candidate.reason.capitalize())
            item_widget = create_frame(
                "", create_vbox(name_label, reason_label, spacing=0, margins=(12, 5, 8, 5))
            )
            item = QListWidgetItem(self.candidate_list)
            item.setData(
                Qt.ItemDataRole.AccessibleTextRole, f"{candidate.name}, {candidate.reason}"
            )
            item.setSizeHint(item_widget.sizeHint())
            self.candidate_list.setItemWidget(item, item_widget)
        self._highlight_current_candidate()

    def _highlight_current_candidate(self) -> None:
        tag_ids = [candidate.tag_id for candidate in self._candidates]
        row = tag_ids.index(self._current_tag_id) if self._current_tag_id in tag_ids else -1
        self.candidate_list.setCurrentRow(row)

    def _on_candidate_activated(self) -> None:
        self.tag_chosen.emit(self._candidates[self.candidate_list.currentRow()].tag_id)

    def _on_tag_name_submitted(self, name: str) -> None:
        def on_resolved(tag_id: int) -> None:
            if self.tag_edit.text().strip() == name:
                self.tag_edit.clear()
            self.tag_chosen.emit(tag_id)

        if name:
            self._controller.submit_read(
                lambda library: get_tag_tree(library).resolve_tag(name).id, on_resolved
            )
