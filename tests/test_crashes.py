"""A few rounds of `python -m benchmarks.quality.crashes`, which explains what is checked."""

import sqlite3
import sys
from contextlib import closing

import pytest

from benchmarks.quality.crashes import CrashChecker
from benchmarks.support.crash_scenarios import Workspace


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, tiny_files):
    snapshot_directory = tmp_path_factory.mktemp("crashes")
    return Workspace(
        snapshot_directory / "workspace", snapshot_directory, tiny_files, photos_per_color=12
    )


@pytest.fixture(scope="module")
def checker(workspace):
    return CrashChecker(workspace, seed=0)


@pytest.mark.parametrize("scenario", ["tag", "import", "write-xmp-embed"])
def test_command_recovers_from_kill(checker, scenario):
    assert checker.kill_command(scenario).startswith("killed")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize("scenario", ["edit", "export-sqlite"])
def test_command_recovers_from_full_disk(checker, scenario):
    assert checker.fill_disk(scenario).startswith("failed")


def test_checker_detects_damage(checker, workspace):
    checker.prepare_scenario("edit")
    sidecar = workspace.directory / "photos/red/0.xmp"
    sidecar.write_bytes(sidecar.read_bytes()[:-20])
    with pytest.raises(AssertionError, match=r"0\.xmp is damaged"):
        checker.verify_recovery("edit")

    checker.prepare_scenario("edit")
    with closing(sqlite3.connect(workspace.directories.catalog)) as catalog, catalog:
        catalog.execute("DELETE FROM decisions WHERE yes")
    with pytest.raises(AssertionError, match="decisions lost"):
        checker.verify_recovery("edit")
