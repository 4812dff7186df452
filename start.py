"""Installs Tagwright in `.venv` beside this file, if necessary, and runs it.

python start.py [ARGUMENTS...]          runs `tagwright ARGUMENTS...`
python start.py --test [ARGUMENTS...]   runs the tests
python start.py --setup                 only installs, with the tools that the tests need
"""

import ctypes
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

# This file keeps to Python 3.7 syntax, so that older interpreters reach this check.
if sys.version_info < (3, 15):
    sys.exit(
        f"Tagwright needs Python 3.15 or newer, but {sys.executable} is Python "
        f"{platform.python_version()}. Install Python 3.15, and run start.py with it."
    )

from resources import QT_LIBRARIES

ROOT = Path(__file__).resolve().parent
LOCK_FILE = ROOT / "requirements.lock"
VENV_DIRECTORY = ROOT / ".venv"
SCRIPTS_DIRECTORY = VENV_DIRECTORY / ("Scripts" if os.name == "nt" else "bin")
PYTHON = SCRIPTS_DIRECTORY / "python"
TORCH_CPU_TIMEOUT_SECONDS = 10
PCI_DEVICES_DIRECTORY = Path("/sys/bus/pci/devices")
NVIDIA_PCI_VENDOR_ID = "0x10de"
#: Some tests use these programs, and skip without them. The values are Debian's packages.
TEST_PROGRAMS = {
    "Xvfb": "xvfb",
    "xdotool": "xdotool",
    "exiftool": "libimage-exiftool-perl",
    "darktable-cli": "darktable",
    "exempi": "exempi",  # For its library, Adobe's XMP Toolkit.
}
#: Each test process can hold a worker with a backbone, so more of them would need much memory.
MAX_TEST_PROCESSES = 4


def can_load_library(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def install_system_packages(testing: bool) -> None:
    """Install the missing packages as root on Debian's family. Otherwise print the command."""
    missing = [package for name, package in QT_LIBRARIES.items() if not can_load_library(name)]
    if testing:
        missing += [package for name, package in TEST_PROGRAMS.items() if not shutil.which(name)]
    if not missing:
        return
    if os.geteuid() == 0 and shutil.which("apt-get"):
        environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        for command in (["update"], ["install", "-y", *missing]):
            subprocess.run(
                ["apt-get", "-qq", *command], check=True, env=environment, stdout=sys.stderr
            )
    else:
        print(
            "Some system packages are missing. On Debian or Ubuntu, run:\n"
            f"  sudo apt install {' '.join(missing)}",
            file=sys.stderr,
        )


def prepare_venv() -> None:
    """Create or complete the virtual environment. One for another Python version is replaced."""
    config_file = VENV_DIRECTORY / "pyvenv.cfg"
    config = config_file.read_text(encoding="utf-8") if config_file.exists() else ""
    version_pattern = rf"^version(_info)? = {sys.version_info.major}\.{sys.version_info.minor}\b"
    has_programs = all(shutil.which(name, path=SCRIPTS_DIRECTORY) for name in ("python", "pip"))
    is_current = re.search(version_pattern, config, re.MULTILINE)
    if not (is_current and has_programs):
        venv.create(VENV_DIRECTORY, clear=not is_current, with_pip=True, symlinks=os.name != "nt")


def run_pip_install(*arguments: str) -> None:
    command = [PYTHON, "-m", "pip", "install", *arguments]
    subprocess.run(command, check=True, cwd=ROOT, stdout=sys.stderr)


def get_locked_version(package: str) -> str:
    return re.findall(rf"^{package}==(\S+)", LOCK_FILE.read_text(encoding="utf-8"), re.MULTILINE)[0]


def has_nvidia_gpu() -> bool:
    """The PCI bus shows a card that has no driver yet. Under WSL, only nvidia-smi shows it."""
    vendor_ids = (path.read_text().strip() for path in PCI_DEVICES_DIRECTORY.glob("*/vendor"))
    return bool(shutil.which("nvidia-smi")) or NVIDIA_PCI_VENDOR_ID in vendor_ids


def should_install_cpu_torch() -> bool:
    """Only Linux's default build includes CUDA. An installed build of the locked version stays."""
    pattern = f"lib/*/site-packages/torch-{get_locked_version('torch')}[.+]*"
    return (
        sys.platform == "linux" and not has_nvidia_gpu() and not any(VENV_DIRECTORY.glob(pattern))
    )


def install_cpu_torch() -> None:
    """Install the `+cpu` builds, which satisfy the lock file's pins. A failure is not fatal.

    They are only on PyTorch's own index, whose address uv knows.
    """
    requirements = [f"{name}=={get_locked_version(name)}+cpu" for name in ("torch", "torchvision")]
    options = ["--torch-backend=cpu", "--no-deps", "--no-cache"]
    timeouts = {"UV_HTTP_CONNECT_TIMEOUT": str(TORCH_CPU_TIMEOUT_SECONDS), "UV_HTTP_RETRIES": "0"}
    try:
        run_pip_install(f"--constraint={LOCK_FILE.name}", "uv")
        command = [PYTHON, "-m", "uv", "pip", "install", *options, *requirements]
        subprocess.run(command, check=True, env=os.environ | timeouts, stdout=sys.stderr)
    except subprocess.CalledProcessError:
        print("PyTorch's CPU build is unavailable. Using its larger default.", file=sys.stderr)


def install_tagwright(testing: bool) -> None:
    """Run pip if the requirements or the checkout's path changed since it last succeeded."""
    prepare_venv()
    inputs = (ROOT / "pyproject.toml").read_bytes() + LOCK_FILE.read_bytes() + bytes(ROOT)
    digest = hashlib.sha256(inputs).hexdigest()
    marker_file = VENV_DIRECTORY / ("installed-for-tests" if testing else "installed")
    if marker_file.exists() and marker_file.read_text() == digest:
        return
    print(f"Installing Tagwright in {VENV_DIRECTORY}. PyTorch is large.", file=sys.stderr)
    if should_install_cpu_torch():
        install_cpu_torch()
    # As constraints, the pins apply only to required packages: the CPU build needs no CUDA wheels.
    run_pip_install(
        f"--constraint={LOCK_FILE.name}",
        f"--build-constraint={LOCK_FILE.name}",
        "--editable",
        ".[dev]" if testing else ".",
    )
    marker_file.write_text(digest)


def main(arguments: list[str]) -> int:
    testing = arguments[:1] in (["--test"], ["--setup"])
    try:
        if sys.platform == "linux":
            install_system_packages(testing)
        install_tagwright(testing)
    except subprocess.CalledProcessError:
        sys.exit("Installation failed with the error above. Run this command again to resume.")
    if not testing:
        command = [str(SCRIPTS_DIRECTORY / "tagwright"), *arguments]
        if os.name != "nt":
            os.execv(command[0], command)  # So that Ctrl-C and the exit code are Tagwright's own.
        return subprocess.call(command)
    if arguments[0] == "--setup":
        return 0
    parallel = ["-n", "auto", f"--maxprocesses={MAX_TEST_PROCESSES}", "--dist=loadfile"]
    return subprocess.call([PYTHON, "-m", "pytest", *parallel, *arguments[1:]], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
