"""One scrolling tree of searches, directories, places and tags. A click changes the view."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QFrame, QLineEdit

from app.catalog.change_set import ChangeSet
from app.gui.actions.registry import ActionRegistry, MenuEntries
from app.gui.browser_state import BrowserState
from app.gui.library_controller import LibraryController
from app.gui.sidebar import nodes
from app.gui.sidebar.nodes import AncestorKey, SearchKey, Section, TagSnapshot, get_tag_id
from app.gui.sidebar.tree_view import SidebarTree
from app.gui.state.tree_data import SectionedTreeData, TreeData, TreeNode
from app.gui.state.view_state import NamedFilter
from app.gui.widgets.controls import add_clear_button, create_hbox, create_vbox
from app.usecases.browsing.queries import get_tag_counts
from app.usecases.editing.vocabulary import move_tag

#: Filter results with more nodes than this in a section are not expanded automatically.
MAX_AUTO_EXPANDED_NODES = 200
#: The action of the plus button in a heading. These sections are listed even if they are empty.
ADD_ACTION_IDS = {Section.DIRECTORIES: "add_folder", Section.OWN_TAGS: "new_tag"}
SEARCH_MENU = ("save_search", "delete_search")
TAG_MENU = (
    *("edit_tag", "merge_tag", "delete_tag", None, "review_tag", None),
    *("new_tag", "new_child_tag", None, "unused_tags"),
)
CONTEXT_MENUS: dict[Hashable, MenuEntries] = {
    Section.LIBRARY: ("save_search", "write_xmp"),
    Section.SAVED_SEARCHES: SEARCH_MENU,
    Section.DIRECTORIES: (
        *("reveal_folder", "rescan", None),
        *("add_folder", "relink_folder", "remove_folder"),
    ),
    Section.PLACES: ("save_search",),
    Section.OWN_TAGS: TAG_MENU,
    Section.BUILT_IN_TAGS: TAG_MENU,
}


class Sidebar(QFrame):
    """The built-in tags that no photo has are hidden, but the filter searches them too."""

    def __init__(
        self, controller: LibraryController, state: BrowserState, actions: ActionRegistry
    ) -> None:
        super().__init__()
        self._controller, self._state, self._actions = controller, state, actions
        #: A section is absent until it has been read. The tag sections are in `_tags`.
        self._section_data = {Section.LIBRARY: nodes.build_library_searches(None)}
        self._tags: TagSnapshot | None = None
        self._photo_counts: dict[int, int] = {}
        self._unused_tags_visible = self._is_counting = False
        self._expanded_before_filter: set[Hashable] | None = None
        self.tree = tree = SidebarTree()
        collapsed_names = controller.ui_settings.get_value("photos/collapsed_sections", "").split()
        tree.expanded_keys = {section for section in Section if section.name not in collapsed_names}
        self.filter_edit = QLineEdit(placeholderText="Filter")
        add_clear_button(self.filter_edit)
        self.filter_edit.setAccessibleName("Filter the sidebar")
        filter_row = create_hbox(self.filter_edit, margins=(10, 8, 10, 0))
        self.setLayout(create_vbox(filter_row, tree, spacing=6))
        self.setProperty("kind", "panel")

        self.filter_edit.textChanged.connect(self._on_filter_changed)
        tree.key_activated.connect(self._apply_node)
        tree.add_requested.connect(lambda section: actions[ADD_ACTION_IDS[section]].trigger())
        tree.tag_moved.connect(self._move_tag)
        tree.customContextMenuRequested.connect(self._show_context_menu)
        state.view_changed.connect(self._sync_with_view)
        state.display_options_changed.connect(self._update_unused_tags)
        state.tag_reveal_requested.connect(tree.reveal_key)
        controller.watch_query(
            nodes.read_saved_searches,
            partial(self._set_section, Section.SAVED_SEARCHES),
            lambda changes: changes.saved_searches,
        )
        controller.watch_query(
            nodes.read_directories, self._set_directories, lambda changes: changes.directories
        )
        self._tag_query = controller.watch_query(
            lambda library: nodes.read_tags(library, self._photo_counts),
            self._set_tags,
            lambda changes: changes.vocabulary,
        )

    @property
    def collapsed_section_names(self) -> list[str]:
        expanded_keys = self._expanded_before_filter
        expanded_keys = self.tree.expanded_keys if expanded_keys is None else expanded_keys
        return [section.name for section in Section if section not in expanded_keys]

    def start_counting(self) -> None:
        """Start the queries that read the whole library, which start-up must not wait for."""
        if self._is_counting:
            return
        self._is_counting = True
        watch_query = partial(self._controller.watch_query, low_priority=True)
        watch_query(get_tag_counts, self._set_photo_counts, _affects_counts)
        watch_query(nodes.read_places, partial(self._set_section, Section.PLACES), _affects_counts)
        watch_query(
            nodes.count_unwritten_photos,
            lambda count: self._set_section(Section.LIBRARY, nodes.build_library_searches(count)),
            _affects_counts,
        )

    def _set_section(self, section: Section, tree_data: TreeData) -> None:
        previous_data = self._section_data.get(section)
        if previous_data is None or previous_data.nodes != tree_data.nodes:
            self._section_data[section] = tree_data
            self._update_tree()

    def _set_directories(self, tree_data: TreeData) -> None:
        """Show `tree_data`, and expand a new root if it is the only one."""
        roots, previous_data = tree_data.get_children(None), self._state.directory_tree
        if len(roots) == 1 and not (previous_data and roots[0].key in previous_data.nodes):
            self.tree.expanded_keys.add(roots[0].key)
        self._set_section(Section.DIRECTORIES, tree_data)

    def _set_photo_counts(self, photo_counts: dict[int, int]) -> None:
        if photo_counts != self._photo_counts:
            self._photo_counts = photo_counts
            self._tag_query.refresh(urgent=True)

    def _set_tags(self, tags: TagSnapshot) -> None:
        """Show `tags`, and expand each new built-in ancestor so that the user's tag is visible."""
        previous_keys = self._tags.own_tags.nodes if self._tags else {}
        self.tree.expanded_keys.update(
            key
            for key in tags.own_tags.nodes
            if isinstance(key, AncestorKey) and key not in previous_keys
        )
        self._tags = tags
        self._update_tree()

    def _update_unused_tags(self) -> None:
        if self._unused_tags_visible != self._state.unused_tags_visible:
            self._unused_tags_visible = self._state.unused_tags_visible
            self._update_tree()

    def _update_tree(self) -> None:
        filter_text, section_data = self.filter_edit.text().strip(), dict(self._section_data)
        if tags := self._tags:
            lists_all = filter_text or self._unused_tags_visible
            section_data[Section.OWN_TAGS] = tags.own_tags
            section_data[Section.BUILT_IN_TAGS] = (
                tags.built_in_tags if lists_all else tags.used_built_in_tags
            )
        sections = {}
        for section in Section:
            tree_data = section_data.get(section, TreeData())
            if filter_text:
                tree_data = tree_data.filter_by_text(filter_text)
                self.tree.expanded_keys.add(section)
                if len(tree_data.nodes) <= MAX_AUTO_EXPANDED_NODES:
                    self.tree.expanded_keys.update(tree_data.nodes)
            has_add_button = section in ADD_ACTION_IDS
            if tree_data.nodes or (has_add_button and not filter_text):
                tooltip = self._actions[ADD_ACTION_IDS[section]].toolTip() if has_add_button else ""
                heading = TreeNode(section, None, section.value, is_heading=True, add_label=tooltip)
                sections[heading] = tree_data
        self.tree.set_tree_data(SectionedTreeData(sections))
        self._sync_with_view()

    def _on_filter_changed(self, text: str) -> None:
        """Apply the filter. Clearing it collapses the branches that it expanded."""
        tree = self.tree
        if self._expanded_before_filter is None:
            self._expanded_before_filter = tree.expanded_keys
        tree.expanded_keys = set(self._expanded_before_filter)
        if not text.strip():
            self._expanded_before_filter = None
            for key in tree.selected_keys:
                tree.expanded_keys.update(tree.tree_data.get_ancestor_keys(key))
        self._update_tree()

    def _apply_node(self, key: Hashable) -> None:
        """Run the search `key`, or narrow the view by the directory, place or tag `key`."""
        state = self._state
        match key:
            case SearchKey():
                state.search_library(key.query, is_strict=True)
            case NamedFilter():
                state.set_view(replace(state.view, place=key))
            case str():
                state.filter_by_directory(key)
            case _:
                state.filter_by_tag(get_tag_id(key))

    def _move_tag(self, tag_id: int, parent_id: int | None) -> None:
        self._controller.submit_write(lambda library: move_tag(library, tag_id, parent_id))

    def _show_context_menu(self, position: QPoint) -> None:
        if node := self.tree.get_node_at(position):
            if not node.is_heading:
                self._apply_node(node.key)
            section = [*self.tree.tree_data.get_ancestor_keys(node.key), node.key][0]
            self._actions.show_context_menu(CONTEXT_MENUS[section], self.tree.viewport(), position)

    def _sync_with_view(self) -> None:
        """Select the view's nodes, and publish the data to the state."""
        view = self._state.view
        # "All photos" matches only if there is no other filter either.
        searches = {
            key: node.name
            for section in (Section.LIBRARY, Section.SAVED_SEARCHES)
            for key, node in self._section_data.get(section, TreeData()).nodes.items()
            if isinstance(key, SearchKey)
            and key.query == view.query
            and (view.is_strict if key.query else not view.is_filtered)
        }
        current_node = self.tree.current_node
        search_key = next(iter(searches), None)
        if (
            current_node
            and isinstance(current_node.key, SearchKey)
            and current_node.key in searches
        ):
            search_key = current_node.key
        ancestor_key = None if view.tag_id is None else AncestorKey(view.tag_id)
        self.tree.select_keys((search_key, view.directory, view.place, view.tag_id, ancestor_key))
        self._state.set_sidebar_data(
            directory_tree=self._section_data.get(Section.DIRECTORIES),
            vocabulary=self._tags.vocabulary if self._tags else None,
            search_name=searches[search_key] if search_key else None,
            saved_search_name=search_key.saved_name if search_key else None,
        )


def _affects_counts(changes: ChangeSet) -> bool:
    return bool(
        changes.photo_ids or changes.all_photos or changes.vocabulary or changes.directories
    )
