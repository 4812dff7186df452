"""A directory with one text file of comma-separated tags per photo, as dataset tools expect."""

# pathlib would double the time to write 100,000 small files.
# ruff: noqa: PTH103, PTH105, PTH116, PTH118, PTH120, PTH122, PTH123

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from app.files.formats.records import BatchWriter, PhotoRecord
from engine.system.atomic_write import write_atomically
from engine.system.temporary_files import create_staging_directory

#: Lists the files that an export wrote, with their digests. Any other file belongs to the user.
MANIFEST_NAME = ".tagwright-captions.json"

type _Manifest = dict[str, list[str | None]]


class CaptionExport:
    """Writes captions next to the photos in `output_directory`, and mirrors the rest there.

    `photo_directories` are those of all exported photos. If `output_directory` `contains_photos`,
    captions are only added and updated; otherwise this export replaces the previous one. After
    `open_writer` exits, `skipped_paths` lists the user's files that occupied a caption's path.
    """

    def __init__(
        self, output_directory: Path, photo_directories: Sequence[str], contains_photos: bool
    ) -> None:
        self._output_directory = output_directory
        self._contains_photos = contains_photos
        self._output_prefix = os.path.join(os.path.realpath(output_directory), "")
        external_directories = [
            directory
            for directory in photo_directories
            if not os.path.join(directory, "").startswith(self._output_prefix)
        ]
        try:
            self._external_prefix = os.path.join(os.path.commonpath(external_directories), "")
        except ValueError:  # The list is empty, or spans several Windows drives.
            self._external_prefix = ""
        self._digests: dict[str, str] = {}
        self._digests_by_casefolded_name: dict[str, str] = {}
        self._quote_leaf = cache(_quote_leaf)
        self.skipped_paths: list[str] = []

    def removes_earlier_captions(self) -> bool:
        """Return whether an export of no photos would delete the captions of an earlier one."""
        return not self._contains_photos and bool(_read_manifest(self._output_directory))

    @contextmanager
    def open_writer(self) -> Iterator[BatchWriter]:
        """Yield a batch writer. The output is unchanged until every caption has been staged."""
        is_new = not self._output_directory.exists()
        parent = self._output_directory.parent if is_new else self._output_directory
        with create_staging_directory(parent) as staging_directory:
            yield lambda photos: self._stage_batch(staging_directory, photos)
            if is_new:
                _write_manifest(
                    staging_directory, {name: [digest] for name, digest in self._digests.items()}
                )
                staging_directory.rename(self._output_directory)
            else:
                self._merge_into_output(staging_directory)

    def _stage_batch(self, staging_directory: Path, photos: Sequence[PhotoRecord]) -> None:
        created_directories = set()
        for photo in photos:
            leaves = {self._quote_leaf(name): None for name, _, _ in photo.tags}
            data = (", ".join(leaves) + "\n").encode()
            digest = _compute_digest(data)
            is_internal = photo.path.startswith(self._output_prefix)
            prefix = self._output_prefix if is_internal else self._external_prefix
            drive, tail = os.path.splitdrive(photo.path.removeprefix(prefix))
            relative_path = (drive.strip(":\\") + tail).lstrip(os.sep)
            name = os.path.splitext(relative_path)[0] + ".txt"
            # a.jpg and a.png share a.txt only if their captions are equal, as in a RAW+JPEG pair.
            while self._digests_by_casefolded_name.setdefault(name.casefold(), digest) != digest:
                name = relative_path = relative_path + ".txt"
            self._digests[name] = digest
            path = f"{staging_directory}{os.sep}{name}"
            if (directory := path.rpartition(os.sep)[0]) not in created_directories:
                os.makedirs(directory, exist_ok=True)
                created_directories.add(directory)
            with open(path, "wb", buffering=len(data) + 1) as stream:
                stream.write(data)

    def _merge_into_output(self, staging_directory: Path) -> None:
        """Move the staged captions into the output, except over files that the user owns."""
        output = self._output_directory
        manifest = _read_manifest(output)
        on_disk = {name: _compute_file_digest(os.path.join(output, name)) for name in manifest}
        owned = {
            name: digest
            for name, digest in on_disk.items()
            if digest in manifest[name] and not is_read_only(os.path.join(output, name))
        }
        incoming = {}
        for name, digest in self._digests.items():
            if name in owned or not os.path.lexists(os.path.join(output, name)):
                incoming[name] = digest
            else:
                self.skipped_paths.append(os.path.join(output, name))

        # List both digests while files move, so that every file is still recognized after a kill.
        _write_manifest(
            output, {name: [owned.get(name), incoming.get(name)] for name in owned | incoming}
        )
        for name, digest in incoming.items():
            if owned.get(name) != digest:
                path = os.path.join(output, name)
                os.makedirs(os.path.dirname(path), exist_ok=True)
                os.replace(os.path.join(staging_directory, name), path)
        if not self._contains_photos:
            # As in every other format, this export replaces the previous one.
            for name in owned.keys() - incoming.keys():
                (output / name).unlink()
                del owned[name]
                for directory in Path(name).parents[:-1]:
                    with suppress(OSError):
                        (output / directory).rmdir()
        _write_manifest(output, {name: [digest] for name, digest in (owned | incoming).items()})


def is_read_only(path: str | Path) -> bool:
    """Return whether the file is write-protected. A rename, and the superuser, would ignore it."""
    return not os.stat(path).st_mode & 0o222 or not os.access(path, os.W_OK)


def _quote_leaf(tag_path: str) -> str:
    """Return the last level of `tag_path`, quoted as in CSV if necessary."""
    name = tag_path.rpartition("|")[2]
    return '"' + name.replace('"', '""') + '"' if "," in name or name.startswith('"') else name


def _compute_digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()


def _compute_file_digest(path: str) -> str:
    """Return the digest of the file at `path`, or "" if it is unreadable."""
    try:
        with open(path, "rb") as stream:
            return _compute_digest(stream.read())
    except OSError:
        return ""


def _read_manifest(directory: Path) -> _Manifest:
    """Return the manifest. A missing or corrupt one is empty, so the user owns every file."""
    try:
        entries = json.loads((directory / MANIFEST_NAME).read_bytes())
        return {
            name: list(digests)
            for name, digests in entries.items()
            if name.endswith(".txt") and not (path := Path(name)).anchor and ".." not in path.parts
        }
    except OSError, ValueError, AttributeError, TypeError:
        return {}


def _write_manifest(directory: Path, manifest: _Manifest) -> None:
    write_atomically(directory / MANIFEST_NAME, json.dumps(manifest).encode())
