"""Actions that select photos, search for them, and open them in other programs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from app.gui.app_context import AppContext
from app.gui.desktop_services import open_in_default_program, open_with_program, reveal_file
from app.gui.pages.page_stack import PageId
from app.gui.state.selection import Selection
from app.gui.state.view_state import NamedFilter
from app.gui.widgets.dialogs import ask_name, choose_open_file
from app.usecases.browsing.queries import get_photo_paths
from app.usecases.browsing.search import delete_saved_search, save_search

#: The paths are passed on a command line, which Windows limits to 32,000 characters.
MAX_OPENED_PHOTOS = 100


def update_selection(mutate: Callable[[Selection], None], context: AppContext) -> None:
    context.state.close_viewer()
    context.state.update_selection(mutate)


def focus_search_box(context: AppContext) -> None:
    context.pages.show_page(PageId.PHOTOS)
    context.state.search_focus_requested.emit()


def find_similar_photos(context: AppContext) -> None:
    def show_similar_photos(path: str) -> None:
        state.close_viewer()
        state.search_library("", similar_photo=NamedFilter(Path(path).name, f"like:#{photo_id}"))

    state, photo_id = context.state, context.state.selection.primary_photo_id
    _read_primary_photo_path(context, show_similar_photos)


def save_current_search(context: AppContext) -> None:
    def save_as(name: str) -> None:
        context.controller.submit_write(
            lambda library: save_search(library, name, query, free_text)
        )

    view = context.state.view
    query, free_text = view.query, not view.is_strict
    if view.filter_query:
        query = f"({query}) {view.filter_query}" if query else view.filter_query
    labels = [term.label for term in (view.similar_photo, view.place) if term]
    default_name = context.state.saved_search_name or " ".join([view.query, *labels]).strip()
    ask_name(context.window, "Save this search", "Save", default_name, save_as)


def delete_selected_search(context: AppContext) -> None:
    if name := context.state.saved_search_name:
        context.controller.submit_write(lambda library: delete_saved_search(library, name))


def reveal_photo(context: AppContext) -> None:
    _read_primary_photo_path(context, partial(reveal_file, context.controller))


def open_photo(context: AppContext) -> None:
    _read_primary_photo_path(context, partial(open_in_default_program, context.controller))


def open_photos_with_program(context: AppContext) -> None:
    def start_program(program: Path) -> None:
        controller.ui_settings.setValue("program", str(program))
        controller.submit_read(
            lambda library: get_photo_paths(library, photo_ids),
            lambda paths: open_with_program(controller, program, paths),
        )

    controller, photo_ids = context.controller, context.state.selection.get_selected_ids()
    if len(photo_ids) > MAX_OPENED_PHOTOS:
        controller.notification_posted.emit(
            f"At most {MAX_OPENED_PHOTOS} photos can be opened at once."
        )
        return
    last_program = controller.ui_settings.get_value("program", "")
    choose_open_file(context.window, "Open with", "", start_program, last_program)


def _read_primary_photo_path(context: AppContext, on_result: Callable[[str], None]) -> None:
    if (photo_id := context.state.selection.primary_photo_id) is not None:
        context.controller.submit_read(
            lambda library: get_photo_paths(library, [photo_id]),
            lambda paths: on_result(paths[0]) if paths else None,
        )
