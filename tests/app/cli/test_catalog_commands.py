import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from app.catalog.search.fields.registry import parse_search
from app.cli.main import COMMANDS
from app.cli.progress import run_with_progress
from engine.events import Notice, Phase, Progress
from tests.fixtures.catalog import open_catalog_fixture

catalog = pytest.fixture(open_catalog_fixture)


def run_in_subprocess(*arguments, check="", **environment):
    script = (
        "import sys\nfrom app.cli.main import main\n"
        f"try:\n    main()\nfinally:\n    {check or 'pass'}"
    )
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, capture_output=True, env=os.environ | environment, check=False)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_listed_command_loads(tagwright, name):
    assert f"Usage: tagwright {name}" in tagwright(name, "--help").out


@pytest.mark.parametrize("arguments", [["--help"], ["find", "dog OR cat"]])
def test_help_and_find_import_no_heavy_modules(catalog, arguments):
    heavy_modules = {"torch", "alembic", "numpy", "PIL", "PySide6", "rich"}
    process = run_in_subprocess(
        *arguments, check=f"assert not {heavy_modules} & sys.modules.keys()"
    )
    assert (process.returncode, process.stderr) == (0, b"")


@pytest.mark.skipif(os.name == "nt", reason="file names there are not bytes")
def test_find_prints_a_path_as_its_bytes(catalog):
    catalog.add_photo(os.fsdecode(b"caf\xe9.jpg"), keywords=["Rome"], directory="图片")
    process = run_in_subprocess("find", "rome", PYTHONIOENCODING="ascii")
    assert process.stdout == os.fsencode(catalog.root / "图片") + b"/caf\xe9.jpg\n"


def test_shell_completion_includes_subcommands():
    process = run_in_subprocess(
        _TAGWRIGHT_COMPLETE="complete_bash", COMP_WORDS="t tags ren", COMP_CWORD="2"
    )
    assert process.stdout.split() == [b"rename"]


def test_help_lists_each_section_once(tagwright):
    headings = [line for line in tagwright("--help").lines if re.fullmatch(r"\w+:", line)]
    assert headings == ["Options:", "Photos:", "Tags:", "Training:", "Maintenance:"]


def test_exit_codes(catalog, tagwright):
    assert re.fullmatch(r"tagwright \d+\.\d+\S*\n", tagwright("--version").out)
    assert "Did you mean 'find'" in tagwright("fnd", code=2).err
    assert "--add" in tagwright("edit", "a.jpg", code=2).err
    result = tagwright("find", "dog AND", code=1)
    assert (result.out, result.err.splitlines()[-1]) == ("", "      ^^^")
    assert tagwright("undo", code=1).err == "Error: There is nothing to undo.\n"


def test_unexpected_error_is_logged(tagwright, directories, monkeypatch):
    monkeypatch.setattr("app.cli.commands.tags.undo.undo_edit", lambda library: 1 / 0)
    stderr = tagwright("undo", code=1).err
    assert "Traceback" not in stderr
    assert "ZeroDivisionError" in Path(stderr.split(" in ")[-1].strip()).read_text()


def test_edit_find_undo_and_redo(catalog, tagwright):
    catalog.add_photo("a.jpg", {"Dog": 0.9, "Park": 0.8}, taken="2020")
    catalog.add_photo("b.jpg", {"Dog": 0.7}, taken="2021")
    catalog.add_photo("gone.jpg", {"Dog": 0.9}, missing=True)
    a, b = (str(catalog.root / name) for name in ("a.jpg", "b.jpg"))
    assert tagwright("find", "dog").lines == [b, a]
    assert tagwright("find", "dog", "--sort", "confidence", "--limit", 1, "-0").out == a + "\0"
    assert tagwright("find", "dog", "--sort", "name", "--reverse").lines == [b, a]
    assert "new tag 'Rex'" in tagwright("edit", a, "--add", "Rex", "--reject", "dog").err
    assert tagwright("find", "rex", "NOT", "dog").lines == [a]
    tagwright("undo")
    assert tagwright("find", "dog", "--count").lines == ["2"]
    tagwright("redo")
    tagwright("edit", "--query", "rex", "--reviewed")
    tagwright("edit", catalog.root, "--clear-suggestions")
    assert tagwright("find", "dog OR park").lines == [a]


