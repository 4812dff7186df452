"""The stack of pages. Every page except Photos is imported and constructed on first use."""

from collections.abc import Callable, Mapping
from enum import StrEnum, auto

from PySide6.QtWidgets import QStackedWidget, QWidget

from app.gui.concurrency.task_pool import TaskPool
lazy from app.gui.app_context import AppContext
lazy from app.gui.pages.models import ModelsPage
lazy from app.gui.pages.people.page import PeoplePage
lazy from app.gui.pages.problems import ProblemsPage
lazy from app.gui.pages.review.page import ReviewPage
lazy from app.gui.pages.settings import SettingsPage
lazy from app.gui.pages.training.page import TrainingPage
lazy from app.gui.pages.welcome import WelcomePage


class PageId(StrEnum):
    """Each value is also the id of the action that shows the page.

    `WELCOME` is the exception: it is never requested, and only substitutes for `PHOTOS`.
    """

    PHOTOS = auto()
    WELCOME = auto()
    PEOPLE = auto()
    REVIEW = auto()
    RETRAIN = auto()
    MODELS = auto()
    PROBLEMS = auto()
    SETTINGS = auto()


type PageFactory = Callable[[AppContext], QWidget]

#: Calling a loader resolves the lazy import of its page class. The pages import NumPy, pydantic
#: and pyqtgraph, which would double the start-up time.
PAGE_LOADERS: Mapping[PageId, Callable[[], PageFactory]] = {
    PageId.WELCOME: lambda: WelcomePage,
    PageId.PEOPLE: lambda: PeoplePage,
    PageId.REVIEW: lambda: ReviewPage,
    PageId.RETRAIN: lambda: TrainingPage,
    PageId.MODELS: lambda: ModelsPage,
    PageId.PROBLEMS: lambda: ProblemsPage,
    PageId.SETTINGS: lambda: SettingsPage,
}


class PageStack(QStackedWidget):
    """A page is imported on a pool thread, and then constructed on the main thread."""

    #: Passed to each page. It contains this stack, so the window assigns it after construction.
    context: AppContext

    def __init__(self, task_pool: TaskPool, photos_page: QWidget) -> None:
        super().__init__()
        #: The most recently requested page, which becomes current as soon as it is loaded.
        self.requested_page = PageId.PHOTOS
        self.loaded_pages: dict[PageId, QWidget] = {PageId.PHOTOS: photos_page}
        self._task_pool = task_pool
        self._welcome_visible = False
        self.addWidget(photos_page)

    def show_page(
        self, page_id: PageId, on_shown: Callable[[QWidget], object] | None = None
    ) -> None:
        """Make `page_id` current, loading it if necessary, and pass it to `on_shown`.

        If another page is requested while it loads, it is not shown and `on_shown` is not called.
        """

        def activate_page() -> None:
            if target_id == self._resolve_page_id(self.requested_page):
                page = self.loaded_pages[target_id]
                self.setCurrentWidget(page)
                page.setFocus()
                if on_shown:
                    on_shown(page)

        def add_page(create_page: PageFactory) -> None:
            if target_id not in self.loaded_pages:
                self.loaded_pages[target_id] = create_page(self.context)
                self.addWidget(self.loaded_pages[target_id])
            activate_page()

        self.requested_page = page_id
        target_id = self._resolve_page_id(page_id)
        if target_id in self.loaded_pages:
            activate_page()
        else:
            self._task_pool.submit(PAGE_LOADERS[target_id], add_page)

    def review_tag(self, tag_id: int) -> None:
        """Show the Review page for `tag_id`."""

        def on_shown(page: QWidget) -> None:
            assert isinstance(page, ReviewPage)
            page.review_tag(tag_id)

        self.show_page(PageId.REVIEW, on_shown)

    def start_training(self) -> None:
        """Show the Retrain page and start training."""

        def on_shown(page: QWidget) -> None:
            assert isinstance(page, TrainingPage)
            page.start_training()

        self.show_page(PageId.RETRAIN, on_shown)

    def set_welcome_visible(self, visible: bool) -> None:
        """Set whether the welcome page replaces Photos, as it does for an empty library."""
        if visible != self._welcome_visible:
            self._welcome_visible = visible
            self.show_page(self.requested_page)

    def _resolve_page_id(self, page_id: PageId) -> PageId:
        return PageId.WELCOME if page_id == PageId.PHOTOS and self._welcome_visible else page_id
