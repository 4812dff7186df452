"""Each import rule fails on an injected violation, and the commands start without torch."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
VIOLATIONS = {
    "Imports run one way": ("engine", "import trainer.records"),
    "The app's layers": ("app/files", "import app.catalog.change_set"),
    "The window and the command line go through use cases": ("app/cli", "import sqlalchemy"),
    "Only the worker's server loads torch": ("app/usecases", "import engine.models.model"),
    "Only the face detector, which runs in a decoder's process, loads OpenCV": (
        "app/gui",
        "import cv2",
    ),
    "Qt appears only in the window": ("app/usecases", "import PySide6"),
    "The engine, the trainer and the worker know no SQL": ("trainer", "import sqlite3"),
}


def test_each_rule_catches_its_violation(tmp_path):
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    assert {contract["name"] for contract in settings["contracts"]} == set(VIOLATIONS)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    for package in settings["root_packages"]:
        ignored = shutil.ignore_patterns("*.safetensors", "__pycache__")
        shutil.copytree(ROOT / package, tmp_path / package, ignore=ignored)
    for index, (directory, line) in enumerate(VIOLATIONS.values()):
        (tmp_path / directory / f"violation{index}.py").write_text(line)
    lint = "from importlinter.cli import lint_imports_command as lint; lint()"
    result = subprocess.run(
        [sys.executable, "-c", lint], cwd=tmp_path, capture_output=True, text=True
    )
    report = " ".join(result.stdout.split())
    assert result.returncode == 1
    for index, rule in enumerate(VIOLATIONS):
        assert f"{rule} BROKEN" in report
        assert f"violation{index} ->" in report


def test_help_find_and_the_window_do_not_import_torch():
    script = (
        "import sys; from app.cli.main import run_command; import app.gui.application;"
        "assert run_command(['--help']) == run_command(['find', 'dog']) == 0;"
        "assert not {'torch', 'av', 'cv2'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True, capture_output=True)
