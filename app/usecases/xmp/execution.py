"""Performs the writes of one batch in a process pool, and records them before and after."""

from itertools import batched

from app.files.decoder_tasks import write_xmp_file
from app.files.keywords.fields import EMBEDDED_CARRIER
from app.files.xmp.sidecar_storage import store_sidecars
from app.files.xmp.write_records import WriteFailure, Written
from app.usecases.library import Library
from app.usecases.xmp import recording
from app.usecases.xmp.recording import Outcome
from app.usecases.xmp.targets import Target
from engine.decoding.errors import TaskFailure
from engine.errors import TagwrightError
from engine.system.process_pool import ProcessPool

_REQUESTS_PER_MESSAGE = 64
_SIDECARS_PER_MESSAGE = 128


def execute_targets(
    library: Library, pool: ProcessPool, dry_run: bool, targets: list[Target]
) -> list[Outcome]:
    """Return the outcome of each of `targets`. Not a job, so that it cannot stop halfway."""
    requested = [target for target in targets if target.request]
    is_writing = bool(requested) and not dry_run
    if is_writing:
        with library.catalog.write() as connection:
            recording.record_pending_writes(connection, requested)
        # A request replaces a photo at once, so only a dry run gives its new values beforehand.
        edited_photos = [
            target
            for target in requested
            if target.carrier == EMBEDDED_CARRIER and target.request and target.request.edits
        ]
        _record_pending_values(library, _run_requests(pool, edited_photos, dry_run=True))
    outcomes = _run_requests(pool, requested, dry_run)
    if is_writing:
        _record_pending_values(library, outcomes)
        outcomes = _store_sidecars(pool, outcomes)
        with library.catalog.write() as connection:
            recording.record_finished_writes(connection, outcomes)
    return outcomes + [(target, None) for target in targets if not target.request]


def _run_requests(pool: ProcessPool, targets: list[Target], dry_run: bool) -> list[Outcome]:
    """Perform one request for each path. The photos that share a sidecar share its result."""
    arguments = {
        target.path: (target.request._replace(dry_run=dry_run),)
        for target in targets
        if target.request
    }
    results = pool.map(write_xmp_file, arguments.values(), len(arguments), _REQUESTS_PER_MESSAGE)
    results_by_path = {
        path: WriteFailure(result.error_message) if isinstance(result, TaskFailure) else result
        for path, result in zip(arguments, results, strict=True)
    }
    return [(target, results_by_path[target.path]) for target in targets]


def _record_pending_values(library: Library, outcomes: list[Outcome]) -> None:
    if edited := [
        item for item in outcomes if isinstance(item[1], Written) and item[1].descriptions
    ]:
        with library.catalog.write() as connection:
            recording.record_pending_values(connection, edited)


def _store_sidecars(pool: ProcessPool, outcomes: list[Outcome]) -> list[Outcome]:
    """Write the sidecars that `outcomes` have serialized, and return the final outcomes."""
    contents = {
        target.path: result.content
        for target, result in outcomes
        if isinstance(result, Written) and result.content
    }
    chunks = list(batched(contents.values(), _SIDECARS_PER_MESSAGE, strict=False))
    chunk_results = pool.map(store_sidecars, [(chunk,) for chunk in chunks])
    stored: list[str | WriteFailure | None] = []
    for chunk, results in zip(chunks, chunk_results, strict=True):
        if isinstance(results, TaskFailure):
            # Some may be on disk. Their pending records let the next scan recognize them.
            raise TagwrightError(f"Writing {chunk[0].path} failed: {results.error_message}.")
        stored += results
    new_states = dict(zip(contents, stored, strict=True))
    final_outcomes: list[Outcome] = []
    for target, result in outcomes:
        if isinstance(result, Written) and result.content:
            state = new_states[target.path]
            result = state if isinstance(state, WriteFailure) else result._replace(new_state=state)
        final_outcomes.append((target, result))
    return final_outcomes
