"""Writes the catalog's tags and descriptive values to sidecars or, on request, into the photos."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import batched
from pathlib import Path

from app.catalog.assignments.keyword_snapshots import invalidate_file_states
from app.catalog.change_set import ChangeSet
from app.catalog.photos.file_queries import get_file_rows, get_photo_ids_in_path_order
from app.catalog.photos.queries import get_photo_ids_by_path
from app.files.xmp.write_records import WriteFailure, Written
from app.usecases.job import Job
from app.usecases.library import Library
from app.usecases.scanning.scanner import scan_library
from app.usecases.xmp import recording
from app.usecases.xmp.execution import execute_targets
from app.usecases.xmp.file_state import FileState, FileStateLoader
from app.usecases.xmp.options import XmpOptions
from app.usecases.xmp.recording import Outcome
from app.usecases.xmp.summary import FileChange, XmpSummary
from app.usecases.xmp.targets import Target, TargetSelector
from engine.events import Notice, Phase, Progress
from engine.system.process_pool import ProcessPool, get_usable_core_count

_BATCH_SIZE = 2000
_MAX_WRITER_COUNT = 6


def write_xmp(
    library: Library, photo_ids: Sequence[int] | None = None, options: XmpOptions | None = None
) -> Job[XmpSummary]:
    """Write XMP for `photo_ids`, or for all photos if None. Report a failed file and continue."""
    options = options or XmpOptions()
    with ProcessPool(min(get_usable_core_count(), _MAX_WRITER_COUNT)) as pool:
        writer = _Writer(library, pool, options)
        # Scan first. Otherwise another program's edit would be reverted, and a file that replaced
        # another under the same name would receive its tags.
        yield from _scan_photos(library, photo_ids)
        if conflicting_ids := (yield from writer.write_photos(photo_ids, may_retry=True)):
            yield from _scan_photos(library, conflicting_ids)
            yield from writer.write_photos(conflicting_ids, may_retry=False)
    if writer.embedded_ids:
        # Store the new sizes and times, so that the next scan does not report these as changed.
        yield from _scan_photos(library, sorted(writer.embedded_ids))
    return writer.summary


def _scan_photos(library: Library, photo_ids: Sequence[int] | None) -> Job[None]:
    """Scan `photo_ids`, or the library if None. Perceptual hashes wait for the next real scan."""
    if photo_ids is None:
        yield from scan_library(library, will_tag=True)
        return
    with library.catalog.read() as connection:
        files = get_file_rows(connection, photo_ids)
    if files:
        yield from scan_library(library, [Path(file.path) for file in files], will_tag=True)


class _Writer:
    def __init__(self, library: Library, pool: ProcessPool, options: XmpOptions) -> None:
        self.summary = XmpSummary(options.dry_run)
        #: The photos whose own files were changed.
        self.embedded_ids: set[int] = set()
        self._library, self._options = library, options
        self._execute_targets = partial(execute_targets, library, pool, options.dry_run)
        self._loader = FileStateLoader(options)

    def write_photos(self, photo_ids: Sequence[int] | None, may_retry: bool) -> Job[list[int]]:
        """If `may_retry`, return the photos that changed since the scan and do not count them."""
        with self._library.catalog.read() as connection:
            ordered_ids = get_photo_ids_in_path_order(connection)
        if photo_ids is not None:
            requested_ids = set(photo_ids)
            ordered_ids = [photo_id for photo_id in ordered_ids if photo_id in requested_ids]
        selector, retry_ids = TargetSelector(self._options), []
        label = "Checking XMP" if self._options.dry_run else "Writing XMP"
        for index, batch in enumerate(batched(ordered_ids, _BATCH_SIZE, strict=False)):
            yield Progress(Phase.WRITING_XMP, label, index * _BATCH_SIZE, len(ordered_ids))
            retry_ids += yield from self._write_batch(selector, batch, may_retry)
        if selector.private_shared_paths:
            yield from self._redact_shared_sidecars(selector)
        for path in sorted(selector.outdated_shared_paths):
            yield Notice(
                f"{path} belongs to several photos, so it was left unchanged. "
                "Each has its tags under its full file name."
            )
        return retry_ids

    def _redact_shared_sidecars(self, selector: TargetSelector) -> Job[None]:
        """Remove the no-export names from the sidecars that several photos read.

        The write is recorded for all of them, selected or not, or they would lose those tags.
        """
        paths = [path for paths in selector.private_shared_paths.values() for path in paths]
        with self._library.catalog.read() as connection:
            photo_ids = list(dict.fromkeys(get_photo_ids_by_path(connection, paths).values()))
        yield from _scan_photos(self._library, photo_ids)
        with self._library.catalog.read() as connection:
            states = self._loader.load_states(connection, photo_ids)
        outcomes = self._execute_targets(
            [target for state in states for target in selector.iter_redaction_targets(state)]
        )
        yield from self._summarize_outcomes({item[0].path: item for item in outcomes}.values())

    def _write_batch(
        self, selector: TargetSelector, photo_ids: Sequence[int], may_retry: bool
    ) -> Job[list[int]]:
        with self._library.catalog.read() as connection:
            all_states = self._loader.load_states(connection, photo_ids)
        states = [state for state in all_states if state.row.available]
        if may_retry:
            self.summary.unavailable_count += len(all_states) - len(states)
        outcomes, obstacles = [], {}
        embedded_targets = list(filter(None, map(selector.select_embedded_target, states)))
        for target, result in self._execute_targets(embedded_targets):
            if not (isinstance(result, WriteFailure) and result.needs_sidecar):
                outcomes.append((target, result))
            else:
                obstacles[target.state.file_id] = f"{target.path}: {result.error_message}"
        embedded_ids = {target.state.file_id for target, _ in outcomes}
        outcomes += self._execute_targets(
            [
                target
                for state in states
                for target in selector.iter_sidecar_targets(
                    state, may_create=state.file_id not in embedded_ids
                )
            ]
        )
        for target, result in outcomes:
            if result and (obstacle := obstacles.pop(target.state.file_id, None)):
                yield Notice(f"{obstacle}, so its tags go to a sidecar.")
        conflicts = [
            target.state
            for target, result in outcomes
            if may_retry and isinstance(result, WriteFailure) and result.is_conflict
        ]
        retry_ids = {state.row.photo_id for state in conflicts}
        if retry_ids:
            states = [state for state in states if state.row.photo_id not in retry_ids]
            outcomes = [
                (target, result)
                for target, result in outcomes
                if target.state.row.photo_id not in retry_ids or isinstance(result, Written)
            ]
        with self._library.catalog.write() as connection:
            invalidate_file_states(connection, [state.file_id for state in conflicts])
            errors_changed = not self._options.dry_run and recording.record_file_states(
                connection, states, outcomes
            )
        written_ids = frozenset(
            target.state.row.photo_id for target, result in outcomes if isinstance(result, Written)
        )
        if errors_changed or (written_ids and not self._options.dry_run):
            yield ChangeSet(photo_ids=written_ids, file_errors=errors_changed)
        yield from self._summarize_batch(states, outcomes)
        return sorted(retry_ids)

    def _summarize_outcomes(self, outcomes: Iterable[Outcome]) -> Job[None]:
        summary = self.summary
        for target, result in outcomes:
            if isinstance(result, Written):
                summary.changed.append(_describe_change(target, result))
                if result.content is None and not self._options.dry_run:
                    self.embedded_ids.add(target.state.row.photo_id)
            elif result:
                summary.failed.append((target.path, result.error_message))
                yield Notice(f"Cannot write {target.path}: {result.error_message}.")

    def _summarize_batch(self, states: list[FileState], outcomes: list[Outcome]) -> Job[None]:
        summary = self.summary
        yield from self._summarize_outcomes(outcomes)
        affected_ids = {target.state.file_id for target, result in outcomes if result}
        summary.unchanged_count += sum(state.file_id not in affected_ids for state in states)
        written_ids = recording.get_written_suggestion_ids(outcomes)
        if not self._options.include_suggestions:
            summary.omitted_suggestion_count += len(
                {
                    state.row.photo_id
                    for state in states
                    if state.suggested_ids.difference(written_ids.get(state.file_id, ()))
                }
            )


def _describe_change(target: Target, result: Written) -> FileChange:
    plan = target.plan
    return FileChange(
        path=target.path,
        added=tuple(map("|".join, plan.added)),
        suggested=tuple(map("|".join, plan.suggested)),
        removed=tuple(map("|".join, plan.removed)),
        descriptions=tuple(result.descriptions),
        created=target.request is not None and target.request.base_fields is None,
    )
