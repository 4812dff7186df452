"""Applies other programs' keyword edits to the catalog, as a scan finds them."""

from collections.abc import Collection, Iterable

from sqlalchemy import Connection

from app.catalog.assignments import file_keywords, keyword_snapshots
from app.catalog.assignments.file_keywords import FileKeyword
from app.catalog.tags.name_resolver import TagNameResolver
from app.descriptive import FileValues
from app.files.keywords.fields import (
    EMBEDDED_CARRIER,
    Keyword,
    get_keyword_key,
    is_sidecar_carrier,
)
from app.files.keywords.merge import KeywordChanges, merge_carriers
from app.files.keywords.reading import KeywordReading
from app.files.keywords.snapshot import Snapshot
from app.usecases.scanning.storage.keyword_upgrade import reconcile_stored_keywords
from app.usecases.xmp.keyword_plan import KeywordPlanner
from app.usecases.xmp.keyword_tags import KeywordTagMap


class KeywordMerger:
    """Merges the files of one write transaction. Nothing is complete until `flush`.

    `existing_ids` are the files that may have a snapshot. `scan_start_ms` precedes every read.
    """

    def __init__(
        self,
        connection: Connection,
        resolver: TagNameResolver,
        existing_ids: Collection[int],
        scan_start_ms: int,
    ) -> None:
        self._connection, self._resolver, self._scan_start_ms = connection, resolver, scan_start_ms
        self._existing_ids = set(existing_ids)
        self._stored = keyword_snapshots.get_snapshots(connection, existing_ids)
        # The photos of one shoot tend to have the same keywords.
        self._first_reads: dict[str, tuple[KeywordChanges, str]] = {}
        self._snapshots: dict[int, str] = {}
        self._changes_by_snapshot: dict[str, KeywordChanges] = {}
        self._added: list[FileKeyword] = []
        self._edited_pairs: set[tuple[int, int]] = set()

    def pop_completed_values(self, file_id: int, values: FileValues) -> FileValues:
        """Return those of `values` that an unrecorded write put there. Call before `merge_file`."""
        stored_json = self._stored.get(file_id)
        if not stored_json or "pending_values" not in stored_json:
            return {}
        snapshot = Snapshot.from_json(stored_json)
        completed = {
            carrier: snapshot.pending_values.pop(carrier)
            for carrier in values
            if snapshot.pending_values.get(carrier) == values[carrier]
        }
        self._stored[file_id] = snapshot.to_json()
        keyword_snapshots.store_snapshots(self._connection, {file_id: snapshot.to_json()})
        return completed

    def merge_file(self, file_id: int, reading: KeywordReading) -> None:
        if file_id not in self._stored and reading.carriers == {EMBEDDED_CARRIER: {}}:
            return
        if file_id in self._stored or reading.has_orphaned_sidecars:
            if (changes := self._merge_with_stored(file_id, reading)) is None:
                return
            snapshot_json = self._serialize_snapshot(changes)
        else:
            if (cache_key := repr(reading.carriers)) not in self._first_reads:
                changes = merge_carriers(Snapshot(), reading.carriers)
                self._first_reads[cache_key] = changes, self._serialize_snapshot(changes)
            changes, snapshot_json = self._first_reads[cache_key]
        for carrier, keywords in changes.added.items():
            self._added += [
                FileKeyword(file_id, keyword, in_sidecar=carrier != EMBEDDED_CARRIER)
                for keyword in keywords
            ]
        if snapshot_json != self._stored.get(file_id):
            self._snapshots[file_id] = snapshot_json
            self._changes_by_snapshot[snapshot_json] = changes
        if reading.are_sidecars_changed and not reading.has_orphaned_sidecars:
            self._restore_suggestions(file_id, changes)

    def flush(self) -> None:
        connection, resolver = self._connection, self._resolver
        self._edited_pairs.update(
            (keyword.file_id, tag_id)
            for keyword in self._added
            if keyword.file_id in self._existing_ids
            and (tag_id := resolver.resolve_file_keyword(keyword.levels))
        )
        file_keywords.add_file_keywords(connection, resolver, self._added)
        file_keywords.purge_journal_entries(connection, self._edited_pairs)
        tag_map = KeywordTagMap(resolver.tree)
        states = {
            snapshot_json: KeywordPlanner(
                tag_map, changes.snapshot, changes.keywords
            ).get_disk_state()
            for snapshot_json, changes in self._changes_by_snapshot.items()
        }
        keyword_snapshots.store_snapshots(connection, self._snapshots)
        keyword_snapshots.store_disk_states(
            connection, {file_id: states[text] for file_id, text in self._snapshots.items()}
        )

    def _merge_with_stored(self, file_id: int, reading: KeywordReading) -> KeywordChanges | None:
        """Apply the removals. Return None if the file is as its snapshot has it."""
        stored_json = self._stored.get(file_id, "{}")
        base = Snapshot.from_json(stored_json)
        is_unchanged = base.get_present_carriers() == reading.carriers and not base.pending
        if is_unchanged and not reading.has_orphaned_sidecars:
            return None
        orphaned = filter(is_sidecar_carrier, reading.carriers)
        changes = merge_carriers(
            base,
            reading.carriers,
            list(orphaned) if reading.has_orphaned_sidecars else (),
            self._scan_start_ms,
        )
        if stored_json is None:
            self._edited_pairs |= reconcile_stored_keywords(
                self._connection, self._resolver, file_id, reading, changes
            )
            return changes

        if changes.removals:
            tag_map = KeywordTagMap(self._resolver.tree)

            def get_tag_ids(keywords: Iterable[Keyword]) -> set[int]:
                return {
                    tag_id for item in keywords for tag_id in tag_map.get_all_tag_ids(base, item)
                }

            tag_ids = set[int]().union(
                *(get_tag_ids(removed) - get_tag_ids(rest) for removed, rest in changes.removals)
            )
            keywords = [keyword for removal in changes.removals for keyword in removal.removed]
            self._edited_pairs |= file_keywords.remove_file_keywords(
                self._connection, file_id, tag_ids, keywords
            )
        return changes

    def _serialize_snapshot(self, changes: KeywordChanges) -> str:
        """Record the tag of each added keyword, drop those of the keywords that are gone."""
        snapshot = changes.snapshot
        keys: set[str] = set()
        for carrier in changes.keywords.values():
            keys.update(map(get_keyword_key, carrier.get_keywords()))
            keys.update(get_keyword_key(item.levels) for item in carrier.suggestions.values())
        if not snapshot.pending:
            snapshot.tag_ids = {
                key: value for key, value in snapshot.tag_ids.items() if key in keys
            }
            snapshot.introduced = [key for key in snapshot.introduced if key in keys]
        snapshot.tag_ids = snapshot.tag_ids | {
            get_keyword_key(keyword): tag_id
            for keywords in changes.added.values()
            for keyword in keywords
            if (tag_id := self._resolver.resolve_file_keyword(keyword))
        }
        return snapshot.to_json()

    def _restore_suggestions(self, file_id: int, changes: KeywordChanges) -> None:
        scores = {
            suggestion.levels: suggestion.score
            for name, carrier in changes.keywords.items()
            if name not in changes.snapshot.orphaned and name not in changes.snapshot.absent
            for suggestion in carrier.suggestions.values()
            # This catalog wrote the others, and may have deleted them since.
            if get_keyword_key(suggestion.levels) not in changes.snapshot.tag_ids
        }
        file_keywords.restore_suggestions(self._connection, self._resolver, file_id, scores)
