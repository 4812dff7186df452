"""Plans the names of the face regions that a file already has, so that they follow their tags."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from app.files.keywords.fields import REGION_FIELDS, Keyword, get_keyword_key, split_levels
from app.files.keywords.interpretation import CarrierKeywords
from app.files.keywords.snapshot import Snapshot
from app.files.regions.records import Region, get_regions
from app.usecases.xmp.keyword_tags import KeywordTagMap


class RegionNamePlan(NamedTuple):
    #: The new name by old name; "" for none. Covers all carriers, since a write may copy regions.
    new_names: Mapping[str, str] = {}
    #: The regions whose names an earlier write removed, and whose tags the photo has again.
    restored_regions: tuple[Region, ...] = ()
    #: The carrier's entry in `Snapshot.unnamed_regions` after the write.
    unnamed_regions: tuple[tuple[str, int, int], ...] = ()
    #: Whether the carrier's own regions change.
    is_needed: bool = False


def plan_region_names(
    tag_map: KeywordTagMap,
    snapshot: Snapshot,
    carriers: Mapping[str, CarrierKeywords],
    carrier: str,
    confirmed_ids: Collection[int],
) -> RegionNamePlan:
    """Plan the regions of `carrier` for a photo that has the tags `confirmed_ids`."""
    own_names = _get_region_keywords(carriers[carrier]) if carrier in carriers else {}
    keywords_by_name = {
        name: keywords
        for other in carriers.values()
        for name, keywords in _get_region_keywords(other).items()
    } | own_names
    if not (keywords_by_name or snapshot.unnamed_regions):
        return RegionNamePlan()
    exported_names = {
        tag_id: levels[-1]
        for tag_id in confirmed_ids
        if (levels := tag_map.get_export_levels(tag_id))
    }
    new_names, removed_ids = {}, {}
    for name, keywords in keywords_by_name.items():
        if not keywords or any(map(tag_map.is_invalid, keywords)):
            continue
        tag_ids = [item for path in keywords for item in tag_map.get_all_tag_ids(snapshot, path)]
        current_names = [exported_names[tag_id] for tag_id in tag_ids if tag_id in exported_names]
        if not current_names:
            new_names[name], removed_ids[name] = "", tag_ids[:1]
        elif get_keyword_key(split_levels(name)[-1:]) not in (
            get_keyword_key((current_name,)) for current_name in current_names
        ):
            new_names[name] = current_names[0]
    restored_regions, unnamed_regions = [], []
    for field, box, tag_id in snapshot.unnamed_regions.get(carrier, ()):
        if tag_id in exported_names:
            restored_regions.append(Region(field, exported_names[tag_id], box))
        else:
            unnamed_regions.append((field, box, tag_id))
    unnamed_regions += [
        (region.field, region.box, tag_id)
        for fields in snapshot.carriers.values()
        for region in get_regions(fields)
        if not region.written_box
        for tag_id in removed_ids.get(region.name, ())
    ]
    return RegionNamePlan(
        new_names=new_names,
        restored_regions=tuple(restored_regions),
        unnamed_regions=tuple(dict.fromkeys(unnamed_regions)),
        is_needed=bool(restored_regions or new_names.keys() & own_names),
    )


def _get_region_keywords(carrier: CarrierKeywords) -> dict[str, list[Keyword]]:
    return {
        name: keywords
        for field in REGION_FIELDS
        for name, keywords in carrier.values.get(field, {}).items()
    }
