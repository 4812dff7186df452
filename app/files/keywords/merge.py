"""The three-way merge: finds what other programs have changed since a snapshot.

A keyword that has left any field that held it was removed. One that has appeared in any field was
added. If both happened, it was added.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from app.files.keywords.fields import (
    EMBEDDED_CARRIER,
    NON_XMP_FIELDS,
    PRIMARY_FIELDS,
    UNREADABLE_XMP,
    WRITTEN_FIELDS,
    Fields,
    Keyword,
    get_keyword_key,
    is_sidecar_carrier,
)
from app.files.keywords.interpretation import CarrierKeywords, interpret_carriers
from app.files.keywords.snapshot import Snapshot, compute_checksum


class Removal(NamedTuple):
    """The keywords that left one field, and those that it still has."""

    removed: list[Keyword]
    remaining: list[Keyword]


@dataclass(slots=True)
class KeywordChanges:
    """`snapshot` is the next base, and `keywords` is the interpretation of its carriers."""

    snapshot: Snapshot
    keywords: dict[str, CarrierKeywords]
    #: By carrier.
    added: dict[str, list[Keyword]] = field(default_factory=dict)
    removals: list[Removal] = field(default_factory=list)


def merge_carriers(
    base: Snapshot,
    current: Mapping[str, Fields | None],
    orphaned_carriers: Collection[str] = (),
    scan_start_ms: int | None = None,
) -> KeywordChanges:
    """Compare the `current` fields of each existing carrier (None if unreadable) with `base`.

    A carrier that is missing, unreadable or among `orphaned_carriers` changes no keyword.
    `scan_start_ms` is a time before `current` was read.
    """
    may_precede_write = scan_start_ms is not None and scan_start_ms <= base.written_ms
    old_carriers, new_carriers = dict(base.carriers), dict(base.carriers)
    pending, orphaned = dict(base.pending), {*base.orphaned, *orphaned_carriers}
    for name, fields in current.items():
        if fields is None:
            continue
        if UNREADABLE_XMP in fields:
            fields = _restore_xmp_fields(fields, base.carriers.get(name, {}))
        if may_precede_write and base.replaced.get(name) == compute_checksum(fields):
            continue
        if name in pending and _is_result_of(fields, pending[name], base.carriers.get(name)):
            unmanaged = {key: values for key, values in fields.items() if key not in WRITTEN_FIELDS}
            old_carriers[name] = pending.pop(name) | unmanaged
            orphaned.discard(name)
        elif name in orphaned_carriers or (name not in base.carriers and _is_copy(fields, base)):
            old_carriers[name] = fields
        new_carriers[name] = fields
    absent = new_carriers.keys() - current.keys() - {EMBEDDED_CARRIER}
    if may_precede_write:
        absent -= base.replaced.keys() - set(base.absent)
    snapshot = replace(
        base,
        carriers=new_carriers,
        absent=sorted(absent),
        orphaned=sorted(orphaned),
        pending=pending,
    )
    changes = KeywordChanges(snapshot, _interpret_apart(new_carriers, orphaned))
    if old_carriers != new_carriers:
        old_keywords = _interpret_apart(old_carriers, orphaned)
        _find_additions(old_keywords, old_carriers, changes)
        # A sidecar that was absent may be a new one, which never had the old one's keywords.
        ignored = {*orphaned, *base.absent}
        _find_removals(
            {name: old_keywords[name] for name in old_keywords.keys() - ignored}, changes
        )
    return changes


def _interpret_apart(
    carriers: dict[str, Fields], orphaned: Collection[str]
) -> dict[str, CarrierKeywords]:
    """Interpret `carriers`, without letting the `orphaned` ones affect the others."""
    if not orphaned:
        return interpret_carriers(carriers)
    own_carriers = {name: fields for name, fields in carriers.items() if name not in orphaned}
    return interpret_carriers(carriers) | interpret_carriers(own_carriers)


def _find_additions(
    old_keywords: dict[str, CarrierKeywords],
    old_carriers: dict[str, Fields],
    changes: KeywordChanges,
) -> None:
    snapshot = changes.snapshot
    introduced_keys = set(snapshot.introduced)
    for carrier, new in changes.keywords.items():
        old = old_keywords.get(carrier, CarrierKeywords())
        old_fields = old_carriers.get(carrier, {})
        added = changes.added[carrier] = []
        for name, new_values in new.values.items():
            old_values = set(old_fields.get(name, ()))
            ignored_keys = (
                set(map(get_keyword_key, old.get_keywords(name))) if old_values else set()
            )
            # A program that creates a sidecar, or one of its fields, copies Tagwright's write.
            if not old_values and is_sidecar_carrier(carrier):
                ignored_keys = introduced_keys
            added += [
                keyword
                for value, keywords in new_values.items()
                if value not in old_values
                for keyword in keywords
                if get_keyword_key(keyword) not in ignored_keys
            ]


def _find_removals(old_keywords: dict[str, CarrierKeywords], changes: KeywordChanges) -> None:
    snapshot = changes.snapshot
    for carrier, old in old_keywords.items():
        new, fields = changes.keywords[carrier], snapshot.carriers[carrier]
        for name, values in old.values.items():
            # Many editors drop the IPTC or EXIF block whole, and keep the XMP keywords.
            if name in NON_XMP_FIELDS and name not in fields and fields.keys() & PRIMARY_FIELDS:
                continue
            removed_values = values.keys() - fields.get(name, ())
            removed = [keyword for value in removed_values for keyword in values[value]]
            _add_removal(changes, removed, new.get_keywords(name))
    # A flat keyword also goes when another program gives it a parent.
    _add_removal(
        changes,
        [keyword for old in old_keywords.values() for keyword in old.get_keywords()],
        [keyword for new in changes.keywords.values() for keyword in new.get_keywords()],
    )
    removed_keys = {
        get_keyword_key(keyword) for removal in changes.removals for keyword in removal.removed
    }
    snapshot.introduced = [key for key in snapshot.introduced if key not in removed_keys]


def _add_removal(changes: KeywordChanges, removed: list[Keyword], remaining: list[Keyword]) -> None:
    if removed:
        remaining_keys = set(map(get_keyword_key, remaining))
        if removed := [item for item in removed if get_keyword_key(item) not in remaining_keys]:
            changes.removals.append(Removal(removed, remaining))


def _restore_xmp_fields(fields: Fields, base_fields: Fields) -> Fields:
    """Return the readable `fields`, and the XMP fields of `base_fields`."""
    return {name: values for name, values in base_fields.items() if name not in NON_XMP_FIELDS} | {
        name: values for name, values in fields.items() if name in NON_XMP_FIELDS
    }


def _is_copy(fields: Fields, base: Snapshot) -> bool:
    """Return whether `fields` are those of one of the photo's sidecars, under another name."""
    return any(
        is_sidecar_carrier(name) and fields == other and name not in base.orphaned
        for name, other in base.carriers.items()
    )


def _is_result_of(fields: Fields, written: Fields, previous: Fields | None) -> bool:
    """Return whether `fields` are closer to the interrupted write `written` than to `previous`."""

    def get_items(source: Fields) -> set[tuple[str, str]]:
        return {(name, value) for name in WRITTEN_FIELDS for value in source.get(name, ())}

    items = get_items(fields)
    if items == get_items(written):
        return True
    return len(items ^ get_items(written)) < len(items ^ get_items(previous or {}))
