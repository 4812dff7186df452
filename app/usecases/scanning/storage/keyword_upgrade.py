"""The first read of a file whose keywords a release stored without a snapshot.

That release stored the union of three XMP fields, IPTC and XPKeywords, once for the file and once
for its sidecars. Those two sets serve as the base of this one merge.
"""

from sqlalchemy import Connection

from app.catalog.assignments import file_keywords
from app.catalog.tags.name_resolver import DELETED, TagNameResolver, resolve_keyword
from app.files.keywords.fields import (
    EMBEDDED_CARRIER,
    HIERARCHICAL,
    PERSON_FIELDS,
    PRIMARY_FIELDS,
    SECONDARY_FIELDS,
    SUBJECT,
    TAGS_LIST,
    UNREADABLE_XMP,
    XP_KEYWORDS,
    Keyword,
    get_keyword_key,
    is_sidecar_carrier,
)
from app.files.keywords.interpretation import CarrierKeywords
from app.files.keywords.merge import KeywordChanges
from app.files.keywords.reading import KeywordReading


def reconcile_stored_keywords(
    connection: Connection,
    resolver: TagNameResolver,
    file_id: int,
    reading: KeywordReading,
    changes: KeywordChanges,
) -> set[tuple[int, int]]:
    """Delete the stored keywords that the file has lost, and correct `changes.added`.

    `changes` is the merge with an empty snapshot. Return the deleted (file id, tag id) pairs.
    """
    tree = resolver.tree
    stored = file_keywords.get_stored_tag_ids(connection, file_id)
    flat_names = _find_formerly_flat_keywords(changes)
    rejected_ids = file_keywords.get_rejected_tag_ids(connection, file_id) if flat_names else set()
    suppressed_keys, retained_ids, removed_ids = set(), set(), set()
    for keyword, flat_name in flat_names.items():
        # The user may have rejected, deleted or renamed the flat tag.
        flat_id = resolve_keyword(tree, (flat_name,))
        is_renamed = get_keyword_key((flat_name,)) in tree.former_names
        if flat_id is DELETED or flat_id in rejected_ids or (flat_id and is_renamed):
            suppressed_keys.add(get_keyword_key(keyword))
            retained_ids.add(flat_id)
        elif flat_id in stored.embedded | stored.sidecar:
            removed_ids.add(flat_id)
    current_ids: dict[bool, set[int | None]] = {False: set(), True: set()}
    for name in changes.keywords.keys() - set(changes.snapshot.orphaned):
        carrier = changes.keywords[name]
        keywords = [
            keyword
            for keyword in _get_trusted_keywords(carrier)
            if get_keyword_key(keyword) not in suppressed_keys
        ]
        if is_sidecar_carrier(name) and not reading.are_sidecars_changed:
            # The stored keywords may omit these on purpose, if the sidecar is another photo's.
            known_keys = set(map(get_keyword_key, carrier.get_keywords(HIERARCHICAL, TAGS_LIST)))
            known_keys |= {get_keyword_key(keyword) for keyword in keywords if len(keyword) == 1}
            if carrier.values.keys() & PRIMARY_FIELDS and not stored.sidecar:
                keywords = [item for item in keywords if get_keyword_key(item) not in known_keys]
        changes.added[name] = keywords
        current_ids[name != EMBEDDED_CARRIER].update(map(resolver.resolve_file_keyword, keywords))
    if UNREADABLE_XMP not in (reading.carriers[EMBEDDED_CARRIER] or ()):
        lost_ids = stored.embedded - current_ids[False]
        removed_ids |= lost_ids if reading.is_file_changed else lost_ids - stored.sidecar
    is_readable = None not in reading.carriers.values() and not reading.has_orphaned_sidecars
    if reading.are_sidecars_changed and is_readable and not reading.is_sidecar_deleted:
        removed_ids |= stored.sidecar - current_ids[True]
    added_ids = (current_ids[False] - stored.embedded) | (current_ids[True] - stored.sidecar)
    removed_tag_ids = {tag_id for tag_id in removed_ids - retained_ids - added_ids if tag_id}
    for name, keywords in changes.added.items():
        known_ids = removed_tag_ids | (
            stored.embedded if name == EMBEDDED_CARRIER else stored.sidecar
        )
        changes.added[name] = []
        for keyword in keywords:
            if (tag_id := resolver.resolve_file_keyword(keyword)) and tag_id in known_ids:
                changes.snapshot.tag_ids[get_keyword_key(keyword)] = tag_id
            else:
                changes.added[name].append(keyword)
    return file_keywords.remove_file_keywords(connection, file_id, removed_tag_ids, ())


def _get_trusted_keywords(carrier: CarrierKeywords) -> list[Keyword]:
    """Return the keywords of `carrier`, except those that only a secondary field has.

    The release did not update those fields, so they hold the keywords that it removed.
    """
    if not carrier.values.keys() & PRIMARY_FIELDS:
        return carrier.get_keywords()
    return carrier.get_keywords(*(name for name in carrier.values if name not in SECONDARY_FIELDS))


def _find_formerly_flat_keywords(changes: KeywordChanges) -> dict[Keyword, str]:
    """Return each Windows path and person's path, with the flat name that the release read."""
    carriers = changes.keywords.values()
    known_keys = {
        get_keyword_key(path)
        for carrier in carriers
        for name in (HIERARCHICAL, TAGS_LIST)
        for path in carrier.paths.get(name, {}).values()
    }
    return {
        keyword: value
        for carrier in carriers
        for name in (SUBJECT, XP_KEYWORDS, *PERSON_FIELDS)
        for value, keywords in carrier.values.get(name, {}).items()
        for keyword in keywords
        if len(keyword) > 1 and "|" not in value and get_keyword_key(keyword) not in known_keys
    }
