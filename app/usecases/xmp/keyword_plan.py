"""Plans the keyword fields of a file from its snapshot and its photo's tags. Opens no file.

A scan has merged every outside edit into the catalog, so a keyword whose tag the photo lacks is
one that the user removed, here or in another program.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from app.catalog.assignments.keyword_snapshots import INCONSISTENT_DIGEST, DiskState
from app.files.keywords.field_update import build_fields
from app.files.keywords.fields import (
    CONFIRMED,
    EMBEDDED_CARRIER,
    PERSON_IN_IMAGE,
    PRIMARY_FIELDS,
    SECONDARY_FIELDS,
    SUBJECT,
    Fields,
    Keyword,
    get_keyword_key,
    is_sidecar_carrier,
    remove_duplicates,
)
from app.files.keywords.interpretation import CarrierKeywords, Suggestion
from app.files.keywords.snapshot import Snapshot
from app.usecases.xmp.keyword_tags import KeywordTagMap
from app.usecases.xmp.region_names import RegionNamePlan, plan_region_names


@dataclass(frozen=True, slots=True)
class TagSelection:
    """The tags to write for one photo."""

    confirmed_ids: Sequence[int]
    rejected_ids: Collection[int] = ()
    #: The scores by tag id. If None, suggestions written earlier stay until the user decides.
    suggestions: Mapping[int, float] | None = None
    suggestion_root: Keyword = ()


@dataclass(slots=True)
class KeywordPlan:
    """The new `fields` of one carrier, and their difference from the old ones."""

    fields: Fields
    keywords: list[Keyword]
    suggestions: list[Suggestion]
    #: By keyword key, for `keywords` and `suggestions`.
    tag_ids: dict[str, int]
    added: list[Keyword]
    suggested: list[Keyword]
    removed: list[Keyword]
    regions: RegionNamePlan
    #: Whether `fields` must be written. If not, they only fill fields that no program needs.
    is_needed: bool = False

    @property
    def changes_keywords(self) -> bool:
        return bool(self.added or self.suggested or self.removed)

    def mark_confirmed(self, other_suggestions: Iterable[Suggestion]) -> None:
        """List the keywords that would pass for copies of another carrier's suggestions."""
        keys = set(map(get_keyword_key, self.keywords))
        paths = [item.path for item in other_suggestions if get_keyword_key(item.path) in keys]
        if paths:
            self.fields[CONFIRMED] = ["|".join(path) for path in remove_duplicates(paths)]


