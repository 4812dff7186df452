"""Actions that change what the window displays."""

from PySide6.QtCore import Qt

from app.gui.app_context import AppContext
from app.gui.pages.page_stack import PageId


def show_page(page_id: PageId, context: AppContext) -> None:
    context.pages.show_page(page_id)


def step_history(offset: int, context: AppContext) -> None:
    context.state.step_history(offset)


def step_zoom(step_count: int, context: AppContext) -> None:
    """Zoom the photo if the viewer is open, else the thumbnails. Positive steps zoom in."""
    context.state.zoom_requested.emit(step_count)


def toggle_zoom(context: AppContext) -> None:
    context.state.zoom_toggle_requested.emit()


def toggle_viewer(context: AppContext) -> None:
    context.state.toggle_viewer()


def toggle_heatmap(context: AppContext) -> None:
    context.state.toggle_heatmap()


def toggle_sidebar(context: AppContext) -> None:
    context.state.set_sidebar_visible(not context.state.sidebar_visible)


def toggle_tag_panel(context: AppContext) -> None:
    context.state.set_tag_panel_visible(not context.state.tag_panel_visible)


def toggle_option(name: str, context: AppContext) -> None:
    """Toggle the field `name` of `DisplayOptions`."""
    options = context.state.options
    context.state.set_options(options._replace(**{name: not getattr(options, name)}))


def toggle_unused_tags(context: AppContext) -> None:
    context.state.toggle_unused_tags()


def toggle_full_screen(context: AppContext) -> None:
    context.window.setWindowState(context.window.windowState() ^ Qt.WindowState.WindowFullScreen)


def close_window(context: AppContext) -> None:
    context.window.close()
