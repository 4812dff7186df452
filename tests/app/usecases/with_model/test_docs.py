"""Parse every command in the documentation, and run those on two of its pages."""

import glob
import os
import re
import shlex
from pathlib import Path

import pytest
import typer

from app.cli.main import COMMANDS, app
from app.usecases.models import store
from tests.fixtures.tiny_model import save_color_image

ROOT = Path(__file__).parents[4]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def read_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def read_commands(page):
    lines = "".join(read_code_blocks(page, r"\w*")).replace("\\\n", " ").splitlines()
    words = (shlex.split(line, comments=True) for line in lines if line.startswith("tagwright "))
    return [entry[1 : entry.index("|") if "|" in entry else None] for entry in words]


def resolve_command(words):
    """Return the command that `words` names, and its arguments."""
    command = typer.main.get_command(app)
    while words and words[0] in getattr(command, "commands", ()):
        _, command, words = command.resolve_command(command.context_class(command), list(words))
    return command, words


@pytest.mark.parametrize("page", ["retraining.md", "commands.md"])
def test_documented_commands_run(page, tagwright, tiny_model, tmp_path, monkeypatch):
    tiny_directories = {"gatn": tiny_model, "tpoq": tiny_model.with_name("tiny-tpoq")}
    monkeypatch.setattr(store, "get_built_in_directory", lambda name: tiny_directories[name[:4]])
    monkeypatch.chdir(tmp_path)
    colors = {"fox": "red", "cat": "green"} | {
        f"Rex/{index}": (150, 30, 160) for index in range(1, 6)
    }
    colors |= {f"other{index}": ("red", "green", "blue")[index % 3] for index in range(15)}
    for seed, (name, color) in enumerate(colors.items()):
        save_color_image(tmp_path / "Pictures" / f"{name}.jpg", color, seed)
    (tmp_path / "Pictures/labels.csv").write_text(
        read_code_blocks(ROOT / "docs/retraining.md", "csv")[0]
    )

    examples = read_commands(ROOT / "docs" / page)
    assert len(examples) > 10
    for words in examples:
        paths = (word.replace("~", os.fspath(tmp_path)) for word in words)
        tagwright(*(entry for path in paths for entry in glob.glob(path) or [path]))  # noqa: PTH207


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_documented_commands_parse(page):
    for words in read_commands(page):
        command, remaining_words = resolve_command(words)
        if remaining_words[:1] not in (["--version"], ["--help"], ["--install-completion"]):
            assert not hasattr(command, "commands") or not remaining_words, words
            command.make_context("tagwright", list(remaining_words))


def test_reference_lists_every_command_and_option():
    text = (ROOT / "docs/commands.md").read_text("utf-8")
    pending = [[name] for name in COMMANDS]
    for words in pending:
        command, _ = resolve_command(words)
        pending += [[*words, name] for name in getattr(command, "commands", ())]
        assert "`" + " ".join(words) in text
        for option in command.params:
            flags = [flag for flag in option.opts + option.secondary_opts if flag.startswith("--")]
            assert not flags or any(f"{flag}`" in text or f"{flag} " in text for flag in flags)
