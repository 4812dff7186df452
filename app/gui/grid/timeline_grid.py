"""The timeline: justified rows of photos under date or group headings, with a year scrubber."""

from bisect import bisect_right
from contextlib import suppress
from operator import attrgetter
from pathlib import PurePath
from typing import override

from PySide6.QtCore import QRect, QSize
from PySide6.QtGui import QFont, QPainter

from app.catalog.photos.timeline_queries import ASPECT_SCALE, MAX_ASPECT
from app.gui.grid.badges import STAR_COLOR, Badge, create_badges
from app.gui.grid.loading_grid import LoadingGrid
from app.gui.grid.metadata_loader import GridItem
from app.gui.grid.tile_painter import GAP, TEXT_FLAGS, Tile, TilePainter
from app.gui.grid.year_scrubber import YearScrubber
from app.gui.library_controller import LibraryController
from app.gui.state.date_labels import format_day_range
from app.gui.state.formatting import format_file_size
from app.gui.state.justified_geometry import JustifiedGeometry
from app.gui.state.selection import Selection
from app.gui.theme.palette import colors
from app.usecases.browsing.timeline import Section, Timeline
from app.usecases.formatting import format_count

#: A row's target height, as a fraction of the cell width that the user chose.
ROW_HEIGHT_RATIO = 0.8
#: Thumbnails are loaded this much taller than the target, because justified rows vary.
THUMBNAIL_HEADROOM = 1.2
#: The name, the size and the directory.
GROUP_LINE_COUNT = 3
GROUP_TITLES = {"duplicate": "Duplicates", "burst": "Burst"}