class KeywordPlanner:
    """Plans the carriers of one file. `carriers` is the interpretation of `snapshot`."""

    def __init__(
        self, tag_map: KeywordTagMap, snapshot: Snapshot, carriers: Mapping[str, CarrierKeywords]
    ) -> None:
        self._tag_map, self._snapshot, self._carriers = tag_map, snapshot, carriers

    def plan_carrier(
        self, carrier: str, tags: TagSelection, required_fields: Collection[str] = (SUBJECT,)
    ) -> KeywordPlan:
        """Plan an update of `carrier`. Of its empty fields, only `required_fields` need a write."""
        old_fields = self._snapshot.carriers.get(carrier, {})
        old = self._carriers.get(carrier) or CarrierKeywords()
        old_keywords = old.get_keywords()
        keywords, tag_ids = self._select_keywords(old_keywords, tags.confirmed_ids)
        suggestions = []
        for suggestion, tag_id in self._select_suggestions(old, tags):
            if get_keyword_key(suggestion.path) not in tag_ids:
                suggestions.append(suggestion)
                if tag_id:
                    tag_ids.setdefault(get_keyword_key(suggestion.levels), tag_id)
        fields = build_fields(old_fields, old, keywords, suggestions)
        if people := self._select_people(old, keywords, tags.confirmed_ids):
            fields[PERSON_IN_IMAGE] = people
        old_suggested = [suggestion.path for suggestion in old.suggestions.values()]
        new_suggested = [suggestion.path for suggestion in suggestions]
        plan = KeywordPlan(
            fields=fields,
            keywords=keywords,
            suggestions=suggestions,
            tag_ids=tag_ids,
            added=_subtract(keywords, old_keywords),
            suggested=_subtract(new_suggested, old_suggested),
            removed=_subtract(old_keywords + old_suggested, keywords + new_suggested),
            regions=plan_region_names(
                self._tag_map, self._snapshot, self._carriers, carrier, tags.confirmed_ids
            ),
        )
        plan.is_needed = plan.changes_keywords or plan.regions.is_needed
        plan.is_needed = plan.is_needed or any(
            fields.get(name) != old_fields.get(name)
            for name in (*PRIMARY_FIELDS, *SECONDARY_FIELDS)
            if name in old_fields or name in required_fields
        )
        return plan

    def get_disk_state(self) -> DiskState:
        """Return the state of the file's sidecars or, if it has none, of the file itself."""
        snapshot, tag_map = self._snapshot, self._tag_map
        sidecars = list(filter(is_sidecar_carrier, snapshot.get_present_carriers()))
        names = [name for name in sidecars or [EMBEDDED_CARRIER] if name in self._carriers]
        carriers = [self._carriers[name] for name in names]
        keywords = [keyword for carrier in carriers for keyword in carrier.get_keywords()]
        suggested = [item.levels for carrier in carriers for item in carrier.suggestions.values()]
        tags = TagSelection(tag_map.get_first_tag_ids(snapshot, keywords))
        for name in names:
            plan = self.plan_carrier(name, tags)
            if plan.is_needed if sidecars else plan.changes_keywords:
                return DiskState(INCONSISTENT_DIGEST)
        suggested_ids = tag_map.get_first_tag_ids(snapshot, suggested)
        return DiskState(tag_map.compute_digest(tags.confirmed_ids), suggested_ids)

    def plan_redaction(self, carrier: str) -> KeywordPlan | None:
        """Plan `carrier` with only its own tags. Return None if it has no no-export name."""
        snapshot, tag_map = self._snapshot, self._tag_map
        old = self._carriers.get(carrier) or CarrierKeywords()
        tags = TagSelection(tag_map.get_first_tag_ids(snapshot, old.get_keywords()))
        plan = self.plan_carrier(carrier, tags, required_fields=())
        suggested_levels = {item.path: item.levels for item in old.suggestions.values()}
        removed = (suggested_levels.get(keyword, keyword) for keyword in plan.removed)
        has_private_name = any(
            not tag_map.tree[lineage_id].exported
            for tag_id in tag_map.get_first_tag_ids(snapshot, removed)
            for lineage_id in (tag_id, *tag_map.tree.get_ancestor_ids(tag_id))
        )
        return plan if has_private_name else None

    def _select_keywords(
        self, old_keywords: list[Keyword], confirmed_ids: Sequence[int]
    ) -> tuple[list[Keyword], dict[str, int]]:
        """Return the keywords that stay followed by the new ones, and their tag ids by key."""
        tag_map = self._tag_map
        expected_ids = dict.fromkeys(filter(tag_map.get_export_levels, confirmed_ids))
        keywords, tag_ids, retained_ids = [], {}, set()
        for keyword in old_keywords:
            current_ids = [
                tag_id
                for tag_id in tag_map.get_tag_ids(self._snapshot, keyword)
                if tag_id in expected_ids and tag_map.is_current_spelling(keyword, tag_id)
            ]
            if current_ids:
                tag_ids[get_keyword_key(keyword)] = current_ids[0]
                retained_ids.update(current_ids)
            if current_ids or tag_map.is_invalid(keyword):
                keywords.append(keyword)
        for tag_id in expected_ids:
            levels = tag_map.get_export_levels(tag_id)
            if tag_id not in retained_ids and (key := get_keyword_key(levels)) not in tag_ids:
                keywords.append(levels)
                tag_ids[key] = tag_id
        return keywords, tag_ids

    def _select_suggestions(
        self, old: CarrierKeywords, tags: TagSelection
    ) -> list[tuple[Suggestion, int | None]]:
        """Return the suggestions to write, each with its tag id if it has one."""
        tag_map = self._tag_map
        if tags.suggestions is not None:
            return [
                (Suggestion(tags.suggestion_root, levels, score), tag_id)
                for tag_id, score in tags.suggestions.items()
                if (levels := tag_map.get_export_levels(tag_id))
            ]
        selected: list[tuple[Suggestion, int | None]] = []
        for suggestion in old.suggestions.values():
            if old.is_partially_removed(suggestion.path) or tag_map.is_deleted(suggestion.levels):
                continue
            if not (tag_ids := tag_map.get_tag_ids(self._snapshot, suggestion.levels)):
                selected.append((suggestion, None))
                continue
            tag_id, levels = tag_ids[0], tag_map.get_export_levels(tag_ids[0])
            lineage_ids = {tag_id, *tag_map.tree.get_ancestor_ids(tag_id)}
            is_decided = tag_id in tags.confirmed_ids or lineage_ids.intersection(tags.rejected_ids)
            if levels and not is_decided:
                if tag_map.is_current_spelling(suggestion.levels, tag_id):
                    levels = suggestion.levels
                selected.append((Suggestion(suggestion.root, levels, suggestion.score), tag_id))
        return selected

    def _select_people(
        self, old: CarrierKeywords, keywords: list[Keyword], confirmed_ids: Sequence[int]
    ) -> list[str]:
        """Return the names of `PersonInImage` that stay, with those of renamed tags replaced."""
        names = []
        for name, people in old.values.get(PERSON_IN_IMAGE, {}).items():
            if len(_subtract(people, keywords)) < len(people):
                names.append(name)
                continue
            names += [
                levels[-1]
                for tag_id in self._tag_map.get_first_tag_ids(self._snapshot, people)
                if tag_id in confirmed_ids and (levels := self._tag_map.get_export_levels(tag_id))
            ]
        return list(dict.fromkeys(names))


def _subtract(keywords: list[Keyword], others: Iterable[Keyword]) -> list[Keyword]:
    other_keys = set(map(get_keyword_key, others)) if keywords else ()
    return [keyword for keyword in keywords if get_keyword_key(keyword) not in other_keys]
