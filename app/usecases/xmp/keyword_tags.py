"""Maps the keywords in files to tags, and tags to the keywords that a write gives them."""

from collections.abc import Iterable
from functools import cache, cached_property, partial

from app.catalog.assignments.keyword_snapshots import compute_tag_digest
from app.catalog.tags.name_resolver import (
    DELETED,
    get_successor_ids,
    normalize_keyword,
    resolve_keyword,
)
from app.catalog.tags.tree import TagTree
from app.files.keywords.fields import Keyword, get_keyword_key, split_levels
from app.files.keywords.snapshot import Snapshot


class KeywordTagMap:
    """Cached lookups in `tree`, which must not change."""

    def __init__(self, tree: TagTree) -> None:
        self.tree = tree
        self.is_current_spelling = cache(self._check_spelling)
        self._compute_digest = cache(compute_tag_digest)
        self._resolve_keyword = cache(partial(resolve_keyword, tree))

    def get_export_levels(self, tag_id: int) -> Keyword:
        """Return the tag's path without its no-export levels; () if it is not for export itself."""
        return split_levels(self._exported_paths.get(tag_id, ""))

    def get_tag_ids(self, snapshot: Snapshot, keyword: Keyword) -> list[int]:
        """Return the tag that `keyword` was read or written as, then the one that it names now."""
        return [tag_id for tag_id in self.get_all_tag_ids(snapshot, keyword) if tag_id in self.tree]

    def get_all_tag_ids(self, snapshot: Snapshot, keyword: Keyword) -> list[int]:
        """As `get_tag_ids`, including a tag that has since been deleted or merged."""
        tag_ids = snapshot.tag_ids.get(get_keyword_key(keyword)), self._resolve_keyword(keyword)
        return [tag_id for tag_id in tag_ids if isinstance(tag_id, int)]

    def get_first_tag_ids(self, snapshot: Snapshot, keywords: Iterable[Keyword]) -> list[int]:
        return [tag_id for item in keywords for tag_id in self.get_tag_ids(snapshot, item)[:1]]

    def is_deleted(self, keyword: Keyword) -> bool:
        return self._resolve_keyword(keyword) is DELETED

    def is_invalid(self, keyword: Keyword) -> bool:
        """Return whether `keyword` cannot be a tag, for example because it is too long."""
        return self._resolve_keyword(keyword) is None and not normalize_keyword(keyword)

    def compute_digest(self, tag_ids: Iterable[int]) -> int:
        """Return the `DiskState.tag_digest` of a file that has `tag_ids`."""
        return sum(
            {self._compute_digest(self._exported_paths.get(tag_id, "")) for tag_id in tag_ids}
        )

    @cached_property
    def _exported_paths(self) -> dict[int, str]:
        return self.tree.get_exported_paths()

    def _check_spelling(self, keyword: Keyword, tag_id: int) -> bool:
        """Return whether `keyword` may stand for the tag: it has no former or no-export name."""
        tree = self.tree
        if get_keyword_key(keyword) == get_keyword_key(self.get_export_levels(tag_id)):
            return True
        if self._resolve_keyword(keyword) != tag_id:
            return False
        if not tree.find_by_levels(keyword) and get_successor_ids(tree, keyword):
            return False
        private_keys = {
            get_keyword_key((tree[ancestor_id].name,))
            for ancestor_id in tree.get_ancestor_ids(tag_id)
            if not tree[ancestor_id].exported
        }
        return private_keys.isdisjoint(get_keyword_key((level,)) for level in keyword[:-1])
