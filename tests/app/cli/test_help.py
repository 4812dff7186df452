import pytest

from app.cli.main import COMMANDS


@pytest.mark.parametrize("command", [*COMMANDS, "tags merge", "models export"])
def test_help_shows_no_python_types(tagwright, command):
    text = tagwright(*command.split(), "--help").out
    assert text.startswith(f"Usage: tagwright {command} ") and "list[" not in text
