"""The specification of every action, grouped by menu."""

from functools import partial

from PySide6.QtGui import QAction, QKeySequence

from app.gui.actions import (
    backups,
    culling,
    decisions,
    directories,
    help,
    import_export,
    models,
    photos,
    view,
    vocabulary,
)
from app.gui.actions.registry import ActionSpec
from app.gui.pages.page_stack import PageId
from app.gui.state.conditions import Condition
from app.gui.state.selection import Selection
from app.gui.state.tag_rows import TagDecision

StandardKey = QKeySequence.StandardKey
MenuRole = QAction.MenuRole


def _create_page_spec(
    page_id: PageId,
    shortcuts: str,
    icon_name: str,
    enabled_when: Condition = Condition.HAS_LIBRARY,
    role: MenuRole = MenuRole.NoRole,
) -> ActionSpec:
    return ActionSpec(
        id=page_id.value,
        label=page_id.capitalize(),
        callback=partial(view.show_page, page_id),
        shortcuts=shortcuts,
        enabled_when=enabled_when,
        icon_name=icon_name,
        checked_when=Condition.from_page(page_id),
        role=role,
    )


def _create_option_spec(name: str, label: str, shortcuts: str = "") -> ActionSpec:
    callback, checked_when = partial(view.toggle_option, name), Condition[f"{name.upper()}_VISIBLE"]
    return ActionSpec(
        name, label, callback, shortcuts, Condition.BROWSING, checked_when=checked_when
    )


def _create_decision_spec(decision: TagDecision, label: str, shortcuts: str) -> ActionSpec:
    callback = partial(decisions.decide_highlighted_tag, decision)
    return ActionSpec(decision, label, callback, shortcuts, Condition.HAS_SELECTION)


