"""The data behind the sidebar's tree of searches, directories, places and tags."""

from collections import ChainMap, defaultdict
from collections.abc import Hashable, Iterable, Mapping, MutableMapping
from dataclasses import dataclass
from typing import override

from engine.vocabulary import casefold_name


@dataclass(frozen=True, slots=True)
class TreeNode:
    """`parent_key` is None for a top-level node. The text filter also matches `aliases`."""

    key: Hashable
    parent_key: Hashable | None
    name: str
    count: int | None = None
    icon_name: str | None = None
    tooltip: str = ""
    dimmed: bool = False
    aliases: tuple[str, ...] = ()
    is_heading: bool = False
    #: The tooltip of a heading's plus button, or "" for no button.
    add_label: str = ""


class TreeData:
    """Nodes indexed by key and by parent key. Siblings keep their input order."""

    def __init__(self, nodes: Iterable[TreeNode] = ()) -> None:
        self.nodes: MutableMapping[Hashable, TreeNode] = {node.key: node for node in nodes}
        self._children_by_key: dict[Hashable | None, list[TreeNode]] = defaultdict(list)
        for node in self.nodes.values():
            self._children_by_key[node.parent_key].append(node)

    def get_children(self, key: Hashable | None) -> list[TreeNode]:
        """Return the children of `key`, or the top-level nodes if it is None."""
        return self._children_by_key.get(key, [])

    def get_ancestor_keys(self, key: Hashable) -> list[Hashable]:
        """Return the keys from the top level down to the parent of `key`."""
        parent_key = self.nodes[key].parent_key
        return [] if parent_key is None else [*self.get_ancestor_keys(parent_key), parent_key]

    def filter_by_keys(self, keys: Iterable[Hashable]) -> TreeData:
        """Return a tree of only `keys` and their ancestors."""
        retained_keys: set[Hashable] = set()
        key: Hashable | None
        for key in keys:
            while key is not None and key not in retained_keys:
                retained_keys.add(key)
                key = self.nodes[key].parent_key
        return TreeData(node for node in self.nodes.values() if node.key in retained_keys)

    def filter_by_text(self, text: str) -> TreeData:
        """Return a tree of the nodes whose name or alias contains `text`, and their ancestors."""
        substring = casefold_name(text)
        return self.filter_by_keys(
            node.key
            for node in self.nodes.values()
            if any(substring in casefold_name(name) for name in (node.name, *node.aliases))
        )


class SectionedTreeData(TreeData):
    """Several trees with disjoint keys, each under a heading. Construction copies no node."""

    def __init__(self, trees_by_heading: Mapping[TreeNode, TreeData]) -> None:
        super().__init__(trees_by_heading)
        self._trees = {heading.key: tree for heading, tree in trees_by_heading.items()}
        self.nodes = ChainMap(self.nodes, *(tree.nodes for tree in self._trees.values()))

    @override
    def get_children(self, key: Hashable | None) -> list[TreeNode]:
        if key is None:
            return super().get_children(None)
        if key in self._trees:
            return self._trees[key].get_children(None)
        return self._trees[self._find_heading_key(key)].get_children(key)

    @override
    def get_ancestor_keys(self, key: Hashable) -> list[Hashable]:
        if key in self._trees:
            return []
        heading_key = self._find_heading_key(key)
        return [heading_key, *self._trees[heading_key].get_ancestor_keys(key)]

    def _find_heading_key(self, key: Hashable) -> Hashable:
        return next(heading_key for heading_key, tree in self._trees.items() if key in tree.nodes)
