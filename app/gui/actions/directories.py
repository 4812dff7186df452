"""Actions that add, relink and remove the library's root directories."""

from collections.abc import Callable, Sequence
from pathlib import Path

from app.catalog.change_set import ChangeSet
from app.catalog.photos.queries import DirectoryNode
from app.gui.app_context import AppContext
from app.gui.concurrency.job_runner import JobKind
from app.gui.desktop_services import open_in_default_program
from app.gui.pages.page_stack import PageId
from app.gui.widgets.dialogs import ask_confirmation, choose_directory
from app.usecases.browsing.queries import get_directory_tree
from app.usecases.formatting import format_count
from app.usecases.library import Library
lazy from app.usecases.editing.removal import remove_missing_photos, remove_root
lazy from app.usecases.scanning.roots import relink_root


def add_directory(context: AppContext) -> None:
    choose_directory(
        context.window, "Add a folder of photos", lambda directory: add_paths(context, [directory])
    )


def add_paths(context: AppContext, paths: Sequence[Path]) -> None:
    """Scan and tag `paths`, and show the unfiltered grid so that the new photos are visible."""
    context.sync_scheduler.add_paths(paths)
    context.pages.show_page(PageId.PHOTOS)
    context.state.close_viewer()
    if context.state.view.is_filtered:
        context.state.search_library("")


def rescan_library(context: AppContext) -> None:
    context.sync_scheduler.request_rescan()


def reveal_directory(context: AppContext) -> None:
    if directory := context.state.view.directory:
        open_in_default_program(context.controller, directory)


def relink_selected_root(context: AppContext) -> None:
    def start_relink(root: DirectoryNode, new_path: Path) -> None:
        job = controller.start_job(
            JobKind.RELINKING, lambda library: relink_root(library, root.root_id, new_path)
        )
        job.succeeded.connect(
            lambda summary: controller.notification_posted.emit(summary.format_summary())
        )
        job.succeeded.connect(context.sync_scheduler.request_retag)

    def ask_for_path(root: DirectoryNode) -> None:
        title = f"Where is {root.name} now?"
        choose_directory(context.window, title, lambda new_path: start_relink(root, new_path))

    controller = context.controller
    _read_selected_root(context, ask_for_path)


def remove_selected_root(context: AppContext) -> None:
    def confirm_removal(root: DirectoryNode) -> None:
        ask_confirmation(
            context.window,
            f"Remove {root.name} from the library?",
            f"The files in {root.path} stay as they are. You can undo this, and your decisions "
            "return if you add the photos again.",
            "Remove",
            lambda: context.controller.submit_write(
                lambda library: remove_root(library, root.root_id)
            ),
        )

    _read_selected_root(context, confirm_removal)


def remove_missing(context: AppContext) -> None:
    def remove_and_report(library: Library) -> ChangeSet:
        changes = remove_missing_photos(library)
        message = f"Removed {format_count(len(changes.photo_ids), 'missing photo')}."
        return changes | ChangeSet(messages=(message,))

    ask_confirmation(
        context.window,
        "Forget the missing photos?",
        "Photos whose files no longer exist are removed from the library. You can undo this, and "
        "your decisions return with the files. Photos on a disconnected drive stay. Search for "
        "is:missing to see them first.",
        "Forget",
        lambda: context.controller.submit_write(remove_and_report),
    )


def _read_selected_root(context: AppContext, on_result: Callable[[DirectoryNode], None]) -> None:
    """Call `on_result` with the root that is selected in the sidebar, if it still exists."""

    def find_root(roots: list[DirectoryNode]) -> None:
        if root := next((root for root in roots if root.path == selected_path), None):
            on_result(root)

    selected_path = context.state.view.directory
    context.controller.submit_read(get_directory_tree, find_root)
