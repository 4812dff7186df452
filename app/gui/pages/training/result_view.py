"""The results of a training run: the retagged photos, and one sentence for each tag."""

from collections.abc import Sequence
from dataclasses import replace
from typing import override

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QScrollArea, QWidget

from app.gui.grid.cell_painter import Cell
from app.gui.grid.photo_grid import PhotoGrid
from app.gui.library_controller import LibraryController
from app.gui.pages.base_page import create_card
from app.gui.state.selection import Selection
from app.gui.widgets.controls import create_frame, create_hbox, create_label, create_vbox
from app.gui.widgets.empty_state import GlyphWidget
from app.usecases.training.tag_diff import SAMPLE_SIZE, ChangedPhoto
from trainer.records import OUTCOME_LABELS, TagResult, TrainingReport

CELL_WIDTH = 170
SENTENCE_LIST_WIDTH, MIN_HEIGHT = 360, 300


class ChangedPhotoGrid(PhotoGrid):
    def __init__(self, controller: LibraryController) -> None:
        super().__init__("Photos whose tags changed", controller, Selection(), CELL_WIDTH)
        self.changed_photos: Sequence[ChangedPhoto] = ()

    def set_changed_photos(self, changed_photos: Sequence[ChangedPhoto]) -> None:
        self.changed_photos = changed_photos
        self.selection.reset([photo.photo_id for photo in changed_photos])
        self.update_layout()

    @override
    def decorate_cell(self, row: int, cell: Cell) -> Cell:
        photo = self.changed_photos[row]
        added = [f"+ {get_leaf_name(path)}" for path in photo.added_tags]
        removed = [f"− {get_leaf_name(path)}" for path in photo.removed_tags]
        return replace(cell, title="  ".join(added + removed), caption=cell.title)


class TrainingResultView(QWidget):
    def __init__(self, controller: LibraryController) -> None:
        super().__init__()
        self.photo_grid = ChangedPhotoGrid(controller)
        self.photo_grid.setProperty("kind", "panel")
        self.grid_label = create_label(kind="strong", wrap=True)
        self.grid_label.setMargin(8)
        self.sentence_list = QScrollArea(widgetResizable=True)
        self.sentence_list.setAccessibleName("Result for each tag")
        self.sentence_list.setProperty("kind", "panel")
        grid_card = create_card(self.grid_label, self.photo_grid, margins=6)
        sentence_card = create_card(self.sentence_list, margins=6)
        sentence_card.setFixedWidth(SENTENCE_LIST_WIDTH)
        self.setLayout(create_hbox(grid_card, sentence_card, spacing=12, stretch=grid_card))
        self.setMinimumHeight(MIN_HEIGHT)

    def show_report(self, report: TrainingReport) -> None:
        rows = map(_create_sentence_row, sort_results(report))
        layout = create_vbox(*rows, None, spacing=14, margins=8)
        self.sentence_list.setWidget(create_frame("panel", layout))
        self.set_retagging_status("Tagging the library again…")

    def set_retagging_status(self, text: str) -> None:
        """Show `text` in place of the changed photos."""
        self.photo_grid.set_changed_photos(())
        self.grid_label.setText(text)

    def show_changed_photos(self, changed_photos: Sequence[ChangedPhoto]) -> None:
        self.photo_grid.set_changed_photos(changed_photos)
        prefix = "Some of the photos" if len(changed_photos) == SAMPLE_SIZE else "Photos"
        text = f"{prefix} whose tags changed" if changed_photos else "No tags changed"
        self.grid_label.setText(text)


def _create_sentence_row(result: TagResult) -> QLayout:
    is_applied = result.outcome in ("learned", "adjusted", "unchanged")
    icon_name, color_name = ("check-circle-fill", "accent") if is_applied else ("info", "muted")
    title = f"{get_leaf_name(result.name)}  ·  {OUTCOME_LABELS[result.outcome]}"
    labels = create_vbox(
        create_label(title, "strong", wrap=True),
        create_label(result.message, "muted", wrap=True),
        spacing=2,
    )
    glyph = GlyphWidget(icon_name, 18, color_name)
    layout = create_hbox(glyph, labels, spacing=10, stretch=labels)
    layout.setAlignment(glyph, Qt.AlignmentFlag.AlignTop)
    return layout


def sort_results(report: TrainingReport) -> list[TagResult]:
    return sorted(report.tags, key=lambda result: list(OUTCOME_LABELS).index(result.outcome))


def get_leaf_name(tag_path: str) -> str:
    return tag_path.rpartition("|")[2]
