"""Checks that a model file has the expected content."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open


@dataclass(frozen=True, slots=True)
class Checksum:
    """The pinned content of a file: its SHA-256 in lowercase hexadecimal, and its byte count."""

    sha256: str
    size: int


def find_integrity_error(path: Path, file_name: str, expected_sha256: str | None) -> str | None:
    """Return why `path` is not a valid copy of `file_name`, or None if it is valid.

    Without `expected_sha256`, only the structure of a safetensors file can be checked. That detects
    truncation and error pages.
    """
    if expected_sha256:
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        if sha256 != expected_sha256:
            return f"its SHA-256 is {sha256}, expected {expected_sha256}"
    elif file_name.endswith(".safetensors"):
        try:
            with safe_open(path, "numpy"):
                pass
        except SafetensorError as error:
            return f"it is not a complete safetensors file: {error}"
    return None