def test_tags_subcommands(catalog, tagwright, tmp_path):
    catalog.add_photo("a.jpg", {"Poodle": 0.6})
    tagwright("tags", "add", "Kayak", "--parent", "Boats", "--synonym", "canoe", "--no-retag")
    tagwright("tags", "rename", "canoe", "Kajak")
    tagwright("tags", "move", "Boats", "Places")
    tagwright("tags", "merge", "Beach", "Park", "Boats")
    assert tagwright("tags", "list", "places").lines == [
        "Places",
        "Places|Boats",
        "Places|Boats|Kajak",
    ]
    assert tagwright("tags", "list", "--counts").lines[-1].split() == ["1", "Animals|Dog|Poodle"]
    tagwright("tags", "set", "Poodle", "--threshold", 0.7, "--no-export")
    assert re.search(r"Threshold +0.7\nExported +no", tagwright("tags", "show", "poodle").out)
    tagwright("tags", "export", tmp_path / "list.txt")
    assert "3 more inside" in tagwright("tags", "delete", "Animals", "Cat").out
    tagwright("tags", "import", tmp_path / "list.txt")
    assert "Animals|Dog|Poodle" in tagwright("tags", "list").lines


def test_settings_and_saved_searches(catalog, tagwright):
    catalog.add_photo("a.jpg", {"Dog": 0.4})
    tagwright("searches", "save", "[b]Pets", "dog", "OR", "cat")
    assert tagwright("searches", "list").lines[1] == "[b]Pets  dog OR cat"
    assert tagwright("find", "saved:[b]pets").lines == []
    assert re.search(r"strictness +0.3", tagwright("settings", "--strictness", 0.3).out)
    assert len(tagwright("find", "saved:[b]pets").lines) == 1
    tagwright("settings", "--strictness", 30, code=2)
    tagwright("searches", "delete", "[b]Pets")
    tagwright("searches", "delete", "[b]Pets", code=1)


def test_backup_and_restore(tagwright, directories):
    tagwright("tags", "add", "Rex", "--no-retag")
    [backup] = tagwright("backup").lines
    directories.catalog.write_bytes(b"junk" * 1000)
    assert "tagwright restore" in tagwright("find", "rex", code=1).err
    assert backup in tagwright("backup", "--list").out
    assert backup in tagwright("restore").out
    assert tagwright("tags", "list", "--own").lines == ["Rex"]


def test_documented_searches_parse():
    manual = (Path(__file__).parents[3] / "docs" / "search.md").read_text(encoding="utf-8")
    examples = re.findall(r"^\| `([^`]+)`", manual, re.MULTILINE)
    assert len(examples) > 20
    assert all(parse_search(example.replace("\\|", "|")) for example in examples)


@pytest.mark.parametrize("is_terminal", [False, True])
def test_interrupted_job_is_closed(capfd, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    closed = []

    def generate_events():
        try:
            yield Progress(Phase.SCANNING, "[Scanning]", 1)
            yield Progress(Phase.TAGGING, "Tagging", 1, 2)
            yield Notice("[b]a.jpg")
        finally:
            closed.append(True)

    def interrupt(event):
        if isinstance(event, Notice):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_with_progress(generate_events(), interrupt)
    out, err = capfd.readouterr()
    assert (closed, out, "[b]a.jpg" in err) == ([True], "", True)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has access lists instead of modes")
def test_new_home_directory_is_private(tagwright, tmp_path, monkeypatch):
    monkeypatch.setenv("TAGWRIGHT_HOME", str(home := tmp_path / "new"))
    tagwright("tags", "list")
    assert {path.stat().st_mode & 0o077 for path in (home, home / "logs")} == {0}
