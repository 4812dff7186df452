"""The sidebar's nodes. The `read_*` functions run on pool threads.

A directory's key is its path, a tag's is its id, and a place's is its `NamedFilter`.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

from app.catalog.photos.queries import DirectoryNode
from app.catalog.tags.tree import TagTree
from app.gui.state.tree_data import TreeData, TreeNode
from app.gui.state.view_state import NamedFilter
from app.usecases.browsing.queries import get_directory_tree, get_tag_tree
from app.usecases.browsing.search import list_saved_searches
from app.usecases.library import Library
from engine.vocabulary import casefold_name
lazy from app.usecases.browsing.places import PlaceNode, get_place_tree
lazy from app.usecases.xmp.sync import get_unwritten_photo_ids


class Section(Enum):
    """In display order. The value is the heading, and window.ini stores the name."""

    LIBRARY = "Library"
    SAVED_SEARCHES = "Saved searches"
    DIRECTORIES = "Folders"
    PLACES = "Places"
    OWN_TAGS = "Your tags"
    BUILT_IN_TAGS = "Built-in tags"


@dataclass(frozen=True, slots=True)
class SearchKey:
    """`saved_name` is None for a built-in search."""

    query: str
    saved_name: str | None = None


@dataclass(frozen=True, slots=True)
class AncestorKey:
    """A built-in tag that is repeated among the user's tags, because it contains one of them."""

    tag_id: int


class TagSnapshot(NamedTuple):
    vocabulary: TagTree
    own_tags: TreeData
    built_in_tags: TreeData
    used_built_in_tags: TreeData


def get_tag_id(key: Hashable) -> int | None:
    """Return the id of the tag that `key` refers to, or None for another kind of node."""
    if isinstance(key, AncestorKey):
        return key.tag_id
    return key if isinstance(key, int) else None


def build_library_searches(unwritten_count: int | None) -> TreeData:
    return TreeData(
        (
            TreeNode(SearchKey(""), None, "All photos", icon_name="image"),
            TreeNode(SearchKey("is:untagged"), None, "Untagged", icon_name="circle-dashed"),
            TreeNode(SearchKey("is:duplicate"), None, "Near-duplicates", icon_name="copy"),
            TreeNode(SearchKey("is:burst"), None, "Bursts", icon_name="stack"),
            TreeNode(
                key=SearchKey("is:unwritten"),
                parent_key=None,
                name="Out of date on disk",
                count=unwritten_count,
                icon_name="floppy-disk",
                tooltip="Photos with changes that File > Write XMP has not written yet",
            ),
        )
    )


def count_unwritten_photos(library: Library) -> int:
    return len(get_unwritten_photo_ids(library))


def read_saved_searches(library: Library) -> TreeData:
    return TreeData(
        TreeNode(
            key=SearchKey(search.query, search.name),
            parent_key=None,
            name=search.name,
            icon_name="bookmark-simple",
            tooltip=search.query,
        )
        for search in list_saved_searches(library)
    )


def read_directories(library: Library) -> TreeData:
    def iter_nodes(directory: DirectoryNode, parent_path: str | None) -> Iterator[TreeNode]:
        is_offline_root = directory.offline and parent_path is None
        yield TreeNode(
            key=directory.path,
            parent_key=parent_path,
            name=f"{directory.name} (offline)" if is_offline_root else directory.name,
            count=directory.photo_count,
            icon_name="link-break" if is_offline_root else "folder",
            tooltip=directory.path,
            dimmed=directory.offline,
        )
        for child in directory.children:
            yield from iter_nodes(child, directory.path)

    return TreeData(node for root in get_directory_tree(library) for node in iter_nodes(root, None))


def read_places(library: Library) -> TreeData:
    def iter_nodes(places: Iterable[PlaceNode], parent_key: Hashable) -> Iterator[TreeNode]:
        for place in places:
            key = NamedFilter(place.name, place.query)
            yield TreeNode(key, parent_key, place.name, place.photo_count, icon_name="map-pin")
            yield from iter_nodes(place.children, key)

    return TreeData(iter_nodes(get_place_tree(library), None))


def read_tags(library: Library, photo_counts: Mapping[int, int]) -> TagSnapshot:
    vocabulary = get_tag_tree(library)
    all_tags = TreeData(
        TreeNode(
            key=tag.id,
            parent_key=tag.parent_id,
            name=tag.name,
            count=photo_counts.get(tag.id),
            icon_name="prohibit" if tag.never_suggest else "tag",
            tooltip=vocabulary.get_path(tag.id)
            + ("\nNever suggested" if tag.never_suggest else ""),
            dimmed=tag.id not in photo_counts,
            aliases=tuple(tag.synonyms),
        )
        for tag in sorted(vocabulary, key=lambda tag: casefold_name(tag.name))
    )
    # A built-in tag that the user moved under one of their own is listed there.
    own_ids = {tag.id for tag in vocabulary if not tag.built_in}
    own_ids |= {tag.id for tag in vocabulary if own_ids & vocabulary.ancestor_sets[tag.id]}
    used_ids = {
        tag.id
        for tag in vocabulary
        if tag.user_defined or tag.never_suggest or tag.id in photo_counts
    }

    def get_own_key(key: Hashable) -> Hashable:
        return AncestorKey(key) if isinstance(key, int) and key not in own_ids else key

    own_tags = TreeData(
        replace(node, key=get_own_key(node.key), parent_key=get_own_key(node.parent_key))
        for node in all_tags.filter_by_keys(own_ids).nodes.values()
    )
    built_in_tags = TreeData(node for key, node in all_tags.nodes.items() if key not in own_ids)
    used_tags = built_in_tags.filter_by_keys(used_ids - own_ids)
    return TagSnapshot(vocabulary, own_tags, built_in_tags, used_tags)
