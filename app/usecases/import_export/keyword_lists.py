"""Imports and exports the tag tree as a Lightroom keyword list."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from app.catalog.change_set import ChangeSet
from app.catalog.database.location import check_not_catalog
from app.catalog.settings import read_value, write_value
from app.catalog.tags.name_resolver import TagNameResolver
from app.catalog.tags.repository import load_tree
from app.catalog.tags.tree import InvalidTagNameError, TagTree
from app.files.formats.lightroom_keywords import (
    KeywordEntry,
    encode_keyword_list,
    read_keyword_list,
)
from app.usecases.library import Library
from engine.errors import TagwrightError
from engine.system.atomic_write import write_atomically
lazy from app.files.formats.output_validation import create_empty_export_error, validate_output_path

#: The format has no header, so an earlier export is recognized by its digest, under this key.
_DIGESTS_KEY = "keyword_list_digests"
_MAX_DIGEST_COUNT = 100


def import_keywords(library: Library, path: Path) -> ChangeSet:
    """Add the tags and synonyms of the Lightroom keyword list at `path`. Remove nothing."""
    check_not_catalog(path, library.catalog.path)
    entries = read_keyword_list(path)
    with library.edit(f"Import the keyword list {path.name}") as step:
        resolver = TagNameResolver(step.connection)
        for entry in entries:
            try:
                resolver.import_keyword_list_entry(entry.levels, entry.synonyms, entry.exported)
            except InvalidTagNameError as error:
                raise TagwrightError(f"{path}, line {entry.line_number}: {error}") from error
    message = f"Read {len(entries):,} keywords, of which {len(resolver.created_ids):,} were new."
    return replace(step.changes, messages=(message,))


def export_keywords(
    library: Library, path: Path, user_defined_only: bool = False, force: bool = False
) -> int:
    """Write a Lightroom keyword list to `path` and return its tag count.

    With `user_defined_only`, write only the user-defined tags and their ancestors. `force` is as in
    `export_tags`.
    """
    with library.catalog.read() as connection:
        tree, digests = load_tree(connection), read_value(connection, _DIGESTS_KEY, [])
    exported_ids = {
        tag_id
        for tag in tree
        if tag.user_defined or not user_defined_only
        for tag_id in (tag.id, *tree.get_ancestor_ids(tag.id))
    }
    content = encode_keyword_list(_iter_keyword_entries(tree, None, exported_ids))
    digest = hashlib.sha256(content).hexdigest()

    def is_earlier_export(existing_path: Path) -> bool:
        with existing_path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest() in (digest, *digests)

    try:
        validate_output_path(path, library.directories, is_earlier_export, force=force)
        if not content and not force and path.exists() and path.stat().st_size:
            raise create_empty_export_error(path)
        if digest not in digests:
            with library.catalog.write() as connection:
                write_value(connection, _DIGESTS_KEY, [*digests, digest][-_MAX_DIGEST_COUNT:])
        write_atomically(path, content)
    except OSError as error:
        raise TagwrightError(f"Cannot write {path}: {error.strerror}.") from error
    return len(exported_ids)


def _iter_keyword_entries(
    tree: TagTree, parent_id: int | None, tag_ids: set[int]
) -> Iterator[KeywordEntry]:
    """Yield the descendants of `parent_id` that are in `tag_ids`, in pre-order."""
    for tag in tree.get_children(parent_id):
        if tag.id in tag_ids:
            yield KeywordEntry(tree.get_levels(tag.id), list(tag.synonyms), tag.exported)
            yield from _iter_keyword_entries(tree, tag.id, tag_ids)
