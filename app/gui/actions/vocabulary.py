"""Actions on the tag that is selected in the sidebar, and keyword list import and export."""

from pathlib import Path

from app.catalog.tags.tree import Tag, TagTree
from app.gui.actions.export_confirmation import start_export
from app.gui.app_context import AppContext
from app.gui.tags.dialogs import EditTagDialog, MergeTagDialog, NewTagDialog
from app.gui.widgets.dialogs import ask_confirmation, choose_open_file, choose_save_file
from app.usecases.editing.vocabulary import delete_tags
from app.usecases.formatting import format_count
from app.usecases.import_export.keyword_lists import export_keywords, import_keywords
from app.usecases.library import Library


def create_tag(context: AppContext) -> None:
    NewTagDialog(context.window, context.controller, "").open()


def create_child_tag(context: AppContext) -> None:
    tree, tag = _get_selected_tag(context)
    NewTagDialog(context.window, context.controller, tree.get_path(tag.id)).open()


def edit_tag(context: AppContext) -> None:
    tree, tag = _get_selected_tag(context)
    EditTagDialog(context.window, context.controller, tree, tag).open()


def merge_tag(context: AppContext) -> None:
    _, tag = _get_selected_tag(context)
    MergeTagDialog(context.window, context.controller, tag).open()


def delete_tag(context: AppContext) -> None:
    tree, tag = _get_selected_tag(context)
    title = f"Delete {tag.name}?"
    if descendant_count := len(tree.get_subtree_ids(tag.id)) - 1:
        title = f"Delete {tag.name} and its {format_count(descendant_count, 'child tag')}?"
    ask_confirmation(
        context.window,
        title,
        "It is removed from every photo. Undo restores it.",
        "Delete",
        lambda: context.controller.submit_write(lambda library: delete_tags(library, [tag.id])),
    )


def review_tag(context: AppContext) -> None:
    _, tag = _get_selected_tag(context)
    context.pages.review_tag(tag.id)


def find_highlighted_tag(context: AppContext) -> None:
    state = context.state
    if row := state.highlighted_tag:
        state.close_viewer()
        state.search_library("", row.tag_id)
        state.tag_reveal_requested.emit(row.tag_id)


def import_keyword_list(context: AppContext) -> None:
    def start_import(path: Path) -> None:
        context.controller.submit_write(lambda library: import_keywords(library, path))

    choose_open_file(context.window, "Import a keyword list", "Keyword lists (*.txt)", start_import)


def export_keyword_list(context: AppContext) -> None:
    def export_to(path: Path) -> None:
        def export(library: Library, force: bool) -> str:
            tag_count = export_keywords(library, path, force=force)
            return f"Wrote {format_count(tag_count, 'tag')} to {path}."

        start_export(context, export)

    choose_save_file(context.window, "Export the keyword list", "keywords.txt", export_to)


def _get_selected_tag(context: AppContext) -> tuple[TagTree, Tag]:
    tree, tag = context.state.vocabulary, context.state.filter_tag
    assert tree is not None and tag is not None, "The action requires Condition.TAG_SELECTED"
    return tree, tag