# The formatter would put each argument on its own line, and this table would be hard to scan.
# fmt: off
MENUS: dict[str, tuple[ActionSpec | None, ...]] = {
    "&File": (
        ActionSpec("add_folder", "&Add Folder…", directories.add_directory, StandardKey.Open,
                   icon_name="plus"),
        ActionSpec("rescan", "Res&can", directories.rescan_library, "F5",
                   Condition.HAS_LIBRARY),
        ActionSpec("reveal_folder", "Show Folder in File &Manager", directories.reveal_directory,
                   enabled_when=Condition.DIRECTORY_SELECTED),
        ActionSpec("relink_folder", "&Relink Folder…", directories.relink_selected_root,
                   enabled_when=Condition.ROOT_SELECTED),
        ActionSpec("remove_folder", "Remove &Folder…", directories.remove_selected_root,
                   enabled_when=Condition.ROOT_SELECTED),
        ActionSpec("remove_missing", "For&get Missing Photos…", directories.remove_missing,
                   enabled_when=Condition.HAS_LIBRARY),
        None,
        ActionSpec("import", "&Import Tags…", import_export.import_file, "Ctrl+Shift+I"),
        ActionSpec("import_folders", "Import Folder &Names as Tags…",
                   import_export.import_directory_names),
        ActionSpec("export", "&Export Tags…", import_export.show_export_dialog, "Ctrl+Shift+E",
                   Condition.HAS_LIBRARY),
        ActionSpec("write_xmp", "Write &XMP…", import_export.show_xmp_dialog, StandardKey.Save,
                   Condition.HAS_LIBRARY),
        None,
        ActionSpec("back_up", "&Back Up Catalog", backups.back_up_catalog,
                   enabled_when=Condition.HAS_LIBRARY),
        ActionSpec("restore", "Re&store Backup…", backups.restore_backup),
        None,
        ActionSpec("quit", "&Quit", view.close_window, "Ctrl+Q", role=MenuRole.QuitRole),
    ),
    "&Edit": (
        ActionSpec("undo", "&Undo", decisions.undo_last_edit, StandardKey.Undo,
                   Condition.CAN_UNDO, icon_name="arrow-u-up-left"),
        ActionSpec("redo", "&Redo", decisions.redo_last_edit, "Ctrl+Shift+Z Ctrl+Y",
                   Condition.CAN_REDO, icon_name="arrow-u-up-right"),
        None,
        ActionSpec("copy_tags", "&Copy Tags", decisions.copy_tags, StandardKey.Copy,
                   Condition.HAS_TAG_ROWS),
        ActionSpec("paste_tags", "&Paste Tags", decisions.paste_tags, StandardKey.Paste,
                   Condition.HAS_SELECTION),
        None,
        ActionSpec("select_all", "Select &All",
                   partial(photos.update_selection, Selection.select_all), StandardKey.SelectAll,
                   Condition.HAS_RESULTS),
        ActionSpec("select_none", "Select &None",
                   partial(photos.update_selection, Selection.clear), "Ctrl+Shift+A Ctrl+D",
                   Condition.HAS_SELECTION),
        ActionSpec("invert", "&Invert Selection",
                   partial(photos.update_selection, Selection.invert), "Ctrl+I",
                   Condition.HAS_RESULTS),
        None,
        ActionSpec("find", "&Search", photos.focus_search_box, "Ctrl+F /", Condition.HAS_LIBRARY),
        ActionSpec("save_search", "Sa&ve Search…", photos.save_current_search,
                   enabled_when=Condition.HAS_QUERY, icon_name="bookmark-simple"),
        ActionSpec("delete_search", "&Delete Saved Search", photos.delete_selected_search,
                   enabled_when=Condition.SAVED_SEARCH_SELECTED),
        None,
        _create_page_spec(PageId.SETTINGS, "Ctrl+,", "gear-six", Condition.NONE,
                          MenuRole.PreferencesRole),
    ),
    "&View": (
        _create_page_spec(PageId.PHOTOS, "Ctrl+1", "squares-four", Condition.NONE),
        _create_page_spec(PageId.PEOPLE, "Ctrl+6", "users"),
        _create_page_spec(PageId.REVIEW, "Ctrl+2", "checks"),
        _create_page_spec(PageId.RETRAIN, "Ctrl+3", "graduation-cap"),
        _create_page_spec(PageId.MODELS, "Ctrl+4", "cube", Condition.NONE),
        _create_page_spec(PageId.PROBLEMS, "Ctrl+5", "warning"),
        None,
        ActionSpec("back", "&Back", partial(view.step_history, -1), "Alt+Left",
                   Condition.CAN_GO_BACK, icon_name="arrow-left"),
        ActionSpec("forward", "Forwar&d", partial(view.step_history, 1), "Alt+Right",
                   Condition.CAN_GO_FORWARD, icon_name="arrow-right"),
        None,
        ActionSpec("zoom_in", "Zoom &In", partial(view.step_zoom, 1), "Ctrl++ Ctrl+= +",
                   Condition.BROWSING, icon_name="magnifying-glass-plus"),
        ActionSpec("zoom_out", "Zoom &Out", partial(view.step_zoom, -1), "Ctrl+- -",
                   Condition.BROWSING, icon_name="magnifying-glass-minus"),
        ActionSpec("zoom_fit", "&Whole Photo or 100%", view.toggle_zoom, "Z Ctrl+0",
                   Condition.VIEWER_OPEN, icon_name="frame-corners"),
        None,
        ActionSpec("sidebar", "&Sidebar", view.toggle_sidebar, "F7", Condition.BROWSING,
                   checked_when=Condition.SIDEBAR_VISIBLE),
        ActionSpec("tag_panel", "&Tag Panel", view.toggle_tag_panel, "F8", Condition.BROWSING,
                   checked_when=Condition.TAG_PANEL_VISIBLE),
        _create_option_spec("info_panel", "I&nfo Panel", "I"),
        _create_option_spec("filmstrip", "Fi&lmstrip", "F6"),
        _create_option_spec("file_names", "File N&ames", "Ctrl+Shift+N"),
        _create_option_spec("tag_lines", "Ta&g Lines", "Ctrl+Shift+T"),
        ActionSpec("full_screen", "&Full Screen", view.toggle_full_screen, "F11 Shift+F",
                   icon_name="arrows-out"),
    ),
    "&Photo": (
        ActionSpec("view", "&View Large", view.toggle_viewer, "V", Condition.HAS_RESULTS,
                   checked_when=Condition.VIEWER_OPEN),
        ActionSpec("find_similar", "&More Like This", photos.find_similar_photos, "M",
                   Condition.HAS_SELECTION),
        ActionSpec("reveal", "Show in &File Manager", photos.reveal_photo, "Ctrl+Shift+R",
                   Condition.HAS_SELECTION),
        ActionSpec("open_default", "&Open in Default Program", photos.open_photo, "Ctrl+E",
                   Condition.HAS_SELECTION),
        ActionSpec("open_with", "Open &With…", photos.open_photos_with_program,
                   enabled_when=Condition.HAS_SELECTION),
        None,
        ActionSpec("type_tag", "&Add a Tag", decisions.focus_tag_input, "T Ctrl+K",
                   Condition.HAS_SELECTION),
        ActionSpec("next_tag", "Highlight &Next Tag", partial(decisions.move_highlight, 1), "J",
                   Condition.HAS_TAG_ROWS),
        ActionSpec("previous_tag", "Highlight &Previous Tag",
                   partial(decisions.move_highlight, -1), "K", Condition.HAS_TAG_ROWS),
        _create_decision_spec("confirm", "&Confirm Tag", "Y"),
        _create_decision_spec("reject", "&Reject Tag", "N"),
        _create_decision_spec("clear", "Cl&ear Tag", "Del Backspace"),
        ActionSpec("heatmap", "&Show Where the Model Sees It", view.toggle_heatmap, "W",
                   Condition.HAS_TAG_ROWS, icon_name="crosshair",
                   checked_when=Condition.HEATMAP_VISIBLE, button_text="Show where"),
        ActionSpec("find_tag", "Find Photos with &This Tag", vocabulary.find_highlighted_tag, "F",
                   Condition.TAG_HIGHLIGHTED),
        None,
        ActionSpec("confirm_all", "Confirm A&ll Suggestions", decisions.confirm_all_suggestions,
                   "Shift+Y", Condition.HAS_SUGGESTIONS, icon_name="check",
                   button_text="Confirm all"),
        ActionSpec("reviewed", "Mark as Full&y Tagged", decisions.toggle_reviewed, "R",
                   Condition.HAS_SELECTION, icon_name="checks",
                   checked_when=Condition.ALL_REVIEWED, button_text="Fully tagged"),
        ActionSpec("clear_suggestions", "Clear Su&ggestions", decisions.clear_all_suggestions,
                   enabled_when=Condition.HAS_SUGGESTIONS),
    ),
    "&Cull": culling.CULLING_MENU,
    "&Tags": (
        ActionSpec("new_tag", "&New Tag…", vocabulary.create_tag, StandardKey.New,
                   icon_name="plus"),
        ActionSpec("new_child_tag", "New &Child Tag…", vocabulary.create_child_tag,
                   enabled_when=Condition.TAG_SELECTED),
        ActionSpec("edit_tag", "&Edit Tag…", vocabulary.edit_tag, "F2", Condition.TAG_SELECTED),
        ActionSpec("merge_tag", "&Merge Into…", vocabulary.merge_tag,
                   enabled_when=Condition.TAG_SELECTED),
        ActionSpec("delete_tag", "&Delete Tag…", vocabulary.delete_tag,
                   enabled_when=Condition.TAG_SELECTED),
        ActionSpec("review_tag", "Re&view Tag", vocabulary.review_tag,
                   enabled_when=Condition.TAG_SELECTED),
        None,
        ActionSpec("unused_tags", "Show &Unused Tags", view.toggle_unused_tags,
                   enabled_when=Condition.BROWSING, checked_when=Condition.UNUSED_TAGS_VISIBLE),
        ActionSpec("import_keywords", "Import &Keyword List…", vocabulary.import_keyword_list),
        ActionSpec("export_keywords", "E&xport Keyword List…", vocabulary.export_keyword_list),
        None,
        ActionSpec("retrain_now", "&Retrain Now", models.start_training, "Ctrl+R",
                   Condition.HAS_LIBRARY),
    ),
    "&Help": (
        ActionSpec("search_help", "&Searching", help.show_search_help, icon_name="question"),
        ActionSpec("shortcuts", "&Keyboard Shortcuts", help.show_shortcuts, "F1"),
        ActionSpec("show_log", "Show the &Log", help.show_log),
        ActionSpec("about", "&About Tagwright", help.show_about_dialog, role=MenuRole.AboutRole),
    ),
}
# fmt: on

ACTION_SPECS = tuple(spec for specs in MENUS.values() for spec in specs if spec)
