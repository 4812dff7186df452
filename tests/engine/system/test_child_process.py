import os
import sys

from engine.system.child_process import start_child_process, stop_child_process

ECHO_MODULE = """
import os, sys
print("printed on import", flush=True)

def echo(requests, replies, *arguments):
    reply = (requests.readline(), arguments, sys.stdin.read(), os.environ["ECHO_VALUE"])
    replies.write(repr(reply).encode() + b"\\n")
    replies.flush()
    requests.read()
"""


def test_child_gets_its_arguments_and_private_pipes(tmp_path, monkeypatch):
    (tmp_path / "echo_child.py").write_text(ECHO_MODULE)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    with (tmp_path / "log").open("wb") as log:
        process = start_child_process(
            "echo_child:echo",
            ["two words", tmp_path],
            environment=os.environ | {"ECHO_VALUE": "set"},
            stderr=log,
        )
    try:
        process.stdin.write(b"request\n")
        process.stdin.flush()
        reply = process.stdout.readline().decode().strip()
    finally:
        stop_child_process(process)
    assert reply == repr((b"request\n", ("two words", str(tmp_path)), "", "set"))
    assert (tmp_path / "log").read_text() == "printed on import\n"
    assert process.returncode is not None and process.stdin.closed and process.stdout.closed
