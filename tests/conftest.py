"""Global fixtures: an isolated home directory, tiny models, shared photos and the real backbone."""

import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
lazy from huggingface_hub import snapshot_download

from app.directories import AppDirectories
from engine.errors import TagwrightError
from tests.fixtures.tiny_model import build_tiny_models, install_tiny_models
lazy from app.cli.main import run_command
lazy from engine.backbones.download import REVISIONS, find_backbone
lazy from engine.models.config import read_config
lazy from engine.models.registry import DEFAULT_MODEL, get_built_in_directory

# Test processes share the cores, and spin-waiting threads would slow all of them down.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty TAGWRIGHT_HOME, so that no test modifies a real library."""
    directory = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("TAGWRIGHT_HOME", str(directory))
    return directory


@pytest.fixture
def directories(home):
    return AppDirectories.from_home(home)


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the photos in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def real_backbone():
    """The default backbone's directory in the Hugging Face cache, which every home searches."""
    spec = read_config(get_built_in_directory(DEFAULT_MODEL)).backbone
    if directory := find_backbone(Path(os.devnull), spec):
        return directory
    revision, file_names = REVISIONS[spec.source], list(spec.family.published_files)
    try:
        return Path(snapshot_download(spec.source, revision=revision, allow_patterns=file_names))
    except OSError as error:
        if os.environ.get("CI"):
            raise TagwrightError(f"CI must test the real backbone: {error}") from error
        pytest.skip(f"needs {spec.source}, which could not be downloaded")


@pytest.fixture(scope="session")
def tiny_files(tmp_path_factory):
    """A directory with `backbones/` and `models/{tiny,tiny-tpoq}`. Tests must not modify it."""
    return build_tiny_models(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def tiny_model(tiny_files, home):
    """Install the tiny models in `home`, and return the active model's directory."""
    install_tiny_models(tiny_files, home)
    return home / "models" / "tiny"


@dataclass
class CommandResult:
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return self.out.splitlines()


@pytest.fixture
def tagwright(capfd):
    """Run a command in this process and assert its exit code: `tagwright("find", "dog").lines`."""

    def invoke_command(*arguments, code=0):
        capfd.readouterr()
        exit_code = run_command([str(argument) for argument in arguments])
        captured = capfd.readouterr()
        assert exit_code == code, captured.err
        return CommandResult(exit_code, captured.out, captured.err)

    return invoke_command
