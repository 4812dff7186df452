"""The Review page: label a batch of photos for one tag, then load the next batch or tag."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, override

from PySide6.QtCore import QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFrame, QStackedLayout

from app.catalog.change_set import ChangeSet
from app.gui.app_context import AppContext
from app.gui.concurrency.coalescing_query import CoalescingQuery
from app.gui.concurrency.task_pool import format_error
from app.gui.pages.review.enlarged_view import EnlargedView
from app.gui.pages.review.grid import ReviewGrid
from app.gui.pages.review.sidebar import ReviewSidebar
from app.gui.widgets.controls import (
    ElidedLabel,
    create_button,
    create_frame,
    create_hbox,
    create_label,
    create_vbox,
)
from app.gui.widgets.empty_state import EmptyState
from app.usecases.browsing.queries import get_tag_tree
from app.usecases.editing.review_queue import (
    ReviewItem,
    ReviewQueue,
    get_review_page,
    sample_example_ids,
    submit_review_page,
)
from app.usecases.library import Library

EXAMPLE_COUNT = 4
#: A page cannot be accepted until it has been on screen this long, so that an Enter that was meant
#: for something else never stores guesses that the user has not seen.
MIN_DISPLAY_MS = 500
HELP_TEXT = (
    "The ticks are the model's guesses. Click a photo to change one. "
    "Press ? if you are not sure, and V to enlarge."
)


class ReviewBatch(NamedTuple):
    """The photos to label for one tag. `tag_id` is None if the queue is exhausted."""

    tag_id: int | None = None
    tag_name: str = ""
    items: Sequence[ReviewItem] = ()
    example_ids: Sequence[int] = ()


class ReviewPage(QFrame):
    """A batch that finishes loading never moves the keyboard focus."""

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context = context
        self._controller = controller = context.controller
        self._library = controller.library
        #: The tag of the displayed batch.
        self.tag_id: int | None = None
        #: The tag that the user selected. While it is None, `_queue` selects the tags.
        self._pinned_tag_id: int | None = None
        self._batch_is_stale = False
        self._queue = ReviewQueue(self._library)
        self._batch_query = CoalescingQuery(controller.task_pool, self, "slow")
        self._display_timer = QTimer(self, singleShot=True, interval=MIN_DISPLAY_MS)
        self.sidebar = ReviewSidebar(controller)
        self.title_label, self.count_label = ElidedLabel("title"), create_label(kind="muted")
        self.grid, self.empty_state = ReviewGrid(controller), EmptyState()
        self.enlarged_view = EnlargedView(controller, self.grid)
        self.accept_button = create_button("Accept and next page", self._submit_labels, "primary")
        set_all_labels = self.grid.set_all_labels
        self.all_positive_button = create_button("All yes", partial(set_all_labels, "yes"))
        self.all_negative_button = create_button("All no", partial(set_all_labels, "no"))
        self.skip_button = create_button("Skip this tag", self._skip_tag)
        self._stack = QStackedLayout()
        self._build_layout()
        self.sidebar.tag_chosen.connect(self.review_tag)
        self.grid.page_displayed.connect(self._display_timer.start)
        self._display_timer.timeout.connect(
            lambda: self.accept_button.setEnabled(self.tag_id is not None)
        )
        self.grid.enlarge_requested.connect(self._show_enlarged_view)
        self.enlarged_view.close_requested.connect(self._close_enlarged_view)
        self.grid.labels_changed.connect(self._update_count_label)
        self.grid.accept_requested.connect(self.accept_button.click)
        controller.library_changed.connect(self._on_library_changed)
        self._show_message(
            "Choose a tag", "You get the photos whose answers would teach the model most."
        )

    def review_tag(self, tag_id: int) -> None:
        """Load batches for `tag_id`, each sized to fill the viewport, until it is skipped."""
        self._pinned_tag_id = tag_id
        self._load_next_batch()

    @override
    def showEvent(self, event: QShowEvent) -> None:
        self.sidebar.load_candidates()
        if self._pinned_tag_id is None and self.tag_id is None:
            self._queue.skipped_tag_ids.clear()
            self._load_next_batch()
        elif self._batch_is_stale:
            self._show_message("Choosing photos…")
            self._load_next_batch()

    def _build_layout(self) -> None:
        help_label = create_label(HELP_TEXT, "muted", wrap=True)
        header = create_vbox(self.title_label, help_label, spacing=2, margins=(20, 14, 20, 0))
        footer = create_hbox(
            self.all_positive_button,
            self.all_negative_button,
            8,
            self.skip_button,
            None,
            self.count_label,
            8,
            self.accept_button,
            margins=(20, 4, 20, 12),
        )
        self.setLayout(create_hbox(self.sidebar, self._stack, spacing=0, stretch=self._stack))
        body = create_vbox(header, self.grid, footer, spacing=0, stretch=self.grid)
        self._body = create_frame("canvas", body)
        for widget in (self._body, self.empty_state, self.enlarged_view):
            self._stack.addWidget(widget)
        # `grid.page_size` needs the grid to be laid out even while the empty state covers it.
        self._stack.setStackingMode(QStackedLayout.StackingMode.StackAll)
        self.enlarged_view.hide()
        self.setFocusProxy(self.grid)
        self.setTabOrder(self.sidebar.tag_edit, self.grid)

    def _on_library_changed(self, changes: ChangeSet, urgent: bool) -> None:
        """Invalidate a hidden batch, which would overwrite decisions made on another page."""
        photo_ids = self.grid.selection.photo_ids
        batch_edited = changes.undo_label and not changes.photo_ids.isdisjoint(photo_ids)
        if not self.isVisible() and (batch_edited or changes.vocabulary or changes.settings):
            self._batch_is_stale = True

    def _load_next_batch(self) -> None:
        self.tag_id, self._batch_is_stale = None, False
        self.accept_button.setEnabled(False)
        self._display_timer.stop()
        if not self.enlarged_view.isHidden():
            self._close_enlarged_view()
        if self.empty_state.isVisible():
            self._show_message("Choosing photos…")
        read_batch: Callable[[], ReviewBatch]
        if (tag_id := self._pinned_tag_id) is None:
            read_batch = partial(_read_queued_batch, self._library, self._queue)
        else:
            read_batch = partial(
                _read_tag_batch, self._library, self._queue, tag_id, self.grid.page_size
            )
        self._batch_query.submit(read_batch, self._show_batch, self._on_batch_error)

    def _skip_tag(self) -> None:
        if self.tag_id is not None:
            self._queue.skipped_tag_ids.add(self.tag_id)
            self._pinned_tag_id = None
            self._load_next_batch()

    def _show_enlarged_view(self) -> None:
        self._body.hide()
        self.enlarged_view.show()
        self._stack.setCurrentWidget(self.enlarged_view)
        self.enlarged_view.show_cursor_photo()
        self.enlarged_view.setFocus()
        self.setFocusProxy(self.enlarged_view)

    def _close_enlarged_view(self) -> None:
        had_focus = self.enlarged_view.isAncestorOf(self.focusWidget() or self)
        self._body.show()
        self._stack.setCurrentWidget(self._body)
        self.setFocusProxy(self.grid)
        if had_focus and self.isVisible():
            self.grid.setFocus()
        self.enlarged_view.hide()

    def _show_batch(self, batch: ReviewBatch) -> None:
        self.tag_id = batch.tag_id
        self._display_timer.stop()
        self.sidebar.set_current_tag(batch.tag_id, batch.tag_name, batch.example_ids)
        self.grid.set_items(batch.tag_name, batch.items)
        if batch.items:
            self.title_label.setText(f"Which of these show {batch.tag_name}?")
            self.empty_state.hide()
            self._stack.setCurrentWidget(self._body)
        else:
            self.tag_id = self._pinned_tag_id = None
            self._show_message(
                "Nothing left to review" + (f" for {batch.tag_name}" if batch.tag_name else ""),
                "Name any tag on the left, or retrain to put your corrections to use.",
            )
            self.empty_state.set_action("Go to Retrain", self._context.actions["retrain"].trigger)

    def _on_batch_error(self, error: Exception) -> None:
        self._pinned_tag_id = None
        self._show_message("This tag cannot be reviewed", format_error(error))

    def _show_message(self, title: str, text: str = "") -> None:
        self.accept_button.setEnabled(False)
        self.empty_state.set_message("checks", title, text)
        self.empty_state.show()
        self._stack.setCurrentWidget(self.empty_state)

    def _update_count_label(self) -> None:
        labels = self.grid.labels
        text = f"{labels.count('yes')} yes · {labels.count('no')} no"
        if unsure_count := labels.count("unsure"):
            text += f" · {unsure_count} not sure"
        self.count_label.setText(text)

    def _submit_labels(self) -> None:
        def on_result(_: ChangeSet) -> None:
            self.sidebar.load_candidates()
            self._load_next_batch()

        def on_error(error: Exception) -> None:
            self.accept_button.setEnabled(True)
            self._controller.task_pool.report_error(error)

        if self.tag_id is not None:
            self.grid.setFocus()  # Disabling the focused button would move the focus elsewhere.
            self.accept_button.setEnabled(False)
            self._queue.unsure_photo_ids[self.tag_id] |= set(self.grid.get_photo_ids("unsure"))
            write = partial(
                submit_review_page,
                tag_id=self.tag_id,
                positive_ids=self.grid.get_photo_ids("yes"),
                negative_ids=self.grid.get_photo_ids("no"),
            )
            self._controller.submit_write(write, on_result, on_error)


def _read_tag_batch(library: Library, queue: ReviewQueue, tag_id: int, size: int) -> ReviewBatch:
    items = get_review_page(library, tag_id, size, queue.unsure_photo_ids[tag_id])
    return _build_batch(library, tag_id, items)


def _read_queued_batch(library: Library, queue: ReviewQueue) -> ReviewBatch:
    page = queue.get_next_page()
    return _build_batch(library, *page) if page else ReviewBatch()


def _build_batch(library: Library, tag_id: int, items: Sequence[ReviewItem]) -> ReviewBatch:
    example_ids = sample_example_ids(library, tag_id, EXAMPLE_COUNT)
    return ReviewBatch(tag_id, get_tag_tree(library)[tag_id].name, items, example_ids)
