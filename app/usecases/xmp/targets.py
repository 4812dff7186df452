"""Decides which files a photo's XMP goes to, and builds the request for each."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from app.descriptive import CARRIERS, CarrierValues
from app.files.embedding.photo_file import supports_embedding
from app.files.keywords.fields import EMBEDDED_CARRIER, LONG_CARRIER, SUBJECT
from app.files.regions.name_edit import RegionNameEdit
from app.files.xmp.descriptive_edit import DescriptiveEdit, find_outdated_fields, get_stated_values
from app.files.xmp.sidecar_paths import SidecarIndex, get_carrier_names, is_sidecar
from app.files.xmp.write_records import PacketEdit, WriteRequest
from app.usecases.people.region_plan import plan_face_edit
from app.usecases.xmp.file_state import FileState
from app.usecases.xmp.keyword_plan import KeywordPlan
from app.usecases.xmp.options import XmpOptions
from engine.decoding.file_types import is_media_file, is_raw
from engine.system.temporary_files import remove_stale_temporary_files


@dataclass(frozen=True, slots=True)
class Target:
    """One carrier of a file. `request` is None if its snapshot shows that it is up to date."""

    state: FileState
    carrier: str
    path: str
    plan: KeywordPlan
    request: WriteRequest | None


def _plan_descriptive_edit(state: FileState, carrier: str, is_new: bool) -> PacketEdit | None:
    xmp_values = _get_base_values(state, carrier) or {}
    inherited_values = xmp_values
    if carrier == EMBEDDED_CARRIER:
        stated_fields = {key.partition("/")[0] for key in xmp_values}
        inherited_values = xmp_values | {
            key: value
            for key, value in state.base_values.get("header", {}).items()
            if key.partition("/")[0] not in stated_fields
        }
    values, written_time = dict(state.values), state.snapshot.written_time
    if written_time and get_stated_values(xmp_values, "taken")[:1] == [written_time]:
        # The decision that this date was written for may have been undone.
        values.setdefault("taken", state.row.capture_time)
    if is_new:
        return DescriptiveEdit(values, tuple(values))
    fields = tuple(find_outdated_fields(inherited_values, values))
    # Only a rating has a value that overrides the one in EXIF with none.
    forced_fields = ("rating",) if carrier == EMBEDDED_CARRIER and "rating" in fields else ()
    return DescriptiveEdit(values, fields, forced_fields) if fields else None


#: Each returns the edit that `carrier` needs beside its keywords, or None if it needs none. With
#: `is_new`, the edit is for a new sidecar, which starts as a copy of `carrier` and the photo.
_EDIT_PLANNERS: tuple[Callable[[FileState, str, bool], PacketEdit | None], ...] = (
    _plan_descriptive_edit,
    plan_face_edit,
)


class TargetSelector:
    """Selects targets. Call it for files in path order, so that each directory is listed once."""

    def __init__(self, options: XmpOptions) -> None:
        #: The sidecars that several photos read, and that a write would otherwise have changed.
        self.outdated_shared_paths: set[str] = set()
        #: Of those that contain a no-export name, the paths of the photos by sidecar path.
        self.private_shared_paths: dict[str, list[str]] = {}
        self._options, self._required_fields = options, options.get_required_fields()
        self._get_sidecar_index = lru_cache(maxsize=1)(self._build_sidecar_index)

    def select_embedded_target(self, state: FileState) -> Target | None:
        """Return the photo itself as a target, if the options and its format allow that."""
        path = state.row.path
        if not (self._options.embed and supports_embedding(path)):
            return None
        plan = state.planner.plan_carrier(EMBEDDED_CARRIER, state.tags, required_fields=())
        # Only opening a photo shows whether Adobe's toolkit sees the keywords that it has.
        return self._build_update(
            state, EMBEDDED_CARRIER, path, plan, must_open=bool(plan.keywords)
        )

    def iter_sidecar_targets(self, state: FileState, may_create: bool) -> Iterator[Target]:
        """Yield the file's own sidecars and, if `may_create`, a new one where it is needed."""
        directory, photo_name = os.path.split(state.row.path)
        index = self._get_sidecar_index(directory)
        existing = get_carrier_names(index.get_sidecars(photo_name), photo_name)
        target_names = index.get_write_targets(photo_name, self._options.naming)
        for name in existing.keys() - target_names:
            path = str(Path(directory, name))
            if state.planner.plan_redaction(existing[name]):
                self.private_shared_paths[path] = [
                    str(Path(directory, owner)) for owner in index.get_owners(name)
                ]
            elif state.planner.plan_carrier(existing[name], state.tags).changes_keywords:
                self.outdated_shared_paths.add(path)
        for name in target_names:
            path = os.path.join(directory, name)  # noqa: PTH118 (several times faster than Path)
            if name in existing:
                plan = state.planner.plan_carrier(existing[name], state.tags, self._required_fields)
                is_orphaned = existing[name] in state.snapshot.orphaned
                yield self._build_update(state, existing[name], path, plan, must_open=is_orphaned)
            elif may_create:
                carrier = get_carrier_names([name], photo_name)[name]
                yield self._build_creation(state, carrier, path, existing)

    def iter_redaction_targets(self, state: FileState) -> Iterator[Target]:
        """Yield the file's sidecars among `private_shared_paths`, without their no-export names."""
        directory, photo_name = os.path.split(state.row.path)
        sidecar_names = self._get_sidecar_index(directory).get_sidecars(photo_name)
        for name, carrier in get_carrier_names(sidecar_names, photo_name).items():
            path = str(Path(directory, name))
            if path in self.private_shared_paths and (
                plan := state.planner.plan_redaction(carrier)
            ):
                yield self._build_update(state, carrier, path, plan, is_shared=True)

    def _build_update(
        self,
        state: FileState,
        carrier: str,
        path: str,
        plan: KeywordPlan,
        *,
        must_open: bool = False,
        is_shared: bool = False,
    ) -> Target:
        edits = [] if is_shared else _plan_edits(state, carrier, is_new=False)
        if not (plan.is_needed or edits or must_open):
            return Target(state, carrier, path, plan, None)
        _mark_confirmed(state, carrier, plan)
        request = WriteRequest(
            path=path,
            photo_path=state.row.path,
            base_fields=state.snapshot.carriers.get(carrier, {}),
            base_values=_get_base_values(state, carrier),
            fields=plan.fields if plan.is_needed else None,
            removed=plan.removed,
            edits=edits + _build_region_edits(plan),
        )
        return Target(state, carrier, path, plan, request)

    def _build_creation(
        self, state: FileState, carrier: str, path: str, existing: dict[str, str]
    ) -> Target:
        """Plan a new sidecar, unless it would only repeat the photo's own metadata."""
        planner, snapshot = state.planner, state.snapshot
        plan = planner.plan_carrier(EMBEDDED_CARRIER, state.tags)
        embedded_fields = snapshot.carriers.get(EMBEDDED_CARRIER, {})
        lacks_field = any(
            name != SUBJECT and name in plan.fields and name not in embedded_fields
            for name in self._required_fields
        )
        if not (
            plan.changes_keywords or lacks_field or _plan_edits(state, EMBEDDED_CARRIER, False)
        ):
            return Target(state, carrier, path, plan, None)
        seeds = {
            name: source
            for name, source in existing.items()
            if source in snapshot.carriers and source not in snapshot.orphaned
        }
        source = next(iter(seeds.values()), EMBEDDED_CARRIER)
        if seeds:
            plan = planner.plan_carrier(source, state.tags)
        _mark_confirmed(state, carrier, plan)
        request = WriteRequest(
            path=path,
            photo_path=state.row.path,
            base_fields=None,
            base_values=None,
            fields=plan.fields,
            edits=_plan_edits(state, source, is_new=True) + _build_region_edits(plan),
            seed_paths=[str(Path(path).with_name(name)) for name in seeds],
        )
        return Target(state, carrier, path, plan, request)

    def _build_sidecar_index(self, directory: str) -> SidecarIndex:
        try:
            names = os.listdir(directory)  # noqa: PTH208 (only names are needed)
            if not self._options.dry_run:
                remove_stale_temporary_files(Path(directory))
        except OSError:  # Each write will also fail, and report the error.
            names = []
        return SidecarIndex(filter(is_media_file, names), filter(is_sidecar, names), is_raw)


def _plan_edits(state: FileState, carrier: str, is_new: bool) -> list[PacketEdit]:
    return [edit for plan_edit in _EDIT_PLANNERS if (edit := plan_edit(state, carrier, is_new))]


def _build_region_edits(plan: KeywordPlan) -> list[PacketEdit]:
    """Return the edit of the regions' names. It comes last, so that it covers copied regions."""
    new_names, restored_regions = plan.regions.new_names, plan.regions.restored_regions
    return [RegionNameEdit(new_names, restored_regions)] if new_names or restored_regions else []


def _get_base_values(state: FileState, carrier: str) -> CarrierValues | None:
    """Return None for a second sidecar of one kind, whose values no scan stores."""
    return state.base_values.get(carrier, {}) if carrier in CARRIERS else None


def _mark_confirmed(state: FileState, carrier: str, plan: KeywordPlan) -> None:
    if carrier.startswith(LONG_CARRIER):
        others = (other for name, other in state.carriers.items() if name != carrier)
        plan.mark_confirmed(item for other in others for item in other.suggestions.values())
