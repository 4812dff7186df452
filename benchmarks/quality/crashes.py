"""Kill the real commands at random moments, and fill the disk under them.

Each command first runs uninterrupted, which gives the expected state of the library. After
each kill or full disk, the catalog and its backups must pass SQLite's checks; the decisions must be
all of those from before or all of those from after; each photo, sidecar and export must be, byte
for byte, the one from before or the one from after; and running the command again must finish.

The model is the tests' tiny one. The disk is a small tmpfs where one can be mounted, as by root on
Linux, and otherwise a limit on the size of files simulates it.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.support.crash_scenarios import SCENARIOS, LibraryState, Workspace
from tests.fixtures.tiny_model import build_tiny_models

TIMEOUT_SECONDS = 120
#: What SQLite needs to open the catalog. With less, no command would get as far as its own work.
MIN_FREE_BYTES = 32 * 1024


class ReferenceRun(NamedTuple):
    before: LibraryState
    after: LibraryState
    #: From opening the catalog to the end. Before that, a command only imports its code.
    seconds: float
    write_count: int


class CrashChecker:
    """`kill_command` and `fill_disk` return a description of the round, or raise AssertionError."""

    def __init__(self, workspace: Workspace, seed: int, has_tmpfs: bool = False) -> None:
        self._workspace, self._has_tmpfs = workspace, has_tmpfs
        self._random = random.Random(seed)
        self._watched_paths: list[Path] = []
        self._references: dict[str, ReferenceRun] = {}

    def kill_command(self, scenario: str) -> str:
        _, _, seconds, write_count = self._get_reference_run(scenario)
        # Commands mostly load and compute, so most kills are aimed at a random one of the writes.
        at_write = self._random.random() < 0.75
        while True:
            self.prepare_scenario(scenario)
            process = self._start_command(scenario)
            if at_write:
                write_count = self._random.randint(1, max(write_count, 1))
                write_count = sum(1 for _ in islice(self._iter_writes(process), write_count))
                moment = f"at write {write_count}"
            else:
                seconds *= self._random.random()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(seconds)
                moment = f"after {seconds:.2f} s"
            if process.poll() is None:
                children = _get_children(process)
                process.kill()
                # A child whose parent was killed must notice, and end by itself.
                for child in children if self._random.random() < 0.5 else ():
                    with suppress(psutil.NoSuchProcess):
                        child.kill()
                _wait_for_exit(children)
                process.communicate()
                if process.returncode != 0:
                    return f"killed {moment}, {self.verify_recovery(scenario)}"
            else:
                process.communicate()

    def fill_disk(self, scenario: str) -> str:
        spare_bytes = int(2 ** self._random.uniform(14, 21))
        while True:
            free_bytes = MIN_FREE_BYTES + spare_bytes if spare_bytes >= 2048 else spare_bytes
            self.prepare_scenario(scenario)
            with self._limit_free_space(free_bytes) as options:
                process = self._start_command(scenario, **options)
                error = process.communicate(timeout=TIMEOUT_SECONDS)[1]
            assert process.returncode in (0, 1), f"exit code {process.returncode}: {error}"
            assert "Traceback" not in error and "Unexpected" not in error, error
            if process.returncode == 1:
                causes = ("space", "full", "too large")
                assert any(cause in error.lower() for cause in causes), f"no cause in: {error}"
                error_start = error.strip().splitlines()[-1][:26]
                outcome = self.verify_recovery(scenario)
                return f"failed with {free_bytes:,} bytes free ({error_start}...), {outcome}"
            self._assert_finished(scenario)
            assert free_bytes, "it reports success on a disk with no free space"
            spare_bytes = int(spare_bytes * self._random.uniform(0.3, 0.7))

    def prepare_scenario(self, scenario: str) -> None:
        self._get_reference_run(scenario)
        self._workspace.reset_to_scenario(scenario)

    def _get_reference_run(self, scenario: str) -> ReferenceRun:
        if scenario not in self._references:
            self._workspace.reset_to_scenario(scenario)
            before = self._workspace.read_state()
            seconds, write_count = self._run_command(scenario)
            after = self._workspace.read_state()
            assert before.decisions and after != before, (
                "the scenario gives the command nothing to do"
            )
            self._references[scenario] = ReferenceRun(before, after, seconds, write_count)
        return self._references[scenario]

    def verify_recovery(self, scenario: str) -> str:
        """Check the state after an interruption, rerun the command, and describe its progress."""
        before, after, *_ = self._references[scenario]
        actual = self._workspace.read_state()
        assert actual.decisions in (before.decisions, after.decisions), (
            "decisions lost or half made"
        )
        for name in actual.files.keys() | before.files.keys():
            allowed = (before.files.get(name), after.files.get(name))
            assert actual.files.get(name) in allowed, f"{name} is damaged or gone"
        self._run_command(scenario)
        self._assert_finished(scenario)
        return "not begun" if actual == before else "all done" if actual == after else "partly done"

    def _assert_finished(self, scenario: str) -> None:
        actual, after = self._workspace.read_state(), self._references[scenario].after
        assert actual.decisions == after.decisions, "the decisions are not those of a finished job"
        for actual_values, expected in ((actual.tags, after.tags), (actual.files, after.files)):
            mismatches = [
                name
                for name in {*actual_values, *expected}
                if actual_values.get(name) != expected.get(name)
            ]
            assert not mismatches, (
                f"the job is unfinished for {len(mismatches)} files, such as {mismatches[0]}"
            )

    def _run_command(self, scenario: str) -> tuple[float, int]:
        process = self._start_command(scenario)
        start_time = time.monotonic()
        write_count = sum(1 for _ in self._iter_writes(process))
        error = process.communicate(timeout=TIMEOUT_SECONDS)[1]
        assert process.returncode == 0, f"an undisturbed run failed: {error}"
        return time.monotonic() - start_time, write_count

    def _iter_writes(self, process: subprocess.Popen[str]) -> Iterator[None]:
        """Yield whenever the catalog or a directory changes, until `process` exits."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        last = [*map(_get_file_state, self._watched_paths)]
        while process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.002)
            if last != (last := [*map(_get_file_state, self._watched_paths)]):
                yield

    def _start_command(self, scenario: str, **options: Any) -> subprocess.Popen[str]:
        """Return once the command has opened the catalog, or has exited."""
        home = self._workspace.directories.data
        # Listed now, since a short command would be over by the time that the list was ready.
        directories = (path for path in self._workspace.directory.rglob("*") if path.is_dir())
        self._watched_paths = [
            path for path in directories if not {"logs", "thumbnails"} & {*path.parts}
        ]
        self._watched_paths += [self._workspace.directories.catalog, *home.glob("*-wal")]
        process = subprocess.Popen(
            [sys.executable, "-B", "-m", "app.cli.main", *SCENARIOS[scenario].split()],
            cwd=self._workspace.directory,
            env=os.environ | {"TAGWRIGHT_HOME": str(home), "PYTHONDONTWRITEBYTECODE": "1"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )
        deadline = time.monotonic() + 10
        while (
            process.poll() is None and time.monotonic() < deadline and not any(home.glob("*-shm"))
        ):
            time.sleep(0.002)
        return process

    @contextmanager
    def _limit_free_space(self, free_bytes: int) -> Iterator[dict[str, Any]]:
        if not self._has_tmpfs:
            import resource

            yield {
                "preexec_fn": partial(
                    resource.setrlimit, resource.RLIMIT_FSIZE, (free_bytes, free_bytes)
                )
            }
            return
        filler_path = self._workspace.directory / "filler"
        filler_path.write_bytes(
            bytes(shutil.disk_usage(self._workspace.directory).free - free_bytes)
        )
        yield {}
        filler_path.unlink()


def _get_file_state(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_mtime_ns, status.st_size
    return None


def _get_children(process: subprocess.Popen[str]) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(process.pid).children(recursive=True)
    return []


def _wait_for_exit(children: list[psutil.Process]) -> None:
    deadline = time.monotonic() + 30
    for child in children:
        with suppress(psutil.NoSuchProcess):
            while child.is_running() and child.status() != psutil.STATUS_ZOMBIE:
                if time.monotonic() > deadline:
                    child.kill()
                    raise AssertionError("a child process outlived the command")
                time.sleep(0.02)


@contextmanager
def mount_tmpfs(directory: Path) -> Iterator[bool]:
    """Yield whether a tmpfs could be mounted on `directory`."""
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", str(directory)]
    mounted = sys.platform == "linux" and not subprocess.run(mount, capture_output=True).returncode
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", str(directory)], checker=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100, help="in all, shared among the scenarios")
    parser.add_argument("--full-disks", type=int, default=3, help="for each scenario")
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    scenarios = options.scenarios
    rounds = [
        ("kill_command", scenarios[number % len(scenarios)]) for number in range(options.kills)
    ]
    if sys.platform != "win32":
        rounds += [("fill_disk", scenario) for scenario in scenarios] * options.full_disks
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch_directory:
        directory, snapshot_directory = (
            Path(scratch_directory).resolve() / "workspace",
            Path(scratch_directory),
        )
        directory.mkdir()
        with mount_tmpfs(directory) as mounted:
            print("The disk is a tmpfs." if mounted else "A file size limit simulates the disk.")
            workspace = Workspace(
                directory,
                snapshot_directory,
                build_tiny_models(snapshot_directory / "tiny"),
                photos_per_color=100,
            )
            checker = CrashChecker(workspace, options.seed, mounted)
            for kind, scenario in rounds:
                try:
                    outcome = getattr(checker, kind)(scenario)
                except AssertionError as fault:
                    outcome = f"FAULT after {kind}: {fault}"
                    counts["faults"] += 1
                counts[kind] += 1
                print(f"{scenario:16} {outcome}", flush=True)
    print(
        f"{counts['kill_command']} kills, {counts['fill_disk']} full disks, "
        f"{counts['faults']} faults"
    )
    return int(counts["faults"] > 0)


if __name__ == "__main__":
    sys.exit(main())
