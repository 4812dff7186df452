"""Launches a Python function in a child process that communicates over two pipes."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from typing import IO, Any

# A child imports this module too, and needs neither of these.
lazy import subprocess
lazy from pathlib import Path

# The child inherits `sys.path` only: it imports neither the parent's `__main__` nor its modules.
_BOOTSTRAP = (
    "import sys; end = 2 + int(sys.argv[1]); sys.path[:] = sys.argv[2:end]; "
    "from engine.system.child_process import run_entry_point; run_entry_point(*sys.argv[end:])"
)


def start_child_process(
    entry_point: str,
    arguments: Sequence[str | Path] = (),
    *,
    niceness: int = 0,
    environment: Mapping[str, str] | None = None,
    stderr: IO[bytes] | int | None = None,
) -> subprocess.Popen[bytes]:
    """Start an interpreter that calls `entry_point`, which has the form "module:function".

    The call is `function(requests, replies, *arguments)`, where the binary streams `requests` and
    `replies` are the other ends of the returned process's `stdin` and `stdout`.

    `niceness` is added to the parent's; on Windows any positive value means below-normal priority.
    `environment` replaces the inherited environment. `stderr` receives whatever the child prints,
    which is discarded by default.
    """
    # A separate process group does not receive the terminal's Ctrl-C and Ctrl-Z.
    platform_options: dict[str, Any] = {"process_group": 0}
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
        if niceness > 0:
            flags |= subprocess.BELOW_NORMAL_PRIORITY_CLASS
        platform_options = {"creationflags": flags}
    bootstrap_arguments = [len(sys.path), *sys.path, entry_point, niceness, *arguments]
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _BOOTSTRAP, *map(str, bootstrap_arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL if stderr is None else stderr,
        env=environment,
        **platform_options,
    )


def stop_child_process(process: subprocess.Popen[bytes]) -> None:
    """Kill `process`, close its pipes and wait for it to exit."""
    process.kill()
    # Exiting the context closes the pipes. Flushing `stdin` to a dead process raises OSError.
    with suppress(OSError), process:
        pass
    process.wait()


def run_entry_point(entry_point: str, niceness: str, *arguments: str) -> None:
    """Set up the priority and the pipes, then import and call `entry_point`. Runs in the child."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.nice(int(niceness))
    # The pipes move to private descriptors, so that a library that prints cannot corrupt a reply.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    null_descriptor = os.open(os.devnull, os.O_RDONLY)
    os.dup2(null_descriptor, 0)
    os.close(null_descriptor)
    os.dup2(2, 1)
    module_name, _, function_name = entry_point.partition(":")
    getattr(import_module(module_name), function_name)(requests, replies, *arguments)
