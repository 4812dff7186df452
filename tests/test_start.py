"""start.py's installation steps, and the lock file that it installs from."""

import ast
import runpy
import shutil
import subprocess
import sys
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import start

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="the CPU build is for Linux")


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """Point start.py at a temporary checkout, on a machine with an Intel GPU."""
    for name in ("pyproject.toml", "requirements.lock"):
        shutil.copy(start.ROOT / name, tmp_path)
    (tmp_path / "pci/0").mkdir(parents=True)
    (tmp_path / "pci/0/vendor").write_text("0x8086\n")
    scripts_directory = tmp_path / ".venv" / start.SCRIPTS_DIRECTORY.name
    scripts_directory.mkdir(parents=True)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(start, "ROOT", tmp_path)
    monkeypatch.setattr(start, "LOCK_FILE", tmp_path / "requirements.lock")
    monkeypatch.setattr(start, "VENV_DIRECTORY", tmp_path / ".venv")
    monkeypatch.setattr(start, "SCRIPTS_DIRECTORY", scripts_directory)
    monkeypatch.setattr(start, "PCI_DEVICES_DIRECTORY", tmp_path / "pci")
    monkeypatch.setattr(start, "PYTHON", sys.executable)
    # The real uv runs offline, and installs into an empty environment.
    venv.create(tmp_path / "target")
    monkeypatch.setenv("UV_PYTHON", str(tmp_path / "target"))
    monkeypatch.setenv("UV_OFFLINE", "1")
    return tmp_path


@pytest.fixture
def pip_calls(checkout, monkeypatch):
    calls = []
    monkeypatch.setattr(start, "prepare_venv", lambda: None)
    monkeypatch.setattr(start, "run_pip_install", lambda *arguments: calls.append(arguments))
    return calls


def write_cpu_wheel(directory, name):
    """Write an empty wheel with a dependency that is unavailable. Return its metadata name."""
    version = f"{start.get_locked_version(name)}+cpu"
    stem = f"{name}-{version}"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nRequires-Dist: sympy\n"
    with zipfile.ZipFile(directory / f"{stem}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", metadata)
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return f"{stem}.dist-info"


def test_lock_file_pins_every_requirement_within_its_bounds():
    lock_text = start.LOCK_FILE.read_text()
    assert "/" not in lock_text  # No URL and no path.
    locked = [Requirement(line) for line in lock_text.splitlines() if not line.startswith("#")]
    versions = {pin.name: str(pin.specifier).removeprefix("==") for pin in locked}
    config = tomllib.loads((start.ROOT / "pyproject.toml").read_text())
    groups = [
        config["build-system"]["requires"],
        config["project"]["dependencies"],
        *config["project"]["optional-dependencies"].values(),
    ]
    for requirement in (Requirement(text) for group in groups for text in group):
        assert versions[canonicalize_name(requirement.name)] in requirement.specifier, requirement


def test_older_python_gets_a_version_error(monkeypatch):
    ast.parse(Path(start.__file__).read_text(), feature_version=(3, 7))
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=r"needs Python 3\.15"):
        patch.setattr(sys, "version_info", (3, 14, 0))
        runpy.run_path(start.__file__)


@linux_only
@pytest.mark.parametrize("reason", ["pci", "nvidia-smi", "installed", "darwin", "win32"])
def test_cpu_build_is_skipped(checkout, monkeypatch, reason):
    assert start.should_install_cpu_torch()
    if reason == "pci":
        (checkout / "pci/0/vendor").write_text("0x10de\n")
    elif reason == "nvidia-smi":
        (checkout / "nvidia-smi").touch(mode=0o755)
    elif reason == "installed":
        name = f"torch-{start.get_locked_version('torch')}+cu132.dist-info"
        (checkout / ".venv/lib/python3.15/site-packages" / name).mkdir(parents=True)
    else:
        monkeypatch.setattr(sys, "platform", reason)
    assert not start.should_install_cpu_torch()


@linux_only
def test_cpu_build_is_installed_where_it_is_available(checkout, pip_calls, monkeypatch):
    expected = {write_cpu_wheel(checkout, name) for name in ("torch", "torchvision")}
    monkeypatch.setenv("UV_FIND_LINKS", str(checkout))
    start.install_tagwright(testing=True)
    assert {path.name for path in checkout.glob("target/lib/*/*/*.dist-info")} == expected
    assert {"--constraint=requirements.lock", ".[dev]"} <= set(pip_calls[-1])


@linux_only
def test_unavailable_cpu_build_falls_back_to_the_default(pip_calls, capfd):
    start.install_tagwright(testing=False)
    assert "CPU build is unavailable" in capfd.readouterr().err
    assert pip_calls[-1][-1] == "."


def test_pip_runs_again_only_after_the_lock_file_changes(pip_calls):
    start.install_tagwright(testing=False)
    pip_calls.clear()
    start.install_tagwright(testing=False)
    assert not pip_calls
    start.LOCK_FILE.write_text(start.LOCK_FILE.read_text() + "example==1.0\n")
    start.install_tagwright(testing=False)
    assert pip_calls[-1][-1] == "."


def test_failed_installation_is_not_recorded(checkout, pip_calls, monkeypatch):
    def fail_install(*arguments):
        pip_calls.append(arguments)
        raise subprocess.CalledProcessError(1, "pip")

    monkeypatch.setattr(start, "run_pip_install", fail_install)
    with pytest.raises(subprocess.CalledProcessError):
        start.install_tagwright(testing=False)
    assert pip_calls[-1][-1] == "."  # The CPU build's failure did not stop the default install.
    assert not (checkout / ".venv/installed").exists()


@linux_only
@pytest.mark.parametrize(
    ("version", "is_kept"), [("3.11.2", False), (sys.version.split()[0], True)]
)
def test_venv_of_another_python_is_replaced(checkout, monkeypatch, version, is_kept):
    monkeypatch.setattr("venv.EnvBuilder._setup_pip", lambda *_: None)  # It takes seconds.
    (checkout / ".venv/pyvenv.cfg").write_text(f"version = {version}\n")
    for name in ("python", "pip", "tagwright"):
        (start.SCRIPTS_DIRECTORY / name).touch(mode=0o755)
    start.prepare_venv()
    assert (start.SCRIPTS_DIRECTORY / "tagwright").exists() == is_kept
    assert f"version = {sys.version.split()[0]}" in (checkout / ".venv/pyvenv.cfg").read_text()
