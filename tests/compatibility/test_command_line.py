"""A later release may add a command, option, argument or value, but may not remove one."""

import typer

from app.cli.main import app, main
from tests.compatibility.release_data import RELEASE_DIRECTORY, list_command_line


def test_nothing_is_removed_from_the_command_line():
    expected = (RELEASE_DIRECTORY / "command_line.txt").read_text(encoding="utf-8").splitlines()
    assert set(expected) - set(list_command_line(typer.main.get_command(app))) == set()


def test_entry_point_that_installed_desktop_entries_call():
    assert (main.__module__, main.__name__) == ("app.cli.main", "main")
