"""A grid of uniform cells, each with a photo and two lines of text."""

from dataclasses import replace
from typing import override

from PySide6.QtCore import QRect, QSize
from PySide6.QtGui import QPainter

from app.gui.grid.cell_painter import Cell, CellPainter
from app.gui.grid.loading_grid import LoadingGrid
from app.gui.library_controller import LibraryController
from app.gui.state.grid_geometry import GridGeometry
from app.gui.state.selection import Selection


class PhotoGrid(LoadingGrid):
    """Subclasses override `decorate_cell` to change how a photo is displayed."""

    grid_geometry: GridGeometry

    def __init__(
        self, name: str, controller: LibraryController, selection: Selection, cell_width: int
    ) -> None:
        super().__init__(name, controller, selection, cell_width)
        self._cell_painter = CellPainter(self.font())

    def decorate_cell(self, row: int, cell: Cell) -> Cell:
        return replace(cell, selected=self.selection.is_selected(row))

    def get_cell(self, row: int) -> Cell:
        """Return the display data for `row`. Called while painting, so it must not block."""
        if (item := self.get_item(row)) is None:
            return self.decorate_cell(row, Cell())
        cell = Cell(
            title=item.name,
            caption=item.caption,
            pixmap=self.thumbnail_loader.get_pixmap(item.photo),
            placeholder_icon="warning" if self.thumbnail_loader.has_failed(item.photo) else "image",
            badge_icon="checks" if item.photo.reviewed else None,
            status_text=item.status_text,
        )
        return self.decorate_cell(row, cell)

    @override
    def compute_geometry(self) -> GridGeometry:
        return GridGeometry(
            cell_count=len(self.selection.photo_ids),
            width=self.viewport().width(),
            target_cell_width=self.target_cell_width,
            caption_height=self._cell_painter.caption_height,
        )

    @override
    def get_tooltip(self, row: int) -> str:
        cell = self.get_cell(row)
        return f"{cell.title}\n{cell.caption}".strip()

    @property
    @override
    def thumbnail_size(self) -> QSize:
        cell_size = QSize(self.grid_geometry.cell_width, self.grid_geometry.cell_height)
        return self._cell_painter.compute_thumbnail_size(cell_size)

    @override
    def paint_row(self, painter: QPainter, rect: QRect, row: int, focused: bool) -> None:
        self._cell_painter.paint_cell(painter, rect, self.get_cell(row), focused)