class TimelineGrid(LoadingGrid):
    """Call `set_timeline` whenever `selection.photo_ids` changes."""

    def __init__(
        self, name: str, controller: LibraryController, selection: Selection, cell_width: int
    ) -> None:
        super().__init__(name, controller, selection, cell_width)
        self.timeline = Timeline()
        self._shows_names = self._shows_tags = False
        self._tile_painter = TilePainter(self.font())
        self._geometry = JustifiedGeometry(self.timeline, 1, 1, 0)
        self.scrubber = YearScrubber(self)
        self.setVerticalScrollBar(self.scrubber)

    def set_timeline(self, timeline: Timeline) -> None:
        """Lay out `timeline`, keeping the top photo in place if it is still listed."""
        if timeline is self.timeline:
            return
        top_row, photo_ids = self.top_row, self.selection.photo_ids
        if (
            self.visible_photo_ids
            and photo_ids[top_row : top_row + 1] != self.visible_photo_ids[:1]
        ):
            with suppress(ValueError):
                top_row = photo_ids.index(self.visible_photo_ids[0])
        self.timeline = timeline
        self.scrubber.set_timeline(timeline)
        self.update_layout(top_row)

    def set_captions(self, *, shows_names: bool, shows_tags: bool) -> None:
        if (shows_names, shows_tags) != (self._shows_names, self._shows_tags):
            self._shows_names, self._shows_tags = shows_names, shows_tags
            self.update_layout()

    def get_section(self, row: int) -> Section | None:
        sections = self.timeline.sections
        number = bisect_right(sections, row, key=attrgetter("start")) - 1
        return sections[number] if sections else None

    def get_section_at(self, x: int, y: int) -> Section | None:
        """Return the section whose heading is at `x` and `y`, in viewport coordinates."""
        y += self.verticalScrollBar().value()
        headings = self._geometry.iter_headings(y, y)
        return next((section for section, box in headings if QRect(*box).contains(x, y)), None)

    def get_heading(self, section: Section) -> tuple[str, str]:
        """Return the title of `section` and the details that follow it."""
        dates = format_day_range(section.first_day, section.last_day)
        count = format_count(section.stop - section.start, "photo")
        if kind := self.timeline.group_kind:
            return GROUP_TITLES[kind], f"{count} · {dates}"
        return dates, count

    def get_tile(self, row: int) -> Tile:
        selected = self.selection.is_selected(row)
        if (item := self.get_item(row)) is None:
            return Tile(lines=[""] * self._count_lines(), selected=selected)
        return Tile(
            pixmap=self.thumbnail_loader.get_pixmap(item.photo),
            has_failed=self.thumbnail_loader.has_failed(item.photo),
            badges=self._create_badges(row, item),
            lines=self._get_lines(item),
            selected=selected,
            rejected=item.photo.flag == "reject",
            is_uncropped=bool(self.timeline.group_kind),
        )

    @override
    def get_tooltip(self, row: int) -> str:
        if (item := self.get_item(row)) is None:
            return ""
        badges = " · ".join(badge.description for badge in self._create_badges(row, item))
        name = item.photo.path if self.timeline.group_kind else item.name
        return "\n".join(filter(None, (name, item.caption, badges)))

    @override
    def compute_geometry(self) -> JustifiedGeometry:
        width, photo_height = self.viewport().width(), self._photo_height
        caption_height = self._tile_painter.measure_caption(self._count_lines())
        old = self._geometry
        sizes = (width, photo_height, caption_height)
        if old.timeline is not self.timeline or sizes != (
            old.width,
            old.photo_height,
            old.caption_height,
        ):
            self._geometry = JustifiedGeometry(self.timeline, *sizes)
            self.scrubber.set_geometry(self._geometry)
        return self._geometry

    @property
    @override
    def thumbnail_size(self) -> QSize:
        height = round(self._photo_height * THUMBNAIL_HEADROOM)
        return QSize(height * MAX_ASPECT // ASPECT_SCALE, height)

    @override
    def paint_row(self, painter: QPainter, rect: QRect, row: int, focused: bool) -> None:
        self._tile_painter.paint_tile(painter, rect, self.get_tile(row), focused)

    @override
    def paint_headings(self, painter: QPainter, dirty_rect: QRect) -> None:
        top = self.verticalScrollBar().value()
        title_font = self.font()
        title_font.setPointSizeF(title_font.pointSizeF() * 1.1)
        title_font.setWeight(QFont.Weight.DemiBold)
        headings = self._geometry.iter_headings(top + dirty_rect.top(), top + dirty_rect.bottom())
        for section, box in headings:
            title, details = self.get_heading(section)
            rect = QRect(*box).translated(0, -top).adjusted(GAP, 10, 0, 0)
            painter.setFont(title_font)
            painter.setPen(colors.text)
            painter.drawText(rect, TEXT_FLAGS, title)
            rect.setLeft(rect.left() + painter.fontMetrics().horizontalAdvance(title) + 10)
            painter.setFont(self.font())
            painter.setPen(colors.muted)
            painter.drawText(rect, TEXT_FLAGS, details)

    @property
    def _photo_height(self) -> int:
        return round(self.target_cell_width * ROW_HEIGHT_RATIO)

    def _count_lines(self) -> int:
        name_line_count = GROUP_LINE_COUNT if self.timeline.group_kind else self._shows_names
        return name_line_count + self._shows_tags

    def _get_lines(self, item: GridItem) -> list[str]:
        lines = [item.name] if self._shows_names else []
        if self.timeline.group_kind:
            directory = str(PurePath(item.photo.path).parent)
            lines = [item.name, format_file_size(item.photo), directory]
        return [*lines, item.caption] if self._shows_tags else lines

    def _create_badges(self, row: int, item: GridItem) -> list[Badge]:
        badges = create_badges(item)
        section = self.get_section(row) if self.timeline.group_kind else None
        if section and section.best and section.best.photo_id == item.photo.id:
            description = ": ".join(filter(None, ("Suggested best", section.best.reason)))
            best = Badge("top_left", description, "Best", "crown-simple-fill", color=STAR_COLOR)
            badges.insert(0, best)
        return badges
