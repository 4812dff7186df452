"""The viewer's video controls: a strip of scenes, a tag's times, and the play button."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QColor, QIcon, QImage, QPixmap
from PySide6.QtWidgets import QFrame, QListWidget, QListWidgetItem

from app.catalog.change_set import ChangeSet
from app.catalog.photos.queries import PhotoRow
from app.gui.browser_state import BrowserState
from app.gui.concurrency.coalescing_query import CoalescingQuery
from app.gui.desktop_services import open_in_default_program
from app.gui.grid.thumbnail_loader import read_preview
from app.gui.library_controller import LibraryController
from app.gui.viewer.toolbar import create_viewer_button
from app.gui.viewer.viewer import Viewer
from app.gui.widgets.controls import ElidedLabel, create_hbox, create_vbox, escape_tooltip
from app.usecases.browsing.video_scenes import VideoScenes, format_duration, get_video_scenes

ICON_SIZE, CELL_SIZE = QSize(96, 54), QSize(108, 80)
#: Sharp at 200%.
THUMBNAIL_LONG_SIDE = 2 * ICON_SIZE.width()
SCROLL_BAR_HEIGHT = 14
_NO_SCENES = VideoScenes([], {})
_STYLE_SHEET = """
QListWidget::item { color: #e8eaed; border-radius: 4px; padding: 0; }
QListWidget::item:hover { background: #33373c; }
QListWidget::item:selected { color: #e8eaed; background: #1f5a52; }
"""


class SceneStrip(QFrame):
    """Adds itself to `viewer`. It is visible only for a video."""

    def __init__(self, controller: LibraryController, state: BrowserState, viewer: Viewer) -> None:
        super().__init__()
        self._controller, self._state, self._viewer = controller, state, viewer
        self._video: PhotoRow | None = None
        self._content = _NO_SCENES
        self._scene_query = CoalescingQuery(controller.task_pool, self)
        self._thumbnail_query = CoalescingQuery(controller.task_pool, self, "slow")
        self.play_button = create_viewer_button("play", "Play in the video player", self._play_clip)
        self.times_label = ElidedLabel("muted")
        self.scene_list = scene_list = QListWidget()
        scene_list.setViewMode(QListWidget.ViewMode.IconMode)
        scene_list.setMovement(QListWidget.Movement.Static)
        scene_list.setWrapping(False)
        scene_list.setIconSize(ICON_SIZE)
        scene_list.setFixedHeight(CELL_SIZE.height() + SCROLL_BAR_HEIGHT)
        scene_list.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        # A click leaves the focus in the viewer, whose arrow keys move to other photos.
        scene_list.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        scene_list.setAccessibleName("Scenes")
        scene_list.setStyleSheet(_STYLE_SHEET)
        header = create_hbox(self.play_button, self.times_label, stretch=self.times_label)
        self.setLayout(create_vbox(header, scene_list, spacing=2, margins=(10, 0, 10, 0)))
        viewer.add_strip(self)
        self.hide()

        scene_list.currentRowChanged.connect(self._show_scene)
        viewer.photo_changed.connect(self._set_photo)
        state.highlighted_tag_changed.connect(self._follow_highlight)
        controller.library_changed.connect(self._on_library_changed)
        self._highlighted_tag_id: int | None = None

    def go_to_highlighted_tag(self) -> None:
        """Show the first scene in which the highlighted tag appears, and list all its times."""
        if (start_ms := self._update_times_label()) is not None and self._viewer.photo:
            start_times = [scene.start_ms for scene in self._content.scenes]
            self.scene_list.setCurrentRow(start_times.index(start_ms))

    def _follow_highlight(self) -> None:
        """Ignore a change that keeps the tag, such as confirming it."""
        tag_id = tag.tag_id if (tag := self._state.highlighted_tag) else None
        if tag_id != self._highlighted_tag_id:
            self._highlighted_tag_id = tag_id
            self.go_to_highlighted_tag()

    def _update_times_label(self) -> int | None:
        """Return the highlighted tag's first time, if it has one."""
        tag = self._state.highlighted_tag
        ranges = self._content.tag_times.get(tag.tag_id, []) if tag else []
        if tag and ranges:
            texts = (f"{format_duration(a / 1000)}–{format_duration(b / 1000)}" for a, b in ranges)
            text = f"{tag.name}: {', '.join(texts)}"
        elif not self._content.scenes:
            text = "Its scenes appear once it is tagged" if self._video else "Live Photo"
        else:
            text = f"No scene shows {tag.name}" if tag else "Click a tag to go to its scene"
        self.times_label.setText(text)
        return ranges[0].start_ms if ranges else None

    def _set_photo(self, photo: PhotoRow) -> None:
        self._video = photo if photo.is_video else None
        self._scene_query.cancel()
        self._set_content(_NO_SCENES)
        self.setVisible(photo.is_video or photo.live_clip_path is not None)
        self.scene_list.setVisible(photo.is_video)
        self.play_button.setEnabled(not (photo.missing or photo.offline))
        if photo.is_video:
            read_scenes = partial(get_video_scenes, self._controller.library, photo.id)
            self._scene_query.submit(read_scenes, self._set_content)

    def _on_library_changed(self, changes: ChangeSet, urgent: bool) -> None:
        if self._video and (
            changes.all_photos or changes.vocabulary or self._video.id in changes.photo_ids
        ):
            self._scene_query.refresh(urgent)

    def _set_content(self, content: VideoScenes) -> None:
        start_times = [scene.start_ms for scene in content.scenes]
        is_new = start_times != [scene.start_ms for scene in self._content.scenes]
        self._content = content
        if is_new:
            placeholder = QPixmap(ICON_SIZE)
            placeholder.fill(QColor("#2a2d31"))
            with QSignalBlocker(self.scene_list):
                self.scene_list.clear()
                for start_ms in start_times:
                    item = QListWidgetItem(QIcon(placeholder), format_duration(start_ms / 1000))
                    item.setSizeHint(CELL_SIZE)
                    self.scene_list.addItem(item)
            self._load_thumbnail(0)
            self.go_to_highlighted_tag()
        for row, scene in enumerate(content.scenes):
            item, names = self.scene_list.item(row), ", ".join(scene.tag_names)
            item.setToolTip(escape_tooltip(names))
            item.setData(Qt.ItemDataRole.AccessibleDescriptionRole, names)
        self._update_times_label()

    def _load_thumbnail(self, row: int) -> None:
        """Load the thumbnails from `row` on, one at a time. The pane reports a decode error."""
        self._thumbnail_query.cancel()
        if self._video and self._viewer.photo and row < len(self._content.scenes):
            previews, time_ms = self._controller.previews, self._content.scenes[row].start_ms
            self._thumbnail_query.submit(
                partial(read_preview, previews, self._video, THUMBNAIL_LONG_SIDE, time_ms),
                partial(self._set_thumbnail, row),
                on_error=lambda _: None,
            )

    def _set_thumbnail(self, row: int, image: QImage) -> None:
        icon, pixmap = QIcon(), QPixmap.fromImage(image)
        for mode in (QIcon.Mode.Normal, QIcon.Mode.Selected):  # Qt would tint the selected one.
            icon.addPixmap(pixmap, mode)
        self.scene_list.item(row).setIcon(icon)
        self._load_thumbnail(row + 1)

    def _show_scene(self, row: int) -> None:
        if row >= 0:
            self._viewer.panes[0].show_frame(self._content.scenes[row].start_ms)

    def _play_clip(self) -> None:
        if photo := self._viewer.photo:
            open_in_default_program(self._controller, photo.live_clip_path or photo.path)
